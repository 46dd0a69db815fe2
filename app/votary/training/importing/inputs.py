"""Which of a table's columns a model takes, and as what."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from votary.errors import InputError, listed, quoted
from votary.schema.spelling import Vocabulary, as_text
from votary.tables import Table
from votary.training.importing.sources import Source
from votary.training.importing.tracing import Trace, columns_taken, trace_features


@dataclass(frozen=True)
class Inputs:
    """The lists have an item for each of the model's own columns."""

    source: Source
    columns: list[str | None]  # As the table names them; None for one that the model drops.
    categories: list[list[Any]]  # Those that the model knows, if it says.
    traces: list[Trace] | str  # The features of its last step, or why they cannot be followed.
    notes: list[str]


def find_inputs(source: Source, table: Table, candidates: Sequence[str]) -> Inputs:
    """`candidates` are the table's columns, less the target and those to ignore."""
    columns, notes = _match_columns(source, candidates), []
    if source.columns is None:
        notes.append(
            f"Member {source.name!r} has no names for its columns, so it takes {listed(columns)}, "
            "in that order."
        )
    categories: list[list[Any]] = [[] for _ in columns]
    traces = [Trace(place) for place in range(len(columns))]
    for place, known in source.categories.items():
        if isinstance(known, int):
            known = _sorted_categories(source, table, columns[place] or "", known)
        codes = {category: float(code) for code, category in enumerate(known)}
        traces[place], categories[place] = Trace(place, math.nan, (), codes, math.nan), known
    try:
        for step in steps_of(source.model)[:-1]:
            traces = trace_features(step, traces)
    except ValueError as error:
        return Inputs(source, columns, categories, str(error), notes)
    for trace in traces:
        categories[trace.column] = list(trace.categories) or categories[trace.column]
    return Inputs(source, columns, categories, traces, notes)


def steps_of(model: Any) -> list[Any]:
    """Its transformers, and then its estimator."""
    if type(model) is not Pipeline:
        return [model]
    return [step for _, part in model.steps for step in steps_of(part)]


def _match_columns(source: Source, candidates: Sequence[str]) -> list[str | None]:
    if source.columns is None:
        if source.width and source.width != len(candidates):
            raise InputError(
                f"Member {source.name!r} takes {source.width} columns and has no names for them, "
                f"but the table has {len(candidates)}: {listed(candidates)}. Leave the others out "
                "with --ignore."
            )
        return list(candidates)
    first, used = steps_of(source.model)[0], set(range(len(source.columns)))
    if isinstance(first, ColumnTransformer):
        used = {place for _, places in columns_taken(first) for place in places}
    # LightGBM writes a space in a name as an underscore.
    spellings = Vocabulary(candidates), Vocabulary([name.replace(" ", "_") for name in candidates])
    columns: list[str | None] = [None] * len(source.columns)
    for place in sorted(used):
        found = [at for one in spellings if (at := one.find(source.columns[place])) is not None]
        if not found:
            raise InputError(
                f"Member {source.name!r} needs the column {quoted(source.columns[place])}, which "
                f"the table lacks. It has {listed(candidates)}."
            )
        columns[place] = candidates[found[0]]
    return columns


def _sorted_categories(source: Source, table: Table, column: str, count: int) -> list[Any]:
    """pandas numbers categories in sorted order, which settles them if the table has them all."""
    known = sorted(as_text(cell) for cell in table.frame[column].drop_nulls().unique())
    if len(known) != count:
        raise InputError(
            f"Member {source.name!r} has not kept the names of the {count} categories of "
            f"{quoted(column)}, and the table has {len(known)}. Give a table that has them all."
        )
    return known
