"""A model's columns and target, and the reading of cells as numbers.

Everything above this layer sees a table as *values*: a float64 matrix with one column for each
of the user's columns. A value is a number, the index of a category, or a date in days since
1970; NaN is a missing value.
"""

from votary.schema.columns import CategoricalColumn, Column, DateColumn, NumericColumn
from votary.schema.notices import merge_warnings
from votary.schema.rows import Rows
from votary.schema.schema import Schema
from votary.schema.target import Label, Target, Task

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
    "merge_warnings",
]
