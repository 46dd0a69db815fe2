"""Reading a large request's rows a block at a time, which bounds each step's memory and time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from votary.errors import InputError, Notice
from votary.schema import Rows, Schema, Values, merge_warnings

BLOCK_CELLS = 1_000_000


def read_in_blocks(schema: Schema, count: int, take: Callable[[slice], Sequence[object]]) -> Rows:
    """Read `count` rows as `Schema.read_rows` does. `take` returns a slice of the rows."""
    block_rows = BLOCK_CELLS // len(schema.columns)
    if count <= block_rows:
        sent_rows = take(slice(None))
        rows = schema.read_rows(sent_rows)
        rows.sent = sent_rows.__iter__
        return rows

    blocks = [slice(start, start + block_rows) for start in range(0, count, block_rows)]
    values = []
    warnings = []
    for block in blocks:
        try:
            rows = schema.read_rows(take(block))
        except InputError as error:
            faults = error.errors or [error.cause]
            raise InputError.from_notices(_renumbered(faults, block.start)) from None
        values.append(rows.values)
        warnings += _renumbered(rows.warnings, block.start)

    def sent() -> Iterator[object]:
        for block in blocks:
            yield from take(block)

    return Rows(Values.concatenate(values), merge_warnings(warnings), sent)


def _renumbered(notices: list[Notice], first_row: int) -> list[Notice]:
    """Count a block's notices by the rows of the whole request."""
    renumbered = []
    for notice in notices:
        if notice.row is None:
            renumbered.append(notice)
        else:
            renumbered.append(replace(notice, row=notice.row + first_row))
    return renumbered
