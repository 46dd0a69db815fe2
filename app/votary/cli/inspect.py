"""`votary inspect`, which shows how a file is read."""

from typing import Annotated

from typer import Option

from votary.cli.flags import as_flags
from votary.cli.options import File, GivenOptions, Json, Models, with_read_options
from votary.cli.output import show_json, show_read_summary


@with_read_options
def inspect(
    file: File,
    read: GivenOptions,
    target: Annotated[
        str | None, Option(metavar="COL", help="Also show the task, and drop rows without it.")
    ] = None,
    as_json: Json = False,
    models: Models = None,
) -> None:
    """Show how a file is read: its rows, and each column's type and missing cells."""
    from votary import tables

    options = tables.ReadOptions(**read)
    table = tables.read_table(file, options, target=target)
    reading = tables.inspect(table, options, target)
    if as_json:
        show_json(reading.to_json(as_flags))
    else:
        show_read_summary(reading)
