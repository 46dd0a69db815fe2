"""The description of an unfitted member, and the wrappers that its estimator may have."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils.validation import has_fit_parameter

from votary.objectives import MEAN, Objective
from votary.schema import Task
from votary.training.encoding.features import Scaling
from votary.training.encoding.folds import AnyEncoding
from votary.training.exporters import Estimator

_QUICK_WORK = 120_000
_FEATURES_A_ROW = 50  # A row's own cost, apart from its features, is that of this many.


@dataclass(frozen=True)
class TableShape:
    """The facts about a table from which members and their settings are chosen."""

    task: Task
    rows: int
    features: int
    classes: int  # 0 for regression.
    indicators: int = 0  # Features that flag a category. They are mostly 0, and cheap to boost.
    characters: float = 0  # The mean length of a row's text.
    has_text: bool = False
    has_many_categories: bool = False
    skewed: bool = False  # The target is never negative, and has a long tail.
    positive: bool = False  # The target is always above 0.
    tiny_target: bool = False  # The target's spread is near what trees take for rounding.
    nonzero_share: float = 1.0  # Of the targets.
    weighted: bool = False
    constrained: bool = False
    objective: Objective = MEAN
    is_fast: bool = False  # The user would rather have the model soon.

    @property
    def is_quick_to_fit(self) -> bool:
        """Whether one core fits a roster in a few seconds."""
        return self.rows * (self.features + _FEATURES_A_ROW) * self.trees_per_round <= _QUICK_WORK

    @property
    def trees_per_round(self) -> int:
        """The number of trees that a booster grows in each round."""
        return self.classes if self.classes > 2 else 1


@dataclass(frozen=True)
class MemberSpec:
    """An unfitted estimator, with the features and the rows that it is to be fitted on."""

    estimator: Estimator
    scaling: Scaling = "standard"
    max_rows: int | None = None  # Fit on a stratified subsample of larger tables.
    encoding: AnyEncoding = "columns"
    stops_early: bool = False  # The folds choose its rounds, its epochs or its penalty.
    objective: Objective = MEAN  # What the estimator minimises, if it predicts values.

    @property
    def takes_weights(self) -> bool:
        """Whether the estimator can be given a weight for each row."""
        return bool(has_fit_parameter(core_of(self.estimator), "sample_weight"))


def calibrated(machine: Estimator) -> Estimator:
    """Wrap an SVC so that it gives probabilities."""
    return CalibratedClassifierCV(machine, ensemble=False)


def on_scaled_target(regressor: Estimator, *, centred: bool = True) -> Estimator:
    """Wrap a regressor so that it learns the target at a standard deviation of 1."""
    return TransformedTargetRegressor(regressor, transformer=StandardScaler(with_mean=centred))


def on_logged_target(regressor: Estimator) -> Estimator:
    """Wrap a regressor so that it learns the logarithm of the target."""
    return TransformedTargetRegressor(
        regressor, func=np.log, inverse_func=np.exp, check_inverse=False
    )


def target_wrappers(estimator: Estimator) -> Iterator[Estimator]:
    """Yield the wrappers that transform an estimator's target, outermost first."""
    while isinstance(estimator, TransformedTargetRegressor):
        yield estimator
        estimator = estimator.regressor


def target_transformers(estimator: Estimator) -> Iterator[Estimator]:
    """Yield the transformers of an estimator's target, outermost first."""
    for wrapper in target_wrappers(estimator):
        yield wrapper.transformer or FunctionTransformer(np.log, np.exp, check_inverse=False)


def core_of(estimator: Estimator) -> Estimator:
    """Return the estimator whose hyperparameters a user means, inside the wrappers above."""
    if isinstance(estimator, CalibratedClassifierCV):
        return estimator.estimator
    if isinstance(estimator, TransformedTargetRegressor):
        return core_of(estimator.regressor)
    return estimator
