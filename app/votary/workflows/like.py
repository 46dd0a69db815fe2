"""The option `like`: starting from the options that a model's current version was made with."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from votary.errors import InputError, Notice, Remedy, listed, quoted
from votary.options import COLUMN_LISTS, OPTIONS, Inherited, Scope, StartOptions
from votary.options.conversions import column_names
from votary.schema import Schema
from votary.schema.spelling import as_text, fold_text
from votary.store import Store
from votary.store.format import read_text_model
from votary.training.roster.rosters import MEMBERS
from votary.training.text_member import TEXT_MEMBER

# A column is in at most one list of each family.
_EXCLUSIVE_LISTS = (COLUMN_LISTS, ("increasing", "decreasing"))
_KEPT_SCOPES = (Scope.MODEL, Scope.FITTING, Scope.COLUMNS, Scope.FILE)
_KEPT = [name for name, entry in OPTIONS.items() if entry.scope in _KEPT_SCOPES and entry.recorded]


@dataclass(frozen=True)
class Inheritance:
    """The given options, laid over those of a stored version."""

    options: dict[str, Any]
    inherited: Inherited = field(default_factory=Inherited)
    version: int | None = None
    losses: list[Notice] = field(default_factory=list)  # What could not be carried over.


def inherit(
    given: Mapping[str, Any], start: StartOptions, store: Store, *, importing: bool
) -> Inheritance:
    """Fill in what is not given from the current version of the model that `like` names."""
    unset = _unset_options(start)
    if start.like is None:
        return Inheritance(dict(given))
    version = store.find(start.like).version
    manifest = store.manifest(start.like, version)
    record = manifest["record"]
    schema = Schema.from_json(manifest["schema"])

    kept = _recorded_options(record) | {"name": start.like}
    positive = None
    target = str(given.get("target", schema.target.name))
    if fold_text(target) == fold_text(schema.target.name):
        # Training settled these from the rows, and might settle them otherwise from tonight's.
        kept["task"] = schema.target.task
        positive = _positive_class(schema)
    if positive is not None and schema.is_constrained:
        # Constraints are about that class, so without it there can be no such model.
        kept["positive"] = positive
    if "positive" in unset:
        positive = None

    kept = {name: value for name, value in kept.items() if name not in unset}
    if importing:
        kept = {name: kept[name] for name in kept if OPTIONS[name].scope is not Scope.FITTING}
    kept = _without_columns_in(given, kept)
    text_model = None
    if "text_model" in kept and "text_model" not in given:
        text_model = read_text_model(store.find(start.like, version), manifest)
    ignore = tuple(kept.pop("ignore", ()))
    real_targets: tuple[float, ...] = ()
    if kept.get("keep_outliers") and "keep_outliers" not in given:
        real_targets = tuple(record.get("real_targets", ()))
    inherited = Inherited(
        positive=positive, ignore=ignore, text_model=text_model, real_targets=real_targets
    )

    losses = list(_lost_tables(record, given, importing=importing))
    if not importing and "members" not in unset:
        losses = [*_lost_members(record, given), *losses]
    context = f"Version {version} of {start.like} "
    losses = [loss.prefixed(context) for loss in losses]
    return Inheritance(kept | dict(given), inherited, version, losses)


def _unset_options(start: StartOptions) -> set[str]:
    names = {name.strip("-").replace("-", "_") for name in start.unset}
    if names and start.like is None:
        remedy = Remedy("like", advice="Name the model to start from with {}.")
        raise InputError("Only an option that is kept from a model can be unset.", remedy=remedy)
    unknown = names - set(_KEPT)
    if unknown:
        raise InputError(
            f"No option {quoted(min(unknown))} is kept, so it cannot be unset. "
            f"Choose from {listed(_KEPT)}."
        )
    return names


def _recorded_options(record: Mapping[str, Any]) -> dict[str, Any]:
    recorded = record["options"] | record["options"]["read"]
    options = {name: recorded[name] for name in _KEPT if name in recorded}
    options.setdefault("members", [name for name in _trained(record) if name in MEMBERS])
    return {name: value for name, value in options.items() if value not in (None, [])}


def _positive_class(schema: Schema) -> str | None:
    target = schema.target
    if target.positive is None:
        return None
    return as_text(target.classes[target.positive])


def _trained(record: Mapping[str, Any]) -> list[str]:
    """List the members that Votary fitted, and did not import."""
    return [name for name, member in record["members"].items() if member["rows"] is not None]


def _lost_members(record: Mapping[str, Any], given: Mapping[str, Any]) -> Iterator[Notice]:
    trained = _trained(record)
    imported = [name for name in record["members"] if name not in trained]
    if imported and "fitted" not in given:
        remedy = Remedy("fitted", advice="Only {} adds them again.")
        yield _loss(f"had the imported members {listed(imported)}.", remedy)
    if "members" in given or "members" in record["options"]:
        return

    unknown = [name for name in trained if name not in (*MEMBERS, TEXT_MEMBER)]
    if unknown:
        yield _loss(
            f"does not record how to make the members {listed(unknown)}, so they are left out."
        )
    known = [name for name in trained if name in MEMBERS]
    if known:
        yield _loss(
            f"records only the names of {listed(known)}, so they have their usual settings."
        )
    else:
        yield _loss("has no member that can be trained again, so the default ones are used.")


def _lost_tables(
    record: Mapping[str, Any], given: Mapping[str, Any], *, importing: bool
) -> Iterator[Notice]:
    had = {
        "validation": "validation" in record["options"] and not importing,
        "test": "test" in record["rows"],
    }
    for role, was_given in had.items():
        if was_given and role not in given:
            remedy = Remedy(role, advice="To use one, give {} again.")
            yield _loss(f"had a {role} table, which is not stored.", remedy)


def _loss(statement: str, remedy: Remedy | None = None) -> Notice:
    return Notice.general(statement, "not_kept", remedy)


def _without_columns_in(given: Mapping[str, Any], kept: dict[str, Any]) -> dict[str, Any]:
    """Let a column that is now called numeric, for one, leave the kept list of categorical ones."""
    kept = kept.copy()
    for family in _EXCLUSIVE_LISTS:
        named: set[str] = set()
        for option in given.keys() & family:
            named.update(fold_text(str(column)) for column in column_names(given[option]))
        for option in kept.keys() & family:
            kept[option] = [column for column in kept[option] if fold_text(column) not in named]
    return kept
