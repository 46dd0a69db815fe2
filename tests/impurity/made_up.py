"""Tables made straight from arrays, so that a test of the search owes nothing to the reader."""

import numpy as np

from votary.impurity.growing import grow
from votary.impurity.options import SplitOptions, StoppingRules
from votary.impurity.ranking import rank_columns
from votary.schema import CategoricalColumn, NumericColumn, Schema, Target


def table(targets, columns, criterion=None):
    """A column that holds text is categorical, and None is a missing cell."""
    if criterion == "variance":
        target = Target("y", "regression")
    else:
        classes, targets = np.unique(targets, return_inverse=True)
        target = Target("y", "classification", tuple(classes.tolist()))
    kinds, values = zip(*(_column(name, cells) for name, cells in columns.items()), strict=True)
    return Schema(kinds, target), np.column_stack(values), np.asarray(targets)


def ranked(targets, columns, **search):
    return rank_columns(*table(targets, columns, search.get("criterion")), SplitOptions(**search))


def grown(targets, columns, max_depth=None, min_gain=0, **search):
    stopping = StoppingRules(max_depth=max_depth, min_gain=min_gain)
    return grow(*table(targets, columns, search.get("criterion")), SplitOptions(**search), stopping)


def leaves(tree):
    return [node for node, _ in tree.walk() if not node.children]


def _column(name, cells):
    words = tuple(sorted({cell for cell in cells if isinstance(cell, str)}))
    if not words:
        return NumericColumn(name=name, low=0, high=1, typical=0), np.array(cells, dtype=float)
    codes = [np.nan if cell is None else float(words.index(cell)) for cell in cells]
    return CategoricalColumn(name=name, categories=words, typical=0), np.array(codes)
