"""`votary records`."""

from contextlib import closing
from typing import TYPE_CHECKING, Annotated

from typer import Option

from votary.cli.options import Database, Json, Models, Name, Since, Until, expand_home
from votary.cli.output import show_json, show_text
from votary.errors import InputError, counted
from votary.support.times import read_time

if TYPE_CHECKING:
    from votary import records as storage


def records(
    name: Name,
    *,
    out: Annotated[
        str | None,
        Option(
            "--output", "-o", metavar="FILE", help=".csv or .parquet.  [default: standard output]"
        ),
    ] = None,
    labelled: Annotated[bool, Option("--labelled", help="Only rows with an outcome.")] = False,
    since: Since = None,
    until: Until = None,
    delete: Annotated[
        list[str] | None, Option(metavar="ID", help="Erase this id's records. Repeatable.")
    ] = None,
    delete_before: Annotated[
        str | None, Option(metavar="DATE", help="Erase the records before this date, or age.")
    ] = None,
    database: Database = None,
    as_json: Json = False,
    models: Models = None,
) -> None:
    """Write out the recorded rows with their ids and outcomes, ready for `train`; or erase some."""
    if delete or delete_before is not None:
        if out or labelled or since or until:
            raise InputError("Erasing takes no -o, --labelled, --since or --until. Nothing went.")
        _erase(database, name, delete or [], delete_before, as_json)
        return
    from votary.batch.export import export_records
    from votary.monitoring.monitor import read_window
    from votary.store import Store

    output = None if out in (None, "-") else expand_home(out)
    if output is None and as_json:
        raise InputError("--json needs -o, for the rows.")
    with closing(open_database(database)) as opened:
        model = Store(models).load(name)
        rows = export_records(opened, model, output, read_window(since, until), labelled=labelled)
    if as_json:
        show_json({"model": name, "rows": rows, "output": str(output)})
    elif output:
        show_text(f"Wrote {counted(rows, 'row')} to {output}.")


def open_database(address: str | None) -> "storage.Database":
    from votary import records as storage

    if not address:
        raise InputError("Name the database of records with --database, or VOTARY_DATABASE.")
    return storage.Database(address)


def _erase(
    address: str | None, name: str, given: list[str], before: str | None, as_json: bool
) -> None:
    """It needs no store, since a model's records may outlive it."""
    from votary.records import erase_before, erase_ids
    from votary.service.ids import as_id

    ids = [as_id(text) for text in given]
    moment = None if before is None else read_time(before, "--delete-before")
    with closing(open_database(address)) as database:
        counts = [erase_ids(database, name, ids)] if ids else []
        counts += [] if moment is None else [erase_before(database, name, moment)]
    rows, outcomes = map(sum, zip(*counts, strict=True))
    if as_json:
        show_json({"model": name, "records": rows, "outcomes": outcomes})
    else:
        show_text(f"Erased {counted(rows, 'record')} and {counted(outcomes, 'outcome')} of {name}.")
