"""The column that a model predicts."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self, TypeAlias

import numpy as np

from votary.errors import InputError, listed, quoted
from votary.schema.numbers import DecimalMark
from votary.schema.quantities import DurationNotation
from votary.schema.spelling import Vocabulary, as_text
from votary.support.arrays import Floats, Integers

Task: TypeAlias = Literal["classification", "regression"]
Label: TypeAlias = bool | int | float | str


@dataclass(frozen=True)
class Target:
    """The column to predict: its task, its classes, and how its cells are spelled."""

    name: str
    task: Task
    classes: tuple[Label, ...] = ()  # Sorted; empty for regression.
    decimal: DecimalMark = "."
    missing: tuple[str, ...] = ()  # Folded words that training took for gaps, besides the usual.
    suffix: str = ""  # The unit that followed the numbers, such as kg.
    duration: DurationNotation | None = None  # Set if the cells were durations.
    positive: int | None = None  # In a model of two classes, the index of the one to look out for.
    metric: str | None = None  # What the model is judged by. None is the task's default.
    exposure: str | None = None  # The column that the target is in proportion to.
    least_rate: float = 0.0  # With an exposure, the least that a member gives for one unit of it.
    quantiles: tuple[float, ...] = ()  # The levels that answers have too, rising.
    unit: str | None = None  # The cells' currency or percent sign. None lets any sign pass.
    flagged: bool = False  # Whether a statistical office's flags may follow a number.

    @property
    def outputs(self) -> int:
        """The number of values that a member gives for a row. Regression has one."""
        return len(self.classes) or 1

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """The classes as text, for looking up a label."""
        return Vocabulary([as_text(label) for label in self.classes])

    def with_rarer_positive(self, targets: Integers, weights: Floats | None = None) -> Self:
        """Make the rarer of two classes positive, if neither is yet. A tie goes to the later."""
        if len(self.classes) != 2 or self.positive is not None:
            return self
        first_size, second_size = np.bincount(targets, weights, minlength=2)
        is_tie = np.isclose(first_size, second_size, rtol=1e-6)
        positive = 1 if is_tie or second_size <= first_size else 0
        return replace(self, positive=positive)

    def index(self, label: Label) -> int:
        """Return the position of a class, given as itself or as text."""
        index = self.vocabulary.find_value(str(label))
        if index is None:
            raise InputError(
                f"{quoted(label)} is not a class of {quoted(self.name)}. "
                f"The classes are {listed(self.classes)}."
            )
        return index
