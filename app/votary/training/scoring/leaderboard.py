"""Scoring every member and combiner beside a baseline, and saying what the scores mean."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from votary.ensemble.combiners import COMBINERS, Validation, candidates_for, combiners_for
from votary.ensemble.combiners.base import Fit
from votary.ensemble.decisions import Policy, sorted_residuals
from votary.errors import listed
from votary.evaluation.measures import LOSSES, MEASURES, Estimate, auc
from votary.schema import Target
from votary.store import Score
from votary.support.arrays import Floats, Integers
from votary.support.text import figure
from votary.training.scoring.costs import constant_choices, measure_decisions
from votary.training.scoring.cross_fitting import (
    HeldOutPredictions,
    cross_fit,
    fit_and_predict,
    one_member,
)

_MIN_GAIN = 0.001  # The least share of a loss that is worth mentioning as saved.


@dataclass(frozen=True)
class LeaderboardEntry:
    name: str
    kind: Literal["baseline", "member", "combiner"]
    fit: Fit | None  # A baseline has nothing to learn from the validation rows.
    answers: HeldOutPredictions  # On the validation rows.
    loss: Estimate


class Leaderboard:
    """`blocks` numbers the validation rows' parts: a combiner is scored on each part after
    being fitted on the others, never on rows that it has seen.

    Members follow the policy as combiners do, calibration and all, so that they compare fairly.
    """

    def __init__(
        self,
        members: Sequence[str],
        validation: Validation,
        baseline: Floats,
        blocks: Integers,
        groups: Integers | None,
        policy: Policy | None = None,
    ) -> None:
        self._validation, self._baseline, self._groups = validation, baseline, groups
        self._policy = policy
        loss = LOSSES[validation.task]
        self._loss_name = "RMSE" if validation.task == "regression" else "log loss"

        def entry(name: str, kind: Any, fit: Fit) -> LeaderboardEntry:
            answers = cross_fit(fit, policy, validation, blocks)
            return LeaderboardEntry(
                name, kind, fit, answers, loss(answers.outputs, validation.targets)
            )

        constant = np.tile(baseline, (len(validation), 1))
        constant_loss = loss(constant, validation.targets)
        baselines: dict[str, int | None] = {"baseline": None}
        if policy and policy.costs is not None:
            baselines |= constant_choices(policy.costs, baseline)
        entries = [
            *(entry(c, "combiner", COMBINERS[c].fit) for c in combiners_for(validation.task)),
            *(entry(name, "member", one_member(i)) for i, name in enumerate(members)),
            *(
                LeaderboardEntry(
                    name,
                    "baseline",
                    None,
                    HeldOutPredictions(constant, always=always),
                    constant_loss,
                )
                for name, always in baselines.items()
            ),
        ]
        # Of lines that tie, the default stays first.
        self.entries = sorted(entries, key=lambda one: (one.loss.value, self._is_barred(one)))

    def best(self, kind: str) -> LeaderboardEntry:
        """Of the combiners, only those that may be the default compete."""
        return next(e for e in self.entries if e.kind == kind and not self._is_barred(e))

    def scores(self, test: Validation | None) -> list[Score]:
        """The table to store, best first."""
        table = []
        for entry in self.entries:
            line: Score = {"name": entry.name, "kind": entry.kind}
            line |= self._measure(entry.answers, self._validation.targets, self._groups)
            if test is not None:
                on_test = self._measure(self._on_test(entry, test), test.targets, None)
                line |= {f"test_{measure}": value for measure, value in on_test.items()}
            table.append(line)
        return table

    def residuals(self) -> dict[str, Floats]:
        """For regression, how far each combiner missed on rows that it was not fitted on."""
        return {
            entry.name: sorted_residuals(entry.answers.outputs, self._validation.targets)
            for entry in self.entries
            if entry.kind == "combiner" and self._validation.task == "regression"
        }

    def verdict(self) -> list[str]:
        chosen, member, baseline = (self.best(kind) for kind in ("combiner", "member", "baseline"))
        loss = self._loss_name
        against_baseline = (
            f"The model's {loss} is {_lower(chosen, baseline)} than that of a baseline that "
            "ignores every column"
            if self._clearly_beats(chosen, baseline)
            else "The model is no better than a baseline that ignores every column"
        )
        against_member = (
            f"The ensemble's {loss} is {_lower(chosen, member)} than that of its best member, "
            f"{member.name}"
            if self._clearly_beats(chosen, member)
            else f"The ensemble is no better than its best member, {member.name}, beyond noise"
        )
        return [
            f"{against_baseline} ({_losses(chosen, baseline)}).",
            f"{against_member} ({_losses(chosen, member)}).",
            self._why_default(chosen),
        ]

    def warnings(self) -> list[str]:
        """Name the members that learned nothing: a Gaussian process, for one, fails quietly."""
        useless = [e.name for e in self.entries if e.kind == "member" and not self._has_learned(e)]
        if not useless:
            return []
        subject = (
            f"Member {useless[0]!r} predicts"
            if len(useless) == 1
            else f"Members {listed(useless)} predict"
        )
        return [f"{subject} no better than the baseline."]

    def _is_barred(self, entry: LeaderboardEntry) -> bool:
        return entry.kind == "combiner" and entry.name not in candidates_for(self._validation.task)

    def _why_default(self, chosen: LeaderboardEntry) -> str:
        reason = (
            f"The default combiner is {chosen.name}, which has the lowest {self._loss_name} on "
            "rows that it was not fitted on"
        )
        barred = list(filter(self._is_barred, self.entries))
        if not barred:
            return f"{reason}."
        reason += f", leaving aside {len(barred)} rules that are never the default."
        if barred[0].loss.value < (1 - _MIN_GAIN) * chosen.loss.value:
            reason += f" Of those, {barred[0].name} scores lower ({_losses(barred[0], chosen)})."
        return reason

    def _has_learned(self, entry: LeaderboardEntry) -> bool:
        """An overconfident member has a poor log loss, and is still of use if it ranks well."""
        if entry.loss.value < (1 - _MIN_GAIN) * self.best("baseline").loss.value:
            return True
        if self._validation.task == "regression":
            return False
        area = auc(entry.answers.outputs, self._validation.targets)
        return area is not None and area.value - 2 * area.standard_error(self._groups) > 0.5

    def _clearly_beats(self, one: LeaderboardEntry, other: LeaderboardEntry) -> bool:
        """By more than two standard errors of the paired difference."""
        lead = other.loss - one.loss
        return lead.value > 2 * lead.standard_error(self._groups) + 1e-9 * other.loss.value

    def _on_test(self, entry: LeaderboardEntry, test: Validation) -> HeldOutPredictions:
        if entry.fit is None:
            return replace(entry.answers, outputs=np.tile(self._baseline, (len(test), 1)))
        return fit_and_predict(entry.fit, self._policy, self._validation, test.opinions)

    def _measure(
        self, answers: HeldOutPredictions, targets: NDArray[Any], groups: Integers | None
    ) -> Score:
        measures, policy, shares = MEASURES[self._validation.task], self._policy, self._baseline
        if self._validation.task == "classification" and targets.max() == len(shares):
            # Test rows of a new class, to which the model gives no chance.
            answers = replace(answers, outputs=np.pad(answers.outputs, [(0, 0), (0, 1)]))
            shares = np.append(shares, 1)  # Never the rarest, which would be the one to flag.
            if policy and policy.costs is not None:
                policy = replace(policy, costs=np.append(policy.costs, policy.costs.min()))
        estimates = {name: measure(answers.outputs, targets) for name, measure in measures.items()}
        if policy is not None:
            estimates |= measure_decisions(answers, targets, policy, shares)
        line: Score = {}
        for name, estimate in estimates.items():
            line[name] = estimate and float(estimate.value)
            line[f"{name}_se"] = estimate and estimate.standard_error(groups)
        return line


def baseline_for(target: Target, targets: NDArray[Any]) -> Floats:
    """The answer that ignores every column: the classes' shares, or the mean."""
    if target.task == "regression":
        return np.array([targets.mean()])
    return np.bincount(targets, minlength=target.outputs) / len(targets)


def _losses(one: LeaderboardEntry, other: LeaderboardEntry) -> str:
    return f"{figure(one.loss.value, 4)} against {figure(other.loss.value, 4)}"


def _lower(one: LeaderboardEntry, other: LeaderboardEntry) -> str:
    return f"{100 * (1 - one.loss.value / other.loss.value):.3g} % lower"
