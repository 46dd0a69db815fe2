"""The leaderboard in a terminal."""

from typing import Any

from votary.cli.output import show_table, show_text
from votary.evaluation.formatting import HEADINGS, format_score, score_tables


def show_leaderboard(description: dict[str, Any]) -> None:
    for title, measures, prefix in score_tables(description["leaderboard"][0], description["rows"]):
        show_text(f"{title}, ± one standard error:", style="bold")
        _show_scores(description, measures, prefix)
    for sentence in description["verdict"]:
        show_text(sentence)


def _show_scores(description: dict[str, Any], measures: list[str], prefix: str) -> None:
    lines = (
        [
            _name(score, description["default_combiner"]),
            *(format_score(score, measure, prefix) for measure in measures),
        ]
        for score in description["leaderboard"]
    )
    headings = ["Name", *(HEADINGS[measure] for measure in measures)]
    show_table(headings, lines, right=range(1, len(headings)))


def _name(score: dict[str, Any], default_combiner: str) -> str:
    if score["kind"] == "member":
        return f"{score['name']} (member)"
    return f"{score['name']} *" if score["name"] == default_combiner else str(score["name"])
