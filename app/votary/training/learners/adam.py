"""Training a multi-layer perceptron by Adam, with decoupled decay and averaged weights.

The weights decay apart from the gradient (Loshchilov and Hutter, 2019), and the result is their
running average (Izmailov et al., 2018), which is far less noisy than the last step. scikit-learn
has neither, and on layers this small its checks make each step three times as slow.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax

from votary.ensemble.members.network import ACTIVATIONS

Singles: TypeAlias = NDArray[Any]  # Of float32, which is twice as quick and precise enough.

_MAX_EXPONENT = 10.0
# By scikit-learn's name for the last activation. Under each one's own loss, the gradient by the
# scores is the outputs less the targets.
_LINKS: dict[str, Callable[[Singles], Singles]] = {
    "identity": lambda scores: scores,
    "logistic": expit,
    "softmax": lambda scores: softmax(scores, axis=1),
    "exp": lambda scores: np.exp(np.minimum(scores, _MAX_EXPONENT)),
}
# The slope of each hidden activation, given its output.
_SLOPES: dict[str, Callable[[Singles], Singles]] = {
    "identity": np.ones_like,
    "relu": lambda units: units > 0,
    "tanh": lambda units: 1 - units**2,
    "logistic": lambda units: units * (1 - units),
}
_GRADIENT_MEMORY = 0.9
_SQUARE_MEMORY = 0.99
_LEAST_SQUARE = 1e-14
_STEPS_TO_AVERAGE = 4
_RECENCY = 4  # The average leans on the last quarter of the steps.
_NEGLIGIBLE = 1e-20


class Layer(NamedTuple):
    weights: Singles
    biases: Singles


class Perceptron:
    """A network in training. All its numbers lie in one array, so a step is a few calls."""

    def __init__(
        self, widths: Sequence[int], activation: str, link: str, random: np.random.Generator
    ) -> None:
        self._widths = widths
        self._activation = activation
        self._link = link
        size = sum((inputs + 1) * units for inputs, units in pairwise(widths))
        arrays = np.zeros((6, size), np.float32)
        self._parameters, self._average, self._gradient, self._moment, self._square = arrays[:5]
        self._scratch = arrays[5]
        self._steps = 0
        self._gradients = self._as_layers(self._gradient)
        self.layers = self._as_layers(self._parameters)
        self.averaged_layers = self._as_layers(self._average)
        for weights, _ in self.layers:
            weights[:] = random.uniform(-1, 1, weights.shape) / np.sqrt(len(weights))

    def _as_layers(self, numbers: Singles) -> list[Layer]:
        layers = []
        for inputs, units in pairwise(self._widths):
            weights, biases, numbers = np.split(numbers, [inputs * units, (inputs + 1) * units])
            layers.append(Layer(weights.reshape(inputs, units), biases))
        return layers

    def predict(self, features: Singles) -> Singles:
        """Return the averaged network's outputs."""
        return self._forward(self.averaged_layers, features)[-1]

    def _forward(self, layers: list[Layer], features: Singles) -> list[Singles]:
        """Return the inputs of each layer, and then the outputs of the last."""
        units = [features]
        for layer in layers:
            scores = units[-1] @ layer.weights
            scores += layer.biases
            is_last = layer is layers[-1]
            activate = _LINKS[self._link] if is_last else ACTIVATIONS[self._activation]
            units.append(activate(scores))
        return units

    def find_gradient(self, features: Singles, targets: Singles, shares: Singles) -> None:
        """Find the gradient of a batch's loss. Each row has its own share in that loss."""
        *inputs, outputs = self._forward(self.layers, features)
        by_score = (outputs - targets) * shares
        for depth in reversed(range(len(self.layers))):
            np.matmul(inputs[depth].T, by_score, out=self._gradients[depth].weights)
            by_score.sum(axis=0, out=self._gradients[depth].biases)
            if depth > 0:
                by_score = by_score @ self.layers[depth].weights.T
                by_score *= _SLOPES[self._activation](inputs[depth])

    def step(self, rate: float, decay: float) -> None:
        """Move against the gradient, and take the share `decay` off every weight."""
        self._steps += 1
        gradient = self._gradient
        self._moment *= _GRADIENT_MEMORY
        self._moment += gradient
        gradient *= gradient
        gradient += _LEAST_SQUARE
        self._square *= _SQUARE_MEMORY
        self._square += gradient

        # The two running sums become means when they are divided by the sums of their weights.
        moment_weight = (1 - _GRADIENT_MEMORY**self._steps) / (1 - _GRADIENT_MEMORY)
        square_weight = (1 - _SQUARE_MEMORY**self._steps) / (1 - _SQUARE_MEMORY)
        change = np.sqrt(self._square, out=self._scratch)
        np.divide(self._moment, change, out=change)
        change *= rate * square_weight**0.5 / moment_weight
        self._parameters -= change
        for weights, _ in self.layers:
            weights *= 1 - decay
        if self._steps % _STEPS_TO_AVERAGE == 1:
            self._update_average()

    def _update_average(self) -> None:
        pull = _RECENCY / (self._steps // _STEPS_TO_AVERAGE + _RECENCY)
        change = np.subtract(self._parameters, self._average, out=self._scratch)
        change *= pull
        self._average += change

    def drop_negligible(self) -> None:
        """Zero the moments of idle weights, before they fade into slow, subnormal numbers."""
        self._moment[np.abs(self._moment) < _NEGLIGIBLE] = 0
