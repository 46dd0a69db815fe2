"""The members and combiners that a picture shows, and what they answer across it."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np

from votary.ensemble.decisions import DecisionRule, Policy
from votary.ensemble.ensemble import CHUNK_ROWS, Ensemble
from votary.evaluation.formatting import find_score
from votary.evaluation.scorer import member_rule
from votary.report.model_tables import score_text
from votary.report.validation import row_weights
from votary.schema import Values
from votary.store import Score, StoredModel
from votary.support.arrays import Floats, Integers

# The cells along an axis. An averaged grid is coarser, since each of its cells costs
# `AVERAGED_ROWS` predictions, and a mean has few sharp edges.
MIN_GRID_CELLS = 16
MAX_GRID_CELLS = 220
MAX_AVERAGED_CELLS = 50

AVERAGED_ROWS = 30
TIMED_ROWS = 128  # Scored to learn how fast a model is.
SECONDS_PER_PLOT = 8  # For the answers in one picture. A slow model gets a coarser grid.

# A panel's subtitle gives the first of these measures that the model has.
_SUBTITLE_MEASURES = {"cost": "cost", "error": "error", "rmse": "RMSE"}


@dataclass(frozen=True)
class Predictor:
    """A member or a combiner whose answers a panel shows."""

    name: str
    kind: Literal["member", "combiner"]

    def score(self, model: StoredModel) -> Score | None:
        """Return its line of the leaderboard. A combiner newer than the model has none."""
        return find_score(model.record["leaderboard"], self.kind, self.name)

    def title(self, model: StoredModel) -> str:
        """Return its name, marked if it is a member or the default combiner."""
        if self.kind == "member":
            return f"{self.name} (member)"
        is_default = self.name == model.ensemble.default_combiner
        return f"{self.name} (default)" if is_default else self.name

    def subtitle(self, model: StoredModel) -> str:
        """Return its figures from the leaderboard, and the rows that they come from."""
        score = self.score(model)
        if score is None:
            return "not on the leaderboard"
        measure = next(measure for measure in _SUBTITLE_MEASURES if measure in score)
        text = f"validation {_SUBTITLE_MEASURES[measure]} {score_text(score, measure)}"
        if "test" in model.record["rows"]:
            text += f", test {score_text(score, measure, 'test_')}"
        return text


def background(model: StoredModel, axes: int) -> Values:
    """Return the real rows that a picture averages over, which fill in the columns off its axes.

    The rows are spread evenly from the lowest answer to the highest, by weight, so that a few
    stand for the whole sample. With an exposure they are spread by rate, and each stands for an
    equal share of the exposure.
    """
    schema = model.ensemble.schema
    if axes == len(schema.columns):
        return model.sample[:1]
    answers = model.ensemble.validation.opinions[: len(model.sample)].mean(axis=1)
    weights = row_weights(model)[: len(model.sample)]
    exposures = schema.exposures(model.sample)
    if exposures is None:
        return model.sample[_evenly_spread(answers, weights)]
    rows = model.sample[_evenly_spread(answers / exposures[:, None], weights * exposures)]
    rows.numbers[:, schema.exposure_place] = np.average(exposures, weights=weights)
    return rows


def _evenly_spread(answers: Floats, weights: Floats) -> Integers:
    """Return the rows at even steps of weight, from the lowest answer to the highest."""
    count = min(AVERAGED_ROWS, len(answers))
    order = np.lexsort((answers.max(axis=1), answers.argmax(axis=1)))
    cumulative_weights = weights[order].cumsum()
    quantiles = (np.arange(count) + 0.5) / count
    ranks = cumulative_weights.searchsorted(quantiles * cumulative_weights[-1])
    return np.asarray(order[ranks])


def mean_outputs(
    model: StoredModel, predictors: Sequence[Predictor], places: Sequence[int], points: Floats
) -> Floats:
    """Return the mean outputs when the columns at `places` are set to each point in turn.

    This is partial dependence. The result is shaped (predictors, points, outputs).
    """
    return np.asarray(_outputs_by_point(model, predictors, places, points).mean(axis=2))


def _outputs_by_point(
    model: StoredModel, predictors: Sequence[Predictor], places: Sequence[int], points: Floats
) -> Floats:
    """Return the background rows' outputs, shaped (predictors, points, rows, outputs)."""
    rows = background(model, len(places))
    values = rows[np.tile(np.arange(len(rows)), len(points))]
    values.numbers[:, places] = np.repeat(points, len(rows), axis=0)
    outputs = _outputs(model.ensemble, predictors, values)
    return outputs.reshape(len(predictors), len(points), len(rows), -1)


def predict_grid(
    model: StoredModel, predictors: Sequence[Predictor], cells: Mapping[int, Floats]
) -> Floats:
    """Return each predictor's answers where some columns take the given values.

    `cells` maps a column's place to its values. The result is (predictors, rows, 2): the
    predicted value or class index, then the probability of that class.
    """
    places = list(cells)
    grid = np.column_stack(list(cells.values()))
    points, point_of_row = np.unique(grid, axis=0, return_inverse=True)
    # Scoring all the points at once could take gigabytes.
    chunk_size = 4 * CHUNK_ROWS // len(background(model, len(places)))
    chunks = []
    for start in range(0, len(points), chunk_size):
        by_point = _outputs_by_point(model, predictors, places, points[start : start + chunk_size])
        pairs = zip(predictors, by_point, strict=True)
        chunks.append([_decide(model.ensemble, predictor, outputs) for predictor, outputs in pairs])
    answers = np.concatenate(chunks, axis=1)
    return answers[:, point_of_row]


def grid_resolution(model: StoredModel, predictors: Sequence[Predictor], planes: int) -> int:
    """Return how many cells along each axis can be scored in time, for so many planes."""
    rows = model.sample[np.arange(TIMED_ROWS) % len(model.sample)]
    _outputs(model.ensemble, predictors, rows[:1])  # Compiling a kernel must not be timed.
    started = time.thread_time()
    _outputs(model.ensemble, predictors, rows)
    seconds_a_row = max(time.thread_time() - started, 1e-6) / len(rows)
    averaged_rows = len(background(model, axes=2))
    cells_in_a_plane = SECONDS_PER_PLOT / planes / averaged_rows / seconds_a_row
    most = MAX_GRID_CELLS if averaged_rows == 1 else MAX_AVERAGED_CELLS
    return int(np.clip(cells_in_a_plane**0.5, MIN_GRID_CELLS, most))


def _outputs(ensemble: Ensemble, predictors: Sequence[Predictor], values: Values) -> Floats:
    """Return each predictor's outputs, shaped (predictors, rows, outputs)."""
    opinions = ensemble.opinions(values)
    members = list(ensemble.pipelines)
    outputs = []
    for predictor in predictors:
        if predictor.kind == "member":
            own = opinions[:, members.index(predictor.name)]
            outputs.append(_rule_of(ensemble, predictor.name).calibrated(own))
        else:
            outputs.append(ensemble.combiner(predictor.name).combine(opinions))
    return np.array(outputs)


def _decide(ensemble: Ensemble, predictor: Predictor, outputs: Floats) -> Floats:
    """Return each point's prediction beside its mean probability, which is 1 for a regression.

    `outputs` is (points, rows, outputs). A point gets the class that most of its rows are given:
    under costs, the mean of their probabilities would often be flagged where few of the rows are.
    Members heed costs or a cut as combiners do, which is how the leaderboard scores them.
    """
    points, rows, classes = outputs.shape
    means = outputs.mean(axis=1)
    if not ensemble.schema.target.classes:
        return np.column_stack([means[:, 0], np.ones(points)])
    by_row = outputs.reshape(-1, classes)
    if predictor.kind == "combiner":
        choices = ensemble.choose(by_row, predictor.name)
    else:
        policy = ensemble.policy or Policy()
        choices = policy.choose(by_row, _rule_of(ensemble, predictor.name).cut)
    counts = (choices.reshape(points, rows, 1) == np.arange(classes)).sum(axis=1)
    decided = counts.argmax(axis=1)
    return np.column_stack([decided, means[np.arange(points), decided]])


@lru_cache(maxsize=32)
def _rule_of(ensemble: Ensemble, member: str) -> DecisionRule:
    """Return a member's rule, which is fitted once for all the chunks of all its pictures."""
    return member_rule(ensemble, list(ensemble.pipelines).index(member))
