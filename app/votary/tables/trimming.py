"""Removes what a spreadsheet leaves around a table: blanks, totals and footnotes."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from votary.errors import Notice, counted, listed
from votary.schema.spelling import is_number_gap
from votary.tables.formats.header_detection import PADDING, blank_rows, holds_values, is_value
from votary.tables.limits import Limits
from votary.tables.table import Table
from votary.tables.totals import ends_with_sums, find_totals

_MAX_FOOTNOTES = 1_000
_SAMPLE_ROWS = 30  # The first rows, which show what a record looks like.
_REMARK = re.compile(r"(?i)(?:(?:foot)?notes?|sources?)(?: ?\d*[:.]|$)|[*†©]+ ?\w|.*\w:$")


def drop_empty_columns(table: Table) -> Table:
    """Drop the columns that have neither a name nor a value."""
    if table.typed:
        return table
    empty = [name for name in table.header.unnamed if _is_empty(table.frame[name])]
    if not empty:
        return table
    note = f"Dropped {counted(len(empty), 'empty column')} with no name."
    return replace(table, frame=table.frame.drop(empty), notes=[*table.notes, note])


def drop_closing_blanks(
    tables: Iterable[Table], limits: Limits, chunk_rows: int
) -> Iterator[Table]:
    """Hold back each chunk's last blank rows, and pass them on only if a filled row follows."""
    blank_count = 0
    waiting = None  # The last filled chunk waits too, to carry the warning about dropped rows.
    for table in tables:
        filled_height = len(table) if table.typed else _filled_height(table.frame)
        if filled_height:
            if waiting is not None:
                yield waiting
            yield from _blank_chunks(table, blank_count, chunk_rows)
            blank_count = 0
            waiting = replace(table, frame=table.frame.head(filled_height))
        blank_count += len(table) - filled_height
        limits.check_blank_lines(blank_count)
    if waiting is None:
        return
    if blank_count:
        statement = f"Skipped {counted(blank_count, 'blank row')} at the end, with no answer."
        warning = Notice.general(statement, "closing_blanks")
        waiting = replace(waiting, warnings=[*waiting.warnings, warning])
    yield waiting


def drop_totals_and_footnotes(table: Table) -> Table:
    """Drop the rows that are totals or footnotes, and add a note that names them."""
    labels = {} if table.typed else _footnotes(table)
    body = replace(table, frame=table.frame.head(len(table) - len(labels)))
    labels |= _totals(body)
    if len(body) - 1 not in labels and ends_with_sums(body.frame):
        labels[len(body) - 1] = "sums with no label"
    if not 0 < len(labels) < len(table):
        return table

    kept = np.ones(len(table), np.bool_)
    kept[list(labels)] = False
    are_all_at_end = kept[: len(table) - len(labels)].all()
    kind = "footer row" if are_all_at_end else "total or footer row"
    distinct_labels = dict.fromkeys(labels[row] for row in sorted(labels))
    shown = listed(distinct_labels, most=5).removesuffix(".")
    note = f"Skipped {counted(len(labels), kind)}: {shown}."
    return replace(table.filter(kept), notes=[*table.notes, note])


def reject_closing_sums(
    table: Table, above: pl.DataFrame | None = None, earlier: Iterable[pl.DataFrame] = ()
) -> Table:
    """Give a fault to the row of sums with no label that training would drop, if there is one.

    If the table is a file's last chunk, `above` holds the few rows before it, and `earlier` the
    rest. Matching finds the totals that have a label.
    """
    may_have_footnotes = table.faults or not all(table.frame.row(-1))
    footnotes = _footnotes(table) if may_have_footnotes and not table.typed else {}
    body = replace(table, frame=table.frame.head(len(table) - len(footnotes)))
    row = len(body) - 1
    frame = body.frame if above is None else pl.concat([above, body.frame], how="diagonal_relaxed")
    if not ends_with_sums(frame, earlier) or row in find_totals(body):
        return table
    fault = Notice(
        row, None, "Its numbers are the totals of the rows above. Remove it.", "total_row"
    )
    return replace(table, faults=[*table.faults, fault])


def _is_empty(cells: pl.Series) -> bool:
    return not (cells.str.strip_chars() != "").any()


def _blank_chunks(table: Table, count: int, chunk_rows: int) -> Iterator[Table]:
    """Yield `count` blank rows with a table's columns, in chunks."""
    for start in range(0, count, chunk_rows):
        frame = table.frame.clear(min(count - start, chunk_rows))
        yield replace(table, frame=frame, faults=[], warnings=[], skipped=0)


def _filled_height(frame: pl.DataFrame) -> int:
    """Return the number of rows up to and including the last that is not blank."""
    if not frame.height or any((cell or "").strip(PADDING) for cell in frame.row(-1)):
        return frame.height
    filled_rows = np.delete(np.arange(frame.height), blank_rows(frame).to_numpy())
    return int(filled_rows.max(initial=-1)) + 1


def _totals(table: Table) -> dict[int, str]:
    """Return the label of each total, by row."""
    labels = {}
    while True:
        totals = find_totals(table)
        for row, label in totals.items():
            labels[row] = label.text
        last_row = len(table) - 1
        if list(totals) != [last_row]:
            return labels
        # A subtotal may lie just above a lone closing total.
        table = replace(table, frame=table.frame.head(-1))


def _footnotes(table: Table) -> dict[int, str]:
    """Return the closing rows that are unlike the records above, each with its first cell."""
    frame = table.frame
    is_valued = _valued_columns(frame)
    broken_rows = {fault.row for fault in table.faults}
    last_row = len(table) - 1
    footnotes = {}
    for row in range(last_row, max(0, last_row - _MAX_FOOTNOTES), -1):
        cells = _filled_cells(frame, row)
        if cells and not _is_footnote(frame, row, cells, is_valued, row in broken_rows):
            break
        footnotes[row] = next(iter(cells.values()), "")
    return footnotes


def _valued_columns(frame: pl.DataFrame) -> list[bool]:
    """Return whether each column holds numbers or dates in the first records."""
    head = frame.head(_SAMPLE_ROWS).fill_null("").rows()
    records = [row for row in head if sum(map(bool, row)) > 1]
    if not records:
        return [False] * frame.width
    records = records[: max(len(records) // 2, 2)]  # In a short table, the rest may be footnotes.
    return [holds_values(column) for column in zip(*records, strict=True)]


def _filled_cells(frame: pl.DataFrame, row: int) -> dict[int, str]:
    """Return a row's cells that are not blank, by place and without their padding."""
    stripped = [(cell or "").strip() for cell in frame.row(row)]
    return {place: cell for place, cell in enumerate(stripped) if cell}


def _is_footnote(
    frame: pl.DataFrame, row: int, cells: dict[int, str], is_valued: list[bool], is_broken: bool
) -> bool:
    """Return whether a row is a remark: alone in the first column, or spread where it fits ill."""
    first_place, first_cell = next(iter(cells.items()))
    if len(cells) == 1 and first_place == 0 and (frame.width > 2 or is_broken):
        return not is_value(first_cell) and not _occurs_in_record(frame, row, 0)

    words = {place: cell for place, cell in cells.items() if _is_word(cell)}
    misfits = [cell for place, cell in words.items() if is_valued[place]]
    later_places = list(cells)[1:]
    value_count = sum(is_valued[place] and is_value(cells[place]) for place in later_places)

    # A remark may give one value, such as a year.
    is_sparse = is_broken or (len(cells) < frame.width and value_count < 2)
    is_unlike_record = is_sparse or misfits or first_cell.endswith(":")
    is_remark = _REMARK.match(first_cell) and is_unlike_record

    # A sentence that was split at its commas has the wrong number of cells.
    is_split_sentence = is_broken and len(" ".join(cells.values()).split()) > 4
    has_misfit_phrase = any(len(cell.split()) > 1 for cell in misfits)
    is_prose = value_count == 0 and (is_split_sentence or has_misfit_phrase)

    is_lone_phrase = len(cells) == 1 and len(first_cell.split()) > 2 and any(is_valued)
    if not (is_remark or is_prose or is_lone_phrase):
        return False
    return not any(_occurs_in_record(frame, row, place) for place in words)


def _is_word(cell: str) -> bool:
    return not (is_value(cell) or is_number_gap(cell))


def _occurs_in_record(frame: pl.DataFrame, row: int, place: int) -> bool:
    """Return whether a cell also occurs above, in a row that is mostly filled."""
    above = frame.head(row)
    matching = above.filter(above.to_series(place) == frame[row, place])
    filled_counts = matching.select(pl.sum_horizontal(pl.all().str.strip_chars() != "")).to_series()
    return bool((2 * filled_counts > frame.width).any())
