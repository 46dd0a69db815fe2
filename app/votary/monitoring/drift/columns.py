"""Drift within one column: unseen categories, blanks, and a shift of its values."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from votary.errors import listed, quoted
from votary.monitoring.drift.comparison import Comparison, Sample
from votary.monitoring.drift.findings import DriftFinding, share_finding
from votary.monitoring.drift.proportions import Distribution, Proportions
from votary.schema import Values
from votary.schema.privacy import MIN_ROWS, is_common
from votary.store import StoredModel
from votary.support.arrays import Booleans, Floats
from votary.support.text import percent

if TYPE_CHECKING:
    from votary.tables import MatchedTable

_KEPT_EXAMPLES = 1000  # A column's commonest unseen categories are counted by name.
_SHOWN_EXAMPLES = 3


class ColumnCounts:
    """One column's running counts, beside those of training."""

    def __init__(self, model: StoredModel, place: int) -> None:
        self.place = place
        self.column = model.ensemble.schema.columns[place]
        self._distribution = Distribution(self._measures(model.sample), self.column.levels)
        reading = model.record["reading"]
        blanks_by_name = {column["name"]: column["missing"] for column in reading["columns"]}
        self._usual_blanks = Proportions.single(blanks_by_name[self.column.name], reading["rows"])
        self._rows = 0
        self._unseen_rows = 0
        self._unseen_examples: Counter[str] = Counter()

    def add(self, values: Values, unseen: Counter[str] | None) -> None:
        """Count some rows, and their categories that training lacked."""
        self._rows += len(values)
        self._distribution.add(self._measures(values))
        if unseen:
            self._unseen_rows += unseen.total()
            commonest = (self._unseen_examples + unseen).most_common(_KEPT_EXAMPLES)
            self._unseen_examples = Counter(dict(commonest))

    def unseen(self, comparison: Comparison, *, any_unseen: bool) -> Iterator[DriftFinding]:
        """Report new categories, if there are more than training gives reason to expect."""
        if not self._unseen_rows:
            return
        is_lone = self._met_only_once(comparison.training)
        usual = Proportions.single(is_lone.sum(), self._distribution.usual.rows)
        observed = Proportions.single(self._unseen_rows, self._rows)
        is_unseen = np.isnan(self._measures(comparison.new.values))
        gaps = comparison.new.evidence(observed, is_unseen).gaps(
            comparison.training.evidence(usual, is_lone), comparison.checks
        )
        none_expected = any_unseen and not is_lone.any()
        if not (none_expected or gaps[0] > 0):
            return

        share = self._unseen_rows / self._rows
        examples = [
            text
            for text, rows in self._unseen_examples.most_common()
            if is_common(rows, self._rows) or (rows >= MIN_ROWS and not self.column.hides_rare)
        ]
        ending = f": {listed(examples, _SHOWN_EXAMPLES)}" if examples else ""
        message = (
            f"Categories that training never saw fill {self._unseen_rows:,} of {self._rows:,} rows "
            f"({percent(share)}){ending}."
        )
        yield DriftFinding("unseen", self.column.name, share, float(usual.shares[0]), message)

    def blanks(self, comparison: Comparison) -> Iterator[DriftFinding]:
        """Report a rise or a fall in the share of blank cells."""
        blank_rows = self._rows - self._distribution.observed.rows - self._unseen_rows
        blanks = Proportions.single(blank_rows, self._rows)
        new = comparison.new
        training = comparison.training
        observed = new.evidence(blanks, np.isnan(new.cells(self.place)))
        usual = training.evidence(self._usual_blanks, np.isnan(training.cells(self.place)))
        if observed.gaps(usual, comparison.checks)[0]:
            name = self.column.name
            yield share_finding("blanks", name, "cells are blank", blanks, self._usual_blanks, 0)

    def shift(self, comparison: Comparison) -> Iterator[DriftFinding]:
        """Report the category, or the range of values, whose share moved most."""
        distribution = self._distribution
        new = self._measures(comparison.new.values)
        training = self._measures(comparison.training.values)
        index = distribution.widest(comparison.gaps(distribution, new, training) != 0)
        if index is None:
            return
        if self.column.levels:
            claim = f"values are {quoted(self.column.masked.show(index))}"
        else:
            claim = self.column.say_beyond(*distribution.side(index))
        yield share_finding(
            "shift", self.column.name, claim, distribution.observed, distribution.usual, index
        )

    def _measures(self, values: Values) -> Floats:
        """Return what is counted of each cell. A blank and an unseen category are both NaN."""
        return self.column.measure(values.numbers[:, self.place], values.texts)

    def _met_only_once(self, training: Sample) -> Booleans:
        """Mark the rows whose category is in no other row, or in no other customer's.

        Good and Turing: new categories come about as often as training met one only once.
        """
        categories = self._measures(training.values)
        known = np.flatnonzero(~np.isnan(categories))
        codes = categories[known].astype(np.int64)
        is_lone = np.zeros(len(training), np.bool_)
        for groups in (np.arange(len(training)), *training.recurrence.groupings):
            meetings = np.unique(np.column_stack([codes, groups[known]]), axis=0)
            is_lone[known] |= np.bincount(meetings[:, 0])[codes] == 1
        return is_lone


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
