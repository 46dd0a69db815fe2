"""What was learned of one column, whatever its kind."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from votary.errors import Notice, Remedy, Wording, counted, listed, quoted
from votary.schema import Column
from votary.schema.columns import OrderedColumn
from votary.schema.privacy import rows_to_be_named
from votary.schema.spelling import fold_text
from votary.support.arrays import Floats
from votary.tables.inference.summary import (
    ColumnSummary,
    ColumnType,
    Quoting,
    Remark,
    join_remarks,
    with_advice,
)

_MAX_STORED_STRAY_WORDS = 100
_AS_CATEGORIES = Remedy("categorical", advice="If it holds categories, give {}.")


@dataclass(frozen=True)
class TypedColumn:
    """A training column's type and values, and what there is to say about reading it."""

    type: ColumnType
    values: Floats  # NaN where a cell is missing.
    column: Column | None = None  # None if there is nothing to learn from.
    remarks: Sequence[Remark] = ()
    stray_note: Quoting | None = None  # A sentence on the words found among numbers or dates.
    texts: dict[float, str] = field(default_factory=dict)  # By fingerprint.
    warnings: tuple[Notice, ...] = ()

    @classmethod
    def ordered(
        cls, column: OrderedColumn, values: Floats, remarks: Sequence[Remark], strays: Counter[str]
    ) -> "TypedColumn":
        """Make a column of numbers or dates, with its range and an account of its stray words."""
        is_date = column.type == "date"
        stray_note = None
        if strays:
            # A rare word may be a person's name, as a rare category may.
            least = rows_to_be_named(np.array(list(strays.values())), len(values))
            shown = _naming(strays, 1)
            stored = _naming(strays, least)
            cells = counted(strays.total(), "cell")
            remark = f"{cells} of stray text read as missing"
            remarks = [*remarks, Quoting(remark + shown, remark + stored)]
            content = "dates" if is_date else "numbers"
            start = (
                f"The column {quoted(column.name)} holds {content}, but for {cells} read as missing"
            )
            stray_note = Quoting(
                with_advice(f"{start}{shown}.", _AS_CATEGORIES),
                with_advice(f"{start}{stored}.", _AS_CATEGORIES),
            )
        known = values[~np.isnan(values)]
        fitted = column.fitted(known) if len(known) else None
        return cls("date" if is_date else "numeric", values, fitted, remarks, stray_note)

    def summary(self, name: str) -> ColumnSummary:
        """Return the column's entry in the account of how its table was read."""
        gaps = int(np.isnan(self.values).sum())
        return ColumnSummary(name, self.type, gaps, self.remarks, is_left_out=self.column is None)

    def note(self, wording: Wording) -> str:
        """Return the remarks as one line, with options in a front end's spelling."""
        return join_remarks(self.remarks, wording)

    def with_warning(self, warning: Notice | None) -> "TypedColumn":
        """Return the column with one more warning, if one is given."""
        if warning is None:
            return self
        return replace(self, warnings=(*self.warnings, warning))

    def unless_constant(self) -> "TypedColumn":
        """Return the column as it is, or left out as a constant if it has one value or none."""
        if self.column is None:
            return TypedColumn("constant", self.values, remarks=["every cell is missing"])
        known = self.values[~np.isnan(self.values)]
        if known.min() != known.max():
            return self
        only_cell = self.column.show(float(known[0]))
        return replace(self, type="constant", column=None, remarks=[f"always {quoted(only_cell)}"])


def _naming(strays: Counter[str], least: int) -> str:
    """End a remark with the commonest stray words, of those that some number of cells have."""
    words = [word for word, count in strays.most_common(6) if count >= least]
    return f": {listed(words, most=5)}" if words else ""


def missing_words(strays: Counter[str], gaps: set[str]) -> tuple[str, ...]:
    """Return the folded words that a column is to go on reading as gaps."""
    words = {fold_text(word) for word, _ in strays.most_common(_MAX_STORED_STRAY_WORDS)}
    return tuple(sorted(words | gaps))
