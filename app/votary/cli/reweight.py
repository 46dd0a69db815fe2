"""`votary reweight`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit

from votary.cli.options import (
    Database,
    GivenOptions,
    Json,
    Models,
    Name,
    expand_home,
    with_file_options,
)
from votary.cli.output import show_json, show_rejected, show_text, show_warning
from votary.errors import InputError

if TYPE_CHECKING:
    from votary.store import StoredModel
    from votary.tables import Table


@with_file_options
def reweight(
    name: Name,
    file: Annotated[
        Path | None,
        Argument(metavar="[FILE]", help="Labelled rows, oldest first.  [default: the records]"),
    ] = None,
    *,
    database: Database = None,
    as_json: Json = False,
    models: Models = None,
    read: GivenOptions,
) -> None:
    """Store a version with the same members, and combiners refitted on the newest outcomes.

    It becomes current only if it is better beyond noise. Otherwise this exits 1.
    """
    from votary.batch.scoring import read_tables
    from votary.python.model import Model
    from votary.store import Store
    from votary.tables import ReadOptions
    from votary.training import reweighting
    from votary.workflows.labelled import last_labelled

    store = Store(models)
    old = store.load(name)
    store.check_writable()
    if file:
        tables = read_tables(expand_home(file), ReadOptions(**read), old.ensemble.schema)
    elif database:
        tables = _recorded(database, old, reweighting.MAX_ROWS)
    else:
        raise InputError("Give a FILE, or --database to use the recorded outcomes.")
    rows = last_labelled(tables, old.ensemble.schema, reweighting.MAX_ROWS)
    for warning in rows.warnings:
        show_warning(warning)
    show_rejected(rows.rejected, rows.faults)
    result = reweighting.reweight(old, rows.values, rows.outcomes.targets, rows.outcomes.weights)
    new = Model(result.model, store.folder(name, old.version), store)
    version = new.save(name, store.root, promote=False)
    # It has the old one's members, so it must not replace a version that was promoted meanwhile.
    promoted = result.better and store.promote_over(name, version, old.version)
    if as_json:
        figures = {key: value for key, value in vars(result).items() if key != "model"}
        show_json({"model": name, "version": version} | figures)
    state = "It is now current" if promoted else f"Version {store.current(name)} stays current"
    for line in *result.model.record["verdict"], f"Saved {name} version {version}. {state}.":
        show_text(line, stderr=as_json, wrap=True)
    if not promoted:
        raise Exit(1)


def _recorded(database: str, model: "StoredModel", most: int) -> Iterator["Table"]:
    from votary.monitoring.replay import as_table
    from votary.records import labelled_rows

    if records := labelled_rows(database, model.name, most):
        yield as_table([(one["row"], one["target"]) for one in records], model.ensemble.schema)
