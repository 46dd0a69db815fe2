"""The result of ranking a table's columns, as data that needs no Numba to import."""

from dataclasses import dataclass, field

from votary.impurity.options import Criterion, Unit
from votary.schema import Task


@dataclass(frozen=True)
class Branch:
    """The rows that a split sends one way."""

    condition: str
    n: int
    impurity: float
    distribution: dict[str, int] | None  # Rows of each class that is present.


@dataclass(frozen=True)
class Feature:
    """A column's best split. Fields that don't apply are null."""

    name: str
    gain: float
    gain_ratio: float | None
    symmetrical_uncertainty: float | None
    threshold: float | str | None  # Text for a date.
    left: list[str] | None  # One side of a binary split of categories.
    branches: list[Branch] = field(default_factory=list)  # The missing cells' branch is last.


@dataclass(frozen=True)
class LeftOut:
    """A column that was not searched, and why."""

    name: str
    type: str
    reason: str


@dataclass(frozen=True)
class Ranking:
    """The columns that tell most about the target, best first."""

    target: str
    task: Task
    criterion: Criterion
    unit: Unit | None
    n: int
    impurity: float
    features: list[Feature]
    left_out: list[LeftOut]
    notes: list[str]  # How the table was read.
