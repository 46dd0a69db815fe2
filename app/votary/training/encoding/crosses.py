"""Choosing the pairs of columns that tell more together than apart."""

from collections.abc import Callable, Iterable, Iterator
from itertools import combinations
from typing import TypeVar

import numpy as np

from votary.ensemble.encoders.arithmetic import SIGNS, Arithmetic
from votary.schema import Schema
from votary.schema.columns import OrderedColumn
from votary.support.arrays import Floats, Integers
from votary.training.constraints.columns import column_directions
from votary.training.encoding.base import EncodingRows, FittedEncoder
from votary.training.encoding.target_means import fit_target_means, out_of_fold_means

_Candidate = TypeVar("_Candidate")

_CANDIDATE_COLUMNS = 8  # The most useful of each sort are tried in pairs.
_MAX_PAIRS, _MAX_TERMS = 10, 12
_SEARCH_ROWS = 10_000
_BINS = 16
_SMOOTHING = 10.0
_ROWS_PER_VALUE = 2  # A number whose values recur this often may be a code, such as a postcode.
_FEW_VALUES = 8  # Up to here, a member learns each value's effect by itself.


def fit_crosses(schema: Schema, rows: EncodingRows) -> Iterator[FittedEncoder]:
    search = _Search(schema, rows.head(_SEARCH_ROWS))
    if pairs := [(column, column) for column in search.singles()] + search.pairs():
        yield fit_target_means(rows, pairs, with_counts=False)
    if terms := search.terms():
        yield FittedEncoder(Arithmetic(np.array(terms)), rows.rows[:0], np.empty((0, len(terms))))


class _Search:
    """A candidate's gain is the squared error that its groups' means remove, out of fold."""

    def __init__(self, schema: Schema, rows: EncodingRows) -> None:
        self._values, self._schema = rows.values, schema
        self._centred = rows.responses - rows.responses.mean(axis=0)
        constrained = column_directions(schema)  # No cross keeps a column's order.
        cells = {p: own for p, own in enumerate(rows.values.numbers.T) if p not in constrained}
        codes = {
            place: np.unique(column, return_inverse=True)[1] for place, column in cells.items()
        }
        self._codes = {
            place: own
            for place, own in codes.items()
            if 0 < _ROWS_PER_VALUE * own.max() < len(rows)
        }
        self._bins = {
            place: _binned(cells[place])
            for place, column in enumerate(schema.columns)
            if place in cells and isinstance(column, OrderedColumn) and codes[place].max() > 2
        }
        self._discrete = _best(
            self._codes, lambda p: _gain(self._codes[p], self._centred), _CANDIDATE_COLUMNS
        )
        self._numeric = _best(
            self._bins, lambda p: _gain(self._bins[p], self._centred), _CANDIDATE_COLUMNS
        )

    def singles(self) -> list[int]:
        """Columns of many categories are left out, as they are encoded in any case."""
        columns = self._schema.columns
        return [
            place
            for place in self._discrete
            if self._codes[place].max() >= _FEW_VALUES
            and not getattr(columns[place], "open_ended", False)
        ]

    def pairs(self) -> list[tuple[int, int]]:
        def gain(pair: tuple[int, int]) -> float:
            first, second = self._codes[pair[0]], self._codes[pair[1]]
            joint = np.unique(first * (second.max() + 1) + second, return_inverse=True)[1]
            return _gain(joint, _residuals(self._centred, first, second))

        return _best(combinations(self._discrete, 2), gain, _MAX_PAIRS)

    def terms(self) -> list[tuple[int, int, int]]:
        residuals = _residuals(self._centred, *(self._bins[place] for place in self._numeric))

        def gain(term: tuple[int, int, int]) -> float:
            result = Arithmetic(np.array([term])).encode(self._values, {})
            return _gain(_binned(result[:, 0]), residuals)

        pairs = combinations(self._numeric, 2)
        return _best(
            [(a, sign, b) for a, b in pairs for sign in range(len(SIGNS))], gain, _MAX_TERMS
        )


def _best(
    candidates: Iterable[_Candidate], gain: Callable[[_Candidate], float], most: int
) -> list[_Candidate]:
    gains = {candidate: gain(candidate) for candidate in candidates}
    return sorted((one for one in gains if gains[one] > 0), key=lambda one: -gains[one])[:most]


def _gain(codes: Integers, centred: Floats) -> float:
    """As members may shrink the means further, they count at their best scale."""
    means = out_of_fold_means(codes, centred, _SMOOTHING)
    return float(np.vdot(means, centred) / (np.linalg.norm(means) or 1))


def _residuals(centred: Floats, *columns: Integers) -> Floats:
    """What an additive model of some columns leaves, after two passes of backfitting."""
    residuals = centred.copy()
    for codes in 2 * columns:
        counts = np.maximum(np.bincount(codes), 1)
        for response in residuals.T:
            response -= (np.bincount(codes, response) / counts)[codes]
    return residuals


def _binned(numbers: Floats) -> Integers:
    """Gaps sort last, and so get a bin of their own."""
    cuts = np.unique(np.append(np.sort(numbers)[:: max(len(numbers) // _BINS, 1)], np.inf))
    return np.searchsorted(cuts, numbers)
