"""Scoring every member and combiner beside a baseline."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np

from votary.ensemble.combiners import (
    COMBINERS,
    PLAIN,
    VOTES,
    Validation,
    candidates_for,
    combiners_for,
    one_member,
)
from votary.ensemble.combiners.base import Fit
from votary.ensemble.decisions import TUNED_METRICS, Policy, Residuals
from votary.evaluation.baselines import constant_choices, constant_quantiles, for_each_row
from votary.evaluation.evidence import Gain
from votary.evaluation.formatting import FLAG_EVERYONE, Score
from votary.evaluation.measures import Estimate
from votary.evaluation.metrics import DEFAULT_METRICS, Metric, as_loss, loss_of
from votary.evaluation.outcomes import Outcomes
from votary.evaluation.scorer import Answers, Scorer
from votary.objectives import MEAN
from votary.schema import Target
from votary.support.arrays import Booleans, Floats
from votary.training.scoring.cross_fitting import (
    ValidationDesign,
    cross_fit,
    fit_and_predict,
)
from votary.training.scoring.luck import winners_luck
from votary.training.scoring.shortlist import Shortlist

Kind: TypeAlias = Literal["baseline", "member", "combiner"]


@dataclass(frozen=True)
class LeaderboardEntry:
    """One line of the leaderboard, before it is written down."""

    name: str
    kind: Kind
    fit: Fit | None  # A baseline has nothing to learn from the validation rows.
    answers: Answers  # To the validation rows.
    loss: Estimate  # What members and combiners minimise.
    score: Estimate  # In the leaderboard's metric.


class Leaderboard:
    """Every combiner, member and baseline, best first, each on rows that it was not fitted on.

    Members follow the policy as combiners do, with calibration, so that the two compare fairly.
    """

    def __init__(
        self,
        members: Sequence[str],
        validation: Validation,
        design: ValidationDesign,
        target: Target,
        baseline: Floats,
        policy: Policy | None = None,
        *,
        is_imported: bool = False,
        shortlist: Shortlist | None = None,
    ) -> None:
        self.validation = validation
        self.target = target
        self.policy = policy
        self.scorer = Scorer.for_target(target, policy, baseline)
        if self.scorer.costs is None:  # Only costs make flagging the model's purpose.
            self.scorer = replace(self.scorer, flagged=())
        self.outcomes = design.outcomes(validation)
        self._design = design
        self._shortlist = shortlist  # If the members were chosen from more, on these rows.
        self._baseline = baseline
        self._chosen: str | None = None  # The default, if it was chosen on other rows.
        self._judge = self._choose_judge(validation)

        combiners = combiners_for(validation.task, monotone=validation.monotone)
        entries = [self._fitted_entry(name, "combiner", COMBINERS[name].fit) for name in combiners]
        for index, name in enumerate(members):
            entries.append(self._fitted_entry(name, "member", one_member(index)))
        entries.extend(self._baseline_entries())
        self._defaults = self._possible_defaults(entries, is_imported)
        self.entries = sorted(entries, key=self._rank)

    @property
    def metric(self) -> Metric:
        """The metric that orders the lines."""
        return self._judge.metric

    @property
    def candidates(self) -> list[LeaderboardEntry]:
        """The lines of the combiners that may be the default."""
        combiners = [entry for entry in self.entries if entry.kind == "combiner"]
        return [entry for entry in combiners if not self.is_barred(entry)]

    def best(self, kind: Kind) -> LeaderboardEntry:
        """Return the best line of a kind. Only combiners that may be the default compete."""
        entries = [entry for entry in self.entries if entry.kind == kind]
        if kind == "combiner" and self._chosen is not None:
            return next(entry for entry in entries if entry.name == self._chosen)
        return next(entry for entry in entries if not self.is_barred(entry))

    def is_barred(self, entry: LeaderboardEntry) -> bool:
        """Say whether a line is a combiner that may not be this model's default."""
        return entry.kind == "combiner" and entry.name not in self._defaults

    def gain(self, entry: LeaderboardEntry, other: LeaderboardEntry) -> Gain:
        """Estimate by how much one line is better than another, in the metric."""
        return self._judge.gain(entry.score, other.score, self.outcomes)

    def scores(self, test: tuple[Validation, Outcomes] | None = None) -> list[Score]:
        """Write the lines down. `test` holds any test rows and their outcomes."""
        default = self.best("combiner")
        lines = []
        for entry in self.entries:
            line: Score = {"name": entry.name, "kind": entry.kind}
            line |= self.scorer.score(entry.answers, self.outcomes)
            if entry is default and len(self._defaults) > 1:
                # Two errors must cover the true score, although this one was chosen for its luck.
                line[f"{self.metric.name}_se"] += self._luck_of_default() / 2
            if test is not None:
                rows, outcomes = test
                on_test = self.scorer.score(self._answer_test(entry, rows), outcomes)
                line |= {f"test_{measure}": value for measure, value in on_test.items()}
            lines.append(line)
        return lines

    def on_rows(self, rows: Booleans) -> "Leaderboard":
        """Return the same lines and the same default, scored on only some of the rows."""
        board = copy(self)
        board._chosen = self.best("combiner").name
        board.outcomes = self.outcomes[rows]
        board._judge = board._choose_judge(self.validation[rows])
        entries = [
            board._entry(entry.name, entry.kind, entry.fit, entry.answers[rows])
            for entry in self.entries
        ]
        board.entries = sorted(entries, key=board._rank)
        return board

    def residuals(self, *, never_negative: bool) -> dict[str, Residuals]:
        """Return how far each combiner of a regression missed on rows that were new to it."""
        if self.validation.task != "regression":
            return {}
        lowest = 0.0 if never_negative else None
        return {
            entry.name: Residuals.on(self.validation, entry.answers.outputs, lowest)
            for entry in self.entries
            if entry.kind == "combiner"
        }

    def _choose_judge(self, rows: Validation) -> Scorer:
        """Judge by the target's metric, unless the rows lack the classes to measure it."""
        judge = self.scorer.by_metric()
        if judge.judge(self._constant_answers(rows), self.outcomes) is None:
            return replace(judge, metric=DEFAULT_METRICS[self.validation.task])
        return judge

    def _possible_defaults(
        self, entries: Sequence[LeaderboardEntry], is_imported: bool
    ) -> list[str]:
        """Return the names of the combiners that suit this model."""
        combiners = {entry.name: entry for entry in entries if entry.kind == "combiner"}
        task = self.validation.task
        if self.validation.members == 1:
            # Stacking moves a member that can only fit the mean to the model's objective.
            if self.validation.objective != MEAN:
                return [PLAIN[task], "stacking"]
            # People import a model for its own answers. One that was trained here has none to keep.
            gain = self.gain(combiners["stacking"], combiners[PLAIN[task]])
            if not is_imported and gain.surely_exceeds():
                return [PLAIN[task], "stacking"]
            return [PLAIN[task]]

        names = [name for name in candidates_for(task) if name in combiners]
        if self.target.metric in TUNED_METRICS:
            return [name for name in names if name not in VOTES]
        if self.metric.name == "log_loss":
            # To rule a class out wins while it is never wrong, and one such row then loses it all.
            return [name for name in names if combiners[name].answers.outputs.min() > 0] or names
        return names

    def _luck_of_default(self) -> float:
        rivals = [entry.score for entry in self.candidates]
        return winners_luck(rivals, self.metric, self.outcomes)

    def _rank(self, entry: LeaderboardEntry) -> tuple[float, bool, float]:
        """Order by the metric. Of lines that tie, one that may be the default comes first."""
        return as_loss(self.metric.name, entry.score.value), self.is_barred(entry), entry.loss.value

    def _fitted_entry(self, name: str, kind: Kind, fit: Fit) -> LeaderboardEntry:
        if kind == "combiner" and self._shortlist is not None:
            answers = self._shortlist.cross_fit(fit, self.policy)
        else:
            answers = cross_fit(fit, self.policy, _for_kind(kind, self.validation), self._design)
        return self._entry(name, kind, fit, answers)

    def _baseline_entries(self) -> Iterator[LeaderboardEntry]:
        for name in ("baseline", *self._constant_choices()):
            answers = self._constant_answers(self.validation, name, self._design.baselines)
            yield self._entry(name, "baseline", None, answers)

    def _constant_choices(self) -> dict[str, int]:
        """Return the baselines that give every row one class, by name."""
        if self.scorer.costs is not None:
            return constant_choices(self.scorer.costs, self._baseline, self.scorer.flagged)
        if self.target.positive is not None and self.scorer.metric.name == "f1":
            return {FLAG_EVERYONE: self.target.positive}  # The best F1 that takes no skill.
        return {}

    def _constant_answers(
        self, rows: Validation, name: str = "baseline", outputs: Floats | None = None
    ) -> Answers:
        if outputs is None:
            outputs = for_each_row(self._baseline, len(rows), rows.exposures)
        if name == "baseline":
            choices = (self.policy or Policy()).choose(outputs)
            quantiles = constant_quantiles(self.validation, len(rows))
            return Answers(outputs, choices, quantiles=quantiles)
        return Answers(outputs, np.full(len(rows), self._constant_choices()[name]))

    def _entry(self, name: str, kind: Kind, fit: Fit | None, answers: Answers) -> LeaderboardEntry:
        outcomes = self.outcomes
        loss = loss_of(self.target).of(answers.outputs, outcomes.targets, outcomes.weights)
        score = self._judge.judge(answers, outcomes)
        assert score is not None
        return LeaderboardEntry(name, kind, fit, answers, loss, score)

    def _answer_test(self, entry: LeaderboardEntry, rows: Validation) -> Answers:
        if entry.fit is None:
            return self._constant_answers(rows, entry.name)
        return fit_and_predict(entry.fit, self.policy, self.validation, _for_kind(entry.kind, rows))


def _for_kind(kind: Kind, rows: Validation) -> Validation:
    """Return rows as a line answers them. Only combiners are served with quantiles."""
    return rows if kind == "combiner" else replace(rows, quantile_opinions=None)
