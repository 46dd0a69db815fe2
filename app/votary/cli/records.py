"""The command `votary records`, which exports or erases a model's records."""

from contextlib import closing
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from votary.cli.options import (
    Database,
    Json,
    Models,
    Name,
    Reason,
    Since,
    TrustCode,
    Until,
    expand_home,
)
from votary.cli.output import show_error, show_json, show_text, show_warning
from votary.errors import InputError, counted
from votary.support.times import read_time

if TYPE_CHECKING:
    from votary import records as storage
    from votary.store import Store, StoredModel
    from votary.workflows.erase import Erasure


def records(
    name: Name,
    *,
    out: Annotated[
        str | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="A .csv or .parquet file. Default: standard output.",
        ),
    ] = None,
    labelled: Annotated[
        bool, Option("--labelled", help="Write only the rows whose outcomes are fit to train on.")
    ] = False,
    since: Since = None,
    until: Until = None,
    delete: Annotated[
        list[str] | None, Option(metavar="ID", help="Erase this id's records. Repeatable.")
    ] = None,
    delete_before: Annotated[
        str | None, Option(metavar="DATE", help="Erase the records before this date or age.")
    ] = None,
    reason: Reason = None,
    database: Database = None,
    as_json: Json = False,
    models: Models = None,
    trust_code: TrustCode = None,
) -> None:
    """Write out the recorded rows with their ids and outcomes, ready for `train`; or erase some.

    Erasing exits 1 if a copy remains anywhere, and says where.
    """
    from votary.store import Store

    store = Store(models, trust_code)
    if delete or delete_before is not None:
        if out or labelled or since or until:
            raise InputError(
                "Erasing takes no -o, --labelled, --since or --until. Nothing was erased."
            )
        erasure = _erase(store, database, name, delete or [], delete_before, reason)
        _show_erasure(erasure, as_json)
        raise Exit(1 if erasure.remains else 0)
    from votary.batch.export import export_records
    from votary.monitoring.monitor import read_window

    output = None if out in (None, "-") else expand_home(out)
    if output is None and as_json:
        raise InputError("--json needs -o, for the rows.")
    with closing(open_database(database)) as opened:
        model = store.load(name)
        window = read_window(since, until)
        waiting = 0
        if labelled:
            window, waiting = _fit_for_training(opened, model, window)
        rows = export_records(opened, model, output, window, labelled=labelled)
    if as_json:
        show_json({"model": name, "rows": rows, "waiting": waiting, "output": str(output)})
    elif output:
        show_text(f"Wrote {counted(rows, 'row')} to {output}.")


def open_database(address: str | None) -> "storage.Database":
    """Open the database that the user named, which must exist."""
    from votary import records as storage

    if not address:
        raise InputError("Name the database of records with --database, or VOTARY_DATABASE.")
    return storage.open_records(address)


def _fit_for_training(
    database: "storage.Database", model: "StoredModel", window: "storage.Window"
) -> tuple["storage.Window", int]:
    """Return the window that is fit to train on, and the number of outcomes that it leaves out."""
    from votary.records import History
    from votary.workflows.usable_outcomes import training_window

    with database.reading() as connection:
        found = training_window(History(connection, model.name, **window), model)
    if found.waiting:
        show_warning(found.note)
    return found.history.window, found.waiting


def _erase(
    store: "Store",
    address: str | None,
    name: str,
    id_texts: list[str],
    before: str | None,
    reason: str | None,
) -> "Erasure":
    from votary.service.ids import as_id
    from votary.workflows.erase import erase

    ids = [as_id(text) for text in id_texts]
    moment = None if before is None else read_time(before, "--delete-before")
    with closing(open_database(address)) as database:
        return erase(store, database, name, ids, moment, reason)


def _show_erasure(erasure: "Erasure", as_json: bool) -> None:
    if as_json:
        show_json(erasure)
    else:
        erased = f"{counted(erasure.records, 'record')} and {counted(erasure.outcomes, 'outcome')}"
        but = ", but not everywhere" if erasure.remains else ""
        show_text(f"Erased {erased} of {erasure.model}{but}.")
        for note in erasure.notes:
            show_text(note, wrap=True)
    for place in erasure.remains:
        show_error(place)
