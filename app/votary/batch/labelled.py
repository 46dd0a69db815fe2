"""The rows of a file, or of the records, that have a known target."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from votary.batch.scoring import MAX_SHOWN_FAULTS, screen_chunks
from votary.batch.screening import ScreenedChunk
from votary.errors import InputError, Notice
from votary.schema import Schema, Target, Values, merge_warnings
from votary.support.arrays import Floats
from votary.tables import Table, match_targets


@dataclass(frozen=True)
class LabelledRows:
    values: Values
    targets: NDArray[Any]
    rejected: int
    faults: list[Notice]  # The first few.
    warnings: list[Notice]


def last_labelled(tables: Iterable[Table], schema: Schema, most: int) -> LabelledRows:
    values, targets, rejected = Values(np.zeros((0, len(schema.columns)))), np.zeros(0), 0
    faults: list[Notice] = []
    warnings: list[Notice] = []
    for chunk in screen_chunks(tables, schema, strict=False):
        found = sound_targets(chunk, schema.target)
        known = ~np.isnan(found)
        values = Values.concatenate([values, chunk.values[known]])[-most:].trimmed()
        targets = np.concatenate([targets, found[known]])[-most:]
        rejected += int((~chunk.sound).sum())
        faults = (faults + chunk.faults)[:MAX_SHOWN_FAULTS]
        warnings = merge_warnings(warnings + chunk.warnings)
    kind = np.int64 if schema.target.classes else np.float64
    return LabelledRows(values, targets.astype(kind), rejected, faults, warnings)


def sound_targets(chunk: ScreenedChunk, target: Target) -> Floats:
    """One for each sound row; NaN where there is none."""
    rows = np.flatnonzero(chunk.sound)
    targets, table = np.full(len(rows), np.nan), chunk.table
    try:
        found = match_targets(replace(table, frame=table.frame[rows], faults=[]), target)
    except InputError as error:
        if not error.errors:
            raise
        fault = error.errors[0]
        row = chunk.first_row + int(rows[fault.row or 0])
        raise InputError(str(replace(fault, row=row))) from None
    if found is not None:
        targets[found[1]] = found[0]
    return targets
