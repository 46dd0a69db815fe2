"""Training all folds in step, a round at a time, until their loss on held-out rows stops falling.

Were each fold to stop at its own best round, its held-out rows would flatter it. Folds that are
in time order each stop at the round that was best for the folds before them.
"""

import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, Ridge, TweedieRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor

from votary.evaluation.measures import log_loss
from votary.objectives import MEAN
from votary.support.arrays import Floats
from votary.training.encoding.folds import FoldFeatures
from votary.training.exporters import Estimator, outputs_of
from votary.training.fits import FitResult, MemberFit
from votary.training.lightgbm_library import load_lightgbm
from votary.training.roster.constrained import constrained, fit_constrained
from votary.training.roster.specs import core_of, target_transformers
from votary.training.weights import weights_at

_PATIENCE_SHARE = 0.2  # The rounds to go on for with no gain, as a share of the rounds before.
_TIME_SHARE = 0.7  # The share of the remaining time to use, so that later members get some.
_PACE_ROUNDS = 3  # This many rounds show how many more there is time for.
_LEARNING = 8.0  # Rounds x rate, by which a booster has learned most of what it will.
_MAX_RATE = 0.3
_PENALTY_STEP = 3.0
_FIRMEST_RIDGE = 100.0
_FIRMEST_LOGISTIC = 0.3
_MIN_GAIN = 1e-4  # A round that removes a smaller share of the loss is not worth its time.


def fit_in_step(fit: MemberFit, folds: Sequence[FoldFeatures], deadline: float) -> list[FitResult]:
    """Find the best number of rounds on the folds, and return a result for each fold.

    The last fold's member is then fitted for that many rounds, well before the deadline.
    """
    started = time.time()
    estimator = clone(fit.spec.estimator)
    core = core_of(estimator)
    kind = _KINDS.get(type(core), _Booster)
    learners = [kind(fit, features) for features in folds if len(features.fold.held_out)]

    # The final fit costs about as much as one more fold, of more rows.
    mean_fold_rows = np.mean([len(learner.targets) for learner in learners])
    row_growth = len(fit.rows(folds[-1])) / mean_fold_rows
    final_fit_cost = 1.2 * row_growth**1.5
    seconds = _TIME_SHARE * (deadline - started)
    stop_time = started + seconds * len(learners) / (len(learners) + final_fit_cost)

    search = _search_rounds(
        learners, learners[0].max_rounds, stop_time, in_time_order=fit.in_time_order
    )
    results = [FitResult(learner.opinions()) for learner in learners]
    core.set_params(**search.changed_settings)
    core.set_params(**learners[-1].final_settings(search.best_round, row_growth))
    learners.clear()  # The final fit may need their memory.

    final_fit = replace(fit, spec=replace(fit.spec, estimator=estimator))
    final_result = final_fit.on_fold(folds[-1], keep=True)
    return [*results[: len(folds) - 1], replace(final_result, hurried=search.hurried)]


@dataclass(frozen=True)
class _RoundSearch:
    """The outcome of training the folds in step."""

    best_round: int
    hurried: bool  # Time ran out while the loss was still falling.
    changed_settings: dict[str, Any]  # The settings that were changed to learn in fewer rounds.


def _search_rounds(
    learners: Sequence["_Learner"], max_rounds: int, stop_time: float, *, in_time_order: bool
) -> _RoundSearch:
    """Advance all learners until their total loss stalls, or the rounds or the time run out."""
    started = time.time()
    best_round = 1
    best_loss = np.inf
    best_guides = np.full(len(learners), np.inf)
    changed_settings: dict[str, Any] = {}
    for rounds_done in range(1, max_rounds + 1):
        totals = np.cumsum([learner.advance() * learner.held_out_weight for learner in learners])
        if totals[-1] < best_loss * (1 - _MIN_GAIN):
            best_round = rounds_done
            best_loss = totals[-1]
        for place, learner in enumerate(learners):
            # The first fold in time has none before it, and its rows are not scored.
            guide = totals[max(place - 1, 0)] if in_time_order else totals[-1]
            if rounds_done == 1 or guide < best_guides[place] * (1 - _MIN_GAIN):
                best_guides[place] = guide
                learner.keep(rounds_done)

        patience = max(learners[0].min_patience, _PATIENCE_SHARE * best_round)
        if rounds_done - best_round > patience:
            break
        if time.time() > stop_time:
            return _RoundSearch(best_round, hurried=True, changed_settings=changed_settings)
        if rounds_done == _PACE_ROUNDS:
            affordable_rounds = rounds_done * (stop_time - started) / (time.time() - started)
            for learner in learners:
                changed_settings |= learner.hasten(affordable_rounds)
    return _RoundSearch(best_round, hurried=False, changed_settings=changed_settings)


class _Learner(ABC):
    """A member on one fold, which trains as its wrappers and `fit` would, a round at a time."""

    min_patience: ClassVar[int]
    max_rounds: int

    def __init__(self, fit: MemberFit, features: FoldFeatures) -> None:
        rows = fit.rows(features)
        held_out = features.fold.held_out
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
        self._start(estimator, features[rows])

    def opinions(self) -> Floats:
        """Return the opinions on the fold's unseen rows, as of the round that was last kept."""
        chunks = self._fold_features.unseen_chunks()
        outputs = np.vstack([self._kept_outputs(chunk) for chunk in chunks])
        for transformer in reversed(self._transformers):
            outputs = transformer.inverse_transform(outputs)
        return outputs

    def _held_out_loss(self, predictions: Floats) -> float:
        losses = self._objective.losses(predictions, self._held_out_targets)
        return float(np.average(losses, weights=self._held_out_weights))

    def hasten(self, rounds: float) -> dict[str, Any]:
        """Change the settings that would learn too little in so few rounds, and return them."""
        return {}

    @abstractmethod
    def final_settings(self, rounds: int, row_growth: float) -> dict[str, Any]:
        """Return the settings that stand for some rounds, on so many times the rows."""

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


class _Booster(_Learner):
    """A LightGBM member, whose round adds one tree for each score."""

    min_patience = 40

    def final_settings(self, rounds: int, row_growth: float) -> dict[str, Any]:
        return {"n_estimators": min(round(rounds * row_growth**0.5), self.max_rounds)}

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

    def hasten(self, rounds: float) -> dict[str, Any]:
        rate = min(round(_LEARNING / rounds, 3), _MAX_RATE)
        if rate <= self._booster.params["learning_rate"]:
            return {}
        self._booster.reset_parameter({"learning_rate": rate})
        return {"learning_rate": rate}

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


class _Network(_Learner):
    """A multi-layer perceptron, whose round is one pass over the training rows."""

    min_patience = 6

    def final_settings(self, rounds: int, row_growth: float) -> dict[str, Any]:
        return {"max_iter": rounds}

    def _start(self, estimator: Estimator, features: Floats) -> None:
        self.max_rounds = estimator.max_iter
        # With a plain seed, every round would shuffle the rows in the same way.
        random = np.random.RandomState(estimator.random_state)
        self._network = estimator.set_params(random_state=random)
        self._features = features.astype(np.float32)

    def advance(self) -> float:
        if self._outputs == 1:
            targets = self.targets.astype(np.float32)
            self._network.partial_fit(self._features, targets, self._weights)
            return self._held_out_loss(self._network.predict(self._held_out_features))
        classes = np.arange(self._outputs)
        self._network.partial_fit(self._features, self.targets, self._weights, classes=classes)
        probabilities = self._network.predict_proba(self._held_out_features)
        return log_loss(probabilities, self._held_out_targets, self._held_out_weights).value

    def keep(self, rounds: int) -> None:
        self._kept_network = deepcopy(self._network)

    def _kept_outputs(self, features: Floats) -> Floats:
        return outputs_of(self._kept_network, features, self._outputs)


class _Glm(_Learner):
    """A generalised linear model, whose round is a new fit under a lighter penalty."""

    min_patience = 2
    max_rounds = 15

    def final_settings(self, rounds: int, row_growth: float) -> dict[str, Any]:
        return {"alpha": self._penalty(rounds) / row_growth}

    def _start(self, estimator: Estimator, features: Floats) -> None:
        self._unfitted = estimator
        self._features = features
        self._rounds = 0

    def _penalty(self, rounds: int) -> float:
        """Return a round's penalty. The second equals the loss's curvature, and halves slopes."""
        mean = np.average(self.targets, weights=self._weights)
        return float(mean ** (2 - self._unfitted.power) / _PENALTY_STEP ** (rounds - 2))

    def advance(self) -> float:
        self._rounds += 1
        self._fitted = fit_constrained(
            self._unfitted.set_params(**self.final_settings(self._rounds, row_growth=1)),
            self._fold_features.directions,
            self._features,
            self.targets,
            sample_weight=self._weights,
        )
        outputs = outputs_of(self._fitted, self._held_out_features, self._outputs)
        if self._outputs == 1:
            return self._held_out_loss(outputs[:, 0])
        return log_loss(outputs, self._held_out_targets, self._held_out_weights).value

    def keep(self, rounds: int) -> None:
        self._kept = self._fitted

    def _kept_outputs(self, features: Floats) -> Floats:
        return outputs_of(self._kept, features, self._outputs)


class _Linear(_Glm):
    """Logistic or ridge regression, whose penalty need not fall as the rows grow."""

    min_patience = 0
    max_rounds = 8

    def final_settings(self, rounds: int, row_growth: float) -> dict[str, Any]:
        if self._outputs == 1:
            return {"alpha": _FIRMEST_RIDGE / _PENALTY_STEP ** (rounds - 1)}
        return {"C": _FIRMEST_LOGISTIC * _PENALTY_STEP ** (rounds - 1)}


_KINDS: dict[type, type[_Learner]] = {
    MLPClassifier: _Network,
    MLPRegressor: _Network,
    TweedieRegressor: _Glm,
    LogisticRegression: _Linear,
    Ridge: _Linear,
}
