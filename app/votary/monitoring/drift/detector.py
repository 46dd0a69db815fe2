"""Watching rows go by, and then saying how they differ from the training data."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from votary.errors import MemberError
from votary.monitoring.drift import dates
from votary.monitoring.drift.columns import ColumnCounts
from votary.monitoring.drift.comparison import Comparison, Sample
from votary.monitoring.drift.findings import DriftFinding, importance_shares, ranked
from votary.monitoring.drift.predictions import PredictionCounts, PredictionReference
from votary.monitoring.drift.relations import relations
from votary.monitoring.drift.reservoir import Reservoir
from votary.monitoring.drift.texts import vocabulary
from votary.monitoring.recurrence import Recurrence, recurrence_in_new_rows, recurrence_in_training
from votary.schema import DateColumn, Values
from votary.schema.columns.base import OrderedColumn
from votary.store import StoredModel
from votary.support.arrays import Floats

_CHECKS_PER_COLUMN = 4  # Blanks, a shift, and unseen categories, hours or two of vocabulary.


class DriftDetector:
    """Counts new rows and their predictions, chunk by chunk, and compares them with training's."""

    def __init__(
        self, model: StoredModel, combiner: str | None, *, any_unseen: bool = True
    ) -> None:
        """Count the references from a stored version.

        With `any_unseen`, one new category is a finding if training had no rare ones.
        """
        self._model = model
        self._schema = model.ensemble.schema
        self._any_unseen = any_unseen
        self._columns = [ColumnCounts(model, place) for place in range(len(self._schema.columns))]
        self._reference = PredictionReference(model, combiner)
        self._predictions = PredictionCounts(self._reference)
        self._importance = importance_shares(model)
        self._kept = Reservoir()

    def add(
        self,
        values: Values,
        unseen: Mapping[str, Counter[str]],
        *,
        outputs: Floats,
        keys: Mapping[str, Floats] | None = None,
    ) -> None:
        """Count some rows, given their values, their `unseen_categories` and the model's outputs.

        `keys` tell whose each row is, by columns that the model does not read, such as the hashes
        of a customer's id. NaN is no one's.
        """
        if not len(values):
            return
        for counts in self._columns:
            counts.add(values, unseen.get(counts.column.name))
        self._predictions.add(outputs)
        self._kept.add(values, outputs, keys or {})

    def mix(self) -> list[dict[str, Any]] | None:
        """Return each class's share of the predictions, here and on the validation rows."""
        return self._predictions.mix()

    def findings(self) -> list[DriftFinding]:
        """Return the drift so far: the columns', most important first, then the predictions'."""
        if self._kept.sample is None:
            return []
        sample = self._model.sample
        training = Sample(sample, self._reference.by_folds[: len(sample)])
        checks = _CHECKS_PER_COLUMN * len(self._columns) + 1
        comparison = Comparison(self._kept.sample, training, checks)
        # Repeats only weaken the evidence, so the search for them can wait until there is some.
        return self._find(comparison) and self._find(self._with_repeats(comparison))

    def _with_repeats(self, comparison: Comparison) -> Comparison:
        new = comparison.new.values.numbers
        training = comparison.training.values.numbers
        in_new = [*self._kept.groupings(), *recurrence_in_new_rows(self._schema, new, training)]
        in_training = recurrence_in_training(self._schema, training, new)
        if self._model.groups is not None:
            in_training.append(self._model.groups[: len(training)])
        return replace(
            comparison,
            new=replace(comparison.new, recurrence=Recurrence(in_new)),
            training=replace(comparison.training, recurrence=Recurrence(in_training)),
        )

    def _find(self, comparison: Comparison) -> list[DriftFinding]:
        moved_on = dates.columns_that_moved_on(self._model, comparison.new.values.numbers)
        findings = list(self._within_columns(comparison, moved_on))

        # A column that has changed by itself is bound to go with the others in a new way.
        changed = {finding.column for finding in findings}
        by_importance = sorted(
            enumerate(self._schema.columns), key=lambda entry: -self._importance[entry[1].name]
        )
        steady = {
            place: column
            for place, column in by_importance
            if column.name not in changed and place not in moved_on
        }
        findings = ranked([*findings, *relations(comparison, steady)], self._importance)

        of_predictions = self._predictions.finding(comparison)
        if of_predictions and not self._time_explains_predictions(comparison, list(moved_on)):
            findings.append(of_predictions)
        return findings

    def _within_columns(
        self, comparison: Comparison, moved_on: Mapping[int, OrderedColumn]
    ) -> Iterator[DriftFinding]:
        for place, counts in enumerate(self._columns):
            column = counts.column
            yield from counts.unseen(comparison, any_unseen=self._any_unseen)
            yield from counts.blanks(comparison)
            if place in moved_on:
                yield from dates.early_dates(comparison, place, moved_on[place])
            else:
                yield from counts.shift(comparison)
            if isinstance(column, DateColumn):
                yield from dates.hours(comparison, place, column)
            if column.type == "text":
                yield from vocabulary(comparison, place, column.name)

    def _time_explains_predictions(self, comparison: Comparison, moved_on: list[int]) -> bool:
        """Say whether the predictions would be as usual if the rows had training's dates."""
        if not moved_on:
            return False
        values = comparison.new.values
        training = comparison.training.values.numbers
        lenders = np.random.default_rng(0).integers(len(training), size=len(values))
        numbers = values.numbers.copy()
        numbers[:, moved_on] = training[lenders][:, moved_on]
        try:
            outputs = self._model.ensemble.outputs(
                Values(numbers, values.texts), self._reference.combiner
            )
        except MemberError:  # An imported model's own code may refuse a mix that never occurs.
            return False
        counts = PredictionCounts(self._reference)
        counts.add(outputs)
        set_back = replace(comparison, new=replace(comparison.new, outputs=outputs))
        return counts.finding(set_back) is None
