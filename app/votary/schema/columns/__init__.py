"""The kinds of column that a model reads. Each reads, shows and describes its own cells."""

from votary.schema.columns.base import Column, OrderedColumn
from votary.schema.columns.categorical import CategoricalColumn
from votary.schema.columns.date import DateColumn
from votary.schema.columns.numeric import NumericColumn
from votary.schema.columns.text import TextColumn

__all__ = [
    "CategoricalColumn",
    "Column",
    "DateColumn",
    "NumericColumn",
    "OrderedColumn",
    "TextColumn",
]

# The keys, like each kind's field names, are part of the stored format.
KINDS: dict[str, type[Column]] = {
    kind.type: kind for kind in (NumericColumn, CategoricalColumn, DateColumn, TextColumn)
}
