"""What every kind of column offers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import inf
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from votary.schema.notices import LazyWarning
from votary.schema.values import Text
from votary.support.arrays import Floats
from votary.support.text import rounded_within

FAR_RANGE_WIDTHS = 5  # How far outside the training range a value lies before it draws a warning.
MANY_CATEGORIES = 1_000  # A column with more is nearly an identifier.


class Shortcuts(NamedTuple):
    """The cells of a column whose values are known without calling `Column.read`."""

    # The range of the numbers that stand for themselves. It is empty if `low` is above `high`.
    low: float
    high: float
    known: dict[str, float]  # The values of texts.


@dataclass(frozen=True, kw_only=True)
class Column(ABC):
    """One of a model's inputs. It reads a cell as a value, and shows a value as a cell."""

    name: str
    typical: float  # The median value, or the commonest category's.
    missing: tuple[str, ...] = ()  # Folded words that training took for gaps, besides the usual.
    # Whether a row may lack the column. Training never sets this, but a stored version may hold it.
    optional: bool = False

    type: ClassVar[str]
    json_type: ClassVar[str] = "string"

    @abstractmethod
    def read(self, cell: object) -> tuple[float, LazyWarning | None]:
        """Return a cell's value and any warning about the cell, or raise `CellError`.

        This is the one definition of what a cell means. Fast paths send all but obvious cells here.
        """

    @abstractmethod
    def show(self, value: float) -> Any:
        """Return the cell that a user would send for a value."""

    @property
    def levels(self) -> int:
        """The number of categories that the values are indices of; 0 if there are none."""
        return 0

    @property
    def has_many_categories(self) -> bool:
        """Whether the column has so many categories that indicators of a few would say little."""
        return self.levels > MANY_CATEGORIES

    @property
    def takes_gaps(self) -> bool:
        """Whether a cell may be missing. If not, `read` refuses None."""
        return True

    @property
    def hides_rare(self) -> bool:
        """Whether a rare value of this column may be personal, and so is never shown."""
        return False

    @property
    def masked(self) -> Self:
        """The column for a page or a message, with any value that may be private disguised."""
        return self

    def knowing_common(self, values: Floats) -> Self:
        """Return the column once it knows which values are common, from these if it did not."""
        return self

    def example_cell(self) -> Any:
        """Return a typical cell that anyone may see."""
        return self.as_sent(float(self.typical))

    def as_sent(self, value: float) -> Any:
        """Return a cell that is read as a value, even if the plain one would be in doubt."""
        return self.show(value)

    def shortcuts(self) -> Shortcuts:
        """Return the cells that a fast path may read by itself."""
        return Shortcuts(inf, -inf, {})

    def measure(self, values: Floats, texts: Mapping[float, Text]) -> Floats:
        """Return the number that drift is judged on for each value; NaN where there is none."""
        return values

    def say_beyond(self, side: str, measure: float) -> str:
        """Return words for the cells whose measure is "above" or "below" a number."""
        return f"values are {side} {self.show(measure)}"

    def cut_between(self, below: float, above: float) -> float:
        """Return a threshold that parts two values, and reads well."""
        middle = below / 2 + above / 2
        rounded = rounded_within(middle, (above - below) / 100)
        return rounded if below < rounded < above else below

    def describe(self) -> dict[str, Any]:
        """Return the column's entry in the description of a model."""
        description = {"name": self.name, "type": self.type, "typical": self.example_cell()}
        if self.optional:
            description["optional"] = True
        return description

    def json_schema(self) -> dict[str, Any]:
        """Return the JSON Schema of a cell."""
        return {"type": [self.json_type, "null"]}


@dataclass(frozen=True, kw_only=True)
class OrderedColumn(Column):
    """A column whose values have an order, and so a range."""

    low: float = -inf
    high: float = inf
    typical: float = 0

    def fitted(self, known: Floats) -> Self:
        """Return the column with the range and the median of training's values, gaps aside."""
        return replace(
            self, low=float(known.min()), high=float(known.max()), typical=self._median(known)
        )

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"low": self.show(self.low), "high": self.show(self.high)}

    def _median(self, known: Floats) -> float:
        return float(np.median(known))
