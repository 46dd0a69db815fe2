"""What a model needs to know of a table, and the form in which that is stored."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property
from typing import Any

from votary.schema.columns import KINDS, Column
from votary.schema.plain_json import PlainJsonReader
from votary.schema.rows import RowReader, Rows
from votary.schema.spelling import find_column
from votary.schema.target import Target


@dataclass(frozen=True)
class Schema:
    columns: tuple[Column, ...]
    target: Target
    left_out: tuple[str, ...] = ()  # Columns of the training table that a row may still carry.
    weight: str | None = None  # The one among those that holds the rows' weights.
    # Columns whose rise never lowers, or never raises, the value or the positive class's chance.
    increasing: tuple[str, ...] = ()
    decreasing: tuple[str, ...] = ()

    @cached_property
    def reader(self) -> RowReader:
        return RowReader(self.columns, accepted=(self.target.name, *self.left_out))

    @property
    def is_constrained(self) -> bool:
        return bool(self.increasing or self.decreasing)

    @cached_property
    def plain_json(self) -> PlainJsonReader:
        return PlainJsonReader(self.columns)

    def read_rows(self, rows: Sequence[object]) -> Rows:
        """Read rows, each a mapping by column name or a sequence in the order of `columns`."""
        return self.reader.read(rows)

    def expecting(self, names: Sequence[str]) -> "Schema":
        """This schema, but rows may also carry these columns, even if training never met them."""
        return replace(self, left_out=(*self.left_out, *self.reader.layout(names).unknown))

    def index(self, name: str) -> int:
        """The position of a column, however the user spells its name."""
        return find_column(name, [column.name for column in self.columns])

    def example(self) -> dict[str, float | int | str]:
        """A typical row, as a user would send it."""
        return {column.name: column.show(float(column.typical)) for column in self.columns}

    def to_json(self) -> dict[str, Any]:
        """The stored form. Its keys are the fields' names, so a field is never renamed."""
        return {
            "columns": [
                {"type": column.type} | _with_lists(asdict(column)) for column in self.columns
            ],
            "target": _with_lists(asdict(self.target)),
            "left_out": list(self.left_out),
            "weight": self.weight,
            "increasing": list(self.increasing),
            "decreasing": list(self.decreasing),
        }

    @classmethod
    def from_json(cls, document: Mapping[str, Any]) -> "Schema":
        return cls(
            tuple(map(_read_column, document["columns"])),
            Target(**_with_tuples(document["target"])),
            tuple(document["left_out"]),
            document.get("weight"),
            tuple(document.get("increasing", ())),
            tuple(document.get("decreasing", ())),
        )

    def __getstate__(self) -> dict[str, object]:
        """Leave the readers behind when a schema travels to a worker."""
        return {field.name: getattr(self, field.name) for field in fields(self)}


def _read_column(entry: Mapping[str, Any]) -> Column:
    stored = _with_tuples(entry)
    return KINDS[stored.pop("type")](**stored)


def _with_lists(entry: Mapping[str, Any]) -> dict[str, Any]:
    return {key: list(value) if isinstance(value, tuple) else value for key, value in entry.items()}


def _with_tuples(entry: Mapping[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in entry.items()}
