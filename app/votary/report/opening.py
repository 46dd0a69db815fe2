"""What the report says first: how the model does, beside the simplest things to do instead."""

from dataclasses import dataclass

from votary.evaluation.formatting import FLAG_EVERYONE, FLAG_NO_ONE, HEADINGS, find_score
from votary.evaluation.metrics import metric_of
from votary.evaluation.scorer import Scorer
from votary.objectives import objective_of
from votary.report.model_tables import TableCell, best, default_score, score_cell
from votary.store import Score, StoredModel
from votary.support.text import figure, spelled

_MEASURES_ON_A_CARD = 2  # For a model without costs.
_DECISION_HEADINGS = {"cost": "Cost a row", "recall": "Caught %", "precision": "Right flags %"}


@dataclass(frozen=True)
class Card:
    """A box of headline figures, for the model or for something that it is compared with."""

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


@dataclass(frozen=True)
class MeanMisses:
    """The mean absolute errors of a regression and of its baseline, as text."""

    model: str
    baseline: str


def cards(model: StoredModel) -> list[Card]:
    """Make the model's card, and then the cards of the two simplest alternatives."""
    default = default_score(model)
    has_costs = "cost" in default
    headings = _DECISION_HEADINGS if has_costs else _score_headings(model)

    def card(title: str, note: str, score: Score) -> Card:
        figures = {heading: score_cell(score, measure) for measure, heading in headings.items()}
        return Card(title, note, figures)

    model_card = card("This model", default["name"], default)
    if has_costs:
        return [
            model_card,
            card(FLAG_EVERYONE.capitalize(), "with no model", _baseline(model, FLAG_EVERYONE)),
            card(FLAG_NO_ONE.capitalize(), "with no model", _baseline(model, FLAG_NO_ONE)),
        ]
    member = best(model, "member")
    return [
        model_card,
        card("Its best member", member["name"], member),
        card("Baseline", "ignores every column", best(model, "baseline")),
    ]


def _score_headings(model: StoredModel) -> dict[str, str]:
    """Choose the cards' measures, the plainest first, and return the heading of each."""
    default = default_score(model)
    plainest = "error" if "error" in default else "rmse"
    metric = metric_of(model.ensemble.schema.target).name
    preferred = dict.fromkeys([plainest, metric, "log_loss", "mae"])
    if "actual_to_expected" in default:
        preferred = dict.fromkeys([metric, "actual_to_expected"])
    available = [measure for measure in preferred if measure in default]
    return {measure: HEADINGS[measure] for measure in available[:_MEASURES_ON_A_CARD]}


def mean_misses(model: StoredModel) -> MeanMisses | None:
    """Return a regression's mean miss beside the baseline's. It says little of counts."""
    target = model.ensemble.schema.target
    if target.classes or objective_of(target).has_log_link:
        return None
    return MeanMisses(
        model=figure(default_score(model)["mae"], 3),
        baseline=figure(best(model, "baseline")["mae"], 3),
    )


def flagging(model: StoredModel) -> Flagging | None:
    """Return how well a model with costs flags rows, or None for any other model.

    The figures are the leaderboard's, so that no row is judged by a model that was fitted on it.
    """
    ensemble = model.ensemble
    default = default_score(model)
    if ensemble.policy is None or ensemble.policy.costs is None or default["recall"] is None:
        return None
    target = ensemble.schema.target
    names = [spelled(target.classes[index]) for index in Scorer.of(ensemble).flagged]

    caught = default["recall"]
    precision = default["precision"] or 0
    prevalence = _baseline(model, FLAG_EVERYONE)["precision"]
    # These three are shares of all the rows.
    right_flags = prevalence * caught
    wrong_flags = right_flags * (1 / precision - 1) if precision else 0
    other_rows = 1 - prevalence
    return Flagging(names, caught, wrong_flags / (other_rows or 1), precision)


def _baseline(model: StoredModel, name: str) -> Score:
    score = find_score(model.record["leaderboard"], "baseline", name)
    assert score is not None
    return score
