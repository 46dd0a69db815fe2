"""Live scores, and whether they fall short of validation's."""

import math

import numpy as np

from votary.ensemble.combiners import Validation
from votary.ensemble.ensemble import Ensemble
from votary.evaluation.evidence import Gain, shortfall
from votary.evaluation.formatting import Score, measures_in
from votary.evaluation.metrics import as_loss
from votary.evaluation.outcomes import Outcomes
from votary.evaluation.scorer import Scorer, all_answers

LOOKS = 4  # A monitor is looked at again and again, so it asks more than one comparison would.
_ROUNDING = 1e-9
_LEAST_SKILL = 0.25  # The share of validation's lead over guessing that a threshold must leave.
_TOLERATED_TOTAL = 0.02  # A total that is off by no more than this share counts as right.
_LIKE_SCORES = 0.1  # Two versions are alike if their scores differ by less than this share.


def leaderboards(
    ensemble: Ensemble, rows: Validation, outcomes: Outcomes, parts: list[slice]
) -> list[list[Score]]:
    """Score every combiner and member on each part of the rows, best first."""
    scorer = Scorer.of(ensemble)
    boards: list[list[Score]] = [[] for _ in parts]
    for line, answers in all_answers(ensemble, rows.opinions, rows.quantile_opinions):
        for board, part in zip(boards, parts, strict=True):
            board.append(line | scorer.score(answers[part], outcomes[part]))
    return [scorer.best_first(board) for board in boards]


def mix_scores(lines: list[Score], rows: list[int]) -> Score:
    """Return the score to expect of answers that came from several lines, in these numbers.

    Successive versions share most of their validation rows, so their errors do not cancel.
    """
    mixed: Score = {}
    for measure in measures_in(lines[0]):
        for key in (measure, f"{measure}_se"):
            values = np.array([line.get(key) for line in lines], np.float64)
            power = 2 if key == "rmse" else 1
            mean = float(np.average(values**power, weights=rows) ** (1 / power))
            mixed[key] = None if math.isnan(mean) else mean
    return mixed


def are_alike(first: Score, second: Score, measure: str) -> bool:
    """Say whether two versions did about as well in validation."""
    noise = 2 * second[f"{measure}_se"]
    return math.isclose(first[measure], second[measure], rel_tol=_LIKE_SCORES, abs_tol=noise)


def has_lost_its_skill(
    live: Score, outcomes: Outcomes, promised: Score, validation: Outcomes
) -> bool:
    """Say whether the chosen classes are little better than guesses, as when none is flagged.

    A caller's threshold leaves the probabilities alone, and may trade one mistake for another on
    purpose. So it is judged by this, beside the model's own measure.
    """
    measure = "balanced_accuracy"
    if promised.get(measure) is None:
        return False
    guessing = 1 / len(np.unique(outcomes.targets))
    least = {
        measure: guessing + _LEAST_SKILL * (promised[measure] - guessing),
        f"{measure}_se": _LEAST_SKILL * promised[f"{measure}_se"],
    }
    return is_worse(live, outcomes, least, validation, measure)


def is_total_off(live: Score, outcomes: Outcomes, promised: Score, validation: Outcomes) -> bool:
    """Say whether counts or amounts add up to more or less than was predicted, beyond noise.

    A deviance cannot say that, since it may even fall when rare events become rarer.
    """
    measure = "actual_to_expected"
    if live.get(measure) is None or promised.get(measure) is None:
        return False
    promised_error = promised[f"{measure}_se"]
    live_size = outcomes.effective_size()
    # Rows that happen to lack large amounts understate their noise, so validation's is its floor.
    least_error = promised_error * math.sqrt(validation.effective_size() / live_size)
    live_error = max(live[f"{measure}_se"] or 0.0, least_error)
    gap = Gain(
        value=abs(live[measure] - 1),
        standard_error=math.hypot(live_error, promised_error),
        degrees_of_freedom=max(live_size - 1, 1),
        shortfall=shortfall(outcomes),
    )
    return gap.surely_exceeds(_TOLERATED_TOTAL, tries=2 * LOOKS)  # It may be off either way.


def is_worse(
    live: Score, outcomes: Outcomes, promised: Score, validation: Outcomes, measure: str
) -> bool:
    """Say whether a live score is worse than validation's, beyond the noise of both.

    The caller decides whether the outcomes are enough to judge by.
    """
    if live[measure] is None or promised.get(measure) is None:
        return False
    live_error = live[f"{measure}_se"] or 0.0
    live_size = outcomes.effective_size()
    # Validation's own standard error is too small just when its score was lucky, as it then met
    # few of the worst rows. So the live rows' spread is its floor.
    least_error = live_error * math.sqrt(live_size / validation.effective_size())
    promised_error = max(promised[f"{measure}_se"], least_error)
    rise = Gain(
        value=as_loss(measure, live[measure]) - as_loss(measure, promised[measure]),
        standard_error=math.hypot(live_error, promised_error),
        degrees_of_freedom=max(live_size - 1, 1),
    )
    return rise.surely_exceeds(_ROUNDING * promised[measure], tries=LOOKS)
