"""The command `votary records`, which exports or erases a model's records."""

from contextlib import closing
from typing import TYPE_CHECKING, Annotated

from typer import Option

from votary.cli.options import Database, Json, Models, Name, Since, TrustCode, Until, expand_home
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
    trust_code: TrustCode = None,
) -> None:
    """Write out the recorded rows with their ids and outcomes, ready for `train`; or erase some."""
    if delete or delete_before is not None:
        if out or labelled or since or until:
            raise InputError(
                "Erasing takes no -o, --labelled, --since or --until. Nothing was erased."
            )
        _erase(database, name, delete or [], delete_before, as_json)
        return
    from votary.batch.export import export_records
    from votary.monitoring.monitor import read_window
    from votary.store import Store

    output = None if out in (None, "-") else expand_home(out)
    if output is None and as_json:
        raise InputError("--json needs -o, for the rows.")
    with closing(open_database(database)) as opened:
        model = Store(models, trust_code).load(name)
        window = read_window(since, until)
        rows = export_records(opened, model, output, window, labelled=labelled)
    if as_json:
        show_json({"model": name, "rows": rows, "output": str(output)})
    elif output:
        show_text(f"Wrote {counted(rows, 'row')} to {output}.")


def open_database(address: str | None) -> "storage.Database":
    """Open the database that the user named, which must exist."""
    from votary import records as storage

    if not address:
        raise InputError("Name the database of records with --database, or VOTARY_DATABASE.")
    return storage.Database(address)


def _erase(
    address: str | None, name: str, id_texts: list[str], before: str | None, as_json: bool
) -> None:
    """Erase records by id and by age. No store is read, since records may outlive their model."""
    from votary.records import erase_before, erase_ids
    from votary.service.ids import as_id

    ids = [as_id(text) for text in id_texts]
    moment = None if before is None else read_time(before, "--delete-before")
    erasures = []
    with closing(open_database(address)) as database:
        if ids:
            erasures.append(erase_ids(database, name, ids))
        if moment is not None:
            erasures.append(erase_before(database, name, moment))
    rows = sum(erased.records for erased in erasures)
    outcomes = sum(erased.outcomes for erased in erasures)
    if as_json:
        show_json({"model": name, "records": rows, "outcomes": outcomes})
    else:
        show_text(f"Erased {counted(rows, 'record')} and {counted(outcomes, 'outcome')} of {name}.")
