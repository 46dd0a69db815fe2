"""The report's tables about the model: its scores, its weights and its columns."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from votary.ensemble.combiners import COMBINERS
from votary.evaluation.formatting import HEADINGS, format_score, score_tables
from votary.impurity.conditions import figure
from votary.store import Score, StoredModel

MOST_RANKED = 30


@dataclass(frozen=True)
class Cell:
    text: str = ""
    note: str = ""  # Fainter, after the text.
    shade: float = 0  # From 0 to 1.
    tone: Literal["plain", "right", "wrong"] = "plain"
    # Drawn in place of text, as shares of the cell's width: a bar's length, or a range's ends.
    bar: float | None = None
    range: tuple[float, float] | None = None


@dataclass(frozen=True)
class Row:
    name: str
    cells: list[Cell]
    note: str = ""
    marked: bool = False


@dataclass(frozen=True)
class Grid:
    headings: list[str]  # The first is over the rows' names.
    rows: list[Row]
    title: str = ""
    notes: list[str] = field(default_factory=list)


def percent(share: float, places: int = 1) -> str:
    return f"{100 * share:.{places}f}"


def loss_of(model: StoredModel) -> str:
    """The measure that the leaderboard is sorted by."""
    return "log_loss" if model.ensemble.schema.target.classes else "rmse"


def best(model: StoredModel, kind: str) -> Score:
    return next(score for score in model.record["leaderboard"] if score["kind"] == kind)


def default_score(model: StoredModel) -> Score:
    wanted = "combiner", model.ensemble.default_combiner
    return next(s for s in model.record["leaderboard"] if (s["kind"], s["name"]) == wanted)


def score_cell(score: Score, measure: str, prefix: str = "") -> Cell:
    value, _, error = format_score(score, measure, prefix).partition(" ")
    return Cell(value, error)


def leaderboards(model: StoredModel) -> list[Grid]:
    tables = score_tables(default_score(model), model.record["rows"])
    return [_leaderboard(model, *table) for table in tables]


def _leaderboard(model: StoredModel, title: str, measures: list[str], prefix: str) -> Grid:
    scores, default = model.record["leaderboard"], default_score(model)
    drawn = next(
        measure for measure in (loss_of(model), "cost", "kept_error") if measure in measures
    )
    rows = [
        Row(
            score["name"],
            [*(score_cell(score, measure, prefix) for measure in measures), spread],
            note="default" if score is default else score["kind"].removeprefix("baseline"),
            marked=score is default,
        )
        for score, spread in zip(scores, _ranges(scores, prefix + drawn), strict=True)
    ]
    headings = [HEADINGS[measure] for measure in measures]
    return Grid(["", *headings, f"{HEADINGS[drawn]} range"], rows, title)


def _ranges(scores: list[Score], key: str) -> list[Cell]:
    values, errors = (np.array([s[k] for s in scores], dtype=float) for k in (key, f"{key}_se"))
    ends = np.column_stack([values - errors, values + errors])  # NaN where there is no score.
    if not np.isnan(ends).all():
        ends = (ends - np.nanmin(ends)) / (np.nanmax(ends) - np.nanmin(ends) or 1)
    return [Cell() if np.isnan(low) else Cell(range=(low, high)) for low, high in ends]


def weights(model: StoredModel) -> Grid:
    ensemble = model.ensemble
    rows = [
        Row(
            name,
            [Cell("-")] * len(ensemble.seats)
            if fitted.weights is None
            else [Cell(percent(weight), shade=weight) for weight in fitted.weights],
            note=COMBINERS[name].description,
            marked=name == ensemble.default_combiner,
        )
        for name, fitted in ensemble.combiners.items()
    ]
    return Grid(["", *ensemble.seats], rows)


def ranking(model: StoredModel) -> Grid:
    ranked = model.record["ranking"]
    top = ranked[0]["gain"] or 1
    has_classes = bool(model.ensemble.schema.target.classes)
    rows = [
        Row(entry["name"], [Cell(_gain(entry["gain"], has_classes)), Cell(bar=entry["gain"] / top)])
        for entry in ranked[:MOST_RANKED]
    ]
    notes = [f"The first {len(rows)} of {len(ranked):,} columns."] if ranked[MOST_RANKED:] else []
    return Grid(["", "Gain, bits" if has_classes else "Variance removed", ""], rows, notes=notes)


def _gain(gain: float, in_bits: bool) -> str:
    return f"{gain:.3f}" if in_bits else figure(gain, 3)
