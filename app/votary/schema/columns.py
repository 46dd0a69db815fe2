"""The kinds of column that a model reads."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal, TypeAlias


@dataclass(frozen=True, kw_only=True)
class NumericColumn:
    name: str
    low: float
    high: float
    typical: float  # The training median.
    type: Literal["numeric"] = "numeric"

    def show(self, value: float) -> float | int:
        """The cell that a user would send for a value."""
        return int(value) if value.is_integer() and abs(value) < 2**53 else value


@dataclass(frozen=True, kw_only=True)
class CategoricalColumn:
    name: str
    categories: tuple[str, ...]  # Sorted.
    typical: float  # The index of the commonest category.
    type: Literal["categorical"] = "categorical"

    def show(self, value: float) -> str:
        return self.categories[int(value)]


@dataclass(frozen=True, kw_only=True)
class DateColumn:
    name: str
    low: float
    high: float
    typical: float
    type: Literal["date"] = "date"

    def show(self, value: float) -> str:
        moment = datetime(1970, 1, 1) + timedelta(seconds=round(value * 86400))
        return moment.isoformat().removesuffix("T00:00:00")


Column: TypeAlias = NumericColumn | CategoricalColumn | DateColumn
