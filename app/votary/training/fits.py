"""Fitting one member on one fold, which is the work that is sent to another process."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import Ridge
from threadpoolctl import ThreadpoolController

from votary.objectives import Pinball
from votary.schema import Target
from votary.support.arrays import Floats, Integers
from votary.training.encoding.folds import FoldFeatures
from votary.training.exporters import Estimator, outputs_of
from votary.training.folds import FOLDS, cap_rows
from votary.training.roster.constrained import fit_constrained
from votary.training.roster.specs import MemberSpec
from votary.training.weights import resample, weights_at


@dataclass(frozen=True)
class FitResult:
    """The result of fitting one member on one fold."""

    opinions: Floats  # (rows, outputs): the held-out rows, and then their shuffled copies.
    estimator: Estimator = None  # Sent back only when the estimator may be stored.
    rows: int = 0  # The number of training rows.
    hurried: bool = False  # A time limit ended the rounds while the member was still learning.


@dataclass(frozen=True)
class MemberFit:
    """An unfitted member, with the targets and weights of all the job's rows."""

    spec: MemberSpec
    target: Target
    targets: NDArray[Any]
    seed: int
    weights: Floats | None = None
    in_time_order: bool = False  # Each fold's held-out rows are later than the fold before's.

    def rows(self, features: FoldFeatures) -> Integers:
        """Return the fold's training rows, within the member's cap.

        A member that takes no weights gets the heavy rows several times over instead.
        """
        rows = features.fold.fitted
        if self.weights is not None and not self.spec.takes_weights:
            rows = self._resampled(rows, self.weights[rows])
        stratify = bool(self.target.classes)
        kept = cap_rows(self.targets[rows], self.spec.max_rows, stratify=stratify, seed=self.seed)
        return rows[kept]

    def on_fold(self, features: FoldFeatures, keep: bool) -> FitResult:
        """Fit the member and answer the fold's unseen rows. `keep` returns the estimator too."""
        rows = self.rows(features)
        outputs = self.target.outputs
        if self.target.classes and np.ptp(self.targets[rows]) == 0:
            # A fold by time or by group may hold one class, which most estimators refuse to learn.
            certainty = np.eye(outputs)[self.targets[rows[0]]]
            unseen_rows = sum(chunk.shape[0] for chunk in features.unseen_chunks())
            return FitResult(np.tile(certainty, (unseen_rows, 1)))

        estimator = self._fit(features, rows)
        by_chunk = [outputs_of(estimator, chunk, outputs) for chunk in features.unseen_chunks()]
        opinions = np.vstack(by_chunk) if by_chunk else np.empty((0, outputs))
        return FitResult(opinions, estimator if keep else None, len(rows))

    def _fit(self, features: FoldFeatures, rows: Integers) -> Estimator:
        if isinstance(self.spec.estimator, CalibratedClassifierCV):
            rows = _repeat_rare_classes(rows, self.targets[rows])
        fit_arguments = {}
        weights = weights_at(self.weights, rows)
        if weights is not None and self.spec.takes_weights:
            fit_arguments["sample_weight"] = weights
        targets = np.asarray(self.targets[rows])
        matrix = features[rows]
        fit = partial(fit_constrained, self.spec.estimator, features.directions, matrix)
        estimator = fit(targets, **fit_arguments)
        objective = self.spec.objective
        if not (isinstance(objective, Pinball) and isinstance(estimator, Ridge)):
            return estimator

        # scikit-learn's own quantile regression is a linear program, too slow for most tables.
        def least_squares(step_targets: Floats, step_weights: Floats) -> Floats:
            nonlocal estimator
            estimator = fit(step_targets, sample_weight=step_weights)
            return np.asarray(estimator.predict(matrix))

        start = estimator.predict(matrix)
        start += objective.baseline(targets - start, weights)
        row_weights = np.ones(len(rows)) if weights is None else weights
        objective.minimise(least_squares, targets, row_weights, start)
        return estimator

    def _resampled(self, rows: Integers, weights: Floats) -> Integers:
        """Draw rows in proportion to their weights, and keep at least one row of each class."""
        drawn = rows[resample(weights, self.seed)]
        if not self.target.classes:
            return drawn
        labels, first_places = np.unique(self.targets[rows], return_index=True)
        is_lost = ~np.isin(labels, self.targets[drawn])
        return np.append(drawn, rows[first_places[is_lost]])


@contextmanager
def on_one_thread() -> Iterator[None]:
    """Limit the libraries to one thread, so that any number of cores gives the same model.

    Convergence warnings are dropped, as the leaderboard shows what a poor fit costs.
    """
    pools = _thread_pools(len(sys.modules))
    with pools.limit(limits=1), warnings.catch_warnings(action="ignore"):
        yield


@lru_cache(maxsize=1)
def _thread_pools(module_count: int) -> ThreadpoolController:
    """Find the libraries that have threads, and find them again only after an import.

    The search takes longer than a small fit does.
    """
    return ThreadpoolController()


def _repeat_rare_classes(rows: Integers, targets: Integers) -> Integers:
    """Repeat rows until each of calibration's inner folds can have a row of every class."""
    labels, counts = np.unique_counts(targets)
    repeats = [
        np.resize(rows[targets == label], FOLDS - count)
        for label, count in zip(labels, counts, strict=True)
        if count < FOLDS
    ]
    return np.concatenate([rows, *repeats])
