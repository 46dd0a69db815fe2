"""Setting a kind of member to minimise the target's objective, where its library allows that.

Any other member goes on fitting the mean, which the combiners may still find useful.
"""

from dataclasses import replace
from typing import Any

from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge

from votary.objectives import MEAN, MEDIAN, Objective, Pinball
from votary.training.exporters import find_exporter, lightgbm
from votary.training.roster.specs import MemberSpec, TableShape, core_of

_LIGHTGBM_ALPHA = 0.9  # The library's own default.
# Under constraints, a miss counts by its size from this share of the target's standard deviation.
_HUBER_WIDTH = 0.1
_HUBER_PACE = 4  # No step is longer than that width times the rate, so the rate is raised.


def fitted_for_objective(spec: MemberSpec, shape: TableShape) -> MemberSpec:
    """Return a preset with the settings that the table's objective calls for."""
    if isinstance(shape.objective, Pinball):
        return _for_quantile(spec, shape, shape.objective)
    return spec


def with_chosen_loss(spec: MemberSpec, settings: dict[str, Any]) -> MemberSpec:
    """Return a preset that suits the loss that a user's settings name, if they name one."""
    core = core_of(spec.estimator)
    loss = settings.get("objective", settings.get("loss"))
    if spec.estimator is core:
        return spec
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
    # A centred target is negative, and a scaled one would change the meaning of a width.
    return replace(spec, estimator=core, objective=objective)


def is_lightgbm(spec: MemberSpec) -> bool:
    """Say whether a member is one of LightGBM's."""
    return find_exporter(core_of(spec.estimator)) is lightgbm.BOOSTER


def _for_quantile(spec: MemberSpec, shape: TableShape, objective: Pinball) -> MemberSpec:
    """Both libraries set a quantile's leaves after a tree is grown, which breaks constraints."""
    core = core_of(spec.estimator)
    if is_lightgbm(spec) and core.objective is None:
        if not shape.constrained:
            core.set_params(objective="quantile", alpha=objective.level)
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
