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

_CANDIDATE_COLUMNS = 8  # This many discrete columns, and this many numeric, are tried in pairs.
_FAST_CANDIDATE_COLUMNS = 5
_MAX_PAIRS = 10
_MAX_TERMS = 12
_SEARCH_ROWS = 10_000
_BINS = 16
_SMOOTHING = 10.0
_BACKFITTING_PASSES = 2
_ROWS_PER_VALUE = 2  # A number whose values recur this often may be a code, such as a postcode.
_FEW_VALUES = 8  # Up to here, a member learns each value's effect by itself.


def fit_crosses(
    schema: Schema, rows: EncodingRows, *, is_fast: bool = False
) -> Iterator[FittedEncoder]:
    """Yield target means for the best discrete pairs, and arithmetic on the best numeric pairs."""
    candidates = _FAST_CANDIDATE_COLUMNS if is_fast else _CANDIDATE_COLUMNS
    search = _CrossSearch(schema, rows.head(_SEARCH_ROWS), candidates)
    pairs = [(place, place) for place in search.best_singles()]
    pairs += search.best_pairs()
    if pairs:
        yield fit_target_means(rows, pairs, with_counts=False)
    terms = search.best_terms()
    if terms:
        # Arithmetic sees no target, so no row needs cross-fitting.
        no_features = np.empty((0, len(terms)))
        yield FittedEncoder(Arithmetic(np.array(terms)), rows.rows[:0], no_features)


class _CrossSearch:
    """Ranks columns and pairs of columns by their gain.

    A candidate puts the rows in groups. Its *gain* measures the squared error that the groups'
    means remove, out of fold.
    """

    def __init__(self, schema: Schema, rows: EncodingRows, candidates: int) -> None:
        self._candidates = candidates
        self._schema = schema
        self._values = rows.values
        self._units = rows.units
        self._weights = rows.weights
        self._centred = rows.centred
        self._codes: dict[int, Integers] = {}  # For the discrete columns, by place.
        self._bins: dict[int, Integers] = {}  # For the numeric columns, by place.
        constrained = column_directions(schema)
        for place, column in enumerate(schema.columns):
            # No cross keeps a column's order, or keeps the answer in proportion to it.
            if place in constrained or place == schema.exposure_place:
                continue
            cells = rows.values.numbers[:, place]
            codes = _codes_of(cells)
            if 0 < _ROWS_PER_VALUE * codes.max() < len(rows):
                self._codes[place] = codes
            if isinstance(column, OrderedColumn) and codes.max() > 2:
                self._bins[place] = _bins_of(cells)
        self._best_discrete = self._best_columns(self._codes)
        self._best_numeric = self._best_columns(self._bins)

    def best_singles(self) -> list[int]:
        """Return the discrete columns that are worth a target mean of their own."""
        places = []
        for place in self._best_discrete:
            is_encoded_anyway = getattr(self._schema.columns[place], "open_ended", False)
            if self._codes[place].max() >= _FEW_VALUES and not is_encoded_anyway:
                places.append(place)
        return places

    def best_pairs(self) -> list[tuple[int, int]]:
        """Return the discrete pairs that gain most over the sum of their two columns' effects."""

        def gain(pair: tuple[int, int]) -> float:
            first = self._codes[pair[0]]
            second = self._codes[pair[1]]
            joint = _codes_of(first * (second.max() + 1) + second)
            return self._gain(joint, self._residuals([first, second]))

        return _best(combinations(self._best_discrete, 2), gain, _MAX_PAIRS)

    def best_terms(self) -> list[tuple[int, int, int]]:
        """Return the terms of arithmetic that gain most, each as a column, a sign and a column."""
        residuals = self._residuals([self._bins[place] for place in self._best_numeric])

        def gain(term: tuple[int, int, int]) -> float:
            result = Arithmetic(np.array([term])).encode(self._values, {})
            return self._gain(_bins_of(result[:, 0]), residuals)

        terms = [
            (first, sign, second)
            for first, second in combinations(self._best_numeric, 2)
            for sign in range(len(SIGNS))
        ]
        return _best(terms, gain, _MAX_TERMS)

    def _best_columns(self, groups: dict[int, Integers]) -> list[int]:
        return _best(
            groups, lambda place: self._gain(groups[place], self._centred), self._candidates
        )

    def _gain(self, codes: Integers, centred: Floats) -> float:
        """Return the gain of the groups' means at their best scale, as a member may shrink them."""
        means = out_of_fold_means(codes, centred, _SMOOTHING, self._units, self._weights)
        weighted = means if self._weights is None else self._weights[:, None] * means
        return float(np.vdot(weighted, centred) / (np.sqrt(np.vdot(weighted, means)) or 1))

    def _residuals(self, columns: list[Integers]) -> Floats:
        """Return what an additive model of some coded columns leaves, fitted by backfitting."""
        residuals = self._centred.copy()
        weights = np.ones(len(residuals)) if self._weights is None else self._weights
        for _ in range(_BACKFITTING_PASSES):
            for codes in columns:
                totals = np.bincount(codes, weights)[codes]
                for response in residuals.T:
                    response -= np.bincount(codes, weights * response)[codes] / totals
        return residuals


def _best(
    candidates: Iterable[_Candidate], gain: Callable[[_Candidate], float], most: int
) -> list[_Candidate]:
    """Return the candidates that gain anything, best first."""
    gains = {candidate: gain(candidate) for candidate in candidates}
    useful = [candidate for candidate in gains if gains[candidate] > 0]
    return sorted(useful, key=lambda candidate: -gains[candidate])[:most]


def _codes_of(cells: Floats | Integers) -> Integers:
    """Number the distinct values from 0."""
    _, codes = np.unique(cells, return_inverse=True)
    return codes


def _bins_of(numbers: Floats) -> Integers:
    """Put numbers in bins of about equal counts. Gaps sort last, and so get a bin of their own."""
    stride = max(len(numbers) // _BINS, 1)
    quantiles = np.sort(numbers)[::stride]
    cuts = np.unique(np.append(quantiles, np.inf))
    return np.searchsorted(cuts, numbers)
