"""`--like`: starting from the options that a model's current version was made with."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from votary.errors import InputError, listed, quoted
from votary.schema import Schema
from votary.schema.spelling import as_text, fold_text
from votary.store import Store, TrainingRecord
from votary.training.options import COLUMN_LISTS, OF_FITTING, TrainOptions, column_names
from votary.training.roster.rosters import MEMBERS

# A column is in at most one list of each family.
_EXCLUSIVE_LISTS = (COLUMN_LISTS, ("increasing", "decreasing"))


@dataclass(frozen=True)
class Inheritance:
    options: dict[str, Any]  # The version's, under those that were given.
    version: int | None = None
    losses: list[str] = field(default_factory=list)  # What could not be carried over.


def inherit(given: Mapping[str, Any], store: Store, *, importing: bool) -> Inheritance:
    given = dict(given)
    if (name := given.pop("like", None)) is None:
        return Inheritance(given)
    if not isinstance(name, str):
        raise InputError(f"Option 'like' cannot be {quoted(name)}: it should name a stored model.")
    version = int(store.folder(name).name)
    manifest = store.manifest(name, version)
    record, schema = manifest["record"], Schema.from_json(manifest["schema"])
    options = _recorded_options(record) | {"name": name}
    if fold_text(str(given.get("target", schema.target.name))) == fold_text(schema.target.name):
        options |= _inferred_options(schema)
    if importing:
        options = {key: value for key, value in options.items() if key not in OF_FITTING}
        losses = _lost_tables(record, {*given, "validation"})
    else:
        losses = chain(_lost_members(record, given), _lost_tables(record, set(given)))
    return Inheritance(
        _without_columns_in(given, options) | given,
        version,
        [f"Version {version} of {name} {loss}." for loss in losses],
    )


def _recorded_options(record: TrainingRecord) -> dict[str, Any]:
    recorded = record["options"]
    shaping = TrainOptions.model_fields.keys() - {"read", "validation"}
    options = {key: recorded[key] for key in shaping & recorded.keys()} | recorded["read"]
    options.setdefault("members", [name for name in _trained(record) if name in MEMBERS])
    return {key: value for key, value in options.items() if value not in (None, [])}


def _inferred_options(schema: Schema) -> dict[str, Any]:
    """What training settled from the rows, and might settle otherwise from tonight's."""
    target = schema.target
    if target.positive is None:
        return {"task": target.task}
    # Constraints are about that class, so without it there can be no such model.
    option = "positive" if schema.is_constrained else "former_positive"
    return {"task": target.task, option: as_text(target.classes[target.positive])}


def _trained(record: TrainingRecord) -> list[str]:
    return [name for name, member in record["members"].items() if member["rows"] is not None]


def _lost_members(record: TrainingRecord, given: Mapping[str, Any]) -> Iterator[str]:
    trained = _trained(record)
    imported = [name for name in record["members"] if name not in trained]
    if imported and "fitted" not in given:
        yield f"had the imported members {listed(imported)}, which only --fitted adds again"
    if "members" in given or "members" in record["options"]:
        return
    if own := [name for name in trained if name not in MEMBERS]:
        yield f"does not record how to make the members {listed(own)}, so they are left out"
    if known := [name for name in trained if name in MEMBERS]:
        yield f"records only the names of {listed(known)}, so they have their usual settings"
    else:
        yield "has no member that can be trained again, so the default ones are used"


def _lost_tables(record: TrainingRecord, given: set[str]) -> Iterator[str]:
    had = {"validation": "validation" in record["options"], "test": "test" in record["rows"]}
    for role in had:
        if had[role] and role not in given:
            yield f"had a --{role} table, which is not stored: give it again to use one"


def _without_columns_in(given: Mapping[str, Any], options: dict[str, Any]) -> dict[str, Any]:
    """`--numeric age` overrides the version's `--categorical age`, though they are two options."""
    options = options.copy()
    for family in _EXCLUSIVE_LISTS:
        named = {
            fold_text(str(column))
            for option in given.keys() & family
            for column in column_names(given[option])
        }
        for option in options.keys() & family:
            options[option] = [one for one in options[option] if fold_text(one) not in named]
    return options
