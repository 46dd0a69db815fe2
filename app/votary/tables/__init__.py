"""Reads tables as people save them.

`read_table` turns a source into a Table of cells. `learn` types its columns for training, and
`match` reads it for a model that is already trained. Importing this package imports Polars.
"""

from votary.options import ReadOptions
from votary.tables.formulas import escape_formulas
from votary.tables.inference.dataset import Dataset, inspect, learn
from votary.tables.inference.row_roles import (
    group_keys,
    holds_quantities,
    read_groups,
    read_times,
    read_weights,
)
from votary.tables.inference.summary import ColumnSummary, ReadSummary
from votary.tables.inference.targets import match_targets
from votary.tables.matching import MatchedTable, match
from votary.tables.reader import read_chunks, read_table
from votary.tables.table import Table
from votary.tables.trimming import drop_totals_and_footnotes

__all__ = [
    "ColumnSummary",
    "Dataset",
    "MatchedTable",
    "ReadOptions",
    "ReadSummary",
    "Table",
    "drop_totals_and_footnotes",
    "escape_formulas",
    "group_keys",
    "holds_quantities",
    "inspect",
    "learn",
    "match",
    "match_targets",
    "read_chunks",
    "read_groups",
    "read_table",
    "read_times",
    "read_weights",
]
