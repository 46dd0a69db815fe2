"""The one place where answers are scored: in training, `evaluate`, `compare` and the monitor."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from votary.ensemble.decisions import DecisionRule, Policy, fit_rule
from votary.ensemble.ensemble import Ensemble
from votary.evaluation.baselines import (
    baseline_for,
    constant_quantiles,
    flagged_classes,
    for_each_row,
)
from votary.evaluation.evidence import Gain, paired_gain, standard_error
from votary.evaluation.formatting import Score
from votary.evaluation.measures import (
    Estimate,
    actual_to_expected,
    mean_among,
    mean_of,
    pinball_loss,
)
from votary.evaluation.metrics import Metric, as_loss, estimate_all, metric_of
from votary.evaluation.outcomes import Outcomes
from votary.objectives import objective_of
from votary.schema import Target, Values
from votary.support.arrays import Booleans, Floats, Integers


@dataclass(frozen=True, eq=False)
class Answers:
    """What a member, a combiner or a baseline says of some rows."""

    outputs: Floats  # (rows, outputs)
    choices: Integers  # Each row's class, which costs or a threshold may move. 0 for a value.
    review: Booleans | None = None
    quantiles: Floats | None = None  # (rows, levels) A member has none.

    def __getitem__(self, rows: slice | NDArray[Any]) -> "Answers":
        review = None if self.review is None else self.review[rows]
        quantiles = None if self.quantiles is None else self.quantiles[rows]
        return Answers(self.outputs[rows], self.choices[rows], review, quantiles)

    @classmethod
    def concatenate(cls, parts: Sequence["Answers"]) -> "Answers":
        """Return the answers to the rows of all the parts, in order."""
        by_field = zip(*(vars(part).values() for part in parts), strict=True)
        joined: Any = (None if cells[0] is None else np.concatenate(cells) for cells in by_field)
        return cls(*joined)


@dataclass(frozen=True, eq=False)
class Scorer:
    """How one model's answers are scored. It is judged by its costs, or else by its metric."""

    metric: Metric
    costs: Floats | None = None
    flagged: tuple[int, ...] = ()  # The classes that precision and recall are about.
    has_review: bool = False
    has_total: bool = False  # The predictions are meant to add up to the targets.
    levels: tuple[float, ...] = ()  # Of the quantiles.

    @classmethod
    def for_target(cls, target: Target, policy: Policy | None, shares: Floats) -> "Scorer":
        """Make the scorer of a target and a policy. `shares` are those of the classes."""
        policy = policy or Policy()
        flagged = flagged_classes(target, policy.costs, shares)
        has_review = policy.review is not None
        has_total = objective_of(target).has_log_link
        return cls(
            metric_of(target), policy.costs, flagged, has_review, has_total, target.quantiles
        )

    @classmethod
    def of(cls, ensemble: Ensemble) -> "Scorer":
        return cls.for_target(ensemble.schema.target, ensemble.policy, stored_baseline(ensemble))

    @property
    def judged_by(self) -> str:
        """The measure that decides which of two answers is better."""
        return self.metric.name if self.costs is None else "cost"

    def by_metric(self) -> "Scorer":
        """Return a scorer that judges by the metric even if there are costs."""
        return replace(self, costs=None)

    def measure(self, answers: Answers, outcomes: Outcomes) -> dict[str, Estimate | None]:
        """Estimate every measure. One that the rows do not allow is None, as AUC for one class."""
        targets = outcomes.targets
        weights = outcomes.weights
        outputs = _with_new_class(answers.outputs, outcomes)
        estimates = estimate_all(self.metric, outputs, targets, weights, answers.choices)
        if self.costs is not None:
            estimates["cost"] = mean_of(self._paid(answers, outcomes), weights)
        if self.flagged:
            deserved = np.isin(targets, self.flagged)
            raised = np.isin(answers.choices, self.flagged)
            estimates["precision"] = mean_among(deserved, raised, weights)
            estimates["recall"] = mean_among(raised, deserved, weights)
        if self.has_review:
            estimates |= self._measure_review(answers, outcomes)
        if self.has_total:
            estimates["actual_to_expected"] = actual_to_expected(outputs, targets, weights)
        if self.levels:
            estimates |= self._measure_quantiles(answers, outcomes)
        return estimates

    def score(self, answers: Answers, outcomes: Outcomes) -> Score:
        """Return every measure and its standard error, as a leaderboard's line holds them."""
        return as_score(self.measure(answers, outcomes), outcomes)

    def judge(self, answers: Answers, outcomes: Outcomes) -> Estimate | None:
        """Estimate only the measure that the model is judged by."""
        if self.costs is not None:
            return mean_of(self._paid(answers, outcomes), outcomes.weights)
        outputs = _with_new_class(answers.outputs, outcomes)
        return self.metric.estimate(outputs, outcomes.targets, outcomes.weights, answers.choices)

    def judge_quantiles(self, answers: Answers, outcomes: Outcomes) -> Estimate | None:
        """Estimate the pinball loss, if the answers have quantiles."""
        if answers.quantiles is None or not self.levels:
            return None
        return pinball_loss(self.levels, answers.quantiles, outcomes.targets, outcomes.weights)

    def gain(self, new: Estimate, old: Estimate, outcomes: Outcomes) -> Gain:
        """Estimate by how much one result of `judge` is better than another on the same rows."""
        if self._higher_is_better:
            return paired_gain(new, old, outcomes)
        return paired_gain(old, new, outcomes)

    def loss_of(self, estimate: Estimate) -> float:
        """Return how far a result of `judge` is from a perfect one."""
        return 1 - estimate.value if self._higher_is_better else estimate.value

    def best_first(self, scores: Iterable[Score]) -> list[Score]:
        return sorted(scores, key=lambda score: as_loss(self.judged_by, score[self.judged_by]))

    @property
    def _higher_is_better(self) -> bool:
        return self.costs is None and self.metric.higher_is_better

    def _paid(self, answers: Answers, outcomes: Outcomes) -> Floats:
        """Return what each row's mistake costs. Missing a class that is new costs the least."""
        wrong = answers.choices != outcomes.targets
        if self.costs is None:
            return np.asarray(wrong, dtype=np.float64)
        prices = np.append(self.costs, self.costs.min())
        return np.where(wrong, prices[outcomes.targets], 0.0)

    def _measure_quantiles(
        self, answers: Answers, outcomes: Outcomes
    ) -> dict[str, Estimate | None]:
        """Estimate the pinball loss, and the share of the targets at or below each quantile."""
        estimates = {"pinball_loss": self.judge_quantiles(answers, outcomes)}
        for index, level in enumerate(self.levels):
            share = None
            if answers.quantiles is not None:
                share = mean_of(outcomes.targets <= answers.quantiles[:, index], outcomes.weights)
            estimates[f"below_{level}"] = share
        return estimates

    def _measure_review(self, answers: Answers, outcomes: Outcomes) -> dict[str, Estimate | None]:
        if answers.review is None:  # A baseline marks no rows.
            return dict.fromkeys(("reviewed", "kept_error", "kept_cost"))
        kept = ~answers.review
        wrong = answers.choices != outcomes.targets
        return {
            "reviewed": mean_of(answers.review, outcomes.weights),
            "kept_error": mean_among(wrong, kept, outcomes.weights),
            "kept_cost": mean_among(self._paid(answers, outcomes), kept, outcomes.weights),
        }


def as_score(estimates: dict[str, Estimate | None], outcomes: Outcomes) -> Score:
    """Write estimates as values and standard errors."""
    score: Score = {}
    for name, estimate in estimates.items():
        score[name] = None if estimate is None else float(estimate.value)
        score[f"{name}_se"] = None if estimate is None else standard_error(estimate, outcomes)
    return score


def stored_baseline(ensemble: Ensemble) -> Floats:
    """Return the answer that ignores every column, from a version's validation rows."""
    validation = ensemble.validation
    target = ensemble.schema.target
    return baseline_for(target, validation.targets, validation.weights, validation.exposures)


def baseline_answers(ensemble: Ensemble, values: Values) -> Answers:
    """Return the baseline's answers to some rows."""
    rows = len(values)
    outputs = for_each_row(stored_baseline(ensemble), rows, ensemble.schema.exposures(values))
    quantiles = constant_quantiles(ensemble.validation, rows)
    return Answers(outputs, ensemble.choose(outputs), quantiles=quantiles)


def all_answers(
    ensemble: Ensemble, opinions: Floats, quantile_opinions: Floats | None = None
) -> Iterator[tuple[Score, Answers]]:
    """Yield each combiner's and member's answers, after the start of its leaderboard line."""
    policy = ensemble.policy or Policy()
    for name, combiner in ensemble.combiners.items():
        outputs = combiner.combine(opinions)
        rule = ensemble.combiners.rules.get(name)
        review = rule.review(policy, outputs) if rule else None
        choices = ensemble.choose(outputs, name)
        quantiles = None
        if quantile_opinions is not None:
            quantiles = ensemble.combiners.stacks[name](outputs, quantile_opinions)
        yield {"name": name, "kind": "combiner"}, Answers(outputs, choices, review, quantiles)

    for index, name in enumerate(ensemble.pipelines):
        rule = member_rule(ensemble, index)
        outputs = rule.calibrated(opinions[:, index])
        review = rule.review(policy, outputs)
        choices = policy.choose(outputs, ensemble.threshold or rule.cut)
        yield {"name": name, "kind": "member"}, Answers(outputs, choices, review)


def member_rule(ensemble: Ensemble, index: int) -> DecisionRule:
    """Calibrate and cut a member as a combiner is, so that the two compare fairly."""
    validation = ensemble.validation
    held_out = validation.opinions[:, index]
    return fit_rule(ensemble.policy or Policy(), held_out, validation.targets, validation.weights)


def _with_new_class(outputs: Floats, outcomes: Outcomes) -> Floats:
    """Give no chance to a class that the rows have and the model lacks."""
    classes = outputs.shape[1]
    if classes > 1 and outcomes.targets.max() == classes:
        return np.pad(outputs, [(0, 0), (0, 1)])
    return outputs
