"""Fitting every member on every fold and on all rows, then compiling it."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from threadpoolctl import threadpool_limits

from votary.ensemble.ensemble import MemberPipeline
from votary.ensemble.preprocessing import Preprocessor
from votary.schema import Schema
from votary.support.arrays import Floats, Integers
from votary.support.parallel import Workers
from votary.training.exporters import Estimator, check_parity, export, outputs_of
from votary.training.features import learn_preprocessor
from votary.training.folds import FOLDS, Fold, cap_rows
from votary.training.roster.specs import MemberSpec

Progress: TypeAlias = Callable[[int, int], None]  # Fits done, and fits in all.

_PARITY_ROWS = 500
_CHUNK_ROWS = 4096


@dataclass(frozen=True)
class FitJob:
    """The rows to learn from, and how they are split."""

    schema: Schema
    values: Floats
    targets: NDArray[Any]
    folds: Sequence[Fold]
    # The rows that the stored members are fitted on; None keeps those of the only fold.
    final_rows: Integers | None
    seed: int


@dataclass(frozen=True)
class FittedMember:
    estimator: Estimator
    pipeline: MemberPipeline
    scaling: str
    rows: int
    opinions: Floats  # (held-out rows, outputs), fold after fold.


@dataclass(frozen=True)
class _FitResult:
    estimator: Estimator = None  # Sent back only when it is to be stored.
    rows: int = 0
    opinions: Floats | None = None
    failure: str | None = None


def fit_members(
    job: FitJob, specs: Mapping[str, MemberSpec], workers: Workers, progress: Progress
) -> tuple[dict[str, FittedMember], dict[str, str]]:
    """The members that work, and the reason why each of the others does not."""
    folds = list(job.folds)
    if job.final_rows is not None:
        folds.append(Fold(job.final_rows, np.empty(0, dtype=np.int64)))
    preprocessors = {
        scaling: [learn_preprocessor(job.schema, job.values[f.fitted], scaling) for f in folds]
        for scaling in {spec.scaling for spec in specs.values()}
    }
    tasks = [
        partial(_fit, job, spec, fold, preprocessor, keep=fold is folds[-1])
        for spec in specs.values()
        for fold, preprocessor in zip(folds, preprocessors[spec.scaling], strict=True)
    ]
    progress(0, len(tasks))
    results = []
    for result in workers.run(tasks):
        results.append(result)
        progress(len(results), len(tasks))

    fitted, failures = {}, {}
    for index, (name, spec) in enumerate(specs.items()):
        own = results[index * len(folds) : (index + 1) * len(folds)]
        try:
            fitted[name] = _compile(job, spec, own, preprocessors[spec.scaling][-1])
        except ValueError as error:
            failures[name] = str(error)
    return fitted, failures


def _fit(
    job: FitJob, spec: MemberSpec, fold: Fold, preprocessor: Preprocessor, keep: bool
) -> _FitResult:
    target = job.schema.target
    stratify = target.task == "classification"
    capped = cap_rows(job.targets[fold.fitted], spec.max_rows, stratify=stratify, seed=job.seed)
    rows = fold.fitted[capped]
    if stratify and np.ptp(job.targets[rows]) == 0:
        # A fold of --time or --group may hold one class, which most estimators refuse to learn.
        certainty = np.arange(target.outputs) == job.targets[rows[0]]
        return _FitResult(opinions=np.tile(certainty.astype(np.float64), (len(fold.held_out), 1)))
    if isinstance(spec.estimator, CalibratedClassifierCV):
        rows = _repeat_rare_classes(rows, job.targets[rows])

    def features(chosen: Integers) -> Floats:
        return preprocessor.transform(np.asarray(job.values[chosen]))

    # One thread a fit gives the same model on any number of cores. Convergence warnings are
    # dropped: the leaderboard shows what they cost.
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        try:
            estimator = clone(spec.estimator).fit(features(rows), np.asarray(job.targets[rows]))
            opinions = np.empty((len(fold.held_out), target.outputs))
            for start in range(0, len(opinions), _CHUNK_ROWS):
                chunk = slice(start, start + _CHUNK_ROWS)
                held_out = features(fold.held_out[chunk])
                opinions[chunk] = outputs_of(estimator, held_out, target.outputs)
        except MemoryError:  # Not the member's fault, so it must not decide the roster.
            raise
        except Exception as error:  # A user's odd setting can fail in any way.
            return _FitResult(failure=str(error) or type(error).__name__)
    return _FitResult(estimator if keep else None, len(capped), opinions)


def _repeat_rare_classes(rows: Integers, targets: Integers) -> Integers:
    """Calibration has folds of its own, and needs a row of every class in each."""
    labels, counts = np.unique_counts(targets)
    repeats = [
        np.resize(rows[targets == label], FOLDS - count)
        for label, count in zip(labels, counts, strict=True)
        if count < FOLDS
    ]
    return np.concatenate([rows, *repeats])


def _compile(
    job: FitJob, spec: MemberSpec, results: Sequence[_FitResult], preprocessor: Preprocessor
) -> FittedMember:
    for result in results:
        if result.failure:
            raise ValueError(result.failure)
    final = results[-1]
    step = max(len(job.values) // _PARITY_ROWS, 1)
    features = preprocessor.transform(job.values[::step].copy())
    with warnings.catch_warnings(action="ignore"):
        member = export(final.estimator)
        check_parity(member, final.estimator, features, job.schema.target.outputs)
    opinions = np.concatenate([o.opinions for o in results if o.opinions is not None])
    return FittedMember(
        final.estimator, MemberPipeline(member, preprocessor), spec.scaling, final.rows, opinions
    )
