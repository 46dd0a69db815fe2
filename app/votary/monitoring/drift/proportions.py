"""Telling whether two shares of rows differ.

A gap counts if chance cannot explain it, which keeps small files quiet, and if it is large enough
to matter, which keeps large files quiet.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from votary.monitoring.bins import Cuts
from votary.support.arrays import Booleans, Floats

FALSE_ALARM_RATE = 0.01  # The chance of any finding in a file that has not drifted, at most.
MIN_EFFECT = 0.2  # Cohen's h: from 50 % to 60 %, from 5 % to 10 %, or from none to 1 %.

_QUANTILES = np.linspace(0, 1, 21)


@dataclass(frozen=True)
class Proportions:
    """How many of `rows` rows pass each of some tests."""

    hits: Floats
    rows: float

    @classmethod
    def single(cls, hits: float, rows: float) -> "Proportions":
        """Make the proportions of a single test."""
        return cls(np.array([hits]), rows)

    def __add__(self, other: "Proportions") -> "Proportions":
        return Proportions(self.hits + other.hits, self.rows + other.rows)

    @property
    def shares(self) -> Floats:
        """The share of the rows that pass each test."""
        return self.hits / (self.rows or 1)

    def discounted(self, design_effect: float) -> "Proportions":
        """Return the same shares, of as many independent rows as these rows are worth."""
        return Proportions(self.hits / design_effect, self.rows / design_effect)

    def gaps(self, usual: "Proportions", checks: int, least: float = MIN_EFFECT) -> Floats:
        """Return each share's signed effect size, or 0 where that is small or may be chance.

        The allowance for false alarms is split among `checks` comparisons like this one.
        """
        pooled = (self + usual).shares
        # This is half the G statistic. Chernoff's bound on the chance of the gap is exp(-surprise).
        surprise = self._divergence_from(pooled) + usual._divergence_from(pooled)
        one_sided_tests = 2 * checks * max(len(self.hits), 1)
        beyond_chance = surprise > np.log(one_sided_tests / FALSE_ALARM_RATE)
        effect = 2 * (np.arcsin(np.sqrt(self.shares)) - np.arcsin(np.sqrt(usual.shares)))
        matters = np.abs(effect) >= least
        return np.where(beyond_chance & matters, effect, 0.0)

    def _divergence_from(self, expected: Floats) -> Floats:
        """Return each share's Kullback-Leibler divergence from another, summed over the rows."""
        if not self.rows:
            return np.zeros(len(self.hits))
        rel_entr = scipy.special.rel_entr
        per_row: Floats = rel_entr(self.shares, expected) + rel_entr(1 - self.shares, 1 - expected)
        return self.rows * per_row


class Distribution:
    """The spread of one column's values, in new rows and in a reference.

    Categories have a share each. Numbers have a share above each of some cuts, followed by a share
    below each. A number that is a cut but for rounding is neither.
    """

    def __init__(self, reference: Floats, levels: int = 0, quantiles: Floats = _QUANTILES) -> None:
        """Count the reference's values. `levels` is the number of categories, or 0 for numbers."""
        self.levels = levels
        self.cuts = Cuts.at_quantiles(reference[:0] if levels else reference, quantiles)
        self.usual = self.count(reference)
        self.observed = self.count(np.empty(0))

    def add(self, values: Floats) -> None:
        """Count some new rows' values."""
        self.observed += self.count(values)

    def count(self, values: Floats) -> Proportions:
        """Count the rows of each share, leaving out gaps."""
        known = values[~np.isnan(values)]
        if self.levels:
            by_category = np.bincount(known.astype(np.int64), minlength=self.levels)
            return Proportions(by_category.astype(np.float64), len(known))
        known.sort()
        above = len(known) - np.searchsorted(known, self.cuts.upper, side="right")
        below = np.searchsorted(known, self.cuts.lower, side="left")
        return Proportions(np.concatenate([above, below], dtype=np.float64), len(known))

    def widest(self, moved: Booleans) -> int | None:
        """Return the index of the share that has moved most, or None if no share has moved."""
        if not moved.any():
            return None
        distances = np.abs(self.observed.shares - self.usual.shares)
        return int(np.argmax(np.where(moved, distances, -1.0)))

    @property
    def is_above(self) -> Booleans:
        """Whether each share of numbers is that above its cut."""
        return np.repeat([True, False], len(self.cuts))

    def side(self, index: int) -> tuple[str, float]:
        """Return the direction and the cut of a share of numbers, such as ("above", 3.5)."""
        is_below, cut_index = divmod(index, len(self.cuts))
        direction = "below" if is_below else "above"
        return direction, float(self.cuts.values[cut_index])
