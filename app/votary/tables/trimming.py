"""Removes what a spreadsheet leaves around a table: empty columns, totals and footnotes."""

from dataclasses import replace

from votary.errors import counted, listed
from votary.schema.numbers import parse_number
from votary.schema.spelling import MISSING_NUMBER_WORDS, fold_text
from votary.tables.table import Table

_TOTALS = {"total", "totals", "grand total", "sum"}
_MAX_FOOTNOTES = 10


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


def drop_footer(table: Table) -> Table:
    if table.typed:
        return table
    height = len(table)
    while height > max(1, len(table) - _MAX_FOOTNOTES) and _is_footer(table, height - 1):
        height -= 1
    if height == len(table):
        return table
    dropped = table.frame.to_series()[height:]
    return replace(
        table,
        frame=table.frame.head(height),
        faults=[fault for fault in table.faults if (fault.row or 0) < height],
        notes=[*table.notes, f"Skipped {counted(len(dropped), 'footer row')}: {listed(dropped)}."],
    )


def _is_footer(table: Table, row: int) -> bool:
    """A total, or a remark that stands alone in the first column and appears nowhere above."""
    first, *others = (cell or "" for cell in table.frame.row(row))
    if not first or parse_number(first) or (table.frame.to_series().head(row) == first).any():
        return False
    alone = len(others) > 1 and not "".join(others).strip()
    return alone or (fold_text(first).rstrip(":") in _TOTALS and not _has_category(table, row))


def _has_category(table: Table, row: int) -> bool:
    """A word that the rows above use too marks a record, even one that starts with 'total'."""
    return any(
        (column.head(row) == cell).any()
        for column, cell in zip(table.frame, table.frame.row(row), strict=True)
        if cell and fold_text(cell) not in MISSING_NUMBER_WORDS and not parse_number(cell)
    )
