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
    "poisson_deviance": "Poisson dev.",
    "tweedie_deviance": "Tweedie dev.",
    "actual_to_expected": "Actual / exp.",
    "pinball_loss": "Pinball",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
    "cost": "Cost",
    "precision": "Precision %",
    "recall": "Recall %",
    "flag_rate": "Flagged %",
    "false_positive_rate": "False pos. %",
    "reviewed": "Reviewed %",
    "kept_error": "Kept error %",
    "kept_cost": "Kept cost",
}
RATES = ("flag_rate", "false_positive_rate", "recall")  # Groups are compared by these.
_TABLES = {
    "Scores": (
        *("error", "log_loss", "balanced_accuracy", "auc", "f1", "average_precision"),
        *("poisson_deviance", "tweedie_deviance", "actual_to_expected", "pinball_loss"),
        *("rmse", "mae", "r2"),
    ),
    "Decisions": ("cost", "precision", "recall"),
    "Review": ("reviewed", "kept_error", "kept_cost"),
}
_PERCENTAGES = {"error", "balanced_accuracy", "precision", "reviewed", "kept_error", *RATES}
_IN_TARGET_UNITS = {"rmse", "mae", "poisson_deviance", "tweedie_deviance", "pinball_loss"}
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
    """Write a measure with any standard error, such as "12.3 ±1.2", or a dash if it is unknown."""
    value = score.get(f"{prefix}{measure}")
    if value is None:
        return "-"
    error = score[f"{prefix}{measure}_se"]
    text = format_value(measure, value)
    if not error:  # One row, or rows that all agree, show no spread. That is not certainty.
        return text
    return f"{text} ±{format_value(measure, error, like=value)}"


def format_value(measure: str, value: float, like: float | None = None) -> str:
    """Write a measure's value, to as many places as suit it or the value `like`."""
    if measure in _PERCENTAGES:
        return f"{100 * value:.1f}"
    size = value if like is None else like
    places = 3
    if measure in _IN_TARGET_UNITS and size > 0:
        for_four_digits = 3 - math.floor(math.log10(size))
        places = min(max(for_four_digits, 0), _MAX_PLACES)
    return f"{value:,.{places}f}"
