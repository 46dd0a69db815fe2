"""From fitted members to a model: its combiners, its scores and its record. Nothing is refitted."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from votary.ensemble.combiners import combiners_for
from votary.ensemble.ensemble import Ensemble
from votary.errors import MemberError, Notice
from votary.evaluation.baselines import baseline_for
from votary.evaluation.evidence import shortfall
from votary.evaluation.formatting import HEADINGS, format_score
from votary.options import TrainOptions
from votary.store import StoredModel, TrainingRecord
from votary.store.model import SAMPLE_ROWS, timestamp
from votary.training.data import TrainingData
from votary.training.findings import Findings
from votary.training.fitting import FittedMember
from votary.training.job import FitJob
from votary.training.repeated_rows import repeats_note
from votary.training.roster.constrained import left_out_notes
from votary.training.scoring.importance import measure_importance
from votary.training.scoring.leaderboard import Leaderboard
from votary.training.scoring.validation_rows import ValidationRows, choose_validation_rows
from votary.training.scoring.verdict import verdict
from votary.training.scoring.weaknesses import score_warnings

_LIBRARIES = ("votary", "scikit-learn", "numpy", "numba")
_MAX_ESTIMATOR_TEXT = 2000


@dataclass(frozen=True)
class TrainedModel:
    """A model that is not stored yet, and the fitted estimators that it was compiled from."""

    stored: StoredModel
    estimators: dict[str, Any]


def assemble_model(
    name: str,
    data: TrainingData,
    options: TrainOptions,
    fitted: Mapping[str, FittedMember],
    findings: Findings,
    warnings: Sequence[str | Notice] = (),
    notes: Sequence[str] = (),
    floor: float | None = None,
) -> TrainedModel:
    """Fit the combiners on the members' held-out opinions, score them, and write the record."""
    job = data.job
    target = job.schema.target
    notes = list(notes)
    opinions = np.stack([member.opinions for member in fitted.values()], axis=1)
    chosen = choose_validation_rows(job, opinions, floor, data.repeats)
    validation = chosen.validation
    design = chosen.design
    baseline = baseline_for(target, data.training.outcomes.targets, data.training.outcomes.weights)

    with threadpool_limits(1):  # Threads only slow these many small fits, and vary their rounding.
        board = Leaderboard(list(fitted), validation, design, target, baseline, data.policy)
        ensemble = Ensemble(
            job.schema,
            {name: member.pipeline for name, member in fitted.items()},
            validation,
            board.best("combiner").name,
            policy=data.policy,
            residuals=board.residuals(never_negative=job.lowest_target >= 0),
        )
        test = None
        if data.test:
            test = ensemble.opinions(data.test.values), data.test.outcomes
        scores = board.scores(test)
        if data.repeats is not None:
            notes.append(repeats_note(data.repeats, _other_use_score(board, chosen)))
        try:
            importance = measure_importance(ensemble, fitted, job, findings.shuffles)
        except MemberError as error:
            # An imported model's own code may refuse a mix of values that never occurs.
            importance = []
            notes.append(f"Shuffled rows gave no importance. {error}")

    left_out = [name for name in combiners_for(target.task) if name not in ensemble.combiners]
    notes += left_out_notes("combiner", left_out)
    notes += _row_notes(fitted, job)
    all_warnings = [*data.warnings, *warnings, *findings.warnings, *score_warnings(board)]
    record = TrainingRecord(
        created=timestamp(),
        options=options.to_json(),
        data_hash=findings.data_hash,
        libraries={library: version(library) for library in _LIBRARIES},
        reading=data.reading.to_json(),
        rows=_row_counts(data, board),
        members={name: _describe(member) for name, member in fitted.items()},
        ranking=findings.ranking,
        importance=importance,
        leaks=[leak.column for leak in findings.leaks],
        leaderboard=scores,
        verdict=verdict(board),
        notes=notes,
        warnings=[_as_notice(warning) for warning in all_warnings],
    )
    sample = job.values[chosen.rows[:SAMPLE_ROWS]].trimmed()
    stored = StoredModel(ensemble, record, sample, job.learned_rows(), design.groups, name)
    return TrainedModel(stored, {name: member.estimator for name, member in fitted.items()})


def _other_use_score(board: Leaderboard, chosen: ValidationRows) -> str | None:
    """Word the score on the rows that show the less likely use, if they are enough."""
    if chosen.other_use is None:
        return None
    opinions, outcomes = chosen.other_use
    score = board.score_default(opinions, outcomes)
    if shortfall(outcomes) or score[board.metric.name] is None:
        return None
    unit = " %" if HEADINGS[board.metric.name].endswith("%") else ""
    return f"the {board.metric.wording} is {format_score(score, board.metric.name)}{unit}"


def _row_counts(data: TrainingData, board: Leaderboard) -> dict[str, int]:
    is_imported = not len(data.job.learned)
    counts = {
        "training": 0 if is_imported else len(data.training),
        "validation": len(board.outcomes),
    }
    if data.test:
        counts["test"] = len(data.test)
    return counts


def _row_notes(fitted: Mapping[str, FittedMember], job: FitJob) -> Iterator[str]:
    rows = len(job.learned)
    for name, member in fitted.items():
        if member.resampled:
            yield f"Member {name!r} takes no weights, so its rows were drawn in proportion to them."
        if member.rows is not None and member.rows < rows:
            yield (
                f"Member {name!r} was fitted on a subsample of {member.rows:,} of the {rows:,} "
                "rows, to cap its time and memory."
            )


def _describe(member: FittedMember) -> dict[str, Any]:
    estimator = " ".join(repr(member.estimator).split())[:_MAX_ESTIMATOR_TEXT]
    return {"estimator": estimator, "scaling": member.scaling, "rows": member.rows}


def _as_notice(warning: str | Notice) -> Notice:
    return warning if isinstance(warning, Notice) else Notice.general(warning, "training")
