"""Replaying each id's latest row through the version, to find drift and to foresee its score."""

from dataclasses import replace
from itertools import compress
from typing import Any
from zlib import crc32

import numpy as np

from votary.errors import Notice, counted
from votary.evaluation.repeats.by_column import names_people
from votary.evaluation.scorer import Answers
from votary.monitoring.assessment.context import Context
from votary.monitoring.assessment.samples import Sample
from votary.monitoring.drift import DriftDetector, unseen_categories
from votary.monitoring.replay import recorded_texts
from votary.records import Record
from votary.schema import Schema
from votary.support.arrays import Floats
from votary.tables import MatchedTable


def check_inputs(context: Context) -> None:
    """Fill in `drift`, `read`, `unreadable` and `estimated_worse`."""
    report = context.report
    ensemble = context.model.ensemble
    # Steady traffic brings a new category sooner or later, so one alone is no drift.
    detector = DriftDetector(context.model, None, any_unseen=False)
    faults: list[Notice] = []

    def replay(chunk: Sample, records: list[Record], matched: MatchedTable) -> Sample:
        """Put the version's own outputs in place of those that were served."""
        faults.extend(matched.faults[:1])
        outputs = np.zeros_like(chunk.outputs)
        sound = chunk[chunk.is_readable]
        if len(sound):
            sound_outputs = ensemble.outputs(sound.values)
            outputs[chunk.is_readable] = sound_outputs
            unseen = unseen_categories(matched, chunk.is_readable)
            rows = [record.row for record in compress(records, chunk.is_readable)]
            keys = _owners(rows, context.schema)
            detector.add(sound.values, unseen, outputs=sound_outputs, keys=keys)
        return replace(chunk, outputs=outputs)

    # Ids are counted, since a share of all records may hold none if a few ids fill them.
    share = context.share_to_sample(report.rows)
    if share < 1:
        share = context.share_to_sample(context.history.count_ids())
    latest = context.reader.replay(context.history.latest_of_each_id(share), then=replay)
    if latest is None:
        return
    report.drift = detector.findings()
    report.read = int(latest.is_readable.sum())
    report.unreadable = len(latest) - report.read
    if share < 1:
        context.note(f"Drift is judged on an even sample of {counted(report.read, 'row')}.")
    if faults:
        context.note(
            f"Version {report.version} cannot read {report.unreadable:,} of {len(latest):,} rows, "
            f"which its replay leaves out. {replace(faults[0], row=None)}"
        )
    report.estimated_worse = _is_estimated_worse(context, latest[latest.is_readable])


def _owners(rows: list[dict[str, Any]], schema: Schema) -> dict[str, Floats]:
    """Return the rows' keys in each column that names their group, or a person. NaN is a gap."""
    names = [name for name in rows[0] if names_people(name)]
    if schema.group:
        names.append(schema.group)
    keys = {}
    for name in names:
        texts = recorded_texts(rows, name, schema)
        keys[name] = np.array([crc32(text.encode()) if text else np.nan for text in texts], float)
    return keys


def _is_estimated_worse(context: Context, replayed: Sample) -> bool:
    """Judge the replay, since other versions' answers and callers' thresholds differ anyway."""
    sample, rows = context.reader.weighed(replayed)
    if not len(rows):
        return False
    answers = Answers(sample.outputs, context.model.ensemble.choose(sample.outputs))
    estimator = context.estimator(context.report.combiner)
    estimate = estimator.estimate(answers, sample.values, weights=rows.weights, groups=rows.groups)
    return estimate.worse
