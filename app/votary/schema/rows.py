"""Reads rows decoded from JSON, or passed in Python, into values."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import nan
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from votary.errors import MAX_FAULTS, InputError, Notice, listed, quoted
from votary.schema.columns import Column
from votary.schema.columns.text import Fingerprint
from votary.schema.nesting import Nesting
from votary.schema.notices import LazyWarning, WarningCollector, refused_if_strict
from votary.schema.spelling import CellError, Vocabulary
from votary.schema.values import Values

ABSENT: Any = object()

_ABSENT_COLUMN = LazyWarning(
    "absent_optional_column", lambda: "The column is absent, so it counts as missing."
)
_UNKNOWN_COLUMN = LazyWarning(
    "unknown_column", lambda: "The model has no such column, so it is ignored."
)


@dataclass(slots=True)
class Rows:
    values: Values
    warnings: list[Notice]
    # For a server's records: the rows as objects or arrays, and the ids that the caller gave them.
    sent: Callable[[], Iterable[Any]] = tuple
    ids: list[Any] | None = None
    spelled: list[str] | None = None  # Each row as JSON, once the recorder has found room for it.

    def check_strictly(self) -> None:
        if refused := refused_if_strict(self.warnings):
            raise InputError.from_notices(refused)


class ColumnMapping(NamedTuple):
    """How the keys of a row, or the header of a table, line up with a model's columns."""

    keys: list[Any]  # One for each of the model's columns; ABSENT where there is none.
    unknown: list[str]
    faults: list[Notice]
    absent: list[str]  # The optional columns that have no key.

    def warn(self, warnings: WarningCollector, row: int, rows: int = 1) -> None:
        for name in self.unknown:
            warnings.add(row, name, "", _UNKNOWN_COLUMN, rows)
        for name in self.absent:
            warnings.add(row, name, "", _ABSENT_COLUMN, rows)


class RowReader:
    """The tables that make reading quick, built once for a schema."""

    def __init__(self, columns: Sequence[Column], accepted: Sequence[str]) -> None:
        self._columns = columns
        self._names = [column.name for column in columns]
        self.required = [column.name for column in columns if not column.optional]
        self._vocabulary = Vocabulary([*self._names, *accepted])
        self.nesting = Nesting([*self._names, *accepted])
        self._pick = _picker(self._names)
        self._shortcuts = [(*column.shortcuts(), column) for column in columns]
        # (2, columns) The lowest and the highest number that stands for itself.
        self.bounds = np.array([[one[side] for one in self._shortcuts] for side in (0, 1)], float)

    def read(self, rows: Sequence[object]) -> Rows:
        if len(rows) == 0:
            raise InputError("There are no rows. Send at least one.")
        width, pick, shortcuts = len(self._columns), self._pick, self._shortcuts
        values: list[float] = []
        append = values.append
        slow_path = None  # Made at the first unusual row or cell, as most requests have none.
        for index, row in enumerate(rows):
            cells: Sequence[Any] | None = None
            if type(row) is dict and len(row) == width:
                try:  # noqa: SIM105 (contextlib.suppress would cost as much as five cells)
                    cells = pick(row)
                except KeyError:
                    pass
            elif type(row) is list and len(row) == width:
                cells = row
            if cells is None:
                slow_path = slow_path or _SlowPathReader(self)
                if (cells := slow_path.cells(index, row)) is None:
                    continue
            cell: Any
            for cell, (low, high, known, column) in zip(cells, shortcuts):  # noqa: B905 (slower)
                kind = type(cell)
                if (kind is float or kind is int) and low <= cell <= high:
                    append(cell)
                elif kind is str and cell in known:
                    append(known[cell])
                elif cell is None:
                    append(nan)
                else:
                    slow_path = slow_path or _SlowPathReader(self)
                    append(slow_path.value(index, column, cell))
        numbers = np.fromiter(values, np.float64, len(values))
        if slow_path is None:
            return Rows(Values(numbers.reshape(-1, width), {}), [])
        warnings = slow_path.finish()
        return Rows(Values(numbers.reshape(-1, width), slow_path.texts), warnings)

    def layout(self, keys: Iterable[Any]) -> ColumnMapping:
        found: dict[int, Any] = {}
        unknown, faults = [], []
        for key in keys:
            position = self._vocabulary.find(str(key))
            if position is None:
                unknown.append(str(key)[:200].encode(errors="backslashreplace").decode())
            elif position in found and position < len(self._names):
                message = f"It is given twice, as {quoted(found[position])} and {quoted(key)}."
                faults.append(Notice(None, self._names[position], message, "repeated_column"))
            else:
                found[position] = key
        absent = [name for position, name in enumerate(self._names) if position not in found]
        if lacking := [name for name in absent if name in self.required]:
            unknown_ones = f" It does not know {listed(unknown, most=5)}." if unknown else ""
            message = (
                f"The column is absent. The model needs {listed(self.required)}.{unknown_ones} "
                "Send null or a blank for a missing value."
            )
            faults += [
                Notice(None, name, message, "absent_column") for name in lacking[:MAX_FAULTS]
            ]
        found_keys = [found.get(place, ABSENT) for place in range(self.width)]
        return ColumnMapping(found_keys, unknown, faults, absent)

    def names_for(self, width: int) -> list[str] | None:
        """The columns of a row that has no names: all of them, or all but the optional ones."""
        return self._names[:width] if width in (self.width, len(self.required)) else None

    def describe_width(self, width: int) -> str:
        return f"Expected {len(self._names)} values ({listed(self._names)}), but got {width}."

    @property
    def width(self) -> int:
        return len(self._names)


class _SlowPathReader:
    """Reads the unusual rows and cells of one request, and gathers what is wrong with them."""

    def __init__(self, reader: RowReader) -> None:
        self._reader = reader
        self._layouts: dict[tuple[object, ...], ColumnMapping] = {}
        self._warnings = WarningCollector()
        self._faults: list[Notice] = []
        self.texts: dict[float, str] = {}

    def cells(self, index: int, row: object) -> Sequence[object] | None:
        if isinstance(row, Mapping):
            return self._keyed_cells(index, row)
        if isinstance(row, np.ndarray):
            row = row.tolist()
        if not isinstance(row, list | tuple):
            message = "A row must be an object keyed by column name, or an array of values."
            self._fault(Notice(index, None, message, "bad_row"))
        elif len(row) == self._reader.width:
            return row
        elif names := self._reader.names_for(len(row)):
            return self._keyed_cells(index, dict(zip(names, row, strict=True)))
        else:
            self._fault(Notice(index, None, self._reader.describe_width(len(row)), "bad_row"))
        return None

    def value(self, index: int, column: Column, cell: object) -> float:
        try:
            value, warning = column.read(cell)
        except CellError as error:
            self._fault(error.at(index, column.name))
            return nan
        if warning:
            self._warnings.add(index, column.name, str(cell), warning)
        if type(value) is Fingerprint:
            self.texts[float(value)] = value.text
        return value

    def finish(self) -> list[Notice]:
        if self._faults:
            raise InputError.from_notices(self._faults)
        return self._warnings.notices()

    def _keyed_cells(self, index: int, row: Mapping[object, object]) -> list[object] | None:
        layout = self._layout(row)
        if (layout.absent or layout.unknown) and self._reader.nesting:
            layout = self._layout(row := self._reader.nesting.flatten(row))
        for fault in layout.faults:
            self._fault(replace(fault, row=index))
        layout.warn(self._warnings, index)
        return None if layout.faults else [None if k is ABSENT else row[k] for k in layout.keys]

    def _layout(self, row: Mapping[object, object]) -> ColumnMapping:
        keys = tuple(row)
        layout = self._layouts.get(keys)
        if layout is None:
            layout = self._layouts[keys] = self._reader.layout(keys)
        return layout

    def _fault(self, fault: Notice) -> None:
        if len(self._faults) == MAX_FAULTS:
            rest = f" There are at least {MAX_FAULTS} more."
            raise InputError(self._faults[0], self._faults, rest)
        self._faults.append(fault)


def _picker(names: Sequence[str]) -> Callable[[Any], Sequence[object]]:
    if len(names) > 1:
        return itemgetter(*names)
    return lambda row: [row[name] for name in names]
