"""From the user's `members` option to checked specifications."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, get_args

from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.svm import SVC

from votary.ensemble.combiners import candidates_for
from votary.errors import InputError, listed, quoted
from votary.evaluation.formatting import FLAG_EVERYONE, FLAG_NO_ONE
from votary.schema import Target, Task
from votary.training.encoding.features import Scaling
from votary.training.encoding.folds import Encoding
from votary.training.exporters import Estimator, check_supported
from votary.training.roster.rosters import CLASSIC, MEMBERS, default_roster
from votary.training.roster.specs import (
    MemberSpec,
    TableShape,
    calibrated,
    core_of,
    on_scaled_target,
)

_NAME = re.compile(r"\w[\w .+-]{0,59}")  # Member names appear in URLs.


def select_members(
    members: str | Sequence[str] | Mapping[str, Any], shape: TableShape, *, seed: int, scale: bool
) -> dict[str, MemberSpec]:
    if isinstance(members, Mapping):
        specs = {name: _own(name, choice, shape) for name, choice in members.items()}
    else:
        specs = {}
        for name in named(members):
            specs |= _by_name(name, shape)
    if not specs:
        raise InputError("There are no members to train. Name some, or use 'default'.")
    for name, spec in specs.items():
        _check(name, spec.estimator, shape)
    return {
        name: replace(
            spec,
            estimator=_seeded(_on_safe_scale(spec.estimator, shape), seed),
            scaling=spec.scaling if scale else "none",
        )
        for name, spec in specs.items()
    }


def named(members: str | Sequence[str] | Mapping[str, Any]) -> list[str]:
    """The kinds and rosters that the option names."""
    if isinstance(members, Mapping):
        return [_kind(name, choice) for name, choice in members.items()]
    return list(
        filter(None, map(str.strip, members.split(",") if isinstance(members, str) else members))
    )


def index_class_weights(specs: Mapping[str, MemberSpec], target: Target) -> None:
    """Users weigh classes by label, but members are fitted on the classes' indices."""
    for name, spec in specs.items():
        for setting, by_label in spec.estimator.get_params().items():
            if setting.endswith("class_weight") and isinstance(by_label, Mapping):
                try:
                    given = {target.index(label): weight for label, weight in by_label.items()}
                except InputError as error:
                    raise error.prefixed(f"Member {name!r}, class_weight: ") from None
                weights = dict.fromkeys(range(target.outputs), 1.0) | given
                spec.estimator.set_params(**{setting: weights})


def _kind(name: str, choice: Any) -> str:
    if isinstance(choice, Mapping):
        return str(choice.get("kind", name))
    return choice if isinstance(choice, str) else ""


def check_member_name(name: str, task: Task) -> None:
    if not (isinstance(name, str) and _NAME.fullmatch(name)):
        raise InputError(f"{quoted(name)} cannot name a member. Use letters, digits and _ . + -.")
    if name in ("baseline", FLAG_EVERYONE, FLAG_NO_ONE, *candidates_for(task)):
        raise InputError(f"{name!r} cannot name a member: the leaderboard has such a line already.")


def _by_name(name: str, shape: TableShape) -> dict[str, MemberSpec]:
    if name == "default":
        return default_roster(shape)
    if name == "classic" and shape.task == "regression":
        raise InputError("The 'classic' roster only classifies. For regression use 'default'.")
    return {kind: _known(kind, shape) for kind in (CLASSIC if name == "classic" else [name])}


def _known(kind: object, shape: TableShape) -> MemberSpec:
    if not isinstance(kind, str) or kind not in MEMBERS:
        raise InputError(
            f"There is no member {quoted(kind)}. Choose from {listed(MEMBERS)}, "
            "or the rosters 'default' and 'classic'."
        )
    spec = MEMBERS[kind](shape)
    return replace(spec, encoding="basic") if kind in CLASSIC else spec


def _own(name: str, choice: Any, shape: TableShape) -> MemberSpec:
    """A member given as an estimator, a kind, or a table of its `kind` and hyperparameters."""
    check_member_name(name, shape.task)
    if isinstance(choice, type):
        raise InputError(f"Member {name!r} is a class. Give an instance: {choice.__name__}().")
    if isinstance(choice, str):
        return _known(choice, shape)
    if not isinstance(choice, Mapping):
        if type(choice) is SVC:  # The wrapper takes over from SVC's own deprecated probabilities.
            settings = {k: v for k, v in choice.get_params().items() if k != "probability"}
            choice = calibrated(SVC(**settings))
        return MemberSpec(choice)
    settings = dict(choice)
    spec = _known(settings.pop("kind", name), shape)
    scaling, max_rows = (
        settings.pop("scaling", spec.scaling),
        settings.pop("max_rows", spec.max_rows),
    )
    if scaling not in get_args(Scaling):
        raise InputError(f"Member {name!r}: scaling must be one of {listed(get_args(Scaling))}.")
    encoding = settings.pop("encoding", spec.encoding)
    if encoding not in get_args(Encoding):
        raise InputError(f"Member {name!r}: encoding must be one of {listed(get_args(Encoding))}.")
    if max_rows is not None and (type(max_rows) is not int or max_rows < 1):
        raise InputError(f"Member {name!r}: max_rows must be a positive whole number.")
    core = core_of(spec.estimator)
    if unknown := settings.keys() - core.get_params():
        raise InputError(
            f"Member {name!r} ({type(core).__name__}) has no setting {quoted(min(unknown))}. "
            f"Choose from {listed(core.get_params())}."
        )
    core.set_params(**settings)
    stops_early = spec.stops_early and not settings.keys() & {
        "n_estimators",
        "max_iter",
        "class_weight",
        "solver",
    }
    return MemberSpec(spec.estimator, scaling, max_rows, encoding, stops_early)


def _check(name: str, estimator: Estimator, shape: TableShape) -> None:
    check_supported(name, estimator)
    if is_classifier(estimator) != (shape.task == "classification"):
        kind = type(core_of(estimator)).__name__
        raise InputError(f"Member {name!r} is a {kind}, but the task is {shape.task}.")
    for part in (estimator, *estimator.get_params().values()):
        if isinstance(part, BaseEstimator) and hasattr(part, "_parameter_constraints"):
            try:
                part._validate_params()  # What `fit` does first.
            except ValueError as error:
                raise InputError(f"Member {name!r}: {error}") from error


def _on_safe_scale(estimator: Estimator, shape: TableShape) -> Estimator:
    """Trees do not split a node whose variance is tiny, whatever the target's unit."""
    is_tree = type(estimator).__module__.startswith(("sklearn.tree", "sklearn.ensemble"))
    if not (shape.tiny_target and is_tree):
        return estimator
    return on_scaled_target(estimator, centred=False)


def _seeded(estimator: Estimator, seed: int) -> Estimator:
    unseeded = [
        name
        for name, value in estimator.get_params().items()
        if name.endswith("random_state") and value is None
    ]
    return clone(estimator).set_params(**dict.fromkeys(unseeded, seed))
