"""The work of one task: a member on one fold, or one that stops early on all of them."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.calibration import CalibratedClassifierCV
from threadpoolctl import threadpool_limits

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
    opinions: Floats  # (rows, outputs): the held-out rows, and then their shuffled copies.
    estimator: Estimator = None  # Sent back only when it may be stored.
    rows: int = 0
    hurried: bool = False  # A time limit ended its rounds while it was still learning.


@dataclass(frozen=True)
class MemberFit:
    spec: MemberSpec
    target: Target
    targets: NDArray[Any]
    seed: int
    weights: Floats | None = None

    def rows(self, features: FoldFeatures) -> Integers:
        """The fold's training rows, within the member's cap. One that takes no weights gets heavy
        rows several times over instead.
        """
        rows, stratify = features.fold.fitted, bool(self.target.classes)
        if self.weights is not None and not self.spec.takes_weights:
            rows = self._resampled(rows, self.weights[rows])
        return rows[
            cap_rows(self.targets[rows], self.spec.max_rows, stratify=stratify, seed=self.seed)
        ]

    def weighting(self, rows: Integers) -> dict[str, Floats]:
        """The argument that gives scikit-learn's `fit` the weights of these rows."""
        weights = weights_at(self.weights, rows) if self.spec.takes_weights else None
        return {} if weights is None else {"sample_weight": weights}

    def on_fold(self, features: FoldFeatures, keep: bool) -> FitResult:
        rows, outputs = self.rows(features), self.target.outputs
        if self.target.classes and np.ptp(self.targets[rows]) == 0:
            # A fold by time or by group may hold one class, which most estimators refuse to learn.
            count = sum(chunk.shape[0] for chunk in features.unseen_chunks())
            return FitResult(np.tile(np.eye(outputs)[self.targets[rows[0]]], (count, 1)))
        fitted = rows
        if isinstance(self.spec.estimator, CalibratedClassifierCV):
            fitted = _repeat_rare_classes(rows, self.targets[rows])
        estimator = fit_constrained(
            self.spec.estimator,
            features.directions,
            features[fitted],
            np.asarray(self.targets[fitted]),
            **self.weighting(fitted),
        )
        said = (outputs_of(estimator, chunk, outputs) for chunk in features.unseen_chunks())
        opinions = np.vstack([np.empty((0, outputs)), *said])
        return FitResult(opinions, estimator if keep else None, len(rows))

    def _resampled(self, rows: Integers, weights: Floats) -> Integers:
        drawn = rows[resample(weights, self.seed)]
        if not self.target.classes:
            return drawn
        labels, firsts = np.unique(self.targets[rows], return_index=True)
        return np.append(drawn, rows[firsts[~np.isin(labels, self.targets[drawn])]])  # Lose none.


@contextmanager
def on_one_thread() -> Iterator[None]:
    """That gives the same model on any number of cores.

    Convergence warnings are dropped: the leaderboard shows what they cost.
    """
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        yield


def _repeat_rare_classes(rows: Integers, targets: Integers) -> Integers:
    """Calibration has folds of its own, and needs a row of every class in each."""
    labels, counts = np.unique_counts(targets)
    repeats = [
        np.resize(rows[targets == label], FOLDS - count)
        for label, count in zip(labels, counts, strict=True)
        if count < FOLDS
    ]
    return np.concatenate([rows, *repeats])
