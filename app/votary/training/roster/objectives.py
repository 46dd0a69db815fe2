"""Setting a kind of member to minimise the target's objective, where its library allows that.

Any other member goes on fitting the mean, which the combiners may still find useful.
"""

from dataclasses import replace
from typing import Any

from sklearn.ensemble import (
    ExtraTreesRegressor,
    HistGradientBoostingRegressor,
    RandomForestRegressor,
)
from sklearn.linear_model import Ridge
from sklearn.neural_network import MLPRegressor
from sklearn.tree import DecisionTreeRegressor

from votary.objectives import MEAN, MEDIAN, POISSON, TWEEDIE, Deviance, Objective, Pinball
from votary.training.exporters import Estimator, find_exporter, lightgbm
from votary.training.roster.presets import with_log_link
from votary.training.roster.specs import MemberSpec, TableShape, core_of, on_scaled_target

_LIGHTGBM_ALPHA = 0.9  # The library's own default.
# Under constraints, a miss counts by its size from this share of the target's standard deviation.
_HUBER_WIDTH = 0.1
_HUBER_PACE = 4  # No step is longer than that width times the rate, so the rate is raised.
# A leaf should expect this many *events*: targets that are not 0, or that lie beyond a quantile.
_BOOSTED_LEAF_EVENTS = 3
_DEEP_LEAF_EVENTS = 10
_MIN_LEAVES = 20


def fitted_for_objective(spec: MemberSpec, shape: TableShape) -> MemberSpec:
    """Return a preset with the settings that the table's objective calls for."""
    if isinstance(shape.objective, Pinball):
        return _for_quantile(spec, shape, shape.objective)
    if isinstance(shape.objective, Deviance):
        return _for_deviance(spec, shape, shape.objective)
    return spec


def with_chosen_loss(spec: MemberSpec, settings: dict[str, Any]) -> MemberSpec:
    """Return a preset that suits the loss that a user's settings name, if they name one."""
    core = core_of(spec.estimator)
    loss = settings.get("objective", settings.get("loss"))
    if spec.estimator is core:
        return spec if loss is None else replace(spec, objective=MEAN)
    if loss is None:
        is_quantile = "alpha" in settings and getattr(core, "objective", None) == "quantile"
        return replace(spec, objective=Pinball(settings["alpha"])) if is_quantile else spec
    objective: Objective = MEAN
    if loss == "quantile":
        core.set_params(alpha=settings.get("alpha", _LIGHTGBM_ALPHA))
        objective = Pinball(core.alpha)
    elif loss in ("regression_l1", "l1", "mae", "mape", "huber", "fair"):
        objective = MEDIAN
    elif loss in ("regression", "l2", "squared_error"):
        return replace(spec, objective=objective)
    elif isinstance(core, MLPRegressor):  # Under Poisson loss, it still needs a target near 1.
        return replace(spec, estimator=on_scaled_target(core, centred=False), objective=objective)
    # A centred target is negative, and a scaled one would change the meaning of a width.
    return replace(spec, estimator=core, objective=objective)


def is_lightgbm(spec: MemberSpec) -> bool:
    """Say whether a member is one of LightGBM's."""
    return find_exporter(core_of(spec.estimator)) is lightgbm.BOOSTER


def _for_deviance(spec: MemberSpec, shape: TableShape, objective: Deviance) -> MemberSpec:
    core = core_of(spec.estimator)
    zeros_an_event = 1 / shape.nonzero_share - 1
    if isinstance(core, Ridge):
        return with_log_link(spec, shape)
    if isinstance(core, ExtraTreesRegressor | RandomForestRegressor | DecisionTreeRegressor):
        _widen_leaves(core, "min_samples_leaf", _DEEP_LEAF_EVENTS * zeros_an_event, shape)
        return spec
    if isinstance(core, HistGradientBoostingRegressor):
        _widen_leaves(core, "min_samples_leaf", _DEEP_LEAF_EVENTS * zeros_an_event, shape)
        core.set_params(loss="poisson")
        return replace(spec, objective=objective)

    if isinstance(core, MLPRegressor):
        core.set_params(loss="poisson")
    elif not is_lightgbm(spec):
        return spec
    else:
        _widen_leaves(core, "min_child_samples", _BOOSTED_LEAF_EVENTS * zeros_an_event, shape)
        if core.objective is None and objective == POISSON:
            core.set_params(objective="poisson")
        else:
            core.set_params(objective="tweedie", tweedie_variance_power=TWEEDIE.power)
    return replace(spec, estimator=on_scaled_target(core, centred=False), objective=objective)


def _widen_leaves(core: Estimator, setting: str, rows: float, shape: TableShape) -> None:
    """Raise the fewest rows of a leaf towards this many, as far as the table has room for."""
    affordable = min(round(rows), shape.rows // _MIN_LEAVES)
    core.set_params(**{setting: max(core.get_params()[setting], affordable)})


def _for_quantile(spec: MemberSpec, shape: TableShape, objective: Pinball) -> MemberSpec:
    """Both libraries set a quantile's leaves after a tree is grown, which breaks constraints."""
    core = core_of(spec.estimator)
    if is_lightgbm(spec) and core.objective is None:
        if not shape.constrained:
            core.set_params(objective="quantile", alpha=objective.level)
            tail = min(objective.level, 1 - objective.level)
            _widen_leaves(core, "min_child_samples", _BOOSTED_LEAF_EVENTS / tail, shape)
        elif objective == MEDIAN:
            rate = _HUBER_PACE * core.learning_rate
            core.set_params(objective="huber", alpha=_HUBER_WIDTH, learning_rate=rate)
        else:
            return spec
    elif isinstance(core, HistGradientBoostingRegressor) and not shape.constrained:
        core.set_params(loss="quantile", quantile=objective.level)
    elif not isinstance(core, Ridge) or spec.encoding == "sparse":
        return spec
    return replace(spec, objective=objective)
