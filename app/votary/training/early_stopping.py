"""Training all folds in step, a round at a time, until their loss on held-out rows stops falling.

Were each fold to stop at its own best round, its held-out rows would flatter it.
"""

import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from sklearn.base import clone
from sklearn.neural_network import MLPClassifier, MLPRegressor

from votary.evaluation.measures import log_loss, mean_of
from votary.support.arrays import Floats
from votary.training.encoding.folds import FoldFeatures
from votary.training.exporters import outputs_of
from votary.training.fits import FitResult, MemberFit
from votary.training.lightgbm_library import load_lightgbm
from votary.training.roster.constrained import constrained
from votary.training.roster.specs import core_of, target_transformers
from votary.training.weights import weights_at

_PATIENCE_SHARE = 0.2  # The rounds to go on for with no gain, as a share of those before.
_TIME_SHARE = 0.7  # Of the time that is left, so that later members get some.
_PACE_ROUNDS = 3  # Enough to tell how many there is time for.
_LEARNING = 8.0  # Rounds x rate, by which a booster has learned most of what it will.
_MAX_RATE = 0.3
_MIN_GAIN = 1e-4  # Of the loss. A smaller one is not worth its rounds.


def fit_in_step(fit: MemberFit, folds: Sequence[FoldFeatures], deadline: float) -> list[FitResult]:
    """A result for each fold. The last is fitted for the rounds found, well before the deadline."""
    started, estimator = time.time(), clone(fit.spec.estimator)
    core = core_of(estimator)
    kind = _Network if isinstance(core, MLPClassifier | MLPRegressor) else _Booster
    learners = [kind(fit, features) for features in folds if len(features.fold.held_out)]
    most, count = core.get_params()[kind.rounds_setting], len(learners)
    growth = len(fit.rows(folds[-1])) / np.mean([len(one.targets) for one in learners])
    # The final fit costs about as much as one more fold, of more rows.
    stop = started + _TIME_SHARE * (deadline - started) * count / (count + 1.2 * growth**1.5)

    best_round, best_loss, rounds_since = 1, np.inf, time.time()
    for done in range(1, most + 1):
        if (loss := sum(one.advance() * one.size for one in learners)) < best_loss * (
            1 - _MIN_GAIN
        ):
            best_round, best_loss = done, loss
        if done == best_round:
            for one in learners:
                one.keep(done)
        stalled = done - best_round > max(kind.min_patience, _PATIENCE_SHARE * best_round)
        if stalled or (hurried := time.time() > stop):
            break
        if done == _PACE_ROUNDS:
            affordable = done * (stop - rounds_since) / (time.time() - rounds_since)
            for one in learners:
                core.set_params(**one.hasten(affordable))
    results = [FitResult(one.opinions()) for one in learners]
    learners.clear()

    rounds = round(best_round * growth**kind.rounds_by_rows)
    core.set_params(**{kind.rounds_setting: min(rounds, most)})
    final = replace(fit, spec=replace(fit.spec, estimator=estimator)).on_fold(folds[-1], keep=True)
    return [*results[: len(folds) - 1], replace(final, hurried=hurried and not stalled)]


class _Learner(ABC):
    """A member on one fold. It does what the member's wrappers and `fit` would, but can pause."""

    rounds_setting: ClassVar[str]
    min_patience: ClassVar[int]
    rounds_by_rows: ClassVar[float]  # How the best number of rounds grows with the rows.

    def __init__(self, fit: MemberFit, features: FoldFeatures) -> None:
        rows, held_out = fit.rows(features), features.fold.held_out
        self._outputs, self._transformers = fit.target.outputs, []
        targets = fit.targets[:, None]
        for transformer in target_transformers(fit.spec.estimator):
            self._transformers.append(clone(transformer).fit(targets[rows]))
            targets = self._transformers[-1].transform(targets)
        self.targets, self._truth = targets[rows, 0], targets[held_out, 0]
        self._weights = weights_at(fit.weights, rows)
        self._truth_weights = None if fit.weights is None else fit.weights[held_out]
        self.size = len(held_out) if fit.weights is None else fit.weights[held_out].sum()
        self._fold, self._held_out = features, features[held_out]
        self._start(constrained(core_of(fit.spec.estimator), features.directions), features[rows])

    def opinions(self) -> Floats:
        """On the rows that it has not seen, as of the round that was last kept."""
        outputs = np.vstack([self._kept_outputs(chunk) for chunk in self._fold.unseen_chunks()])
        for transformer in reversed(self._transformers):
            outputs = transformer.inverse_transform(outputs)
        return outputs

    def hasten(self, rounds: float) -> dict[str, Any]:
        """Change any settings that would leave it untrained after so many rounds, and give them."""
        return {}

    @abstractmethod
    def advance(self) -> float:
        """Run one more round, and give the mean loss on the held-out rows."""

    @abstractmethod
    def keep(self, rounds: int) -> None:
        """Remember the state that it is in, after so many rounds."""

    @abstractmethod
    def _start(self, estimator: Any, features: Floats) -> None: ...

    @abstractmethod
    def _kept_outputs(self, features: Floats) -> Floats: ...


class _Booster(_Learner):
    rounds_setting, min_patience, rounds_by_rows = "n_estimators", 40, 0.5

    def _start(self, estimator: Any, features: Floats) -> None:
        library, settings = load_lightgbm(), {"objective": "regression", "metric": "l2"}
        if self._outputs > 1:
            task = "binary" if self._outputs == 2 else "multiclass"
            classes = 1 if self._outputs == 2 else self._outputs
            settings = {"objective": task, "metric": task, "num_class": str(classes)}
        own = estimator.get_params().items()
        settings |= {k: v for k, v in own if v is not None and k != "importance_type"}
        training = library.Dataset(features, self.targets, weight=self._weights, params=settings)
        self._booster = library.Booster(settings, training)
        held_out = training.create_valid(
            self._held_out, self._truth, self._truth_weights, params=settings
        )
        self._booster.add_valid(held_out, "")

    def hasten(self, rounds: float) -> dict[str, Any]:
        rate = min(round(_LEARNING / rounds, 3), _MAX_RATE)
        if rate <= self._booster.params["learning_rate"]:
            return {}
        self._booster.reset_parameter({"learning_rate": rate})
        return {"learning_rate": rate}

    def advance(self) -> float:
        self._booster.update()
        return float(self._booster.eval_valid()[0][2])

    def keep(self, rounds: int) -> None:
        self._kept = rounds

    def _kept_outputs(self, features: Floats) -> Floats:
        outputs: Floats = self._booster.predict(features, num_iteration=self._kept, num_threads=1)
        outputs = outputs.reshape(len(features), -1)
        return np.hstack([1 - outputs, outputs]) if self._outputs == 2 else outputs


class _Network(_Learner):
    rounds_setting, min_patience, rounds_by_rows = "max_iter", 6, 0.0

    def _start(self, estimator: Any, features: Floats) -> None:
        # With a plain seed, every round would shuffle the rows in the same way.
        self._network = estimator.set_params(
            random_state=np.random.RandomState(estimator.random_state)
        )
        self._features = features.astype(np.float32)

    def advance(self) -> float:
        if self._outputs == 1:
            self._network.partial_fit(
                self._features, self.targets.astype(np.float32), self._weights
            )
            misses = self._network.predict(self._held_out) - self._truth
            return mean_of(misses**2, self._truth_weights).value
        classes = np.arange(self._outputs)
        self._network.partial_fit(self._features, self.targets, self._weights, classes=classes)
        chances = self._network.predict_proba(self._held_out)
        return log_loss(chances, self._truth, self._truth_weights).value

    def keep(self, rounds: int) -> None:
        self._kept = deepcopy(self._network)

    def _kept_outputs(self, features: Floats) -> Floats:
        return outputs_of(self._kept, features, self._outputs)
