"""Training all folds in step, a round at a time, until their loss on held-out rows stops falling.

Were each fold to stop at its own best round, its held-out rows would flatter it. Folds that are
in time order each stop at the round that was best for the folds before them.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from votary.training.encoding.folds import FoldFeatures
from votary.training.fits import FitResult, MemberFit
from votary.training.learners import Learner, learner_for

_PATIENCE_SHARE = 0.2  # The rounds to go on for with no gain, as a share of the rounds before.
_TIME_SHARE = 0.7  # The share of the remaining time to use, so that later members get some.
_PACE_ROUNDS = 3  # This many rounds show how many more there is time for.
_MIN_GAIN = 1e-4  # A round that removes a smaller share of the loss is not worth its time.


def fit_in_step(fit: MemberFit, folds: Sequence[FoldFeatures], deadline: float) -> list[FitResult]:
    """Find the best number of rounds on the folds, and return a result for each fold.

    The last fold's member is then fitted for that many rounds, well before the deadline.
    """
    started = time.time()
    kind = learner_for(fit.spec.estimator)
    learners = [kind(fit, features) for features in folds if len(features.fold.held_out)]

    # The final fit costs about as much as one more fold, of more rows.
    mean_fold_rows = np.mean([len(learner.targets) for learner in learners])
    row_growth = len(fit.rows(folds[-1])) / mean_fold_rows
    final_fit_cost = 1.2 * row_growth**1.5
    seconds = _TIME_SHARE * (deadline - started)
    stop_time = started + seconds * len(learners) / (len(learners) + final_fit_cost)

    search = _search_rounds(
        learners, learners[0].max_rounds, stop_time, in_time_order=fit.in_time_order
    )
    results = [FitResult(learner.opinions()) for learner in learners]
    del learners[:-1]  # The final fit may need their memory.
    final_result = learners[0].refit(folds[-1], search.best_round, row_growth)
    return [*results[: len(folds) - 1], replace(final_result, hurried=search.hurried)]


@dataclass(frozen=True)
class _RoundSearch:
    """The outcome of training the folds in step."""

    best_round: int
    hurried: bool  # Time ran out while the loss was still falling.


@dataclass
class _BestRound:
    """The round of least loss, which is final once the loss has stalled."""

    min_patience: int
    number: int = 1
    loss: float = np.inf
    is_final: bool = False

    def consider(self, number: int, loss: float) -> None:
        """Take the loss of one more round into account."""
        if self.is_final:
            return
        if loss < self.loss * (1 - _MIN_GAIN):
            self.number = number
            self.loss = loss
        patience = max(self.min_patience, _PATIENCE_SHARE * self.number)
        self.is_final = number - self.number > patience


def _search_rounds(
    learners: Sequence[Learner], max_rounds: int, stop_time: float, *, in_time_order: bool
) -> _RoundSearch:
    """Advance all learners until their losses stall, or the rounds or the time run out."""
    started = time.time()
    overall = _BestRound(learners[0].min_patience)
    # Each fold has its own patience, or later rows would decide how far an earlier fold looks.
    by_fold = [_BestRound(learner.min_patience) for learner in learners]
    for rounds_done in range(1, max_rounds + 1):
        totals = np.cumsum([learner.advance() * learner.held_out_weight for learner in learners])
        overall.consider(rounds_done, totals[-1])
        for place, best in enumerate(by_fold):
            # The first fold in time has none before it, and its rows are not scored.
            guide = totals[max(place - 1, 0)] if in_time_order else totals[-1]
            best.consider(rounds_done, guide)
            if best.number == rounds_done:
                learners[place].keep(rounds_done)

        if all(best.is_final for best in (overall, *by_fold)):
            break
        if time.time() > stop_time:
            return _RoundSearch(overall.number, hurried=not overall.is_final)
        if rounds_done == _PACE_ROUNDS:
            affordable_rounds = rounds_done * (stop_time - started) / (time.time() - started)
            for learner in learners:
                learner.hasten(affordable_rounds)
    return _RoundSearch(overall.number, hurried=False)
