"""A multi-layer perceptron, an epoch at a time. The result is an ordinary scikit-learn one."""

from typing import Any

import numpy as np
from sklearn.base import clone

from votary.evaluation.measures import log_loss
from votary.objectives import MEAN, POISSON
from votary.support.arrays import Floats, Integers
from votary.training.encoding.folds import FoldFeatures
from votary.training.exporters import Estimator, outputs_of
from votary.training.fits import FitResult
from votary.training.learners.adam import Perceptron
from votary.training.learners.base import Learner
from votary.training.roster.specs import target_wrappers

_DECAY = 40.0  # The share that an epoch takes off each weight, at a learning rate of 1.
_DEFAULT_BATCH_ROWS = 200  # scikit-learn's.
_LEAST_MEAN = 1e-6
_STEPS_TO_TIDY = 50


class NetworkLearner(Learner):
    """A network, whose round is one pass over the training rows."""

    min_patience = 3

    def refit(self, features: FoldFeatures, rounds: int, row_growth: float) -> FitResult:
        del self._features  # The refit may need their memory.
        learner = NetworkLearner(self._fit, features)
        for _ in range(rounds):
            learner._train_epoch()
        learner.keep(rounds)
        estimator = learner._wrapped(learner._network)
        return FitResult(learner.opinions(), estimator, len(learner.targets))

    def _training_features(self, rows: Integers) -> Any:
        return self._fold_features.in_single_precision(rows)

    def _start(self, estimator: Estimator, features: Floats) -> None:
        if getattr(estimator, "loss", None) == "poisson" and self.targets.min() < 0:
            raise ValueError("Poisson loss needs a target that is never negative")
        self.max_rounds = estimator.max_iter
        self._features = features
        self._held_out_features = self._held_out_features.astype(np.float32)
        self._random = np.random.default_rng(estimator.random_state)
        # One step on one row makes an estimator with layers of the right shapes, to hold weights.
        classes = {} if self._outputs == 1 else {"classes": np.arange(self._outputs)}
        first_row = features[:1].astype(np.float64)
        self._network = clone(estimator).partial_fit(first_row, self.targets[:1], **classes)
        del self._network._optimizer

        widths = [features.shape[1], *map(len, self._network.intercepts_)]
        link = self._network.out_activation_
        self._perceptron = Perceptron(widths, estimator.activation, link, self._random)
        self._perceptron.layers[-1].biases[:] = self._constant_scores()
        if self._outputs > 2:
            self._wanted = np.eye(self._outputs, dtype=np.float32)[self.targets]
        else:
            self._wanted = self.targets.astype(np.float32)[:, None]
        weights = np.ones(len(features)) if self._weights is None else self._weights
        self._row_weights = weights.astype(np.float32)[:, None]
        if link == "exp" and self._objective == MEAN:
            self._objective = POISSON  # The squared error of a long tail is mostly noise.

    def _constant_scores(self) -> Floats:
        """Return the last layer's biases under which a network that knows nothing does best."""
        if self._outputs == 1:
            mean = np.average(self.targets, weights=self._weights)
            has_log_link = self._network.out_activation_ == "exp"
            return np.asarray(np.log(max(mean, _LEAST_MEAN)) if has_log_link else mean)
        logs = np.log(1 + np.bincount(self.targets, self._weights, self._outputs))
        return np.asarray(logs[1] - logs[0] if self._outputs == 2 else logs - logs.mean())

    def _train_epoch(self) -> None:
        batch_rows = self._network.batch_size
        if batch_rows == "auto":
            batch_rows = _DEFAULT_BATCH_ROWS
        rows = self._random.permutation(len(self._features))
        batches = np.array_split(rows, max(len(rows) // batch_rows, 1))
        rate = self._network.learning_rate_init
        # scikit-learn's penalty, `alpha`, is set against the summed loss of a batch.
        decay = rate * (_DECAY / len(batches) + self._network.alpha / len(batches[0]))
        for index, batch in enumerate(batches):
            shares = self._row_weights[batch] / len(batch)
            self._perceptron.find_gradient(self._features[batch], self._wanted[batch], shares)
            self._perceptron.step(rate, min(decay, 0.5))
            if index % _STEPS_TO_TIDY == 0:
                self._perceptron.drop_negligible()

    def advance(self) -> float:
        self._train_epoch()
        outputs = self._perceptron.predict(self._held_out_features).astype(np.float64)
        if self._outputs == 1:
            return self._held_out_loss(outputs[:, 0])
        if self._outputs == 2:
            outputs = np.hstack([1 - outputs, outputs])
        return log_loss(outputs, self._held_out_targets, self._held_out_weights).value

    def keep(self, rounds: int) -> None:
        layers = self._perceptron.averaged_layers
        self._network.coefs_ = [layer.weights.astype(np.float64) for layer in layers]
        self._network.intercepts_ = [layer.biases.astype(np.float64) for layer in layers]
        self._network.max_iter = self._network.n_iter_ = rounds

    def _kept_outputs(self, features: Floats) -> Floats:
        return outputs_of(self._network, features, self._outputs)

    def _wrapped(self, network: Estimator) -> Estimator:
        """Put a fitted network inside the wrappers that transformed its target."""
        wrappers = target_wrappers(self._fit.spec.estimator)
        estimator = network
        for wrapper, transformer in reversed(list(zip(wrappers, self._transformers, strict=True))):
            inner = estimator
            estimator = clone(wrapper).set_params(regressor=clone(inner))
            estimator.regressor_ = inner
            estimator.transformer_ = transformer
            estimator._training_dim = 1
        return estimator
