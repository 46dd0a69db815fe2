"""How far a model's answers move when one column is changed, even if it does not help the score."""

from dataclasses import dataclass

import numpy as np

from votary.errors import MemberError
from votary.store import StoredModel
from votary.support.arrays import Floats, Integers

_ROWS = 300


@dataclass(frozen=True)
class Sensitivity:
    """What happens to real rows when each gets another row's different cell in one column."""

    movement: float  # The mean change of the value, or the mean probability that changes class.
    flips: float | None  # The share of the decisions that change. None for values.


class SensitivityProbe:
    """Changes the columns of a version's sample of rows, one at a time."""

    def __init__(self, model: StoredModel) -> None:
        self._ensemble = model.ensemble
        self._sample = model.sample
        self._places = np.arange(min(len(model.sample), _ROWS))
        self._weights = model.ensemble.validation.row_weights[self._places]
        self._before = model.ensemble.outputs(model.sample[self._places])

    def measure(self, column: str) -> Sensitivity | None:
        """Return None if the sample has one value in the column, or a member refuses the rows."""
        ensemble = self._ensemble
        place = ensemble.schema.index(column)
        cells = self._sample.numbers[:, place]
        donors = _rows_that_differ(cells)
        if donors is None:
            return None
        rows = self._sample[self._places]  # This is a copy, to write in.
        rows.numbers[:, place] = cells[donors[self._places]]
        try:
            after = ensemble.outputs(rows)
        except MemberError:  # An imported model may refuse a mix of values that never occurs.
            return None

        distances = np.abs(after - self._before).sum(axis=1)
        movement = float(np.average(distances, weights=self._weights))
        if not ensemble.schema.target.classes:
            return Sensitivity(movement, flips=None)
        is_flipped = ensemble.choose(after) != ensemble.choose(self._before)
        # What one class gains the others lose, so the distance counts it twice.
        return Sensitivity(movement / 2, float(np.average(is_flipped, weights=self._weights)))


def _rows_that_differ(cells: Floats) -> Integers | None:
    """Draw for each row another whose cell differs, or return None if all cells are alike.

    A shuffle would leave most rows as they are in a column that has one common value.
    """
    _, codes, counts = np.unique(cells, return_inverse=True, return_counts=True)
    if len(counts) < 2:
        return None
    own_starts = (np.cumsum(counts) - counts)[codes]
    own_counts = counts[codes]
    draws = np.random.default_rng(0).integers(len(cells) - own_counts)
    places = np.where(draws < own_starts, draws, draws + own_counts)
    return np.asarray(np.argsort(codes, kind="stable")[places], dtype=np.int64)
