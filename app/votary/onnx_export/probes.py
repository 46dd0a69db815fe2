"""The rows on which a file is checked: stored ones, and changes to them that are awkward."""

from collections.abc import Iterator
from math import inf, isfinite, isnan
from typing import Any, TypeAlias

import numpy as np

from votary.ensemble.column_map import ColumnMap
from votary.ensemble.ensemble import Ensemble
from votary.ensemble.graph import MemberPipeline
from votary.ensemble.members.trees import Trees
from votary.ensemble.preprocessing import Preprocessor
from votary.onnx_export.columns import UNSEEN, is_readable
from votary.onnx_export.refusals import parts_of
from votary.onnx_export.spelling import is_spellable
from votary.schema import CategoricalColumn, Column, DateColumn, NumericColumn, Values
from votary.schema.columns import OrderedColumn
from votary.schema.dates import SECONDS_PER_DAY
from votary.schema.spelling import tidy
from votary.support.arrays import Floats, Integers

Cell: TypeAlias = float | str | None
Row: TypeAlias = list[Cell]

_CATEGORIES = 20  # How many of each column's categories are tried, besides the stored rows'.
_SPLITS = 40  # How many of each member's splits are tried.
_HALVINGS = 64
_MOMENTS = ("2024-02-29", "1969-12-31T23:59:59.5", "2021-03-28 01:30+02:00", "23:59:59.5")


def stored_rows(columns: tuple[Column, ...], values: Values) -> list[Row]:
    """Return values as the cells that a caller would send."""
    return [list(map(_cell, columns, row)) for row in values.numbers.tolist()]


def awkward_rows(ensemble: Ensemble, pipelines: list[MemberPipeline], values: Values) -> list[Row]:
    """Return stored rows with gaps, unseen and extreme values, and values about thresholds."""
    columns = ensemble.schema.columns
    rows = stored_rows(columns, values)
    changes: list[tuple[int, int, Cell]] = []
    for place, column in enumerate(columns):
        for cell in _awkward_cells(column):
            changes.append((len(changes) % len(rows), place, cell))
    for pipeline in pipelines:
        changes += _about_thresholds(ensemble, pipeline, values)
    changed = [
        [*rows[row][:place], cell, *rows[row][place + 1 :]]
        for row, place, cell in changes
        if is_readable(columns[place], cell)
    ]
    only_gaps = [
        None if column.takes_gaps else cell for column, cell in zip(columns, rows[0], strict=True)
    ]
    return [*changed, only_gaps]


def _cell(column: Column, value: float) -> Cell:
    if isnan(value):
        return None
    if isinstance(column, NumericColumn):
        return value
    if value < 0 and not isinstance(column, DateColumn):  # A stored row keeps no new text.
        return UNSEEN
    cell: str = column.show(value)
    return cell


def _awkward_cells(column: Column) -> list[Cell]:
    cells: list[Cell] = [None] * 3
    if isinstance(column, CategoricalColumn):
        known = column.categories[:: column.levels // _CATEGORIES + 1]
        blends = [tidy(f"{name[:40]} {UNSEEN} {name[:10]}") for name in known[:5]]
        cells += [*known, UNSEEN, *filter(is_spellable, blends)]
    if isinstance(column, OrderedColumn) and isfinite(column.high - column.low):
        width = column.high - column.low
        extremes = [column.low - width - 1, column.low, 0.0, column.high, column.high + width + 1]
        cells += [_cell(column, value) for value in extremes]
    if isinstance(column, DateColumn):
        cells += _MOMENTS
    return cells


def _about_thresholds(
    ensemble: Ensemble, pipeline: MemberPipeline, values: Values
) -> Iterator[tuple[int, int, Cell]]:
    """Yield rows and columns, with cells on either side of a split that the row reaches."""
    preprocessor = pipeline.preprocessor
    forests = [part for part in parts_of(pipeline.member) if isinstance(part[0], Trees)]
    if not forests or not isinstance(preprocessor, Preprocessor | ColumnMap):
        return
    records = (
        preprocessor.mappings if isinstance(preprocessor, ColumnMap) else preprocessor.features
    )
    columns = ensemble.fitted_schema.columns
    # Only these columns have values between which a threshold can be sought.
    ordered = [
        place
        for place, column in enumerate(columns)
        if isinstance(column, OrderedColumn) and isfinite(column.high - column.low)
    ]
    fitted = values[:_SPLITS] if ensemble.order is None else ensemble.order(values[:_SPLITS])
    all_features = preprocessor.transform(fitted)
    for trees, first in forests:
        is_wanted = np.isin(records["column"][first:], ordered)
        rows, nodes = _reached_splits(
            trees, np.ascontiguousarray(all_features[:, first:]), is_wanted
        )
        if not len(rows):
            continue
        features = first + nodes["feature"].astype(np.int64)
        places = records["column"][features]
        ends = np.array([_range(columns[place]) for place in places]).T
        _bisect(preprocessor, fitted[rows], places, features, nodes["threshold"], ends)
        for index, place in enumerate(places.tolist()):
            column = columns[place]
            step = 1 / SECONDS_PER_DAY if isinstance(column, DateColumn) else 0
            below, above = ends[:, index].tolist()
            sent_place = ensemble.schema.columns.index(column)
            for value in (float(np.nextafter(below - step, -inf)), below, above + step):
                yield int(rows[index]), sent_place, _cell(column, value)


def _range(column: Any) -> tuple[float, float]:
    return column.low, column.high


def _reached_splits(trees: Any, features: Floats, is_wanted: Any) -> tuple[Integers, Any]:
    """Return rows, each with a random split on its way through a random tree."""
    random = np.random.default_rng(0)
    nodes = trees.nodes
    splits = np.flatnonzero(nodes["child"] != np.arange(len(nodes)))
    parents = np.full(len(nodes), -1)
    parents[nodes["child"][splits]] = splits
    parents[nodes["child"][splits] + 1] = splits
    chosen = {}
    for row, leaves in enumerate(trees.leaves(features).T):
        path = []
        node = parents[random.choice(leaves)]
        while node >= 0:
            if is_wanted[nodes["feature"][node]] and isfinite(nodes["threshold"][node]):
                path.append(node)
            node = parents[node]
        if path:
            chosen[row] = random.choice(path)
    return np.array(list(chosen), np.int64), nodes[list(chosen.values())]


def _bisect(
    preprocessor: Preprocessor | ColumnMap,
    values: Values,
    places: Integers,
    features: Integers,
    thresholds: Floats,
    ends: Floats,
) -> None:
    """Close each row's (2, rows) ends in on the cell at which its feature passes its threshold."""
    rows = np.arange(len(values))
    for _ in range(_HALVINGS):
        middles = ends[0] / 2 + ends[1] / 2
        values.numbers[rows, places] = middles
        is_above = preprocessor.transform(values)[rows, features] > thresholds
        ends[is_above.astype(np.int64), rows] = middles
