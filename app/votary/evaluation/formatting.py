"""How the leaderboard's measures are written for people."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeAlias

# A line of a leaderboard: `name`, `kind`, and each measure with its `_se` and `test_` twins.
Score: TypeAlias = dict[str, Any]

# The baselines of a model with costs.
FLAG_EVERYONE = "flag everyone"
FLAG_NO_ONE = "flag no one"

HEADINGS = {
    "error": "Error %",
    "log_loss": "Log loss",
    "balanced_accuracy": "Bal. acc. %",
    "auc": "AUC",
    "f1": "F1",
    "average_precision": "Avg. prec.",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
    "cost": "Cost",
    "precision": "Precision %",
    "recall": "Recall %",
    "reviewed": "Reviewed %",
    "kept_error": "Kept error %",
    "kept_cost": "Kept cost",
}
_TABLES = {
    "Scores": (
        *("error", "log_loss", "balanced_accuracy", "auc", "f1", "average_precision"),
        *("rmse", "mae", "r2"),
    ),
    "Decisions": ("cost", "precision", "recall"),
    "Review": ("reviewed", "kept_error", "kept_cost"),
}
_PERCENTAGES = {"error", "balanced_accuracy", "precision", "recall", "reviewed", "kept_error"}
_IN_TARGET_UNITS = {"rmse", "mae"}
_MAX_PLACES = 12


def find_score(scores: Iterable[Score], kind: str, name: str) -> Score | None:
    """Return the line of one combiner, member or baseline, if the leaderboard has it."""
    for score in scores:
        if score["kind"] == kind and score["name"] == name:
            return score
    return None


def measures_in(score: Mapping[str, Any]) -> list[str]:
    """List the measures that a line has, in the order in which they are shown."""
    return [measure for measure in HEADINGS if measure in score]


def score_tables(
    score: Mapping[str, Any], rows: Mapping[str, int]
) -> Iterator[tuple[str, list[str], str]]:
    """Yield the title, measures and key prefix of each table that a leaderboard is shown as."""
    for role, prefix in (("validation", ""), ("test", "test_")):
        for name, wanted in _TABLES.items():
            measures = [measure for measure in wanted if measure in score]
            if role in rows and measures:
                yield f"{name} on {rows[role]:,} {role} rows", measures, prefix


def format_score(score: Mapping[str, Any], measure: str, prefix: str = "") -> str:
    """Write a measure with its standard error, such as "12.3 ±1.2"."""
    value = score[f"{prefix}{measure}"]
    error = score[f"{prefix}{measure}_se"]
    if value is None:
        return "-"
    if measure in _PERCENTAGES:
        return f"{100 * value:.1f} ±{100 * error:.1f}"
    places = 3
    if measure in _IN_TARGET_UNITS and value > 0:
        for_four_digits = 3 - math.floor(math.log10(value))
        places = min(max(for_four_digits, 0), _MAX_PLACES)
    return f"{value:,.{places}f} ±{error:,.{places}f}"
