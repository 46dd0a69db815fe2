"""The report's tables about the model: its scores and its weights."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from votary.ensemble.combiners import COMBINERS
from votary.evaluation.formatting import HEADINGS, find_score, format_score, score_tables
from votary.evaluation.metrics import metric_of
from votary.report.glossary import MEANINGS
from votary.store import Score, StoredModel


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
