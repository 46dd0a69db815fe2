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
    "poisson_deviance": "Poisson deviance scores expected counts or amounts, and allows a larger "
    "miss where more is expected. Lower is better, and 0 is perfect.",
    "tweedie_deviance": "Tweedie deviance, of power 1.5, scores expected amounts that are often 0 "
    "and sometimes large. Lower is better, and 0 is perfect.",
    "actual_to_expected": "Actual over expected is the total of the targets over the total of the "
    "predictions; 1 is right.",
    "pinball_loss": "Pinball loss scores the quantiles, in the target's units. Lower is better.",
    "r2": "R² is the share of the target's variance that is explained; 1 is perfect.",
    "cost": "Cost is what the mistakes cost, over the number of rows.",
    "precision": "Precision is the share of flags that are right.",
    "recall": "Recall is the share that is caught, of the rows that should be flagged.",
    "reviewed": "Reviewed rows go to a person, and kept rows are the rest.",
}


MAX_RANKED = 30
_MAX_DECIMAL_PLACES = 12


@dataclass(frozen=True)
class TableCell:
    """One cell of a table: a text, or a bar or a range that is drawn."""

    text: str = ""
    note: str = ""  # Fainter, after the text.
    shade: float = 0  # From 0 to 1.
    tone: Literal["plain", "right", "wrong"] = "plain"
    # Drawn in place of text, as shares of the cell's width: a bar's length, or a range's ends.
    bar: float | None = None
    range: tuple[float, float] | None = None


@dataclass(frozen=True)
class TableRow:
    """One named row of a table. A marked row is highlighted."""

    name: str
    cells: list[TableCell]
    note: str = ""
    marked: bool = False


@dataclass(frozen=True)
class ReportTable:
    """A table of the report, as `templates/parts.html` renders it."""

    headings: list[str]  # The first is over the rows' names.
    rows: list[TableRow]
    title: str = ""
    notes: list[str] = field(default_factory=list)


def percent(share: float, places: int = 1) -> str:
    """Write a share in per cent, without the sign."""
    return f"{100 * share:.{places}f}"


def best(model: StoredModel, kind: str) -> Score:
    """Return the leaderboard's best line of one kind: member, combiner or baseline."""
    return next(score for score in model.record["leaderboard"] if score["kind"] == kind)


def default_score(model: StoredModel) -> Score:
    """Return the leaderboard's line for the default combiner."""
    score = find_score(model.record["leaderboard"], "combiner", model.ensemble.default_combiner)
    assert score is not None
    return score


def score_cell(score: Score, measure: str, prefix: str = "") -> TableCell:
    """Make a cell of one measure, with its standard error as the note."""
    value, _, error = format_score(score, measure, prefix).partition(" ")
    return TableCell(value, error)


def leaderboards(model: StoredModel) -> list[ReportTable]:
    """Make the leaderboard's tables, one for each group of measures."""
    tables = score_tables(default_score(model), model.record["rows"])
    return [_leaderboard(model, title, measures, prefix) for title, measures, prefix in tables]


def _leaderboard(model: StoredModel, title: str, measures: list[str], prefix: str) -> ReportTable:
    """Make one table of scores. Its last column draws the main measure's range."""
    scores = model.record["leaderboard"]
    default = default_score(model)
    metric = metric_of(model.ensemble.schema.target).name
    main_measure = next(name for name in (metric, "cost", "kept_error") if name in measures)

    rows = []
    for score, range_cell in zip(scores, _ranges(scores, prefix + main_measure), strict=True):
        cells = [score_cell(score, measure, prefix) for measure in measures]
        is_default = score is default
        if is_default:
            note = "default"
        elif score["kind"] == "baseline":
            note = ""  # A baseline's name already says what it is.
        else:
            note = score["kind"]
        rows.append(TableRow(score["name"], [*cells, range_cell], note, marked=is_default))

    headings = [HEADINGS[measure] for measure in measures]
    notes = []
    if not prefix:  # The test rows' table has the same measures, which are explained once.
        meanings = [MEANINGS[measure] for measure in measures if measure in MEANINGS]
        notes.append(" ".join(meanings))
    return ReportTable(["", *headings, f"{HEADINGS[main_measure]} range"], rows, title, notes)


def _ranges(scores: list[Score], key: str) -> list[TableCell]:
    """Make cells that span one standard error either side of each score, on a shared scale."""
    values = np.array([score[key] for score in scores], dtype=float)
    errors = np.array([score[f"{key}_se"] for score in scores], dtype=float)
    ends = np.column_stack([values - errors, values + errors])  # NaN where there is no score.
    if not np.isnan(ends).all():
        lowest = np.nanmin(ends)
        span = np.nanmax(ends) - lowest
        ends = (ends - lowest) / (span or 1)
    return [TableCell() if np.isnan(low) else TableCell(range=(low, high)) for low, high in ends]


def weights(model: StoredModel) -> ReportTable:
    """Make the table of each member's weight in each combiner."""
    ensemble = model.ensemble
    rows = []
    for name, member_weights in ensemble.combiners.weights().items():
        if member_weights is None:
            cells = [TableCell("-")] * len(ensemble.pipelines)
        else:
            cells = [TableCell(percent(weight), shade=weight) for weight in member_weights]
        is_default = name == ensemble.default_combiner
        rows.append(TableRow(name, cells, note=COMBINERS[name].description, marked=is_default))
    return ReportTable(["", *ensemble.pipelines], rows)


def score_text(score: Score, measure: str, prefix: str = "") -> str:
    """Write one measure with its unit, rounded as the leaderboard rounds it."""
    unit = "\N{NO-BREAK SPACE}%" if HEADINGS[measure].endswith("%") else ""
    return score_cell(score, measure, prefix).text + unit


def gain(model: StoredModel) -> ReportTable:
    """Make the table of what each column alone tells about the target."""
    heading = "Gain, bits" if model.ensemble.schema.target.classes else "Variance removed"
    return bars(model.record["ranking"], "gain", heading, MAX_RANKED)


def bars(ranked: Sequence[dict[str, Any]], key: str, heading: str, most: int) -> ReportTable:
    """Make a table of the first few ranked columns, each with its figure and a bar."""
    largest = ranked[0][key] or 1
    magnitude = math.floor(math.log10(abs(largest)))
    places = min(max(2 - magnitude, 0), _MAX_DECIMAL_PLACES)  # Three digits of the largest.
    rows = []
    for column in ranked[:most]:
        amount = column[key]
        text = f"{amount:,.{places}f}"
        if amount > 0 and not round(amount, places):  # A 0 would say that it counts for nothing.
            text = f"under {10**-places:.{places}f}"
        cells = [TableCell(text), TableCell(bar=amount / largest)]
        rows.append(TableRow(column["name"], cells))
    notes = []
    if len(rows) < len(ranked):
        notes.append(f"The first {len(rows)} of {len(ranked):,} columns.")
    return ReportTable(["", heading, ""], rows, notes=notes)
