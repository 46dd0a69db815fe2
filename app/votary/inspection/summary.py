"""A model as one JSON document, for `GET /models/{name}` and `votary train --json`."""

from collections.abc import Sequence
from typing import Any

from votary.ensemble.decisions import Policy, Threshold
from votary.ensemble.ensemble import Ensemble
from votary.errors import Wording, as_keywords
from votary.evaluation.metrics import metric_of
from votary.store import StoredModel


def tuned_threshold(ensemble: Ensemble, combiner: str) -> float | None:
    """Return the probability from which a combiner was tuned to choose the positive class."""
    rule = ensemble.combiners.rules.get(combiner)
    if rule is not None and isinstance(rule.cut, Threshold):
        is_about_positive = rule.cut.positive == ensemble.schema.target.positive
        return rule.cut.probability if is_about_positive else 1 - rule.cut.probability
    return None


def describe(
    model: StoredModel, versions: Sequence[int], wording: Wording = as_keywords
) -> dict[str, Any]:
    """Describe a version. Its warnings advise options of training in a front end's `wording`."""
    ensemble = model.ensemble
    record = model.record
    schema = ensemble.schema
    members = list(ensemble.pipelines)
    policy = ensemble.policy or Policy()
    positive = schema.target.positive
    return {
        "name": model.name,
        "version": model.version,
        "versions": list(versions),
        "created": record["created"],
        "task": schema.target.task,
        "target": schema.target.name,
        "classes": list(schema.target.classes) or None,
        "positive_class": None if positive is None else schema.target.classes[positive],
        "metric": metric_of(schema.target).name,
        "weight": schema.weight,
        "exposure": schema.target.exposure,
        "quantiles": list(schema.target.quantiles),
        "increasing": list(schema.increasing),
        "decreasing": list(schema.decreasing),
        "costs": None if policy.costs is None else policy.costs.tolist(),
        "review": policy.review,
        "threshold": tuned_threshold(ensemble, ensemble.default_combiner),
        "columns": [column.describe() for column in schema.columns],
        "left_out": list(schema.left_out),
        "members": members,
        "compiled": {name: ensemble.pipelines[name].member.is_compiled for name in members},
        "default_combiner": ensemble.default_combiner,
        "combiners": {
            name: {"weights": None if weights is None else dict(zip(members, weights, strict=True))}
            for name, weights in ensemble.combiners.weights().items()
        },
        "rows": record["rows"],
        "leaderboard": record["leaderboard"],
        "importance": record.get("importance", []),
        "verdict": record["verdict"],
        "notes": record["notes"],
        "warnings": [warning.place + warning.worded(wording) for warning in record["warnings"]],
    }
