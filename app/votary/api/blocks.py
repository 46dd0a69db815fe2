"""Reading a large request's rows a block at a time, which bounds each step's memory and time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from votary.errors import InputError, Notice
from votary.schema import Rows, Schema, Values, merge_warnings

BLOCK_CELLS = 1_000_000


def read_in_blocks(schema: Schema, count: int, take: Callable[[slice], Sequence[object]]) -> Rows:
    """As `Schema.read_rows`, for `count` rows that `take` gives a slice of."""
    step = BLOCK_CELLS // len(schema.columns)
    if count <= step:
        rows = schema.read_rows(whole := take(slice(None)))
        rows.sent = whole.__iter__
        return rows
    parts, warnings = [], []
    for start in range(0, count, step):
        try:
            rows = schema.read_rows(take(slice(start, start + step)))
        except InputError as error:
            raise InputError.from_notices(_moved(error.errors or [error.cause], start)) from None
        parts.append(rows.values)
        warnings += _moved(rows.warnings, start)

    def sent() -> Iterator[object]:
        for start in range(0, count, step):
            yield from take(slice(start, start + step))

    return Rows(Values.concatenate(parts), merge_warnings(warnings), sent)


def _moved(notices: list[Notice], start: int) -> list[Notice]:
    return [one if one.row is None else replace(one, row=one.row + start) for one in notices]
