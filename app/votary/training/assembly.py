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
from votary.evaluation.formatting import HEADINGS, find_score, format_score
from votary.evaluation.joint_leaks import Reliance
from votary.options import TrainOptions
from votary.store import StoredModel, TrainingRecord
from votary.store.model import SAMPLE_ROWS, timestamp
from votary.support.arrays import Booleans
from votary.training.data import TrainingData
from votary.training.findings import Findings
from votary.training.fitting import FittedMember
from votary.training.job import FitJob
from votary.training.quantile_members import QuantileMembers
from votary.training.repeated_rows import repeats_note
from votary.training.roster.constrained import left_out_notes
from votary.training.scoring.counts import COUNT_VERDICT, count_warning
from votary.training.scoring.importance import measure_importance
from votary.training.scoring.leaderboard import Leaderboard
from votary.training.scoring.shortlist import Shortlist
from votary.training.scoring.validation_rows import choose_validation_rows
from votary.training.scoring.verdict import verdict
from votary.training.scoring.weaknesses import score_warnings

_LIBRARIES = ("votary", "scikit-learn", "numpy", "numba")
_MAX_ESTIMATOR_TEXT = 2000


@dataclass(frozen=True)
class TrainedModel:
    """A model that is not stored yet, and the fitted estimators that it was compiled from."""

    stored: StoredModel
    estimators: dict[str, Any]
    validation: Any = None  # The table that any imported members were checked on, as it was given.


def assemble_model(
    name: str,
    data: TrainingData,
    options: TrainOptions,
    fitted: Mapping[str, FittedMember],
    findings: Findings,
    warnings: Sequence[str | Notice] = (),
    notes: Sequence[str] = (),
    floor: float | None = None,
    quantiles: QuantileMembers | None = None,
) -> TrainedModel:
    """Fit the combiners on the members' held-out opinions, score them, and write the record."""
    job = data.job
    target = job.schema.target
    notes = list(notes)
    opinions = np.stack([member.opinions for member in fitted.values()], axis=1)
    quantile_opinions = None if quantiles is None else quantiles.opinions
    chosen = choose_validation_rows(job, opinions, floor, data.repeats, quantile_opinions)
    validation = chosen.validation
    design = chosen.design
    known = data.training.outcomes
    exposures = job.schema.exposures(data.training.values)
    baseline = baseline_for(target, known.targets, known.weights, exposures)

    with threadpool_limits(1):  # Threads only slow these many small fits, and vary their rounding.
        shortlist = None
        if options.quality == "best":
            names = list(fitted)
            imported = [index for index, name in enumerate(names) if fitted[name].rows is None]
            shortlist = Shortlist.choose(validation, design, required=imported)
            fitted = {names[index]: fitted[names[index]] for index in shortlist.kept}
            validation = validation.of_members(shortlist.kept)
            design = design.of_members(shortlist.kept)
            notes.append(f"Kept the {len(fitted)} of {len(names)} members that earned a weight.")
        on_all = Leaderboard(
            list(fitted),
            validation,
            design,
            target,
            baseline,
            data.policy,
            is_imported=job.is_import,
            shortlist=shortlist,
        )
        board = on_all.on_rows(~chosen.is_other_use) if chosen.is_other_use.any() else on_all
        ensemble = Ensemble(
            job.schema,
            {name: member.pipeline for name, member in fitted.items()},
            validation,
            board.best("combiner").name,
            policy=data.policy,
            residuals=on_all.residuals(never_negative=job.lowest_target >= 0),
            quantile_pipelines=None if quantiles is None else quantiles.pipelines,
        )
        test = None
        if data.test:
            truth = data.test.outcomes
            test = ensemble.validation_on(data.test.values, truth.targets, truth.weights), truth
        scores = board.scores(test)
        if data.repeats is not None:
            other_score = _other_use_score(on_all, chosen.is_other_use, ensemble.default_combiner)
            notes.append(repeats_note(data.repeats, other_score))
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
    reliance = Reliance.of(ensemble, on_all.outcomes, importance)
    if reliance.is_nearly_perfect and len(reliance.shares) > 1 and not findings.leaks:
        if reliance.is_perfect:
            all_warnings.append(reliance.finding())
        else:
            notes.append(reliance.finding().statement)
    sentences = verdict(board)
    of_count = count_warning(board, job.schema)
    if of_count is not None:
        sentences.append(COUNT_VERDICT)
        all_warnings.append(of_count)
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
        leaks=[name for leak in findings.leaks if not leak.is_difference for name in leak.columns],
        leaking_pairs=[list(leak.columns) for leak in findings.leaks if leak.is_difference],
        leaderboard=scores,
        verdict=sentences,
        notes=notes,
        warnings=[_as_notice(warning) for warning in all_warnings],
    )
    if options.keep_outliers and not target.classes:
        real = np.append(job.targets, options.inherited.real_targets)
        record["real_targets"] = [float(real.min()), float(real.max())]
    sample = job.values[chosen.rows[:SAMPLE_ROWS]].trimmed()
    stored = StoredModel(ensemble, record, sample, job.learned_rows(), design.groups, name)
    return TrainedModel(stored, {name: member.estimator for name, member in fitted.items()})


def _other_use_score(board: Leaderboard, rows: Booleans, combiner: str) -> str | None:
    """Word a combiner's score on the rows that show the less likely use, if they are enough."""
    if shortfall(board.outcomes[rows]):
        return None
    other = board.on_rows(rows)
    score = find_score(other.scores(), "combiner", combiner)
    assert score is not None
    metric = other.metric
    unit = " %" if HEADINGS[metric.name].endswith("%") else ""
    return f"the {metric.wording} is {format_score(score, metric.name)}{unit}"


def _row_counts(data: TrainingData, board: Leaderboard) -> dict[str, int]:
    counts = {
        "training": 0 if data.job.is_import else len(data.training),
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
