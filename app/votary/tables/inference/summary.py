"""The account of how a table was read, which `inspect` and `train` show."""

from dataclasses import asdict, dataclass
from typing import Any, Literal, TypeAlias

ColumnType: TypeAlias = Literal["numeric", "categorical", "date", "identifier", "text", "constant"]


@dataclass(frozen=True)
class ColumnSummary:
    name: str
    type: ColumnType
    missing: int
    note: str = ""


@dataclass(frozen=True)
class ReadSummary:
    rows: int
    columns: list[ColumnSummary]  # Every column of the table, the target and those left out too.
    notes: list[str]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)
