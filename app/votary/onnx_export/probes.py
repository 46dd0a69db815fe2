"""The rows on which a file is checked: stored ones, and changes to them that are awkward."""

from collections.abc import Iterator
from math import inf, isfinite, isnan, nextafter
from typing import NamedTuple, TypeAlias

import numpy as np

from votary.ensemble.column_map import ColumnMap
from votary.ensemble.ensemble import Ensemble
from votary.ensemble.graph import MemberPipeline
from votary.ensemble.members import Member
from votary.ensemble.members.trees import Trees
from votary.ensemble.preprocessing import Preprocessor
from votary.onnx_export.alphabet import is_spellable
from votary.onnx_export.columns import UNSEEN, is_readable
from votary.onnx_export.refusals import parts_of
from votary.schema import CategoricalColumn, Column, DateColumn, NumericColumn, Values
from votary.schema.columns import OrderedColumn
from votary.schema.dates import SECONDS_PER_DAY
from votary.schema.spelling import tidy
from votary.support.arrays import Floats, Integers

Cell: TypeAlias = float | str | None
Row: TypeAlias = list[Cell]
_Change: TypeAlias = tuple[int, int, Cell]  # A row, a column, and its new cell.

_CATEGORIES = 20  # How many of each column's categories are tried, besides the stored rows'.
_SPLITS = 40  # How many of each member's splits are tried.
_HALVINGS = 64
_UNUSUAL_NAMES = (f" {UNSEEN}\u00a0 x ", f"{UNSEEN} 経理 \U0001f680 مدير", f"{UNSEEN} " * 12)
_MOMENTS = (
    "2024-02-29",
    "1969-12-31T23:59:59.5",
    "2021-03-28 01:30+02:00",
    "2021-03-28T01:30-0530",
    "23:59:59.5",
)


class _Split(NamedTuple):
    """A tree's test, with a row that reaches it, and the column that its feature comes from."""

    row: int
    place: int
    feature: int
    threshold: float


def stored_rows(columns: tuple[Column, ...], values: Values) -> list[Row]:
    """Return values as the cells that a caller would send."""
    return [list(map(_cell, columns, row)) for row in values.numbers.tolist()]


def awkward_rows(ensemble: Ensemble, pipelines: list[MemberPipeline], values: Values) -> list[Row]:
    """Return stored rows with gaps, unseen and extreme values, and values about thresholds."""
    columns = ensemble.schema.columns
    rows = stored_rows(columns, values)
    changes: list[_Change] = []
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
        respelled = [f" {name.swapcase()} " for name in known[:5] if len(name) < 40]
        if column.verbatim:  # Its spellings count as they are.
            respelled = []
        cells += [*filter(is_spellable, [*blends, *respelled]), *known, UNSEEN, *_UNUSUAL_NAMES]
    ends = _range(column)
    if ends:
        low, high = ends
        extremes = [2 * low - high - 1, low, 0.0, high, 2 * high - low + 1]
        cells += [_cell(column, value) for value in extremes]
    if isinstance(column, DateColumn):
        cells += _MOMENTS
    return cells


def _about_thresholds(
    ensemble: Ensemble, pipeline: MemberPipeline, values: Values
) -> Iterator[_Change]:
    """Yield cells on either side of some splits, each for a row that reaches its split."""
    preprocessor = pipeline.preprocessor
    if not isinstance(preprocessor, Preprocessor | ColumnMap):
        return
    columns = ensemble.fitted_schema.columns
    ranges = {place: ends for place, ends in enumerate(map(_range, columns)) if ends}
    if ensemble.order is not None:
        values = ensemble.order(values)
    splits = list(_reached_splits(pipeline.member, preprocessor, values[:_SPLITS], list(ranges)))
    if not splits:
        return
    ends = _bisect(preprocessor, values, splits, [ranges[split.place] for split in splits])
    for split, (below, above) in zip(splits, ends.tolist(), strict=True):
        column = columns[split.place]
        step = 1 / SECONDS_PER_DAY if isinstance(column, DateColumn) else 0
        for value in (nextafter(below - step, -inf), below, above + step):
            yield split.row, ensemble.schema.index(column.name), _cell(column, value)


def _range(column: Column) -> tuple[float, float] | None:
    """Return the lowest and highest of training's values, if the column has such."""
    if isinstance(column, OrderedColumn) and isfinite(column.high - column.low):
        return column.low, column.high
    return None


def _reached_splits(
    member: Member, preprocessor: Preprocessor | ColumnMap, values: Values, places: list[int]
) -> Iterator[_Split]:
    """Yield for each row a split on one of these columns, from its way through a random tree."""
    random = np.random.default_rng(0)
    if isinstance(preprocessor, ColumnMap):
        sources = preprocessor.mappings["column"]
    else:
        sources = preprocessor.features["column"]
    for trees, first in parts_of(member):
        if not isinstance(trees, Trees):
            continue
        features = np.ascontiguousarray(preprocessor.transform(values)[:, first:])
        parents = _parents(trees)
        for row, leaves in enumerate(trees.leaves(features).T):
            path = []
            node = parents[random.choice(leaves)]
            while node >= 0:
                threshold, feature, _ = trees.nodes[node].tolist()
                path.append(_Split(row, int(sources[first + feature]), first + feature, threshold))
                node = parents[node]
            path = [split for split in path if split.place in places and isfinite(split.threshold)]
            if path:
                yield path[random.integers(len(path))]


def _parents(trees: Trees) -> Integers:
    """Return each node's parent, or -1 for a root."""
    children = trees.nodes["child"]
    splits = np.flatnonzero(children != np.arange(len(children)))
    parents = np.full(len(children), -1)
    parents[children[splits]] = splits
    parents[children[splits] + 1] = splits
    return parents


def _bisect(
    preprocessor: Preprocessor | ColumnMap,
    values: Values,
    splits: list[_Split],
    ranges: list[tuple[float, float]],
) -> Floats:
    """Return the two nearest values between which each split's feature passes its threshold."""
    rows, places, features, thresholds = map(np.array, zip(*splits, strict=True))
    trials = values[rows]
    each = np.arange(len(splits))
    ends = np.array(ranges, np.float64)
    for _ in range(_HALVINGS):
        middles = ends.mean(axis=1)
        trials.numbers[each, places] = middles
        is_above = preprocessor.transform(trials)[each, features] > thresholds
        ends[each, is_above.astype(np.int64)] = middles
    return ends
