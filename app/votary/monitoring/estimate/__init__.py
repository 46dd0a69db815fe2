"""Scores without outcomes.

Validation shows which outcomes follow which answers. So each served answer is scored against the
outcomes that are possible for it, each weighted by its chance. The `Scorer` does that as it does
for real outcomes, so every measure that it has is estimated.

An estimate sees a change in who comes. It cannot see a change in how they behave.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from votary.evaluation.evidence import Gain, shortfall
from votary.evaluation.formatting import Score
from votary.evaluation.measures import Estimate
from votary.evaluation.metrics import as_loss
from votary.evaluation.outcomes import Outcomes
from votary.evaluation.scorer import Answers, Scorer
from votary.monitoring.estimate.classes import PossibleClasses
from votary.monitoring.estimate.values import PossibleValues
from votary.monitoring.recurrence import recurrence_in_new_rows
from votary.schema import Values
from votary.store import StoredModel
from votary.support.arrays import Floats, Integers

__all__ = ["EstimatedScore", "ScoreEstimator"]

_LOOKS = 4  # A monitor is looked at again and again, so it asks more than one comparison would.
_HARMLESS_RISE = 0.05  # As a share of validation's loss.
_MAX_VALIDATION_ROWS = 20_000


@dataclass(frozen=True)
class EstimatedScore:
    """How some answers are likely to score once their outcomes are known."""

    score: Score  # Every measure and its `_se` twin, as in a leaderboard's line.
    worse: bool  # Whether the model's own measure is worse than validation's, beyond noise.
    too_few: str | None  # Why the rows are too few for `worse`, if they are.


class ScoreEstimator:
    """Estimates the scores of one version's answers. Make it once, and use it for each period."""

    def __init__(self, model: StoredModel, combiner: str | None = None) -> None:
        """Learn from the validation rows what follows a combiner's answers, or the default's."""
        ensemble = model.ensemble
        self._scorer = Scorer.of(ensemble)
        self._outcomes = model.validation_outcomes[:_MAX_VALIDATION_ROWS]
        self._answers = _validation_answers(model, combiner, len(self._outcomes))
        self._schema = ensemble.schema
        self._sample = model.sample
        self._references: dict[bool, tuple[Score, Score]] = {}

        outputs = self._answers.outputs
        self._possible: PossibleClasses | PossibleValues
        if ensemble.schema.target.classes:
            self._possible = PossibleClasses(outputs, self._outcomes)
        else:
            self._possible = PossibleValues(outputs, self._outcomes, ensemble.schema, model.sample)

    def estimate(
        self,
        answers: Answers,
        values: Values | None = None,
        *,
        weights: Floats | None = None,
        groups: Integers | None = None,
    ) -> EstimatedScore:
        """Estimate every measure of one or more answers, as they were served.

        The rows' `values` sharpen a regression's estimate, and show any repeated customers. Weights
        are above 0. Groups are small numbers from 0, and each counts as one piece of evidence.
        """
        rows = Outcomes(np.zeros(len(answers.outputs)), weights, groups)
        estimated = self._estimate(answers, values, rows)
        if not estimated.worse or values is None:
            return estimated
        # Repeats only weaken the evidence, so the search for them can wait until there is some.
        for found in recurrence_in_new_rows(self._schema, values.numbers, self._sample.numbers):
            by_customer = self._estimate(answers, values, replace(rows, groups=found))
            if not by_customer.worse:
                return by_customer
        return estimated

    def _estimate(self, answers: Answers, values: Values | None, rows: Outcomes) -> EstimatedScore:
        score = self._score(answers, values, rows)
        true_score, usual = self._reference(is_weighted=rows.weights is not None)
        too_few = shortfall(rows) or self._validation_shortfall()
        worse = too_few is None and self._is_worse(score, usual, true_score, rows)
        return EstimatedScore(_with_errors_of(true_score, score), worse, too_few)

    def _score(self, answers: Answers, values: Values | None, rows: Outcomes) -> Score:
        """Score each answer against all of its possible outcomes, which make one group."""
        targets, chances = self._possible(answers.outputs, values)
        if rows.weights is not None:
            chances = chances * rows.weights[:, None]
        origins = np.repeat(np.arange(len(rows)), targets.shape[1])
        groups = origins if rows.groups is None else rows.groups[origins]
        outcomes = Outcomes(targets.ravel(), chances.ravel(), groups)
        return self._scorer.score(answers[origins], outcomes)

    def _reference(self, *, is_weighted: bool) -> tuple[Score, Score]:
        """Return validation's true score, and its score as it would be estimated."""
        if is_weighted not in self._references:
            outcomes = self._outcomes
            if not is_weighted:
                outcomes = Outcomes(outcomes.targets, None, outcomes.groups)
            true_score = self._scorer.score(self._answers, outcomes)
            known = slice(None) if outcomes.are_classes else slice(len(self._sample))
            usual = self._score(self._answers[known], self._sample, outcomes[known])
            self._references[is_weighted] = true_score, usual
        return self._references[is_weighted]

    def _validation_shortfall(self) -> str | None:
        reason = shortfall(self._outcomes)
        return reason and f"in validation {reason}"

    def _is_worse(self, live: Score, usual: Score, true_score: Score, rows: Outcomes) -> bool:
        """Compare an estimate with validation's estimate, so that the method's own bias cancels.

        The stored members have learned from more rows than validation's did, and answer a little
        differently. The noise of validation's true score allows for that.
        """
        measure = self._scorer.judged_by
        if None in (live[measure], usual[measure], true_score[measure]):
            return False
        error = f"{measure}_se"
        rise = Gain(
            value=as_loss(measure, live[measure]) - as_loss(measure, usual[measure]),
            standard_error=math.hypot(live[error], max(usual[error], true_score[error])),
            degrees_of_freedom=max(rows.effective_size() - 1, 1),
        )
        usual_loss = self._scorer.loss_of(Estimate(usual[measure], np.empty(0)))
        return rise.value > _HARMLESS_RISE * usual_loss and rise.surely_exceeds(tries=_LOOKS)


def _validation_answers(model: StoredModel, combiner: str | None, rows: int) -> Answers:
    """Return a combiner's answers to the first validation rows, none of which recalls itself."""
    ensemble = model.ensemble
    graph = ensemble.graph(combiner)
    outputs = graph.combiner.leave_one_out(ensemble.validation, np.arange(rows))
    for adjust in graph.combiner.adjustments:
        outputs = adjust(outputs)
    review = graph.decision.decide(outputs, graph.name, None).review
    return Answers(outputs, graph.decision.choose(outputs), review)


def _with_errors_of(true_score: Score, score: Score) -> Score:
    """Widen each standard error by validation's, since an estimate rests on those outcomes."""
    widened = dict(score)
    for name, error in score.items():
        if name.endswith("_se") and error is not None:
            widened[name] = math.hypot(error, true_score.get(name) or 0.0)
    return widened
