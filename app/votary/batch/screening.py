"""Parting a chunk's sound rows from those to set aside."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from votary.batch.columns import free_name
from votary.errors import InputError, Notice, Wording
from votary.monitoring.drift import unseen_categories
from votary.schema import Schema, Values
from votary.schema.notices import refused_if_strict
from votary.support.arrays import Booleans
from votary.tables import MatchedTable, Table, match


@dataclass(frozen=True)
class ScreenedChunk:
    """Notices number their rows from the start of the file."""

    table: Table
    first_row: int
    sound: Booleans  # One for each of the table's rows.
    values: Values  # Of the sound rows.
    faults: list[Notice]  # In row order.
    warnings: list[Notice]
    unseen: dict[str, Counter[str]]  # By column, the sound rows' categories that training lacked.

    def cells(self, names: list[str]) -> pl.DataFrame:
        """Some columns of the sound rows, as they were written."""
        return pl.DataFrame([self.table.frame[name].filter(self.sound) for name in names])

    def rejects(self, wording: Wording) -> pl.DataFrame:
        """The other rows. Their columns keep their names, so that they can be mended and scored."""
        reasons = defaultdict(list)
        for fault in self.faults:
            reasons[fault.row].append(replace(fault, row=None).place + fault.worded(wording))
        frame = self.table.frame.filter(~self.sound)
        row, why = (free_name(name, "_", frame.columns) for name in ("row", "reasons"))
        texts = [" ".join(parts) for parts in reasons.values()]
        return pl.DataFrame([pl.Series(row, list(reasons)), *frame, pl.Series(why, texts)])


def screen(table: Table, schema: Schema, first_row: int, *, strict: bool = False) -> ScreenedChunk:
    matched = match(table, schema, first_row=first_row)
    faults, warnings = matched.faults, matched.warnings
    sound = _without(faults, first_row, len(table))
    if strict and (refused := refused_if_strict(warnings)):
        faults = sorted(
            [*faults, *_strict_faults(matched, sound, first_row)], key=lambda f: f.row or 0
        )
        warnings = [warning for warning in warnings if warning not in refused]
        sound = _without(faults, first_row, len(table))
        _refuse_other_warnings(table, schema, sound, first_row)
    unseen = unseen_categories(matched, sound)
    values = matched.values[sound] if faults else matched.values
    return ScreenedChunk(table, first_row, sound, values, faults, warnings, unseen)


def _without(faults: list[Notice], first_row: int, rows: int) -> Booleans:
    sound = np.ones(rows, dtype=np.bool_)
    sound[[(fault.row or 0) - first_row for fault in faults]] = False
    return sound


def _strict_faults(matched: MatchedTable, sound: Booleans, first_row: int) -> Iterator[Notice]:
    """Every unseen category, far number and total: a table's warnings list only a few."""
    for name, cells in matched.cell_warnings.items():
        for rows, _, (code, describe) in cells:
            if code in ("unseen_category", "far_number", "total_row"):
                statement = describe()
                for row in rows[sound[rows]].tolist():
                    yield Notice(first_row + row, name, statement, code)


def _refuse_other_warnings(table: Table, schema: Schema, sound: Booleans, first_row: int) -> None:
    """An unknown column, a guessed header or a new unit puts the whole file in doubt."""
    if not sound.any():
        return
    rest = replace(table, frame=table.frame.filter(sound), faults=[])
    if warnings := refused_if_strict(match(rest, schema).warnings):
        first = warnings[0]
        row = None if first.row is None else first_row + int(np.flatnonzero(sound)[first.row])
        raise InputError(replace(first, row=row), ending=" A strict run refuses the file for this.")
