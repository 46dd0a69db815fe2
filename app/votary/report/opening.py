"""What the report says first: how the model does, beside the simplest things to do instead."""

from dataclasses import dataclass

import numpy as np

from votary.evaluation.baselines import baseline_for, flagged_classes
from votary.evaluation.formatting import FLAG_EVERYONE, FLAG_NO_ONE, HEADINGS, find_score
from votary.evaluation.metrics import metric_of
from votary.report.model_tables import TableCell, best, default_score, score_cell
from votary.store import Score, StoredModel
from votary.support.text import figure, spelled

_DECISION_HEADINGS = {"cost": "Cost a row", "recall": "Caught %", "precision": "Right flags %"}


@dataclass(frozen=True)
class Card:
    title: str
    note: str
    figures: dict[str, TableCell]  # By heading.


@dataclass(frozen=True)
class Flagging:
    """How a model with costs does at finding the classes that are dear to miss."""

    classes: list[str]
    caught: float  # The share of those classes' rows that it flags.
    wrongly_flagged: float  # The share of the other rows that it flags.
    precision: float  # The share of its flags that are right.


def cards(model: StoredModel) -> list[Card]:
    default, member = default_score(model), best(model, "member")
    if "cost" in default:
        headings = _DECISION_HEADINGS
        others = [
            (name.capitalize(), "with no model", _baseline(model, name))
            for name in (FLAG_EVERYONE, FLAG_NO_ONE)
        ]
    else:
        plain = "error" if "error" in default else "rmse"
        metric = metric_of(model.ensemble.schema.target).name
        measures = [m for m in dict.fromkeys([plain, metric, "log_loss", "mae"]) if m in default]
        headings = {measure: HEADINGS[measure] for measure in measures[:2]}
        others = [
            ("Its best member", member["name"], member),
            ("Baseline", "ignores every column", best(model, "baseline")),
        ]
    return [
        Card(title, note, {text: score_cell(score, measure) for measure, text in headings.items()})
        for title, note, score in [("This model", default["name"], default), *others]
    ]


def mean_misses(model: StoredModel) -> tuple[str, str] | None:
    """For a regression: the model's, and the baseline's."""
    if model.ensemble.schema.target.classes:
        return None
    return figure(default_score(model)["mae"], 3), figure(best(model, "baseline")["mae"], 3)


def flagging(model: StoredModel) -> Flagging | None:
    """From the leaderboard, so that no row is judged by a model that was fitted on it."""
    ensemble, default = model.ensemble, default_score(model)
    if ensemble.policy is None or ensemble.policy.costs is None or default["recall"] is None:
        return None
    target, seen = ensemble.schema.target, ensemble.validation
    flagged = flagged_classes(
        ensemble.policy.costs, baseline_for(target, seen.targets, seen.weights)
    )
    caught, precision = default["recall"], default["precision"] or 0
    prevalence = _baseline(model, FLAG_EVERYONE)["precision"]
    wrong_flags = prevalence * caught * (1 / precision - 1) if precision else 0
    names = [spelled(target.classes[index]) for index in np.flatnonzero(flagged)]
    return Flagging(names, caught, wrong_flags / (1 - prevalence or 1), precision)


def _baseline(model: StoredModel, name: str) -> Score:
    score = find_score(model.record["leaderboard"], "baseline", name)
    assert score is not None
    return score
