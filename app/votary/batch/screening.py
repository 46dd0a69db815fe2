"""Separating a chunk's sound rows from the bad rows, which are set aside."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from votary.batch.columns import free_name
from votary.errors import InputError, Notice, Wording
from votary.evaluation.repeats.by_column import names_people
from votary.monitoring.drift import unseen_categories
from votary.schema import Schema, Values
from votary.schema.notices import refused_if_strict
from votary.schema.spelling import Names
from votary.support.arrays import Booleans, Floats
from votary.tables import MatchedTable, Table, group_keys, match
from votary.tables.formats.header_detection import MEND_MARK

# In a strict run, these warnings set their own row aside, where others refuse the whole file.
_ROW_WARNINGS = ("unseen_category", "far_number")


@dataclass(frozen=True)
class ScreenedChunk:
    """A chunk of a file, matched to a model. Its notices count rows from the file's start."""

    table: Table
    first_row: int
    sound: Booleans  # Whether each of the table's rows can be scored.
    values: Values  # The values of the sound rows only.
    faults: list[Notice]  # In row order.
    warnings: list[Notice]
    unseen: dict[str, Counter[str]]  # By column, the sound rows' categories that training lacked.

    def cells(self, names: list[str]) -> pl.DataFrame:
        """Return some columns of the sound rows, as they were written."""
        return pl.DataFrame([self.table.frame[name].filter(self.sound) for name in names])

    def owners(self, schema: Schema) -> dict[str, Floats]:
        """Return the sound rows' keys in each column that names their group, or a person."""
        group = Names([schema.group] if schema.group else [])
        names = [
            name
            for name, dtype in self.table.frame.schema.items()
            if dtype == pl.String or dtype.is_numeric()
            if group.find(name) is not None or names_people(name)
        ]
        return {name: group_keys(self.table, name)[self.sound] for name in names}

    def rejects(self, wording: Wording) -> pl.DataFrame:
        """Return the bad rows, each between its number and the reasons for setting it aside.

        The input's columns keep their names, so that the rows can be mended and scored again.
        """
        reasons_by_row = defaultdict(list)
        for fault in self.faults:
            column_place = replace(fault, row=None).place
            reasons_by_row[fault.row].append(column_place + fault.worded(wording))
        reasons = [" ".join(sentences) for sentences in reasons_by_row.values()]
        bad_rows = self._marked_frame().filter(~self.sound)
        row_column = pl.Series(free_name("row", "_", bad_rows.columns), list(reasons_by_row))
        reasons_column = pl.Series(free_name("reasons", "_", bad_rows.columns), reasons)
        return pl.DataFrame([row_column, *bad_rows, reasons_column])

    def _marked_frame(self) -> pl.DataFrame:
        """Mark the broken lines and the lost cells, which would pass once they were written out."""
        frame = self.table.frame
        reported = {(fault.row, fault.column) for fault in self.faults}
        rows_by_column = defaultdict(list)
        for fault in self.table.faults:
            row = fault.row or 0
            if frame.width and (self.first_row + row, fault.column) in reported:
                rows_by_column[fault.column or frame.columns[-1]].append(row)
        for name, rows in rows_by_column.items():
            texts = frame[name].cast(pl.String).clone()
            cells = texts.gather(rows).fill_null("").str.strip_prefix(MEND_MARK)
            frame = frame.with_columns(texts.scatter(rows, MEND_MARK + cells))
        return frame


def screen(table: Table, schema: Schema, first_row: int, *, strict: bool = False) -> ScreenedChunk:
    """Match a chunk to a schema, and find its bad rows. `strict` treats warnings as faults."""
    matched = match(table, schema, first_row=first_row)
    faults = matched.faults
    warnings = matched.warnings
    sound = _sound_rows(faults, first_row, len(table))
    refused = refused_if_strict(warnings) if strict else []
    if refused:
        faults = [*faults, *_strict_faults(matched, sound, first_row)]
        faults.sort(key=lambda fault: fault.row or 0)
        warnings = [warning for warning in warnings if warning not in refused]
        sound = _sound_rows(faults, first_row, len(table))
        _refuse_other_warnings(table, schema, sound, first_row)
    unseen = unseen_categories(matched, sound)
    values = matched.values[sound] if faults else matched.values
    return ScreenedChunk(table, first_row, sound, values, faults, warnings, unseen)


def _sound_rows(faults: list[Notice], first_row: int, rows: int) -> Booleans:
    """Mark the rows of a chunk that have no fault."""
    bad_rows = [(fault.row or 0) - first_row for fault in faults]
    sound = np.ones(rows, dtype=np.bool_)
    sound[bad_rows] = False
    return sound


def _strict_faults(matched: MatchedTable, sound: Booleans, first_row: int) -> Iterator[Notice]:
    """Yield a fault for every unseen category and far number in the sound rows.

    The table's own warnings would not do, because they list only a few.
    """
    for name, cell_warnings in matched.cell_warnings.items():
        for rows, _, warning in cell_warnings:
            if warning.code not in _ROW_WARNINGS:
                continue
            statement = warning.describe()
            sound_rows = rows[sound[rows]]
            for row in sound_rows.tolist():
                yield Notice(first_row + row, name, statement, warning.code)


def _refuse_other_warnings(table: Table, schema: Schema, sound: Booleans, first_row: int) -> None:
    """Refuse the file if its sound rows still draw a warning.

    An unknown column, a guessed header or a new unit puts the whole file in doubt.
    """
    if not sound.any():
        return
    sound_table = replace(table, frame=table.frame.filter(sound), faults=[])
    warnings = refused_if_strict(match(sound_table, schema).warnings)
    if not warnings:
        return
    warning = warnings[0]
    if warning.row is not None:
        row_in_chunk = int(np.flatnonzero(sound)[warning.row])
        warning = replace(warning, row=first_row + row_in_chunk)
    raise InputError(warning, ending=" A strict run refuses the file for this.")
