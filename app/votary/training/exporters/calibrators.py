"""The exporter of `CalibratedClassifierCV`, around any estimator whose response can be compiled."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sklearn import ensemble, linear_model, svm

from votary.ensemble.members import Member
from votary.ensemble.members.calibrated import Calibrated
from votary.ensemble.members.network import Network
from votary.ensemble.members.trees import SumOfTrees
from votary.support.arrays import Floats, require
from votary.training.exporters import kernels
from votary.training.exporters.base import Estimator, floats

# Their decision function is linear, whether or not they give probabilities.
_LINEAR_SCORERS = (
    linear_model.LogisticRegression,
    linear_model.LogisticRegressionCV,
    linear_model.RidgeClassifier,
    linear_model.RidgeClassifierCV,
    linear_model.SGDClassifier,
    svm.LinearSVC,
)


def has_direct_scores(estimator: Estimator) -> bool:
    """Return whether `direct_scores` compiles an estimator's decision function."""
    if type(estimator) is svm.SVC:
        return estimator.kernel in ("rbf", "linear") and len(estimator.classes_) == 2
    return type(estimator) in _LINEAR_SCORERS


def direct_scores(estimator: Estimator) -> Member:
    """Compile the decision function of a linear model, or of a machine of two classes."""
    if getattr(estimator, "kernel", None) == "rbf":
        return kernels.SVR_EXPORTER.export(estimator)
    weights = floats(np.atleast_2d(estimator.coef_).T)
    biases = np.zeros(weights.shape[1]) + estimator.intercept_
    return Network([weights], [biases], "identity", "identity")


def scores_of_trees(member: Member, estimator: Estimator) -> Member:
    """Turn a compiled booster's probabilities back into its estimator's decision function."""
    if not (isinstance(member, SumOfTrees) and member.link == "softmax"):
        raise ValueError(f"the scores of its {type(estimator).__name__} cannot be compiled")
    divisor = member.divisor
    if type(estimator) is ensemble.AdaBoostClassifier:
        divisor /= estimator.n_classes_ - 1
    if getattr(estimator, "loss", None) == "exponential":
        divisor *= 2
    member = replace(member, link="identity", divisor=divisor)
    if len(member.baseline) > 2:
        return member
    # With two classes, the score is the second class's less the first's.
    values = member.values if member.values.shape[1] == 1 else np.diff(member.values)
    slots = np.zeros_like(member.slots)
    return replace(member, values=values, baseline=np.diff(member.baseline), slots=slots)


def calibrated_member(
    wrapper: Estimator, members: Sequence[Member], widths: Sequence[int], *, on_scores: bool
) -> Calibrated:
    """Compile the wrapper around its folds' members, which take so many features each."""
    curves = []
    for fold in wrapper.calibrated_classifiers_:
        has_every_class = len(fold.estimator.classes_) == len(wrapper.classes_)
        require(has_every_class, "a fold of its calibration lacks a class")
        curves += [_curve(calibrator, wrapper.method) for calibrator in fold.calibrators]
    return Calibrated(
        tuple(members),
        np.cumsum([0, *widths], dtype=np.int64),
        "scores" if on_scores else "probabilities",
        wrapper.method,
        curves,
        len(wrapper.classes_),
    )


def steepest_slope(member: Calibrated) -> float:
    """Return by how much the isotonic curves can magnify an error of rounding in a response."""
    if member.method != "isotonic":
        return 1.0
    slopes = [np.diff(curve[1]) / np.diff(curve[0]) for curve in member.curves]
    return float(np.concatenate(slopes).max(initial=1.0))


def _curve(calibrator: Estimator, method: str) -> Floats:
    if method == "isotonic":
        return floats([calibrator.X_thresholds_, calibrator.y_thresholds_])
    if method == "sigmoid":
        return floats([calibrator.a_, calibrator.b_])
    require(method == "temperature", f"its method={method!r} cannot be compiled")
    return floats([calibrator.beta_])
