"""Whether outcomes run above or below their answers, which a score may not show.

A loss can fall with the level, as when large amounts shrink or a rare class grows rarer.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from votary.evaluation.evidence import Gain, shortfall, standard_error
from votary.evaluation.measures import mean_of
from votary.evaluation.outcomes import Outcomes
from votary.monitoring.scores import LOOKS
from votary.schema import Label
from votary.support.arrays import Floats

# A gap counts as none if it is under both of these.
_SHARE_OF_SPREAD = 0.05  # Of the misses' standard deviation.
_SHARE_OF_LEVEL = 0.1  # Of the answers' mean size.


@dataclass(frozen=True)
class LevelOff:
    """The mean outcome, or the share of one class, beside what the answers led one to expect."""

    label: Label | None  # The class, or None for a value.
    actual: float
    expected: float


@dataclass(frozen=True, eq=False)
class Answered:
    """Some answers and their outcomes."""

    outputs: Floats
    outcomes: Outcomes

    def truth(self, output: int) -> Floats:
        targets = self.outcomes.targets
        return np.asarray(targets == output if self.outcomes.are_classes else targets, np.float64)

    def mean(self, amounts: Floats) -> float:
        return float(np.average(amounts, weights=self.outcomes.weights))

    def excess(self, output: int) -> Gain:
        """Estimate by how much the outcomes exceed the answers on average."""
        miss = mean_of(self.truth(output) - self.outputs[:, output], self.outcomes.weights)
        return Gain(float(miss.value), standard_error(miss, self.outcomes))

    @property
    def is_centred(self) -> bool:
        """Whether the answers are means, as far as their outcomes show. A median is not."""
        excesses = map(self.excess, range(self.outputs.shape[1]))
        return all(abs(excess.value) <= excess.margin() for excess in excesses)


def find_level_off(
    live: Answered, validation: Answered, classes: Sequence[Label]
) -> LevelOff | None:
    """Return a level that has moved away from the answers since validation, beyond noise."""
    if shortfall(live.outcomes):
        return None
    count = live.outputs.shape[1]
    outputs = [1] if count == 2 else range(count)  # Each of two classes mirrors the other.
    size = live.outcomes.effective_size()
    known_size = validation.outcomes.effective_size()
    for output in outputs:
        now = live.excess(output)
        usual = validation.excess(output)
        # Rows that happen to lack large amounts understate their noise, so the wider spread counts.
        spread = max(now.standard_error * size**0.5, usual.standard_error * known_size**0.5)
        error = spread * math.sqrt(1 / size + 1 / known_size)
        gap = Gain(abs(now.value - usual.value), error, max(min(size, known_size) - 1, 1))
        level = live.mean(np.abs(live.outputs[:, output]))
        tolerated = min(_SHARE_OF_SPREAD * spread, _SHARE_OF_LEVEL * level)
        if gap.surely_exceeds(tolerated, tries=2 * LOOKS * len(outputs)):
            actual = live.mean(live.truth(output))
            label = classes[output] if classes else None
            return LevelOff(label, actual, actual - now.value + usual.value)
    return None
