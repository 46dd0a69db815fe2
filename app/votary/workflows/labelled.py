"""Reading the targets, weights and groups of rows that are to judge a version."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from votary.batch.scoring import MAX_SHOWN_FAULTS, screen_chunks
from votary.batch.screening import ScreenedChunk
from votary.errors import InputError, Notice
from votary.evaluation.outcomes import Labels
from votary.schema import Schema, Target, Values, merge_warnings
from votary.schema.spelling import Names
from votary.support.arrays import Integers
from votary.tables import (
    ReadOptions,
    Table,
    drop_totals_and_footnotes,
    group_keys,
    match_targets,
    read_table,
    read_weights,
)


@dataclass(frozen=True)
class Labelling:
    """The columns that hold the truth about rows. A table may lack any of them."""

    target: Target
    weight: str | None = None
    group: str | None = None
    new_classes: bool = False  # If so, a class that the target lacks is no fault.

    @classmethod
    def of(cls, schema: Schema, *, new_classes: bool = False) -> "Labelling":
        return cls(schema.target, schema.weight, schema.group, new_classes)

    def read(self, chunk: ScreenedChunk) -> Labels:
        """Read the labels of a chunk's sound rows."""
        rows = np.flatnonzero(chunk.sound)
        table = replace(chunk.table, frame=chunk.table.frame[rows], faults=[])
        try:
            return self._read(table)
        except InputError as error:
            if not error.errors:
                raise
            fault = error.errors[0]
            row_in_file = chunk.first_row + int(rows[fault.row or 0])
            raise InputError(replace(fault, row=row_in_file)) from None

    def _read(self, table: Table) -> Labels:
        labels = Labels.blank(len(table))
        matched = match_targets(table, self.target, new_classes=self.new_classes)
        if matched is None:
            return labels
        targets, labelled = matched
        labels.targets[labelled] = targets
        columns = Names(table.frame.columns)
        if self.weight and columns.find(self.weight) is not None:
            labels.weights[labelled] = read_weights(table, self.weight, labelled)
        if self.group and columns.find(self.group) is not None:
            labels.groups[:] = group_keys(table, self.group)
        return labels


@dataclass(frozen=True)
class NewestRows:
    """The last rows of a table that a version can read, with or without a target."""

    values: Values
    labels: Labels
    rejected: int
    faults: list[Notice]  # The first few.
    warnings: list[Notice]


def read_whole(source: object, options: ReadOptions, schema: Schema) -> Table:
    """Read a table to score on as training reads its test table, with no totals or footnotes."""
    table = read_table(source, options, schema=schema)
    trimmed = drop_totals_and_footnotes(table)
    new_notes = trimmed.notes[len(table.notes) :]
    dropped = [Notice.general(str(note), "dropped") for note in new_notes]
    return replace(trimmed, warnings=trimmed.warnings + dropped)


def read_newest(tables: Iterable[Table], schema: Schema, most: int) -> NewestRows:
    """Keep the last `most` rows with a target, and the last `most` with none that precede one."""
    labelling = Labelling.of(schema)
    values = Values(np.zeros((0, len(schema.columns))))
    labels = Labels.blank(0)
    rejected = 0
    faults: list[Notice] = []
    warnings: list[Notice] = []
    for chunk in screen_chunks(tables, schema, strict=False):
        values = Values.concatenate([values, chunk.values])
        labels = Labels.concatenate([labels, labelling.read(chunk)])
        kept = _newest(labels, most)
        values = values[kept].trimmed()
        labels = labels[kept]
        rejected += int(np.sum(~chunk.sound))
        faults = (faults + chunk.faults)[:MAX_SHOWN_FAULTS]
        warnings = merge_warnings(warnings + chunk.warnings)
    return NewestRows(values, labels, rejected, faults, warnings)


def _newest(labels: Labels, most: int) -> Integers:
    labelled = np.flatnonzero(labels.has_target)[-most:]
    unlabelled = np.flatnonzero(~labels.has_target)
    end = labelled[-1] if len(labelled) else 0
    among = unlabelled[unlabelled < end][-most:]
    # Later rows may turn out to lie among the labelled rows of the next chunk.
    later = unlabelled[unlabelled >= end][-most:]
    return np.sort(np.concatenate([labelled, among, later]))
