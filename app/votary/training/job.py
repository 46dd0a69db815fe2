"""The rows to learn from, and how they are split."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from votary.evaluation.learned_rows import LearnedRows, distinct_within_groups, hash_rows
from votary.objectives import Deviance, objective_of
from votary.schema import Schema, Values
from votary.support.arrays import Floats, Integers
from votary.training.folds import Fold
from votary.training.weights import normalised

if TYPE_CHECKING:
    from votary.training.encoding.embeddings import JobEmbeddings

_SKEWED = 1.0  # The least skewness, as a standardised third moment.


@dataclass(frozen=True)
class FitJob:
    """All that the fitting of a member needs, and that is sent to a worker."""

    schema: Schema
    values: Values
    targets: NDArray[Any]
    folds: Sequence[Fold]
    # The rows of one last fit, which is the one that is stored. None stores the only fold's fit.
    final_rows: Integers | None
    seed: int
    weights: Floats | None = None  # Of the rows, above 0.
    groups: Integers | None = None  # The rows of one group are in one fold.
    # In use, most rows are of known groups, so the groups only set some rows aside for a score.
    meets_known_groups: bool = False
    times: Floats | None = None  # If given, each fold validates on rows after those it fits on.
    is_fast: bool = False  # The user would rather have the model soon.
    embeddings: "JobEmbeddings | None" = None  # Of the texts, if there is a text model.

    @property
    def all_folds(self) -> list[Fold]:
        """The folds that members are fitted on. The stored members come from the last."""
        if self.final_rows is None:
            return list(self.folds)
        return [*self.folds, Fold(self.final_rows, np.empty(0, dtype=np.int64))]

    @property
    def learned(self) -> Integers:
        """The rows that the stored members are fitted on. There are none in an import."""
        return self.all_folds[-1].fitted

    @property
    def is_import(self) -> bool:
        """Whether every member was fitted elsewhere."""
        return not len(self.learned)

    @property
    def held_out(self) -> Integers:
        """The validation rows, fold after fold."""
        return np.concatenate([fold.held_out for fold in self.folds])

    def learned_rows(self) -> LearnedRows:
        """Hash the rows that the members learn from, and those that only the combiners do."""
        hashes = hash_rows(self.schema, self.values)
        groups = None if self.groups is None else self.groups[self.learned]
        by_members = distinct_within_groups(hashes[self.learned], groups)
        return LearnedRows(by_members).with_combiner_rows(hashes[self.held_out])

    @cached_property
    def exposures(self) -> Floats | None:
        return self.schema.exposures(self.values)

    def exposures_at(self, rows: Integers) -> Floats | None:
        """Return the exposures of some rows, if the target has one."""
        return None if self.exposures is None else self.exposures[rows]

    def of_rates(self) -> "FitJob":
        """Return the job as members learn it: the target for one unit of any exposure.

        The rates are weighted so that their deviance is that of the amounts.
        """
        if self.exposures is None:
            return self
        objective = objective_of(self.schema.target)
        assert isinstance(objective, Deviance)
        weights = self.exposures ** (2 - objective.power)
        if self.weights is not None:
            weights *= self.weights
        return replace(self, targets=self.targets / self.exposures, weights=normalised(weights))

    @cached_property
    def lowest_target(self) -> float:
        return float(self.targets.min())

    @cached_property
    def is_skewed(self) -> bool:
        """Whether the target is an amount with a long tail of large ones."""
        if self.schema.target.classes or self.lowest_target < 0:
            return False
        deviations = (self.targets - self.targets.mean()) / self.targets.std()
        return bool(np.mean(deviations**3) > _SKEWED)
