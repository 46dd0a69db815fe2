"""`votary compare`."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from votary.cli.leaderboard import show_scores
from votary.cli.options import (
    Database,
    GivenOptions,
    Json,
    Models,
    Name,
    Since,
    Until,
    with_file_options,
)
from votary.cli.output import (
    progress_bar,
    show_json,
    show_rejected,
    show_table,
    show_text,
    show_warning,
)
from votary.cli.records import open_database
from votary.errors import InputError, quoted
from votary.evaluation.formatting import HEADINGS, measures_in
from votary.support.text import percent

if TYPE_CHECKING:
    from votary.workflows.compare import Comparison

_MAX_CHANGES = 10


@with_file_options
def compare(
    name: Name,
    old: Annotated[int, Argument(metavar="A", help="One version.")],
    new: Annotated[int, Argument(metavar="B", help="The other.")],
    file: Annotated[
        Path | None, Argument(metavar="[FILE]", help="A table.  [default: the recorded rows]")
    ] = None,
    *,
    since: Since = None,
    until: Until = None,
    database: Database = None,
    combiner: Annotated[
        str | None, Option(metavar="NAME", help="[default: each version's own]")
    ] = None,
    as_json: Json = False,
    models: Models = None,
    read: GivenOptions,
) -> None:
    """Show how two versions differ on a file or on the records, and score them if possible.

    Exits 1 if any row could not be read.
    """
    from votary.store import Store
    from votary.tables import ReadOptions
    from votary.workflows import compare as comparison

    if file and (since or until):
        raise InputError("--since and --until choose among records, so they take no FILE.")
    if not (file or database):
        raise InputError("Give a FILE, or --database to replay the recorded rows.")
    store, options = Store(models), ReadOptions(**read)
    pair = store.load(name, old), store.load(name, new)
    with progress_bar("Comparing") as bar:
        if file:
            result = comparison.compare(pair, file, combiner, options, lambda done: bar(done, 1))
        else:
            from votary.monitoring.monitor import read_window
            from votary.records import History

            with closing(open_database(database)) as opened, opened.reading() as connection:
                history = History(connection, name, **read_window(since, until))
                result = comparison.compare_records(
                    pair, history, combiner, lambda done: bar(done, 1)
                )
    combiners = [combiner or model.ensemble.default_combiner for model in pair]
    if as_json:
        show_json({"model": name, "versions": [old, new], "combiners": combiners} | vars(result))
    else:
        show_text(
            f"From version {old} ({combiners[0]}) to version {new} ({combiners[1]}) of {name}:",
            style="bold",
        )
        _show_changes(result)
        _show_scores(result, pair[0].ensemble.schema.target.name)
    for warning in result.warnings:
        show_warning(warning)
    show_rejected(result.rejected, result.faults)
    if result.rejected:
        raise Exit(1)


def _show_changes(result: "Comparison") -> None:
    share = percent(result.changed / result.rows)
    show_text(f"{result.changed:,} of {result.rows:,} predictions changed ({share}).")
    moved = "Predictions" if result.changes is None else "Probabilities"
    show_text(
        f"{moved} moved by {result.mean_change:,.4g} on average, "
        f"and by {result.largest_change:,.4g} at most."
    )
    if result.changes:
        lines = (
            (quoted(change["from"]), quoted(change["to"]), f"{change['rows']:,}")
            for change in result.changes[:_MAX_CHANGES]
        )
        show_table(("From", "To", "Rows"), lines, right=[2])


def _show_scores(result: "Comparison", target: str) -> None:
    if result.scores is None:
        show_text(f"The rows have no values of {quoted(target)}, so there are no scores.")
        return
    show_text(f"Scores on {result.labelled:,} rows, ± one standard error:", style="bold")
    measures = measures_in(result.scores[0])
    show_scores("Version", [(str(score["version"]), score) for score in result.scores], measures)
    winner = "neither version" if result.better is None else f"version {result.better}"
    show_text(f"{HEADINGS[result.judged_by]}: {winner} is better beyond noise.")
