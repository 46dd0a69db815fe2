"""From fitted members to a model: its combiners, its scores and its record. Nothing is refitted."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from votary.ensemble.combiners import Validation, combiners_for
from votary.ensemble.ensemble import Ensemble
from votary.errors import InputError, MemberError
from votary.evaluation.baselines import baseline_for
from votary.store import StoredModel, TrainingRecord
from votary.support.arrays import Integers
from votary.training.data import TrainingData
from votary.training.findings import Findings
from votary.training.fitting import FittedMember
from votary.training.folds import FOLDS
from votary.training.options import TrainOptions
from votary.training.roster.constrained import left_out_notes
from votary.training.scoring.importance import measure_importance
from votary.training.scoring.leaderboard import Leaderboard
from votary.training.scoring.verdict import score_warnings, verdict
from votary.training.weights import weights_at

SAMPLE_ROWS = 1000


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
    warnings: Sequence[str] = (),
    notes: Sequence[str] = (),
    floor: float | None = None,
) -> TrainedModel:
    job, training = data.job, data.training
    schema, target = job.schema, job.schema.target
    learned = len(job.all_folds[-1].fitted)  # No rows, if every member is imported.
    # Shuffled, so that any first few rows are a fair sample.
    held_out = job.held_out
    order = np.random.default_rng(options.seed).permutation(len(held_out))
    rows = held_out[order]
    opinions = np.stack([member.opinions[order] for member in fitted.values()], axis=1)
    if floor is not None:
        np.maximum(opinions, floor, out=opinions)
    weights = weights_at(job.weights, rows)
    validation = Validation(opinions, job.targets[rows], floor, weights, schema.is_constrained)
    groups = None if data.groups is None else data.groups[rows]
    baseline = baseline_for(target, training.targets, training.weights)
    blocks = _blocks(data, order, groups)

    pipelines = {name: member.pipeline for name, member in fitted.items()}
    with threadpool_limits(1):  # Threads only slow these many small fits, and vary their rounding.
        board = Leaderboard(list(fitted), validation, baseline, blocks, groups, data.policy, target)
        default = board.best("combiner").name
        residuals = board.residuals(never_negative=job.lowest_target >= 0)
        ensemble = Ensemble(
            schema, pipelines, validation, default, policy=data.policy, residuals=residuals
        )
        test = None
        if data.test:
            said = ensemble.opinions(data.test.values)
            test = Validation(said, data.test.targets, weights=data.test.weights)
        scores = board.scores(test)
        try:
            importance = measure_importance(ensemble, fitted, job, findings.shuffles)
        except MemberError as error:  # Its own code may refuse a mix of values that never occurs.
            importance, notes = [], [*notes, f"Shuffled rows gave no importance. {error}"]
    left_out = [one for one in combiners_for(target.task) if one not in ensemble.combiners]
    record = TrainingRecord(
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        options=options.to_json(),
        data_hash=findings.data_hash,
        libraries={name: version(name) for name in ("votary", "scikit-learn", "numpy", "numba")},
        reading=data.reading.to_json(),
        rows={"training": learned and len(training.targets), "validation": len(rows)}
        | ({"test": len(test)} if test else {}),
        members={name: _describe(member) for name, member in fitted.items()},
        ranking=findings.ranking,
        importance=importance,
        leaderboard=scores,
        verdict=verdict(board, target),
        notes=[*notes, *left_out_notes("combiner", left_out), *_row_notes(fitted, learned)],
        warnings=[*data.warnings, *warnings, *findings.warnings, *score_warnings(board, target)],
    )
    stored = StoredModel(ensemble, record, job.values[rows[:SAMPLE_ROWS]].trimmed(), name)
    return TrainedModel(stored, {name: member.estimator for name, member in fitted.items()})


def _blocks(data: TrainingData, order: Integers, groups: Integers | None) -> Integers:
    """The parts of the validation set that combiners are scored on: the folds, if several."""
    sizes = [len(fold.held_out) for fold in data.job.folds]
    if len(sizes) > 1:
        return np.repeat(np.arange(len(sizes)), sizes)[order]
    units = np.arange(len(order)) if groups is None else np.unique_inverse(groups).inverse_indices
    if not units.any():
        raise InputError("Too few rows or groups are held out to validate on.")
    return units % FOLDS


def _row_notes(fitted: Mapping[str, FittedMember], rows: int) -> Iterator[str]:
    for name, member in fitted.items():
        if member.resampled:
            yield f"Member {name!r} takes no weights, so its rows were drawn in proportion to them."
        if member.rows is not None and member.rows < rows:
            yield (
                f"Member {name!r} was fitted on a subsample of {member.rows:,} of the {rows:,} "
                "rows, to cap its time and memory."
            )


def _describe(member: FittedMember) -> dict[str, Any]:
    estimator = " ".join(repr(member.estimator).split())[:2000]
    return {"estimator": estimator, "scaling": member.scaling, "rows": member.rows}
