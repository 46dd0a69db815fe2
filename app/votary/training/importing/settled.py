"""A model with one reading of each of its columns, which can be asked about the table's rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from votary.ensemble.frames import Form, in_form
from votary.support.arrays import Floats, Integers
from votary.training.importing.inputs import Inputs
from votary.training.importing.reading import Reading

_SAME = 1e-5  # As a share of the answers' range.
_FLOAT32_NOISE = 1e-6  # As a share of the largest answer.


@dataclass(frozen=True)
class Settled:
    """A model, with one reading of each of its columns and the form in which it takes them."""

    inputs: Inputs
    readings: dict[int, Reading]  # By the model's own columns, less those that it drops.
    form: Form

    def rows(self, rows: Integers) -> Any:
        """Return some of the table's rows as the model takes them."""
        columns = {}
        for index in range(len(self.inputs.columns)):
            cells = pd.Series(np.full(len(rows), np.nan))
            if index in self.readings:
                cells = self.readings[index].cells.iloc[rows].reset_index(drop=True)
            columns[self.inputs.key(index)] = cells
        return in_form(columns, self.form)

    def answers(self, rows: Integers) -> Floats:
        """Return the model's own answers to some of the table's rows."""
        return self.inputs.model.call(self.rows(rows))

    def answers_or_none(self, rows: Integers) -> Floats | None:
        """Return the model's answers, or None if it fails."""
        try:
            return self.answers(rows)
        except Exception:  # The user's code can fail in any way.
            return None

    def with_reading(self, index: int, reading: Reading) -> "Settled":
        """Return the same, but for the reading of one column."""
        return replace(self, readings=self.readings | {index: reading})


def are_same(answers: Floats | None, expected: Floats) -> bool:
    """Return whether two sets of answers differ by no more than rounding."""
    if answers is None or answers.shape != expected.shape:
        return False
    tolerance = _SAME * np.ptp(expected) + _FLOAT32_NOISE * np.abs(expected).max()
    return bool(np.abs(answers - expected).max() <= tolerance)
