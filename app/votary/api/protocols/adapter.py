"""What the protocols share: options that come in the body, and rows that come as columns."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from starlette.types import Scope

from votary.api.blocks import BLOCK_CELLS, read_in_blocks
from votary.api.bodies import Body
from votary.api.query import parse_query
from votary.errors import InputError, quoted
from votary.schema import Column, Rows, Schema, merge_warnings
from votary.schema.notices import WarningCollector
from votary.schema.rows import ABSENT
from votary.service.query import Query, Routes
from votary.service.service import Service

_KINDS: dict[type, str] = {dict: "an object", list: "a list", str: "text"}


def field(document: Any, key: str, kind: type, owner: str, *, required: bool = True) -> Any:
    """One entry of a JSON object, of the given type. An optional one may be absent or null."""
    if type(document) is not dict:
        raise InputError(f"Expected an object as {owner}.")
    value = document.get(key)
    if type(value) is not kind and (required or value is not None):
        raise InputError(f"Expected {_KINDS[kind]} as {key!r} in {owner}.")
    return value


async def read_query(
    service: Service,
    scope: Scope,
    body: Body,
    read_combiner: Callable[[], str | None],
    **from_path: str | int | None,
) -> Query:
    """The query string, joined with what the protocol says in its path and its body.

    Only the combiner is kept from this reading of the body: parsed, it would wait for its turn
    to be scored at many times its size.
    """
    query = parse_query(scope["query_string"], Routes.PROTOCOLS)
    quick = body.is_light or body.is_table
    combiner = read_combiner() if quick else await service.heavy.run(read_combiner)
    given: dict[str, Any] = {
        name: value
        for name, value in (from_path | {"combiner": combiner}).items()
        if value is not None
    }
    for name, value in given.items():
        if (other := getattr(query, name)) not in (None, value):
            raise InputError(f"The {name} is given as both {quoted(value)} and {quoted(other)}.")
    return query._replace(**given)


def read_columns(
    schema: Schema,
    names: Sequence[str],
    count: int,
    cells: Callable[[int, slice], list[Any]],
    convert: Callable[[list[Any], Column], list[Any]] = lambda cells, _: cells,
) -> Rows:
    """Read named columns of `count` rows. `cells` is asked, by position, only for those in use."""
    layout = schema.reader.layout(names)
    if layout.faults:
        raise InputError.from_notices(layout.faults)
    places = [None if key is ABSENT else names.index(key) for key in layout.keys]

    def take(part: slice) -> list[list[Any]]:
        gaps = [None] * len(range(count)[part])
        columns = [
            gaps if place is None else convert(_with_gaps(cells(place, part), column), column)
            for place, column in zip(places, schema.columns, strict=True)
        ]
        return list(map(list, zip(*columns, strict=True)))

    def sent() -> Iterator[dict[str, Any]]:
        used = {key: place for place, key in enumerate(layout.keys) if key is not ABSENT}
        step = BLOCK_CELLS // len(names) + 1
        for part in (slice(start, start + step) for start in range(0, count, step)):
            read = list(zip(*take(part), strict=True))  # With gaps and dates as the model had them.
            columns: dict[str, Sequence[Any]] = {}
            for place, name in enumerate(names):
                with suppress(InputError):  # A column that the model ignores fails no request.
                    columns[name] = read[used[name]] if name in used else cells(place, part)
            for row in zip(*columns.values(), strict=True):
                yield dict(zip(columns, row, strict=True))

    rows = read_in_blocks(schema, count, take)
    rows.sent = sent
    if layout.unknown or layout.absent:
        layout.warn(warnings := WarningCollector(), 0, len(rows.values))
        rows.warnings = merge_warnings([*warnings.notices(), *rows.warnings])
    return rows


def nan_spellings(column: Column) -> list[str]:
    """These protocols' clients hold a gap as NaN, which text spells out. It may be a category."""
    _, _, known = column.shortcuts()
    return [word for word in ("nan", "NaN") if word not in known]


def _with_gaps(cells: list[Any], column: Column) -> list[Any]:
    spellings = nan_spellings(column)
    return [None if cell != cell or cell in spellings else cell for cell in cells]
