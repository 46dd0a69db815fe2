"""The rows of a file, or of the records, that have a known target."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from votary.batch.scoring import MAX_SHOWN_FAULTS, screen_chunks
from votary.batch.screening import ScreenedChunk
from votary.errors import InputError, Notice
from votary.monitoring.outcomes import Outcomes, known_outcomes, unweighted_warning
from votary.schema import Schema, Target, Values, merge_warnings
from votary.schema.spelling import Vocabulary
from votary.support.arrays import Floats
from votary.tables import (
    ReadOptions,
    Table,
    drop_totals_and_footnotes,
    match_targets,
    read_table,
    read_weights,
)


@dataclass(frozen=True)
class LabelledRows:
    values: Values
    outcomes: Outcomes
    rejected: int
    faults: list[Notice]  # The first few.
    warnings: list[Notice]


def read_whole(source: object, options: ReadOptions, schema: Schema) -> Table:
    """A table to score on, as `train` reads its test table: with no totals or footnotes."""
    table = read_table(source, options, schema=schema)
    trimmed = drop_totals_and_footnotes(table)
    dropped = [Notice.general(str(note), "dropped") for note in trimmed.notes[len(table.notes) :]]
    return replace(trimmed, warnings=trimmed.warnings + dropped)


def last_labelled(tables: Iterable[Table], schema: Schema, most: int) -> LabelledRows:
    values, labels, rejected = Values(np.zeros((0, len(schema.columns)))), np.zeros((0, 2)), 0
    faults: list[Notice] = []
    warnings: list[Notice] = []
    for chunk in screen_chunks(tables, schema, strict=False):
        found = sound_labels(chunk, schema.target, schema.weight)
        known = ~np.isnan(found[:, 0])
        values = Values.concatenate([values, chunk.values[known]])[-most:].trimmed()
        labels = np.concatenate([labels, found[known]])[-most:]
        rejected += int((~chunk.sound).sum())
        faults = (faults + chunk.faults)[:MAX_SHOWN_FAULTS]
        warnings = merge_warnings(warnings + chunk.warnings)
    kept, outcomes = known_outcomes(labels, schema.target)
    warnings += unweighted_warning(outcomes, schema.weight)
    return LabelledRows(values[kept], outcomes, rejected, faults, warnings)


def sound_labels(
    chunk: ScreenedChunk, target: Target, weight: str | None, *, new_classes: bool = False
) -> Floats:
    """Each sound row's target and weight, as `known_outcomes` takes them."""
    rows = np.flatnonzero(chunk.sound)
    labels = np.full((len(rows), 2), np.nan)
    table = replace(chunk.table, frame=chunk.table.frame[rows], faults=[])
    try:
        if found := match_targets(table, target, new_classes=new_classes):
            targets, known = found
            labels[known, 0] = targets
            if weight and Vocabulary(table.frame.columns).find(weight) is not None:
                labels[known, 1] = read_weights(table, weight, known)
    except InputError as error:
        if not error.errors:
            raise
        fault = error.errors[0]
        row = chunk.first_row + int(rows[fault.row or 0])
        raise InputError(str(replace(fault, row=row))) from None
    return labels
