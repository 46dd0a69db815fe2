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
    name: str
    task: Task
    classes: tuple[Label, ...] = ()  # Sorted; empty for regression.
    decimal: DecimalMark = "."
    missing: tuple[str, ...] = ()  # Folded words that training took for gaps, besides the usual.
    suffix: str = ""  # These two are as in a numeric column.
    duration: DurationNotation | None = None
    positive: int | None = None  # In a model of two classes, the index of the one to look out for.
    metric: str | None = None  # What the model is judged by. None is the task's default.

    @property
    def outputs(self) -> int:
        """How many numbers a member gives for a row: regression is the case of one."""
        return len(self.classes) or 1

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary([as_text(label) for label in self.classes])

    def with_rarer_positive(self, targets: Integers, weights: Floats | None = None) -> Self:
        """If two classes lack a positive one, it is the rarer; or the later, in a tie."""
        if len(self.classes) != 2 or self.positive is not None:
            return self
        first, second = np.bincount(targets, weights, minlength=2)
        return replace(self, positive=int(second <= first or np.isclose(first, second, 1e-6)))

    def index(self, label: Label) -> int:
        """The position of a class, given as itself or as text."""
        index = self.vocabulary.find_value(str(label))
        if index is None:
            raise InputError(
                f"{quoted(label)} is not a class of {quoted(self.name)}. "
                f"The classes are {listed(self.classes)}."
            )
        return index
