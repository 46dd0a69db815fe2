"""Whether quantiles still have their shares of the targets below them.

The pinball loss cannot say that, since it falls when the targets do, however wrong the quantiles.
"""

import math
from dataclasses import dataclass

import numpy as np

from votary.evaluation.evidence import Gain, shortfall
from votary.evaluation.measures import mean_of
from votary.evaluation.outcomes import Outcomes
from votary.monitoring.scores import LOOKS
from votary.support.arrays import Floats

_BANDS = 10
_MIN_BAND_ROWS = 100
_TOLERATED_GAP = 0.03
_TOLERATED_OF_TAIL = 0.25  # Near 0 or 1, only this part of the rarer side's share is tolerated.


@dataclass(frozen=True)
class ShareOff:
    """A quantile that has too many or too few of the targets at or below it."""

    level: float
    share: float
    expected: float


def find_shares_off(
    levels: tuple[float, ...], live: Floats, outcomes: Outcomes, known: Floats, validation: Outcomes
) -> list[ShareOff]:
    """Compare the (rows, levels) quantiles of live rows with those of validation, level by level."""
    found = []
    for index, level in enumerate(levels):
        is_below = outcomes.targets <= live[:, index]
        was_below = validation.targets <= known[:, index]
        expected, weights = _expect(live[:, index], outcomes, known[:, index], validation)
        usual = float(np.average(expected, weights=outcomes.weights))
        gap = mean_of(is_below - expected, outcomes.weights)

        # Rows that all fall on one side show no noise, so a coin's noise is the floor.
        variance = max(usual * (1 - usual), 1 / validation.effective_size())
        live_size = outcomes.effective_size()
        live_error = max(gap.standard_error(outcomes.groups), math.sqrt(variance / live_size))
        known_error = mean_of(was_below, weights).standard_error(validation.groups)
        known_error = max(known_error, math.sqrt(variance / validation.effective_size()))
        evidence = Gain(
            value=abs(gap.value),
            standard_error=math.hypot(live_error, known_error),
            degrees_of_freedom=max(live_size - 1, 1),
            shortfall=shortfall(outcomes),
        )
        tolerated = min(_TOLERATED_GAP, _TOLERATED_OF_TAIL * min(usual, 1 - usual))
        if evidence.surely_exceeds(tolerated, tries=2 * LOOKS * len(levels)):
            found.append(ShareOff(level, usual + gap.value, usual))
    return found


def _expect(
    live: Floats, outcomes: Outcomes, known: Floats, validation: Outcomes
) -> tuple[Floats, Floats]:
    """Return each live row's chance to lie at or below its quantile, and validation's weights.

    Targets tie with small quantiles more often than with large ones. So the chance is the share
    among validation rows with a like quantile, and the weights give those rows the live mix.
    """
    count = min(max(len(known) // _MIN_BAND_ROWS, 1), _BANDS)
    edges = np.unique(np.quantile(known, np.arange(1, count) / count, method="lower"))
    edges = edges[edges < known.max()]
    known_bands = np.searchsorted(edges, known)
    live_bands = np.searchsorted(edges, live)
    weights = np.ones(len(known)) if validation.weights is None else validation.weights
    sizes = np.bincount(known_bands, weights)
    shares = np.bincount(known_bands, weights * (validation.targets <= known)) / sizes
    live_sizes = np.bincount(live_bands, outcomes.weights, minlength=len(sizes))
    return shares[live_bands], weights * (live_sizes / sizes)[known_bands]
