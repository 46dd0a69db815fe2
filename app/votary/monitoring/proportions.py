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
        return self.hits / max(self.rows, 1)

    def gaps(self, usual: "Proportions", checks: int) -> Floats:
        """Each share's signed effect size, or 0 where it is small or may be chance.

        The allowance for false alarms is split among `checks` comparisons like this one.
        """
        pooled = (self + usual).shares
        # Half the G statistic; e to its negative is Chernoff's bound on the chance of such a gap.
        surprise = sum(
            side.rows * (rel_entr(side.shares, pooled) + rel_entr(1 - side.shares, 1 - pooled))
            for side in (self, usual)
            if side.rows
        )
        beyond_chance = surprise > np.log(2 * checks * max(len(self.hits), 1) / FALSE_ALARM_RATE)
        effect = 2 * (np.arcsin(np.sqrt(self.shares)) - np.arcsin(np.sqrt(usual.shares)))
        return np.where(beyond_chance & (np.abs(effect) >= MIN_EFFECT), effect, 0.0)


class Distribution:
    """The spread of one column's values, in a file and in one or more references."""

    def __init__(self, references: list[Floats], levels: int, quantiles: Floats) -> None:
        """`levels` counts the categories, or is 0 for numbers."""
        self._levels = levels
        known = references[0][~np.isnan(references[0])]
        self.cuts = np.empty(0)
        if not levels and len(known):
            self.cuts = np.unique(np.quantile(known, quantiles, method="lower"))
        self.usual = [self._count(values) for values in references]
        self.seen = self._count(np.empty(0))

    def add(self, values: Floats) -> None:
        self.seen += self._count(values)

    def widest_gap(self, checks: int) -> int | None:
        """The share that moved most, among those that moved the same way from every reference."""
        gaps = np.array([self.seen.gaps(usual, checks) for usual in self.usual])
        moved = (gaps > 0).all(axis=0) | (gaps < 0).all(axis=0)
        distances = np.abs(self.seen.shares - self.usual[0].shares)
        return int(np.argmax(distances * moved)) if moved.any() else None

    def _count(self, values: Floats) -> Proportions:
        """The rows in each category; or those above each cut, then those below each."""
        known = values[~np.isnan(values)]
        if self._levels:
            return Proportions(
                np.bincount(known.astype(np.int64), minlength=self._levels), len(known)
            )
        known.sort()
        above = len(known) - np.searchsorted(known, self.cuts, side="right")
        return Proportions(np.concatenate([above, np.searchsorted(known, self.cuts)]), len(known))

    def side(self, index: int) -> tuple[str, float]:
        """What the share at an index counts, for numbers."""
        below, cut = divmod(index, len(self.cuts))
        return "below" if below else "above", float(self.cuts[cut])
