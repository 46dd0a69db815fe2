"""A version in memory: its ensemble, and the record of its training."""

from dataclasses import dataclass, replace
from typing import Any, NotRequired, TypeAlias, TypedDict

from votary.ensemble.combiners.own_weights import Weights
from votary.ensemble.ensemble import Ensemble
from votary.schema import Values

# A line of the leaderboard: `name`, `kind`, and each measure with its `_se` and `test_` twins.
Score: TypeAlias = dict[str, Any]


class TrainingRecord(TypedDict):
    """How a model came to be and how it scored. Predictions depend on none of it."""

    created: str
    options: dict[str, Any]
    data_hash: str
    libraries: dict[str, str]
    reading: dict[str, Any]
    rows: dict[str, int]  # Counts for "training", "validation" and perhaps "test".
    members: dict[str, dict[str, Any]]  # Each one's `estimator`, `scaling` and fitted `rows`.
    ranking: list[dict[str, Any]]  # Columns by information gain, best first.
    leaderboard: list[Score]
    verdict: list[str]
    notes: list[str]
    warnings: list[str]
    importance: NotRequired[list[dict[str, Any]]]  # Each column's, largest first.
    reweighted_from: NotRequired[int]  # The version whose members it has.


@dataclass(frozen=True, eq=False)
class StoredModel:
    ensemble: Ensemble
    record: TrainingRecord
    sample: Values  # The values of the first validation rows, which are in random order.
    name: str = ""
    version: int = 0  # 0 until it is saved.

    def adjusted(
        self, combiner: str | None, weights: Weights, threshold: float | None
    ) -> "StoredModel":
        """The model as a caller's weights for a combiner, and threshold, make it."""
        ensemble = self.ensemble.with_weights(weights, combiner) if weights else self.ensemble
        if threshold is not None:
            ensemble = ensemble.with_threshold(threshold)
        return self if ensemble is self.ensemble else replace(self, ensemble=ensemble)
