"""What an exporter is."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from votary.ensemble.members import Member
from votary.support.arrays import Floats, require

Estimator: TypeAlias = Any  # scikit-learn has no type annotations.


@dataclass(frozen=True)
class SettingRule:
    """The values of one setting that can be compiled."""

    allows: Callable[[Any], bool]
    wanted: str


@dataclass(frozen=True)
class Exporter:
    export: Callable[[Estimator], Member]
    rules: Mapping[str, SettingRule] = field(default_factory=dict)  # By name in `get_params()`.


def one_of(*choices: object) -> SettingRule:
    return SettingRule(
        lambda value: any(type(value) is type(c) and value == c for c in choices),
        " or ".join(repr(choice) for choice in choices if choice is not None) or "None",
    )


def floats(array: Any) -> Floats:
    """A copy in the one layout that kernels are compiled for."""
    return np.array(array, dtype=np.float64, order="C")


def outputs_of(estimator: Estimator, features: Any, outputs: int) -> Floats:
    """An estimator's (rows, outputs), with 0 for any class that it never saw."""
    result = np.zeros((features.shape[0], outputs))
    if outputs == 1:
        result[:, 0] = estimator.predict(features)
    else:
        result[:, estimator.classes_] = estimator.predict_proba(features)
    require(np.isfinite(result).all(), "it predicts NaN or infinity")
    return result
