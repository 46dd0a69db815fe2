"""Reading CSV and its relatives. Every cell is read as text.

Polars parses each block of lines that is plainly regular. It would pad a short line without a
word and lose its place at a stray quote, so any other block goes through the csv module.
"""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import polars as pl

from votary.errors import InputError, Notice, Remedy, counted, quoted
from votary.schema.numbers import parse_number
from votary.tables.formats.header_detection import (
    SAMPLE_ROWS,
    DetectedHeader,
    Row,
    above_footnotes,
    detect_header,
    extent,
    is_unlike_records,
    text_table,
    usual_width,
)
from votary.tables.formats.lines import LineReader
from votary.tables.formats.prose import count_regular_lines, has_cells, is_prose
from votary.tables.formats.table_file import TableFile
from votary.tables.limits import MAX_LINE_BYTES
from votary.tables.table import Table

# In order of preference on a tie: commas often lie within cells, and the others seldom do.
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "pipes", ",": "commas"}
_SEPARATOR_LINE = re.compile(r'"?sep=([^"])"?[,;\t]*', re.IGNORECASE)
# A quote opens a cell only at the cell's start; elsewhere it is a mark for inches.
_QUOTED_CELL = re.compile(r'(?<![^\n,;\t| ])"[^"]*(?:""[^"]*)*"')
_UNFINISHED_CELL = re.compile(r'(?<=[\n,;\t|])"[^"]*\Z')
_MAX_LINES_PER_CELL = 1_000
_SPARE_RETRIES = 10 * _MAX_LINES_PER_CELL
_CELLS_PER_BLOCK = 2_000_000
_MIN_WHOLE_SHARE = 0.9  # Of a record's lines, for the lines to pass for rows.
_FEW_LINES = 3  # So few lines of a text may look like rows by chance.
_MOST_LINES = 0.75

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))  # A long text is one cell.


class _Record(NamedTuple):
    """One row, which takes several lines if a quoted cell holds a line break."""

    lines: list[str]
    cells: list[str]


@dataclass
class _Block:
    """Some parsed lines. `broken` has a message for each row with the wrong number of cells."""

    frame: pl.DataFrame
    broken: dict[int, str] = field(default_factory=dict)


def read_delimited(file: TableFile) -> Iterator[Table]:
    """Yield the rows of a delimited text in chunks."""
    with file.open_text() as text:
        reader = LineReader(text, file.size)
        separator = _find_separator(reader, file)
        if not (file.schema or file.options.separator):
            _refuse_prose(reader, separator)
        header, sound_widths = _read_header(reader, separator, file)
        _add_notes(header, separator, file.encoding)

        width = len(header.cells)
        lines_per_block = min(file.chunk_rows, _CELLS_PER_BLOCK // width)
        blank_lines = 0
        while lines := reader.take(lines_per_block):
            block = _parse_regular(lines, separator, width)
            if block is None:
                blank_lines += sum(not line.strip() for line in lines)
                reader.put_back(lines)
                block = _parse_irregular(reader, len(lines), separator, width, sound_widths)
            table = text_table(block.frame, header, block.broken, separator)
            blank_lines += table.skipped
            file.limits.check_blank_lines(blank_lines)
            yield replace(table, progress=reader.progress)


def _add_notes(header: DetectedHeader, separator: str, encoding: str) -> None:
    separator_name = _SEPARATORS.get(separator, quoted(separator))
    header.notes.insert(0, f"Read as {encoding} text separated by {separator_name}.")
    if len(header.cells) == 1:
        statement = "There is only one column, which is not a table to learn from."
        remedy = Remedy("separator", advice="If there are more, give {}.")
        header.notes.append(Notice.general(statement, "one_column", remedy))


def _refuse_prose(reader: LineReader, separator: str) -> None:
    sample = reader.take(SAMPLE_ROWS)
    reader.put_back(sample)
    if is_prose(sample, separator):
        statement = "This is not a table: its lines are running text, with no columns."
        remedy = Remedy("separator", advice="If it is one, give {}.")
        raise InputError(Notice.general(statement, "not_a_table", remedy))


def _find_separator(reader: LineReader, file: TableFile) -> str:
    """Return the user's separator, or that of Excel's `sep=` line, or else the likeliest."""
    sample = reader.take(SAMPLE_ROWS)
    declared = _SEPARATOR_LINE.fullmatch(sample[0]) if sample else None
    if declared and declared[1].isascii():
        reader.put_back(sample[1:])
        return file.options.separator or declared[1]
    reader.put_back(sample)
    return file.options.separator or _guess_separator(sample, file)


def _guess_separator(sample: list[str], file: TableFile) -> str:
    """Return the separator that the most lines have equally often, outside quotes."""
    text = _QUOTED_CELL.sub("_", "\n".join(sample))
    if len(sample) == SAMPLE_ROWS:  # The sample may end within a long cell.
        text = _UNFINISHED_CELL.sub("_", text)
    lines = [line for line in text.split("\n") if line.strip()]
    best = max(_SEPARATORS, key=lambda separator: count_regular_lines(lines, separator))
    if not count_regular_lines(lines, best):
        return ","
    if best == ",":
        best = next((other for other in _SEPARATORS if _encloses_commas(other, lines)), ",")
    needs_one_column = file.schema and len(file.schema.reader.required) == 1
    if needs_one_column and best not in lines[0]:
        return ","  # Under the one name that a model needs, a semicolon is punctuation.
    return best


def _encloses_commas(separator: str, lines: list[str]) -> bool:
    """Return whether most lines have cells whose commas are all decimal marks or punctuation.

    Such commas may be more regular than the separator is, if a single line is short.
    """
    enclosing = [
        line
        for line in lines
        if line.count(separator) > line.count(",")
        and all(parse_number(cell) or not has_cells(cell) for cell in line.split(separator))
    ]
    return count_regular_lines(enclosing, separator) >= _MOST_LINES * len(lines)


def _read_header(
    reader: LineReader, separator: str, file: TableFile
) -> tuple[DetectedHeader, range]:
    """Take the lines above the data. Return the header, and how many cells a sound row may have."""
    records: list[_Record] = []
    while len(records) < SAMPLE_ROWS:
        record = _take_record(reader, separator)
        if record is None:
            break
        file.limits.check_shape(0, len(record.cells))
        records.append(record)
    header = detect_header([record.cells for record in records], file.options, file.schema)
    data = records[header.skip :]
    reader.put_back([line for record in data for line in record.lines])
    sound_widths = _fit_header(header, data)
    return header, sound_widths


def _fit_header(header: DetectedHeader, data: list[_Record]) -> range:
    """Make the header as wide as the data, and return how many cells a sound row may have."""
    rows = above_footnotes([record.cells for record in data])
    body = [row for row in rows if any(row)]
    body_width = usual_width(body)
    header_width = len(header.cells)
    named_width = extent(header.cells)
    if body_width == header_width + 1 and _has_row_names(body, data):
        header.cells.insert(0, "")
        return range(body_width, body_width + 1)

    # Separators may trail after the header alone, or after the rows alone.
    overflowing_rows = sum(extent(row) > header_width for row in body)
    header_trails = named_width <= body_width < header_width
    rows_trail = body_width > header_width and 2 * overflowing_rows < len(body)
    if header_trails or rows_trail:
        header.cells = _padded(header.cells, body_width)
    return range(named_width or body_width, max(header_width, len(header.cells)) + 1)


def _has_row_names(body: list[Row], data: list[_Record]) -> bool:
    """Return whether each row starts with a name that has no heading, as R's write.table writes.

    Such names are distinct, and are quoted, counted or words.
    """
    names = [row[0].strip() for row in body]
    if len(set(names)) < len(names):
        return False
    if not any(row[-1].strip() for row in body):
        return False
    first_lines = [record.lines[0] for record in data if record.lines[0]]
    if all(line.startswith('"') for line in first_lines):
        return len(names) > 1 or names[0].isdecimal()
    are_counted = names == [str(number + 1) for number in range(len(names))]
    are_words = all(name[:1].isalpha() for name in names)
    return len(names) > 2 and (are_counted or are_words)


def _parse_regular(lines: list[str], separator: str, width: int) -> _Block | None:
    """Parse lines that each hold one whole row of the right width, or return None."""
    if separator == " ":
        return None
    text = "\n".join(lines)
    unquoted = pl.Series(lines)
    if '"' in text:
        mark = f"\\x{ord(separator):02x}"
        cell = f'(?:"(?:[^"]|"")*"|[^"{mark}]*)'
        if not unquoted.str.contains(f"^{cell}(?:{mark}{cell})*$").all():
            return None
        unquoted = unquoted.str.replace_all('"[^"]*"', "")
    separator_counts = unquoted.str.count_matches(separator, literal=True)
    if not (separator_counts == width - 1).all():
        return None
    # Leading with made-up names keeps Polars from taking the first bytes for a zlib header.
    names = separator.join(f'"{place}"' for place in range(width))
    content = f"{names}\n{text}\n".encode()
    return _Block(pl.read_csv(content, separator=separator, infer_schema=False))


def _parse_irregular(
    reader: LineReader, line_count: int, separator: str, width: int, sound_widths: range
) -> _Block:
    """Parse about `line_count` lines a record at a time, and note the rows that are broken."""
    rows: list[list[str]] = []
    broken = {}
    has_long_cells = False  # Whether some cell plainly does span lines.
    last_line = reader.number + line_count
    while reader.number < last_line:
        first_line = reader.number + 1
        record = _take_record(reader, separator, sound_widths)
        if record is None:
            break
        lines, cells = record
        if width > 1 and not lines[0].strip(" "):
            continue
        if len(lines) > 1 and _are_rows(lines, cells[:width], separator):
            is_short_text = has_long_cells and _is_short_text(lines, separator, rows)
            if not is_short_text:
                statement = (
                    f"Lines {first_line} to {reader.number} look like {len(lines)} rows, but a "
                    "pair of quotes makes them one. If those quotes are stray, remove them. If "
                    "not, use Parquet or JSON."
                )
                for line in filter(str.strip, lines):
                    broken[len(rows)] = statement
                    rows.append(_padded(line.split(separator, width - 1), width))
                continue
        elif len(lines) > 1:
            has_long_cells = True
        misplaced = cells[width:] if len(cells) in sound_widths else cells
        if "".join(misplaced).strip():
            broken[len(rows)] = (
                f"Line {first_line} has {counted(len(cells), 'cell')} where {width} are "
                f"expected: {quoted(lines[0])}. Check its separators and quotes."
            )
            cells[width - 1 :] = [separator.join(cells[width - 1 :])]  # So that no cell is lost.
        rows.append(cells if len(cells) == width else _padded(cells, width))
    types = {str(place): pl.String for place in range(width)}
    frame = pl.DataFrame(rows, types, orient="row").select(pl.all().replace("", None))
    return _Block(frame, broken)


def _padded(cells: list[str], width: int) -> list[str]:
    """Cut the cells to a width, or add blanks up to it."""
    blanks = [""] * (width - len(cells))
    return cells[:width] + blanks


def _are_rows(lines: list[str], cells: list[str], separator: str) -> bool:
    """Return whether the lines of one record would each be a whole row, but for the quotes."""
    rows = [line.split(separator) for line in lines if line.strip()]
    whole_rows = [row for row in rows if len(row) == len(cells)]
    if len(cells) == 1 or len(whole_rows) < _MIN_WHOLE_SHARE * len(rows):
        return False
    swallowed = "".join(cell for cell in cells if "\n" in cell)
    if has_cells(swallowed):
        return True
    # An address or a poem may have as many commas by chance, but not numbers in the same places.
    layouts = {_number_layout(row) for row in whole_rows}
    if len(layouts) == 1 and any(layouts.pop()):
        return True
    is_terse = len(swallowed.split()) < 2 * len(cells) * len(whole_rows)
    return is_terse and len(whole_rows) > 3


def _is_short_text(lines: list[str], separator: str, above: list[list[str]]) -> bool:
    """Return whether a few lines that are as wide as rows have a cell that no row could have."""
    if len(lines) > _FEW_LINES:
        return False
    rows = (line.replace('"', "").split(separator) for line in lines)
    return any(is_unlike_records(row, above[-SAMPLE_ROWS:]) for row in rows)


def _number_layout(row: Row) -> tuple[bool, ...]:
    return tuple(bool(parse_number(cell.strip('"'))) for cell in row)


def _take_record(
    reader: LineReader, separator: str, sound_widths: range | None = None
) -> _Record | None:
    """Take the next record. A quote that is never closed spoils only its own line."""
    lines = reader.take(1)
    if not lines:
        return None
    first_line = lines[0]
    if '"' not in first_line and separator != " ":
        return _Record(lines, first_line.split(separator) if first_line else [])

    def feed_lines() -> Iterator[str]:
        """Yield lines for as long as the csv module asks, and keep them in `lines`."""
        yield _without_padding(first_line, separator) + "\n"
        # Without a bound on retries, an open quote on every line would take quadratic time.
        retries_left = _SPARE_RETRIES + reader.number - reader.retried
        while len(lines) < min(_MAX_LINES_PER_CELL, retries_left):
            following = reader.take(1)
            if not following:
                return
            lines.extend(following)
            yield following[0] + "\n"

    # Spaces belong to their cell, as in a regular block, unless they pad an opening quote.
    is_padded = separator == " " or _pads_a_quote(first_line, separator)
    with suppress(csv.Error):
        parser = csv.reader(
            feed_lines(), delimiter=separator, skipinitialspace=is_padded, strict=True
        )
        cells = next(parser)
        if len(lines) == 1 or sound_widths is None or len(cells) in sound_widths:
            return _Record(lines, cells)
    reader.put_back(lines[1:])
    reader.retried += len(lines) - 1
    return _Record([first_line], first_line.split(separator))


def _pads_a_quote(line: str, separator: str) -> bool:
    return re.search(f'(?:^|{re.escape(separator)}) +"', line) is not None


def _without_padding(line: str, separator: str) -> str:
    """Remove the spaces after closing quotes, which the csv module would refuse."""
    mark = re.escape(separator)
    return re.sub(f'((?:^|{mark}) *"(?:[^"]|"")*+") +(?={mark}|$)', r"\1", line)
