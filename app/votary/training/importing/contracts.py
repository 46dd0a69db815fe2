"""Making the schema's columns and each model's contracts of the readings that were settled."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from votary.ensemble.contracts import WHOLE_ENDINGS, ColumnContract
from votary.ensemble.frames import FrameBuilder
from votary.schema import CategoricalColumn, Column, DateColumn, NumericColumn, Schema, TextColumn
from votary.schema.columns.categorical import BOOLEANS
from votary.schema.spelling import Vocabulary, are_codes
from votary.tables import Table
from votary.training.importing.cells import PANDAS_GAPS, cell_text
from votary.training.importing.inputs import ColumnFacts
from votary.training.importing.reading import Reading
from votary.training.importing.settled import Settled


def schema_column(
    learned: Column, uses: Sequence[tuple[ColumnFacts, Reading]], table: Table
) -> Column:
    """Return a column that hands cells to the models untouched, and lists what they know."""
    if isinstance(learned, NumericColumn):
        heeds_zeros = any(reading.heeds_zeros for _, reading in uses)
        return replace(
            learned, refuses_spare_zeros=heeds_zeros, refuses_percent=learned.unit != "%"
        )
    if isinstance(learned, DateColumn):
        offsets = (reading.offset for _, reading in uses if reading.offset is not None)
        return replace(learned, offset=next(offsets, None))
    if not isinstance(learned, CategoricalColumn | TextColumn):
        return learned
    if isinstance(learned, CategoricalColumn) and uses[0][1].kind == "boolean":
        typical = learned.show(learned.typical).lower() in ("true", "1")
        return replace(
            learned, categories=BOOLEANS, common=BOOLEANS, typical=float(typical), open_ended=True
        )

    words = {cell_text(cell) for facts, reading in uses for cell in _own_cells(facts, reading)}
    later_words = {str(cell) for facts, _ in uses for cell in facts.later_known}
    gap_words = PANDAS_GAPS - words - later_words
    if any(facts.is_opaque or not (facts.known or facts.later_known) for facts, _ in uses):
        # To code that reads text, "None" may well be a word, unless the file shows it as a gap.
        gap_words &= set(table.frame[learned.name].cast(str).unique())
    missing = tuple(sorted(gap_words))
    if isinstance(learned, TextColumn):
        return replace(learned, missing=missing, verbatim=True)
    words |= later_words & {""}
    # A blank is a gap, except for a model that meets the empty string and has another gap too.
    if all(reading.gap == "blank" or reading.is_category for _, reading in uses):
        words.discard("")
    categories = tuple(sorted(words))
    typical_index = Vocabulary(categories).find_value(learned.show(learned.typical)) or 0
    shown = Vocabulary(learned.shown)
    return replace(
        learned,
        categories=categories,
        common=tuple(word for word in categories if shown.find_value(word) is not None),
        typical=float(typical_index),
        missing=missing,
        open_ended=True,
        verbatim=True,
        holds_codes=any(are_codes(_model_cells(*use)) for use in uses),
    )


def frame_builder(settled: Settled, schema: Schema) -> FrameBuilder:
    """Return the step that makes a model's own rows of the schema's values."""
    contracts = []
    for index, facts in enumerate(settled.inputs.columns):
        contract = ColumnContract(settled.inputs.key(index))
        if facts.name is not None:
            place = schema.index(facts.name)
            contract = replace(contract, place=place)
            contract = _bound(contract, schema.columns[place], facts, settled.readings[index])
        contracts.append(contract)
    return FrameBuilder(tuple(contracts), settled.form)


def _bound(
    contract: ColumnContract, column: Column, facts: ColumnFacts, reading: Reading
) -> ColumnContract:
    dtype = reading.cells.dtype
    contract = replace(contract, dtype=str(dtype), gap=reading.gap)
    if reading.is_category:
        contract = replace(
            contract,
            categories=_unboxed(dtype.categories.tolist()),
            is_ordered=bool(dtype.ordered),
            is_open=reading.is_open,
        )
    if reading.kind == "date":
        dtype_name = str(getattr(dtype, "base", dtype))  # A zoned type's base has the same unit.
        return replace(
            contract, source="days", dtype=dtype_name, zone=reading.zone, layout=reading.layout
        )
    if reading.kind == "boolean":
        return replace(contract, source="labels", cells=[False, True])
    if reading.is_text:
        contract = replace(contract, ending=_ending(_own_cells(facts, reading)))
    if isinstance(column, CategoricalColumn):
        by_text = {cell_text(cell): cell for cell in _own_cells(facts, reading)}
        cells = [by_text.get(category, category) for category in column.categories]
        return replace(contract, source="labels", cells=cells)
    return replace(contract, source="labels" if isinstance(column, TextColumn) else "numbers")


def _ending(cells: list[Any]) -> str | None:
    """Return how codes end, if they are all whole numbers that are written in one way."""
    codes = {str(cell) for cell in cells} - PANDAS_GAPS - {""}
    for ending in WHOLE_ENDINGS:
        if codes and all(re.fullmatch(rf"-?[0-9]+{re.escape(ending)}", code) for code in codes):
            return ending
    return None


def _own_cells(facts: ColumnFacts, reading: Reading) -> list[Any]:
    """Return the categories that the table or the model has, in the model's own types."""
    cells = reading.cells
    held = cells.cat.categories if reading.is_category else pd.Series(cells.dropna().unique())
    every = [*held.tolist(), *facts.known, *reading.known]
    return _unboxed([cell for cell in every if cell is not None])


def _model_cells(facts: ColumnFacts, reading: Reading) -> list[Any]:
    """Return the categories that the model records, or else those that it was given."""
    return list(facts.known) or _own_cells(facts, reading)


def _unboxed(cells: list[Any]) -> list[Any]:
    """Return NumPy's scalars as Python's, which a store can hold."""
    return [cell.item() if isinstance(cell, np.generic) else cell for cell in cells]
