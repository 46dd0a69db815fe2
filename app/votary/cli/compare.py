"""`votary compare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from votary.cli.flags import as_flags
from votary.cli.leaderboard import show_scores
from votary.cli.options import (
    Database,
    GivenOptions,
    Json,
    Models,
    Name,
    Since,
    TrustCode,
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
from votary.errors import InputError, quoted
from votary.evaluation.formatting import HEADINGS, measures_in
from votary.options import ReadOptions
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
        Path | None, Argument(metavar="[FILE]", help="A table. Default: the recorded rows.")
    ] = None,
    *,
    since: Since = None,
    until: Until = None,
    database: Database = None,
    combiner: Annotated[
        str | None,
        Option(metavar="NAME", help="The combiner for both versions. Default: each one's own."),
    ] = None,
    as_json: Json = False,
    models: Models = None,
    trust_code: TrustCode = None,
    read: GivenOptions,
) -> None:
    """Show how two versions differ on a file or on the records, and score them if possible.

    Exits 1 if any row could not be read.
    """
    from votary.store import Store
    from votary.workflows.compare import compare_on_file, compare_on_records
    from votary.workflows.pairs import Pair

    if file and (since or until):
        raise InputError("--since and --until choose among records, so they take no FILE.")
    if not (file or database):
        raise InputError("Give a FILE, or --database to replay the recorded rows.")
    store = Store(models, trust_code)
    options = ReadOptions(**read)
    pair = Pair(store.load(name, old), store.load(name, new), combiner)
    with progress_bar("Comparing") as bar:
        if file:
            result = compare_on_file(pair, file, options, lambda done: bar(done, 1))
        else:
            from votary.monitoring.monitor import read_window

            window = read_window(since, until)
            result = compare_on_records(pair, str(database), window, lambda done: bar(done, 1))

    if as_json:
        show_json(result.to_json(as_flags))
    else:
        before, after = result.combiners
        show_text(
            f"From version {old} ({before}) to version {new} ({after}) of {name}:", style="bold"
        )
        _show_changes(result)
        _show_scores(result)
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


def _show_scores(result: "Comparison") -> None:
    contest = result.contest
    if contest is None:
        show_text(f"The rows have no values of {quoted(result.target)}, so there are no scores.")
        return
    show_text(f"Scores on {contest.rows:,} rows, ± one standard error:", style="bold")
    lines = [(str(score["version"]), score) for score in contest.scores]
    show_scores("Version", lines, measures_in(contest.scores[0]))
    heading = HEADINGS[result.judged_by]
    if contest.doubt:
        show_text(f"{heading}: undecided. {contest.doubt}", wrap=True)
        return
    _show_winner(heading, result.better)
    if contest.quantile_gain is not None:
        _show_winner("Quantiles", result.better_quantiles)


def _show_winner(heading: str, version: int | None) -> None:
    winner = "neither version" if version is None else f"version {version}"
    show_text(f"{heading}: {winner} is better beyond noise.")
