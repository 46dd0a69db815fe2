"""Exporters of the members that are not trees. Each takes the features, and how many they are."""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from votary.ensemble.members.calibrated import LEAST_PROBABILITY, Calibrated
from votary.ensemble.members.gaussian_process import MIN_PROBABILITY, GaussianProcess
from votary.ensemble.members.links import MAX_EXPONENT, Link
from votary.ensemble.members.naive_bayes import NaiveBayes
from votary.ensemble.members.neighbours import Neighbours
from votary.ensemble.members.network import Network
from votary.ensemble.members.relabelled import Relabelled
from votary.ensemble.members.support_vectors import SupportVectorClassifier, SupportVectorRegressor
from votary.onnx_export.arithmetic import (
    erf,
    interpolate,
    lowest,
    shares,
    squared_distances,
    sum_in_order,
)
from votary.onnx_export.builder import Tensor, concatenate
from votary.support.arrays import Floats

LINKS: dict[Link, Callable[[Tensor], Tensor]] = {
    "identity": lambda scores: scores,
    "softmax": Tensor.softmax,
    "exp": lambda scores: scores.at_most(MAX_EXPONENT).exp(),
}
ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "identity": lambda units: units,
    "relu": lambda units: units.at_least(0),
    "tanh": lambda units: units.apply("Tanh"),
    "logistic": lambda units: 0.5 + 0.5 * (0.5 * units).apply("Tanh"),
}
# While gamma times a point's squared length is below this, dot products keep 12 digits.
_SAFE_EXPONENT = 1e4


def network(member: Network, features: Tensor, width: int) -> Tensor:
    units = features
    for layer, weights in enumerate(member.weights):
        if layer > 0:
            units = ACTIVATIONS[member.activation](units)
        units = units @ weights + member.biases[layer]
    return LINKS[member.link](units)


def naive_bayes(member: NaiveBayes, features: Tensor, width: int) -> Tensor:
    deviations = features.new_axis(1) - member.means
    return (member.offsets - 0.5 * (deviations * deviations / member.variances).sum(2)).softmax()


def neighbours(member: Neighbours, features: Tensor, width: int) -> Tensor:
    distances, nearest = lowest(squared_distances(features, member.points), member.count)
    answers = nearest.pick(member.answers)
    if not member.by_distance:
        return sum_in_order(answers) / member.count
    is_match = distances.equals(0)
    weights = is_match.part(0, 1).where(is_match.astype(np.float64), 1 / distances.sqrt())
    return sum_in_order(answers * weights.new_axis(2)) / sum_in_order(weights).new_axis(1)


def support_vector_regressor(
    member: SupportVectorRegressor, features: Tensor, width: int
) -> Tensor:
    closeness = (_distances(features, member.vectors, member.gamma) * -member.gamma).exp()
    return closeness @ member.coefficients + member.intercept


def support_vector_classifier(
    member: SupportVectorClassifier, features: Tensor, width: int
) -> Tensor:
    classes = len(member.bounds) - 1
    closeness = (_distances(features, member.vectors, member.gamma) * -member.gamma).exp()
    # Each class's vectors give a term of the margin against each other class.
    terms = concatenate(
        [
            closeness.part(start, stop) @ member.coefficients[:, start:stop].T
            for start, stop in zip(member.bounds[:-1], member.bounds[1:], strict=True)
        ]
    )
    first, second = np.array(list(combinations(range(classes), 2))).T
    of_first = terms.take(first * (classes - 1) + second - 1)
    margins = of_first + terms.take(second * (classes - 1) + first) + member.intercepts
    if classes == 2:
        return _both_classes(_sigmoid(-margins, member.sigmoids))
    signs = np.eye(classes)[first] - np.eye(classes)[second]
    wins = (margins >= 0).astype(np.float64) @ signs + np.bincount(second)
    totals = margins @ signs
    return shares(_sigmoid(wins + totals / (3 * (abs(totals) + 1)), member.sigmoids), classes)


def gaussian_process(member: GaussianProcess, features: Tensor, width: int) -> Tensor:
    distances = _distances(features, member.points, max(member.gammas))
    slopes, weights = member.logistic.T
    chances = []
    for index, projection in enumerate(member.projections):
        latent = (distances * -member.gammas[index]).exp() @ projection
        explained = (latent * latent) @ (np.arange(projection.shape[1]) > 0)[:, None]
        variance = (member.amplitudes[index] - explained).at_least(0)
        spreads = (1 + 2 * variance * slopes**2).sqrt()
        terms = 0.5 * weights * (1 + erf(slopes * latent.part(0, 1) / spreads))
        chances.append(terms.sum(1, keep=True).at_least(MIN_PROBABILITY).at_most(1))
    if len(chances) == 1:
        return _both_classes(chances[0])
    return shares(concatenate(chances), len(chances))


def relabelled(member: Relabelled, features: Tensor, width: int) -> Tensor:
    probabilities: Tensor = features.builder.add(member.member, features, width)
    return probabilities @ np.eye(member.outputs)[member.places]


def calibrated(member: Calibrated, features: Tensor, width: int) -> Tensor:
    count = len(member.curves) // len(member.members)
    total = features.like(0)
    for index, inner in enumerate(member.members):
        start, stop = member.bounds[index : index + 2].tolist()
        responses = features.builder.add(inner, features.part(start, stop), stop - start)
        total += _calibrate(member, responses, member.curves[index * count : (index + 1) * count])
    return total / len(member.members)


def _calibrate(member: Calibrated, responses: Tensor, curves: list[Floats]) -> Tensor:
    if member.method == "temperature":
        if member.response == "probabilities":
            responses = (responses + LEAST_PROBABILITY).log()
        elif member.outputs == 2:
            responses = concatenate([-responses, responses])
        return (responses * curves[0]).softmax()
    if member.outputs == 2:
        responses = responses.part(-1)
    if member.method == "isotonic":
        chances = interpolate(responses, [curve.T for curve in curves])
    else:
        chances = _sigmoid(responses, np.array(curves))
    return _both_classes(chances) if member.outputs == 2 else shares(chances, member.outputs)


def _distances(features: Tensor, points: Floats, gamma: float) -> Tensor:
    """Return squared distances for an RBF kernel, by the quicker dot products if those will do."""
    centre = points.mean(axis=1) if points.size else np.zeros(len(points))
    centred = points - centre[:, None]
    lengths = np.sum(centred**2, axis=0)
    if gamma * lengths.max(initial=0) > _SAFE_EXPONENT:
        return squared_distances(features, points)
    cells = features - centre
    products = cells @ np.asarray(2 * centred)
    return (cells * cells).sum(1, keep=True) - products + cells.like(lengths)


def _sigmoid(scores: Tensor, sigmoids: Floats) -> Tensor:
    """Return Platt's curve of each column of scores, given (columns, 2) slopes and offsets."""
    return 1 / (1 + (scores * sigmoids[:, 0] + sigmoids[:, 1]).exp())


def _both_classes(second: Tensor) -> Tensor:
    return concatenate([1 - second, second])
