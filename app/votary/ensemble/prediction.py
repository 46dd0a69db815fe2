"""An ensemble's answer."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from votary.errors import Notice
from votary.schema import Label
from votary.support.arrays import Booleans, Floats


def label_array(classes: tuple[Label, ...]) -> NDArray[Any]:
    """Return the classes as an array. Text, or labels of several types, stay Python's objects."""
    has_several_types = len(set(map(type, classes))) > 1
    has_text = any(isinstance(label, str) for label in classes)
    if has_several_types or has_text:
        return np.array(classes, dtype=object)
    return np.array(classes)


@dataclass(slots=True, eq=False)
class Opinion:
    """The answer of one member, or of one combiner, for some rows."""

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
    quantiles: dict[str, Floats] | None = None  # (rows,) for each level, such as "0.9", rising.
    members: dict[str, Opinion] | None = None  # With the detail "members".
    disagreement: Floats | None = None  # (rows,) With the detail "members".
    combiners: dict[str, Opinion] | None = None  # With the detail "combiners".

    def _part(self, rows: slice) -> "Prediction":
        """Return the answer for some of the rows. Detail is never batched, so is never split."""
        quantiles = None
        if self.quantiles is not None:
            quantiles = {level: values[rows] for level, values in self.quantiles.items()}
        return Prediction(
            self.predictions[rows],
            None if self.probabilities is None else self.probabilities[rows],
            self.combiner,
            self.classes,
            [],
            None if self.review is None else self.review[rows],
            None if self.intervals is None else self.intervals[rows],
            quantiles,
        )
