"""The members and combiners that a picture shows, and what they answer across it."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from votary.ensemble.ensemble import CHUNK_ROWS, Ensemble
from votary.evaluation.formatting import find_score
from votary.report.model_tables import score_text
from votary.report.validation import row_weights
from votary.schema import Values
from votary.store import Score, StoredModel
from votary.support.arrays import Floats

MAX_GRID_CELLS, MIN_GRID_CELLS = 220, 16  # Cells along an axis.
AVERAGED_ROWS = 30
MAX_AVERAGED_CELLS = 50  # Each costs that many predictions, and a mean has few sharp edges.
SECONDS_PER_PLOT = 8  # For the answers in one picture. A slow model gets a coarser grid.

_IN_TITLES = {"cost": "cost", "error": "error", "rmse": "RMSE"}  # The first that a model has.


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

    def subtitle(self, model: StoredModel) -> str:
        """The leaderboard's figures, and the rows that they come from."""
        if (score := self.score(model)) is None:
            return "not on the leaderboard"
        measure = next(measure for measure in _IN_TITLES if measure in score)
        text = f"validation {_IN_TITLES[measure]} {score_text(score, measure)}"
        if "test" in model.record["rows"]:
            text += f", test {score_text(score, measure, 'test_')}"
        return text


def background(model: StoredModel, axes: int) -> Values:
    """The real rows that a picture averages over, which fill in the columns off its axes.

    They are spread evenly from the lowest answer to the highest, by weight, so that a few
    stand for them all.
    """
    if axes == len(model.ensemble.schema.columns):
        return model.sample[:1]
    count = min(AVERAGED_ROWS, len(model.sample))
    answers = model.ensemble.validation.opinions[: len(model.sample)].mean(axis=1)
    order = np.lexsort((answers.max(axis=1), answers.argmax(axis=1)))
    reached = row_weights(model)[order].cumsum()
    return model.sample[order[reached.searchsorted((np.arange(count) + 0.5) / count * reached[-1])]]


def mean_outputs(
    model: StoredModel, predictors: Sequence[Predictor], places: Sequence[int], points: Floats
) -> Floats:
    """Partial dependence: the mean output when the columns at `places` are set to each point.

    The result is (predictors, points, outputs).
    """
    ensemble, rows = model.ensemble, background(model, len(places))
    values = rows[np.tile(np.arange(len(rows)), len(points))]
    values.numbers[:, places] = np.repeat(points, len(rows), axis=0)
    outputs = _outputs(ensemble, predictors, values)
    return np.asarray(outputs.reshape(len(predictors), len(points), len(rows), -1).mean(axis=2))


def predict_grid(
    model: StoredModel, predictors: Sequence[Predictor], cells: Mapping[int, Floats]
) -> Floats:
    """The answers where some columns take the given values.

    `cells` maps a column's place to its values. The result is (predictors, rows, 2): the
    predicted value or class index, then the probability of that class.
    """
    points, inverse = np.unique(np.column_stack(list(cells.values())), axis=0, return_inverse=True)
    size = 4 * CHUNK_ROWS // len(background(model, len(cells)))  # All at once could take gigabytes.
    parts = []
    for start in range(0, len(points), size):
        means = mean_outputs(model, predictors, list(cells), points[start : start + size])
        parts.append(list(map(partial(_decide, model.ensemble), predictors, means)))
    return np.concatenate(parts, axis=1)[:, inverse]


def grid_resolution(model: StoredModel, predictors: Sequence[Predictor], planes: int) -> int:
    """Cells along each axis, for so many planes."""
    rows = model.sample[np.arange(128) % len(model.sample)]
    _outputs(model.ensemble, predictors, rows[:1])  # Compiles whatever has not been.
    started = time.thread_time()
    _outputs(model.ensemble, predictors, rows)
    seconds_a_row = max(time.thread_time() - started, 1e-6) / len(rows)
    averaged = len(background(model, axes=2))
    affordable = (SECONDS_PER_PLOT / planes / averaged / seconds_a_row) ** 0.5
    most = MAX_GRID_CELLS if averaged == 1 else MAX_AVERAGED_CELLS
    return int(np.clip(affordable, MIN_GRID_CELLS, most))


def _outputs(ensemble: Ensemble, predictors: Sequence[Predictor], values: Values) -> Floats:
    opinions, members = ensemble.opinions(values), list(ensemble.pipelines)
    return np.array(
        [
            opinions[:, members.index(one.name)]
            if one.kind == "member"
            else ensemble.combiner(one.name).combine(opinions)
            for one in predictors
        ]
    )


def _decide(ensemble: Ensemble, predictor: Predictor, outputs: Floats) -> Floats:
    """As the service does: a member votes for its likeliest class, and a combiner heeds costs."""
    if not ensemble.schema.target.classes:
        return np.column_stack([outputs[:, 0], np.ones(len(outputs))])
    decided = outputs.argmax(axis=1) if predictor.kind == "member" else ensemble.choose(outputs)
    return np.column_stack([decided, outputs[np.arange(len(decided)), decided]])
