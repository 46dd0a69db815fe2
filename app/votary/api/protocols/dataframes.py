"""The JSON forms of MLflow's protocol, as pandas and R write them."""

from contextlib import suppress
from datetime import timedelta
from functools import lru_cache
from typing import Any

from votary.api.blocks import read_in_blocks
from votary.api.bodies import Body
from votary.api.protocols.adapter import field, read_columns
from votary.errors import InputError, Notice, listed
from votary.schema import Column, DateColumn, NumericColumn, Rows, Schema
from votary.schema.dates import EPOCH
from votary.schema.rows import ABSENT
from votary.schema.spelling import as_text

FORMS = ("dataframe_split", "dataframe_records", "instances", "inputs")

_CACHED_LAYOUTS = 1024  # Different sets of keys among one request's records.
_MS_PER_DAY = 86_400_000
_FEWEST_MS_PER_SECOND = 100  # A duration may be a tenth of training's shortest, but hardly less.
_SURELY_MILLISECONDS = 1e11  # In seconds that would be the year 5138.
_COMPACT_DATES = range(19_000_101, 21_000_101)  # Such as 20240131.


def read_document(document: dict[str, Any], schema: Schema, body: Body) -> Rows:
    """Read the rows of a JSON body, in whichever of the `FORMS` it holds them."""
    forms = [key for key in document if key in FORMS]
    if len(forms) != 1:
        raise InputError(
            f"The body needs exactly one of {listed(FORMS)}, and may have 'params'. "
            f"It has {listed(document, 5)}."
        )
    [form] = forms
    if form == "dataframe_split":
        return _read_split(document[form], schema, body)
    if form != "dataframe_records" and type(document[form]) is dict:
        return _read_lists(document[form], schema, body)
    return read_records(field(document, form, list, "the body"), schema, body)


def read_records(rows: list[Any], schema: Schema, body: Body) -> Rows:
    """Read rows that are objects or arrays. pandas writes a gap as NaN, and R omits its key."""
    body.check_rows(len(rows), len(schema.columns))
    time_columns = [
        (place, column) for place, column in enumerate(schema.columns) if _holds_times(column)
    ]
    absent_from_all = set(schema.reader.required)  # Shrinks as the records are read.
    unknown_keys: dict[str, None] = {}  # Used as a set that keeps its order.

    @lru_cache(maxsize=_CACHED_LAYOUTS)
    def match_keys(keys: tuple[str, ...]) -> tuple[list[Any], dict[str, None]]:
        """Return the key of each of the model's columns, and the gaps that such a record needs."""
        layout = schema.reader.layout(keys)
        gaps: dict[str, None] = {}
        for column, key in zip(schema.columns, layout.keys, strict=True):
            outer_key = column.name.partition(".")[0]  # The column may be in a nested object.
            if key is ABSENT and not column.optional and outer_key not in keys:
                gaps[column.name] = None
        absent_from_all.intersection_update(gaps)
        unknown_keys.update(dict.fromkeys(layout.unknown))
        return layout.keys, gaps

    def convert(row: Any) -> Any:
        """Write a row's gaps and times as the schema reads them. Only NaN differs from itself."""
        if type(row) is dict:
            column_keys, gaps = match_keys(tuple(row))
            row = {key: None if cell != cell else cell for key, cell in row.items()}
            row.update(gaps)
            for place, column in time_columns:
                key = column_keys[place]
                if key is not ABSENT:
                    row[key] = _as_time(row[key], column)
        elif type(row) is list:
            absent_from_all.clear()  # An array has a cell for every column.
            row = [None if cell != cell else cell for cell in row]
            for place, column in time_columns:
                if place < len(row):
                    row[place] = _as_time(row[place], column)
        return row

    def converted_rows(block: slice) -> list[Any]:
        return [convert(row) for row in rows[block]]

    result = read_in_blocks(schema, len(rows), converted_rows)
    if absent_from_all:
        absent = [name for name in schema.reader.required if name in absent_from_all]
        raise _absent_from_every_record(absent, list(unknown_keys))
    return result


def _absent_from_every_record(absent: list[str], unknown: list[str]) -> InputError:
    """Make the error for keys that no record has: they were probably dropped or renamed."""
    message = "The column is absent from every record. Send null for a missing value."
    if unknown:
        message += f" The model does not know {listed(unknown, 5)}."
    notices = [Notice(None, name, message, "absent_column") for name in absent]
    return InputError.from_notices(notices)


def _read_split(frame: Any, schema: Schema, body: Body) -> Rows:
    """Read pandas' "split" form: a list of rows and, apart from it, the columns' names."""
    rows = field(frame, "data", list, "'dataframe_split'")
    names = field(frame, "columns", list, "'dataframe_split'", required=False)
    if names is None:
        return read_records(rows, schema, body)
    body.check_rows(len(rows), len(schema.columns))
    for index, row in enumerate(rows):
        if type(row) is not list or len(row) != len(names):
            raise InputError(f"Row {index} must be a list of {len(names)} values, as 'columns' is.")

    def get_cells(place: int, block: slice) -> list[Any]:
        return [row[place] for row in rows[block]]

    return read_columns(schema, list(map(str, names)), len(rows), get_cells, _with_times)


def _read_lists(lists: dict[str, Any], schema: Schema, body: Body) -> Rows:
    """Read an object that has a list for each column or, for one row, a single value."""
    columns = [cells if type(cells) is list else [cells] for cells in lists.values()]
    lengths = sorted({len(cells) for cells in columns})
    if len(lengths) > 1:
        raise InputError(f"The columns must have one length, but have {listed(lengths, 5)}.")
    count = max(lengths, default=0)
    body.check_rows(count, len(schema.columns))

    def get_cells(place: int, block: slice) -> list[Any]:
        return columns[place][block]

    return read_columns(schema, list(lists), count, get_cells, _with_times)


def example_record(schema: Schema) -> dict[str, Any]:
    """Return a typical row, in which any duration has its unit."""
    record = schema.example()
    for column in schema.columns:
        if isinstance(column, NumericColumn) and column.duration:
            record[column.name] = as_text(timedelta(seconds=column.typical))
    return record


def _holds_times(column: Column) -> bool:
    """Return whether a column holds dates or durations, which pandas writes as milliseconds."""
    if isinstance(column, DateColumn):
        return not column.time_only
    return isinstance(column, NumericColumn) and column.duration is not None


def _with_times(cells: list[Any], column: Column) -> list[Any]:
    if not _holds_times(column):
        return cells
    return [_as_time(cell, column) for cell in cells]


def _as_time(cell: Any, column: Column) -> Any:
    """Convert a date that is in milliseconds, and refuse a duration that may be."""
    if isinstance(column, DateColumn):
        return _as_date(cell, column)
    # pandas writes a duration in milliseconds, and this protocol has no place for a warning.
    is_number = type(cell) in (int, float)
    if isinstance(column, NumericColumn) and is_number and _may_be_milliseconds(cell, column):
        message = (
            f"{cell} may be milliseconds or seconds. Write it like 90s, or give pandas "
            "date_format='iso'."
        )
        raise InputError.from_notices([Notice(None, column.name, message, "bad_cell")])
    return cell


def _may_be_milliseconds(number: float, column: NumericColumn) -> bool:
    """Return whether a number is too large for seconds, or large enough for milliseconds."""
    if number == 0 or number != number:
        return False
    return number > column.high or abs(number) >= _FEWEST_MS_PER_SECOND * column.low


def _as_date(cell: Any, column: DateColumn) -> Any:
    """Read milliseconds since 1970, which is how pandas writes a date.

    Seconds or days, read so, would all fall near 1970. Such a number is left to be refused,
    unless training saw dates of that time.
    """
    if type(cell) not in (int, float) or _COMPACT_DATES.start <= cell < _COMPACT_DATES.stop:
        return cell
    # The size is tested first, because dividing a huge integer overflows.
    if abs(cell) >= _SURELY_MILLISECONDS or column.low <= cell / _MS_PER_DAY <= column.high:
        with suppress(OverflowError):
            zone = "Z" if column.zoned else ""  # pandas counts a time that has a zone in UTC.
            return (EPOCH + timedelta(milliseconds=cell)).isoformat() + zone
    return cell
