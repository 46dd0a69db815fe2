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
from votary.tables.totals import find_totals

_MAX_FOOTNOTES = 1_000
_REMARK = re.compile(r"(?i)(?:(?:foot)?notes?|sources?)(?: ?\d*[:.]|$)|[*†©]+ ?\w|.*\w:$")


def drop_empty_columns(table: Table) -> Table:
    """Drop the columns that have neither a name nor a value."""
    empty = [
        name
        for name in table.header.unnamed
        if not table.typed and not (table.frame[name].str.strip_chars() != "").any()
    ]
    if not empty:
        return table
    note = f"Dropped {counted(len(empty), 'empty column')} with no name."
    return replace(table, frame=table.frame.drop(empty), notes=[*table.notes, note])


def drop_closing_blanks(
    tables: Iterable[Table], limits: Limits, chunk_rows: int
) -> Iterator[Table]:
    """Hold back each chunk's last blank rows, and pass them on only if a filled row follows."""
    held, last = 0, None  # The last filled chunk waits too, to tell of the rows that are dropped.
    for table in tables:
        height = len(table) if table.typed else _filled_height(table.frame)
        if height and last is not None:
            yield last
        while height and held:
            rows = min(held, chunk_rows)
            yield replace(table, frame=table.frame.clear(rows), faults=[], warnings=[], skipped=0)
            held -= rows
        held += len(table) - height
        limits.check_blank_lines(held)
        if height:
            last = replace(table, frame=table.frame.head(height))
    if last is not None:
        doubt = f"Skipped {counted(held, 'blank row')} at the end, with no answer."
        skipped = [Notice(None, None, doubt, "closing_blanks")] * bool(held)
        yield replace(last, warnings=last.warnings + skipped)


def drop_totals_and_footnotes(table: Table) -> Table:
    if table.typed:
        return table
    labels = dict(_footnotes(table))
    body = replace(table, frame=table.frame.head(len(table) - len(labels)))
    while totals := find_totals(body):
        labels |= {row: label for row, (_, label) in totals.items()}
        if len(body) - 1 not in totals or len(totals) > 1:
            break
        body = replace(body, frame=body.frame.head(-1))  # A subtotal may lie above it.
    if not 0 < len(labels) < len(table):
        return table
    kept = np.ones(len(table), np.bool_)
    kept[list(labels)] = False
    kind = "footer row" if kept[: len(table) - len(labels)].all() else "total or footer row"
    shown = listed(dict.fromkeys(labels[row] for row in sorted(labels)), most=5)
    note = f"Skipped {counted(len(labels), kind)}: {shown.removesuffix('.')}."
    return replace(table.filter(kept), notes=[*table.notes, note])


def _filled_height(frame: pl.DataFrame) -> int:
    if not frame.height or any((cell or "").strip(PADDING) for cell in frame.row(-1)):
        return frame.height
    filled = np.delete(np.arange(frame.height), blank_rows(frame).to_numpy())
    return int(filled.max(initial=-1)) + 1


def _footnotes(table: Table) -> Iterator[tuple[int, str]]:
    """The closing rows that are unlike the records above, from the last up, each with its start."""
    frame = table.frame
    head = [row for row in frame.head(30).fill_null("").rows() if sum(map(bool, row)) > 1]
    head = head[: max(len(head) // 2, 2)]
    valued = [holds_values(column) for column in zip(*head, strict=True)] or [False] * frame.width
    broken = {fault.row for fault in table.faults}
    for row in range(len(table) - 1, max(0, len(table) - 1 - _MAX_FOOTNOTES), -1):
        cells = {at: cell.strip() for at, cell in enumerate(frame.row(row)) if (cell or "").strip()}
        if cells and not _is_footnote(frame, row, cells, valued, row in broken):
            return
        yield row, next(iter(cells.values()), "")


def _is_footnote(
    frame: pl.DataFrame, row: int, cells: dict[int, str], valued: list[bool], broken: bool
) -> bool:
    """A remark alone in the first column, or spread over columns that it does not fit."""
    first, lead = next(iter(cells.items()))
    if len(cells) == 1 and first == 0 and (frame.width > 2 or broken):
        return not is_value(lead) and not _in_a_record(frame, row, 0)
    misfits = [c for at, c in cells.items() if valued[at] and not (is_value(c) or is_number_gap(c))]
    values = sum(valued[at] and is_value(cell) for at, cell in cells.items() if at != first)
    sparse = broken or (len(cells) < frame.width and values < 2)  # A remark may give one year.
    remark = _REMARK.match(lead) and (sparse or misfits or lead.endswith(":"))
    sentence = broken and len(" ".join(cells.values()).split()) > 4  # Split at its commas.
    prose = not values and (sentence or any(len(cell.split()) > 1 for cell in misfits))
    alone = len(cells) == 1 and len(lead.split()) > 2 and any(valued)
    words = (at for at, cell in cells.items() if not (is_value(cell) or is_number_gap(cell)))
    return bool(remark or prose or alone) and not any(_in_a_record(frame, row, at) for at in words)


def _in_a_record(frame: pl.DataFrame, row: int, place: int) -> bool:
    """Whether the cell occurs above too, in a row that is mostly filled."""
    above = frame.head(row)
    same = above.filter(above.to_series(place) == frame[row, place])
    beside = same.select(pl.sum_horizontal(pl.all().str.strip_chars() != "")).to_series()
    return bool((2 * beside > frame.width).any())
