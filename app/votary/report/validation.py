"""What the served default combiner says about the validation rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from votary.report.model_tables import default_score, score_text
from votary.store import StoredModel
from votary.support.arrays import Booleans, Floats
from votary.support.text import spelled


def row_weights(model: StoredModel) -> Floats:
    """Of the validation rows."""
    validation = model.ensemble.validation
    weights = np.ones(len(validation)) if validation.weights is None else validation.weights
    return np.asarray(weights / weights.mean())


@dataclass(frozen=True)
class ValidationResults:
    """The served default combiner, on the members' answers for rows that they had not seen."""

    model: StoredModel
    outputs: Floats
    predictions: NDArray[Any]  # Class indices, or values.
    targets: NDArray[Any]
    weights: Floats  # 1 on average.

    @classmethod
    def of(cls, model: StoredModel) -> "ValidationResults":
        ensemble = model.ensemble
        outputs = ensemble.combiner(None).combine(ensemble.validation.opinions)
        predictions = ensemble.choose(outputs) if ensemble.schema.target.classes else outputs[:, 0]
        return cls(model, outputs, predictions, ensemble.validation.targets, row_weights(model))

    @property
    def classes(self) -> list[str]:
        return [spelled(label) for label in self.model.ensemble.schema.target.classes]

    def error(self, rows: Booleans | slice = slice(None)) -> float:
        """The share of wrong classes, or the RMSE."""
        misses = self.predictions[rows] - self.targets[rows]
        mean = np.average(misses != 0 if self.classes else misses**2, weights=self.weights[rows])
        return float(mean if self.classes else np.sqrt(mean))

    def provenance(self) -> str:
        """Which rows these are, and how their error stands to the leaderboard's."""
        name = self.model.ensemble.default_combiner
        measure, words = ("error", "error") if self.classes else ("rmse", "RMSE")
        here = score_text({measure: self.error(), f"{measure}_se": 0}, measure)
        there = score_text(default_score(self.model), measure)
        opening = (
            f"This is {name} on all {len(self.targets):,} validation rows, each answered by "
            f"members that were not fitted on it. Its {words} here is {here}"
        )
        if here == there:
            return f"{opening}, as on the leaderboard."
        return (
            f"{opening}, against the leaderboard's {there}. They differ because the combiner "
            "here is the one that is served, which was fitted on these rows, while the "
            "leaderboard refits it without the rows that it scores, and so is the fairer."
        )
