"""From fitted scikit-learn estimators to compiled members."""

from typing import Any, NamedTuple

import numpy as np
from sklearn import calibration, compose, ensemble, linear_model, neighbors, neural_network, svm
from sklearn import tree as trees_module
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.naive_bayes import GaussianNB

from votary.ensemble.members import Member
from votary.errors import InputError, listed, quoted
from votary.support.arrays import require
from votary.training.exporters import kernels, lightgbm, linear, targets, trees
from votary.training.exporters.base import Estimator, Exporter, outputs_of

__all__ = [
    "PARITY_TOLERANCE",
    "Estimator",
    "check_parity",
    "check_supported",
    "export",
    "find_exporter",
    "find_obstacle",
    "outputs_of",
]

PARITY_TOLERANCE = 1e-6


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
# These go by name, so that LightGBM is loaded only by work that uses it.
_LIGHTGBM_ESTIMATORS = ("LGBMClassifier", "LGBMRegressor")


def find_exporter(estimator: Estimator) -> Exporter | None:
    """Return the exporter for an estimator's exact type, if there is one."""
    kind = type(estimator)
    if kind.__module__.startswith("lightgbm.") and kind.__name__ in _LIGHTGBM_ESTIMATORS:
        return lightgbm.BOOSTER
    return EXPORTERS.get(kind)


class Obstacle(NamedTuple):
    kind: str
    setting: str  # Empty if the kind itself cannot be compiled.
    advice: str

    def __str__(self) -> str:
        return f"{self.kind} with {self.setting}" if self.setting else self.kind


def find_obstacle(estimator: Estimator) -> Obstacle | None:
    kind = type(estimator).__name__
    exporter = find_exporter(estimator)
    if exporter is None:
        supported = sorted(["SVC", *_LIGHTGBM_ESTIMATORS, *(known.__name__ for known in EXPORTERS)])
        return Obstacle(kind, "", f"Choose from {listed(supported, most=len(supported))}.")
    for setting, rule in exporter.rules.items():
        if not rule.allows(value := estimator.get_params().get(setting)):
            return Obstacle(
                kind, f"{setting.split('__')[-1]}={quoted(value)}", f"Use {rule.wanted}."
            )
    inner = getattr(estimator, "regressor", None)
    return None if inner is None else find_obstacle(inner)


def check_supported(name: str, estimator: Estimator) -> None:
    """Refuse, before any fitting, an estimator or a setting that cannot be compiled."""
    if found := find_obstacle(estimator):
        what = f"({found.kind}) has {found.setting}" if found.setting else f"is a {found.kind}"
        raise InputError(f"Member {name!r} {what}, which Votary cannot compile. {found.advice}")


def export(estimator: Estimator) -> Member:
    exporter = find_exporter(estimator)
    if exporter is None:
        raise ValueError(f"its {type(estimator).__name__} cannot be compiled")
    return exporter.export(estimator)


def check_parity(member: Member, estimator: Estimator, features: Any, outputs: int) -> None:
    """Raise ValueError unless the compiled member answers as its estimator does."""
    member.check(features.shape[1], outputs)
    expected = outputs_of(estimator, features, outputs)
    gaps = np.abs(member.predict(features) - expected) / max(1.0, np.abs(expected).max())
    gap = gaps[~member.ambiguous_rows(features)].max(initial=0.0)
    require(gap <= PARITY_TOLERANCE, f"its compiled form differs from its estimator by {gap:.2g}")
