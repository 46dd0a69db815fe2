"""The members and combiners that a picture shows, and what they answer across it."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from votary.ensemble.ensemble import CHUNK_ROWS, Ensemble
from votary.ensemble.prediction import Opinion
from votary.evaluation.formatting import find_score, format_score
from votary.store import Score, StoredModel
from votary.support.arrays import Floats, Integers

FINE, COARSE = 220, 40  # Cells along an axis.
SECONDS = 8  # For the answers in one picture. A slow model gets a coarser grid.


@dataclass(frozen=True)
class Voice:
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


def error_text(score: Score, prefix: str = "") -> str:
    """A line's error or RMSE, rounded as the leaderboard rounds it."""
    measure, unit = ("error", "\N{NO-BREAK SPACE}%") if "error" in score else ("rmse", "")
    return format_score(score, measure, prefix).split()[0] + unit


def survey(ensemble: Ensemble, voices: Sequence[Voice], cells: Mapping[int, Floats]) -> Floats:
    """What voices answer where some columns take the given values, and the rest typical ones.

    `cells` maps a column's place to its values. The result is (voices, rows, 2): the predicted
    value or class index, then the probability of that class.
    """
    points, inverse = np.unique(np.column_stack(list(cells.values())), axis=0, return_inverse=True)
    typical = np.array([column.typical for column in ensemble.schema.columns], dtype=float)
    parts = []
    for start in range(0, len(points), 4 * CHUNK_ROWS):  # All at once could take gigabytes.
        chunk = points[start : start + 4 * CHUNK_ROWS]
        values = np.tile(typical, (len(chunk), 1))
        values[:, list(cells)] = chunk
        parts.append([_summary(ensemble, said) for said in _ask(ensemble, voices, values)])
    return np.concatenate(parts, axis=1)[:, inverse]


def resolution(model: StoredModel, voices: Sequence[Voice], planes: int) -> int:
    """Cells along each axis, for so many planes."""
    rows = np.resize(model.sample, (128, model.sample.shape[1]))
    _ask(model.ensemble, voices, rows[:1])  # Compiles whatever has not been.
    started = time.thread_time()
    _ask(model.ensemble, voices, rows)
    seconds_a_row = max(time.thread_time() - started, 1e-6) / len(rows)
    return int(np.clip((SECONDS / planes / seconds_a_row) ** 0.5, COARSE, FINE))


def class_indices(ensemble: Ensemble, opinion: Opinion) -> Integers:
    """The classes that were decided on, which under costs need not be the most probable."""
    places = {label: place for place, label in enumerate(ensemble.schema.target.classes)}
    return np.array([places[label] for label in opinion.predictions.tolist()])


def _ask(ensemble: Ensemble, voices: Sequence[Voice], values: Floats) -> list[Opinion]:
    """By the way that a request goes, so that a picture cannot differ from the service."""
    answer = ensemble.predict(values, detail={f"{voice.kind}s" for voice in voices})
    opinions = {"member": answer.members or {}, "combiner": answer.combiners or {}}
    return [opinions[voice.kind][voice.name] for voice in voices]


def _summary(ensemble: Ensemble, opinion: Opinion) -> Floats:
    if opinion.probabilities is None:
        return np.column_stack([opinion.predictions, np.ones(len(opinion.predictions))])
    decided = class_indices(ensemble, opinion)
    return np.column_stack([decided, opinion.probabilities[np.arange(len(decided)), decided]])
