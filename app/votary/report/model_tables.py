"""The report's tables about the model: its scores, its weights and its columns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from votary.ensemble.combiners import COMBINERS
from votary.evaluation.formatting import HEADINGS, find_score, format_score, score_tables
from votary.evaluation.metrics import metric_of
from votary.store import Score, StoredModel

# What each measure means, for a reader who has not met it.
MEANINGS = {
    "error": "Error is the share of rows given the wrong class.",
    "log_loss": "Log loss scores the probabilities themselves, and punishes a confident mistake "
    "most. Lower is better, and 0 is perfect.",
    "balanced_accuracy": "Balanced accuracy is the share of each class that is found, averaged "
    "over the classes. Higher is better.",
    "auc": "AUC is the chance that a row of a class is ranked above a row of another: 0.5 is a "
    "guess, and 1 is perfect.",
    "f1": "F1 is high when a class is both found and seldom claimed wrongly; 1 is perfect.",
    "average_precision": "Average precision is the share of flags that are right, averaged as "
    "the cut-off is lowered until a whole class is found; 1 is perfect.",
    "rmse": "RMSE is the size of a typical miss, in the target's units, with large misses "
    "counting most. Lower is better.",
    "mae": "MAE is the mean size of a miss, in the target's units. Lower is better.",
    "r2": "R² is the share of the target's variance that is explained; 1 is perfect.",
    "cost": "Cost is what the mistakes cost, over the number of rows.",
    "precision": "Precision is the share of flags that are right.",
    "recall": "Recall is the share that is caught, of the rows that should be flagged.",
    "reviewed": "Reviewed rows go to a person, and kept rows are the rest.",
}

MAX_RANKED = 30
MAX_IMPORTANT = 15  # Fewer, since they come before the leaderboard.


@dataclass(frozen=True)
class TableCell:
    text: str = ""
    note: str = ""  # Fainter, after the text.
    shade: float = 0  # From 0 to 1.
    tone: Literal["plain", "right", "wrong"] = "plain"
    # Drawn in place of text, as shares of the cell's width: a bar's length, or a range's ends.
    bar: float | None = None
    range: tuple[float, float] | None = None


@dataclass(frozen=True)
class TableRow:
    name: str
    cells: list[TableCell]
    note: str = ""
    marked: bool = False


@dataclass(frozen=True)
class ReportTable:
    headings: list[str]  # The first is over the rows' names.
    rows: list[TableRow]
    title: str = ""
    notes: list[str] = field(default_factory=list)


def percent(share: float, places: int = 1) -> str:
    return f"{100 * share:.{places}f}"


def best(model: StoredModel, kind: str) -> Score:
    return next(score for score in model.record["leaderboard"] if score["kind"] == kind)


def default_score(model: StoredModel) -> Score:
    score = find_score(model.record["leaderboard"], "combiner", model.ensemble.default_combiner)
    assert score is not None
    return score


def score_cell(score: Score, measure: str, prefix: str = "") -> TableCell:
    value, _, error = format_score(score, measure, prefix).partition(" ")
    return TableCell(value, error)


def leaderboards(model: StoredModel) -> list[ReportTable]:
    tables = score_tables(default_score(model), model.record["rows"])
    return [_leaderboard(model, *table) for table in tables]


def _leaderboard(model: StoredModel, title: str, measures: list[str], prefix: str) -> ReportTable:
    scores, default = model.record["leaderboard"], default_score(model)
    metric = metric_of(model.ensemble.schema.target).name
    drawn = next(measure for measure in (metric, "cost", "kept_error") if measure in measures)
    rows = [
        TableRow(
            score["name"],
            [*(score_cell(score, measure, prefix) for measure in measures), spread],
            note="default" if score is default else score["kind"].removeprefix("baseline"),
            marked=score is default,
        )
        for score, spread in zip(scores, _ranges(scores, prefix + drawn), strict=True)
    ]
    headings = [HEADINGS[measure] for measure in measures]
    notes = [] if prefix else [" ".join(MEANINGS[m] for m in measures if m in MEANINGS)]
    return ReportTable(["", *headings, f"{HEADINGS[drawn]} range"], rows, title, notes)


def _ranges(scores: list[Score], key: str) -> list[TableCell]:
    values, errors = (np.array([s[k] for s in scores], dtype=float) for k in (key, f"{key}_se"))
    ends = np.column_stack([values - errors, values + errors])  # NaN where there is no score.
    if not np.isnan(ends).all():
        ends = (ends - np.nanmin(ends)) / (np.nanmax(ends) - np.nanmin(ends) or 1)
    return [TableCell() if np.isnan(low) else TableCell(range=(low, high)) for low, high in ends]


def weights(model: StoredModel) -> ReportTable:
    ensemble = model.ensemble
    rows = [
        TableRow(
            name,
            [TableCell("-")] * len(ensemble.pipelines)
            if shares is None
            else [TableCell(percent(weight), shade=weight) for weight in shares],
            note=COMBINERS[name].description,
            marked=name == ensemble.default_combiner,
        )
        for name, shares in ensemble.combiners.weights().items()
    ]
    return ReportTable(["", *ensemble.pipelines], rows)


def score_text(score: Score, measure: str, prefix: str = "") -> str:
    """One of a line's measures, rounded as the leaderboard rounds it."""
    unit = "\N{NO-BREAK SPACE}%" if HEADINGS[measure].endswith("%") else ""
    return format_score(score, measure, prefix).split()[0] + unit


def importance(model: StoredModel) -> ReportTable | None:
    """None for a version that was stored without it."""
    if not (ranked := model.record.get("importance")):
        return None
    target = model.ensemble.schema.target
    loss = "log loss" if target.classes else metric_of(target).wording
    return _bars(ranked, "importance", f"Rise in {loss}", MAX_IMPORTANT)


def gain(model: StoredModel) -> ReportTable:
    heading = "Gain, bits" if model.ensemble.schema.target.classes else "Variance removed"
    return _bars(model.record["ranking"], "gain", heading, MAX_RANKED)


def _bars(ranked: Sequence[dict[str, Any]], key: str, heading: str, most: int) -> ReportTable:
    top = ranked[0][key] or 1
    places = min(max(2 - math.floor(math.log10(abs(top))), 0), 12)  # Three digits of the largest.
    rows = [
        TableRow(one["name"], [TableCell(f"{one[key]:,.{places}f}"), TableCell(bar=one[key] / top)])
        for one in ranked[:most]
    ]
    notes = [f"The first {len(rows)} of {len(ranked):,} columns."] if ranked[most:] else []
    return ReportTable(["", heading, ""], rows, notes=notes)
