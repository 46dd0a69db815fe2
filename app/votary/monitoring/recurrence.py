"""Finding the rows of one customer, with no id and no target, and what such rows are worth.

A customer's rows agree in several columns at once. They do so far more often than each column's
own ties explain, and far more often than rows of another sample do.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations

import numpy as np

from votary.evaluation.repeats.agreement import MIN_GROUPS, as_groups
from votary.evaluation.repeats.linking import joined_groups
from votary.monitoring.bins import Cuts, NumberBins
from votary.schema import Schema
from votary.support.arrays import Floats, Integers

_MAX_COLUMNS = 24
_CUTS = np.arange(1, 8) / 8  # Quantiles. Near copies mostly stay between two of them.
_SHIFTED_CUTS = np.arange(0.5, 8) / 8
_MIN_NEAR_COLUMNS = 3
_MIN_MATES = 0.1  # For a row, on average. Fewer could hardly raise an alarm.
_OVER_CHANCE = 2  # How many times more pairs must agree than chance explains.
_FAR_OVER_CHANCE = 20  # From here on, joining groups that overlap seldom joins strangers.
_RARE = 0.01  # What more of all pairs of rows agree in is a kind of customer, and not a customer.
_RARE_IN_TRAINING = 0.025
_COARSE = 20  # A column with so many times a key's ties hides them.


@dataclass(frozen=True, eq=False)
class Recurrence:
    """Which rows of a sample belong together, by each of any number of signs."""

    groupings: Sequence[Integers] = ()

    def widest(self, rows: int) -> Integers:
        """Return the grouping that joins the most of the sample's rows, which may join none."""
        return max([np.arange(rows), *self.groupings], key=_pairs)

    def design_effect(self, cells: Floats, rows: float, *, are_categories: bool = False) -> float:
        """Return how many rows tell as much about some cells as one independent row (Kish, 1965).

        The sample's known cells were drawn from `rows` rows, among which each has more mates.
        """
        is_known = ~np.isnan(cells)
        known = cells[is_known]
        effect = 1.0
        for grouping in self.groupings:
            groups = grouping[is_known]
            pairs = _pairs(groups)
            if not pairs:
                continue
            mates = pairs / len(known) * rows / len(known)
            if not np.ptp(known):  # A few groups alone do not excuse a column that is stuck.
                effect = max(effect, min(1 + mates, rows / MIN_GROUPS))
                continue
            likeness = _agreement(known, groups) if are_categories else _correlation(known, groups)
            effect = max(effect, 1 + mates * likeness)
        return effect


def recurrence_in_new_rows(schema: Schema, numbers: Floats, training: Floats) -> list[Integers]:
    """Group new rows in each way that shows repeats, beyond those that training leads to expect."""
    exact = _Agreements(_codes(schema, numbers, training), len(numbers))
    by_columns = [key.codes[: len(numbers)] for key in exact.by_columns()]
    return [*by_columns, *exact.by_fingerprint(), *_near_copies(schema, numbers, training)]


def recurrence_in_training(schema: Schema, training: Floats, numbers: Floats) -> list[Integers]:
    """Group the training sample's rows in each way that shows repeats which new rows do not share.

    A relation that the new rows have lost looks much like that, so the test is stricter.
    """
    exact = _Agreements(_codes(schema, training, numbers), len(training))
    keys = [key for key in exact.by_columns() if exact.shows_in_one_column(key)]
    groupings = [*(key.codes[: len(training)] for key in keys), *exact.by_fingerprint()]
    return [groups for groups in groupings if _pair_share(groups) <= _RARE_IN_TRAINING]


def _near_copies(schema: Schema, numbers: Floats, training: Floats) -> Iterator[Integers]:
    """Yield the groups of rows whose numbers stay within the same ranges, if there are any."""
    rows = len(numbers)
    near = _Agreements(_codes(schema, numbers, training, _CUTS), rows)
    for key in near.by_columns(_MIN_NEAR_COLUMNS):
        groups = key.codes[:rows]
        if key.observed < _FAR_OVER_CHANCE * key.expected:
            yield groups
            continue
        # A customer who lies on a cut is split, and is joined again by ranges with other cuts.
        shifted = _codes(schema, numbers, training, _SHIFTED_CUTS)
        others = reduce(_joint, (shifted[place][:rows] for place in key.places))
        yield joined_groups(groups, others)


@dataclass(frozen=True, eq=False)
class _Key:
    """Some columns, and the share of the pairs of rows that agree in all of them."""

    places: frozenset[int]
    codes: Integers  # Of the sample's rows, and then the other sample's.
    observed: float
    natural: float  # The share that the other sample shows to be usual.
    expected: float

    @property
    def evidence(self) -> float:
        """The Poisson deviance of the excess. It grows with each column that a customer keeps."""
        if self.observed <= self.expected:
            return 0.0
        excess = self.observed - self.expected
        return self.observed * math.log(self.observed / self.expected) - excess


class _Agreements:
    """Counts the pairs of rows that agree, in a sample and between it and another sample."""

    def __init__(self, columns: list[Integers], rows: int) -> None:
        self._rows = rows
        recurring = [place for place, codes in enumerate(columns) if self._has_mates(codes[:rows])]
        recurring.sort(key=lambda place: _pair_share(columns[place][:rows]))
        self._columns = {
            place: self._single(place, columns[place]) for place in recurring[:_MAX_COLUMNS]
        }

    def by_fingerprint(self) -> Iterator[Integers]:
        """Yield the groups of the one column whose rare values recur most, if any do."""
        best = _strongest(key for key in self._columns.values() if self._is_person(key))
        if best is not None:
            yield as_groups(best.codes[: self._rows])

    def by_columns(self, fewest: int = 2) -> Iterator[_Key]:
        """Yield the columns that stay the same together, if there are any."""
        columns = self._columns.values()
        best = _strongest(self._joined(first, second) for first, second in combinations(columns, 2))
        if best is None:
            return
        while True:
            wider = _strongest(
                self._joined(best, key) for key in columns if key.places - best.places
            )
            if wider is None or wider.evidence <= best.evidence:
                break
            best = wider
        if len(best.places) >= fewest and self._is_person(best):
            yield best

    def shows_in_one_column(self, key: _Key) -> bool:
        """Say whether a key's most varied column has the extra ties that customers would bring.

        Columns that merely go together bring none. A coarse column has too many ties to tell.
        """
        column = min((self._columns[place] for place in key.places), key=lambda key: key.observed)
        is_coarse = column.natural > _COARSE * key.observed
        return is_coarse or column.observed - column.natural > key.observed / _OVER_CHANCE

    def _is_person(self, key: _Key) -> bool:
        """Say whether a key's groups are repeats. One large group may be a default value."""
        groups = key.codes[: self._rows]
        others = groups[groups != np.bincount(groups).argmax()]
        is_excess = _pairs(others) > _OVER_CHANCE * key.expected * self._rows * (self._rows - 1)
        return key.natural < _RARE and is_excess and self._has_mates(others)

    def _has_mates(self, codes: Integers) -> bool:
        return _pairs(codes) >= _MIN_MATES * self._rows and bool(np.ptp(codes))

    def _single(self, place: int, codes: Integers) -> _Key:
        natural = self._natural_share(codes)
        return _Key(frozenset([place]), codes, _pair_share(codes[: self._rows]), natural, natural)

    def _joined(self, first: _Key, second: _Key) -> _Key:
        places = first.places | second.places
        codes = _joint(first.codes, second.codes)
        natural = self._natural_share(codes)
        columns = [self._columns[place] for place in places]
        if_unrelated = math.prod(column.observed for column in columns)
        # A column that has drifted to fewer values brings more agreement with it.
        narrowing = math.prod(
            max(column.observed / column.natural, 1)
            for column in columns
            if column.natural >= _RARE
        )
        expected = max(if_unrelated, natural * narrowing)
        return _Key(places, codes, _pair_share(codes[: self._rows]), natural, expected)

    def _natural_share(self, codes: Integers) -> float:
        """Return the share of pairs that agree between the samples, or within the other if less."""
        own, other = np.split(codes, [self._rows])
        across = np.bincount(own, minlength=codes.max() + 1)[other].sum()
        within_other = (_pairs(other) + 2) / max(len(other) * (len(other) - 1), 2)
        return float(min((across + 1) / (len(own) * len(other)), within_other))


def _strongest(keys: Iterable[_Key]) -> _Key | None:
    return max(keys, key=lambda key: key.evidence, default=None)


def _codes(
    schema: Schema, own: Floats, other: Floats, cuts: Floats | None = None
) -> list[Integers]:
    """Number each column's values in two samples, or its numbers' ranges between some quantiles."""
    columns = []
    for place, column in enumerate(schema.columns):
        cells = np.concatenate([own[:, place], other[:, place]])
        if column.type == "numeric" and cuts is not None:
            cells = NumberBins(Cuts.at_quantiles(other[:, place], cuts))(cells)
        elif column.type == "numeric":
            cells = cells.astype(np.float32)
        elif column.type == "date":  # The rows of one day are no customer.
            continue
        columns.append(np.unique(cells, return_inverse=True)[1])
    return columns


def _joint(first: Integers, second: Integers) -> Integers:
    """Number the combinations of two codes."""
    return np.unique_inverse(first * (second.max() + 1) + second).inverse_indices


def _pairs(groups: Integers) -> int:
    """Count the ordered pairs of rows that share a group."""
    sizes = np.bincount(groups)
    return int(sizes @ sizes - len(groups))


def _pair_share(groups: Integers) -> float:
    return _pairs(groups) / max(len(groups) * (len(groups) - 1), 1)


def _correlation(numbers: Floats, groups: Integers) -> float:
    """Return the correlation between the numbers of two rows of one group."""
    deviations = numbers - numbers.mean()
    sizes = np.bincount(groups)
    squares = np.bincount(groups, deviations**2)
    spread_within = np.sum(sizes * squares - np.bincount(groups, deviations) ** 2) / _pairs(groups)
    return float(1 - spread_within / deviations.var(ddof=1))


def _agreement(categories: Floats, groups: Integers) -> float:
    """Return how much more often than any two rows those of one group agree, as Cohen's kappa."""
    codes = np.unique_inverse(categories).inverse_indices
    by_chance = _pair_share(codes)
    within = _pairs(_joint(groups, codes)) / _pairs(groups)
    return (within - by_chance) / (1 - by_chance)
