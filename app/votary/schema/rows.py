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
from votary.schema.spelling import CellError, Names, Vocabulary
from votary.schema.values import Text, Values

ABSENT: Any = object()  # Stands for the key of a column that a row lacks.
_MAX_SHOWN_KEY = 200  # Characters.

_ABSENT_COLUMN = LazyWarning(
    "absent_optional_column", lambda: "The column is absent, so it counts as missing."
)
_UNKNOWN_COLUMN = LazyWarning(
    "unknown_column", lambda: "The model has no such column, so it is ignored."
)


@dataclass(slots=True)
class Rows:
    """Rows that were read without a fault, and the warnings that they drew."""

    values: Values
    warnings: list[Notice]
    # For a server's records: the rows as objects or arrays, and the ids that the caller gave them.
    sent: Callable[[], Iterable[Any]] = tuple
    plain_json: bytes | None = None  # The body, if `PlainJsonReader` has read the rows.
    ids: list[Any] | None = None
    has_made_up_ids: bool = False
    spelled: list[str] | None = None  # Each row as a JSON object, or as an array under `header`.
    header: tuple[str, ...] = ()
    explanations: list[dict[str, Any]] | None = None  # The reasons that the answer gave.

    def check_strictly(self) -> None:
        """Raise `InputError` if any warning is of a kind that fails a strict request."""
        refused = refused_if_strict(self.warnings)
        if refused:
            raise InputError.from_notices(refused)


class ColumnMapping(NamedTuple):
    """How the keys of a row, or the header of a table, line up with a model's columns."""

    keys: list[Any]  # One for each of the model's columns; ABSENT where there is none.
    unknown: list[str]
    faults: list[Notice]
    absent: list[str]  # The columns that have no key. With no faults, all are optional.

    def warn(self, warnings: WarningCollector, row: int, rows: int = 1) -> None:
        """Warn of the unknown and the absent columns, for `rows` rows that start at `row`."""
        for name in self.unknown:
            warnings.add(row, name, "", _UNKNOWN_COLUMN, rows)
        for name in self.absent:
            warnings.add(row, name, "", _ABSENT_COLUMN, rows)


class RowReader:
    """Reads rows for one schema, with lookup tables that are built once."""

    def __init__(self, columns: Sequence[Column], accepted: Sequence[str]) -> None:
        """`accepted` names the other columns that a row may carry without a warning."""
        self._columns = columns
        self._names = [column.name for column in columns]
        self.required = [column.name for column in columns if not column.optional]
        self._optional_positions = [at for at, column in enumerate(columns) if column.optional]
        self._vocabulary = Vocabulary([*self._names, *accepted])
        self._loose_names = Names([*self._names, *accepted])
        self.nesting = Nesting([*self._names, *accepted])
        self._pick = _picker(self._names)
        # Flat tuples, because they are the quickest to unpack for each cell.
        self._shortcuts = [(*column.shortcuts(), column) for column in columns]
        lows = [low for low, _, _, _ in self._shortcuts]
        highs = [high for _, high, _, _ in self._shortcuts]
        # (2, columns) The lowest and the highest number that stands for itself.
        self.bounds = np.array([lows, highs], float)

    @property
    def width(self) -> int:
        """The number of the model's columns."""
        return len(self._names)

    def read(self, rows: Sequence[object]) -> Rows:
        """Read rows, or raise an `InputError` that lists their faults.

        This is one long loop because a call for each cell would cost more than reading the cell.
        """
        if len(rows) == 0:
            raise InputError("There are no rows. Send at least one.")
        width = len(self._columns)
        pick = self._pick
        shortcuts = self._shortcuts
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
                cells = slow_path.cells(index, row)
                if cells is None:
                    continue

            cell: Any
            for cell, (low, high, known, column) in zip(cells, shortcuts):  # noqa: B905 (slower)
                kind = type(cell)
                if (kind is float or kind is int) and low <= cell <= high:
                    append(cell)
                elif kind is str and cell in known:
                    append(known[cell])
                elif cell is None and column.takes_gaps:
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
        """Line up the keys of a row, or the names in a header, with the model's columns."""
        key_at: dict[int, Any] = {}  # By position among the columns and then the accepted names.
        unknown = []
        faults = []
        for key, position in self._positions(list(keys)):
            if position is None:
                unknown.append(_shown_key(key))
            elif position in key_at and position < self.width:
                message = f"It is given twice, as {quoted(key_at[position])} and {quoted(key)}."
                faults.append(Notice(None, self._names[position], message, "repeated_column"))
            else:
                key_at[position] = key
        absent = [name for position, name in enumerate(self._names) if position not in key_at]
        faults += self._absence_faults(absent, unknown)
        ordered_keys = [key_at.get(position, ABSENT) for position in range(self.width)]
        return ColumnMapping(ordered_keys, unknown, faults, absent)

    def _positions(self, keys: list[Any]) -> Iterable[tuple[Any, int | None]]:
        """Return each key's position. A loose match counts only for a name that has no other."""
        positions = [self._vocabulary.find(str(key)) for key in keys]
        if None in positions:
            closed = {*positions, *self._optional_positions}
            for place, key in enumerate(keys):
                if positions[place] is None:
                    loose = self._loose_names.find(str(key))
                    positions[place] = None if loose in closed else loose
        return zip(keys, positions, strict=True)

    def names_for(self, width: int) -> list[str] | None:
        """Return the columns of a row that has no names, or None if its width is wrong.

        Such a row holds all the columns, or all but the optional ones, which come last.
        """
        if width in (self.width, len(self.required)):
            return self._names[:width]
        return None

    def describe_width(self, width: int) -> str:
        """Return the message for a row of the wrong width."""
        return f"Expected {self.width} values ({listed(self._names)}), but got {width}."

    def _absence_fault(self, name: str, statement: str) -> Notice:
        """Return the fault for an absent column, which says what to send in its place."""
        advice = "Send null or a blank for a missing value."
        if not self._columns[self._names.index(name)].takes_gaps:
            advice = "It is the exposure, so send a number above 0, or 1 to get the rate."
        return Notice(None, name, f"{statement} {advice}", "absent_column")

    def _absence_faults(self, absent: list[str], unknown: list[str]) -> list[Notice]:
        """Return a fault for each of the first few absent columns that are required."""
        lacking = [name for name in absent if name in self.required]
        if not lacking:
            return []
        message = f"The column is absent. The model needs {listed(self.required)}."
        if unknown:
            message += f" It does not know {listed(unknown, most=5)}."
        return [self._absence_fault(name, message) for name in lacking[:MAX_FAULTS]]


class _SlowPathReader:
    """Reads the unusual rows and cells of one request, and gathers what is wrong with them."""

    def __init__(self, reader: RowReader) -> None:
        self._reader = reader
        self._layouts: dict[tuple[object, ...], ColumnMapping] = {}  # By a row's keys.
        self._warnings = WarningCollector()
        self._faults: list[Notice] = []
        self.texts: dict[float, Text] = {}  # By fingerprint.

    def cells(self, index: int, row: object) -> Sequence[object] | None:
        """Return a row's cells in the model's order, or record a fault and return None."""
        if isinstance(row, Mapping):
            return self._keyed_cells(index, row)
        if isinstance(row, np.ndarray):
            row = row.tolist()
        if not isinstance(row, list | tuple):
            message = "A row must be an object keyed by column name, or an array of values."
            self._add_fault(Notice(index, None, message, "bad_row"))
            return None
        if len(row) == self._reader.width:
            return row
        names = self._reader.names_for(len(row))
        if names:
            return self._keyed_cells(index, dict(zip(names, row, strict=True)))
        self._add_fault(Notice(index, None, self._reader.describe_width(len(row)), "bad_row"))
        return None

    def value(self, index: int, column: Column, cell: object) -> float:
        """Return a cell's value, and record any fault or warning about the cell."""
        try:
            value, warning = column.read(cell)
        except CellError as error:
            self._add_fault(error.at(index, column.name))
            return nan
        if warning:
            self._warnings.add(index, column.name, str(cell), warning)
        if type(value) is Fingerprint:
            self.texts[float(value)] = value.text
        return value

    def finish(self) -> list[Notice]:
        """Return the warnings, or raise `InputError` if there was any fault."""
        if self._faults:
            raise InputError.from_notices(self._faults)
        return self._warnings.notices()

    def _keyed_cells(self, index: int, row: Mapping[object, object]) -> list[object] | None:
        layout = self._layout(row)
        if (layout.absent or layout.unknown) and self._reader.nesting:
            row = self._reader.nesting.flatten(row)
            layout = self._layout(row)
        for fault in layout.faults:
            self._add_fault(replace(fault, row=index))
        layout.warn(self._warnings, index)
        if layout.faults:
            return None
        return [None if key is ABSENT else row[key] for key in layout.keys]

    def _layout(self, row: Mapping[object, object]) -> ColumnMapping:
        keys = tuple(row)
        layout = self._layouts.get(keys)
        if layout is None:
            layout = self._reader.layout(keys)
            self._layouts[keys] = layout
        return layout

    def _add_fault(self, fault: Notice) -> None:
        """Record a fault, or stop reading if there are already as many as an error lists."""
        if len(self._faults) == MAX_FAULTS:
            ending = f" There are at least {MAX_FAULTS} more."
            raise InputError(self._faults[0], self._faults, ending)
        self._faults.append(fault)


def _picker(names: Sequence[str]) -> Callable[[Any], Sequence[object]]:
    """Return a function that takes the named cells from a row, in order."""
    if len(names) > 1:  # With one name, `itemgetter` would return the bare cell.
        return itemgetter(*names)
    return lambda row: [row[name] for name in names]


def _shown_key(key: object) -> str:
    """Return an unknown key cut short, and with any lone surrogate escaped for JSON."""
    return str(key)[:_MAX_SHOWN_KEY].encode(errors="backslashreplace").decode()
