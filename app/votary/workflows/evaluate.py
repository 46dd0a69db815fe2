"""Scoring one version on a labelled table, overall and by the values of a column."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from votary.batch.scoring import MAX_SHOWN_FAULTS
from votary.batch.screening import ScreenedChunk, screen
from votary.errors import InputError, Notice, Wording, as_keywords, counted, listed, quoted
from votary.evaluation.breakdown import read_breakdown, score_group, score_rows, with_ratios
from votary.evaluation.fair_sample import Sampling, unfair_sample_reason
from votary.evaluation.formatting import Score
from votary.evaluation.learned_rows import hash_rows
from votary.evaluation.outcomes import LabelledRows, Outcomes, unweighted_warning
from votary.evaluation.repeats import with_found_groups
from votary.evaluation.scorer import Scorer, all_answers, baseline_answers
from votary.options import ReadOptions
from votary.schema import Label, Schema, Target
from votary.store import StoredModel
from votary.support.arrays import Booleans, Integers
from votary.tables import Table
from votary.training.wild_targets import wild_target_warnings
from votary.workflows.labelled import Labelling, read_whole


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """A version's scores on a table."""

    model: str
    version: int
    combiner: str  # The combiner that `groups` are scored by.
    judged_by: str
    flagged: list[Label]  # The classes that precision and recall are about.
    rows: int  # The rows that were scored.
    seen: int  # The labelled rows that the version learned from.
    rejected: int
    leaderboard: list[Score]
    groups: dict[str, Score]  # Each has `rows` too. Rows with a gap are under "".
    faults: list[Notice]  # The first few.
    warnings: list[Notice]

    def to_json(self, wording: Wording = as_keywords) -> dict[str, Any]:
        faults = [fault.to_json(wording) for fault in self.faults]
        warnings = [warning.to_json(wording) for warning in self.warnings]
        return vars(self) | {"faults": faults, "warnings": warnings}


def evaluate(
    model: StoredModel,
    source: object,
    options: ReadOptions,
    combiner: str | None = None,
    by: str | None = None,
) -> Evaluation:
    """Score every combiner and member, and with `by` score one combiner for each of its values."""
    ensemble = model.ensemble
    schema = ensemble.schema
    combiner = ensemble.combiner_name(combiner)
    table = read_whole(source, options, schema)
    breakdown = None
    if by is not None:
        breakdown = read_breakdown(table, by)
        schema = schema.expecting([table.column(by).name])
    chunk = screen(table, schema, first_row=0)

    is_labelled, outcomes = _read_outcomes(chunk, schema)
    rows = np.flatnonzero(chunk.sound)[is_labelled]
    values = chunk.values[is_labelled]
    remarks = list(_target_remarks(table, schema.target, rows, outcomes, len(is_labelled)))
    if not is_labelled.all():
        sampling = Sampling(ensemble.outputs(chunk.values), is_labelled)
        if not sampling.per_unit(schema.exposures(chunk.values)).is_fair():
            remarks.append(unfair_sample_reason(len(rows)))

    known = ensemble.validation.targets
    wild = wild_target_warnings(
        LabelledRows(values, outcomes), rows, schema.target, (known.min(), known.max())
    )

    is_seen = model.learned.recognise(hash_rows(schema, values))
    if is_seen.any():
        can_leave_out = model.learned.can_leave_out(is_seen)
        remarks.append(_seen_remark(model, int(is_seen.sum()), is_left_out=can_leave_out))
        if can_leave_out:
            rows = rows[~is_seen]
            values = values[~is_seen]
            outcomes = outcomes[~is_seen]
    outcomes = with_found_groups(schema, values, outcomes)

    scorer = Scorer.of(ensemble)
    lines = list(
        all_answers(ensemble, ensemble.opinions(values), ensemble.quantile_opinions(values))
    )
    lines.append(({"name": "baseline", "kind": "baseline"}, baseline_answers(ensemble, values)))
    board = []
    groups = {}
    for line, answers in lines:
        board.append(line | score_rows(scorer, answers, outcomes))
        if breakdown and line == {"name": combiner, "kind": "combiner"}:
            for value, part in breakdown.split(rows):
                groups[value] = score_group(scorer, answers[part], outcomes[part])

    warnings = chunk.warnings + wild + unweighted_warning(outcomes, schema.weight)
    warnings += [Notice.general(remark, "doubtful_scores") for remark in remarks]
    if breakdown:
        warnings += breakdown.warnings
    return Evaluation(
        model=model.name,
        version=model.version,
        combiner=combiner,
        judged_by=scorer.judged_by,
        flagged=[schema.target.classes[index] for index in scorer.flagged],
        rows=len(rows),
        seen=int(is_seen.sum()),
        rejected=int(np.sum(~chunk.sound)),
        leaderboard=scorer.best_first(board),
        groups=with_ratios(groups),
        faults=chunk.faults[:MAX_SHOWN_FAULTS],
        warnings=list(dict.fromkeys(warnings)),
    )


def _read_outcomes(chunk: ScreenedChunk, schema: Schema) -> tuple[Booleans, Outcomes]:
    """Return which of the sound rows count, and their outcomes."""
    target = schema.target
    if not chunk.sound.any():
        raise InputError(chunk.faults[0].prefixed("No row can be read. "))
    labelling = Labelling.of(schema, new_classes=True)
    labels = labelling.read(chunk)
    counts, outcomes = labels.known(target)
    if not counts.any():
        and_weight = " and a weight above 0" if np.any(labels.weights == 0) else ""
        raise InputError(f"No row has a value of the target {quoted(target.name)}{and_weight}.")
    if target.classes and np.all(outcomes.targets == target.outputs):
        # Every class is new, so they are spelled another way. The strict reading says so.
        replace(labelling, new_classes=False).read(chunk)
    return counts, outcomes


def _target_remarks(
    table: Table, target: Target, rows: Integers, outcomes: Outcomes, sound_rows: int
) -> Iterator[str]:
    if len(rows) < sound_rows:
        reason = "no target" if outcomes.weights is None else "no target, or a weight of 0"
        yield f"Left out {counted(sound_rows - len(rows), 'row')} with {reason}."
    is_new = outcomes.targets == target.outputs
    if target.classes and is_new.any():
        labels = table.column(target.name).gather(rows[is_new]).unique(maintain_order=True)
        yield (
            f"The model has no class {listed(labels, most=10)}, found in "
            f"{counted(int(is_new.sum()), 'row')}. Each such row counts as an error."
        )


def _seen_remark(model: StoredModel, seen: int, *, is_left_out: bool) -> str:
    at_least = "" if model.learned.is_complete else "At least "
    finding = (
        f"{at_least}{seen:,} of the rows were in the training or validation table of version "
        f"{model.version}"
    )
    if is_left_out:
        return f"{finding}, so they are left out."
    return f"{finding}, so its scores are too good. Give rows that it has not seen."
