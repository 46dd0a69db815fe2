"""Scores on rows whose outcomes are known, and whether they fall short of validation's."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from votary.ensemble.decisions import Policy, fit_rule
from votary.ensemble.ensemble import Ensemble
from votary.evaluation.measures import Estimate, mean_of
from votary.evaluation.metrics import Metric, as_loss, as_score, estimate_all, metric_of
from votary.monitoring.outcomes import Outcomes
from votary.store import Score
from votary.support.arrays import Booleans, Floats, Integers

MIN_ROWS_FOR_VERDICT = 30  # With fewer rows, the standard error is itself mostly noise.
STANDARD_ERRORS = 2.5  # How far a loss must rise to be beyond noise.


class Answers(NamedTuple):
    """What one line of a leaderboard says of some rows."""

    kind: str
    name: str
    outputs: Floats
    review: Booleans | None


@dataclass(frozen=True, eq=False)
class Criterion:
    """What a model is judged by: its costs, or else its metric."""

    metric: Metric
    costs: Floats | None

    @classmethod
    def of(cls, ensemble: Ensemble) -> "Criterion":
        costs = ensemble.policy.costs if ensemble.policy else None
        return cls(metric_of(ensemble.schema.target), costs)

    @property
    def name(self) -> str:
        return self.metric.name if self.costs is None else "cost"

    def measure(
        self, outputs: Floats, choices: Integers, outcomes: Outcomes
    ) -> dict[str, Estimate | None]:
        """None for a measure that these rows do not allow: an AUC, for one, needs two classes."""
        targets, weights = outcomes.targets, outcomes.weights
        if outputs.shape[1] > 1 and targets.max() == outputs.shape[1]:
            outputs = np.pad(outputs, [(0, 0), (0, 1)])  # A new class, which is given no chance.
        estimates = estimate_all(self.metric, outputs, targets, weights, choices)
        if self.costs is not None:
            estimates["cost"] = mean_of(self.paid(choices, targets), weights)
        return estimates

    def gain(self, one: Estimate, other: Estimate) -> Estimate:
        """By how much the one is better than the other, on the same rows."""
        return self.metric.gain(one, other) if self.costs is None else other - one

    def paid(self, choices: Integers, targets: Integers) -> Floats:
        """What each row's mistake costs. Missing a new class costs the least."""
        prices = 1.0 if self.costs is None else np.append(self.costs, self.costs.min())[targets]
        return np.where(choices != targets, prices, 0.0)


def leaderboards(
    ensemble: Ensemble, opinions: Floats, outcomes: Outcomes, parts: list[slice]
) -> list[list[Score]]:
    """For each part of the rows, a line for every combiner and member, best first."""
    boards: list[list[Score]] = [[] for _ in parts]
    criterion = Criterion.of(ensemble)
    for kind, name, outputs, _ in answers(ensemble, opinions):
        choices = ensemble.choose(outputs)
        for board, rows in zip(boards, parts, strict=True):
            estimates = criterion.measure(outputs[rows], choices[rows], outcomes[rows])
            board.append({"name": name, "kind": kind} | as_score(estimates))
    return [best_first(board, criterion.name) for board in boards]


def best_first(scores: list[Score], measure: str) -> list[Score]:
    return sorted(scores, key=lambda score: as_loss(measure, score[measure]))


def is_worse(live: Score, rows: int, promised: Score, validation_rows: int, measure: str) -> bool:
    """Both scores are noisy. Validation's own standard error is too small just when its score was
    lucky, as it then met few of the worst rows, so the live rows' spread is its floor.
    """
    if rows < MIN_ROWS_FOR_VERDICT or None in (live[measure], promised[measure]):
        return False
    live_error = live[f"{measure}_se"]
    floor = live_error * math.sqrt(rows / validation_rows)
    noise = math.hypot(live_error, max(promised[f"{measure}_se"], floor))
    rise = as_loss(measure, live[measure]) - as_loss(measure, promised[measure])
    return bool(rise > STANDARD_ERRORS * noise + 1e-9 * promised[measure])


def answers(ensemble: Ensemble, opinions: Floats) -> Iterator[Answers]:
    """Those of every combiner and member."""
    policy, seen = ensemble.policy or Policy(), ensemble.validation
    for name, combiner in ensemble.combiners.items():
        outputs, rule = combiner.combine(opinions), ensemble.combiners.rules.get(name)
        yield Answers("combiner", name, outputs, rule.review(policy, outputs) if rule else None)
    for index, name in enumerate(ensemble.pipelines):  # Calibrated, as on training's leaderboard.
        rule = fit_rule(policy, seen.opinions[:, index], seen.targets, seen.weights)
        outputs = rule.calibrated(opinions[:, index])
        yield Answers("member", name, outputs, rule.review(policy, outputs))
