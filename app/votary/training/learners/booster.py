"""LightGBM, a tree at a time."""

from typing import Any

import numpy as np

from votary.objectives import MEAN
from votary.support.arrays import Floats
from votary.training.encoding.folds import FoldFeatures
from votary.training.exporters import Estimator
from votary.training.fits import FitResult
from votary.training.learners.base import Learner, with_settings
from votary.training.lightgbm_library import load_lightgbm

_LEARNING = 8.0  # Rounds x rate, by which a booster has learned most of what it will.
_MAX_RATE = 0.3


class BoosterLearner(Learner):
    """A LightGBM member, whose round adds one tree for each score."""

    min_patience = 40

    def refit(self, features: FoldFeatures, rounds: int, row_growth: float) -> FitResult:
        rounds = min(round(rounds * row_growth**0.5), self.max_rounds)
        rate = self._booster.params["learning_rate"]
        del self._booster  # The refit may need its memory.
        fit = with_settings(self._fit, n_estimators=rounds, learning_rate=rate)
        return fit.on_fold(features, keep=True)

    def _start(self, estimator: Estimator, features: Floats) -> None:
        lightgbm = load_lightgbm()
        self.max_rounds = estimator.n_estimators
        settings = self._task_settings()
        for name, value in estimator.get_params().items():
            if value is not None and name != "importance_type":
                settings[name] = value
        training = lightgbm.Dataset(features, self.targets, weight=self._weights, params=settings)
        self._booster = lightgbm.Booster(settings, training)
        held_out = training.create_valid(
            self._held_out_features, self._held_out_targets, self._held_out_weights, params=settings
        )
        self._booster.add_valid(held_out, "")

    def _task_settings(self) -> dict[str, Any]:
        if self._outputs == 1:
            return {"objective": "regression", "metric": "l2"}
        if self._outputs == 2:
            return {"objective": "binary", "metric": "binary", "num_class": "1"}
        return {"objective": "multiclass", "metric": "multiclass", "num_class": str(self._outputs)}

    def hasten(self, rounds: float) -> None:
        rate = min(round(_LEARNING / rounds, 3), _MAX_RATE)
        if rate > self._booster.params["learning_rate"]:
            self._booster.reset_parameter({"learning_rate": rate})

    def advance(self) -> float:
        self._booster.update()
        if self._objective != MEAN:
            return float(self._booster.eval_valid(self._own_metric)[-1][2])
        first_metric = self._booster.eval_valid()[0]
        return float(first_metric[2])  # The value follows the names of the data and the metric.

    def _own_metric(self, predictions: Floats, _: object) -> tuple[str, float, bool]:
        """Return the objective's loss as LightGBM asks: with a name, and whether more is better."""
        return "", self._held_out_loss(predictions), False

    def keep(self, rounds: int) -> None:
        self._kept_rounds = rounds

    def _kept_outputs(self, features: Floats) -> Floats:
        answers = self._booster.predict(features, num_iteration=self._kept_rounds, num_threads=1)
        outputs: Floats = answers.reshape(len(features), -1)
        if self._outputs == 2:
            return np.hstack([1 - outputs, outputs])
        return outputs
