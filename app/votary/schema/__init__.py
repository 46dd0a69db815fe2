"""A model's columns and target, and the reading of cells as values."""

from votary.schema.columns import CategoricalColumn, Column, DateColumn, NumericColumn, TextColumn
from votary.schema.notices import merge_warnings
from votary.schema.rows import Rows
from votary.schema.schema import Schema
from votary.schema.target import Label, Target, Task
from votary.schema.values import Values

__all__ = [
    "CategoricalColumn",
    "Column",
    "DateColumn",
    "Label",
    "NumericColumn",
    "Rows",
    "Schema",
    "Target",
    "Task",
    "TextColumn",
    "Values",
    "merge_warnings",
]
