"""What every learner offers."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from sklearn.base import clone

from votary.support.arrays import Floats, Integers
from votary.training.encoding.folds import FoldFeatures
from votary.training.exporters import Estimator
from votary.training.fits import FitResult, MemberFit
from votary.training.roster.constrained import constrained
from votary.training.roster.specs import core_of, target_transformers
from votary.training.weights import weights_at


class Learner(ABC):
    """A member on one fold, which trains as its wrappers and `fit` would, a round at a time."""

    min_patience: ClassVar[int]
    max_rounds: int

    def __init__(self, fit: MemberFit, features: FoldFeatures) -> None:
        rows = fit.rows(features)
        held_out = features.fold.held_out
        self._fit = fit
        self._fold_features = features
        self._outputs = fit.target.outputs
        self._objective = fit.spec.objective

        self._transformers = []
        targets = fit.targets[:, None]
        for unfitted in target_transformers(fit.spec.estimator):
            transformer = clone(unfitted).fit(targets[rows])
            targets = transformer.transform(targets)
            self._transformers.append(transformer)
        self.targets = targets[rows, 0]
        self._weights = weights_at(fit.weights, rows)

        self._held_out_features = features[held_out]
        self._held_out_targets = targets[held_out, 0]
        self._held_out_weights = None
        self.held_out_weight: float = len(held_out)
        if fit.weights is not None:
            self._held_out_weights = fit.weights[held_out]
            self.held_out_weight = self._held_out_weights.sum()

        estimator = constrained(core_of(fit.spec.estimator), features.directions)
        self._start(estimator, self._training_features(rows))

    def opinions(self) -> Floats:
        """Return the opinions on the fold's unseen rows, as of the round that was last kept."""
        if not len(self._held_out_targets):
            return np.empty((0, self._outputs))
        chunks = self._fold_features.unseen_chunks()
        outputs = np.vstack([self._kept_outputs(chunk) for chunk in chunks])
        for transformer in reversed(self._transformers):
            outputs = transformer.inverse_transform(outputs)
        return outputs

    def _training_features(self, rows: Integers) -> Any:
        return self._fold_features[rows]

    def _held_out_loss(self, predictions: Floats) -> float:
        losses = self._objective.losses(predictions, self._held_out_targets)
        return float(np.average(losses, weights=self._held_out_weights))

    def hasten(self, rounds: float) -> None:  # noqa: B027
        """Change any settings that would learn too little in so few rounds."""

    @abstractmethod
    def refit(self, features: FoldFeatures, rounds: int, row_growth: float) -> FitResult:
        """Fit the stored member for the like of some rounds, on so many times the rows."""

    @abstractmethod
    def advance(self) -> float:
        """Run one more round, and return the mean loss on the held-out rows."""

    @abstractmethod
    def keep(self, rounds: int) -> None:
        """Remember the present state, which was reached after this many rounds."""

    @abstractmethod
    def _start(self, estimator: Estimator, features: Floats) -> None:
        """Get ready to train an unfitted estimator on the features of the training rows."""

    @abstractmethod
    def _kept_outputs(self, features: Floats) -> Floats:
        """Return the outputs for some rows, as of the round that was last kept."""


def with_settings(fit: MemberFit, **settings: Any) -> MemberFit:
    """Return the fit of a copy of the estimator that has some other settings."""
    estimator = clone(fit.spec.estimator)
    core_of(estimator).set_params(**settings)
    return replace(fit, spec=replace(fit.spec, estimator=estimator))
