"""A member before it is fitted."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils.validation import has_fit_parameter

from votary.schema import Task
from votary.training.encoding.features import Scaling
from votary.training.encoding.folds import Encoding
from votary.training.exporters import Estimator


@dataclass(frozen=True)
class TableShape:
    """What a roster knows about the table."""

    task: Task
    rows: int
    features: int
    classes: int  # 0 for regression.
    indicators: int = 0  # Among the features. Being mostly 0, they cost a booster little.
    characters: float = 0  # Of text, in a row.
    has_text: bool = False
    has_many_categories: bool = False
    skewed: bool = False  # The target is never negative, and has a long tail.
    positive: bool = False  # The target is always above 0.
    tiny_target: bool = False  # Its spread is near what scikit-learn's trees take for rounding.
    weighted: bool = False


@dataclass(frozen=True)
class MemberSpec:
    estimator: Estimator
    scaling: Scaling = "standard"
    max_rows: int | None = None  # Fit on a stratified subsample of larger tables.
    encoding: Encoding = "columns"
    stops_early: bool = False  # The folds choose the rounds of a booster, or a network's epochs.

    @property
    def takes_weights(self) -> bool:
        return bool(has_fit_parameter(core_of(self.estimator), "sample_weight"))


def calibrated(machine: Estimator) -> Estimator:
    """An SVC that gives probabilities."""
    return CalibratedClassifierCV(machine, ensemble=False)


def on_scaled_target(regressor: Estimator, *, centred: bool = True) -> Estimator:
    return TransformedTargetRegressor(regressor, transformer=StandardScaler(with_mean=centred))


def on_logged_target(regressor: Estimator) -> Estimator:
    return TransformedTargetRegressor(
        regressor, func=np.log, inverse_func=np.exp, check_inverse=False
    )


def target_transformers(estimator: Estimator) -> Iterator[Estimator]:
    """The transformers of the target, outermost first."""
    while isinstance(estimator, TransformedTargetRegressor):
        yield estimator.transformer or FunctionTransformer(np.log, np.exp, check_inverse=False)
        estimator = estimator.regressor


def core_of(estimator: Estimator) -> Estimator:
    """The estimator whose hyperparameters a user means, inside the wrappers above."""
    if isinstance(estimator, CalibratedClassifierCV):
        return estimator.estimator
    is_wrapped = isinstance(estimator, TransformedTargetRegressor)
    return core_of(estimator.regressor) if is_wrapped else estimator
