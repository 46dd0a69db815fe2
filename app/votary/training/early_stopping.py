"""Boosting all folds in step, until their mean loss on held-out rows stops falling.

Were each fold to stop at its own best round, its held-out rows would flatter it.
"""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from votary.support.arrays import Floats
from votary.training.encoding.folds import FoldFeatures
from votary.training.fits import FitResult, MemberFit
from votary.training.optional import load_lightgbm
from votary.training.roster.specs import core_of

_MIN_PATIENCE = 40  # Rounds with no gain; more, once many have been run.
_PATIENCE_SHARE = 0.2
_MIN_GAIN = 1e-4  # Of the loss. A smaller one is not worth its trees.


def boost_folds(fit: MemberFit, folds: Sequence[FoldFeatures], seconds: float) -> list[FitResult]:
    """A result for each fold. The last is fitted for the rounds found, within `seconds` in all."""
    started, estimator = time.monotonic(), clone(fit.spec.estimator)
    most = core_of(estimator).n_estimators
    boosters = [_FoldBooster(fit, features) for features in folds if len(features.fold.held_out)]
    sizes, final_size = [booster.rows for booster in boosters], len(fit.rows(folds[-1]))
    growth = final_size / np.mean(sizes)
    deadline = started + seconds * len(sizes) / (len(sizes) + 1.2 * growth**1.5)

    best_round, best_loss = 1, np.inf
    for done in range(1, most + 1):
        if (loss := sum(booster.advance() for booster in boosters)) < best_loss * (1 - _MIN_GAIN):
            best_round, best_loss = done, loss
        patience = max(_MIN_PATIENCE, _PATIENCE_SHARE * best_round)
        if done - best_round > patience or time.monotonic() > deadline:
            break
    results = [FitResult(booster.opinions(best_round)) for booster in boosters]
    boosters.clear()

    # More rows bear more rounds.
    core_of(estimator).set_params(n_estimators=min(round(best_round * growth**0.5), most))
    final = replace(fit, spec=replace(fit.spec, estimator=estimator)).on_fold(folds[-1], keep=True)
    return [*results[: len(folds) - 1], final]


class _FoldBooster:
    """The scikit-learn wrapper cannot be paused between rounds, so this does what it would."""

    def __init__(self, fit: MemberFit, features: FoldFeatures) -> None:
        library, rows, held_out = load_lightgbm(), fit.rows(features), features.fold.held_out
        self.rows, self._outputs = len(rows), fit.target.outputs
        self._held_out, self._scaler = features[held_out], None
        targets = fit.targets[:, None]
        if scaler := getattr(fit.spec.estimator, "transformer", None):
            self._scaler = clone(scaler).fit(targets[rows])
            targets = self._scaler.transform(targets)
        settings = _native_settings(core_of(fit.spec.estimator).get_params(), self._outputs)
        training = library.Dataset(features[rows], targets[rows, 0], params=settings)
        self._booster = library.Booster(settings, training)
        self._booster.add_valid(training.create_valid(self._held_out, targets[held_out, 0]), "")

    def advance(self) -> float:
        """Add a round, and give the summed loss on the held-out rows."""
        self._booster.update()
        return float(self._booster.eval_valid()[0][2] * len(self._held_out))

    def opinions(self, rounds: int) -> Floats:
        outputs = self._booster.predict(self._held_out, num_iteration=rounds, num_threads=1)
        outputs = outputs.reshape(len(self._held_out), -1)
        if self._outputs == 2:
            return np.hstack([1 - outputs, outputs])
        return np.asarray(self._scaler.inverse_transform(outputs) if self._scaler else outputs)


def _native_settings(settings: dict[str, Any], outputs: int) -> dict[str, Any]:
    """LightGBM knows its wrapper's names, but not how that sets the task."""
    task: dict[str, Any] = {"objective": "regression", "metric": "l2"}
    if outputs == 2:
        task = {"objective": "binary", "metric": "binary_logloss"}
    elif outputs > 2:
        task = {"objective": "multiclass", "metric": "multi_logloss", "num_class": outputs}
    return task | {
        name: value
        for name, value in settings.items()
        if value is not None and name != "importance_type"
    }
