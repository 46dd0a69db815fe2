"""Which columns are constrained, and which of a member's features they become."""

from dataclasses import replace

import numpy as np

from votary.ensemble.column_map import ColumnMap
from votary.ensemble.preprocessing import Operation, Preprocessor
from votary.ensemble.sparse import SparsePreprocessor
from votary.errors import InputError, Remedy, listed, quoted
from votary.schema import Schema
from votary.schema.columns import OrderedColumn
from votary.schema.spelling import find_column
from votary.support.arrays import Integers, require
from votary.training.options import TrainOptions


def with_constraints(schema: Schema, options: TrainOptions) -> Schema:
    increasing = tuple(dict.fromkeys(_find(schema, "increasing", options.increasing)))
    decreasing = tuple(dict.fromkeys(_find(schema, "decreasing", options.decreasing)))
    if both := [name for name in increasing if name in decreasing]:
        raise InputError(f"{listed(both)} cannot be both increasing and decreasing.")
    if (increasing or decreasing) and (classes := len(schema.target.classes)) > 2:
        raise InputError(
            "Constraints need a quantity or two classes, and the target "
            f"{quoted(schema.target.name)} has {classes}.",
            remedy=Remedy("task", ("regression",), "If it is a quantity, give {}."),
        )
    return replace(schema, increasing=increasing, decreasing=decreasing)


def column_directions(schema: Schema) -> dict[int, int]:
    """By place, for the constrained columns only."""
    up = -1 if schema.target.positive == 0 else 1
    given = dict.fromkeys(schema.increasing, up) | dict.fromkeys(schema.decreasing, -up)
    return {at: given[one.name] for at, one in enumerate(schema.columns) if one.name in given}


def feature_directions(
    preprocessor: Preprocessor | SparsePreprocessor | ColumnMap, columns: dict[int, int]
) -> Integers:
    """Raises ValueError if an imported model's steps do not keep a column's order."""
    if isinstance(preprocessor, ColumnMap):
        return _through_steps(preprocessor, columns)
    dense = preprocessor.dense if isinstance(preprocessor, SparsePreprocessor) else preprocessor
    directions = np.zeros(len(preprocessor), np.int64)
    for index, feature in enumerate(dense.features):
        if feature["operation"] == Operation.VALUE:  # A gap's flag is the same for every number.
            directions[index] = columns.get(feature["column"], 0)
    return directions


def _through_steps(mapped: ColumnMap, columns: dict[int, int]) -> Integers:
    directions = np.zeros(len(mapped), np.int64)
    for index, mapping in enumerate(mapped.mappings):
        if not (direction := columns.get(mapping["column"], 0)):
            continue
        require(not mapped.zeros_are_gaps, "it reads 0 as a gap")
        if mapping["is_table"]:
            require(mapping["first"] == mapping["last"], "it takes that column as categories")
        else:
            divisors_and_factors = mapped.steps[mapping["first"] : mapping["last"], 1:3]
            directions[index] = direction * np.sign(divisors_and_factors).prod()
    return directions


def _find(schema: Schema, trend: str, given: list[str] | None) -> list[str]:
    columns = {column.name: column for column in schema.columns}
    known, found = [*columns, *schema.left_out, schema.target.name], []
    for spelling in given or ():
        try:
            name = known[find_column(spelling, known)]
        except InputError as error:
            raise error.prefixed(f"Among the {trend} columns: ") from None
        if name not in columns:
            raise InputError(
                f"A constraint needs a column that the model learns from, and {quoted(name)} is "
                f"{'the target' if name == schema.target.name else 'left out'}."
            )
        if not isinstance(columns[name], OrderedColumn):
            held = "text" if columns[name].type == "text" else "categories"
            raise InputError(
                f"A constraint needs numbers or dates, but {quoted(name)} holds {held}, "
                "with no order."
            )
        found.append(name)
    return found
