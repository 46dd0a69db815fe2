"""Live scores, and whether they fall short of validation's."""

import math

from votary.ensemble.ensemble import Ensemble
from votary.evaluation.evidence import Gain, shortfall
from votary.evaluation.formatting import Score
from votary.evaluation.metrics import as_loss
from votary.evaluation.outcomes import Outcomes
from votary.evaluation.scorer import Scorer, all_answers
from votary.support.arrays import Floats

_LOOKS = 4  # A monitor is looked at again and again, so it asks more than one comparison would.
_ROUNDING = 1e-9


def leaderboards(
    ensemble: Ensemble, opinions: Floats, outcomes: Outcomes, parts: list[slice]
) -> list[list[Score]]:
    """Score every combiner and member on each part of the rows, best first."""
    scorer = Scorer.of(ensemble)
    boards: list[list[Score]] = [[] for _ in parts]
    for line, answers in all_answers(ensemble, opinions):
        for board, rows in zip(boards, parts, strict=True):
            board.append(line | scorer.score(answers[rows], outcomes[rows]))
    return [scorer.best_first(board) for board in boards]


def is_worse(
    live: Score, outcomes: Outcomes, promised: Score, validation: Outcomes, measure: str
) -> bool:
    """Say whether a live score is worse than validation's, beyond the noise of both."""
    if live[measure] is None or promised[measure] is None:
        return False
    live_error = live[f"{measure}_se"]
    live_size = outcomes.effective_size()
    # Validation's own standard error is too small just when its score was lucky, as it then met
    # few of the worst rows. So the live rows' spread is its floor.
    least_error = live_error * math.sqrt(live_size / validation.effective_size())
    promised_error = max(promised[f"{measure}_se"], least_error)
    rise = Gain(
        value=as_loss(measure, live[measure]) - as_loss(measure, promised[measure]),
        standard_error=math.hypot(live_error, promised_error),
        degrees_of_freedom=max(live_size - 1, 1),
        shortfall=shortfall(outcomes),
    )
    return rise.surely_exceeds(_ROUNDING * promised[measure], tries=_LOOKS)
