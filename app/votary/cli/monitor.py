"""The command `votary monitor`, which shows how a served model is doing."""

from contextlib import closing
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from votary.cli.drift import show_drift
from votary.cli.groups import show_groups
from votary.cli.options import Database, Json, Models, Name, Since, TrustCode, Until, Version
from votary.cli.output import show_json, show_table, show_text
from votary.cli.records import open_database
from votary.errors import counted, listed, quoted
from votary.evaluation.formatting import HEADINGS, find_score, format_score, measures_in
from votary.support.times import show_duration

if TYPE_CHECKING:
    from votary.monitoring.report import Report

_EXIT_STATUSES = {"ok": 0, "too_few": 0, "alarm": 1, "unreadable": 2}
_STYLES = {"ok": "bold green", "too_few": "bold", "alarm": "bold red", "unreadable": "bold yellow"}
_PLAIN_MEASURES = (
    *("error", "precision", "recall"),
    *("actual_to_expected", "pinball_loss", "mae", "r2"),
)
_BRIEF_FINDINGS = 3


def monitor(
    name: Name,
    *,
    since: Since = None,
    until: Until = None,
    by: Annotated[
        str | None, Option(metavar="COL", help="Also score each group of this column.")
    ] = None,
    check: Annotated[
        bool,
        Option("--check", help="Exit 1 on an alarm, and 2 if rows or outcomes cannot be used."),
    ] = False,
    full: Annotated[
        bool, Option("--full", help="Show every finding, period, member and combiner.")
    ] = False,
    version: Version = None,
    database: Database = None,
    as_json: Json = False,
    models: Models = None,
    trust_code: TrustCode = None,
) -> None:
    """Say how a served model is doing: its true and estimated scores, and any drift."""
    from votary.monitoring import monitor as monitoring
    from votary.store import Store

    with closing(open_database(database)) as opened:
        model = Store(models, trust_code).load(name, version)
        report = monitoring.monitor(opened, model, since, until, by)
    if as_json:
        show_json(report)
    else:
        _show(report, by, full=full)
    if check:
        raise Exit(_EXIT_STATUSES[report.status])


def _show(report: "Report", by: str | None, *, full: bool) -> None:
    show_text(report.headline, style=_STYLES[report.status], wrap=True)
    show_text(_counts(report), wrap=True)
    _show_served(report, full=full)
    if report.read:
        shown = report.drift if full else report.drift[:_BRIEF_FINDINGS]
        show_drift(shown, rows=report.read)
        if len(shown) < len(report.drift):
            show_text(f"  --full shows all {len(report.drift)} findings.")
    for note in report.notes:
        show_text(note, wrap=True)
    if report.groups:
        show_text(f"By {quoted(by)}:", style="bold")
        show_groups(report.groups)
    if full and report.periods:
        _show_periods(report)
    if full and report.leaderboard:
        _show_replay(report)


def _counts(report: "Report") -> str:
    sentences = [
        f"Version {report.version} of {report.model}: {counted(report.rows, 'record')}, "
        f"{report.labelled:,} with an outcome."
    ]
    if report.delay:
        median = show_duration(report.delay.median)
        slowest = show_duration(report.delay.p90)
        sentences.append(f"Half of those came within {median}, and nine in ten within {slowest}.")
    if report.unmatched:
        sentences.append(f"{counted(report.unmatched, 'outcome')} matched no record.")
    return " ".join(sentences)


def _show_served(report: "Report", *, full: bool) -> None:
    """Print the served answers' true and estimated scores, beside those that were expected."""
    known = report.served or report.estimated
    if known is None:
        return
    wanted = measures_in(known) if full else _PLAIN_MEASURES
    measures = [
        measure for measure in dict.fromkeys([report.judged_by, *wanted]) if measure in known
    ]
    scores = {"Served": report.served, "Estimated": report.estimated, "Expected": report.promised}
    lines = [
        [name, *(format_score(score, measure) for measure in measures)]
        for name, score in scores.items()
        if score
    ]
    headings = ["", *(HEADINGS[measure] for measure in measures)]
    show_table(headings, lines, right=range(1, len(headings)), tight=True)
    if full and report.flagged:
        show_text(f"Precision and recall are those of class {listed(report.flagged)}.")


def _show_periods(report: "Report") -> None:
    """Print each period's counts, and the true and estimated loss of its answers."""
    loss = report.judged_by
    lines = []
    for period in report.periods:
        start = datetime.fromisoformat(period.start).strftime("%Y-%m-%d %H:%M")
        counts = [f"{period.rows:,}", f"{period.labelled:,}"]
        losses = [format_score(score or {}, loss) for score in (period.served, period.estimated)]
        lines.append([start, _version_range(period.versions), *counts, *losses])
    headings = ("From (UTC)", "Versions", "Records", "Outcomes", HEADINGS[loss], "Estimated")
    show_table(headings, lines, right=range(1, len(headings)))


def _version_range(versions: list[int]) -> str:
    if len(versions) > 2:
        return f"{versions[0]} to {versions[-1]}"
    return ", ".join(map(str, versions))


def _show_replay(report: "Report") -> None:
    """Print each member's and combiner's replayed scores, beside its loss in validation."""
    loss = report.judged_by
    others = [measure for measure in measures_in(report.leaderboard[0]) if measure != loss]
    rows = counted(report.scored, "row")
    show_text(f"Version {report.version} replayed on {rows}, ± one standard error:", style="bold")
    lines = []
    for score in report.leaderboard:
        validation = find_score(report.expected, score["kind"], score["name"]) or {}
        losses = [format_score(score, loss), format_score(validation, loss)]
        other_cells = [format_score(score, measure) for measure in others]
        lines.append([score["name"], score["kind"], *losses, *other_cells])
    other_headings = [HEADINGS[measure] for measure in others]
    headings = ["Name", "Kind", HEADINGS[loss], "In validation", *other_headings]
    show_table(headings, lines, right=range(2, len(headings)))
