"""Keeping an even sample of rows that arrive in chunks."""

from collections.abc import Mapping

import numpy as np

from votary.monitoring.drift.comparison import Sample
from votary.schema import Values
from votary.support.arrays import Floats, Integers

KEPT_ROWS = 5000  # Five times the sample of training rows that they are compared with.


class Reservoir:
    """An even sample of all the rows so far, which does not depend on how they were chunked."""

    def __init__(self) -> None:
        self.sample: Sample | None = None
        self._keys: dict[str, Floats] = {}
        self._draws = np.empty(0)  # Sorted.
        self._random = np.random.default_rng(0)

    def add(self, values: Values, outputs: Floats, keys: Mapping[str, Floats]) -> None:
        """Draw a number for each row, and keep the rows with the lowest."""
        draws = self._random.random(len(values))
        highest = self._draws[-1] if len(self._draws) == KEPT_ROWS else 1.0
        enters = draws < highest
        values = values[enters]
        outputs = outputs[enters]
        if self.sample is not None:
            values = Values.concatenate([self.sample.values, values])
            outputs = np.concatenate([self.sample.outputs, outputs])

        all_draws = np.concatenate([self._draws, draws[enters]])
        kept = np.argsort(all_draws)[:KEPT_ROWS]
        for name in self._keys.keys() | keys.keys():
            earlier = self._keys.get(name, np.full(len(self._draws), np.nan))
            later = keys.get(name, np.full(len(draws), np.nan))
            self._keys[name] = np.concatenate([earlier, later[enters]])[kept]
        self.sample = Sample(values[kept].trimmed(), outputs[kept])
        self._draws = all_draws[kept]

    def groupings(self) -> list[Integers]:
        """Number the sample's rows by each kind of key. A row with no key stands alone."""
        return [np.unique_inverse(keys).inverse_indices for keys in self._keys.values()]
