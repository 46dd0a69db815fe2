"""The column that a model predicts."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

Task: TypeAlias = Literal["classification", "regression"]
Label: TypeAlias = bool | int | float | str


@dataclass(frozen=True)
class Target:
    name: str
    task: Task
    classes: tuple[Label, ...] = ()  # Sorted; empty for regression.

    @property
    def outputs(self) -> int:
        """How many numbers a member gives for a row: regression is the case of one."""
        return len(self.classes) or 1
