"""An imported member whose classes are fewer than the ensemble's, or in another order."""

from dataclasses import dataclass

import numpy as np

from votary.ensemble.members.base import Member
from votary.support.arrays import Booleans, Floats, Integers, require, require_indices


@dataclass(frozen=True, eq=False)
class Relabelled(Member):
    """A member that moves another member's probabilities to the ensemble's classes."""

    member: Member
    places: Integers  # The index among the ensemble's classes of each of the member's classes.
    outputs: int

    @property
    def is_compiled(self) -> bool:
        return self.member.is_compiled

    def predict(self, features: Floats) -> Floats:
        result = np.zeros((len(features), self.outputs))
        result[:, self.places] = self.member.predict(features)
        return result

    def check(self, features: int, outputs: int) -> None:
        require(outputs == self.outputs, "the classes do not match")
        require_indices(self.places, outputs)
        self.member.check(features, len(self.places))

    def ambiguous_rows(self, features: Floats) -> Booleans:
        return self.member.ambiguous_rows(features)
