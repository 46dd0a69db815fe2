"""One version's scores on a labelled table, overall and for each group of its rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from votary.batch.scoring import MAX_SHOWN_FAULTS
from votary.batch.screening import ScreenedChunk, screen
from votary.ensemble.ensemble import Ensemble
from votary.errors import InputError, Notice, counted, listed, quoted
from votary.evaluation.baselines import baseline_for
from votary.evaluation.decisions import measure_flags, measure_review
from votary.evaluation.metrics import as_score
from votary.monitoring.outcomes import Outcomes, known_outcomes, unweighted_warning
from votary.monitoring.overlap import overlap_warnings
from votary.monitoring.scores import Answers, Criterion, answers, best_first
from votary.schema import Label, Schema, Target
from votary.store import Score, StoredModel
from votary.support.arrays import Booleans, Integers
from votary.tables import ReadOptions, Table
from votary.workflows.groups import read_named_groups
from votary.workflows.labelled import read_whole, sound_labels


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    model: str
    version: int
    combiner: str  # The one that `groups` are scored by.
    judged_by: str
    flagged: list[Label]  # The classes that precision and recall are about.
    rows: int  # That were scored.
    rejected: int
    leaderboard: list[Score]
    groups: dict[str, Score]  # Each has `rows` too. Rows with a gap are under "".
    faults: list[Notice]  # The first few.
    warnings: list[Notice]

    def to_json(self) -> dict[str, Any]:
        notices = {"faults": self.faults, "warnings": self.warnings}
        return vars(self) | {key: [one.to_json() for one in notices[key]] for key in notices}


def evaluate(
    model: StoredModel,
    source: object,
    options: ReadOptions,
    combiner: str | None = None,
    by: str | None = None,
) -> Evaluation:
    ensemble, schema = model.ensemble, model.ensemble.schema
    combiner = ensemble.combiner_name(combiner)
    table = read_whole(source, options, schema)
    grouping = None if by is None else read_named_groups(table, by)
    if by is not None:
        schema = schema.expecting([table.column(by).name])
    chunk = screen(table, schema, first_row=0)
    kept, outcomes = _read_outcomes(chunk, schema)
    rows, values = np.flatnonzero(chunk.sound)[kept], chunk.values[kept]

    board, groups, judged_by = [], {}, Criterion.of(ensemble).name
    for said in chain(
        answers(ensemble, ensemble.opinions(values)), [_baseline(ensemble, len(rows))]
    ):
        score = partial(_score, ensemble, said, outcomes)
        board.append({"name": said.name, "kind": said.kind} | score(slice(None)))
        if grouping and (said.kind, said.name) == ("combiner", combiner):
            parts = grouping.split(rows)
            groups = {value: {"rows": len(part)} | score(part) for value, part in parts}
    warnings = chunk.warnings + unweighted_warning(outcomes, schema.weight)
    remarks = [*_target_remarks(table, schema.target, rows, outcomes, len(kept))]
    remarks += overlap_warnings(model, values)
    warnings += [Notice(None, None, remark, "doubtful_scores") for remark in remarks]
    warnings += grouping.warnings if grouping else []
    return Evaluation(
        model=model.name,
        version=model.version,
        combiner=combiner,
        judged_by=judged_by,
        flagged=[schema.target.classes[index] for index in _flagged(ensemble)],
        rows=len(rows),
        rejected=int((~chunk.sound).sum()),
        leaderboard=best_first(board, judged_by),
        groups=groups,
        faults=chunk.faults[:MAX_SHOWN_FAULTS],
        warnings=list(dict.fromkeys(warnings)),
    )


def _read_outcomes(chunk: ScreenedChunk, schema: Schema) -> tuple[Booleans, Outcomes]:
    """Of the sound rows. A class that the model lacks has the index after its last."""
    target = schema.target
    if not chunk.sound.any():
        raise InputError(f"No row can be read. {chunk.faults[0]}")
    labels = sound_labels(chunk, target, schema.weight, new_classes=True)
    kept, outcomes = known_outcomes(labels, target)
    if not kept.any():
        weighed = " and a weight above 0" if np.any(labels[:, 1] == 0) else ""
        raise InputError(f"No row has a value of the target {quoted(target.name)}{weighed}.")
    if target.classes and np.all(outcomes.targets == target.outputs):
        sound_labels(chunk, target, None)  # They are spelled otherwise. This says so.
    return kept, outcomes


def _target_remarks(
    table: Table, target: Target, rows: Integers, outcomes: Outcomes, sound: int
) -> Iterator[str]:
    if passed_over := sound - len(rows):
        reason = "no target" if outcomes.weights is None else "no target, or a weight of 0"
        yield f"Left out {counted(passed_over, 'row')} with {reason}."
    if target.classes and (new := outcomes.targets == target.outputs).any():
        labels = table.column(target.name).gather(rows[new]).unique(maintain_order=True)
        yield (
            f"The model has no class {listed(labels, most=10)}, found in "
            f"{counted(int(new.sum()), 'row')}. Each such row counts as an error."
        )


def _baseline(ensemble: Ensemble, rows: int) -> Answers:
    seen = ensemble.validation
    constant = baseline_for(ensemble.schema.target, seen.targets, seen.weights)
    return Answers("baseline", "baseline", np.tile(constant, (rows, 1)), None)


def _score(ensemble: Ensemble, said: Answers, outcomes: Outcomes, rows: slice | Integers) -> Score:
    outputs, outcomes = said.outputs[rows], outcomes[rows]
    criterion, choices = Criterion.of(ensemble), ensemble.choose(outputs)
    estimates = criterion.measure(outputs, choices, outcomes)
    if flagged := _flagged(ensemble):
        there, found = np.isin(outcomes.targets, flagged), np.isin(choices, flagged)
        estimates |= measure_flags(there, found, outcomes.weights)
    if ensemble.policy and ensemble.policy.review:
        review = None if said.review is None else said.review[rows]
        wrong, paid = choices != outcomes.targets, criterion.paid(choices, outcomes.targets)
        estimates |= measure_review(review, wrong, paid, outcomes.weights)
    score = as_score(estimates)
    if len(outputs) == 1:  # One row shows no spread, which is not to say that there is none.
        score |= {f"{measure}_se": None for measure in estimates}
    return score


def _flagged(ensemble: Ensemble) -> list[int]:
    """The classes to look out for: those above the lowest cost, or else the positive one."""
    costs, positive = Criterion.of(ensemble).costs, ensemble.schema.target.positive
    if costs is not None and np.ptp(costs):
        return [index for index, cost in enumerate(costs) if cost > costs.min()]
    return [] if positive is None else [positive]
