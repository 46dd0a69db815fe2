"""The last step of a member: from raw scores to its outputs."""

import math
from collections.abc import Callable
from typing import Literal, TypeAlias

import numpy as np

from votary.support.arrays import Floats, in_place_kernel

Link: TypeAlias = Literal["identity", "softmax", "exp"]

MAX_EXPONENT = 300.0  # Keeps a wild row's value finite, even when squared.


@in_place_kernel
def softmax(scores: Floats) -> Floats:
    """Turn each row of scores into probabilities, in place."""
    rows, classes = scores.shape
    for row in range(rows):
        highest = -math.inf
        for label in range(classes):
            highest = max(highest, scores[row, label])
        total = 0.0
        for label in range(classes):
            scores[row, label] = math.exp(scores[row, label] - highest)
            total += scores[row, label]
        for label in range(classes):
            scores[row, label] /= total
    return scores


LINKS: dict[Link, Callable[[Floats], Floats]] = {
    "identity": lambda scores: scores,
    "softmax": softmax,
    "exp": lambda scores: np.exp(np.minimum(scores, MAX_EXPONENT)),
}
