"""A member before it is fitted."""

from dataclasses import dataclass

from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.preprocessing import StandardScaler

from votary.schema import Task
from votary.training.exporters import Estimator
from votary.training.features import Scaling


@dataclass(frozen=True)
class TableShape:
    """What a roster knows about the table."""

    task: Task
    rows: int
    features: int
    classes: int  # 0 for regression.


@dataclass(frozen=True)
class MemberSpec:
    estimator: Estimator
    scaling: Scaling = "standard"
    max_rows: int | None = None  # Fit on a stratified subsample of larger tables.


def calibrated(machine: Estimator) -> Estimator:
    """An SVC that gives probabilities."""
    return CalibratedClassifierCV(machine, ensemble=False)


def on_scaled_target(regressor: Estimator) -> Estimator:
    return TransformedTargetRegressor(regressor, transformer=StandardScaler())


def core_of(estimator: Estimator) -> Estimator:
    """The estimator whose hyperparameters a user means, inside either wrapper above."""
    if isinstance(estimator, CalibratedClassifierCV):
        return estimator.estimator
    return estimator.regressor if isinstance(estimator, TransformedTargetRegressor) else estimator
