"""What a model needs to know of a table, and the form in which that is stored."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property
from typing import Any

from votary.schema.columns import KINDS, Column
from votary.schema.plain_json import PlainJsonReader
from votary.schema.rows import RowReader, Rows
from votary.schema.spelling import find_column
from votary.schema.target import Target
from votary.schema.values import Values
from votary.support.arrays import Floats


@dataclass(frozen=True)
class Schema:
    """A model's columns and its target."""

    columns: tuple[Column, ...]
    target: Target
    left_out: tuple[str, ...] = ()  # Columns of the training table that a row may still carry.
    weight: str | None = None  # The left-out column that holds the rows' weights.
    # Columns whose rise never lowers, or never raises, the value or the positive class's chance.
    increasing: tuple[str, ...] = ()
    decreasing: tuple[str, ...] = ()
    group: str | None = None  # The column whose rows of one value count as one piece of evidence.

    @cached_property
    def reader(self) -> RowReader:
        """The reader of rows that are Python objects."""
        return RowReader(self.columns, accepted=(self.target.name, *self.left_out))

    @property
    def is_constrained(self) -> bool:
        """Whether any column may move the answer in only one direction."""
        return bool(self.increasing or self.decreasing)

    @property
    def exposure_place(self) -> int | None:
        """The position of the exposure, which members do not learn from, if there is one."""
        if self.target.exposure is None:
            return None
        return [column.name for column in self.columns].index(self.target.exposure)

    def exposures(self, values: Values) -> Floats | None:
        """Return some rows' exposures, if the target has one."""
        place = self.exposure_place
        return None if place is None else values.numbers[:, place].copy()

    @cached_property
    def plain_json(self) -> PlainJsonReader:
        """The quick reader of ordinary JSON requests."""
        return PlainJsonReader(self.columns)

    def read_rows(self, rows: Sequence[object]) -> Rows:
        """Read rows, each a mapping by column name or a sequence in the order of `columns`."""
        return self.reader.read(rows)

    def expecting(self, names: Sequence[str]) -> "Schema":
        """Return a schema whose rows may also carry these columns, unknown to training or not."""
        new_names = self.reader.layout(names).unknown
        return replace(self, left_out=(*self.left_out, *new_names))

    def reordered(self, order: Iterable[int]) -> "Schema":
        """Return the schema with its columns taken from these places."""
        return replace(self, columns=tuple(self.columns[place] for place in order))

    def index(self, name: str) -> int:
        """Return the position of a column, however the user spells its name."""
        return find_column(name, [column.name for column in self.columns])

    def example(self) -> dict[str, float | int | str | None]:
        """Return a typical row, as a user would send it."""
        return {column.name: column.example_cell() for column in self.columns}

    def to_json(self) -> dict[str, Any]:
        """Return the stored form. Its keys are the fields' names, so a field is never renamed."""
        return {
            "columns": [_write_column(column) for column in self.columns],
            "target": _with_lists(asdict(self.target)),
            "left_out": list(self.left_out),
            "weight": self.weight,
            "increasing": list(self.increasing),
            "decreasing": list(self.decreasing),
            "group": self.group,
        }

    @classmethod
    def from_json(cls, document: Mapping[str, Any]) -> "Schema":
        """Read the stored form. An older version may lack the weight, constraints and group."""
        return cls(
            columns=tuple(_read_column(entry) for entry in document["columns"]),
            target=Target(**_with_tuples(document["target"])),
            left_out=tuple(document["left_out"]),
            weight=document.get("weight"),
            increasing=tuple(document.get("increasing", ())),
            decreasing=tuple(document.get("decreasing", ())),
            group=document.get("group"),
        )

    def __getstate__(self) -> dict[str, object]:
        """Leave the readers behind when a schema travels to a worker."""
        return {field.name: getattr(self, field.name) for field in fields(self)}


def _write_column(column: Column) -> dict[str, Any]:
    return {"type": column.type, **_with_lists(asdict(column))}


def _read_column(entry: Mapping[str, Any]) -> Column:
    stored = _with_tuples(entry)
    kind = KINDS[stored.pop("type")]
    return kind(**stored)


def _with_lists(entry: Mapping[str, Any]) -> dict[str, Any]:
    return {key: list(value) if isinstance(value, tuple) else value for key, value in entry.items()}


def _with_tuples(entry: Mapping[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in entry.items()}
