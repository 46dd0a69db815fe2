"""Finding how new rows differ from the training data, from running counts."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from votary.errors import listed, quoted
from votary.monitoring.proportions import Distribution, Proportions
from votary.schema import Column, Values
from votary.store import StoredModel
from votary.support.arrays import Booleans, Floats
from votary.support.text import percent

if TYPE_CHECKING:
    from votary.tables import MatchedTable

DriftKind: TypeAlias = Literal["unseen", "blanks", "shift", "predictions"]

_COLUMN_QUANTILES = np.linspace(0, 1, 21)
# A tree refitted on all rows has other leaves, so predicted values are compared coarsely.
_PREDICTION_QUANTILES = np.array([0.1, 0.3, 0.5, 0.7, 0.9])
_CHECKS_PER_COLUMN = 3  # They look for unseen categories, for blanks and for a shift.
_KEPT_EXAMPLES = 1000  # A column's commonest unseen categories are counted by name.
_SHOWN_EXAMPLES = 3


@dataclass(frozen=True)
class DriftFinding:
    """One way in which new rows differ from the training data."""

    kind: DriftKind
    column: str
    share: float  # The share of the new rows that the finding is about.
    expected: float  # The same share in training.
    message: str


class DriftDetector:
    """Counts new rows and their predictions, chunk by chunk, and compares them with training's."""

    def __init__(
        self, model: StoredModel, combiner: str | None, *, any_unseen: bool = True
    ) -> None:
        """Count the references from a stored version.

        With `any_unseen`, one new category is a finding if training had no rare ones.
        """
        schema = model.ensemble.schema
        self._any_unseen = any_unseen
        self._target = schema.target
        self._labels = model.ensemble.labels
        self._columns = _column_counts(model)
        self._predictions = _prediction_distribution(model, combiner)
        self._checks = _CHECKS_PER_COLUMN * len(schema.columns) + 1  # The predictions have one.

    def add(
        self, values: Values, unseen: Mapping[str, Counter[str]], predictions: NDArray[Any]
    ) -> None:
        """Count some rows, given their values, their `unseen_categories` and their predictions."""
        for index, counts in enumerate(self._columns):
            column = counts.column
            counts.add(column.measure(values.numbers[:, index], values.texts))
            if column.name in unseen:
                counts.add_unseen(unseen[column.name])
        self._predictions.add(self._as_numbers(predictions))

    def mix(self) -> list[dict[str, Any]] | None:
        """Return each class's share of the predictions, here and on the validation rows."""
        classes = self._target.classes
        if not classes:
            return None
        shares = self._predictions.observed.shares.tolist()
        usual_shares = self._predictions.usual.shares.tolist()
        return [
            {"class": label, "share": share, "expected": expected}
            for label, share, expected in zip(classes, shares, usual_shares, strict=True)
        ]

    def findings(self) -> list[DriftFinding]:
        """Return the drift in the rows so far: each column's in turn, then the predictions'."""
        if not any(counts.rows for counts in self._columns):
            return []
        findings: list[DriftFinding | None] = []
        for counts in self._columns:
            findings.append(counts.unseen_finding(self._checks, self._any_unseen))
            findings.append(counts.blanks_finding(self._checks))
            findings.append(counts.shift_finding(self._checks))
        findings.append(self._predictions_finding())
        return [finding for finding in findings if finding is not None]

    def _predictions_finding(self) -> DriftFinding | None:
        """Report the class, or the range of values, whose share of the predictions moved most."""
        distribution = self._predictions
        index = distribution.widest_gap(self._checks)
        if index is None:
            return None
        if self._target.classes:
            claim = f"predictions are {quoted(self._target.classes[index])}"
        else:
            direction, cut = distribution.side(index)
            claim = f"predictions are {direction} {cut:.6g}"
        return _finding(
            "predictions",
            self._target.name,
            claim,
            distribution.observed,
            distribution.usual,
            index,
        )

    def _as_numbers(self, predictions: NDArray[Any]) -> Floats:
        """Replace each predicted class by its index. Predicted values are numbers already."""
        if not self._target.classes:
            return predictions
        is_class = predictions[:, None] == self._labels
        return np.asarray(is_class.argmax(axis=1), dtype=np.float64)


@dataclass
class _ColumnCounts:
    """One column's running counts, beside those of training."""

    column: Column
    distribution: Distribution
    usual_blanks: Proportions
    rows: int = 0
    unseen_rows: int = 0
    unseen_examples: Counter[str] = field(default_factory=Counter)

    def add(self, measures: Floats) -> None:
        """Count some rows. A blank and an unseen category are both NaN here."""
        self.rows += len(measures)
        self.distribution.add(measures)

    def add_unseen(self, categories: Counter[str]) -> None:
        """Count categories that training lacked."""
        self.unseen_rows += categories.total()
        commonest = (self.unseen_examples + categories).most_common(_KEPT_EXAMPLES)
        self.unseen_examples = Counter(dict(commonest))

    def unseen_finding(self, checks: int, any_unseen: bool) -> DriftFinding | None:
        """Report new categories, if there are more than training gives reason to expect."""
        if not self.unseen_rows:
            return None
        # Good and Turing: new categories come about as often as training met one only once.
        sample = self.distribution.usual
        singletons = int(np.sum(sample.hits == 1))
        usual = _proportion(singletons, sample.rows)
        observed = _proportion(self.unseen_rows, self.rows)
        none_expected = any_unseen and not singletons
        too_many = observed.gaps(usual, checks)[0] > 0
        if not (none_expected or too_many):
            return None

        share = self.unseen_rows / self.rows
        commonest = (text for text, _ in self.unseen_examples.most_common())
        message = (
            f"Categories that training never saw fill {self.unseen_rows:,} of {self.rows:,} rows "
            f"({percent(share)}): {listed(commonest, _SHOWN_EXAMPLES)}."
        )
        return DriftFinding("unseen", self.column.name, share, float(usual.shares[0]), message)

    def blanks_finding(self, checks: int) -> DriftFinding | None:
        """Report a rise or a fall in the share of blank cells."""
        blank_rows = self.rows - self.distribution.observed.rows - self.unseen_rows
        blanks = _proportion(blank_rows, self.rows)
        if not blanks.gaps(self.usual_blanks, checks)[0]:
            return None
        return _finding("blanks", self.column.name, "cells are blank", blanks, self.usual_blanks, 0)

    def shift_finding(self, checks: int) -> DriftFinding | None:
        """Report the category, or the range of values, whose share moved most."""
        distribution = self.distribution
        index = distribution.widest_gap(checks)
        if index is None:
            return None
        if self.column.levels:
            claim = f"values are {quoted(self.column.show(index))}"
        else:
            direction, cut = distribution.side(index)
            claim = self.column.say_beyond(direction, cut)
        return _finding(
            "shift", self.column.name, claim, distribution.observed, distribution.usual, index
        )


def unseen_categories(matched: "MatchedTable", sound: Booleans) -> dict[str, Counter[str]]:
    """Count, by column, the sound rows' categories that training lacked."""
    unseen: dict[str, Counter[str]] = defaultdict(Counter)
    for name, cell_warnings in matched.cell_warnings.items():
        for rows, text, warning in cell_warnings:
            if warning.code not in ("unseen_category", "new_category"):
                continue
            count = int(sound[rows].sum())
            if count:
                unseen[name][text] += count
    return unseen


def _column_counts(model: StoredModel) -> list[_ColumnCounts]:
    """Start the counts of each column, from a version's sample and its record of training."""
    reading = model.record["reading"]
    blanks_by_name = {column["name"]: column["missing"] for column in reading["columns"]}
    counts = []
    for index, column in enumerate(model.ensemble.schema.columns):
        measures = column.measure(model.sample.numbers[:, index], model.sample.texts)
        distribution = Distribution([measures], column.levels, _COLUMN_QUANTILES)
        usual_blanks = _proportion(blanks_by_name[column.name], reading["rows"])
        counts.append(_ColumnCounts(column, distribution, usual_blanks))
    return counts


def _prediction_distribution(model: StoredModel, combiner: str | None) -> Distribution:
    """Start the counts of the predictions, with two references.

    Members fitted on folds are a little vaguer than the stored ones, which are a little too sure of
    their own rows. The mix of predictions has drifted only if it departs from both.
    """
    ensemble = model.ensemble
    classes = len(ensemble.schema.target.classes)
    fold_outputs = ensemble.combiner(combiner).combine(ensemble.validation.opinions)
    stored_outputs = ensemble.outputs(model.sample, combiner)
    references = []
    for outputs in (fold_outputs, stored_outputs):
        predictions = ensemble.choose(outputs, combiner) if classes else outputs.ravel()
        references.append(np.asarray(predictions, np.float64))
    return Distribution(references, classes, _PREDICTION_QUANTILES)


def _finding(
    kind: DriftKind, column: str, claim: str, observed: Proportions, usual: Proportions, index: int
) -> DriftFinding:
    """Word a finding about the share at `index`. A claim reads like "cells are blank"."""
    share = float(observed.shares[index])
    expected = float(usual.shares[index])
    message = f"{percent(share)} of {claim}, against {percent(expected)} in training."
    return DriftFinding(kind, column, share, expected, message)


def _proportion(hits: int, rows: int) -> Proportions:
    """Make the proportions of a single test."""
    return Proportions(np.array([hits]), rows)
