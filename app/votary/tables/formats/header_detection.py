"""Finding the header among the first rows of a sheet or a text, and tidying what lies below."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise, zip_longest
from typing import NamedTuple

import polars as pl

from votary.errors import InputError, Notice, Remedy, counted, listed
from votary.options import ReadOptions
from votary.schema import Schema
from votary.schema.dates import parse_date
from votary.schema.numbers import parse_number
from votary.schema.spelling import (
    MISSING_WORDS,
    Names,
    is_number_gap,
    is_punctuation,
    without_guard,
)
from votary.tables.formulas import unescape_formulas
from votary.tables.limits import Limits
from votary.tables.table import MADE_UP_PREFIX, ColumnNames, Table

SAMPLE_ROWS = 100
PADDING = " \t\ufeff\u00a0\x1a"
# A file of bad rows has this where cells may have shifted or been lost, so that they stay bad.
MEND_MARK = "<mend>"

_MAX_TITLES = 30
_MAX_LABEL_ROWS = 3
# What a record may hold in the place of a number, such as NaN, #DIV/0! or <5 mg.
_FAILED_VALUE = re.compile(r"(?i)[-+]?(?:nan|inf|infinity|missing)|#\S+|\W*\d\S*(?: \S+)?")
_MIN_TABLE_ROWS = 4  # So many wide rows together show that a table lies above footnotes.
_JUDGED_CELLS = 12  # The last cells of a column, which tell whether it holds values.
_FIRST_YEAR = 1900
_LAST_YEAR = 2100

_SKIPPED_HEADERS = Notice.general("Repeated headers are skipped.", "skipped_rows")
_NOT_MENDED = f"The row still has the mark {MEND_MARK}. Put its cells right, and remove the mark."
_MADE_UP_NAMES = Notice.general(
    "There is no header, so the columns are named column_1, column_2 and so on.",
    "no_header",
    Remedy("header", (True,), advice="If the first row is one, give {}."),
)

Row = Sequence[str]


@dataclass
class DetectedHeader:
    """A table's header, and where its data starts."""

    cells: list[str]  # The header as written; blanks if there is none.
    skip: int  # How many rows come before the data.
    notes: list[str | Notice] = field(default_factory=list)
    warnings: list[Notice] = field(default_factory=list)
    keeps_blanks: bool = False  # For a model, a blank row is a row of gaps with its own answer.


def detect_header(
    sample: Sequence[Row], options: ReadOptions, schema: Schema | None
) -> DetectedHeader:
    """Look for the header in the first rows of a table. Blank rows may be among them."""
    places = [place for place, row in enumerate(above_footnotes(sample)) if _count_filled(row)]
    if not places:
        raise InputError("The table is empty.")
    rows = [sample[place] for place in places]
    Limits().check_shape(0, max(extent(row) for row in rows))

    row_of_names = None
    if schema and options.header is not False:
        row_of_names = _find_row_of_names(rows, schema)
    start = _find_first_row(rows, places) if row_of_names is None else row_of_names

    if options.header is not None:
        has_header = options.header
    elif row_of_names is not None:
        has_header = True
    elif schema and _trained_without_header(schema):
        has_header = False
    else:
        has_header = _is_header(rows[start], rows[start + 1 :])

    if has_header:
        labels = _label_rows(rows[start], rows[start + 1 :])
        skip = places[start + len(labels)] + 1
        notes = _title_notes(start)
        header = DetectedHeader(list(rows[start]), skip, notes, keeps_blanks=bool(schema))
        if labels:
            examples = listed(filter(None, labels[0]), most=3).removesuffix(".")
            rows_of = counted(len(labels), "row")
            statement = f"Skipped {rows_of} of labels under the header: {examples}."
            header.notes.append(statement)
            header.warnings.append(Notice.general(statement, "skipped_rows"))
        return header
    if schema:
        return _header_from_model(rows, places, start, options, schema)
    blanks = [""] * usual_width(rows[start:])
    return DetectedHeader(blanks, places[start], [*_title_notes(start), _MADE_UP_NAMES])


def _header_from_model(
    rows: Sequence[Row], places: Sequence[int], start: int, options: ReadOptions, schema: Schema
) -> DetectedHeader:
    """Give a table without a header the model's names, if it has the right number of columns."""
    # A line as wide as the table is a row, however few of its cells are filled.
    width = usual_width(rows[start:])
    start = next((place for place in range(start) if len(rows[place]) == width), start)
    blanks = [""] * usual_width(rows[start:])
    skip = places[start] if start else 0
    header = DetectedHeader(blanks, skip, _title_notes(start), keeps_blanks=True)
    names = schema.reader.names_for(len(blanks))
    if not names:
        header.notes.append(_MADE_UP_NAMES)
        return header
    header.cells = names
    statement = "There is no header, so the columns are taken in the model's order."
    header.notes.append(statement)
    if options.header is None and not _trained_without_header(schema):
        header.warnings.append(Notice.general(statement, "assumed_order"))
    return header


def _title_notes(titles: int) -> list[str | Notice]:
    return [f"Skipped {counted(titles, 'title row')} at the top."] if titles else []


def _label_rows(names: Row, rows: Sequence[Row]) -> Sequence[Row]:
    """Return the rows under a header that describe its columns, as questions or units do."""
    records = rows[_MAX_LABEL_ROWS:]
    if len(records) < _MIN_TABLE_ROWS:
        return []
    for count, row in enumerate(rows[:_MAX_LABEL_ROWS]):
        if row == names or len(row) > len(names) or not _holds_labels(row, records):
            return rows[:count]
    return rows[:_MAX_LABEL_ROWS]


def _holds_labels(row: Row, records: Sequence[Row]) -> bool:
    """Return whether no cell of a row could be a record's, and enough plainly could not."""
    if any(is_value(cell) or _FAILED_VALUE.fullmatch(cell.strip()) for cell in row):
        return False
    if _holds_only_units(row, records):
        return True
    above_digits = 0
    above_categories = 0
    questions = 0
    for cell, column in zip(row, _columns(records), strict=False):
        if is_number_gap(cell):
            continue
        if cell in column:
            return False
        if holds_values(column) or (all(map(_has_digit, column)) and not _has_digit(cell)):
            above_digits += 1
        elif _holds_categories(column):
            above_categories += 1
            questions += len(cell) > max(map(len, column))
    if above_digits:
        return above_digits + above_categories > 1
    return questions > 2


def _holds_only_units(row: Row, records: Sequence[Row]) -> bool:
    """Return whether a row has nothing but words above numbers, and marks that no record uses."""
    pairs = zip(row, _columns(records), strict=False)
    filled = [(cell, column) for cell, column in pairs if cell.strip()]
    if len(row) == 1 or not filled:
        return False
    return all(_is_unit(cell, column) for cell, column in filled)


def _is_unit(cell: str, column: Row) -> bool:
    if cell in column or cell.strip() in MISSING_WORDS:
        return False
    return is_punctuation(cell) or (holds_values(column) and not is_number_gap(cell))


def is_unlike_records(row: Row, records: Sequence[Row]) -> bool:
    """Return whether a row has a word where records have values, or only a few other words."""
    for cell, column in zip(row, _columns(records), strict=False):
        if is_number_gap(cell) or is_value(cell) or cell in column:
            continue
        has_fixed_words = min(Counter(column).values()) >= _MIN_TABLE_ROWS
        if holds_values(column) or has_fixed_words:
            return True
    return False


def _has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))


def above_footnotes(rows: Sequence[Row]) -> Sequence[Row]:
    """Drop the closing lines that hold one cell, which may outnumber a short table's rows.

    Below a blank line or a heading they may hold two, such as a number and its note.
    """
    end = _end_of_table(rows, note_cells=2)
    if end is None or (end < len(rows) and _count_filled(rows[end]) > 1):
        end = _end_of_table(rows, note_cells=1)
    return rows[:end]


def _end_of_table(rows: Sequence[Row], note_cells: int) -> int | None:
    """Return where the rows with more cells than a note end, if the last few lie together."""
    wide_places = [place for place, row in enumerate(rows) if _count_filled(row) > note_cells]
    if len(wide_places) < _MIN_TABLE_ROWS:
        return None
    end = wide_places[-1] + 1
    are_together = wide_places[-_MIN_TABLE_ROWS] == end - _MIN_TABLE_ROWS
    return end if are_together else None


def usual_width(rows: Sequence[Row]) -> int:
    """Return the commonest number of cells in the rows that are not blank."""
    widths = Counter(len(row) for row in rows if _count_filled(row))
    return max(widths, key=widths.__getitem__, default=0)


def extent(row: Row) -> int:
    """Return a row's width without the blank cells at its end."""
    width = len(row)
    while width and not row[width - 1].strip():
        width -= 1
    return width


def text_table(
    frame: pl.DataFrame,
    header: DetectedHeader,
    broken: dict[int, str],
    separator: str | None = None,
) -> Table:
    """Name the columns of text cells, and drop the rows that repeat the header or are blank.

    `broken` has a message for each row with the wrong number of cells.
    """
    names = ColumnNames.from_cells([without_guard(cell) for cell in header.cells])
    frame = frame.rename(dict(zip(frame.columns, names.names, strict=True)))
    warnings = list(header.warnings)
    broken = dict.fromkeys(_marked_rows(frame), _NOT_MENDED) | broken
    spare_rows = _find_spare_rows(frame, header, list(broken))
    if len(spare_rows):
        is_spare = pl.int_range(pl.len()).is_in(spare_rows.implode())
        frame = frame.filter(~is_spare)
        if spare_rows[0] < frame.height:  # Later predictions no longer line up with the file.
            warnings.append(_SKIPPED_HEADERS)
        shifts = spare_rows.search_sorted(pl.Series(list(broken), dtype=spare_rows.dtype))
        broken = {row - shift: broken[row] for row, shift in zip(broken, shifts, strict=True)}
    return Table(
        unescape_formulas(frame),
        names,
        notes=header.notes,
        faults=[
            Notice(row, None, message, "bad_row", names_line=True)
            for row, message in broken.items()
        ],
        warnings=warnings,
        skipped=len(spare_rows),
        typed=False,
        separator=separator,
    )


def blank_rows(frame: pl.DataFrame) -> pl.Series:
    """Return the positions of the rows in which every cell is blank."""
    return _find_rows_like(frame, [[""] * frame.width])


def _marked_rows(frame: pl.DataFrame) -> list[int]:
    is_marked = pl.any_horizontal(pl.all().str.starts_with(MEND_MARK))
    return frame.select(is_marked).to_series().arg_true().to_list()


def _find_spare_rows(frame: pl.DataFrame, header: DetectedHeader, broken: list[int]) -> pl.Series:
    """Return the positions of the rows to drop. A broken row stays, to be reported."""
    patterns: list[Row] = []
    if _count_filled(header.cells):
        patterns.append(header.cells)
    if not header.keeps_blanks:
        patterns.append([""] * frame.width)
    rows = _find_rows_like(frame, patterns)
    return rows.filter(~rows.is_in(broken)) if len(rows) else rows


def _find_rows_like(frame: pl.DataFrame, patterns: list[Row]) -> pl.Series:
    """Return the positions of the rows that equal a pattern."""
    matches = [pl.Series(dtype=pl.Int64)]
    first_column = _stripped(frame.to_series())  # It rules out nearly every row.
    for first_cell, *other_cells in patterns:
        rows = (first_column == first_cell.strip()).arg_true().cast(pl.Int64)
        for place, wanted in enumerate(other_cells, start=1):
            if rows.is_empty():
                break
            cells = _stripped(frame.to_series(place).gather(rows))
            rows = rows.filter(cells == wanted.strip())
        matches.append(rows)
    return pl.concat(matches).sort()


def _stripped(cells: pl.Series) -> pl.Series:
    return cells.fill_null("").str.strip_chars(PADDING)


def _trained_without_header(schema: Schema) -> bool:
    return all(column.name.startswith(MADE_UP_PREFIX) for column in schema.columns)


def _find_row_of_names(rows: Sequence[Row], schema: Schema) -> int | None:
    """Return the row that names the most of a model's columns, if one names at least half."""
    names = Names([column.name for column in schema.columns])
    counts = []
    for row in rows[:_MAX_TITLES]:
        matches = {names.find(cell) for cell in row}
        counts.append(len(matches - {None}))
    most = max(counts)
    return counts.index(most) if 2 * most >= len(schema.reader.required) else None


def _find_first_row(rows: Sequence[Row], places: Sequence[int]) -> int:
    """Return where the table starts, below any titles. `places` shows where blank rows were."""
    body = rows[min(len(rows) // 2, _MAX_TITLES) :]
    filled_counts = sorted(_count_filled(row) for row in body)
    usually_filled = filled_counts[len(body) * 3 // 4]  # The upper quartile.
    width = min(usual_width(body), max(extent(row) for row in body))

    start = None
    for place, row in enumerate(rows[: min(_MAX_TITLES, len(rows) - 1)]):
        spans_table = _spans(row, width)
        is_mostly_filled = 2 * _count_filled(row) > usually_filled
        if spans_table and _is_surely_header(row, rows[place + 1 :]):
            is_set_apart = places[place] > places[place - 1] + 1
            if start is None or _replaces_header(row, rows[start], is_set_apart):
                start = place
        elif _is_like_data(row, body) or (spans_table and is_value(row[0])):
            break
        elif start is None and is_mostly_filled and spans_table and len(row) >= width:
            return place
    if start is not None:
        return start
    if len(rows) <= 2:
        return 0
    return _find_first_full_row(rows, body, usually_filled)


def _spans(row: Row, width: int) -> bool:
    """Return whether a row reaches across the table, or has several cells and is one short."""
    row_extent = extent(row)
    return row_extent >= width or (row_extent == width - 1 and _count_filled(row) > 1)


def _replaces_header(row: Row, earlier: Row, is_set_apart: bool) -> bool:
    """Return whether the later of two rows like headers is the header. Mostly it holds units."""
    if row == earlier:
        return False
    is_fuller = _count_filled(row) > _count_filled(earlier)
    follows_comment = earlier[0].startswith("# ")
    return is_fuller or is_set_apart or follows_comment


def _find_first_full_row(rows: Sequence[Row], body: Sequence[Row], usually_filled: int) -> int:
    for place, row in enumerate(rows[:_MAX_TITLES]):
        filled = _count_filled(row)
        if not row[0].strip():  # The heading of an index is often blank.
            filled += 1
        if 2 * filled > usually_filled or _is_like_data(row, body):
            return place
    return 0


def _is_like_data(row: Row, body: Sequence[Row]) -> bool:
    """Return whether a sparse row is a record with gaps rather than a title."""
    if len(row) != usual_width(body):
        return False
    pairs = zip(row, _columns(body), strict=False)
    return all(_fits_column(cell, column) for cell, column in pairs if cell.strip())


def _fits_column(cell: str, column: Row) -> bool:
    return (is_value(cell) and holds_values(column)) or cell in column


class _Evidence(NamedTuple):
    """How the cells of a row that may be a header compare with the columns below them."""

    above_values: list[str]  # The cells above numbers or dates.
    words: int  # How many of those are no such values: words, or dates above numbers.
    recurs: list[bool]  # For each cell above categories, whether it is one of them.


def _gather_evidence(row: Row, body: Sequence[Row]) -> _Evidence:
    above_values = []
    words = 0
    recurs = []
    for cell, column in zip(row, _columns(body), strict=False):
        if is_number_gap(cell):
            continue
        if holds_values(column):
            above_values.append(cell)
            words += not is_value(cell) or _is_date_above_numbers(cell, column)
        elif _holds_categories(column):
            recurs.append(cell in column)
    if above_values and row in body:  # Joined files repeat their header.
        return _gather_evidence(row, [other for other in body if other != row])
    return _Evidence(above_values, words, recurs)


def _is_date_above_numbers(value: str, column: Row) -> bool:
    if parse_number(value):
        return False
    return all(parse_number(cell) for cell in column[-_JUDGED_CELLS:] if is_value(cell))


def _is_surely_header(row: Row, body: Sequence[Row]) -> bool:
    """Return whether a row has words above values, and words that no category below repeats."""
    evidence = _gather_evidence(row, body)
    if any(evidence.recurs):
        return False
    if evidence.above_values:
        return 2 * evidence.words > len(evidence.above_values)
    return len(evidence.recurs) > 1


def _is_header(row: Row, body: Sequence[Row]) -> bool:
    """Return whether the first row of a table is likelier its header than its first record."""
    if not body:
        return not any(is_value(cell) for cell in row)
    above_values, words, recurs = _gather_evidence(row, body)
    if not above_values:
        return 2 * sum(recurs) <= len(recurs)
    if words:
        return 2 * words >= len(above_values) or not any(recurs)
    if any(recurs) or _all_recur(row, body):
        return False
    return _are_numbers_names(above_values, beside_new_words=bool(recurs))


def _all_recur(row: Row, body: Sequence[Row]) -> bool:
    return all(cell in column for cell, column in zip(row, _columns(body), strict=False))


def _are_numbers_names(cells: Row, *, beside_new_words: bool) -> bool:
    """Return whether rising numbers are names, as years are, and pandas' 0, 1, 2."""
    parsed = [parse_number(cell) for cell in cells]
    numbers = [number.value(".") for number in parsed if number]
    if len(numbers) < 2 or any(first >= second for first, second in pairwise(numbers)):
        return False
    are_whole = all(cell.strip().isdecimal() for cell in cells)
    are_years = are_whole and _FIRST_YEAR <= numbers[0] <= numbers[-1] <= _LAST_YEAR
    are_positions = list(cells) == [str(place) for place in range(len(cells))]
    return are_years or are_positions or (beside_new_words and len(numbers) > 2)


def _columns(rows: Sequence[Row]) -> list[tuple[str, ...]]:
    return list(zip_longest(*rows, fillvalue=""))


def holds_values(column: Row) -> bool:
    """Return whether a column is mostly numbers or dates."""
    cells = [cell for cell in column[-_JUDGED_CELLS:] if not is_number_gap(cell)]
    return 2 * sum(map(is_value, cells)) > len(cells)


def _holds_categories(column: Row) -> bool:
    return 2 * len(set(column)) <= len(column)


def is_value(cell: str) -> bool:
    """Return whether a cell is a number or a date."""
    if parse_number(cell):
        return True
    return any(parse_date(cell, day_first) for day_first in (True, False))


def _count_filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)
