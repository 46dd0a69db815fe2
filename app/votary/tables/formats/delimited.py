"""CSV and its relatives. Every cell is read as text.

Polars parses each block of lines that is plainly regular. It would pad a short line without a
word and lose its place at a stray quote, so any other block goes through the csv module.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import polars as pl

from votary.errors import InputError, Notice, Remedy, counted, quoted
from votary.schema.notices import MAX_PER_COLUMN
from votary.schema.numbers import parse_number
from votary.tables.formats.header_detection import (
    SAMPLE_ROWS,
    DetectedHeader,
    Row,
    above_footnotes,
    detect_header,
    text_table,
    usual_width,
)
from votary.tables.formats.lines import LineReader
from votary.tables.formats.prose import has_cells, is_prose
from votary.tables.formats.table_file import TableFile
from votary.tables.limits import MAX_LINE_BYTES
from votary.tables.table import Table

# In order of preference on a tie: commas often lie within cells, and the others seldom do.
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "pipes", ",": "commas"}
_SEPARATOR_LINE = re.compile(r'"?sep=([^"])"?[,;\t]*', re.IGNORECASE)
_MAX_LINES_PER_CELL = 1_000
_CELLS_PER_BLOCK = 2_000_000

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))  # A long text is one cell.


def read_delimited(file: TableFile) -> Iterator[Table]:
    with file.open_text() as text:
        lines = LineReader(text, file.size)
        separator = _find_separator(lines, file)
        if not (file.schema or file.options.separator):
            _refuse_prose(lines, separator)
        detected, widths = _read_header(lines, separator, file)
        spelled = _SEPARATORS.get(separator, quoted(separator))
        detected.notes.insert(0, f"Read as {file.encoding} text separated by {spelled}.")
        if len(detected.cells) == 1:
            detected.notes.append(
                "There is only one column, which is not a table to learn from. "
                "If there are more, give --separator."
            )
        width, blank_lines = len(detected.cells), 0
        while block := lines.take(min(file.chunk_rows, _CELLS_PER_BLOCK // width)):
            broken: dict[int, str] = {}
            warnings: list[Notice] = []
            frame = _parse_regular(block, separator, width)
            if frame is None:
                blank_lines += sum(not line.strip() for line in block)
                lines.put_back(block)
                frame, broken, warnings = _parse_irregular(
                    lines, len(block), separator, width, widths
                )
            table = text_table(frame, detected, broken, separator)
            blank_lines += table.skipped
            file.limits.check_blank_lines(blank_lines)
            yield replace(table, warnings=table.warnings + warnings, progress=lines.progress)


def _refuse_prose(lines: LineReader, separator: str) -> None:
    lines.put_back(sample := lines.take(SAMPLE_ROWS))
    if is_prose(sample, separator):
        remedy = Remedy("separator", advice="If it is one, give {}.")
        fault = "This is not a table: its lines are running text, with no columns."
        raise InputError(Notice(None, None, fault, "not_a_table", remedy=remedy))


def _find_separator(lines: LineReader, file: TableFile) -> str:
    sample = lines.take(SAMPLE_ROWS)
    if sample and (declared := _SEPARATOR_LINE.fullmatch(sample[0])) and declared[1].isascii():
        lines.put_back(sample[1:])
        return file.options.separator or declared[1]
    lines.put_back(sample)
    if file.options.separator:
        return file.options.separator
    # A quote opens a cell only at its start; elsewhere it is a mark for inches.
    text = re.sub(r'(?<![^\n,;\t| ])"[^"]*(?:""[^"]*)*"', "_", "\n".join(sample))
    if len(sample) == SAMPLE_ROWS:  # It may end within a long cell.
        text = re.sub(r'(?<=[\n,;\t|])"[^"]*\Z', "_", text)
    bare = [line for line in text.split("\n") if line.strip()]

    def regularity(separator: str) -> int:
        counts = Counter(line.count(separator) for line in bare)
        return max((times for count, times in counts.items() if count), default=0)

    best = max(_SEPARATORS, key=regularity)
    # Under the one name that a model needs, a semicolon is punctuation.
    is_lone = file.schema and len(file.schema.reader.required) == 1
    return best if regularity(best) and not (is_lone and best not in bare[0]) else ","


def _read_header(
    lines: LineReader, separator: str, file: TableFile
) -> tuple[DetectedHeader, range]:
    """Take the lines above the data. Also returns how many cells a sound line may have."""
    raw: list[list[str]] = []
    rows: list[list[str]] = []
    while len(rows) < SAMPLE_ROWS and (record := _take_record(lines, separator)):
        raw.append(record[0])
        rows.append(record[1])
        file.limits.check_shape(0, len(record[1]))
    detected = detect_header(rows, file.options, file.schema)
    lines.put_back([line for record_lines in raw[detected.skip :] for line in record_lines])

    body = [row for row in above_footnotes(rows[detected.skip :]) if any(row)]
    written, width = len(detected.cells), usual_width(body)
    named = max((place + 1 for place, cell in enumerate(detected.cells) if cell.strip()), default=0)
    if width == written + 1 and _has_row_names(body, raw[detected.skip :]):
        detected.cells.insert(0, "")
        return detected, range(width, width + 1)
    spare = [any(cell.strip() for cell in row[written:]) for row in body]
    if named <= width < written or (width > written and 2 * sum(spare) < len(spare)):
        detected.cells = (detected.cells + [""] * width)[:width]  # Separators trail on one side.
    return detected, range(named or width, max(written, len(detected.cells)) + 1)


def _has_row_names(body: list[Row], raw: list[list[str]]) -> bool:
    """R's write.table gives its row names no heading. They are distinct, and quoted or counted."""
    names = [row[0].strip() for row in body]
    if len(set(names)) < len(names) or not any(row[-1].strip() for row in body):
        return False
    if all(record[0].startswith('"') for record in raw if record[0]):
        return len(names) > 1 or names[0].isdecimal()
    counted_rows = names == [str(number + 1) for number in range(len(names))]
    return len(names) > 2 and (counted_rows or all(name[:1].isalpha() for name in names))


def _parse_regular(block: list[str], separator: str, width: int) -> pl.DataFrame | None:
    """Parse lines that each hold one whole row of the right width, or return None."""
    text, lines = "\n".join(block), pl.Series(block)
    if separator == " ":
        return None
    if '"' in text:
        mark = f"\\x{ord(separator):02x}"
        cell = f'(?:"(?:[^"]|"")*"|[^"{mark}]*)'
        if not lines.str.contains(f"^{cell}(?:{mark}{cell})*$").all():
            return None
        lines = lines.str.replace_all('"[^"]*"', "")
    if not (lines.str.count_matches(separator, literal=True) == width - 1).all():
        return None
    # Leading with names of our own keeps Polars from taking the first bytes for a zlib header.
    names = separator.join(f'"{place}"' for place in range(width))
    return pl.read_csv(f"{names}\n{text}\n".encode(), separator=separator, infer_schema=False)


def _parse_irregular(
    lines: LineReader, count: int, separator: str, width: int, widths: range
) -> tuple[pl.DataFrame, dict[int, str], list[Notice]]:
    rows: list[list[str]] = []
    broken, warnings = {}, []
    end = lines.number + count
    while lines.number < end and (record := _take_record(lines, separator, widths)):
        taken, cells = record
        if width > 1 and not taken[0].strip(" "):
            continue
        if len(taken) > 1 and _are_rows(taken, cells[:width], separator):
            doubt = (
                f"Lines {lines.number - len(taken) + 1} to {lines.number} look like {len(taken)} "
                "rows, but a pair of quotes makes them one. If those quotes are stray, remove them."
            )
            warnings.append(Notice(None, None, doubt, "stray_quotes"))
        if "".join(cells if len(cells) not in widths else cells[width:]).strip():
            broken[len(rows)] = (
                f"Line {lines.number - len(taken) + 1} has {counted(len(cells), 'cell')} where "
                f"{width} are expected: {quoted(taken[0])}. Check its separators and quotes."
            )
            cells[width - 1 :] = [separator.join(cells[width - 1 :])]  # So that none is lost.
        rows.append(cells if len(cells) == width else (cells + [""] * width)[:width])
    schema = {str(place): pl.String for place in range(width)}
    frame = pl.DataFrame(rows, schema, orient="row").select(pl.all().replace("", None))
    return frame, broken, warnings[:MAX_PER_COLUMN]


def _are_rows(lines: list[str], record: list[str], separator: str) -> bool:
    """Whether the lines of one record would each be a whole row, were it not for the quotes."""
    filled = [line.split(separator) for line in lines if line.strip()]
    whole = [cells for cells in filled if len(cells) == len(record)]
    if len(record) == 1 or len(whole) < 0.9 * len(filled):
        return False
    swallowed = "".join(cell for cell in record if "\n" in cell)
    if has_cells(swallowed):
        return True
    # An address or a poem may have as many commas by chance, but not its numbers alike.
    shapes = {tuple(bool(parse_number(cell.strip('"'))) for cell in cells) for cells in whole}
    is_terse = len(swallowed.split()) < 2 * len(record) * len(whole)
    return (len(shapes) == 1 and any(*shapes)) or (is_terse and len(whole) > 3)


def _take_record(
    lines: LineReader, separator: str, widths: range | None = None
) -> tuple[list[str], list[str]] | None:
    """The next row's lines and cells. A quote that is never closed spoils only its own line."""
    if not (taken := lines.take(1)):
        return None
    if '"' not in taken[0] and separator != " ":
        return taken, taken[0].split(separator) if taken[0] else []

    mark = re.escape(separator)

    def feed() -> Iterator[str]:
        # Spaces after a closing quote are padding, which the csv module would refuse.
        yield re.sub(f'((?:^|{mark}) *"(?:[^"]|"")*+") +(?={mark}|$)', r"\1", taken[0]) + "\n"
        # Without the second bound, an open quote on every line would take quadratic time.
        reach = min(_MAX_LINES_PER_CELL, 10 * _MAX_LINES_PER_CELL + lines.number - lines.retried)
        while len(taken) < reach and (more := lines.take(1)):
            taken.extend(more)
            yield more[0] + "\n"

    with suppress(csv.Error):
        cells = next(csv.reader(feed(), delimiter=separator, skipinitialspace=True, strict=True))
        if len(taken) == 1 or widths is None or len(cells) in widths:
            return taken, cells
    lines.put_back(taken[1:])
    lines.retried += len(taken) - 1
    return taken[:1], taken[0].split(separator)
