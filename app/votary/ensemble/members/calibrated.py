"""Classifiers whose scores go through the curves of scikit-learn's `CalibratedClassifierCV`."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from votary.ensemble.members.base import Member
from votary.ensemble.members.links import softmax
from votary.support.arrays import Booleans, Floats, Integers, require, require_shape

LEAST_PROBABILITY = 1e-12  # scikit-learn adds this before it takes a logarithm.
_MAX_EXPONENT = 700.0


@dataclass(frozen=True, eq=False)
class Calibrated(Member):
    """The mean of one or more members, each with its own features and its own calibration."""

    members: tuple[Member, ...]
    bounds: Integers  # (members + 1,) Where each member's features start.
    response: Literal["probabilities", "scores"]  # With two classes, there is one score.
    method: Literal["sigmoid", "isotonic", "temperature"]
    # For each member in turn, its curves: one for two classes or a temperature, or one a class. A
    # sigmoid is a slope and an offset, and an isotonic curve is (2, knots).
    curves: list[Floats]
    outputs: int

    def predict(self, features: Floats) -> Floats:
        total = np.zeros((len(features), self.outputs))
        count = self._curves_per_member
        for index, member in enumerate(self.members):
            responses = member.predict(self._features_of(index, features))
            curves = self.curves[index * count : (index + 1) * count]
            if self.method == "temperature":
                total += softmax(curves[0] * self._logits(responses))
            else:
                total += self._by_class(responses, curves)
        return total / len(self.members)

    def check(self, features: int, outputs: int) -> None:
        require(outputs == self.outputs > 1, "the classes do not match")
        require_shape(self.bounds, len(self.members) + 1, dtype=np.int64)
        widths = np.diff(self.bounds)
        fits = self.bounds[0] == 0 and self.bounds[-1] == features and np.all(widths > 0)
        require(fits, "the features do not match")
        require(len(self.curves) == len(self.members) * self._curves_per_member, "a curve is lost")
        has_one_score = self.response == "scores" and outputs == 2
        for member, width in zip(self.members, widths.tolist(), strict=True):
            member.check(width, 1 if has_one_score else outputs)

    def ambiguous_rows(self, features: Floats) -> Booleans:
        marks = [
            member.ambiguous_rows(self._features_of(index, features))
            for index, member in enumerate(self.members)
        ]
        return np.asarray(np.any(marks, axis=0))

    @property
    def _curves_per_member(self) -> int:
        return 1 if self.outputs == 2 or self.method == "temperature" else self.outputs

    def _features_of(self, index: int, features: Floats) -> Floats:
        return np.ascontiguousarray(features[:, self.bounds[index] : self.bounds[index + 1]])

    def _logits(self, responses: Floats) -> Floats:
        if self.response == "probabilities":
            return np.log(responses + LEAST_PROBABILITY)
        return np.hstack([-responses, responses]) if self.outputs == 2 else responses

    def _by_class(self, responses: Floats, curves: list[Floats]) -> Floats:
        """Put each class's response through its own curve, and make the results sum to 1."""
        if self.outputs == 2:
            second = self._follow(curves[0], responses[:, -1])
            return np.column_stack([1 - second, second])
        raw = np.column_stack(list(map(self._follow, curves, responses.T)))
        sums = raw.sum(axis=1, keepdims=True)
        equal = np.full_like(raw, 1 / self.outputs)
        return np.asarray(np.divide(raw, sums, out=equal, where=sums != 0))

    def _follow(self, curve: Floats, responses: Floats) -> Floats:
        if self.method == "isotonic":
            return np.asarray(np.interp(responses, curve[0], curve[1]))
        exponents = np.minimum(curve[0] * responses + curve[1], _MAX_EXPONENT)
        return np.asarray(1 / (1 + np.exp(exponents)))
