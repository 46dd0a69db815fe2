"""Scores by group, as `votary evaluate` and `votary monitor` both show them."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from votary.cli.output import show_table, show_text
from votary.evaluation.formatting import HEADINGS, RATES, format_score, score_tables

if TYPE_CHECKING:
    from votary.store import Score

_SHOWN_GROUPS = 30


def show_groups(groups: Mapping[str, "Score"]) -> None:
    """Print the largest groups' scores, and then their rates with the ratios."""
    from votary.evaluation.evidence import MIN_ROWS

    largest = sorted(groups, key=lambda value: -groups[value]["rows"])[:_SHOWN_GROUPS]
    # The monitor scores only those of a group's rows that have an outcome.
    evidence = {value: groups[value].get("scored") or groups[value]["rows"] for value in largest}
    small = [value for value in largest if evidence[value] < MIN_ROWS]
    lines = {}
    for value, group in groups.items():
        if value in largest:
            mark = "†" if value in small else ""
            lines[f"{value or '(blank)'}{mark}"] = group

    measured = {key: None for group in lines.values() for key in group}
    for _, measures, _ in score_tables(measured, {"validation": len(lines)}):
        _show_lines(lines, [measure for measure in measures if measure not in RATES])
    rates = [rate for rate in RATES if rate in measured]
    if rates:
        _show_lines(lines, rates)
        show_text("In brackets: each rate over the highest group's.")
    if small:
        show_text(f"† Under {MIN_ROWS} rows: too few to trust the scores, or their ±.")
    if len(largest) < len(groups):
        show_text(
            f"These are the {len(largest)} largest of {len(groups):,} groups. --json has all."
        )


def _show_lines(lines: Mapping[str, "Score"], measures: list[str]) -> None:
    headings = ["Group", "Rows", *(HEADINGS[measure] for measure in measures)]
    rows = [
        [name, f"{group['rows']:,}", *(_cell(group, measure) for measure in measures)]
        for name, group in lines.items()
    ]
    show_table(headings, rows, right=range(1, len(headings)))


def _cell(group: "Score", measure: str) -> str:
    ratio = group.get(f"{measure}_ratio")
    text = format_score(group, measure)
    return text if ratio is None else f"{text} ({ratio:.2f})"
