"""Which members can be fitted under constraints, and how."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor

from votary.errors import InputError, counted, listed
from votary.support.arrays import Integers
from votary.training.exporters import Estimator, find_exporter, lightgbm, linear
from votary.training.roster.specs import MemberSpec, core_of


def constrainable(
    specs: Mapping[str, MemberSpec], by_name: Collection[str]
) -> dict[str, MemberSpec]:
    """Return the members that take constraints, and refuse any other that was asked for by name."""
    kept = {}
    for name, spec in specs.items():
        if _constraint_setting(spec.estimator) or _is_linear(spec.estimator):
            kept[name] = spec
        elif name in by_name:
            kind = type(core_of(spec.estimator)).__name__
            raise InputError(
                f"Member {name!r} cannot keep to the constraints, as {kind} takes none. "
                "Linear models, trees, forests, 'boosting' and LightGBM do."
            )
    return kept


def left_out_notes(noun: str, names: Collection[str]) -> Iterator[str]:
    """Yield a note that names the members or combiners that the constraints rule out, if any."""
    if names:
        yield (
            f"Left out {counted(len(names), noun)} that cannot promise to keep to the "
            f"constraints: {listed(names)}."
        )


def constrained(estimator: Estimator, directions: Integers) -> Estimator:
    """Return an unfitted copy that is told its features' directions, if it has such a setting."""
    copy = clone(estimator)
    if directions.any():
        setting = _constraint_setting(copy)
        if setting:
            core_of(copy).set_params(**{setting: directions.tolist()})
    return copy


def fit_constrained(
    estimator: Estimator, directions: Integers, features: Any, targets: Any, **fit_arguments: Any
) -> Estimator:
    """Fit a copy of an estimator so that it keeps to its features' directions.

    A linear model is refitted without each feature whose slope comes out the wrong way.
    """
    fitted = constrained(estimator, directions).fit(features, targets, **fit_arguments)
    if not (directions.any() and _is_linear(estimator)):
        return fitted
    is_used = np.ones(len(directions), np.bool_)
    while True:
        is_wrong = directions * _slopes(fitted).ravel() < 0
        if not is_wrong.any():
            return fitted
        is_used &= ~is_wrong
        fitted = clone(estimator).fit(features * is_used, targets, **fit_arguments)
        _slopes(fitted)[..., ~is_used] = 0  # A solver may leave a rounding error in such a slope.


def _constraint_setting(estimator: Estimator) -> str | None:
    """Return the name of the setting that takes the features' directions, if there is one."""
    core = core_of(estimator)
    if find_exporter(core) is lightgbm.BOOSTER:
        return "monotone_constraints"
    if "monotonic_cst" in core.get_params():
        return "monotonic_cst"
    return None


def _is_linear(estimator: Estimator) -> bool:
    return find_exporter(core_of(estimator)) is linear.LINEAR


def _slopes(fitted: Estimator) -> Any:
    """Return a fitted linear model's own array of coefficients, from inside any wrappers."""
    while isinstance(fitted, TransformedTargetRegressor):
        fitted = fitted.regressor_
    return fitted.coef_
