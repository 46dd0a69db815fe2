"""Compiling fitted estimators into members, which are plain arrays."""

from typing import Any, NamedTuple

import numpy as np
from sklearn import calibration, compose, ensemble, linear_model, neighbors, neural_network, svm
from sklearn import tree as trees_module
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.naive_bayes import GaussianNB

from votary.ensemble.members import Member
from votary.errors import InputError, listed, quoted
from votary.support.arrays import Floats, require
from votary.training.exporters import kernels, lightgbm, linear, targets, trees
from votary.training.exporters.base import Estimator, Exporter, outputs_of

__all__ = [
    "EXPORT_ERRORS",
    "PARITY_TOLERANCE",
    "Estimator",
    "check_parity",
    "check_supported",
    "export",
    "find_exporter",
    "find_obstacle",
    "largest_difference",
    "outputs_of",
]

PARITY_TOLERANCE = 1e-6
# Exporters raise ValueError, and also read some private attributes, which a library may rename.
EXPORT_ERRORS = (ValueError, AttributeError, LookupError, TypeError)


def _export_transformed_target(wrapper: Estimator) -> Member:
    return targets.undo_transformation(export(wrapper.regressor_), wrapper)


# Exact types only: a subclass may predict in some other way.
EXPORTERS: dict[type, Exporter] = {
    trees_module.DecisionTreeClassifier: trees.SINGLE,
    trees_module.DecisionTreeRegressor: trees.SINGLE,
    trees_module.ExtraTreeClassifier: trees.SINGLE,
    trees_module.ExtraTreeRegressor: trees.SINGLE,
    ensemble.RandomForestClassifier: trees.FOREST,
    ensemble.RandomForestRegressor: trees.FOREST,
    ensemble.ExtraTreesClassifier: trees.FOREST,
    ensemble.ExtraTreesRegressor: trees.FOREST,
    ensemble.BaggingClassifier: trees.BAGGING,
    ensemble.BaggingRegressor: trees.BAGGING,
    ensemble.AdaBoostClassifier: trees.ADABOOST_CLASSIFIER,
    ensemble.AdaBoostRegressor: trees.ADABOOST_REGRESSOR,
    ensemble.GradientBoostingClassifier: trees.GRADIENT_BOOSTING,
    ensemble.GradientBoostingRegressor: trees.GRADIENT_BOOSTING,
    ensemble.HistGradientBoostingClassifier: trees.BOOSTING,
    ensemble.HistGradientBoostingRegressor: trees.BOOSTING,
    linear_model.LogisticRegression: linear.LINEAR,
    linear_model.LogisticRegressionCV: linear.LINEAR,
    linear_model.LinearRegression: linear.LINEAR,
    linear_model.Ridge: linear.LINEAR,
    linear_model.RidgeCV: linear.LINEAR,
    linear_model.Lasso: linear.LINEAR,
    linear_model.ElasticNet: linear.LINEAR,
    linear_model.HuberRegressor: linear.LINEAR,
    linear_model.QuantileRegressor: linear.LINEAR,
    linear_model.PoissonRegressor: linear.LINEAR,
    linear_model.GammaRegressor: linear.LINEAR,
    linear_model.TweedieRegressor: linear.LINEAR,
    neural_network.MLPClassifier: linear.MLP,
    neural_network.MLPRegressor: linear.MLP,
    GaussianNB: linear.NAIVE_BAYES,
    calibration.CalibratedClassifierCV: kernels.CALIBRATED_SVC,
    svm.SVR: kernels.SVR_EXPORTER,
    GaussianProcessClassifier: kernels.GAUSSIAN_PROCESS,
    neighbors.KNeighborsClassifier: kernels.NEIGHBOURS,
    neighbors.KNeighborsRegressor: kernels.NEIGHBOURS,
    compose.TransformedTargetRegressor: Exporter(_export_transformed_target, targets.RULES),
}
# LightGBM's estimators go by name, so that LightGBM is loaded only by work that uses it.
_LIGHTGBM_ESTIMATORS = ("LGBMClassifier", "LGBMRegressor")


def find_exporter(estimator: Estimator) -> Exporter | None:
    """Return the exporter for an estimator's exact type, if there is one."""
    kind = type(estimator)
    if kind.__module__.startswith("lightgbm.") and kind.__name__ in _LIGHTGBM_ESTIMATORS:
        return lightgbm.BOOSTER
    return EXPORTERS.get(kind)


class Obstacle(NamedTuple):
    """The reason why an estimator cannot be compiled."""

    kind: str  # The name of the estimator's class.
    setting: str  # The setting and its value, or "" if the kind itself cannot be compiled.
    advice: str

    def __str__(self) -> str:
        return f"{self.kind} with {self.setting}" if self.setting else self.kind


def find_obstacle(estimator: Estimator) -> Obstacle | None:
    """Return the first reason why an estimator cannot be compiled, if there is one."""
    kind = type(estimator).__name__
    exporter = find_exporter(estimator)
    if exporter is None:
        names = [supported.__name__ for supported in EXPORTERS]
        names += ["SVC", *_LIGHTGBM_ESTIMATORS]
        return Obstacle(kind, "", f"Choose from {listed(sorted(names), most=len(names))}.")
    for setting, rule in exporter.rules.items():
        value = estimator.get_params().get(setting)
        if not rule.allows(value):
            inner_name = setting.split("__")[-1]
            return Obstacle(kind, f"{inner_name}={quoted(value)}", f"Use {rule.wanted}.")
    wrapped = getattr(estimator, "regressor", None)
    return None if wrapped is None else find_obstacle(wrapped)


def check_supported(name: str, estimator: Estimator) -> None:
    """Refuse, before any fitting, an estimator or a setting that cannot be compiled."""
    obstacle = find_obstacle(estimator)
    if obstacle is None:
        return
    if obstacle.setting:
        fault = f"({obstacle.kind}) has {obstacle.setting}"
    else:
        fault = f"is a {obstacle.kind}"
    raise InputError(f"Member {name!r} {fault}, which Votary cannot compile. {obstacle.advice}")


def export(estimator: Estimator) -> Member:
    """Compile a fitted estimator in which `find_obstacle` finds nothing."""
    exporter = find_exporter(estimator)
    if exporter is None:
        raise ValueError(f"its {type(estimator).__name__} cannot be compiled")
    return exporter.export(estimator)


def check_parity(member: Member, estimator: Estimator, features: Any, outputs: int) -> None:
    """Raise ValueError unless the compiled member answers as its estimator does."""
    member.check(features.shape[1], outputs)
    expected = outputs_of(estimator, features, outputs)
    scale = np.abs(expected).max() or 1.0
    difference = largest_difference(member, features, expected) / scale
    require(
        difference <= PARITY_TOLERANCE,
        f"its compiled form differs from its estimator by {difference:.2g}",
    )


def largest_difference(member: Member, features: Any, expected: Floats) -> float:
    """Return how far a member's answers are from those expected, on rows with one right answer."""
    differences = np.abs(member.predict(features) - expected)
    return float(differences[~member.ambiguous_rows(features)].max(initial=0.0))
