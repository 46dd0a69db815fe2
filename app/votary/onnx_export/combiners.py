"""Exporters of the steps from opinions to outputs.

A pooling takes (rows, members, outputs) opinions, with the numbers of members and outputs.
"""

import numpy as np

from votary.ensemble.combiners import Floor, Scale, poolings, stacking
from votary.ensemble.combiners.base import PROBABILITY_FLOOR
from votary.ensemble.combiners.dynamic_selection import NEIGHBOURS, DynamicSelection
from votary.ensemble.combiners.templates import DecisionTemplates
from votary.ensemble.decisions.calibration import Calibration
from votary.ensemble.graph import Exposure
from votary.onnx_export.arithmetic import lowest, shares, squared_distances, sum_in_order
from votary.onnx_export.builder import Tensor
from votary.onnx_export.columns import Rows
from votary.support.arrays import Floats


def exposure(step: Exposure, opinions: Tensor, rows: Rows) -> Tensor:
    return opinions.at_least(step.least_rate) * rows.numbers.take([[step.place]])


def floor(step: Floor, outputs: Tensor) -> Tensor:
    return outputs.at_least(step.lowest)


def scale(step: Scale, outputs: Tensor) -> Tensor:
    return outputs * step.factor


def calibration(step: Calibration, outputs: Tensor) -> Tensor:
    return (step.slope * (outputs + step.smoothing).log() + step.biases).softmax()


def weighted_mean(
    step: poolings.WeightedMean, opinions: Tensor, members: int, outputs: int
) -> Tensor:
    mean = _weighted_sum(opinions, step.weights)
    return mean.at_most(1) if outputs > 1 else mean


def weighted_vote(
    step: poolings.WeightedVote, opinions: Tensor, members: int, outputs: int
) -> Tensor:
    totals = _weighted_sum(_votes(opinions, outputs), step.weights)
    highest = totals.max(1, keep=True)
    return (totals > highest - poolings.VOTE_TIE).where(highest.at_most(1), totals)


def geometric_mean(
    step: poolings.GeometricMean, opinions: Tensor, members: int, outputs: int
) -> Tensor:
    return _weighted_sum(opinions.at_least(PROBABILITY_FLOOR).log(), step.weights).softmax()


def dempster_shafer(step: object, opinions: Tensor, members: int, outputs: int) -> Tensor:
    log_doubt = sum_in_order((1 - opinions).at_least(PROBABILITY_FLOOR).log())
    # This is 1 - exp(log_doubt), in a form that keeps the digits of a small belief.
    half_tangent = (log_doubt * -0.5).apply("Tanh")
    belief = (2 * half_tangent / (1 + half_tangent)).at_least(0)
    return (belief.log() - log_doubt).softmax()


def median_value(step: object, opinions: Tensor, members: int, outputs: int) -> Tensor:
    rising, _ = lowest(opinions, members)
    return (rising.take((members - 1) // 2) + rising.take(members // 2)) / 2


def median_rule(step: object, opinions: Tensor, members: int, outputs: int) -> Tensor:
    return shares(median_value(step, opinions, members, outputs), outputs)


def minimum_rule(step: object, opinions: Tensor, members: int, outputs: int) -> Tensor:
    return shares(opinions.apply("ReduceMin", [1], keepdims=False), outputs)


def maximum_rule(step: object, opinions: Tensor, members: int, outputs: int) -> Tensor:
    return shares(opinions.max(1), outputs)


def product_rule(step: object, opinions: Tensor, members: int, outputs: int) -> Tensor:
    logs = sum_in_order(opinions.log())
    is_possible = logs > -np.inf
    return shares(is_possible.where((logs - logs.max(1, keep=True)).exp(), 0), outputs)


def borda_count(step: object, opinions: Tensor, members: int, outputs: int) -> Tensor:
    # A class gets a point for each class below it, and half a point for each other that ties.
    signs = (opinions.new_axis(3) - opinions.new_axis(2)).apply("Sign")
    return shares((signs.sum(3) + (outputs - 1)).sum(1) / 2, outputs)


def logistic_stack(
    step: stacking.LogisticStack, opinions: Tensor, members: int, outputs: int
) -> Tensor:
    logs = opinions.at_least(stacking.FLOOR).log()
    return (_weighted_sum(logs, step.coefficients) + step.biases).softmax()


def linear_stack(
    step: stacking.LinearStack, opinions: Tensor, members: int, outputs: int
) -> Tensor:
    return _weighted_sum(opinions, step.coefficients) + step.intercept


def decision_templates(
    step: DecisionTemplates, opinions: Tensor, members: int, outputs: int
) -> Tensor:
    distances = squared_distances(opinions.apply("Flatten"), step.templates.T)
    scores = (1 - distances / (members * outputs)).at_least(0)
    return shares(scores @ np.eye(outputs)[step.classes], outputs)


def dynamic_selection(
    step: DynamicSelection, opinions: Tensor, members: int, outputs: int
) -> Tensor:
    distances = squared_distances(opinions.apply("Flatten"), step.points.T)
    _, nearest = lowest(distances, min(NEIGHBOURS, len(step.points)))
    merits = sum_in_order(nearest.pick(step.credits))
    merits = (merits.max(1, keep=True) > 0).where(merits, 1)
    return shares(sum_in_order(_votes(opinions, outputs) * merits.new_axis(2)), outputs)


def _weighted_sum(opinions: Tensor, weights: Floats) -> Tensor:
    if not len(weights):  # A stack may give no member any say.
        return opinions.sum(1)
    return sum_in_order(opinions * weights[:, None])


def _votes(opinions: Tensor, outputs: int) -> Tensor:
    """Return 1 for each member's first most probable class, and 0 for the others."""
    return opinions.argmax(2).new_axis(2).equals(np.arange(outputs)).astype(np.float64)
