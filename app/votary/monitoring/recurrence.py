"""Finding the rows of one customer, with no id and no target, and what such rows are worth.

A customer's rows agree in several columns at once. They do so far more often than each column's
own ties explain, and far more often than rows of another sample do.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from votary.evaluation.repeats.agreement import MIN_GROUPS, as_groups
from votary.monitoring.bins import number_bins
from votary.schema import Schema
from votary.support.arrays import Floats, Integers

_MAX_COLUMNS = 24
_RANGES = 8  # Near copies mostly stay within one range of each column.
_MIN_NEAR_COLUMNS = 3
_MIN_MATES = 0.1  # For a row, on average. Fewer could hardly raise an alarm.
_OVER_CHANCE = 2  # How many times more pairs must agree than chance explains.
_RARE = 0.01  # What more of all pairs of rows agree in is a kind of customer, and not a customer.
_RARE_IN_TRAINING = 0.025


@dataclass(frozen=True, eq=False)
class Recurrence:
    """Which rows of a sample belong together, by each of any number of signs."""

    groupings: Sequence[Integers] = ()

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
    near = _Agreements(_codes(schema, numbers, training, _RANGES), len(numbers))
    return [*exact.by_columns(), *exact.by_fingerprint(), *near.by_columns(_MIN_NEAR_COLUMNS)]


def recurrence_in_training(schema: Schema, training: Floats, numbers: Floats) -> list[Integers]:
    """Group the training sample's rows in each way that shows repeats which new rows do not share.

    Only small groups of exact ties count, or a relation that new rows lost would pass for them.
    """
    exact = _Agreements(_codes(schema, training, numbers), len(training))
    groupings = [*exact.by_columns(), *exact.by_fingerprint()]
    return [groups for groups in groupings if _pair_share(groups) <= _RARE_IN_TRAINING]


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
        recurring = [codes for codes in columns if self._has_mates(codes[:rows])]
        recurring.sort(key=lambda codes: _pair_share(codes[:rows]))
        self._columns = [
            self._single(place, codes) for place, codes in enumerate(recurring[:_MAX_COLUMNS])
        ]

    def by_fingerprint(self) -> Iterator[Integers]:
        """Yield the groups of the one column whose rare values recur most, if any do."""
        keys = [key for key in self._columns if self._is_person(key)]
        if keys:
            best = max(keys, key=lambda key: key.evidence)
            yield as_groups(best.codes[: self._rows])

    def by_columns(self, fewest: int = 2) -> Iterator[Integers]:
        """Yield the groups of the columns that stay the same together, if there are any."""
        keys = [self._joined(first, second) for first, second in combinations(self._columns, 2)]
        best = None
        while keys:
            leader = max(keys, key=lambda key: key.evidence)
            if best is not None and leader.evidence <= best.evidence:
                break
            best = leader
            keys = [self._joined(best, key) for key in self._columns if key.places - best.places]
        if best is not None and len(best.places) >= fewest and self._is_person(best):
            yield best.codes[: self._rows]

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


def _codes(schema: Schema, own: Floats, other: Floats, ranges: int = 0) -> list[Integers]:
    """Number each column's values in two samples, or with `ranges` the ranges of its numbers."""
    columns = []
    for place, column in enumerate(schema.columns):
        cells = np.concatenate([own[:, place], other[:, place]])
        if column.type == "numeric" and ranges:
            cells = number_bins(other[:, place], ranges)(cells)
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
