"""Parting a chunk's sound rows from those to set aside."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from votary.batch.columns import free_name
from votary.errors import InputError, Notice
from votary.schema import CategoricalColumn, NumericColumn, Schema
from votary.support.arrays import Booleans, Floats
from votary.tables import Table, match
from votary.tables.cells import read_cells, simplify


@dataclass(frozen=True)
class ScreenedChunk:
    """Notices number their rows from the start of the file."""

    table: Table
    first_row: int
    sound: Booleans  # One for each of the table's rows.
    values: Floats  # Of the sound rows.
    faults: list[Notice]  # In row order.
    warnings: list[Notice]
    unseen: dict[str, Counter[str]]  # By column, the sound rows' categories that training lacked.

    def cells(self, names: list[str]) -> pl.DataFrame:
        """Some columns of the sound rows, as they were written."""
        return pl.DataFrame(self.table.frame[name].filter(self.sound) for name in names)

    def rejects(self) -> pl.DataFrame:
        """The other rows. Their columns keep their names, so that they can be mended and scored."""
        reasons = defaultdict(list)
        for fault in self.faults:
            reasons[fault.row].append(str(replace(fault, row=None)))
        frame = self.table.frame.filter(~self.sound)
        row, why = (free_name(name, "_", frame.columns) for name in ("row", "reasons"))
        texts = [" ".join(parts) for parts in reasons.values()]
        return pl.DataFrame([pl.Series(row, list(reasons)), *frame, pl.Series(why, texts)])


def screen(table: Table, schema: Schema, first_row: int, *, strict: bool = False) -> ScreenedChunk:
    matched = match(table, schema, first_row=first_row)
    faults, warnings = matched.faults, matched.warnings
    sound = _without(faults, first_row, len(table))
    names = schema.reader.layout(table.frame.columns).keys
    unseen: dict[str, Counter[str]] = {}
    if strict and warnings:
        doubts = [
            replace(warning, row=first_row + (warning.row or 0))
            for warning in _doubts(table, names, schema, matched.values, sound)
        ]
        faults, warnings = sorted(faults + doubts, key=lambda fault: fault.row or 0), []
        sound = _without(faults, first_row, len(table))
        _refuse_other_warnings(table, schema, sound, first_row)
    for index in np.flatnonzero(matched.unseen):
        column = schema.columns[index]
        gaps = table.frame[names[index]].filter(sound & np.isnan(matched.values[:, index]))
        if found := read_cells(gaps, column).warnings:
            unseen[column.name] = Counter({warning.text: warning.times for warning in found})
    values = matched.values[sound] if faults else matched.values
    return ScreenedChunk(table, first_row, sound, values, faults, warnings, unseen)


def _without(faults: list[Notice], first_row: int, rows: int) -> Booleans:
    sound = np.ones(rows, dtype=np.bool_)
    sound[[(fault.row or 0) - first_row for fault in faults]] = False
    return sound


def _doubts(
    table: Table, names: list[str], schema: Schema, values: Floats, sound: Booleans
) -> Iterator[Notice]:
    """Every unseen category and far number, where a table's warnings list only the first few."""
    for name, column, numbers in zip(names, schema.columns, values.T, strict=True):
        if isinstance(column, CategoricalColumn):
            rows = np.flatnonzero(sound & np.isnan(numbers))
            cells = simplify(table.frame[name].gather(rows)).to_list()
        elif isinstance(column, NumericColumn):
            low, high = column.plausible
            rows = np.flatnonzero(sound & ((numbers < low) | (numbers > high)))
            cells = numbers[rows].tolist()
        else:
            continue
        messages = {cell: warning() for cell in set(cells) if (warning := column.read(cell)[1])}
        for row, cell in zip(rows.tolist(), cells, strict=True):
            if cell in messages:
                yield Notice(row, column.name, messages[cell])


def _refuse_other_warnings(table: Table, schema: Schema, sound: Booleans, first_row: int) -> None:
    """An unknown column, a guessed header or a new unit puts the whole file in doubt."""
    if not sound.any():
        return
    rest = replace(table, frame=table.frame.filter(sound), faults=[])
    if warnings := match(rest, schema).warnings:
        first = warnings[0]
        row = None if first.row is None else first_row + int(np.flatnonzero(sound)[first.row])
        raise InputError(f"{replace(first, row=row)} --strict refuses the file for this.")
