"""Exporters of linear models, multi-layer perceptrons and naive Bayes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sklearn.base import is_classifier
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from votary.ensemble.members import Member
from votary.ensemble.members.naive_bayes import NaiveBayes
from votary.ensemble.members.network import Network
from votary.ensemble.members.support_vectors import SupportVectorRegressor
from votary.support.arrays import Floats
from votary.training.exporters.base import Estimator, Exporter, SettingRule, floats, one_of


def _network(
    estimator: Estimator, weights: Sequence[Floats], biases: Sequence[Floats], activation: str
) -> Network:
    weights, biases = [floats(layer) for layer in weights], [floats(layer) for layer in biases]
    if not is_classifier(estimator):
        return Network(weights, biases, activation, "identity")
    if len(biases[-1]) == 1:  # A logistic is a softmax in which the first class's score is 0.
        weights[-1], biases[-1] = np.pad(weights[-1], [(0, 0), (1, 0)]), np.pad(biases[-1], (1, 0))
    return Network(weights, biases, activation, "softmax")


def _linear(model: Estimator) -> Network:
    weights = np.atleast_2d(model.coef_).T
    return _network(model, [weights], [np.zeros(weights.shape[1]) + model.intercept_], "identity")


def _mlp(model: Estimator) -> Network:
    return _network(model, model.coefs_, model.intercepts_, model.activation)


def _naive_bayes(model: Estimator) -> NaiveBayes:
    offsets = np.log(model.class_prior_) - 0.5 * np.log(2 * np.pi * model.var_).sum(axis=1)
    return NaiveBayes(floats(model.theta_), floats(model.var_), offsets)


def unscale_target(member: Member, scaler: Estimator) -> Member:
    """Fold the undoing of a target's scaling into the member's last layer."""
    centre = float(scaler.mean_[0]) if scaler.with_mean else 0.0
    spread = float(scaler.scale_[0]) if scaler.with_std else 1.0
    if isinstance(member, SupportVectorRegressor):
        coefficients, intercept = member.coefficients * spread, member.intercept * spread + centre
        return replace(member, coefficients=coefficients, intercept=intercept)
    assert isinstance(member, Network)  # SCALED_TARGET admits nothing else.
    return replace(
        member,
        weights=[*member.weights[:-1], member.weights[-1] * spread],
        biases=[*member.biases[:-1], member.biases[-1] * spread + centre],
    )


LINEAR = Exporter(_linear)
MLP = Exporter(_mlp, {"loss": one_of("squared_error", None)})
NAIVE_BAYES = Exporter(_naive_bayes)
SCALED_TARGET = {
    "regressor": SettingRule(
        lambda inner: type(inner) in (MLPRegressor, SVR), "MLPRegressor or SVR"
    ),
    "transformer": SettingRule(lambda scaler: type(scaler) is StandardScaler, "StandardScaler"),
}
