"""Which columns are constrained, and which of a member's features those columns become."""

from dataclasses import replace

import numpy as np

from votary.ensemble.column_map import ColumnMap
from votary.ensemble.preprocessing import Operation, Preprocessor
from votary.ensemble.sparse import SparsePreprocessor
from votary.errors import InputError, Remedy, listed, quoted
from votary.options import TrainOptions
from votary.schema import Schema
from votary.schema.columns import OrderedColumn
from votary.schema.spelling import find_column
from votary.support.arrays import Integers, require


def with_constraints(schema: Schema, options: TrainOptions) -> Schema:
    """Return the schema with the columns that the options constrain, after checking them."""
    increasing = _find_columns(schema, "increasing", options.increasing)
    decreasing = _find_columns(schema, "decreasing", options.decreasing)
    both = [name for name in increasing if name in decreasing]
    if both:
        raise InputError(f"{listed(both)} cannot be both increasing and decreasing.")
    class_count = len(schema.target.classes)
    if (increasing or decreasing) and class_count > 2:
        raise InputError(
            "Constraints need a quantity or two classes, and the target "
            f"{quoted(schema.target.name)} has {class_count}.",
            remedy=Remedy("task", ("regression",), "If it is a quantity, give {}."),
        )
    return replace(schema, increasing=increasing, decreasing=decreasing)


def column_directions(schema: Schema) -> dict[int, int]:
    """Return the direction of each constrained column, by its place."""
    # The user means the positive class, whose probability falls as the other class's rises.
    rising = -1 if schema.target.positive == 0 else 1
    directions = {}
    for place, column in enumerate(schema.columns):
        if column.name in schema.decreasing:
            directions[place] = -rising
        elif column.name in schema.increasing:
            directions[place] = rising
    return directions


def feature_directions(
    preprocessor: Preprocessor | SparsePreprocessor | ColumnMap, by_column: dict[int, int]
) -> Integers:
    """Return the direction of each feature, given the directions of the columns.

    Raises ValueError if an imported model's steps do not keep a constrained column's order.
    """
    if isinstance(preprocessor, ColumnMap):
        return _directions_after_steps(preprocessor, by_column)
    dense = preprocessor.dense if isinstance(preprocessor, SparsePreprocessor) else preprocessor
    directions = np.zeros(len(preprocessor), np.int64)
    for index, feature in enumerate(dense.features):
        if feature["operation"] == Operation.VALUE:  # A gap's flag is the same for every number.
            directions[index] = by_column.get(feature["column"], 0)
    return directions


def _directions_after_steps(column_map: ColumnMap, by_column: dict[int, int]) -> Integers:
    """Follow directions through an imported model's scalers, where a negative scale flips them."""
    directions = np.zeros(len(column_map), np.int64)
    for index, mapping in enumerate(column_map.mappings):
        direction = by_column.get(mapping["column"], 0)
        if not direction:
            continue
        require(not column_map.zeros_are_gaps, "it reads 0 as a gap")
        if mapping["is_table"]:  # An empty table only flags gaps.
            require(mapping["first"] == mapping["last"], "it takes that column as categories")
        else:
            divisors_and_factors = column_map.steps[mapping["first"] : mapping["last"], 1:3]
            directions[index] = direction * np.sign(divisors_and_factors).prod()
    return directions


def _find_columns(schema: Schema, trend: str, spellings: list[str] | None) -> tuple[str, ...]:
    """Return the schema's names for the columns that the user gave, each once."""
    table_names = [column.name for column in schema.columns]
    table_names += [*schema.left_out, schema.target.name]
    names = []
    for spelling in spellings or ():
        try:
            name = table_names[find_column(spelling, table_names)]
        except InputError as error:
            raise error.prefixed(f"Among the {trend} columns: ") from None
        _check_constrainable(schema, name)
        names.append(name)
    return tuple(dict.fromkeys(names))


def _check_constrainable(schema: Schema, name: str) -> None:
    columns = {column.name: column for column in schema.columns}
    if name not in columns:
        role = "the target" if name == schema.target.name else "left out"
        raise InputError(
            f"A constraint needs a column that the model learns from, and {quoted(name)} is {role}."
        )
    if not isinstance(columns[name], OrderedColumn):
        content = "text" if columns[name].type == "text" else "categories"
        raise InputError(
            f"A constraint needs numbers or dates, but {quoted(name)} holds {content}, "
            "with no order."
        )
