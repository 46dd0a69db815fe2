"""Telling whether two shares of rows differ.

A gap counts if chance cannot explain it, which keeps small files quiet, and if it is large enough
to matter, which keeps large files quiet.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import rel_entr

from votary.support.arrays import Floats, Integers

FALSE_ALARM_RATE = 0.01  # The chance of any finding in a file that has not drifted, at most.
MIN_EFFECT = 0.2  # Cohen's h: from 50 % to 60 %, from 5 % to 10 %, or from none to 1 %.


@dataclass(frozen=True)
class Proportions:
    """How many of `rows` rows pass each of some tests."""

    hits: Integers
    rows: int

    def __add__(self, other: "Proportions") -> "Proportions":
        return Proportions(self.hits + other.hits, self.rows + other.rows)

    @property
    def shares(self) -> Floats:
        """The share of the rows that pass each test."""
        return self.hits / max(self.rows, 1)

    def gaps(self, usual: "Proportions", checks: int) -> Floats:
        """Return each share's signed effect size, or 0 where that is small or may be chance.

        The allowance for false alarms is split among `checks` comparisons like this one.
        """
        pooled = (self + usual).shares
        # This is half the G statistic. Chernoff's bound on the chance of the gap is exp(-surprise).
        surprise = self._divergence_from(pooled) + usual._divergence_from(pooled)
        one_sided_tests = 2 * checks * max(len(self.hits), 1)
        beyond_chance = surprise > np.log(one_sided_tests / FALSE_ALARM_RATE)
        effect = 2 * (np.arcsin(np.sqrt(self.shares)) - np.arcsin(np.sqrt(usual.shares)))
        matters = np.abs(effect) >= MIN_EFFECT
        return np.where(beyond_chance & matters, effect, 0.0)

    def _divergence_from(self, expected: Floats) -> Floats:
        """Return each share's Kullback-Leibler divergence from another, summed over the rows."""
        if not self.rows:
            return np.zeros(len(self.hits))
        per_row: Floats = rel_entr(self.shares, expected) + rel_entr(1 - self.shares, 1 - expected)
        return self.rows * per_row


class Distribution:
    """The spread of one column's values, in new rows and in one or more references.

    Categories have a share each. Numbers have a share above each of some cuts, followed by a share
    below each. The cuts are quantiles of the first reference.
    """

    def __init__(self, references: list[Floats], levels: int, quantiles: Floats) -> None:
        """Count the references' values. `levels` is the number of categories, or 0 for numbers."""
        self._levels = levels
        known = _without_gaps(references[0])
        self.cuts = np.empty(0)
        if not levels and len(known):
            self.cuts = np.unique(np.quantile(known, quantiles, method="lower"))
        self.references = [self._count(values) for values in references]
        self.observed = self._count(np.empty(0))

    @property
    def usual(self) -> Proportions:
        """The first reference, which is the one that findings quote."""
        return self.references[0]

    def add(self, values: Floats) -> None:
        """Count some new rows' values."""
        self.observed += self._count(values)

    def widest_gap(self, checks: int) -> int | None:
        """Return the index of the share that has moved most, or None if no share has moved.

        A share has moved only if it differs in the same direction from every reference.
        """
        gaps = np.array([self.observed.gaps(reference, checks) for reference in self.references])
        rose = (gaps > 0).all(axis=0)
        fell = (gaps < 0).all(axis=0)
        moved = rose | fell
        if not moved.any():
            return None
        distances = np.abs(self.observed.shares - self.usual.shares)
        return int(np.argmax(np.where(moved, distances, 0.0)))

    def side(self, index: int) -> tuple[str, float]:
        """Return the direction and the cut of a share of numbers, such as ("above", 3.5)."""
        is_below, cut_index = divmod(index, len(self.cuts))
        direction = "below" if is_below else "above"
        return direction, float(self.cuts[cut_index])

    def _count(self, values: Floats) -> Proportions:
        """Count the rows of each share, leaving out gaps."""
        known = _without_gaps(values)
        if self._levels:
            by_category = np.bincount(known.astype(np.int64), minlength=self._levels)
            return Proportions(by_category, len(known))
        known.sort()
        above = len(known) - np.searchsorted(known, self.cuts, side="right")
        below = np.searchsorted(known, self.cuts, side="left")
        return Proportions(np.concatenate([above, below]), len(known))


def _without_gaps(values: Floats) -> Floats:
    """Return a copy of the values that are not NaN."""
    return values[~np.isnan(values)]
