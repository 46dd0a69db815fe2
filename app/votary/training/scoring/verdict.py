"""What a leaderboard means, in words. No gain is claimed that noise could explain."""

from collections.abc import Iterator

import numpy as np

from votary.errors import listed, quoted
from votary.evaluation.formatting import FLAG_EVERYONE, FLAG_NO_ONE
from votary.evaluation.measures import Estimate, auc
from votary.schema import Target
from votary.support.text import figure
from votary.training.scoring.costs import measure_decisions
from votary.training.scoring.leaderboard import Leaderboard, LeaderboardEntry

_SURE = 2.0  # Standard errors of the row-by-row difference.
# For a metric that does not punish overfitting. On noise, the best of many combiners is often two
# standard errors above chance.
_SURER = 3.0
_MIN_GAIN = 0.001  # The least share of a loss that is worth mentioning as saved.
_POOR = 1.25  # A log loss, over the lowest on offer.
_HARDLY_EVER = 0.05  # A class's predictions, as a share of its rows.


def verdict(board: Leaderboard, target: Target) -> list[str]:
    chosen, member, baseline = (board.best(kind) for kind in ("combiner", "member", "baseline"))
    against_baseline = (
        f"The model's {_comparison(board, chosen, baseline)} than that of a baseline that "
        "ignores every column"
        if _beats_baseline(board)
        else "The model is no better than a baseline that ignores every column"
    )
    against_member = (
        f"The ensemble's {_comparison(board, chosen, member)} than that of its best member, "
        f"{member.name}"
        if _beats(board, chosen, member)
        else f"The ensemble is no better than its best member, {member.name}, beyond noise"
    )
    # The default metric goes without saying.
    unit = f"{board.metric.wording} " if target.metric and not _beats_baseline(board) else ""
    return [
        f"{against_baseline} ({unit}{_figures(chosen, baseline)}).",
        f"{against_member} ({_figures(chosen, member)}).",
        _why_default(board, chosen),
        *_on_decisions(board, chosen, target),
    ]


def score_warnings(board: Leaderboard, target: Target) -> list[str]:
    return [
        *_no_better(board),
        *_never_predicted(board, target),
        *_poor_probabilities(board),
        *_idle_members(board),
    ]


def _why_default(board: Leaderboard, chosen: LeaderboardEntry) -> str:
    metric = board.metric
    best, better = ("highest", "higher") if metric.higher_is_better else ("lowest", "lower")
    reason = (
        f"The default combiner is {chosen.name}, which has the {best} {metric.wording} on "
        "rows that it was not fitted on"
    )
    barred = list(filter(board.is_barred, board.entries))
    if not barred:
        return f"{reason}."
    reason += f", leaving aside {len(barred)} rules that are never the default."
    if metric.gain(barred[0].score, chosen.score).value > _MIN_GAIN * chosen.score.value:
        doubt = "" if _beats(board, barred[0], chosen) else ", but within noise"
        figures = _figures(barred[0], chosen)
        reason += f" Of those, {barred[0].name} scores {better} ({figures}){doubt}."
    return reason


def _on_decisions(board: Leaderboard, chosen: LeaderboardEntry, target: Target) -> Iterator[str]:
    if (policy := board.policy) is None:
        return

    def measures(entry: LeaderboardEntry) -> dict[str, Estimate]:
        found = measure_decisions(entry.answers, board.validation, policy, board.baseline)
        return {name: estimate for name, estimate in found.items() if estimate}

    own = measures(chosen)
    if policy.costs is not None:
        lines = {entry.name: entry for entry in board.entries if entry.kind == "baseline"}
        flag = target.classes[lines[FLAG_EVERYONE].answers.always or 0]
        everyone, no_one = (measures(lines[name])["cost"] for name in (FLAG_EVERYONE, FLAG_NO_ONE))
        savings = [other - own["cost"] for other in (everyone, no_one)]
        ending = ", so the model saves nothing"
        if all(saving.value > 0 for saving in savings):
            ending = "" if all(_is_clear(board, s) for s in savings) else f"{ending} beyond noise"
        yield (
            f"Its mistakes cost {figure(own['cost'].value, 3)} a row, against "
            f"{figure(everyone.value, 3)} for flagging everyone as {quoted(flag)} and "
            f"{figure(no_one.value, 3)} for flagging no one{ending}."
        )
    if "kept_error" in own:
        cost = f", and the cost {figure(own['kept_cost'].value, 3)} a row"
        yield (
            f"It sends {100 * own['reviewed'].value:.1f} % of rows to review. Among the rest the "
            f"error is {100 * own['kept_error'].value:.1f} %{'' if policy.costs is None else cost}."
        )


def _no_better(board: Leaderboard) -> Iterator[str]:
    if _beats_baseline(board):
        return
    start = f"The model is no better than the baseline in {board.metric.wording}, beyond noise."
    if _ranks_well(board, _of_least_loss(board), _SURER):
        yield (
            f"{start} It does rank rows better than chance, so set --cost to say which mistakes "
            "matter, or use its probabilities. --metric auc judges it by that ranking."
        )
    elif board.metric.name == "mae":
        yield (
            f"{start} Members aim at the mean, and MAE favours the median. If totals matter, use "
            "--metric rmse; if not, add rows, or columns that bear on the target."
        )
    else:
        yield (
            f"{start} Do not rely on it: check that each row has its own target, and add rows, or "
            "columns that bear on the target."
        )


def _never_predicted(board: Leaderboard, target: Target) -> Iterator[str]:
    if not target.classes:
        return
    choices = board.best("combiner").answers.choices(board.policy)
    actual, predicted = (
        np.bincount(one, minlength=target.outputs) for one in (board.validation.targets, choices)
    )
    missed = np.flatnonzero(predicted < _HARDLY_EVER * actual).tolist()
    if not missed:
        return
    cost = f"--cost {quoted(f'{target.classes[missed[0]]}=N')}"
    has_costs = board.policy is not None and board.policy.costs is not None
    advice = f"train with {cost}, where missing it is N times as bad as another mistake"
    if has_costs:
        advice = f"raise N in {cost}"
    if target.positive is not None:
        way = "lower" if missed == [target.positive] else "higher"
        advice += f", or predict with a {way} threshold="
    times = int(predicted[missed].sum())
    yield (
        f"The default answer {'almost never' if times else 'never'} predicts the class "
        f"{listed((target.classes[index] for index in missed), most=10)}: {times:,} of the "
        f"validation rows got that answer, and {actual[missed].sum():,} should have. "
        f"To catch more, {advice}."
    )


def _poor_probabilities(board: Leaderboard) -> Iterator[str]:
    """A metric of classes or of ranks may pick a combiner that counts votes, or is far too sure."""
    chosen, other = board.best("combiner"), _of_least_loss(board)
    is_poor = chosen.loss.value > _POOR * other.loss.value
    if (
        board.validation.task == "classification"
        and is_poor
        and _is_clear(board, chosen.loss - other.loss)
    ):
        yield (
            f"The probabilities of {chosen.name}, which is best by {board.metric.wording}, cannot "
            f"be taken at their word: its log loss is {figure(chosen.loss.value, 3)}, against "
            f"{figure(other.loss.value, 3)} for {other.name}. For probabilities, or with "
            f"threshold=, ask for combiner={other.name}."
        )


def _idle_members(board: Leaderboard) -> Iterator[str]:
    """Name the members that learned nothing: a Gaussian process, for one, fails quietly.

    An overconfident member has a poor log loss, and is still of use if it ranks well.
    """
    baseline = board.best("baseline")
    idle = [
        entry.name
        for entry in board.entries
        if entry.kind == "member"
        and entry.loss.value >= (1 - _MIN_GAIN) * baseline.loss.value
        and not _ranks_well(board, entry)
    ]
    if len(idle) == 1:
        yield f"Member {idle[0]!r} predicts no better than the baseline."
    elif idle:
        yield f"Members {listed(idle)} predict no better than the baseline."


def _of_least_loss(board: Leaderboard) -> LeaderboardEntry:
    candidates = (e for e in board.entries if e.kind == "combiner" and not board.is_barred(e))
    return min(candidates, key=lambda entry: entry.loss.value)


def _beats_baseline(board: Leaderboard) -> bool:
    """Guessing at random can beat any one answer in F1, so that takes some skill besides."""
    chosen, sure = board.best("combiner"), _SURER if board.metric.higher_is_better else _SURE
    is_skilled = board.metric.name != "f1" or _ranks_well(board, chosen, sure)
    return is_skilled and _beats(board, chosen, board.best("baseline"), sure)


def _ranks_well(board: Leaderboard, entry: LeaderboardEntry, sure: float = _SURE) -> bool:
    rows = board.validation
    if rows.task == "regression":
        return False
    area = auc(entry.answers.outputs, rows.targets, rows.weights)
    return area is not None and area.value - 0.5 > sure * area.standard_error(board.groups)


def _beats(
    board: Leaderboard, one: LeaderboardEntry, other: LeaderboardEntry, sure: float = _SURE
) -> bool:
    gain = board.metric.gain(one.score, other.score)
    return gain.value > sure * gain.standard_error(board.groups) + 1e-9 * other.score.value


def _is_clear(board: Leaderboard, gain: Estimate) -> bool:
    return gain.value > _SURE * gain.standard_error(board.groups)


def _comparison(board: Leaderboard, one: LeaderboardEntry, other: LeaderboardEntry) -> str:
    if board.metric.higher_is_better:
        return f"{board.metric.wording} is higher"
    return (
        f"{board.metric.wording} is {100 * (1 - one.score.value / other.score.value):.3g} % lower"
    )


def _figures(one: LeaderboardEntry, other: LeaderboardEntry) -> str:
    return f"{figure(one.score.value, 4)} against {figure(other.score.value, 4)}"
