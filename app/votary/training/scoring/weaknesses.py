"""Warnings about what a leaderboard shows to be weak in a model."""

from collections.abc import Iterator

import numpy as np

from votary.errors import Notice, Remedy, listed
from votary.evaluation.evidence import paired_gain, shortfall
from votary.support.text import figure
from votary.training.scoring.leaderboard import Leaderboard, LeaderboardEntry
from votary.training.scoring.verdict import COMBINERS_TRIED, MIN_GAIN, beats_baseline, ranks_well

_POOR_LOG_LOSS = 1.25  # As a multiple of the lowest log loss on offer.
_HARDLY_EVER = 0.05  # A class's predictions, as a share of its rows.


def score_warnings(board: Leaderboard) -> list[Notice]:
    """Warn of a model that has learned little, ignores a class, or is far too sure."""
    return [
        *_no_better(board),
        *_never_predicted(board),
        *_poor_probabilities(board),
        *_idle_members(board),
    ]


def _no_better(board: Leaderboard) -> Iterator[Notice]:
    too_few = shortfall(board.outcomes)
    if too_few:
        statement = f"The scores cannot be relied on: in validation {too_few}. Add rows."
        yield Notice.general(statement, "too_few_rows")
        return
    if beats_baseline(board):
        return

    statement = f"The model is no better than the baseline in {board.metric.wording}, beyond noise."
    remedy = None
    if ranks_well(board, _of_least_loss(board), COMBINERS_TRIED):
        statement += " It does rank rows better than chance, which the metric auc would show."
        advice = "Use its probabilities, or say which mistakes matter with {}."
        if board.scorer.costs is None:
            remedy = Remedy("cost", advice=advice)
    elif board.metric.name == "mae" and _is_mostly_one_value(board):
        statement += " Most targets are equal, so that value is the median of nearly any row."
        remedy = Remedy("metric", ("rmse",), "If totals matter, use {}.")
    else:
        statement += (
            " Do not rely on it: check that each row has its own target, and add rows, or "
            "columns that bear on the target."
        )
    yield Notice.general(statement, "no_better", remedy)


def _is_mostly_one_value(board: Leaderboard) -> bool:
    targets = board.outcomes.targets
    return bool(np.mean(targets == np.median(targets)) > 0.5)


def _never_predicted(board: Leaderboard) -> Iterator[Notice]:
    target = board.target
    if not target.classes:
        return
    actual = np.bincount(board.outcomes.targets, minlength=target.outputs)
    predicted = np.bincount(board.best("combiner").answers.choices, minlength=target.outputs)
    missed = np.flatnonzero(predicted < _HARDLY_EVER * actual).tolist()
    if not missed:
        return

    labels = [target.classes[index] for index in missed]
    times = int(predicted[missed].sum())
    how_often = "almost never" if times else "never"
    statement = (
        f"The default answer {how_often} predicts the class {listed(labels, most=10)}: {times:,} "
        f"of the validation rows got that answer, and {actual[missed].sum():,} should have."
    )
    advice = "train with {}, where missing it is N times as bad as another mistake"
    if board.scorer.costs is not None:
        advice = "raise N in {}"
    if target.positive is not None:
        way = "lower" if missed == [target.positive] else "higher"
        advice += f", or predict with a {way} threshold="
    remedy = Remedy("cost", (f"{labels[0]}=N",), f"To catch more, {advice}.")
    yield Notice.general(statement, "never_predicted", remedy)


def _poor_probabilities(board: Leaderboard) -> Iterator[Notice]:
    """A metric of classes or of ranks may pick a combiner that counts votes, or is far too sure."""
    if not board.target.classes:
        return
    default = board.best("combiner")
    other = _of_least_loss(board)
    is_poor = default.loss.value > _POOR_LOG_LOSS * other.loss.value
    if is_poor and paired_gain(default.loss, other.loss, board.outcomes).surely_exceeds():
        statement = (
            f"The probabilities of {default.name}, which is best by {board.metric.wording}, cannot "
            f"be taken at their word: its log loss is {figure(default.loss.value, 3)}, against "
            f"{figure(other.loss.value, 3)} for {other.name}. For probabilities, or with "
            f"threshold=, ask for combiner={other.name}."
        )
        yield Notice.general(statement, "poor_probabilities")


def _idle_members(board: Leaderboard) -> Iterator[Notice]:
    """Name the members that learned nothing, as a Gaussian process may do quietly.

    An overconfident member has a poor log loss, and is still of use if it ranks well.
    """
    if shortfall(board.outcomes):
        return
    useful_loss = (1 - MIN_GAIN) * board.best("baseline").loss.value
    members = [entry for entry in board.entries if entry.kind == "member"]
    idle = [
        member.name
        for member in members
        if member.loss.value >= useful_loss and not ranks_well(board, member)
    ]
    if not idle:
        return
    subject = (
        f"Member {idle[0]!r} predicts" if len(idle) == 1 else f"Members {listed(idle)} predict"
    )
    yield Notice.general(f"{subject} no better than the baseline.", "idle_member")


def _of_least_loss(board: Leaderboard) -> LeaderboardEntry:
    return min(board.candidates, key=lambda entry: entry.loss.value)
