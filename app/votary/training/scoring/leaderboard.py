"""Scoring every member and combiner beside a baseline."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from votary.ensemble.combiners import (
    COMBINERS,
    Validation,
    candidates_for,
    combiners_for,
    one_member,
)
from votary.ensemble.combiners.base import Fit
from votary.ensemble.decisions import Policy, Residuals
from votary.evaluation.baselines import constant_choices
from votary.evaluation.formatting import FLAG_EVERYONE
from votary.evaluation.measures import LOSSES, Estimate
from votary.evaluation.metrics import (
    DEFAULT_METRICS,
    Metric,
    as_loss,
    as_score,
    estimate_all,
    metric_of,
)
from votary.schema import Target
from votary.store import Score
from votary.support.arrays import Floats, Integers
from votary.training.scoring.costs import measure_decisions
from votary.training.scoring.cross_fitting import (
    HeldOutPredictions,
    cross_fit,
    fit_and_predict,
)


@dataclass(frozen=True)
class LeaderboardEntry:
    name: str
    kind: Literal["baseline", "member", "combiner"]
    fit: Fit | None  # A baseline has nothing to learn from the validation rows.
    answers: HeldOutPredictions  # On the validation rows.
    loss: Estimate
    score: Estimate  # In the leaderboard's metric.


class Leaderboard:
    """`blocks` numbers the validation rows' parts: a combiner is scored on each part after
    being fitted on the others, never on rows that it has seen.

    Members follow the policy as combiners do, calibration and all, so that they compare fairly.
    `target` gives the metric and the positive class.
    """

    def __init__(
        self,
        members: Sequence[str],
        validation: Validation,
        baseline: Floats,
        blocks: Integers,
        groups: Integers | None,
        policy: Policy | None = None,
        target: Target | None = None,
    ) -> None:
        self.validation, self.baseline, self.groups = validation, baseline, groups
        self.policy = policy
        self._asked = metric_of(target) if target else DEFAULT_METRICS[validation.task]
        constant = np.tile(baseline, (len(validation), 1))
        # What orders the lines. Rows of one class, for one, have no AUC.
        self.metric: Metric = (
            self._asked
            if self._asked.estimate(constant, validation.targets)
            else DEFAULT_METRICS[validation.task]
        )

        def fitted(name: str, kind: Any, fit: Fit) -> LeaderboardEntry:
            return self._entry(name, kind, fit, cross_fit(fit, policy, validation, blocks))

        baselines: dict[str, int | None] = {"baseline": None}
        if target and target.positive is not None and self.metric.name == "f1":
            baselines[FLAG_EVERYONE] = target.positive  # The best F1 that takes no skill.
        if policy and policy.costs is not None:
            baselines |= constant_choices(policy.costs, baseline)
        combiners = combiners_for(validation.task, monotone=validation.monotone)
        entries = [
            *(fitted(name, "combiner", COMBINERS[name].fit) for name in combiners),
            *(fitted(name, "member", one_member(i)) for i, name in enumerate(members)),
            *(
                self._entry(name, "baseline", None, HeldOutPredictions(constant, always=always))
                for name, always in baselines.items()
            ),
        ]
        # Of lines that tie, the default stays first.
        self.entries = sorted(
            entries,
            key=lambda e: (
                as_loss(self.metric.name, e.score.value),
                self.is_barred(e),
                e.loss.value,
            ),
        )

    def best(self, kind: str) -> LeaderboardEntry:
        """Of the combiners, only those that may be the default compete."""
        return next(e for e in self.entries if e.kind == kind and not self.is_barred(e))

    def is_barred(self, entry: LeaderboardEntry) -> bool:
        return entry.kind == "combiner" and entry.name not in candidates_for(self.validation.task)

    def scores(self, test: Validation | None) -> list[Score]:
        """The table to store, best first."""
        table = []
        for entry in self.entries:
            line: Score = {"name": entry.name, "kind": entry.kind}
            line |= self._measure(entry.answers, self.validation, self.groups)
            if test is not None:
                on_test = self._measure(self._on_test(entry, test), test, None)
                line |= {f"test_{measure}": value for measure, value in on_test.items()}
            table.append(line)
        return table

    def residuals(self, *, never_negative: bool) -> dict[str, Residuals]:
        """For regression, how far each combiner missed on rows that it was not fitted on."""
        lowest = 0.0 if never_negative else None
        return {
            entry.name: Residuals.of(entry.answers.outputs, self.validation.targets, lowest)
            for entry in self.entries
            if entry.kind == "combiner" and self.validation.task == "regression"
        }

    def _entry(
        self, name: str, kind: Any, fit: Fit | None, answers: HeldOutPredictions
    ) -> LeaderboardEntry:
        rows = answers.outputs, self.validation.targets, self.validation.weights
        score = self.metric.estimate(*rows, answers.choices(self.policy))
        assert score is not None
        return LeaderboardEntry(
            name, kind, fit, answers, LOSSES[self.validation.task](*rows), score
        )

    def _on_test(self, entry: LeaderboardEntry, test: Validation) -> HeldOutPredictions:
        if entry.fit is None:
            return replace(entry.answers, outputs=np.tile(self.baseline, (len(test), 1)))
        return fit_and_predict(entry.fit, self.policy, self.validation, test.opinions)

    def _measure(
        self, answers: HeldOutPredictions, rows: Validation, groups: Integers | None
    ) -> Score:
        policy, shares = self.policy, self.baseline
        if rows.task == "classification" and rows.targets.max() == len(shares):
            # Test rows of a new class, to which the model gives no chance.
            answers = replace(answers, outputs=np.pad(answers.outputs, [(0, 0), (0, 1)]))
            shares = np.append(shares, 1)  # Never the rarest, which would be the one to flag.
            if policy and policy.costs is not None:
                policy = replace(policy, costs=np.append(policy.costs, policy.costs.min()))
        estimates = estimate_all(
            self._asked, answers.outputs, rows.targets, rows.weights, answers.choices(policy)
        )
        if policy is not None:
            estimates |= measure_decisions(answers, rows, policy, shares)
        return as_score(estimates, groups)
