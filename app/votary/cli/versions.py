"""`votary models`, `votary promote`, `votary rollback` and `votary delete`."""

from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

from typer import Argument

from votary.cli.flags import worded
from votary.cli.options import Json, Models, Name, Reason, TrustCode
from votary.cli.output import show_json, show_table, show_text, show_warning
from votary.errors import VotaryError
from votary.evaluation.formatting import HEADINGS, find_score, format_score

if TYPE_CHECKING:
    from votary.store import Store
    from votary.workflows.promote import Promotion

_Number: TypeAlias = Annotated[
    int, Argument(metavar="VERSION", help="As `votary models` lists it.")
]


def models(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="Only this model.")] = None,
    as_json: Json = False,
    models: Models = None,
    trust_code: TrustCode = None,
) -> None:
    """List the stored models' versions, checking each as a server would."""
    from votary.store import Store

    store = Store(models, trust_code)
    names = store.names() if name is None else [store.choose(name)]
    listing = [_describe_model(store, name) for name in names]
    if as_json:
        show_json({"models": listing})
    elif listing:
        _show_listing(listing)
    else:
        show_text(f"There is no model in {store.root}. `votary train` makes one.")


def promote(
    name: Name,
    version: _Number,
    reason: Reason = None,
    as_json: Json = False,
    models: Models = None,
    trust_code: TrustCode = None,
) -> None:
    """Check a version, and make it the one that servers use."""
    from votary.store import Store
    from votary.workflows.promote import promote_version

    _show_current(promote_version(Store(models, trust_code), name, version, reason), as_json)


def rollback(
    name: Name,
    reason: Reason = None,
    as_json: Json = False,
    models: Models = None,
    trust_code: TrustCode = None,
) -> None:
    """Return to the version that was current before. Repeat it to go further back."""
    from votary.store import Store
    from votary.workflows.promote import roll_back

    _show_current(roll_back(Store(models, trust_code), name, reason), as_json)


def delete(
    name: Name,
    version: _Number,
    reason: Reason = None,
    as_json: Json = False,
    models: Models = None,
    trust_code: TrustCode = None,
) -> None:
    """Remove a version that is not current. Its number is never used again."""
    from votary.store import Store

    Store(models, trust_code).delete(name, version, reason)
    if as_json:
        show_json({"name": name, "version": version})
    else:
        show_text(f"Deleted version {version} of {name}.")


def _show_current(promotion: "Promotion", as_json: bool) -> None:
    for warning in promotion.warnings:
        show_warning(warning)
    if as_json:
        show_json({"name": promotion.name, "version": promotion.version})
    else:
        show_text(f"Version {promotion.version} of {promotion.name} is now current.")


def _describe_model(store: "Store", name: str) -> dict[str, Any]:
    model: dict[str, Any] = {"name": name, "version": None, "versions": [], "problem": None}
    try:
        model["versions"] = [
            _describe_version(store, name, number) for number in store.versions(name)
        ]
        current = store.current(name)
        if current is not None:
            model["version"] = current
            store.find(name, current)  # It may have been deleted.
    except VotaryError as error:
        model["problem"] = str(error)
    return model


def _describe_version(store: "Store", name: str, version: int) -> dict[str, Any]:
    from votary.evaluation.metrics import metric_of

    unknown = {"version": version} | dict.fromkeys(
        ("created", "task", "rows", "metric", "score", "problem")
    )
    try:
        model = store.load(name, version)
    except VotaryError as error:
        return unknown | {"problem": worded(error)}
    return unknown | {
        "created": model.record["created"],
        "task": model.ensemble.schema.target.task,
        "rows": model.record["rows"]["training"],
        "metric": metric_of(model.ensemble.schema.target).name,
        "score": find_score(
            model.record["leaderboard"], "combiner", model.ensemble.default_combiner
        ),
    }


def _show_listing(listing: list[dict[str, Any]]) -> None:
    headings = ("Model", "Version", "State", "Created", "Rows", "Combiner", "Validation score")
    lines = (_line(model, version) for model in listing for version in model["versions"])
    show_table(headings, lines, right=[1, 4])
    for model in listing:
        for entry in (model, *model["versions"]):
            if entry["problem"]:
                show_warning(entry["problem"])


def _line(model: dict[str, Any], version: dict[str, Any]) -> list[str]:
    states = {"current": version["version"] == model["version"], "unusable": version["problem"]}
    state = ", ".join(word for word, holds in states.items() if holds)
    line = [model["name"], str(version["version"]), state]
    if not version["problem"]:
        line += [version["created"][:16].replace("T", " "), f"{version['rows']:,}"]
    score = version["score"]
    if score:
        measure = version["metric"]
        line += [score["name"], f"{HEADINGS[measure]} {format_score(score, measure)}"]
    return line
