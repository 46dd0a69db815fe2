"""The leaderboard in a terminal."""

from typing import Any

from votary.cli.output import show_table, show_text
from votary.errors import counted
from votary.evaluation.formatting import HEADINGS, format_score, score_tables

SHOWN_COMBINERS = 6


def show_leaderboard(description: dict[str, Any]) -> None:
    """Every member and baseline, but only the default combiner and the best of the others."""
    scores, default = description["leaderboard"], description["default_combiner"]
    others = [one for one in scores if one["kind"] == "combiner" and one["name"] != default]
    hidden = others[SHOWN_COMBINERS - 1 :]
    shown = [score for score in scores if score not in hidden]
    for title, measures, prefix in score_tables(scores[0], description["rows"]):
        show_text(f"{title}, ± one standard error:", style="bold")
        _show_scores(shown, default, measures, prefix)
    if hidden:
        names = ", ".join(score["name"] for score in hidden)
        show_text(
            f"--json and `votary report` score {counted(len(hidden), 'more combiner')}: {names}."
        )
    for sentence in description["verdict"]:
        show_text(sentence)


def _show_scores(
    scores: list[dict[str, Any]], default_combiner: str, measures: list[str], prefix: str
) -> None:
    lines = (
        [
            _name(score, default_combiner),
            *(format_score(score, measure, prefix) for measure in measures),
        ]
        for score in scores
    )
    headings = ["Name", *(HEADINGS[measure] for measure in measures)]
    show_table(headings, lines, right=range(1, len(headings)))


def _name(score: dict[str, Any], default_combiner: str) -> str:
    if score["kind"] == "member":
        return f"{score['name']} (member)"
    return f"{score['name']} *" if score["name"] == default_combiner else str(score["name"])
