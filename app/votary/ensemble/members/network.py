"""Feed-forward networks. A linear model is one with no hidden layer."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from votary.ensemble.members.base import Member
from votary.ensemble.members.links import LINKS, Link
from votary.support.arrays import Floats, require, require_shape

ACTIVATIONS: dict[str, Callable[[Floats], Floats]] = {
    "identity": lambda units: units,
    "relu": lambda units: np.maximum(units, 0.0, out=units),
    "tanh": lambda units: np.tanh(units, out=units),
    "logistic": lambda units: 0.5 + 0.5 * np.tanh(0.5 * units),
}


@dataclass(frozen=True, eq=False)
class Network(Member):
    """A member of dense layers, with an activation between them and a link after the last."""

    weights: list[Floats]  # (inputs, units) for each layer.
    biases: list[Floats]  # (units,) for each layer.
    activation: str  # A key of ACTIVATIONS.
    link: Link

    def predict(self, features: Floats) -> Floats:
        units = features
        for layer, weights in enumerate(self.weights):
            if layer > 0:
                units = ACTIVATIONS[self.activation](units)
            units = units.dot(weights)
            units += self.biases[layer]
        return LINKS[self.link](units)

    def check(self, features: int, outputs: int) -> None:
        width = features
        for weights, biases in zip(self.weights, self.biases, strict=True):
            require_shape(weights, width, len(biases))
            width = len(biases)
        require(self.weights and width == outputs, "the last layer has the wrong width")
