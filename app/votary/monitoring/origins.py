"""What records keep of the version that answered them.

The monitor can then judge an answer without loading its version, which may have been deleted.
"""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, TypedDict

from votary.evaluation.formatting import Score
from votary.evaluation.scorer import Answers, Scorer
from votary.schema import Label
from votary.store import StoredModel
from votary.support.times import SECOND

_SCORED_ROWS = 5000  # A version's first request waits for these.


class Origin(TypedDict):
    """A version's description. Its keys are part of the format of the records."""

    # A number is given again once a model's folder is deleted, so these two name the version too.
    created: str
    data_hash: str
    target: str
    classes: list[Label]
    terms: dict[str, Any]  # Two versions' scores can be compared if their terms are equal.
    scores: dict[str, Score]  # Each combiner's, in validation.


def creation_time(record: Mapping[str, Any]) -> int:
    """Return the start of the second in which a version was made, from its training record."""
    return int(datetime.fromisoformat(record["created"]).timestamp()) * SECOND


def origin_of(model: StoredModel) -> Origin:
    """Describe a version for its records."""
    schema = model.ensemble.schema
    scorer = Scorer.of(model.ensemble)
    classes = schema.target.classes
    terms = {
        "judged_by": scorer.judged_by,
        "costs": None if scorer.costs is None else scorer.costs.tolist(),
        "flagged": [classes[index] for index in scorer.flagged],
        "weight": schema.weight,
    }
    lines = model.record["leaderboard"]
    scores = {line["name"]: line for line in lines if line["kind"] == "combiner"}
    default = model.ensemble.default_combiner
    if default in scores and model.ensemble.combiner(default).candidate and scorer.flagged:
        # A leaderboard has precision and recall only if there are costs.
        scores[default] = _validation_score(model, scorer) | scores[default]
    return Origin(
        created=model.record["created"],
        data_hash=model.record["data_hash"],
        target=schema.target.name,
        classes=list(classes),
        terms=terms,
        scores=scores,
    )


def _validation_score(model: StoredModel, scorer: Scorer) -> Score:
    """Score the default combiner on some validation rows, which are in random order."""
    ensemble = model.ensemble
    outputs = ensemble.combiner(None).combine(ensemble.validation.opinions[:_SCORED_ROWS])
    answers = Answers(outputs, ensemble.choose(outputs))
    return scorer.score(answers, model.validation_outcomes[:_SCORED_ROWS])
