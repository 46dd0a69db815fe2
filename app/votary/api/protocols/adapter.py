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
    """Return an entry of a JSON object, or refuse its type. An optional one may be null.

    `owner` is what an error calls the object, such as "the body".
    """
    if type(document) is not dict:
        raise InputError(f"Expected an object as {owner}.")
    value = document.get(key)
    if value is None and not required:
        return None
    if type(value) is not kind:
        raise InputError(f"Expected {_KINDS[kind]} as {key!r} in {owner}.")
    return value


async def read_query(
    service: Service,
    scope: Scope,
    body: Body,
    read_combiner: Callable[[], str | None],
    **from_path: str | int | None,
) -> Query:
    """Return the query string's options, joined with those of the path and the body.

    Only the combiner is kept from this reading of the body: parsed, it would wait for its turn
    to be scored at many times its size.
    """
    query = parse_query(scope["query_string"], Routes.PROTOCOLS)
    if body.is_light or body.is_table:
        combiner = read_combiner()
    else:
        combiner = await service.heavy.run(read_combiner)
    options: dict[str, Any] = {**from_path, "combiner": combiner}
    given = {name: value for name, value in options.items() if value is not None}
    for name, value in given.items():
        in_query = getattr(query, name)
        if in_query not in (None, value):
            raise InputError(f"The {name} is given as both {quoted(value)} and {quoted(in_query)}.")
    return query._replace(**given)


def read_columns(
    schema: Schema,
    names: Sequence[str],
    count: int,
    get_cells: Callable[[int, slice], list[Any]],
    convert: Callable[[list[Any], Column], list[Any]] = lambda cells, _: cells,
) -> Rows:
    """Read `count` rows that came as named columns.

    `get_cells` takes a place in `names` and a slice of the rows, and returns those cells. A column
    that the model does not use is asked for only if the rows are recorded. `convert` turns a
    protocol's own forms, such as dates in milliseconds, into cells that a column reads.
    """
    layout = schema.reader.layout(names)
    if layout.faults:
        raise InputError.from_notices(layout.faults)
    # Where each of the model's columns lies among those that were sent.
    places = [None if key is ABSENT else names.index(key) for key in layout.keys]

    def model_columns(block: slice) -> list[list[Any]]:
        """Return the model's columns for some rows, with gaps and dates as it reads them."""
        columns = []
        for place, column in zip(places, schema.columns, strict=True):
            if place is None:
                height = len(range(count)[block])
                columns.append([None] * height)
            else:
                cells = _with_gaps(get_cells(place, block), column)
                columns.append(convert(cells, column))
        return columns

    def model_rows(block: slice) -> list[list[Any]]:
        return list(map(list, zip(*model_columns(block), strict=True)))

    def sent_columns(block: slice) -> dict[str, list[Any]]:
        """Return every column that was sent, by name. The model's are as the model had them."""
        converted = dict(zip(layout.keys, model_columns(block), strict=True))
        columns = {}
        for place, name in enumerate(names):
            if name in converted:
                columns[name] = converted[name]
            else:
                with suppress(InputError):  # A column that the model ignores fails no request.
                    columns[name] = get_cells(place, block)
        return columns

    def sent_rows() -> Iterator[dict[str, Any]]:
        step = BLOCK_CELLS // len(names) + 1
        for start in range(0, count, step):
            columns = sent_columns(slice(start, start + step))
            for row in zip(*columns.values(), strict=True):
                yield dict(zip(columns, row, strict=True))

    rows = read_in_blocks(schema, count, model_rows)
    rows.sent = sent_rows
    if layout.unknown or layout.absent:
        warnings = WarningCollector()
        layout.warn(warnings, 0, len(rows.values))
        rows.warnings = merge_warnings([*warnings.notices(), *rows.warnings])
    return rows


def nan_spellings(column: Column) -> list[str]:
    """Return the spellings of NaN that mean a gap in a column, and are not its categories.

    These protocols' clients hold a gap as NaN, and spell it out when they send text.
    """
    _, _, known = column.shortcuts()
    return [word for word in ("nan", "NaN") if word not in known]


def _with_gaps(cells: list[Any], column: Column) -> list[Any]:
    """Replace each NaN, the only value that differs from itself, and its spellings with None."""
    spellings = nan_spellings(column)
    return [None if cell != cell or cell in spellings else cell for cell in cells]
