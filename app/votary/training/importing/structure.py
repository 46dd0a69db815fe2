"""Looking inside a model: the steps of its Pipelines, and the estimators in its wrappers."""

from typing import Any

from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import (
    StackingClassifier,
    StackingRegressor,
    VotingClassifier,
    VotingRegressor,
)
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline

THRESHOLD_WRAPPERS = (FixedThresholdClassifier, TunedThresholdClassifierCV)
# Each of their `estimators_` takes the same columns as the whole.
_COMMITTEES = (
    OneVsRestClassifier,
    StackingClassifier,
    StackingRegressor,
    VotingClassifier,
    VotingRegressor,
)


def steps_of(estimator: Any, *, keep_thresholds: bool = False) -> list[Any]:
    """Return a model's transformers and then its estimator, out of any Pipelines.

    Wrappers that pass the probabilities on unchanged are left out.
    """
    kind = type(estimator)
    if kind is Pipeline:
        parts = [part for _, part in estimator.steps]
    elif kind is FrozenEstimator:
        parts = [estimator.estimator]
    elif kind in THRESHOLD_WRAPPERS and not keep_thresholds:
        parts = [getattr(estimator, "estimator_", estimator.estimator)]
    elif library_of(estimator) == "sklearn" and hasattr(estimator, "best_estimator_"):
        parts = [estimator.best_estimator_]
    else:
        return [estimator]
    return [step for part in parts for step in steps_of(part, keep_thresholds=keep_thresholds)]


def chains_of(estimator: Any) -> list[list[Any]]:
    """Return the steps from a model's columns to each of the estimators that it combines."""
    *transformers, last = steps_of(estimator)
    if type(last) is CalibratedClassifierCV:
        inner = [fold.estimator for fold in last.calibrated_classifiers_]
    elif type(last) in _COMMITTEES:
        inner = last.estimators_
    elif type(last) is TransformedTargetRegressor:
        inner = [last.regressor_]
    else:
        return [[*transformers, last]]
    return [[*transformers, *chain] for part in inner for chain in chains_of(part)]


def library_of(estimator: Any) -> str:
    """Return the top-level module of an estimator's class."""
    library, _, _ = type(estimator).__module__.partition(".")
    return library
