"""The opening of a training's result: how good the model is, in plain words."""

from collections.abc import Mapping
from typing import Any

from votary.errors import listed, quoted
from votary.evaluation.formatting import find_score
from votary.support.text import figure, percent

_ON_SCORES = 3  # A verdict's first sentences: on the baseline, the best member and the default.


def verdict_sentences(description: Mapping[str, Any], *, full: bool) -> list[str]:
    """List a headline, then the stored verdict, with what it says of costs and review first."""
    verdict = description["verdict"]
    scores = verdict[:_ON_SCORES]
    decisions = verdict[_ON_SCORES:]
    if not full:  # The table below it shows the default combiner and the best member too.
        scores = scores[: 1 if decisions else 2]
    return [f"On rows new to it, {_headline(description)}.", *decisions, *scores]


def _headline(description: Mapping[str, Any]) -> str:
    scores = description["leaderboard"]
    target = quoted(description["target"])
    own = find_score(scores, "combiner", description["default_combiner"])
    baseline = find_score(scores, "baseline", "baseline")
    assert own is not None
    assert baseline is not None
    if description["exposure"]:
        from votary.evaluation.metrics import METRICS

        # Most counts are 0, so the mean miss would favour a model that predicts too few.
        metric = METRICS[description["metric"]]
        return (
            f"the model's {metric.wording} for {target} is {figure(own[metric.name], 4)}, where "
            f"one rate for every row gets {figure(baseline[metric.name], 4)}"
        )
    if not description["classes"]:
        return (
            f"the model misses {target} by {figure(own['mae'], 3)} on average, where one guess for "
            f"every row misses by {figure(baseline['mae'], 3)}"
        )
    costs = description["costs"] or [1]
    classes_and_costs = zip(description["classes"], costs, strict=False)
    dear = [label for label, cost in classes_and_costs if cost > min(costs)]
    if dear and own["recall"] is not None:
        which = f"{'the classes' if len(dear) > 1 else 'class'} {listed(dear, most=3)}"
        caught = f"the model catches {percent(own['recall'])} of {which}"
        if own["precision"] is None:
            return f"{caught}, as it flags none"
        return f"{caught}, and {percent(own['precision'])} of its flags are right"
    return (
        f"the model gets {target} right {percent(1 - own['error'])} of the time, where one answer "
        f"for every row gets {percent(1 - baseline['error'])}"
    )
