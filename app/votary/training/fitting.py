"""Fitting every member on every fold and on all rows, then compiling it."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile, zip_longest
from typing import TypeAlias

import numpy as np

from votary.ensemble.ensemble import CHUNK_ROWS, MemberPipeline
from votary.schema import Values
from votary.support.arrays import Floats
from votary.support.parallel import Executor
from votary.training.constraints.proof import check_constraints
from votary.training.early_stopping import fit_in_step
from votary.training.encoding.folds import FoldEncoder, FoldFeatures
from votary.training.exporters import Estimator, check_parity, export
from votary.training.exporters.tree_builder import without_routes
from votary.training.fits import FitResult, MemberFit, on_one_thread
from votary.training.job import FitJob
from votary.training.roster.specs import MemberSpec

Progress: TypeAlias = Callable[[int, int], None]  # Fits done, and fits in all.
# A task's results by fold, or why it failed.
_Outcome: TypeAlias = tuple[str, dict[int, FitResult] | str]

_PARITY_ROWS = 500


@dataclass(frozen=True)
class FittedMember:
    estimator: Estimator
    pipeline: MemberPipeline
    scaling: str
    rows: int | None  # None if it was fitted elsewhere.
    opinions: Floats  # (held-out rows, outputs), fold after fold.
    shuffled: Floats | None = None  # Likewise, for their shuffled copies. None if it is imported.
    hurried: bool = False
    resampled: bool = False  # It takes no weights, so its rows were drawn by them.


@dataclass
class Fitting:
    """What has become of a roster so far."""

    job: FitJob
    copies: Sequence[Values] = ()  # For each fold, more rows to answer than it holds out.
    fitted: dict[str, FittedMember] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)  # Why each other member does not work.

    def __post_init__(self) -> None:
        folds = zip_longest(self.job.all_folds, self.copies)
        self.encoders = [FoldEncoder(self.job, fold, copies) for fold, copies in folds]

    def run(
        self,
        specs: Mapping[str, MemberSpec],
        executor: Executor,
        progress: Progress,
        deadline: float = math.inf,
    ) -> None:
        """Fit members in their order. Those that are left unfinished are in neither dict."""
        results: dict[str, dict[int, FitResult]] = {name: {} for name in specs}
        folds = len(self.encoders)
        progress(0, len(specs) * folds)
        # Encoding takes time too, so it is done only as each member's turn comes.
        members = takewhile(lambda _: time.time() < deadline, specs.items())
        tasks = (task for member in members for task in self._tasks(*member, deadline))
        for name, outcome in executor.run(tasks):
            if isinstance(outcome, str):
                self.failures.setdefault(name, outcome)
                continue
            results[name] |= outcome
            progress(sum(map(len, results.values())), len(specs) * folds)
            if len(results[name]) == folds:
                self._compile(name, specs[name], [results[name][index] for index in range(folds)])

    def _features(self, spec: MemberSpec) -> list[FoldFeatures]:
        with on_one_thread():
            return [encoder.features(spec.encoding, spec.scaling) for encoder in self.encoders]

    def _tasks(self, name: str, spec: MemberSpec, deadline: float) -> list[Callable[[], _Outcome]]:
        job, folds = self.job, self._features(spec)
        fit = MemberFit(spec, job.schema.target, job.targets, job.seed, job.weights)
        if spec.stops_early:
            return [partial(_attempt, name, partial(_fit_in_step, fit, folds, deadline))]
        return [
            partial(_attempt, name, partial(_fit, fit, index, features, features is folds[-1]))
            for index, features in enumerate(folds)
        ]

    def _compile(self, name: str, spec: MemberSpec, results: Sequence[FitResult]) -> None:
        final, preprocessor = results[-1], self._features(spec)[-1].preprocessor
        step = max(len(self.job.values) // _PARITY_ROWS, 1)
        features = preprocessor.transform(self.job.values[::step])
        try:
            with on_one_thread():
                member = export(final.estimator)
                member = member if spec.scaling == "raw" else without_routes(member)
                check_parity(member, final.estimator, features, self.job.schema.target.outputs)
            pipeline = MemberPipeline(member, preprocessor)
            check_constraints(pipeline, self.job.schema)
        except (ValueError, AttributeError, LookupError, TypeError) as error:
            # Exporters read some private attributes, which a library may rename.
            self.failures[name] = _reason(error)
            return
        by_fold = (
            np.split(result.opinions, [len(fold.held_out)])
            for result, fold in zip(results, self.job.all_folds, strict=True)
        )
        opinions, shuffled = map(np.concatenate, zip(*by_fold, strict=True))
        resampled = self.job.weights is not None and not spec.takes_weights
        self.fitted[name] = FittedMember(
            final.estimator,
            pipeline,
            spec.scaling,
            final.rows,
            opinions,
            shuffled,
            final.hurried,
            resampled,
        )


def answer_in_chunks(pipeline: MemberPipeline, values: Values) -> Floats:
    chunks = (values[at : at + CHUNK_ROWS] for at in range(0, len(values), CHUNK_ROWS))
    return np.concatenate(
        [pipeline.member.predict(pipeline.preprocessor.transform(c)) for c in chunks]
    )


def _fit(fit: MemberFit, index: int, features: FoldFeatures, keep: bool) -> dict[int, FitResult]:
    return {index: fit.on_fold(features, keep)}


def _fit_in_step(
    fit: MemberFit, folds: list[FoldFeatures], deadline: float
) -> dict[int, FitResult]:
    return dict(enumerate(fit_in_step(fit, folds, deadline)))


def _attempt(name: str, work: Callable[[], dict[int, FitResult]]) -> _Outcome:
    try:
        with on_one_thread():
            return name, work()
    except MemoryError:  # Not the member's fault, so it must not decide the roster.
        raise
    except Exception as error:  # A user's odd setting can fail in any way.
        return name, _reason(error)


def _reason(error: Exception) -> str:
    return str(error) or type(error).__name__
