"""Reading the body of `POST /feedback`. Importing this module imports Polars and SQLAlchemy."""

from collections.abc import Collection, Iterable, Sequence
from functools import cache, partial
from typing import Any

from votary import tables
from votary.api.bodies import Body
from votary.errors import InputError, Notice, counted, listed, quoted
from votary.records import NewOutcome
from votary.schema import Label, Schema, Target, TextColumn
from votary.schema.spelling import CellError, Vocabulary, as_text
from votary.service.ids import as_id, read_ids
from votary.support.times import read_last_moment

_DEFAULT_ID_COLUMN = "id"


def read_outcomes(
    body: Body, schema: Schema, id_column: str | None, time_column: str | None
) -> list[NewOutcome]:
    """Read the outcomes in a table or in a JSON object. Classes get the model's spelling."""
    if body.is_table:
        return _from_table(body, schema, id_column or _DEFAULT_ID_COLUMN, time_column)
    if id_column:
        raise InputError("`id` names a column of a table. In JSON the ids go in 'ids'.")
    if time_column:
        raise InputError("`time` names a column of a table. In JSON the times go in 'times'.")
    return _from_json(body, schema)


def _from_table(
    body: Body, schema: Schema, id_column: str, time_column: str | None
) -> list[NewOutcome]:
    """Read a table. A row with a blank target has no outcome yet, and is passed over."""
    target = schema.target
    names = [id_column, time_column] if time_column else [id_column]
    table = body.table(tables.ReadOptions(header=True), _schema(target, names))
    ids = table.column(id_column).to_list()
    labels = _labels_by_row(table, target)
    times = {}
    if time_column:
        times = _read_times(table.column(time_column).to_list(), labels)
    exposures = _read_exposures(table, schema, labels)
    return [
        NewOutcome(as_id(ids[row], row), label, times.get(row), exposures.get(row))
        for row, label in labels.items()
    ]


def _from_json(body: Body, schema: Schema) -> list[NewOutcome]:
    target = schema.target
    document = body.json()
    _check_keys(document)
    cells = document["targets"]
    if type(cells) is not list or not cells:
        raise InputError("'targets' must be a list of one outcome or more.")
    body.check_rows(len(cells))
    ids = read_ids(document["ids"], len(cells), "target")

    rows = [{target.name: cell} for cell in cells]
    table = tables.read_table(rows, schema=_schema(target, [_DEFAULT_ID_COLUMN]))
    labels = _labels_by_row(table, target)
    for row, cell in enumerate(cells):
        if row not in labels:
            message = f"{quoted(cell)} is no outcome. Leave out an id that has none yet."
            raise InputError.from_notices([Notice(row, target.name, message, "bad_cell")])

    times = {}
    if document.get("times") is not None:
        times = _read_times(_one_for_each(document, "time"), labels)
    exposures = {}
    if document.get("exposures") is not None:
        if target.exposure is None:
            raise InputError("The model has no exposure. Leave out 'exposures'.")
        rows = [{target.exposure: cell} for cell in _one_for_each(document, "exposure")]
        table = tables.read_table(rows, schema=_schema(target, [target.exposure]))
        exposures = _read_exposures(table, schema, labels)
    return [
        NewOutcome(ids[row], label, times.get(row), exposures.get(row))
        for row, label in labels.items()
    ]


def _one_for_each(document: dict[str, Any], noun: str) -> list[object]:
    """Return the list under the plural of a noun, which must have an entry for each target."""
    cells = document[f"{noun}s"]
    count = len(document["targets"])
    if type(cells) is not list or len(cells) != count:
        raise InputError(f"'{noun}s' must be a list of {counted(count, noun)}.")
    return cells


def _check_keys(document: object) -> None:
    rule = 'The body must be like {"ids": [...], "targets": [...]}, with "times" if need be'
    if type(document) is not dict:
        raise InputError(f"{rule}.")
    if document.keys() - {"times", "exposures"} != {"ids", "targets"}:
        raise InputError(f"{rule}; it has the keys {listed(document, 5)}.")


def _read_times(cells: Sequence[object], rows: Iterable[int]) -> dict[int, int]:
    """Read the times in some rows. A row with a blank has none."""
    read = cache(partial(read_last_moment, role="An outcome's time"))
    times = {}
    for row in rows:
        try:
            text = as_text(cells[row]).strip()
            if text:
                times[row] = read(text)
        except (CellError, InputError) as error:
            raise InputError.from_notices([Notice(row, None, str(error), "bad_cell")]) from None
    return times


def _read_exposures(
    table: tables.Table, schema: Schema, rows: Collection[int]
) -> dict[int, dict[str, float]]:
    """Read the exposures in some rows, if the table has them. A blank leaves the request's."""
    place = schema.exposure_place
    if place is None:
        return {}
    column = schema.columns[place]
    if Vocabulary(table.frame.columns).find(column.name) is None:
        return {}
    cells = table.column(column.name).to_list()
    blanks = {row for row, cell in enumerate(cells) if cell is None or not str(cell).strip()}
    given = set(rows) - blanks
    matched = tables.match(table, Schema((column,), schema.target))
    faults = [fault for fault in matched.faults if fault.row in given]
    if faults:
        raise InputError.from_notices(faults)
    exposures = matched.values.numbers[:, 0].tolist()
    return {row: {column.name: exposures[row]} for row in given}


def _labels_by_row(table: tables.Table, target: Target) -> dict[int, Label]:
    """Return the class or the value of each row whose target is not blank."""
    name = table.column(target.name).name
    faults = [fault for fault in table.faults if fault.column in (None, name)]
    if faults:
        raise InputError.from_notices(faults)
    matched = tables.match_targets(table, target)
    if matched is None:
        return {}
    values, rows = matched
    labels = [target.classes[index] for index in values] if target.classes else values.tolist()
    return dict(zip(rows.tolist(), labels, strict=True))


def _schema(target: Target, names: list[str]) -> Schema:
    """Return a schema for outcomes. With a schema, the reader trims no row or column as clutter."""
    columns = tuple(TextColumn(name=name, typical=0) for name in names)
    return Schema(columns, target)
