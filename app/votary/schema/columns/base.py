"""What every kind of column offers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import inf
from typing import Any, ClassVar, Self

import numpy as np

from votary.schema.notices import LazyWarning
from votary.support.arrays import Floats

FAR_RANGE_WIDTHS = 5  # How far outside the training range a value lies before it draws a warning.
MANY_CATEGORIES = 1_000  # A column with more is nearly an identifier.


@dataclass(frozen=True, kw_only=True)
class Column(ABC):
    name: str
    typical: float  # The median value, or the commonest category's.
    missing: tuple[str, ...] = ()  # Folded words that training took for gaps, besides the usual.
    # Whether a row may lack the column. Training never sets this, but a stored version may hold it.
    optional: bool = False

    type: ClassVar[str]
    json_type: ClassVar[str] = "string"

    @abstractmethod
    def read(self, cell: object) -> tuple[float, LazyWarning | None]:
        """The one definition of what a cell means. Fast paths send all but obvious cells here."""

    @abstractmethod
    def show(self, value: float) -> Any:
        """The cell that a user would send for a value."""

    @property
    def levels(self) -> int:
        """How many categories the values are indices of; 0 if they are quantities."""
        return 0

    @property
    def has_many_categories(self) -> bool:
        """Whether the column has so many categories that indicators of a few would say little."""
        return self.levels > MANY_CATEGORIES

    def shortcuts(self) -> tuple[float, float, dict[str, float]]:
        """The range of numbers that stand for themselves, and the texts whose values are known."""
        return inf, -inf, {}

    def measure(self, values: Floats, texts: Mapping[float, str]) -> Floats:
        """What is compared to tell whether the column has drifted; NaN where nothing is."""
        return values

    def say_beyond(self, side: str, measure: float) -> str:
        """Words for the cells whose measure is "above" or "below" a number."""
        return f"values are {side} {self.show(measure)}"

    def cut_between(self, below: float, above: float) -> float:
        """A threshold that parts two values, and reads well."""
        middle = below / 2 + above / 2
        tidy = float(f"{middle:.15g}")  # 0.15, where the arithmetic gives 0.15000000000000002.
        return next((point for point in (tidy, middle) if below < point < above), below)

    def describe(self) -> dict[str, Any]:
        return {"name": self.name, "type": self.type, "typical": self.show(self.typical)} | (
            {"optional": True} if self.optional else {}
        )

    def json_schema(self) -> dict[str, Any]:
        return {"type": [self.json_type, "null"]}


@dataclass(frozen=True, kw_only=True)
class OrderedColumn(Column):
    """A column whose values have an order, and so a range."""

    low: float = -inf
    high: float = inf
    typical: float = 0

    def fitted(self, known: Floats) -> Self:
        low, high = float(known.min()), float(known.max())
        return replace(self, low=low, high=high, typical=self._median(known))

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"low": self.show(self.low), "high": self.show(self.high)}

    def _median(self, known: Floats) -> float:
        return float(np.median(known))
