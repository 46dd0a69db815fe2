"""Turning the user's `members` option into checked specifications."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, get_args

from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.linear_model import TweedieRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.svm import SVC

from votary.ensemble.combiners import candidates_for
from votary.errors import InputError, Remedy, listed, quoted
from votary.evaluation.formatting import FLAG_EVERYONE, FLAG_NO_ONE
from votary.schema import Target, Task
from votary.training.encoding.features import Scaling
from votary.training.encoding.folds import Encoding
from votary.training.exporters import Estimator, check_supported
from votary.training.roster import portfolio
from votary.training.roster.objectives import is_lightgbm, with_chosen_loss
from votary.training.roster.rosters import CLASSIC, MEMBERS, default_roster, member_of_kind
from votary.training.roster.specs import (
    MemberSpec,
    TableShape,
    calibrated,
    core_of,
    on_scaled_target,
)

_MEMBER_NAME = re.compile(r"\w[\w .+-]{0,59}")  # Member names appear in URLs.
# These settings fix the rounds, or are not followed when a member is trained a round at a time.
_SETTINGS_WITHOUT_EARLY_STOPPING = {"n_estimators", "max_iter", "class_weight", "solver"}
# Only scikit-learn's own way of training a network follows these.
_SETTINGS_OF_PLAIN_NETWORKS = {
    "beta_1",
    "beta_2",
    "early_stopping",
    "epsilon",
    "n_iter_no_change",
    "shuffle",
    "tol",
    "validation_fraction",
}
# LightGBM takes these without listing them among its parameters.
_SETTINGS_OF_LIGHTGBM_LOSSES = (
    "alpha",
    "fair_c",
    "poisson_max_delta_step",
    "tweedie_variance_power",
)


def select_members(
    members: str | Sequence[str] | Mapping[str, Any], shape: TableShape, *, seed: int, scale: bool
) -> dict[str, MemberSpec]:
    """Return the checked and seeded specification of each member that the option asks for."""
    specs = {}
    if isinstance(members, Mapping):
        for name, choice in members.items():
            specs[name] = _custom_member(name, choice, shape)
    else:
        for name in named(members):
            specs |= _roster_or_member(name, shape)
    if not specs:
        raise InputError("There are no members to train. Name some, or use 'default'.")

    return _prepared(specs, shape, seed, scale)


def select_further_members(
    members: Any, shape: TableShape, size: int, *, seed: int, scale: bool
) -> dict[str, MemberSpec]:
    """Return variations on the members that the option names, for the quality 'best'."""
    kinds = portfolio.KINDS if "default" in named(members) else tuple(named(members))
    # A variation would lose any settings that the user gave.
    if isinstance(members, Mapping) or not set(kinds) & set(portfolio.KINDS):
        raise InputError(
            "The quality 'best' tries other settings of Votary's own members, so it needs the "
            f"roster 'default', or one of {listed(portfolio.KINDS)} with no settings of yours.",
            remedy=Remedy("quality", ("standard",), "To train only the given members, use {}."),
        )
    return _prepared(portfolio.portfolio(kinds, shape, size, seed), shape, seed, scale)


def _prepared(
    specs: Mapping[str, MemberSpec], shape: TableShape, seed: int, scale: bool
) -> dict[str, MemberSpec]:
    selected = {}
    for name, spec in specs.items():
        _check_estimator(name, spec.estimator, shape)
        estimator = _seeded(_on_safe_scale(spec.estimator, shape), seed)
        scaling = spec.scaling if scale else "none"
        selected[name] = replace(spec, estimator=estimator, scaling=scaling)
    return selected


def named(members: str | Sequence[str] | Mapping[str, Any]) -> list[str]:
    """Return the kinds and rosters that the option names."""
    if isinstance(members, Mapping):
        return [_kind_of(name, choice) for name, choice in members.items()]
    names = members.split(",") if isinstance(members, str) else members
    return [name.strip() for name in names if name.strip()]


def check_member_name(name: str, task: Task) -> None:
    """Refuse a name that does not suit a URL, or that another line of the leaderboard has."""
    if not (isinstance(name, str) and _MEMBER_NAME.fullmatch(name)):
        raise InputError(f"{quoted(name)} cannot name a member. Use letters, digits and _ . + -.")
    if name in ("baseline", FLAG_EVERYONE, FLAG_NO_ONE, *candidates_for(task)):
        raise InputError(f"{name!r} cannot name a member: the leaderboard has such a line already.")


def index_class_weights(specs: Mapping[str, MemberSpec], target: Target) -> None:
    """Change each `class_weight` from the user's labels to the indices that members learn."""
    for name, spec in specs.items():
        for setting, by_label in spec.estimator.get_params().items():
            if not (setting.endswith("class_weight") and isinstance(by_label, Mapping)):
                continue
            by_index = dict.fromkeys(range(target.outputs), 1.0)
            try:
                for label, weight in by_label.items():
                    by_index[target.index(label)] = weight
            except InputError as error:
                raise error.prefixed(f"Member {name!r}, class_weight: ") from None
            spec.estimator.set_params(**{setting: by_index})


def _kind_of(name: str, choice: Any) -> str:
    """Return the kind that a custom member is based on, or "" if the user gave an estimator."""
    if isinstance(choice, Mapping):
        return str(choice.get("kind", name))
    return choice if isinstance(choice, str) else ""


def _roster_or_member(name: str, shape: TableShape) -> dict[str, MemberSpec]:
    if name == "default":
        return default_roster(shape)
    if name != "classic":
        return {name: _preset(name, shape)}
    if shape.task == "regression":
        raise InputError("The 'classic' roster only classifies. For regression use 'default'.")
    return {kind: _preset(kind, shape) for kind in CLASSIC}


def _preset(kind: object, shape: TableShape) -> MemberSpec:
    if not isinstance(kind, str) or kind not in MEMBERS:
        raise InputError(
            f"There is no member {quoted(kind)}. Choose from {listed(MEMBERS)}, "
            "or the rosters 'default' and 'classic'."
        )
    spec = member_of_kind(kind, shape)
    needs_encoders = shape.has_text or shape.has_many_categories
    if kind in CLASSIC and not needs_encoders:
        return replace(spec, encoding="basic")
    return spec


def _custom_member(name: str, choice: Any, shape: TableShape) -> MemberSpec:
    """Return a member that is given as a kind, a table of settings, or an estimator."""
    check_member_name(name, shape.task)
    if isinstance(choice, type):
        raise InputError(f"Member {name!r} is a class. Give an instance: {choice.__name__}().")
    if isinstance(choice, str):
        return _preset(choice, shape)
    if isinstance(choice, Mapping):
        return _preset_with_settings(name, dict(choice), shape)
    if type(choice) is SVC:  # Calibration takes over from SVC's own deprecated probabilities.
        settings = choice.get_params()
        settings.pop("probability", None)
        return MemberSpec(calibrated(SVC(**settings)))
    return MemberSpec(choice)


def _preset_with_settings(name: str, settings: dict[str, Any], shape: TableShape) -> MemberSpec:
    """Return a preset with the user's changes. Votary's own keys are popped from `settings`."""
    spec = _preset(settings.pop("kind", name), shape)
    scaling = settings.pop("scaling", spec.scaling)
    if scaling not in get_args(Scaling):
        raise InputError(f"Member {name!r}: scaling must be one of {listed(get_args(Scaling))}.")
    encoding = settings.pop("encoding", spec.encoding)
    if encoding not in get_args(Encoding):
        raise InputError(f"Member {name!r}: encoding must be one of {listed(get_args(Encoding))}.")
    max_rows = settings.pop("max_rows", spec.max_rows)
    if max_rows is not None and (type(max_rows) is not int or max_rows < 1):
        raise InputError(f"Member {name!r}: max_rows must be a positive whole number.")

    core = core_of(spec.estimator)
    known = [*core.get_params(), *(_SETTINGS_OF_LIGHTGBM_LOSSES if is_lightgbm(spec) else ())]
    unknown = settings.keys() - known
    if unknown:
        raise InputError(
            f"Member {name!r} ({type(core).__name__}) has no setting {quoted(min(unknown))}. "
            f"Choose from {listed(dict.fromkeys(known))}."
        )
    core.set_params(**settings)
    if not shape.classes:
        spec = with_chosen_loss(spec, settings)
    stops_early = spec.stops_early and _SETTINGS_WITHOUT_EARLY_STOPPING.isdisjoint(settings)
    if isinstance(core, TweedieRegressor) and "alpha" in settings:  # The user chose the penalty.
        stops_early = False
    if isinstance(core, MLPClassifier | MLPRegressor):
        stops_early = stops_early and _SETTINGS_OF_PLAIN_NETWORKS.isdisjoint(settings)
    return replace(
        spec, scaling=scaling, max_rows=max_rows, encoding=encoding, stops_early=stops_early
    )


def _check_estimator(name: str, estimator: Estimator, shape: TableShape) -> None:
    """Refuse an estimator that cannot be compiled, is for another task, or has a bad setting."""
    check_supported(name, estimator)
    if is_classifier(estimator) != (shape.task == "classification"):
        kind = type(core_of(estimator)).__name__
        raise InputError(f"Member {name!r} is a {kind}, but the task is {shape.task}.")
    for part in (estimator, *estimator.get_params().values()):
        if isinstance(part, BaseEstimator) and hasattr(part, "_parameter_constraints"):
            try:
                part._validate_params()  # This is the check that `fit` starts with.
            except ValueError as error:
                raise InputError(f"Member {name!r}: {error}") from error


def _on_safe_scale(estimator: Estimator, shape: TableShape) -> Estimator:
    """Scale a tiny target up for trees, which do not split a node whose variance is tiny."""
    is_tree = type(estimator).__module__.startswith(("sklearn.tree", "sklearn.ensemble"))
    if shape.tiny_target and is_tree:
        return on_scaled_target(estimator, centred=False)
    return estimator


def _seeded(estimator: Estimator, seed: int) -> Estimator:
    """Return a copy that has this seed wherever the user gave none."""
    seeds = {
        setting: seed
        for setting, value in estimator.get_params().items()
        if setting.endswith("random_state") and value is None
    }
    return clone(estimator).set_params(**seeds)
