"""Exporters of the steps from values to features. Each rounds just as its step does."""

from collections.abc import Callable
from dataclasses import dataclass
from math import nan
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from votary.ensemble.additive import AdditiveScore
from votary.ensemble.column_map import ColumnMap
from votary.ensemble.graph import ColumnOrder
from votary.ensemble.preprocessing import Preprocessor
from votary.ensemble.sparse import SparsePreprocessor
from votary.onnx_export.arithmetic import by_group, clip, index_in, interpolate
from votary.onnx_export.builder import Tensor, concatenate
from votary.onnx_export.columns import Rows
from votary.onnx_export.encoders import bits_of, look_up
from votary.support.arrays import FLOAT32_MAX, Floats, Integers

# An operation takes (rows, features) inputs, and those features' records.
_Operation: TypeAlias = Callable[[Tensor, NDArray[Any]], Tensor]

_TABLE = -1  # The group of a column map's tables. The others go by their number of steps.


def column_order(step: ColumnOrder, rows: Rows) -> Rows:
    columns = tuple(rows.columns[place] for place in step.places)
    cells = tuple(rows.cells[place] for place in step.places)
    return Rows(columns, cells, rows.numbers.take(step.places), rows.letters)


def value(inputs: Tensor, features: NDArray[Any]) -> Tensor:
    if np.isnan(features["filler"]).all():
        return inputs
    return inputs.is_nan().where(features["filler"], inputs)


def is_category(inputs: Tensor, features: NDArray[Any]) -> Tensor:
    return inputs.equals(features["category"]).astype(np.float64)


def is_missing(inputs: Tensor, features: NDArray[Any]) -> Tensor:
    return inputs.is_nan().astype(np.float64)


def date_part(part: Callable[[Tensor], Tensor]) -> _Operation:
    """Return the operation that takes one part of a date, and fills the gaps."""

    def operation(inputs: Tensor, features: NDArray[Any]) -> Tensor:
        is_gap = inputs.is_nan()
        return is_gap.where(features["filler"], part(is_gap.where(0.0, inputs)))

    return operation


def preprocessor(step: Preprocessor, rows: Rows) -> Tensor:
    if not len(step):
        return rows.numbers.part(0, 0)
    builder = rows.builder
    inputs = concatenate([rows.numbers, *(builder.add(encoder, rows) for encoder in step.encoders)])

    def operate(operation: int, places: Integers) -> Tensor:
        features = step.features[places]
        results: Tensor = builder.exporters[operation](inputs.take(features["column"]), features)
        return results

    def scale(has_knots: bool, places: Integers) -> Tensor:
        features = step.features[places]
        if has_knots:
            ranges = features[["first_knot", "last_knot"]].tolist()
            return interpolate(unscaled.take(places), [step.knots[slice(*ends)] for ends in ranges])
        if not features["centre"].any() and np.all(features["spread"] == 1):
            return unscaled.take(places)
        scaled = (unscaled.take(places) - features["centre"]) / features["spread"]
        return clip(scaled, -FLOAT32_MAX, FLOAT32_MAX)

    unscaled = by_group(step.features["operation"], operate)
    return by_group(step.features["last_knot"] > step.features["first_knot"], scale)


def additive_score(encoder: AdditiveScore, rows: Rows) -> Tensor:
    return SparseFeatures(encoder.preprocessor, rows) @ encoder.weights + encoder.intercept


@dataclass(frozen=True, eq=False)
class SparseFeatures:
    """A sparse preprocessor's features, which are never made: they only multiply weights."""

    step: SparsePreprocessor
    rows: Rows

    def __matmul__(self, weights: Floats) -> Tensor:
        step = self.step
        builder = self.rows.builder
        widths = [len(step.dense), len(step.keys), *map(len, step.texts)]
        of_dense, of_keys, *of_texts = np.split(weights, np.cumsum(widths)[:-1])
        products = []
        if len(step.dense):
            products.append(builder.add(step.dense, self.rows) @ of_dense)
        if len(step.columns):
            table = np.vstack([step.indicator * of_keys, np.zeros(weights.shape[1])])
            products.append(look_up(self.rows, step.columns, step.keys).pick(table).sum(1))
        for tf_idf, of_terms in zip(step.texts, of_texts, strict=True):
            products.append(builder.add(tf_idf, self.rows) @ of_terms)
        total: Tensor = products[0].apply("Sum", *products[1:])
        return total


def column_map(step: ColumnMap, rows: Rows) -> Tensor:
    def map_group(group: int, places: Integers) -> Tensor:
        mappings = step.mappings[places]
        inputs = rows.numbers.take(mappings["column"])
        if group == _TABLE:
            features = _from_tables(inputs, mappings, step.entries)
        else:
            features = inputs
            for depth in range(group):
                centre, spread, factor, offset, low, high = step.steps[mappings["first"] + depth].T
                features = clip((features - centre) / spread * factor + offset, low, high)
        return inputs.is_nan().where(mappings["gap"], features)

    depths = step.mappings["last"] - step.mappings["first"]
    features = by_group(np.where(step.mappings["is_table"], _TABLE, depths), map_group)
    return features.equals(0).where(nan, features) if step.zeros_are_gaps else features


def _from_tables(inputs: Tensor, mappings: NDArray[Any], entries: Floats) -> Tensor:
    """Look each column of inputs up in its own table. All the tables are searched as one."""
    tables = [entries[first:last] for first, last in mappings[["first", "last"]].tolist()]
    values, features = np.concatenate(tables).T
    distinct, value_places = np.unique_inverse(values + 0.0)  # The sum has only one kind of zero.
    starts = np.arange(len(tables)) * (len(distinct) + 1)
    keys = starts.repeat([len(table) for table in tables]) + value_places
    found = index_in(bits_of(inputs), distinct.view(np.int64), len(distinct)) + starts
    entry = index_in(found, keys, len(keys))
    return (entry < len(keys)).where(entry.pick(np.append(features, nan)), mappings["other"])
