"""What a new version changes for those who call a model."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from votary.ensemble.decisions import Policy
from votary.errors import listed, quoted
from votary.evaluation.metrics import loss_of
from votary.schema import CategoricalColumn, Column, Schema, Target
from votary.schema.spelling import as_text, fold_text
from votary.store import StoredModel
from votary.support.text import figure

# A column of either type takes any cell, so it refuses nothing that another type took.
_LENIENT_TYPES = ("categorical", "text")
# Two columns with the same few categories, such as yes and no, need not mean the same.
_MIN_TELLING_CATEGORIES = 3


class Effect(Enum):
    """What a change does to a caller who goes on sending the same requests."""

    SHIFTS = auto()  # Answers have the same form, and may differ in what they say.
    REFUSES = auto()  # Some requests get an error.
    BREAKS = auto()  # Another field or class comes back.
    MISREADS = auto()  # Requests are answered, and silently mean something else.


@dataclass(frozen=True)
class Change:
    """One difference between two versions."""

    description: str  # Completes "Unlike version 1, version 2 ...".
    effect: Effect


@dataclass(frozen=True)
class Contract:
    """What the callers of a version rely on."""

    schema: Schema
    policy: Policy

    @classmethod
    def of(cls, model: StoredModel) -> "Contract":
        return cls(model.ensemble.schema, model.ensemble.policy or Policy())

    @classmethod
    def from_manifest(cls, manifest: Mapping[str, Any]) -> "Contract":
        policy = Policy.from_json(manifest["decisions"]) if "decisions" in manifest else Policy()
        return cls(Schema.from_json(manifest["schema"]), policy)

    @property
    def fitted_for(self) -> str:
        """The metric that shapes the answers, which need not be the one that judges them."""
        return self.policy.tuned_for or loss_of(self.schema.target).name

    @property
    def costs(self) -> str:
        """The costs that are not the usual 1, such as "bad=5"."""
        if self.policy.costs is None:
            return ""
        pairs = zip(self.schema.target.classes, self.policy.costs, strict=True)
        return ", ".join(f"{as_text(label)}={figure(cost)}" for label, cost in pairs if cost != 1)


def find_changes(old: Contract, new: Contract) -> list[Change]:
    """List all that a caller of one version would notice in another."""
    return [
        *_target_changes(old.schema.target, new.schema.target),
        *_column_changes(old.schema, new.schema),
        *_list_changes(old.schema, new.schema),
        *_cost_changes(old.costs, new.costs),
        *_metric_changes(old, new),
        *_quantile_changes(old.schema.target.quantiles, new.schema.target.quantiles),
        *_exposure_changes(old.schema.target.exposure, new.schema.target.exposure),
        *_review_changes(old.policy.review, new.policy.review),
        *_lost_constraints(old.schema, new.schema),
    ]


def _target_changes(old: Target, new: Target) -> Iterator[Change]:
    if fold_text(old.name) != fold_text(new.name):
        yield Change(f"predicts {quoted(new.name)}, not {quoted(old.name)}", Effect.BREAKS)
    if old.task != new.task:
        verb = "gain" if new.classes else "lose"
        fields = "the fields `classes` and `probabilities`"
        yield Change(f"is a {new.task}: answers {verb} {fields}", Effect.BREAKS)
        return

    # Classes go by their spelling, since 1, 1.0 and true are equal in Python but not to a client.
    before = {repr(label): label for label in old.classes}
    after = {repr(label): label for label in new.classes}
    gone = [label for key, label in before.items() if key not in after]
    if gone:
        yield Change(f"lacks {_named('class', gone)}", Effect.BREAKS)
    added = [label for key, label in after.items() if key not in before]
    if added:
        yield Change(f"has {_named('class', added)}", Effect.BREAKS)
    if gone or added or old.positive is None or new.positive is None:
        return
    was = old.classes[old.positive]
    now = new.classes[new.positive]
    if was != now:
        yield Change(f"has the positive class {quoted(now)}, not {quoted(was)}", Effect.BREAKS)


def _column_changes(old: Schema, new: Schema) -> Iterator[Change]:
    before = _by_name(old)
    after = _by_name(new)
    gone = [column.name for key, column in before.items() if key not in after]
    if gone:  # A row that is sent as a list then has too many cells.
        yield Change(f"does not use {_named('column', gone)}", Effect.REFUSES)

    required = {key for key, column in before.items() if not column.optional}
    needed = [
        column.name for key, column in after.items() if not column.optional and key not in required
    ]
    if needed:
        yield Change(f"needs {_named('column', needed)} in every request", Effect.REFUSES)
    optional = [
        column.name for key, column in after.items() if column.optional and key not in before
    ]
    if optional:
        yield Change(f"uses {_named('optional column', optional)}", Effect.SHIFTS)

    retyped: dict[tuple[str, str], list[str]] = {}
    for key, column in after.items():
        if key in before and before[key].type != column.type:
            retyped.setdefault((before[key].type, column.type), []).append(column.name)
    for (was, now), names in retyped.items():
        effect = Effect.SHIFTS if now in _LENIENT_TYPES else Effect.REFUSES
        yield Change(f"reads {_named('column', names)} as {now}, not {was}", effect)


def _list_changes(old: Schema, new: Schema) -> Iterator[Change]:
    """Find a place in which a row that is sent as a list would be read as another column."""
    if not _list_lengths(old) & _list_lengths(new):
        return
    pairs = zip(old.columns, new.columns, strict=False)
    moved = [(was, now) for was, now in pairs if not _is_same_column(was, now)]
    if not moved or any(_refuses_cells_of(was, now) for was, now in moved):
        return
    was, now = moved[0]
    yield Change(
        f"has {quoted(now.name)} in the place of {quoted(was.name)}, which changes the meaning of "
        "rows sent as lists",
        Effect.MISREADS,
    )


def _list_lengths(schema: Schema) -> set[int]:
    """Return the lengths that a row may have as a list. Older formats have optional columns."""
    required = sum(not column.optional for column in schema.columns)
    return {required, len(schema.columns)}


def _is_same_column(old: Column, new: Column) -> bool:
    """Say whether two columns have one name, or categories that show a mere renaming."""
    if fold_text(old.name) == fold_text(new.name):
        return True
    if not (isinstance(old, CategoricalColumn) and isinstance(new, CategoricalColumn)):
        return False
    has_words = any(_is_word(category) for category in old.categories)
    is_telling = has_words and len(old.categories) >= _MIN_TELLING_CATEGORIES
    return is_telling and old.categories == new.categories


def _refuses_cells_of(old: Column, new: Column) -> bool:
    """Say whether a column would refuse the other's cells, so that a caller is told."""
    if new.type in _LENIENT_TYPES or new.type == old.type:
        return False
    if isinstance(old, CategoricalColumn):
        return all(_is_word(category) for category in old.categories)
    return old.type in ("text", "date")


def _is_word(category: str) -> bool:
    is_boolean = fold_text(category) in ("true", "false")
    return not is_boolean and not any(character.isdigit() for character in category)


def _cost_changes(was: str, now: str) -> Iterator[Change]:
    if was == now:
        return
    before = f"they were {was}" if was else "there were none"
    costs = f"the costs {now}" if now else "no costs"
    yield Change(f"has {costs} ({before})", Effect.SHIFTS)


def _metric_changes(old: Contract, new: Contract) -> Iterator[Change]:
    if old.schema.target.task == new.schema.target.task and old.fitted_for != new.fitted_for:
        yield Change(f"is fitted for {new.fitted_for}, not {old.fitted_for}", Effect.SHIFTS)


def _quantile_changes(was: tuple[float, ...], now: tuple[float, ...]) -> Iterator[Change]:
    lost = [level for level in was if level not in now]
    if lost:
        yield Change(f"answers without {_named('quantile', lost)}", Effect.BREAKS)
    added = [level for level in now if level not in was]
    if added:
        yield Change(f"answers with {_named('quantile', added)}", Effect.BREAKS)


def _exposure_changes(was: str | None, now: str | None) -> Iterator[Change]:
    if fold_text(was or "") == fold_text(now or ""):
        return
    if was:
        yield Change(f"does not predict in proportion to {quoted(was)}", Effect.SHIFTS)
    if now:
        description = f"predicts in proportion to {quoted(now)}, and refuses a blank or a 0 in it"
        yield Change(description, Effect.REFUSES)


def _review_changes(was: float | None, now: float | None) -> Iterator[Change]:
    if was == now:
        return
    if was and now:
        yield Change(f"sends {100 * now:g} % of rows to review, not {100 * was:g} %", Effect.SHIFTS)
    else:
        yield Change(f"answers {'with' if now else 'without'} the field `review`", Effect.BREAKS)


def _lost_constraints(old: Schema, new: Schema) -> Iterator[Change]:
    for direction in ("increasing", "decreasing"):
        kept = {fold_text(name) for name in getattr(new, direction)}
        lost = [name for name in getattr(old, direction) if fold_text(name) not in kept]
        if lost:
            description = f"lacks the {direction} constraint on {_named('column', lost)}"
            yield Change(description, Effect.SHIFTS)


def _by_name(schema: Schema) -> dict[str, Column]:
    return {fold_text(column.name): column for column in schema.columns}


def _named(noun: str, names: list[Any]) -> str:
    """Write a phrase such as "the classes 'a', 'b'"."""
    if len(names) > 1:
        noun += "es" if noun.endswith("s") else "s"
    return f"the {noun} {listed(names)}"
