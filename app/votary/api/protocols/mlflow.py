"""MLflow's scoring protocol, whose two routes are also the ones that SageMaker calls."""

from typing import Any

from fastapi import APIRouter, Request, Response

from votary.api.bodies import Body
from votary.api.context import TheBody, TheService, check_ready, find_model, json_response
from votary.api.json_writing import to_json
from votary.api.problems import BODY_FAULTS, MODEL_FAULTS
from votary.api.protocols.adapter import field, read_columns, read_query
from votary.api.protocols.openapi import (
    BOOLEAN,
    CELL,
    OPTIONAL_TEXT,
    TEXT,
    a_list,
    an_object,
    answers,
    in_query,
    set_examples,
)
from votary.errors import InputError, UnsupportedFormatError, listed, quoted
from votary.schema import Rows, Schema
from votary.store import StoredModel

router = APIRouter(tags=["MLflow and SageMaker"])

# Besides the tables' own, and what curl sends when it is told nothing.
_JSON_TYPES = (b"application/json", b"application/x-www-form-urlencoded", b"")

_ROWS = a_list({"type": ["object", "array"]}, minItems=1)
_ROWS_OR_COLUMNS = {"anyOf": [_ROWS, {"type": "object"}]}
# The keys under which a body may hold its rows.
_FORMS = {
    "dataframe_split": an_object(
        {"data": a_list(a_list({}), minItems=1)}, columns={"type": ["array", "null"]}
    ),
    "dataframe_records": _ROWS,
    "instances": _ROWS_OR_COLUMNS,
    "inputs": _ROWS_OR_COLUMNS,
}
_PARAMS = {"type": ["object", "null"], "properties": {"combiner": OPTIONAL_TEXT}}
_REQUEST = {"oneOf": [an_object({key: form}, params=_PARAMS) for key, form in _FORMS.items()]}
_ERROR = an_object({"error_code": TEXT, "message": TEXT})


@router.get("/ping", responses=answers(an_object({"ready": BOOLEAN}), _ERROR, 503))
async def ping(service: TheService) -> Response:
    """A model is loaded and warm."""
    check_ready(service)
    return json_response({"ready": True})


@router.post(
    "/invocations",
    responses=answers(
        an_object({"predictions": a_list(CELL)}), _ERROR, 401, *BODY_FAULTS, *MODEL_FAULTS
    ),
    openapi_extra={
        "parameters": in_query(
            model=TEXT, version={"type": "integer"}, combiner=TEXT, strict=BOOLEAN
        ),
        "requestBody": {"required": True, "content": {"application/json": {"schema": _REQUEST}}},
    },
)
async def invocations(request: Request, service: TheService, body: TheBody) -> Response:
    """Score rows with the default model. CSV with a header and Parquet work too."""
    media_type = body.content_type.partition(b";")[0].strip().lower()
    if not body.is_table and media_type not in _JSON_TYPES:
        raise UnsupportedFormatError(
            f"The Content-Type {quoted(media_type.decode('latin-1'))} is not supported. "
            "Send application/json, text/csv or application/vnd.apache.parquet."
        )
    query = await read_query(service, request.scope, body, lambda: _read_combiner(body))
    served = await find_model(service, query, request.scope)
    answer = await service.predict(
        served,
        query,
        decode=lambda: _decode(body, served.model.ensemble.schema),
        encode=lambda _, prediction: to_json({"predictions": prediction.predictions.tolist()}),
        light=body.is_light,
    )
    return json_response(answer)


def add_examples(paths: dict[str, Any], model: StoredModel) -> None:
    body = {"dataframe_records": [model.ensemble.schema.example()]}
    set_examples(paths["/invocations"], body, model=model.name)


def _read_combiner(body: Body) -> str | None:
    if body.is_table:
        return None
    params = field(body.json(), "params", dict, "the body", required=False) or {}
    if unknown := [name for name in params if name != "combiner"]:
        raise InputError(f"'params' takes only 'combiner', not {listed(unknown, 5)}.")
    combiner: str | None = field(params, "combiner", str, "'params'", required=False)
    return combiner


def _decode(body: Body, schema: Schema) -> Rows:
    if body.is_table:
        return body.rows(schema)
    document = body.json()
    keys = [key for key in document if key != "params"]
    if len(keys) != 1 or keys[0] not in _FORMS:
        raise InputError(
            f"The body needs exactly one of {listed(_FORMS)}, and may have 'params'. "
            f"It has {listed(keys, 5)}."
        )
    [form] = keys
    if form == "dataframe_split":
        return _read_split(document[form], schema, body)
    if form != "dataframe_records" and type(document[form]) is dict:
        return _read_lists(document[form], schema, body)
    return _read_rows(field(document, form, list, "the body"), schema, body)


def _read_rows(rows: list[Any], schema: Schema, body: Body) -> Rows:
    body.check_rows(len(rows))
    for row in rows:  # pandas writes a gap as NaN.
        if type(row) in (dict, list):
            for key, cell in row.items() if type(row) is dict else enumerate(row):
                if cell != cell:
                    row[key] = None
    return schema.read_rows(rows)


def _read_split(frame: Any, schema: Schema, body: Body) -> Rows:
    rows = field(frame, "data", list, "'dataframe_split'")
    names = field(frame, "columns", list, "'dataframe_split'", required=False)
    if names is None:
        return _read_rows(rows, schema, body)
    body.check_rows(len(rows))
    for index, row in enumerate(rows):
        if type(row) is not list or len(row) != len(names):
            raise InputError(f"Row {index} must be a list of {len(names)} values, as 'columns' is.")
    return read_columns(schema, list(map(str, names)), lambda index: [row[index] for row in rows])


def _read_lists(lists: dict[str, Any], schema: Schema, body: Body) -> Rows:
    """A list for each column or, for one row, a single value."""
    columns = [cells if type(cells) is list else [cells] for cells in lists.values()]
    lengths = sorted({len(cells) for cells in columns})
    if len(lengths) > 1:
        raise InputError(f"The columns must have one length, but have {listed(lengths, 5)}.")
    body.check_rows(max(lengths, default=0))
    return read_columns(schema, list(lists), columns.__getitem__)
