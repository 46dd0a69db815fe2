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
    """Those that can. One that cannot is refused, if it was asked for by name."""
    kept = {n: s for n, s in specs.items() if _setting(s.estimator) or _is_linear(s.estimator)}
    if refused := [name for name in specs if name in by_name and name not in kept]:
        kind = type(core_of(specs[refused[0]].estimator)).__name__
        raise InputError(
            f"Member {refused[0]!r} cannot keep to the constraints, as {kind} takes none. "
            "Linear models, trees, forests, 'boosting' and LightGBM do."
        )
    return kept


def left_out_notes(noun: str, names: Collection[str]) -> Iterator[str]:
    if names:
        yield (
            f"Left out {counted(len(names), noun)} that cannot promise to keep to the "
            f"constraints: {listed(names)}."
        )


def constrained(estimator: Estimator, directions: Integers) -> Estimator:
    """An unfitted copy that is told its features' directions, if it has a setting for them."""
    copy = clone(estimator)
    if directions.any() and (setting := _setting(copy)):
        core_of(copy).set_params(**{setting: directions.tolist()})
    return copy


def fit_constrained(
    estimator: Estimator, directions: Integers, features: Any, targets: Any, **weighting: Any
) -> Estimator:
    """A linear model is refitted without each feature whose slope comes out the wrong way."""
    fitted = constrained(estimator, directions).fit(features, targets, **weighting)
    if not (directions.any() and _is_linear(estimator)):
        return fitted
    used = np.ones(len(directions), np.bool_)
    while (wrong := directions * _slopes(fitted).ravel() < 0).any():
        used &= ~wrong
        fitted = clone(estimator).fit(features * used, targets, **weighting)
        _slopes(fitted)[..., ~used] = 0  # A solver may leave a rounding error there.
    return fitted


def _setting(estimator: Estimator) -> str | None:
    core = core_of(estimator)
    if find_exporter(core) is lightgbm.BOOSTER:
        return "monotone_constraints"
    return "monotonic_cst" if "monotonic_cst" in core.get_params() else None


def _is_linear(estimator: Estimator) -> bool:
    return find_exporter(core_of(estimator)) is linear.LINEAR


def _slopes(fitted: Estimator) -> Any:
    is_wrapped = isinstance(fitted, TransformedTargetRegressor)
    return _slopes(fitted.regressor_) if is_wrapped else fitted.coef_
