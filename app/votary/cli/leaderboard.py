"""The leaderboard in a terminal."""

from typing import Any

from votary.cli.output import show_table, show_text
from votary.scores import HEADINGS, format_score


def show_leaderboard(description: dict[str, Any]) -> None:
    scores, rows = description["leaderboard"], description["rows"]
    measures = [measure for measure in HEADINGS if measure in scores[0]]
    for role, prefix in (("validation", ""), ("test", "test_")):
        if role not in rows:
            continue
        show_text(f"Scores on {rows[role]:,} {role} rows, ± one standard error:", style="bold")
        lines = (
            [
                _name(score, description["default_combiner"]),
                score["kind"],
                *(format_score(score, measure, prefix) for measure in measures),
            ]
            for score in scores
        )
        headings = ["Name", "Kind", *(HEADINGS[measure] for measure in measures)]
        show_table(headings, lines, right=range(2, len(headings)))
    for sentence in description["verdict"]:
        show_text(sentence)


def _name(score: dict[str, Any], default_combiner: str) -> str:
    is_default = score["kind"] == "combiner" and score["name"] == default_combiner
    return f"{score['name']} *" if is_default else str(score["name"])
