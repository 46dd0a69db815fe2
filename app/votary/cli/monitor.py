"""The command `votary monitor`, which shows how a served model is doing."""

from contextlib import closing
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from votary.cli.drift import show_drift
from votary.cli.options import Database, Json, Models, Name, Since, TrustCode, Until, Version
from votary.cli.output import show_json, show_table, show_text
from votary.cli.records import open_database
from votary.errors import counted
from votary.evaluation.formatting import HEADINGS, find_score, format_score, measures_in

if TYPE_CHECKING:
    from votary.monitoring.monitor import Report
    from votary.store import Score


def monitor(
    name: Name,
    *,
    since: Since = None,
    until: Until = None,
    check: Annotated[
        bool, Option("--check", help="Exit 1 on drift, or on a score worse than validation's.")
    ] = False,
    version: Version = None,
    database: Database = None,
    as_json: Json = False,
    models: Models = None,
    trust_code: TrustCode = None,
) -> None:
    """Show drift in the recorded rows, and scores on the labelled ones beside validation's."""
    from votary.monitoring import monitor as monitoring
    from votary.store import Store

    with closing(open_database(database)) as opened:
        model = Store(models, trust_code).load(name, version)
        report = monitoring.monitor(opened, model, since, until)
    if as_json:
        show_json(report)
    else:
        _show(report)
    if check and (report.drift or report.worse):
        raise Exit(1)


def _show(report: "Report") -> None:
    """Print a report: its counts, drift, periods and scores."""
    show_text(
        f"Version {report.version} of {report.model}: {counted(report.rows, 'record')}, "
        f"{report.labelled:,} with an outcome.",
        style="bold",
    )
    for note in report.notes:
        show_text(note)
    if not report.rows:
        return
    show_drift(report.drift)
    _show_periods(report)
    if report.leaderboard:
        _show_scores(report)
        _show_verdict(report)
    else:
        show_text("There are no scores yet. Send outcomes to POST /feedback.")


def _show_periods(report: "Report") -> None:
    """Print each period's counts, and the default combiner's loss in that period."""
    lines = []
    for period in report.periods:
        start = datetime.fromisoformat(period.start).strftime("%Y-%m-%d %H:%M")
        loss = _loss(report, period.leaderboard, "combiner", report.combiner)
        lines.append([start, f"{period.rows:,}", f"{period.labelled:,}", loss])
    headings = ("From (UTC)", "Records", "Outcomes", HEADINGS[report.judged_by])
    show_table(headings, lines, right=[1, 2, 3])


def _show_scores(report: "Report") -> None:
    """Print each member's and combiner's live scores, beside its loss in validation."""
    loss = report.judged_by
    others = [measure for measure in measures_in(report.leaderboard[0]) if measure != loss]
    show_text(f"Scores on {counted(report.scored, 'row')}, ± one standard error:", style="bold")
    lines = []
    for score in report.leaderboard:
        live_loss = format_score(score, loss)
        validation_loss = _loss(report, report.expected, score["kind"], score["name"])
        other_cells = [format_score(score, measure) for measure in others]
        lines.append([score["name"], score["kind"], live_loss, validation_loss, *other_cells])
    other_headings = [HEADINGS[measure] for measure in others]
    headings = ["Name", "Kind", HEADINGS[loss], "In validation", *other_headings]
    show_table(headings, lines, right=range(2, len(headings)))


def _show_verdict(report: "Report") -> None:
    """Say whether the default combiner does worse than it did in validation."""
    subject = f"The default combiner, {report.combiner},"
    if report.worse:
        show_text(f"{subject} scores worse than in validation, beyond noise.", style="yellow")
    elif report.too_few:
        show_text(f"{subject} is not judged: {report.too_few}.")
    else:
        show_text(f"{subject} scores no worse than in validation, beyond noise.")


def _loss(report: "Report", scores: "list[Score]", kind: str, name: str) -> str:
    """Write one member's or combiner's loss, or a dash if the scores lack it."""
    score = find_score(scores, kind, name)
    return format_score(score, report.judged_by) if score else "-"
