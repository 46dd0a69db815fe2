"""The members and combiners that a picture shows, and what they answer across it."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from votary.ensemble.ensemble import CHUNK_ROWS, Ensemble
from votary.ensemble.prediction import Opinion
from votary.evaluation.formatting import find_score
from votary.report.model_tables import error_text
from votary.schema import Values
from votary.store import Score, StoredModel
from votary.support.arrays import Floats, Integers

MAX_GRID_CELLS, MIN_GRID_CELLS = 220, 40  # Cells along an axis.
SECONDS_PER_PLOT = 8  # For the answers in one picture. A slow model gets a coarser grid.


@dataclass(frozen=True)
class Predictor:
    name: str
    kind: Literal["member", "combiner"]

    def score(self, model: StoredModel) -> Score | None:
        """None for a combiner that is newer than the model."""
        return find_score(model.record["leaderboard"], self.kind, self.name)

    def title(self, model: StoredModel) -> str:
        if self.kind == "member":
            return f"{self.name} (member)"
        is_default = self.name == model.ensemble.default_combiner
        return f"{self.name} (default)" if is_default else self.name

    def error(self, model: StoredModel) -> str:
        """The leaderboard's figures, and the rows that they come from."""
        if (score := self.score(model)) is None:
            return "not on the leaderboard"
        test = f", test {error_text(score, 'test_')}" if "test" in model.record["rows"] else ""
        return f"validation {'error' if 'error' in score else 'RMSE'} {error_text(score)}{test}"


def predict_grid(
    ensemble: Ensemble, predictors: Sequence[Predictor], cells: Mapping[int, Floats]
) -> Floats:
    """The answers where some columns take the given values, and the rest typical ones.

    `cells` maps a column's place to its values. The result is (predictors, rows, 2): the
    predicted value or class index, then the probability of that class.
    """
    points, inverse = np.unique(np.column_stack(list(cells.values())), axis=0, return_inverse=True)
    typical = ensemble.schema.typical()
    parts = []
    for start in range(0, len(points), 4 * CHUNK_ROWS):  # All at once could take gigabytes.
        chunk = points[start : start + 4 * CHUNK_ROWS]
        values = typical[np.zeros(len(chunk), np.int64)]
        values.numbers[:, list(cells)] = chunk
        parts.append([_summary(ensemble, said) for said in _predict(ensemble, predictors, values)])
    return np.concatenate(parts, axis=1)[:, inverse]


def grid_resolution(model: StoredModel, predictors: Sequence[Predictor], planes: int) -> int:
    """Cells along each axis, for so many planes."""
    rows = model.sample[np.arange(128) % len(model.sample)]
    _predict(model.ensemble, predictors, rows[:1])  # Compiles whatever has not been.
    started = time.thread_time()
    _predict(model.ensemble, predictors, rows)
    seconds_a_row = max(time.thread_time() - started, 1e-6) / len(rows)
    return int(
        np.clip((SECONDS_PER_PLOT / planes / seconds_a_row) ** 0.5, MIN_GRID_CELLS, MAX_GRID_CELLS)
    )


def class_indices(ensemble: Ensemble, opinion: Opinion) -> Integers:
    """The classes that were decided on, which under costs need not be the most probable."""
    places = {label: place for place, label in enumerate(ensemble.schema.target.classes)}
    return np.array([places[label] for label in opinion.predictions.tolist()])


def _predict(ensemble: Ensemble, predictors: Sequence[Predictor], values: Values) -> list[Opinion]:
    """By the way that a request goes, so that a picture cannot differ from the service."""
    opinions = ensemble.opinions(values)
    members = ensemble.by_member(opinions)
    return [
        members[one.name] if one.kind == "member" else ensemble.combine(opinions, one.name)
        for one in predictors
    ]


def _summary(ensemble: Ensemble, opinion: Opinion) -> Floats:
    if opinion.probabilities is None:
        return np.column_stack([opinion.predictions, np.ones(len(opinion.predictions))])
    decided = class_indices(ensemble, opinion)
    return np.column_stack([decided, opinion.probabilities[np.arange(len(decided)), decided]])
