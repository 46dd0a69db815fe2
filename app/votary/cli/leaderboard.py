"""The leaderboard in a terminal."""

from typing import Any

from votary.cli.output import show_table, show_text
from votary.scores import DECISION_MEASURES, HEADINGS, format_score


def show_leaderboard(description: dict[str, Any]) -> None:
    scores, rows = description["leaderboard"], description["rows"]
    measures = [measure for measure in HEADINGS if measure in scores[0]]
    # Two tables, as one would not fit a terminal.
    tables = {
        "Scores": [measure for measure in measures if measure not in DECISION_MEASURES],
        "Decisions": [measure for measure in measures if measure in DECISION_MEASURES],
    }
    for role, prefix in (("validation", ""), ("test", "test_")):
        for title, shown in tables.items():
            if role in rows and shown:
                caption = f"{title} on {rows[role]:,} {role} rows, ± one standard error:"
                show_text(caption, style="bold")
                _show_scores(description, shown, prefix)
    for sentence in description["verdict"]:
        show_text(sentence)


def _show_scores(description: dict[str, Any], measures: list[str], prefix: str) -> None:
    lines = (
        [
            _name(score, description["default_combiner"]),
            score["kind"],
            *(format_score(score, measure, prefix) for measure in measures),
        ]
        for score in description["leaderboard"]
    )
    headings = ["Name", "Kind", *(HEADINGS[measure] for measure in measures)]
    show_table(headings, lines, right=range(2, len(headings)))


def _name(score: dict[str, Any], default_combiner: str) -> str:
    is_default = score["kind"] == "combiner" and score["name"] == default_combiner
    return f"{score['name']} *" if is_default else str(score["name"])
