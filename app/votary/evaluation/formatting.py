"""How the leaderboard's measures are written for people."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

FLAG_EVERYONE, FLAG_NO_ONE = "flag everyone", "flag no one"  # The baselines of a model with costs.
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


def find_score(scores: Iterable[dict[str, Any]], kind: str, name: str) -> dict[str, Any] | None:
    return next((score for score in scores if (score["kind"], score["name"]) == (kind, name)), None)


def measures_in(score: Mapping[str, Any]) -> list[str]:
    return [measure for measure in HEADINGS if measure in score]


def score_tables(
    score: Mapping[str, Any], rows: Mapping[str, int]
) -> Iterator[tuple[str, list[str], str]]:
    """A leaderboard is too wide for one table. Yield each part's title, measures and prefix."""
    for role, prefix in (("validation", ""), ("test", "test_")):
        for name, wanted in _TABLES.items():
            measures = [measure for measure in wanted if measure in score]
            if role in rows and measures:
                yield f"{name} on {rows[role]:,} {role} rows", measures, prefix


def format_score(score: Mapping[str, Any], measure: str, prefix: str = "") -> str:
    """A measure with its standard error, such as "12.3 ±1.2"."""
    value, error = score[f"{prefix}{measure}"], score[f"{prefix}{measure}_se"]
    if value is None:
        return "-"
    if measure in _PERCENTAGES:
        return f"{100 * value:.1f} ±{100 * error:.1f}"
    places = 3
    if measure in _IN_TARGET_UNITS and value > 0:
        places = min(max(3 - math.floor(math.log10(value)), 0), 12)
    return f"{value:,.{places}f} ±{error:,.{places}f}"
