"""Quantiles of a row's target, from a combiner's prediction and the members of each quantile.

The prediction says best where the target lies, and those members say how far it spreads. Each
quantile is a regression on both, for the pinball loss. The prediction enters through a bent line,
so at the least loss the right share of targets lies below the quantile around every bend.

A quantile is a value that the target can take. So that of a count is a whole number, and that of
an amount is exactly 0 where the amount is 0 often enough.
"""

from dataclasses import dataclass, replace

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
_PAST_ROUNDING = 1e-6  # Lifts a cut clear of the last quantile that it is meant to take in.
_LARGEST_WHOLE = 2**53  # Every larger float is a whole number, whatever it measures.


@dataclass(frozen=True, eq=False)
class QuantileStack:
    """The step that gives a row's quantiles. They are sorted, so they never cross.

    Each starts as slope * prediction + bend(prediction) + opinions @ coefficients, and is then
    moved to a value that the target can take.
    """

    knots: Floats  # (knots,) Predictions, rising. A bend is straight between them, level beyond.
    bends: Floats  # (levels, knots)
    slopes: Floats  # (levels,)
    coefficients: Floats  # (members, levels)
    step: float  # Every target is a whole multiple of this, unless it is 0.
    ceilings: Floats | None  # (levels,) The most that a quantile may be, over the prediction.
    zero_below: Floats | None  # (levels,) A smaller quantile is 0. None if targets may be negative.

    def __call__(self, outputs: Floats, opinions: Floats) -> Floats:
        """Map (rows, 1) predictions and (rows, members) opinions to (rows, levels)."""
        quantiles = self.smooth(outputs, opinions)
        if self.zero_below is not None:
            quantiles[quantiles < self.zero_below] = 0
        return np.sort(self.rounded(quantiles), axis=1)

    def smooth(self, outputs: Floats, opinions: Floats) -> Floats:
        """Return the quantiles as if the target could take any value."""
        quantiles = outputs * self.slopes + opinions @ self.coefficients
        for index, bend in enumerate(self.bends):
            quantiles[:, index] += np.interp(outputs[:, 0], self.knots, bend)
        if self.ceilings is not None:
            quantiles = np.minimum(quantiles, outputs * self.ceilings)
        return np.sort(quantiles, axis=1)

    def rounded(self, quantiles: Floats) -> Floats:
        """Return the nearest multiples of the step, if there is one."""
        if not self.step:
            return quantiles
        return np.floor(quantiles / self.step + 0.5) * self.step

    def check(self, members: int, levels: int) -> None:
        """Raise ValueError unless every shape fits."""
        require_shape(self.bends, levels, len(self.knots))
        require_shape(self.slopes, levels)
        require_shape(self.coefficients, members, levels)
        for by_level in (self.ceilings, self.zero_below):
            if by_level is not None:
                require_shape(by_level, levels)


def fit_quantiles(combiner: FittedCombiner, validation: Validation) -> QuantileStack:
    """Fit the quantiles that go with one combiner's predictions."""
    outputs = combiner.combine(validation.opinions)
    predictions = outputs[:, 0]
    tenths = np.quantile(
        predictions,
        np.linspace(0, 1, _TENTHS + 1),
        weights=validation.weights,
        method="inverted_cdf",
    )
    if tenths[0] == tenths[-1]:  # A line needs two ends.
        tenths[-1] += abs(tenths[-1]) or 1
    step = _step_of(validation.targets)
    # A regression sticks to targets that tie. Once each is spread over its step, they have smooth
    # quantiles, which round to the true ones (Machado and Santos Silva, 2005).
    jitter = step * np.random.default_rng(0).uniform(-0.5, 0.5, len(validation))
    spread = replace(validation, targets=validation.targets + jitter)
    fits = [_fit_level(index, predictions, tenths, spread) for index in range(len(spread.levels))]
    heights = np.array([line for line, _ in fits])
    slopes = (heights[:, -1] - heights[:, 0]) / np.ptp(tenths)
    knots, places = np.unique(tenths, return_index=True)
    bends = np.ascontiguousarray(heights[:, places] - np.outer(slopes, knots))
    coefficients = np.column_stack([of_members for _, of_members in fits])
    ceilings = None
    if validation.objective.has_log_link:
        # By Markov's inequality, at most a tenth of any amounts are over ten times their mean.
        ceilings = 1 / (1 - np.array(validation.levels))
    stack = QuantileStack(knots, bends, slopes, coefficients, step, ceilings, zero_below=None)
    if validation.floor is None:
        return stack
    return replace(stack, zero_below=_fit_zeros(stack, outputs, validation))


def _step_of(targets: Floats) -> float:
    """Return the greatest common divisor of whole numbers, or 0 for any other targets."""
    if np.any(targets % 1) or np.abs(targets).max() > _LARGEST_WHOLE:
        return 0.0
    return float(np.gcd.reduce(targets.astype(np.int64)))


def _fit_zeros(stack: QuantileStack, outputs: Floats, validation: Validation) -> Floats:
    """Return for each level the cut that has the least loss, if smaller quantiles become 0."""
    assert validation.quantile_opinions is not None
    targets = validation.targets
    cuts = np.zeros(len(validation.levels))
    if targets.min() != 0 or not targets.any():
        return cuts
    smooth = stack.smooth(outputs, validation.quantile_opinions)
    for index, level in enumerate(validation.levels):
        order = smooth[:, index].argsort()
        rising = smooth[order, index]
        losses = Pinball(level).losses
        as_they_are = losses(stack.rounded(np.maximum(rising, 0)), targets[order])
        gains = as_they_are - losses(np.zeros(len(order)), targets[order])
        totals = np.cumsum(validation.row_weights[order] * gains)
        # Quantiles that are equal fall on the same side of a cut.
        totals[:-1][np.diff(rising) == 0] = 0
        if totals.max() > 0:
            cuts[index] = rising[totals.argmax() :][:2].mean() * (1 + _PAST_ROUNDING)
    # A quantile that is nearer to 0 than to any other target is always 0.
    return np.asarray(np.maximum(cuts, targets[targets > 0].min() / 2))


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
