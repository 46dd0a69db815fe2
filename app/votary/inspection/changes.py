"""What a promotion changes for those who call a model. Only the versions' manifests are read."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from votary.ensemble.decisions import Policy
from votary.errors import VotaryError, listed, quoted
from votary.schema import Schema, Target
from votary.schema.spelling import as_text, fold_text
from votary.store import Store
from votary.support.text import figure


@dataclass(frozen=True)
class _Contract:
    """What callers of a version rely on."""

    schema: Schema
    policy: Policy

    @classmethod
    def read(cls, store: Store, name: str, version: int) -> "_Contract":
        manifest = store.manifest(name, version)
        policy = Policy.from_json(manifest["decisions"]) if "decisions" in manifest else Policy()
        return cls(Schema.from_json(manifest["schema"]), policy)

    @property
    def costs(self) -> dict[str, str]:
        """Those that are not the usual 1, by class."""
        if self.policy.costs is None:
            return {}
        pairs = zip(self.schema.target.classes, self.policy.costs, strict=True)
        return {as_text(label): figure(cost) for label, cost in pairs if cost != 1}


class ChangeWatch:
    """Make one before a promotion, and ask it for `warnings` afterwards."""

    def __init__(self, store: Store, name: str) -> None:
        self._store, self._name = store, name
        self._before: tuple[int, _Contract] | None = None
        with suppress(VotaryError):  # A promotion is how a damaged current version is replaced.
            if (version := store.current(name)) is not None:
                self._before = version, _Contract.read(store, name, version)

    def warnings(self, version: int) -> list[str]:
        if self._before is None:
            return []
        previous, old = self._before
        new = _Contract.read(self._store, self._name, version)
        changes = (
            *_target_changes(old.schema.target, new.schema.target),
            *_column_changes(old.schema, new.schema),
            *_decision_changes(old, new),
            *_lost_constraints(old.schema, new.schema),
        )
        return [f"Unlike version {previous}, version {version} {change}." for change in changes]


def _target_changes(old: Target, new: Target) -> Iterator[str]:
    if fold_text(old.name) != fold_text(new.name):
        yield f"predicts {quoted(new.name)}, not {quoted(old.name)}"
    if old.task != new.task:
        gains = "gain" if new.classes else "lose"
        yield f"is a {new.task}: answers {gains} the fields `classes` and `probabilities`"
        return
    # By their spelling, since 1, 1.0 and true are equal in Python but not to a client.
    before, after = ({repr(label): label for label in one.classes} for one in (old, new))
    if gone := [label for key, label in before.items() if key not in after]:
        yield f"lacks {_named('class', gone)}"
    if added := [label for key, label in after.items() if key not in before]:
        yield f"has {_named('class', added)}"
    if old.positive is not None and new.positive is not None and not (gone or added):
        was, now = old.classes[old.positive], new.classes[new.positive]
        if was != now:
            yield f"has the positive class {quoted(now)}, not {quoted(was)}"


def _column_changes(old: Schema, new: Schema) -> Iterator[str]:
    before, after = ({fold_text(c.name): c for c in schema.columns} for schema in (old, new))
    if gone := [column.name for key, column in before.items() if key not in after]:
        yield f"does not use {_named('column', gone)}"
    required = {key for key, column in before.items() if not column.optional}
    if needed := [c.name for key, c in after.items() if not c.optional and key not in required]:
        yield f"needs {_named('column', needed)} in every request"
    if optional := [c.name for key, c in after.items() if c.optional and key not in before]:
        yield f"uses the optional {_named('column', optional).removeprefix('the ')}"
    common = [key for key in before if key in after]
    retyped: dict[tuple[str, str], list[str]] = {}
    for key in common:
        if before[key].type != after[key].type:
            retyped.setdefault((before[key].type, after[key].type), []).append(after[key].name)
    for (was, now), names in retyped.items():
        yield f"reads {_named('column', names)} as {now}, not {was}"
    if common != [key for key in after if key in before]:
        yield "has its columns in another order, which changes the meaning of rows sent as lists"


def _decision_changes(old: _Contract, new: _Contract) -> Iterator[str]:
    if old.costs != new.costs:
        was, now = (
            ", ".join(f"{label}={cost}" for label, cost in one.costs.items()) for one in (old, new)
        )
        if not now:
            yield f"has no costs (they were {was})"
        else:
            yield f"has the costs {now} ({f'they were {was}' if was else 'there were none'})"
    before, after = old.policy.review, new.policy.review
    if before and after and before != after:
        yield f"sends {100 * after:g} % of rows to review, not {100 * before:g} %"
    elif before != after:
        yield f"answers {'with' if after else 'without'} the field `review`"


def _lost_constraints(old: Schema, new: Schema) -> Iterator[str]:
    for option in ("increasing", "decreasing"):
        kept = set(map(fold_text, getattr(new, option)))
        if lost := [name for name in getattr(old, option) if fold_text(name) not in kept]:
            yield f"lacks the constraint --{option} on {_named('column', lost)}"


def _named(noun: str, names: list[Any]) -> str:
    plural = f"{noun}{'es' if noun.endswith('s') else 's'}"
    return f"the {noun if len(names) == 1 else plural} {listed(names)}"
