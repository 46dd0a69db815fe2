"""The parts of an exporter, and the helpers that all exporters share."""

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
    wanted: str  # The allowed values, in words.


@dataclass(frozen=True)
class Exporter:
    """A function that compiles one kind of estimator, and the settings that it can handle."""

    export: Callable[[Estimator], Member]
    rules: Mapping[str, SettingRule] = field(default_factory=dict)  # By name in `get_params()`.


def one_of(*choices: object) -> SettingRule:
    """Return a rule that allows only these values."""

    def allows(value: object) -> bool:
        # Types are compared first, as 0 equals False and an array has no single truth value.
        return any(type(value) is type(choice) and value == choice for choice in choices)

    spellings = [repr(choice) for choice in choices if choice is not None]
    return SettingRule(allows, " or ".join(spellings) or "None")


def floats(array: Any) -> Floats:
    """Return a copy in the one layout that kernels are compiled for."""
    return np.array(array, dtype=np.float64, order="C")


def outputs_of(estimator: Estimator, features: Any, outputs: int) -> Floats:
    """Return an estimator's answers as (rows, outputs), with 0 for any class that it never saw."""
    result = np.zeros((features.shape[0], outputs))
    if outputs == 1:
        result[:, 0] = estimator.predict(features)
    else:
        result[:, estimator.classes_] = estimator.predict_proba(features)
    require(np.isfinite(result).all(), "it predicts NaN or infinity")
    return result
