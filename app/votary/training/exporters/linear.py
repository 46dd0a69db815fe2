"""Exporters of linear models, multi-layer perceptrons and naive Bayes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sklearn.base import is_classifier
from sklearn.linear_model import GammaRegressor, PoissonRegressor, TweedieRegressor

from votary.ensemble.members.naive_bayes import NaiveBayes
from votary.ensemble.members.network import Network
from votary.support.arrays import Floats
from votary.training.exporters.base import Estimator, Exporter, floats, one_of


def _network(
    estimator: Estimator, weights: Sequence[Floats], biases: Sequence[Floats], activation: str
) -> Network:
    """Return a network of these layers, with the link that the estimator's task needs."""
    weights = [floats(layer) for layer in weights]
    biases = [floats(layer) for layer in biases]
    if not is_classifier(estimator):
        return Network(weights, biases, activation, "identity")
    if len(biases[-1]) == 1:  # A logistic is a softmax in which the first class's score is 0.
        weights[-1] = np.pad(weights[-1], [(0, 0), (1, 0)])
        biases[-1] = np.pad(biases[-1], (1, 0))
    return Network(weights, biases, activation, "softmax")


def _linear(model: Estimator) -> Network:
    weights = np.atleast_2d(model.coef_).T
    biases = np.zeros(weights.shape[1]) + model.intercept_  # The intercept may be a plain number.
    network = _network(model, [weights], [biases], "identity")
    return replace(network, link="exp") if _has_log_link(model) else network


def _has_log_link(model: Estimator) -> bool:
    if isinstance(model, TweedieRegressor):
        return bool(model.link == "log" or (model.link == "auto" and model.power > 0))
    return isinstance(model, PoissonRegressor | GammaRegressor)


def _mlp(model: Estimator) -> Network:
    network = _network(model, model.coefs_, model.intercepts_, model.activation)
    return replace(network, link="exp") if model.out_activation_ == "exp" else network


def _naive_bayes(model: Estimator) -> NaiveBayes:
    log_normalisers = 0.5 * np.log(2 * np.pi * model.var_).sum(axis=1)
    offsets = np.log(model.class_prior_) - log_normalisers
    return NaiveBayes(floats(model.theta_), floats(model.var_), offsets)


LINEAR = Exporter(_linear)
MLP = Exporter(_mlp, {"loss": one_of("squared_error", "poisson", None)})
NAIVE_BAYES = Exporter(_naive_bayes)
