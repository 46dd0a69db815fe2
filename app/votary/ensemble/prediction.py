"""An ensemble's answer."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from votary.errors import Notice
from votary.schema import Label
from votary.support.arrays import Booleans, Floats


def label_array(classes: tuple[Label, ...]) -> NDArray[Any]:
    """Text, or labels of several types, stay Python's own objects."""
    is_uniform = len(set(map(type, classes))) < 2 and not any(isinstance(c, str) for c in classes)
    return np.array(classes, dtype=None if is_uniform else object)


@dataclass(slots=True, eq=False)
class Opinion:
    """What one member or one combiner says about some rows."""

    predictions: NDArray[Any]  # (rows,) Labels, or values.
    probabilities: Floats | None  # (rows, classes); None for regression.


@dataclass(slots=True, eq=False)
class Prediction(Opinion):
    """The chosen combiner's opinion, and whatever else was asked for."""

    combiner: str
    classes: tuple[Label, ...] | None
    warnings: list[Notice] = field(default_factory=list)
    review: Booleans | None = None  # (rows,) For a model trained with `review`.
    intervals: Floats | None = None  # (rows, 2) With `coverage`.
    members: dict[str, Opinion] | None = None
    disagreement: Floats | None = None
    combiners: dict[str, Opinion] | None = None

    def _part(self, rows: slice) -> "Prediction":
        """The answer for some of the rows. Detail is never batched, so never split."""
        return Prediction(
            self.predictions[rows],
            None if self.probabilities is None else self.probabilities[rows],
            self.combiner,
            self.classes,
            [],
            None if self.review is None else self.review[rows],
            None if self.intervals is None else self.intervals[rows],
        )
