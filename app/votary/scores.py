"""How the leaderboard's measures are written for people."""

import math
from collections.abc import Mapping
from typing import Any

HEADINGS = {
    "error": "Error %",
    "log_loss": "Log loss",
    "balanced_accuracy": "Bal. acc. %",
    "auc": "AUC",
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
DECISION_MEASURES = ("cost", "precision", "recall", "reviewed", "kept_error", "kept_cost")
_PERCENTAGES = {"error", "balanced_accuracy", "precision", "recall", "reviewed", "kept_error"}
_IN_TARGET_UNITS = {"rmse", "mae"}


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
