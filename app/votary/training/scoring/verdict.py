"""What a leaderboard means, in words. No gain is claimed that noise could explain."""

from collections.abc import Iterator

from votary.ensemble.combiners import PLAIN, candidates_for
from votary.errors import quoted
from votary.evaluation.evidence import paired_gain, shortfall
from votary.evaluation.formatting import FLAG_EVERYONE, FLAG_NO_ONE
from votary.evaluation.measures import Estimate, auc
from votary.support.text import figure, percent
from votary.training.scoring.leaderboard import Leaderboard, LeaderboardEntry

# The default is the best of about this many combiners. In a metric that does not punish
# overfitting, such a best is often two standard errors above chance on a table of noise.
COMBINERS_TRIED = 17
MIN_GAIN = 0.001  # The least share of a loss that is worth mentioning as saved.


def verdict(board: Leaderboard) -> list[str]:
    """Set the default combiner against the baseline and its best member, and give its costs."""
    return [
        _against_baseline(board),
        _against_member(board),
        _why_default(board),
        *_on_cut(board),
        *_on_costs(board),
        *_on_review(board),
        *_on_total(board),
        *_on_quantiles(board),
    ]


def beats_baseline(board: Leaderboard) -> bool:
    """Say whether the default combiner is better than the best baseline, beyond noise."""
    default = board.best("combiner")
    tries = COMBINERS_TRIED if board.metric.higher_is_better else 1
    # Guessing at random can beat any one answer in F1, so F1 takes some skill besides.
    if board.metric.name == "f1" and not ranks_well(board, default, tries):
        return False
    return board.gain(default, board.best("baseline")).surely_exceeds(tries=tries)


def ranks_well(board: Leaderboard, entry: LeaderboardEntry, tries: int = 1) -> bool:
    """Say whether a line's AUC is above chance, beyond noise."""
    outcomes = board.outcomes
    if not outcomes.are_classes:
        return False
    area = auc(entry.answers.outputs, outcomes.targets, outcomes.weights)
    return area is not None and paired_gain(area, 0.5, outcomes).surely_exceeds(tries=tries)


def _against_baseline(board: Leaderboard) -> str:
    default = board.best("combiner")
    baseline = board.best("baseline")
    figures = _figures(default, baseline)
    rival = "a baseline that ignores every column"
    if beats_baseline(board):
        return f"The model's {_lead(board, default, baseline)} than that of {rival} ({figures})."
    if board.target.metric:  # The default metric goes without saying.
        figures = f"{board.metric.wording} {figures}"
    if shortfall(board.outcomes):
        return f"There are too few rows to tell whether the model beats {rival} ({figures})."
    return f"The model is no better than {rival} ({figures})."


def _against_member(board: Leaderboard) -> str:
    default = board.best("combiner")
    member = board.best("member")
    if _follows_one_member(board):
        return f"The model has one member, {member.name}."
    figures = _figures(default, member)
    rival = f"its best member, {member.name}"
    gain = board.gain(default, member)
    if gain.surely_exceeds():
        return f"The ensemble's {_lead(board, default, member)} than that of {rival} ({figures})."
    if gain.shortfall:
        return f"There are too few rows to tell whether the ensemble beats {rival} ({figures})."
    return f"The ensemble is no better than {rival}, beyond noise ({figures})."


def _follows_one_member(board: Leaderboard) -> bool:
    return board.validation.members == 1 and board.best("combiner").name in PLAIN.values()


def _why_default(board: Leaderboard) -> str:
    default = board.best("combiner")
    if _follows_one_member(board):
        return f"The default combiner is {default.name}, which follows the model's one member."
    metric = board.metric
    best = "highest" if metric.higher_is_better else "lowest"
    reason = (
        f"The default combiner is {default.name}, which has the {best} {metric.wording} on "
        "rows that it was not fitted on"
    )
    barred = [entry for entry in board.entries if board.is_barred(entry)]
    if not barred:
        return f"{reason}."
    reason += f", leaving aside {len(barred)} rules that are never the default"
    is_usual = not any(entry.name in candidates_for(board.target.task) for entry in barred)
    reason += "." if is_usual else " of such a model."

    rival = barred[0]
    gain = board.gain(rival, default)
    if gain.value <= MIN_GAIN * default.score.value:
        return reason
    better = "higher" if metric.higher_is_better else "lower"
    doubt = "" if gain.surely_exceeds() else ", but within noise"
    return f"{reason} Of those, {rival.name} scores {better} ({_figures(rival, default)}){doubt}."


def _on_cut(board: Leaderboard) -> Iterator[str]:
    if board.policy is None or board.policy.tuned_for is None:
        return
    outcomes = board.outcomes
    default = board.best("combiner")
    untuned = board.metric.of(default.answers.outputs, outcomes.targets, outcomes.weights)
    yield (
        f"Its choice of class is tuned for the {board.metric.wording}, which is "
        f"{figure(default.score.value, 3)}, against {figure(untuned.value, 3)} for the most "
        "probable class."
    )


def _on_costs(board: Leaderboard) -> Iterator[str]:
    if board.scorer.costs is None:
        return
    baselines = {entry.name: entry for entry in board.entries if entry.kind == "baseline"}
    cost = _cost(board, board.best("combiner"))
    of_everyone = _cost(board, baselines[FLAG_EVERYONE])
    of_no_one = _cost(board, baselines[FLAG_NO_ONE])
    savings = [board.scorer.gain(cost, other, board.outcomes) for other in (of_everyone, of_no_one)]

    if any(saving.value <= 0 for saving in savings):
        ending = ", so the model saves nothing"
    elif all(saving.surely_exceeds() for saving in savings):
        ending = ""
    else:
        ending = ", so the model saves nothing beyond noise"
    flagged = board.target.classes[baselines[FLAG_EVERYONE].answers.choices[0]]
    yield (
        f"Its mistakes cost {figure(cost.value, 3)} a row, against "
        f"{figure(of_everyone.value, 3)} for flagging everyone as {quoted(flagged)} and "
        f"{figure(of_no_one.value, 3)} for flagging no one{ending}."
    )


def _on_review(board: Leaderboard) -> Iterator[str]:
    if not board.scorer.has_review:
        return
    score = board.scorer.score(board.best("combiner").answers, board.outcomes)
    if score["kept_error"] is None:
        return
    cost = ""
    if board.scorer.costs is not None:
        cost = f", and the cost {figure(score['kept_cost'], 3)} a row"
    yield (
        f"It sends {100 * score['reviewed']:.1f} % of rows to review. Among the rest the "
        f"error is {100 * score['kept_error']:.1f} %{cost}."
    )


def _on_total(board: Leaderboard) -> Iterator[str]:
    ratio = board.scorer.score(board.best("combiner").answers, board.outcomes).get(
        "actual_to_expected"
    )
    if ratio is not None:
        yield f"The actual total is {100 * ratio:.1f} % of the predicted total."


def _on_quantiles(board: Leaderboard) -> Iterator[str]:
    if not board.scorer.levels:
        return
    score = board.scorer.score(board.best("combiner").answers, board.outcomes)
    of_baseline = board.scorer.score(board.best("baseline").answers, board.outcomes)
    shares = [f"{percent(score[f'below_{level}'])} for {level}" for level in board.scorer.levels]
    yield (
        f"The share of targets at or below each quantile is {', '.join(shares)}. Their pinball "
        f"loss is {figure(score['pinball_loss'], 4)}, against "
        f"{figure(of_baseline['pinball_loss'], 4)} for quantiles that ignore every column."
    )


def _cost(board: Leaderboard, entry: LeaderboardEntry) -> Estimate:
    cost = board.scorer.judge(entry.answers, board.outcomes)
    assert cost is not None
    return cost


def _lead(board: Leaderboard, entry: LeaderboardEntry, other: LeaderboardEntry) -> str:
    if board.metric.higher_is_better:
        return f"{board.metric.wording} is higher"
    saved = 1 - entry.score.value / other.score.value
    return f"{board.metric.wording} is {100 * saved:.3g} % lower"


def _figures(entry: LeaderboardEntry, other: LeaderboardEntry) -> str:
    return f"{figure(entry.score.value, 4)} against {figure(other.score.value, 4)}"
