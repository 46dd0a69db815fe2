"""The leaderboard in a terminal."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from votary.cli.output import show_table, show_text
from votary.evaluation.formatting import HEADINGS, format_score, measures_in, score_tables

if TYPE_CHECKING:
    from votary.store import Score

_MEASURES = 4  # As many as fit in 80 characters.
_OF_COSTS = ("cost", "recall", "precision")
_OF_OBJECTIVES = ("actual_to_expected", "pinball_loss")


def show_leaderboard(description: Mapping[str, Any]) -> None:
    """Print every line and every measure."""
    scores = description["leaderboard"]
    default = description["default_combiner"]
    for title, measures, prefix in score_tables(scores[0], description["rows"]):
        show_text(f"{title}, ± one standard error:", style="bold")
        show_scores("Name", named(scores, default), [prefix + measure for measure in measures])


def show_best_lines(description: Mapping[str, Any]) -> None:
    """Print a few lines, and the measures that matter most."""
    scores = description["leaderboard"]
    default = description["default_combiner"]
    rows = description["rows"]
    first = [*(_OF_COSTS if description["costs"] else ()), description["metric"]]
    first += [measure for measure in _OF_OBJECTIVES if measure in scores[0]]
    measures = list(dict.fromkeys([*first, *measures_in(scores[0])]))[:_MEASURES]
    title = f"{rows['validation']:,} validation rows"
    if "test" in rows:
        measures = [*measures[: _MEASURES - 1], f"test_{measures[0]}"]
        title = f"{rows['validation']:,} validation and {rows['test']:,} test rows"
    show_text(f"On {title} (* default, ± noise; --full shows all):", style="bold")
    show_scores("Name", named(best_few(scores, default), default), measures, tight=True)


def best_few(scores: Sequence["Score"], combiner: str) -> list["Score"]:
    """List the combiner in use, and the best other combiner, member and baseline, in order."""
    firsts: dict[str, Score] = {}
    for score in scores:
        in_use = (score["kind"], score["name"]) == ("combiner", combiner)
        firsts.setdefault("in use" if in_use else score["kind"], score)
    return list(firsts.values())


def named(scores: Sequence["Score"], combiner: str) -> list[tuple[str, "Score"]]:
    """Pair each line with its name, which marks a member and the combiner in use."""

    def name(score: "Score") -> str:
        if score["kind"] == "member":
            return f"{score['name']} (member)"
        return f"{score['name']} *" if score["name"] == combiner else str(score["name"])

    return [(name(score), score) for score in scores]


def show_scores(
    heading: str, lines: Sequence[tuple[str, "Score"]], keys: Sequence[str], *, tight: bool = False
) -> None:
    """Print a table of scores. `keys` are measures, each perhaps after "test_"."""
    mixed = len({key.startswith("test_") for key in keys}) > 1
    headings = [heading]
    columns = []
    for key in keys:
        measure = key.removeprefix("test_")
        columns.append((measure, key.removesuffix(measure)))
        headings.append(
            f"Test: {HEADINGS[measure]}" if mixed and key != measure else HEADINGS[measure]
        )
    rows = (
        [
            name,
            *(format_score(score, *column) for column in columns),
        ]
        for name, score in lines
    )
    show_table(headings, rows, right=range(1, len(headings)), tight=tight)
