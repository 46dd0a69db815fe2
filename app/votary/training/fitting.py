"""Fitting every member on every fold and on all rows, and then compiling each member."""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import zip_longest
from typing import TypeAlias

import numpy as np

from votary.ensemble.ensemble import CHUNK_ROWS, MemberPipeline
from votary.ensemble.graph import Exposure
from votary.schema import Values
from votary.support.arrays import Floats, Integers
from votary.support.parallel import Executor
from votary.training.constraints.proof import check_constraints
from votary.training.early_stopping import fit_in_step
from votary.training.encoding.embeddings import with_sentence_views
from votary.training.encoding.folds import FoldEncoder, FoldFeatures
from votary.training.exporters import EXPORT_ERRORS, Estimator, check_parity, export
from votary.training.exporters.tree_builder import without_routes
from votary.training.fits import FitResult, MemberFit, on_one_thread
from votary.training.job import FitJob
from votary.training.roster.specs import MemberSpec

Progress: TypeAlias = Callable[[int, int], None]  # Takes the steps done, and the steps in all.
_ResultsByFold: TypeAlias = dict[int, FitResult]

_PARITY_ROWS = 500


@dataclass(frozen=True)
class FittedMember:
    """A member that is ready to be stored, with its opinions on the validation rows."""

    estimator: Estimator
    pipeline: MemberPipeline
    scaling: str
    rows: int | None  # The number of training rows, or None for an imported member.
    opinions: Floats  # (held-out rows, outputs), fold after fold.
    shuffled: Floats | None = None  # The opinions on the shuffled copies; None if imported.
    hurried: bool = False
    resampled: bool = False  # The member takes no weights, so its rows were drawn by weight.


@dataclass(frozen=True)
class _TaskOutcome:
    """The results of one task, or the reason why the task failed."""

    member_name: str
    results: _ResultsByFold = field(default_factory=dict)
    failure: str | None = None


@dataclass
class Fitting:
    """Fits the members of a roster, and collects those that work and those that fail."""

    job: FitJob
    copies: Sequence[Values] = ()  # For each fold, the shuffled copies of its held-out rows.
    fitted: dict[str, FittedMember] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)  # The reason, by member.

    def __post_init__(self) -> None:
        self.job = self.job.of_rates()
        folds_and_copies = zip_longest(self.job.all_folds, self.copies)
        self.encoders = [FoldEncoder(self.job, fold, copies) for fold, copies in folds_and_copies]

    def run(
        self,
        specs: Mapping[str, MemberSpec],
        executor: Executor,
        progress: Progress,
        deadline: float = math.inf,
    ) -> None:
        """Fit members in order. An unfinished member is in neither `fitted` nor `failures`."""
        results: dict[str, _ResultsByFold] = {name: {} for name in specs}
        fold_count = len(self.encoders)
        fits_in_all = len(specs) * fold_count
        fits_done = 0
        progress(fits_done, fits_in_all)
        for outcome in executor.run(self._tasks(specs, deadline)):
            name = outcome.member_name
            if outcome.failure is not None:
                self.failures.setdefault(name, outcome.failure)
                continue
            results[name] |= outcome.results
            fits_done += len(outcome.results)
            progress(fits_done, fits_in_all)
            if len(results[name]) == fold_count:
                in_order = [results[name][index] for index in range(fold_count)]
                self._finish(name, specs[name], in_order)

    def _tasks(
        self, specs: Mapping[str, MemberSpec], deadline: float
    ) -> Iterator[Callable[[], _TaskOutcome]]:
        """Yield a task for each member and fold, or one for all folds if the member stops early.

        Encoding takes time too, so a member's features are made only when its turn comes.
        """
        job = self.job
        for name, spec in specs.items():
            if time.time() >= deadline:
                return
            folds = self._features(spec)
            is_timed = job.times is not None
            fit = MemberFit(spec, job.schema.target, job.targets, job.seed, job.weights, is_timed)
            if spec.stops_early:
                yield partial(_attempt, name, partial(_fit_all_folds, fit, folds, deadline))
                continue
            for index, features in enumerate(folds):
                is_final = features is folds[-1]
                yield partial(_attempt, name, partial(_fit_fold, fit, index, features, is_final))

    def _features(self, spec: MemberSpec) -> list[FoldFeatures]:
        with on_one_thread():
            return [encoder.features(spec.encoding, spec.scaling) for encoder in self.encoders]

    def _finish(self, name: str, spec: MemberSpec, results: Sequence[FitResult]) -> None:
        """Record a member whose folds are all done, in `fitted` or in `failures`."""
        final = results[-1]
        try:
            pipeline = self._compile(spec, final.estimator)
        except EXPORT_ERRORS as error:
            self.failures[name] = _reason(error)
            return

        held_out_opinions = []
        shuffled_opinions = []
        for result, fold, copies in zip_longest(results, self.job.all_folds, self.copies):
            opinions = self._as_amounts(result.opinions, fold.held_out, copies)
            held_out_opinions.append(opinions[: len(fold.held_out)])
            shuffled_opinions.append(opinions[len(fold.held_out) :])
        self.fitted[name] = FittedMember(
            estimator=final.estimator,
            pipeline=pipeline,
            scaling=spec.scaling,
            rows=final.rows,
            opinions=np.concatenate(held_out_opinions),
            shuffled=np.concatenate(shuffled_opinions),
            hurried=final.hurried,
            resampled=self.job.weights is not None and not spec.takes_weights,
        )

    def _as_amounts(self, rates: Floats, held_out: Integers, copies: Values | None) -> Floats:
        """Apply any exposure to the opinions on a fold's held-out rows and then their copies."""
        schema = self.job.schema
        if schema.exposure_place is None:
            return rates
        rows = self.job.values[held_out]
        if copies is not None:
            rows = Values.concatenate([rows, copies])
        exposure = Exposure(schema.exposure_place, schema.target.least_rate)
        return exposure(rates[:, None], rows)[:, 0]

    def _compile(self, spec: MemberSpec, estimator: Estimator) -> MemberPipeline:
        """Export the final estimator, and check the result for parity and for the constraints."""
        preprocessor = self._features(spec)[-1].preprocessor
        stride = max(len(self.job.values) // _PARITY_ROWS, 1)
        features = preprocessor.transform(self.job.values[::stride])
        with on_one_thread():
            member = export(estimator)
            if spec.scaling != "raw":  # Only raw features have gaps.
                member = without_routes(member)
            check_parity(member, estimator, features, self.job.schema.target.outputs)
        pipeline = with_sentence_views(MemberPipeline(member, preprocessor))
        check_constraints(pipeline, self.job.schema)
        return pipeline


def no_progress(done: int, total: int) -> None:
    """Show nothing."""


def answer_in_chunks(pipeline: MemberPipeline, values: Values) -> Floats:
    """Return a member's opinions on some rows, a chunk at a time to bound the memory."""
    opinions = []
    for start in range(0, len(values), CHUNK_ROWS):
        features = pipeline.features(values[start : start + CHUNK_ROWS], cache={})
        opinions.append(pipeline.member.predict(features))
    return np.concatenate(opinions)


def _fit_fold(fit: MemberFit, index: int, features: FoldFeatures, keep: bool) -> _ResultsByFold:
    return {index: fit.on_fold(features, keep)}


def _fit_all_folds(fit: MemberFit, folds: list[FoldFeatures], deadline: float) -> _ResultsByFold:
    return dict(enumerate(fit_in_step(fit, folds, deadline)))


def _attempt(name: str, work: Callable[[], _ResultsByFold]) -> _TaskOutcome:
    """Do a task's work, and turn an error into the member's failure."""
    try:
        with on_one_thread():
            return _TaskOutcome(name, results=work())
    except MemoryError:  # A lack of memory is not the member's fault, and must not drop it.
        raise
    except Exception as error:  # A user's odd setting can fail in any way.
        return _TaskOutcome(name, failure=_reason(error))


def _reason(error: Exception) -> str:
    return str(error) or type(error).__name__
