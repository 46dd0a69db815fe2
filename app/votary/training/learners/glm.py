"""Linear models under ever lighter penalties."""

import numpy as np
from sklearn.dummy import DummyClassifier

from votary.evaluation.measures import log_loss
from votary.support.arrays import Floats
from votary.training.encoding.folds import FoldFeatures
from votary.training.exporters import Estimator, outputs_of
from votary.training.fits import FitResult
from votary.training.learners.base import Learner, with_settings
from votary.training.roster.constrained import fit_constrained

_PENALTY_STEP = 3.0
_FIRMEST_RIDGE = 100.0
_FIRMEST_LOGISTIC = 0.3


class GlmLearner(Learner):
    """A generalised linear model, whose round is a new fit under a lighter penalty."""

    min_patience = 2
    max_rounds = 15

    def refit(self, features: FoldFeatures, rounds: int, row_growth: float) -> FitResult:
        fit = with_settings(self._fit, **self._penalty(rounds, row_growth))
        return fit.on_fold(features, keep=True)

    def _start(self, estimator: Estimator, features: Floats) -> None:
        self._unfitted = estimator
        self._features = features
        self._rounds = 0

    def _penalty(self, rounds: int, row_growth: float) -> dict[str, float]:
        """Return a round's penalty. The second equals the loss's curvature, and halves slopes."""
        mean = np.average(self.targets, weights=self._weights)
        curvature = mean ** (2 - self._unfitted.power)
        return {"alpha": float(curvature / _PENALTY_STEP ** (rounds - 2) / row_growth)}

    def advance(self) -> float:
        self._rounds += 1
        self._fitted = self._fit_round()
        outputs = outputs_of(self._fitted, self._held_out_features, self._outputs)
        if self._outputs == 1:
            return self._held_out_loss(outputs[:, 0])
        return log_loss(outputs, self._held_out_targets, self._held_out_weights).value

    def _fit_round(self) -> Estimator:
        return fit_constrained(
            self._unfitted.set_params(**self._penalty(self._rounds, row_growth=1)),
            self._fold_features.directions,
            self._features,
            self.targets,
            sample_weight=self._weights,
        )

    def keep(self, rounds: int) -> None:
        self._kept = self._fitted

    def _kept_outputs(self, features: Floats) -> Floats:
        return outputs_of(self._kept, features, self._outputs)


class LinearLearner(GlmLearner):
    """Logistic or ridge regression, whose penalty need not fall as the rows grow."""

    min_patience = 0
    max_rounds = 8

    def _penalty(self, rounds: int, row_growth: float) -> dict[str, float]:
        if self._outputs == 1:
            return {"alpha": _FIRMEST_RIDGE / _PENALTY_STEP ** (rounds - 1)}
        return {"C": _FIRMEST_LOGISTIC * _PENALTY_STEP ** (rounds - 1)}

    def _fit_round(self) -> Estimator:
        if self._outputs > 1 and np.ptp(self.targets) == 0:  # As in a fold by time or by group.
            return DummyClassifier().fit(self._features, self.targets)
        return super()._fit_round()
