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

FORMS = ("dataframe_split", "dataframe_records", "instances", "inputs")

_MS_PER_DAY = 86_400_000
_SURELY_MILLISECONDS = 1e11  # In seconds that would be the year 5138.
_COMPACT_DATES = range(19_000_101, 21_000_101)  # Such as 20240131.


def read_document(document: dict[str, Any], schema: Schema, body: Body) -> Rows:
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
    """Rows as objects or arrays. pandas writes a gap as NaN, and R leaves its key out."""
    body.check_rows(len(rows), len(schema.columns))
    times = [(place, one) for place, one in enumerate(schema.columns) if _holds_times(one)]
    lacking_in_all, unknown = set(schema.reader.required), dict[str, None]()

    @lru_cache(maxsize=1024)
    def line_up(keys: tuple[str, ...]) -> tuple[list[Any], dict[str, None]]:
        layout = schema.reader.layout(keys)
        lacking = [
            column.name
            for column, key in zip(schema.columns, layout.keys, strict=True)
            if key is ABSENT and not column.optional and column.name.partition(".")[0] not in keys
        ]
        lacking_in_all.intersection_update(lacking)
        unknown.update(dict.fromkeys(layout.unknown))
        return layout.keys, dict.fromkeys(lacking)

    def mend(row: Any) -> Any:
        if type(row) is dict:
            keys, gaps = line_up(tuple(row))
            row = {key: None if cell != cell else cell for key, cell in row.items()} | gaps
            for place, column in times:
                if keys[place] is not ABSENT:
                    row[keys[place]] = _as_time(row[keys[place]], column)
        elif type(row) is list:
            lacking_in_all.clear()
            row = [None if cell != cell else cell for cell in row]
            for place, column in times:
                if place < len(row):
                    row[place] = _as_time(row[place], column)
        return row

    read = read_in_blocks(schema, len(rows), lambda part: [mend(row) for row in rows[part]])
    if lacking_in_all:
        absent = [name for name in schema.reader.required if name in lacking_in_all]
        raise _absent_from_every_record(absent, list(unknown))
    return read


def _absent_from_every_record(absent: list[str], unknown: list[str]) -> InputError:
    """A key that no record has was probably dropped or renamed, so it is not taken for gaps."""
    message = "The column is absent from every record. Send null for a missing value."
    if unknown:
        message += f" The model does not know {listed(unknown, 5)}."
    notices = [Notice(None, name, message, "absent_column") for name in absent]
    return InputError.from_notices(notices)


def _read_split(frame: Any, schema: Schema, body: Body) -> Rows:
    rows = field(frame, "data", list, "'dataframe_split'")
    names = field(frame, "columns", list, "'dataframe_split'", required=False)
    if names is None:
        return read_records(rows, schema, body)
    body.check_rows(len(rows), len(schema.columns))
    for index, row in enumerate(rows):
        if type(row) is not list or len(row) != len(names):
            raise InputError(f"Row {index} must be a list of {len(names)} values, as 'columns' is.")
    names = list(map(str, names))
    return read_columns(
        schema,
        names,
        len(rows),
        lambda place, part: [row[place] for row in rows[part]],
        _with_times,
    )


def _read_lists(lists: dict[str, Any], schema: Schema, body: Body) -> Rows:
    """A list for each column or, for one row, a single value."""
    columns = [cells if type(cells) is list else [cells] for cells in lists.values()]
    lengths = sorted({len(cells) for cells in columns})
    if len(lengths) > 1:
        raise InputError(f"The columns must have one length, but have {listed(lengths, 5)}.")
    body.check_rows(count := max(lengths, default=0), len(schema.columns))
    return read_columns(
        schema, list(lists), count, lambda place, part: columns[place][part], _with_times
    )


def _holds_times(column: Column) -> bool:
    if isinstance(column, DateColumn):
        return not column.time_only
    return isinstance(column, NumericColumn) and column.duration is not None


def _with_times(cells: list[Any], column: Column) -> list[Any]:
    return [_as_time(cell, column) for cell in cells] if _holds_times(column) else cells


def _as_time(cell: Any, column: Column) -> Any:
    if isinstance(column, DateColumn):
        return _as_date(cell, column)
    # pandas writes a duration in milliseconds, and this protocol has no place for a warning.
    if isinstance(column, NumericColumn) and type(cell) in (int, float) and cell > column.high:
        message = (
            f"{cell} is longer than any duration in training, so it may be milliseconds. Write it "
            "like 90s, or give pandas date_format='iso'."
        )
        raise InputError.from_notices([Notice(None, column.name, message, "bad_cell")])
    return cell


def _as_date(cell: Any, column: DateColumn) -> Any:
    """Read milliseconds since 1970, which is how pandas writes a date.

    Seconds or days, read so, would all fall near 1970. Such a number is left to be refused,
    unless training saw dates of that time.
    """
    if type(cell) not in (int, float) or _COMPACT_DATES.start <= cell < _COMPACT_DATES.stop:
        return cell
    if abs(cell) >= _SURELY_MILLISECONDS or column.low <= cell / _MS_PER_DAY <= column.high:
        with suppress(OverflowError):
            return (EPOCH + timedelta(milliseconds=cell)).isoformat()
    return cell
