"""Whether quantiles still have their shares of the targets below them.

The pinball loss cannot say that, since it falls when the targets do, however wrong the quantiles.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from votary.evaluation.evidence import Gain, shortfall
from votary.evaluation.measures import Estimate, mean_of
from votary.evaluation.outcomes import Outcomes
from votary.evaluation.scorer import Answers
from votary.monitoring.scores import LOOKS
from votary.support.arrays import Booleans, Floats, Integers

_BANDS = 10
_MIN_BAND_ROWS = 50
_TOLERATED_GAP = 0.03
_TOLERATED_OF_TAIL = 0.25  # Near 0 or 1, only this part of the rarer side's share is tolerated.


@dataclass(frozen=True)
class ShareOff:
    """A quantile that has too many or too few of the targets below it."""

    level: float
    share: float
    expected: float
    with_ties: bool  # Whether these shares count the targets that equal the quantile.


def find_shares_off(
    levels: Sequence[float], live: Answers, outcomes: Outcomes, known: Answers, validation: Outcomes
) -> list[ShareOff]:
    """Compare the quantiles of live answers with those of validation's."""
    assert live.quantiles is not None
    assert known.quantiles is not None
    predictions = live.outputs[:, 0]
    is_novel = (predictions < known.outputs.min()) | (predictions > known.outputs.max())
    found = []
    for index, level in enumerate(levels):
        live_misses = outcomes.targets - live.quantiles[:, index]
        known_misses = validation.targets - known.quantiles[:, index]
        has_ties = bool(np.any(known_misses == 0))
        # Validation cannot say how often rows tie whose predictions are beyond its own.
        shares = _Shares(outcomes, validation, *_cells(live, known, index), is_novel & has_ties)
        # Where nearly all counts are at or below a quantile, a fall shows only in those below it.
        sides = {True: np.less_equal, False: np.less} if has_ties else {True: np.less_equal}
        for with_ties, side in sides.items():
            share, expected, excess = shares.compare(side(live_misses, 0), side(known_misses, 0))
            if excess.surely_exceeds(tries=2 * LOOKS * len(levels) * len(sides)):
                found.append(ShareOff(level, share, expected, with_ties))
                break
    return found


@dataclass(frozen=True, eq=False)
class _Shares:
    """Live rows and validation rows, numbered by cells of like rows."""

    outcomes: Outcomes
    validation: Outcomes
    live_cells: Integers
    known_cells: Integers
    is_excused: Booleans  # These live rows count as being just as expected.

    def compare(self, is_below: Booleans, was_below: Booleans) -> tuple[float, float, Gain]:
        """Return the live share, the expected share, and how far their gap is past tolerance."""
        outcomes = self.outcomes
        validation = self.validation
        weights = np.ones(len(validation)) if validation.weights is None else validation.weights
        sizes = np.bincount(self.known_cells, weights)
        chances = np.bincount(self.known_cells, weights * was_below) / sizes
        gaps = np.where(self.is_excused, 0, is_below - chances[self.live_cells])
        gap = mean_of(gaps, outcomes.weights)
        share = mean_of(is_below, outcomes.weights).value
        expected = share - gap.value

        live_sizes = np.bincount(self.live_cells, outcomes.weights, minlength=len(sizes))
        in_live_mix = weights * (live_sizes / sizes)[self.known_cells]
        known_gap = mean_of(was_below - chances[self.known_cells], in_live_mix)
        variance = float(np.average(chances * (1 - chances), weights=live_sizes))
        variance = max(variance, 1 / validation.effective_size())
        errors = (_error(gap, outcomes, variance), _error(known_gap, validation, variance))
        tail = float(np.average(np.minimum(chances, 1 - chances), weights=live_sizes))
        excess = Gain(
            value=abs(gap.value) - min(_TOLERATED_GAP, _TOLERATED_OF_TAIL * tail),
            standard_error=math.hypot(*errors),
            degrees_of_freedom=max(outcomes.effective_size() - 1, 1),
            shortfall=shortfall(outcomes),
        )
        return share, expected, excess


def _error(gap: Estimate, outcomes: Outcomes, variance: float) -> float:
    """Return a gap's error. Rows that all fall on one side show none, so a coin's is the floor."""
    return max(gap.standard_error(outcomes.groups), math.sqrt(variance / outcomes.effective_size()))


def _cells(live: Answers, known: Answers, index: int) -> tuple[Integers, Integers]:
    """Number live and validation rows alike if they have a like quantile and a like prediction.

    How often a count ties with its quantile depends on both, so a new mix of rows moves the share
    of even a right quantile. Every cell has validation rows.
    """
    assert live.quantiles is not None
    assert known.quantiles is not None
    live_bands, known_bands = _bands(live.quantiles[:, index], known.quantiles[:, index])
    live_cells = np.zeros_like(live_bands)
    known_cells = np.zeros_like(known_bands)
    first = 0
    for band in np.unique(known_bands):
        live_rows = live_bands == band
        known_rows = known_bands == band
        live_parts, known_parts = _bands(live.outputs[live_rows, 0], known.outputs[known_rows, 0])
        live_cells[live_rows] = first + live_parts
        known_cells[known_rows] = first + known_parts
        first += known_parts.max() + 1
    return live_cells, known_cells


def _bands(live: Floats, known: Floats) -> tuple[Integers, Integers]:
    """Number values by bands that have about equal shares of the known ones."""
    count = min(max(len(known) // _MIN_BAND_ROWS, 1), _BANDS)
    edges = np.unique(np.quantile(known, np.arange(1, count) / count, method="lower"))
    edges = edges[edges < known.max()]
    return np.searchsorted(edges, live), np.searchsorted(edges, known)
