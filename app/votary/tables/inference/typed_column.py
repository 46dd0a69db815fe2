"""What was learned of one column, whatever its kind."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from votary.errors import Notice, Remedy, Wording, counted, listed, quoted
from votary.schema import Column
from votary.schema.columns import OrderedColumn
from votary.schema.spelling import fold_text
from votary.support.arrays import Floats
from votary.tables.inference.summary import ColumnType, Remark, join_remarks, with_advice

_MAX_STORED_STRAY_WORDS = 100
_AS_CATEGORIES = Remedy("categorical", advice="If it holds categories, give {}.")


@dataclass(frozen=True)
class TypedColumn:
    type: ColumnType
    values: Floats  # NaN where a cell is missing.
    column: Column | None = None  # None if there is nothing to learn from.
    remarks: Sequence[Remark] = ()
    strays: Notice | None = None  # A sentence on the words found among numbers or dates.
    texts: dict[float, str] = field(default_factory=dict)
    warnings: tuple[Notice, ...] = ()

    @classmethod
    def ordered(
        cls, column: OrderedColumn, values: Floats, remarks: list[str], strays: Counter[str]
    ) -> "TypedColumn":
        """Numbers or dates, with their range and an account of the words among them."""
        is_date, sentence = column.type == "date", None
        if strays:
            words = listed((word for word, _ in strays.most_common(6)), most=5)
            cells = counted(strays.total(), "cell")
            remarks = [*remarks, f"{cells} of stray text read as missing: {words}"]
            sentence = with_advice(
                f"The column {quoted(column.name)} holds {'dates' if is_date else 'numbers'}, but "
                f"for {cells} read as missing: {words}.",
                _AS_CATEGORIES,
            )
        known = values[~np.isnan(values)]
        fitted = column.fitted(known) if len(known) else None
        return cls("date" if is_date else "numeric", values, fitted, remarks, sentence)

    def note(self, wording: Wording) -> str:
        """Return the remarks as one line, with options in a front end's spelling."""
        return join_remarks(self.remarks, wording)

    def with_warning(self, warning: Notice | None) -> "TypedColumn":
        return replace(self, warnings=(*self.warnings, warning)) if warning else self

    def unless_constant(self) -> "TypedColumn":
        known = self.values[~np.isnan(self.values)]
        if self.column is None:
            return TypedColumn("constant", self.values, remarks=["every cell is missing"])
        if known.min() == known.max():
            note = f"always {quoted(self.column.show(float(known[0])))}"
            return replace(self, type="constant", column=None, remarks=[note])
        return self


def missing_words(strays: Counter[str], gaps: set[str]) -> tuple[str, ...]:
    """The words that a column is to go on reading as gaps."""
    words = {fold_text(word) for word, _ in strays.most_common(_MAX_STORED_STRAY_WORDS)}
    return tuple(sorted(words | gaps))
