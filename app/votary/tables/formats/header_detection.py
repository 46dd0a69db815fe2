"""Finds the header among the first rows of a sheet or a text file, and tidies what lies below."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise, zip_longest

import polars as pl

from votary.errors import InputError, Notice, counted
from votary.schema import Schema
from votary.schema.dates import parse_date
from votary.schema.numbers import parse_number
from votary.schema.spelling import Vocabulary, is_number_gap
from votary.tables.limits import Limits
from votary.tables.options import ReadOptions
from votary.tables.table import ColumnNames, Table, made_up_name

SAMPLE_ROWS = 100
_MAX_TITLES = 30
PADDING = " \t\ufeff\u00a0\x1a"
_SKIPPED = Notice(None, None, "Repeated headers are skipped.", "skipped_rows")

Row = Sequence[str]


@dataclass
class DetectedHeader:
    cells: list[str]  # The header as written; blanks if there is none.
    skip: int  # How many rows come before the data.
    notes: list[str | Notice] = field(default_factory=list)
    warnings: list[Notice] = field(default_factory=list)
    keeps_blanks: bool = False  # For a model, a blank row is a row of gaps with its own answer.


def detect_header(
    rows: Sequence[Row], options: ReadOptions, schema: Schema | None
) -> DetectedHeader:
    """Look for the header in the first rows of a table. Blank rows may be among them."""
    places = [place for place, row in enumerate(above_footnotes(rows)) if _filled(row)]
    if not places:
        raise InputError("The table is empty.")
    rows = [rows[place] for place in places]
    Limits().check_shape(0, max(_extent(row) for row in rows))
    named = _row_of_names(rows, schema) if schema and options.header is not False else None
    start = _first_row(rows, places) if named is None else named
    notes = [f"Skipped {counted(start, 'title row')} at the top."] if start else []
    has_header = options.header
    if has_header is None:
        expected = not (schema and _trained_without_header(schema))
        has_header = named is not None or (expected and _is_header(rows[start], rows[start + 1 :]))
    if has_header:
        return DetectedHeader(
            list(rows[start]), places[start] + 1, notes, keeps_blanks=bool(schema)
        )

    if schema:  # A line as wide as the table is a row, however few of its cells are filled.
        width = usual_width(rows[start:])
        start = next((place for place in range(start) if len(rows[place]) == width), start)
        notes = [f"Skipped {counted(start, 'title row')} at the top."] if start else []
    skip = 0 if schema and not start else places[start]
    detected = DetectedHeader(
        [""] * usual_width(rows[start:]), skip, notes, keeps_blanks=bool(schema)
    )
    if schema and (names := schema.reader.names_for(len(detected.cells))):
        detected.cells = names
        message = "There is no header, so the columns are taken in the model's order."
        if options.header is None and not _trained_without_header(schema):
            detected.warnings.append(Notice(None, None, message, "assumed_order"))
    else:
        message = (
            "There is no header, so the columns are named column_1, column_2 and so on. "
            "If the first row is one, give --header."
        )
    detected.notes.append(message)
    return detected


def above_footnotes(rows: Sequence[Row]) -> Sequence[Row]:
    """Without the closing lines that hold one cell, which may outnumber a short table's rows."""
    wide = [place for place, row in enumerate(rows) if _filled(row) > 1]
    is_table = len(wide) > 3 and wide[-1] - wide[-4] == 3
    return rows[: wide[-1] + 1] if is_table else rows


def usual_width(rows: Sequence[Row]) -> int:
    widths = Counter(len(row) for row in rows if _filled(row))
    return max(widths, key=widths.__getitem__, default=0)


def text_table(
    frame: pl.DataFrame,
    detected: DetectedHeader,
    broken: dict[int, str],
    separator: str | None = None,
) -> Table:
    """Name the columns of text cells, and drop the rows that repeat the header or are blank."""
    header = ColumnNames.from_cells(detected.cells)
    frame = frame.rename(dict(zip(frame.columns, header.names, strict=True)))
    warnings = list(detected.warnings)
    if len(spare := _spare_rows(frame, detected, list(broken))):
        frame = frame.filter(~pl.int_range(pl.len()).is_in(spare.implode()))
        if spare[0] < frame.height:  # The predictions below it no longer line up with the file.
            warnings.append(_SKIPPED)
        shifts = spare.search_sorted(pl.Series(list(broken), dtype=spare.dtype))
        broken = {row - shift: broken[row] for row, shift in zip(broken, shifts, strict=True)}
    faults = [Notice(row, None, message, "bad_row") for row, message in broken.items()]
    return Table(
        frame,
        header,
        detected.notes,
        faults,
        warnings,
        len(spare),
        typed=False,
        separator=separator,
    )


def blank_rows(frame: pl.DataFrame) -> pl.Series:
    return _rows_like(frame, [[""] * frame.width])


def _spare_rows(frame: pl.DataFrame, detected: DetectedHeader, broken: list[int]) -> pl.Series:
    patterns: list[Row] = [detected.cells] if _filled(detected.cells) else []
    patterns += [] if detected.keeps_blanks else [[""] * frame.width]
    rows = _rows_like(frame, patterns)
    return rows.filter(~rows.is_in(broken)) if len(rows) else rows


def _rows_like(frame: pl.DataFrame, patterns: list[Row]) -> pl.Series:
    """The rows that equal a pattern. The first column rules out nearly all others."""
    found, leading = [pl.Series(dtype=pl.Int64)], _stripped(frame.to_series())
    for first, *others in patterns:
        rows = (leading == first.strip()).arg_true().cast(pl.Int64)
        for place, wanted in enumerate(others, start=1):
            if rows.is_empty():
                break
            rows = rows.filter(_stripped(frame.to_series(place).gather(rows)) == wanted.strip())
        found.append(rows)
    return pl.concat(found).sort()


def _stripped(cells: pl.Series) -> pl.Series:
    return cells.fill_null("").str.strip_chars(PADDING)


def _trained_without_header(schema: Schema) -> bool:
    return all(column.name.startswith(made_up_name(0)[:-1]) for column in schema.columns)


def _row_of_names(rows: Sequence[Row], schema: Schema) -> int | None:
    """The row that names the most of a model's columns, if one names at least half."""
    names = Vocabulary([column.name for column in schema.columns])
    scores = [len({names.find(cell) for cell in row} - {None}) for row in rows[:_MAX_TITLES]]
    return scores.index(max(scores)) if 2 * max(scores) >= len(schema.reader.required) else None


def _first_row(rows: Sequence[Row], places: Sequence[int]) -> int:
    """Where the table starts, below any titles. `places` shows where blank rows were."""
    body = rows[min(len(rows) // 2, _MAX_TITLES) :]
    used = sorted(_filled(row) for row in body)[len(body) * 3 // 4]
    width = min(usual_width(body), max(_extent(row) for row in body))
    start = None
    for place, row in enumerate(rows[: min(_MAX_TITLES, len(rows) - 1)]):
        spans = _extent(row) >= width or (_extent(row) == width - 1 and _filled(row) > 1)
        if spans and _is_surely_header(row, rows[place + 1 :]):
            # Of two such rows, the second holds units, unless it is fuller or set apart.
            if start is None or (
                row != rows[start]
                and (
                    _filled(row) > _filled(rows[start])
                    or places[place] > places[place - 1] + 1
                    or rows[start][0].startswith("# ")
                )
            ):
                start = place
        elif _is_like_data(row, body) or (spans and is_value(row[0])):
            break
        elif 2 * _filled(row) > used and spans and start is None and len(row) >= width:
            return place
    if start is not None:
        return start
    full = (
        place
        for place, row in enumerate(rows[:_MAX_TITLES])
        if 2 * (_filled(row) + (not row[0].strip())) > used or _is_like_data(row, body)
    )
    return next(full, 0) if len(rows) > 2 else 0


def _is_like_data(row: Row, body: Sequence[Row]) -> bool:
    """Whether a sparse row is a record with gaps rather than a title."""
    pairs = zip(row, _columns(body), strict=False)
    return len(row) == usual_width(body) and all(
        (is_value(cell) and holds_values(column)) or cell in column
        for cell, column in pairs
        if cell.strip()
    )


def _evidence(row: Row, body: Sequence[Row]) -> tuple[list[str], list[bool]]:
    """A row's cells above numbers or dates; and for each above categories, whether it is one."""
    above_values, recurs = [], []
    for cell, column in zip(row, _columns(body), strict=False):
        if is_number_gap(cell):
            continue
        if holds_values(column):
            above_values.append(cell)
        elif 2 * len(set(column)) <= len(column):
            recurs.append(cell in column)
    if above_values and row in body:  # Joined files repeat their header.
        return _evidence(row, [other for other in body if other != row])
    return above_values, recurs


def _is_surely_header(row: Row, body: Sequence[Row]) -> bool:
    """A header has words above numbers, and words that the categories below do not repeat."""
    above_values, recurs = _evidence(row, body)
    words = sum(not is_value(cell) for cell in above_values)
    return not any(recurs) and (2 * words > len(above_values) if above_values else len(recurs) > 1)


def _is_header(row: Row, body: Sequence[Row]) -> bool:
    """Whether the first row of a table is likelier its header than its first record."""
    if not body:
        return not any(is_value(cell) for cell in row)
    above_values, recurs = _evidence(row, body)
    if words := sum(not is_value(cell) for cell in above_values):
        return 2 * words >= len(above_values) or not any(recurs)
    if not above_values:
        return 2 * sum(recurs) <= len(recurs)
    return not any(recurs) and not _all_recur(row, body) and _are_names(above_values, len(recurs))


def _all_recur(row: Row, body: Sequence[Row]) -> bool:
    return all(cell in column for cell, column in zip(row, _columns(body), strict=False))


def _are_names(cells: Row, new_words: int) -> bool:
    """Numbers can be names: pandas writes 0, 1, 2 for want of others, and years head columns."""
    numbers = [number.value(".") for cell in cells if (number := parse_number(cell))]
    if len(numbers) < 2 or any(first >= second for first, second in pairwise(numbers)):
        return False
    years = all(cell.isdecimal() for cell in cells) and 1900 <= numbers[0] <= numbers[-1] <= 2100
    positions = list(cells) == [str(place) for place in range(len(cells))]
    return years or positions or (new_words > 0 and len(numbers) > 2)


def _columns(rows: Sequence[Row]) -> list[tuple[str, ...]]:
    return list(zip_longest(*rows, fillvalue=""))


def holds_values(column: Row) -> bool:
    cells = [cell for cell in column[-12:] if not is_number_gap(cell)]
    return 2 * sum(map(is_value, cells)) > len(cells)


def is_value(cell: str) -> bool:
    return bool(parse_number(cell)) or any(parse_date(cell, first) for first in (True, False))


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _extent(row: Row) -> int:
    return next((len(row) - back for back, cell in enumerate(row[::-1]) if cell.strip()), 0)
