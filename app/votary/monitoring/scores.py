"""Scores on rows whose outcomes are known, and whether they fall short of validation's."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from votary.ensemble.decisions import fit_rule
from votary.ensemble.ensemble import Ensemble
from votary.evaluation.measures import MEASURES, Estimate, mean_of
from votary.store import Score
from votary.support.arrays import Floats, Integers

MIN_ROWS_FOR_VERDICT = 30  # With fewer rows, the standard error is itself mostly noise.
STANDARD_ERRORS = 2.5  # How far a loss must rise to be beyond noise.

# These judge the class that was chosen, which costs may move away from the most probable.
_DECISION_MEASURES = ("error", "balanced_accuracy")


def measure(
    outputs: Floats, choices: Integers, truth: NDArray[Any], costs: Floats | None
) -> dict[str, Estimate | None]:
    """None for a measure that these rows do not allow: an AUC, for one, needs two classes."""
    width = outputs.shape[1]
    certain = np.eye(width)[choices]
    estimates = {
        name: function(certain if name in _DECISION_MEASURES else outputs, truth)
        for name, function in MEASURES["classification" if width > 1 else "regression"].items()
    }
    if costs is not None:
        estimates["cost"] = mean_of((choices != truth) * costs[truth])
    return estimates


def as_score(estimates: Mapping[str, Estimate | None]) -> Score:
    score: Score = {}
    for name, estimate in estimates.items():
        score[name] = estimate and float(estimate.value)
        score[f"{name}_se"] = estimate and estimate.standard_error()
    return score


def loss_name(ensemble: Ensemble) -> str:
    """The measure by which a model is judged."""
    if ensemble.policy and ensemble.policy.costs is not None:
        return "cost"
    return "log_loss" if ensemble.schema.target.classes else "rmse"


def leaderboards(
    ensemble: Ensemble, opinions: Floats, truth: NDArray[Any], parts: list[slice]
) -> list[list[Score]]:
    """For each part of the rows, a line for every combiner and member, best first."""
    boards: list[list[Score]] = [[] for _ in parts]
    costs = ensemble.policy.costs if ensemble.policy else None
    for kind, name, outputs in _answers(ensemble, opinions):
        choices = ensemble.choose(outputs)
        for board, rows in zip(boards, parts, strict=True):
            estimates = measure(outputs[rows], choices[rows], truth[rows], costs)
            board.append({"name": name, "kind": kind} | as_score(estimates))
    loss = loss_name(ensemble)
    return [sorted(board, key=lambda score: score[loss]) for board in boards]


def is_worse(live: Score, rows: int, promised: Score, validation_rows: int, loss: str) -> bool:
    """Both scores are noisy. Validation's own standard error is too small just when its score was
    lucky, as it then met few of the worst rows, so the live rows' spread is its floor.
    """
    if rows < MIN_ROWS_FOR_VERDICT:
        return False
    live_error = live[f"{loss}_se"]
    floor = live_error * math.sqrt(rows / validation_rows)
    noise = math.hypot(live_error, max(promised[f"{loss}_se"], floor))
    return bool(live[loss] - promised[loss] > STANDARD_ERRORS * noise + 1e-9 * promised[loss])


def _answers(ensemble: Ensemble, opinions: Floats) -> Iterator[tuple[str, str, Floats]]:
    for name, combiner in ensemble.combiners.items():
        yield "combiner", name, combiner.combine(opinions)
    policy, seen = ensemble.policy, ensemble.validation
    for index, name in enumerate(ensemble.pipelines):
        outputs = opinions[:, index]
        if policy is not None:  # Calibrated, as on the leaderboard of training.
            outputs = fit_rule(policy, seen.opinions[:, index], seen.targets).calibrated(outputs)
        yield "member", name, outputs
