"""Quantiles of a row's target, from a combiner's prediction and the members of each quantile.

The prediction says best where the target lies, and those members say how far it spreads. Each
quantile is a regression on both, for the pinball loss. The prediction enters through a bent line,
so at the least loss the right share of targets lies below the quantile around every bend.
"""

from dataclasses import dataclass

import numpy as np

from votary.ensemble.combiners import FittedCombiner, Validation
from votary.objectives import Pinball
from votary.objectives.base import STACK_PENALTY
from votary.support.arrays import Floats, require_shape

# The pieces that the line may have. Each is a whole number of tenths of the predictions.
_TENTHS = 10
_PIECES = (1, 2, 5, 10)
_ROWS_BEYOND_A_PIECE = 40  # The fewest rows of a piece that lie beyond the quantile.
_SLOPE_PENALTY = 1.0


@dataclass(frozen=True, eq=False)
class QuantileStack:
    """The step that gives a row's quantiles. They are sorted, so they never cross.

    Before that, each is slope * prediction + bend(prediction) + opinions @ coefficients.
    """

    knots: Floats  # (knots,) Predictions, rising. A bend is straight between them, level beyond.
    bends: Floats  # (levels, knots)
    slopes: Floats  # (levels,)
    coefficients: Floats  # (members, levels)
    lowest: float | None

    def __call__(self, outputs: Floats, opinions: Floats) -> Floats:
        """Map (rows, 1) predictions and (rows, members) opinions to (rows, levels)."""
        quantiles = outputs * self.slopes + opinions @ self.coefficients
        for index, bend in enumerate(self.bends):
            quantiles[:, index] += np.interp(outputs[:, 0], self.knots, bend)
        quantiles.sort(axis=1)
        if self.lowest is None:
            return quantiles
        return np.maximum(quantiles, self.lowest)

    def check(self, members: int, levels: int) -> None:
        """Raise ValueError unless every shape fits."""
        require_shape(self.bends, levels, len(self.knots))
        require_shape(self.slopes, levels)
        require_shape(self.coefficients, members, levels)


def fit_quantiles(combiner: FittedCombiner, validation: Validation) -> QuantileStack:
    """Fit the quantiles that go with one combiner's predictions."""
    predictions = combiner.combine(validation.opinions)[:, 0]
    tenths = np.quantile(
        predictions,
        np.linspace(0, 1, _TENTHS + 1),
        weights=validation.weights,
        method="inverted_cdf",
    )
    if tenths[0] == tenths[-1]:  # A line needs two ends.
        tenths[-1] += abs(tenths[-1]) or 1
    fits = [
        _fit_level(index, predictions, tenths, validation)
        for index in range(len(validation.levels))
    ]
    heights = np.array([line for line, _ in fits])
    slopes = (heights[:, -1] - heights[:, 0]) / np.ptp(tenths)
    knots, places = np.unique(tenths, return_index=True)
    bends = np.ascontiguousarray(heights[:, places] - np.outer(slopes, knots))
    coefficients = np.column_stack([of_members for _, of_members in fits])
    return QuantileStack(knots, bends, slopes, coefficients, validation.floor)


def _fit_level(
    index: int, predictions: Floats, tenths: Floats, validation: Validation
) -> tuple[Floats, Floats]:
    """Return one quantile's line at each tenth of the predictions, and its members' coefficients.

    Under constraints no slope or coefficient is negative, so the quantile rises where they all do.
    """
    assert validation.quantile_opinions is not None
    levels = validation.levels
    weights = validation.row_weights
    knots = np.unique(tenths[:: _TENTHS // _piece_count(levels[index], weights)])
    pieces = len(knots) - 1

    def ramps(values: Floats) -> Floats:
        return np.clip(values[:, None], knots[:-1], knots[1:]) - knots[:-1]

    # Members come kind by kind, level by level. The outermost levels tell most about the spread.
    members = validation.quantile_opinions.shape[1]
    is_used = np.isin(np.arange(members) % len(levels), (0, index, len(levels) - 1))
    # A member adds only how it differs from the prediction, unless that could break a constraint.
    overlap = 0.0 if validation.monotone else 1.0
    additions = validation.quantile_opinions[:, is_used] - overlap * predictions[:, None]

    counts = [pieces, additions.shape[1]]
    fitted, intercept = Pinball(levels[index]).regress(
        np.hstack([ramps(predictions), additions]),
        validation.targets,
        weights,
        prior=np.repeat([1.0, 0.0], counts),
        penalties=np.repeat([_SLOPE_PENALTY, STACK_PENALTY], counts),
        non_negative=validation.monotone,
    )
    coefficients = np.zeros(members)
    coefficients[is_used] = fitted[pieces:]
    line = intercept + ramps(tenths) @ fitted[:pieces] - overlap * coefficients.sum() * tenths
    return line, coefficients


def _piece_count(level: float, weights: Floats) -> int:
    """Return the most pieces that the rows allow a quantile's line."""
    effective_rows = weights.sum() ** 2 / np.sum(weights**2)
    affordable = effective_rows * min(level, 1 - level) / _ROWS_BEYOND_A_PIECE
    return max(count for count in _PIECES if count <= max(affordable, 1))
