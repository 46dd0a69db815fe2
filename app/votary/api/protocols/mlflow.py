"""MLflow's scoring protocol, whose /ping and /invocations are also what SageMaker calls."""

from importlib import metadata
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse

from votary.api.bodies import Body
from votary.api.context import TheBody, TheService, check_ready, find_model, json_response, labelled
from votary.api.problems import BODY_FAULTS, MODEL_FAULTS
from votary.api.protocols.accept import WRITERS, choose_media_type
from votary.api.protocols.adapter import field, read_query
from votary.api.protocols.dataframes import example_record, read_document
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
from votary.ensemble.prediction import Prediction
from votary.errors import InputError, Notice, UnsupportedFormatError, listed, quoted
from votary.schema import Rows, Schema
from votary.service.ids import made_up_id
from votary.service.job import Job
from votary.store import StoredModel

router = APIRouter(tags=["MLflow and SageMaker"])

# The media types that are read as JSON. curl sends the second when it is given no type.
_JSON_TYPES = (b"application/json", b"application/x-www-form-urlencoded", b"")

_IDS_HEADER = "X-Record-IDs"
_ID_PREFIX_HEADER = "X-Record-ID-Prefix"
_WARNINGS_HEADER = "X-Warnings"
HEADERS = (_IDS_HEADER, _ID_PREFIX_HEADER, _WARNINGS_HEADER)
_MAX_LISTED_IDS = 100  # Proxies allow an answer's headers as little as 4 kB.
_MAX_WARNINGS_LENGTH = 250  # This much fits beside the ids.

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
_METHODS = ("predict", "predict_proba")
_OPTIONS = {"combiner": OPTIONAL_TEXT, "predict_method": {"enum": [*_METHODS, None]}}
_PARAMS = {"type": ["object", "null"], "properties": _OPTIONS}
_REQUEST = {"oneOf": [an_object({key: form}, params=_PARAMS) for key, form in _FORMS.items()]}
_ERROR = an_object({"error_code": TEXT, "message": TEXT})
_ANSWERS = answers(
    an_object({"predictions": a_list({"anyOf": [CELL, a_list({"type": "number"})]})}),
    _ERROR,
    401,
    403,
    *BODY_FAULTS,
    *MODEL_FAULTS,
)
_ANSWERS[200]["content"] |= {"text/csv": {"schema": TEXT}, "application/jsonlines": {}}


@router.get("/ping", responses=answers(an_object({"ready": BOOLEAN}), _ERROR, 503))
@router.get("/health", include_in_schema=False)
async def ping(service: TheService) -> Response:
    """A model is loaded and warm."""
    check_ready(service)
    return json_response({"ready": True})


@router.get(
    "/version",
    response_class=PlainTextResponse,
    responses={status: answers({}, _ERROR, status)[status] for status in (401, 403)},
)
def version() -> str:
    """Votary's version, where MLflow's server gives its own."""
    return metadata.version("votary")


@router.post(
    "/invocations",
    responses=_ANSWERS,
    openapi_extra={
        "parameters": in_query(
            model=TEXT,
            version={"type": "integer"},
            combiner=TEXT,
            threshold={"type": "number", "minimum": 0, "maximum": 1},
            strict=BOOLEAN,
            id=TEXT,
            record=BOOLEAN,
        ),
        "requestBody": {"required": True, "content": {"application/json": {"schema": _REQUEST}}},
    },
)
async def invocations(request: Request, service: TheService, body: TheBody) -> Response:
    """Score rows with the default model. CSV, JSON Lines and Parquet work too.

    The header `X-Warnings` names the kind and the column of any warnings.
    """
    invocation = _Invocation(body, choose_media_type(request.headers.get("accept", "")))
    query = await read_query(service, request.scope, body, invocation.read_params)
    served = await find_model(service, query, request.scope)
    needs_ids = bool(service.bookkeeper) and query.record and query.id is None
    job = Job(
        served,
        query,
        decode=lambda schema: invocation.decode(schema, needs_ids),
        encode=lambda _model, rows, prediction: invocation.encode(rows, prediction),
        light=body.is_light,
    )
    answer = await labelled(service.answer(job), job, request.scope)
    return Response(answer, headers=invocation.headers, media_type=invocation.answer_type)


def add_examples(paths: dict[str, Any], model: StoredModel) -> None:
    """Give /invocations, in an OpenAPI document, a request that works for this model."""
    body = {"dataframe_records": [example_record(model.ensemble.schema)]}
    set_examples(paths["/invocations"], body, model=model.name)


class _Invocation:
    """One request to /invocations. `read_params` notes what `encode` needs to answer it."""

    def __init__(self, body: Body, answer_type: str) -> None:
        if not body.is_table and body.media_type not in _JSON_TYPES:
            raise UnsupportedFormatError(
                f"The Content-Type {quoted(body.media_type.decode('latin-1'))} is not supported. "
                "Send application/json, text/csv, application/jsonlines or "
                "application/vnd.apache.parquet."
            )
        self.answer_type = answer_type
        self.headers: dict[str, str] = {}
        self._body = body
        self._wants_probabilities = False

    def read_params(self) -> str | None:
        """Check the body's options, and return its combiner."""
        if self._body.is_table:
            return None
        document = self._body.json()
        params = field(document, "params", dict, "the body", required=False) or {}
        # Other keys are ignored, as MLflow does. Ignoring an option would give a wrong answer.
        if any(name in document for name in _OPTIONS):
            raise InputError(
                f"The body's options go in 'params'. It has {listed(document, 5)} at its top."
            )
        unknown = [name for name in params if name not in _OPTIONS]
        if unknown:
            raise InputError(f"'params' takes {listed(_OPTIONS)}, not {listed(unknown, 5)}.")
        method = params.get("predict_method")
        if method is not None and method not in _METHODS:
            raise InputError(
                f"There is no predict_method {quoted(method)}. Choose from {listed(_METHODS)}."
            )
        self._wants_probabilities = method == "predict_proba"
        combiner: str | None = field(params, "combiner", str, "'params'", required=False)
        return combiner

    def decode(self, schema: Schema, needs_ids: bool) -> Rows:
        """Read the body's rows, and give them ids if their records need them."""
        rows = self._read(schema)
        if needs_ids:
            rows.ids = self._announce_ids(len(rows.values))
            rows.has_made_up_ids = True
        return rows

    def _announce_ids(self, count: int) -> list[str]:
        """Make up ids, and put them in a header, since the answer's body has a fixed shape."""
        if count <= _MAX_LISTED_IDS:
            ids = [made_up_id() for _ in range(count)]
            self.headers[_IDS_HEADER] = ",".join(ids)
            return ids
        prefix = f"{made_up_id()}-"
        self.headers[_ID_PREFIX_HEADER] = prefix
        return [f"{prefix}{row}" for row in range(count)]

    def _read(self, schema: Schema) -> Rows:
        if self._wants_probabilities and not schema.target.classes:
            raise InputError("This model predicts a number, so it has no 'predict_proba'.")
        if not self._body.is_table:
            return read_document(self._body.json(), schema, self._body)
        from votary.api.protocols.lines import read_table  # Polars loads only when a table arrives.

        return read_table(self._body, schema)

    def encode(self, rows: Rows, prediction: Prediction) -> bytes:
        """Write the predictions or the probabilities, in the form that the client accepts."""
        if rows.ids is None:  # The ids are taken back if the rows could not be recorded.
            self.headers.clear()
        if prediction.warnings:
            self.headers[_WARNINGS_HEADER] = _summarise(prediction.warnings)
        write = WRITERS[self.answer_type]
        if self._wants_probabilities and prediction.probabilities is not None:
            return write(prediction.probabilities)
        return write(prediction.predictions)


def _summarise(warnings: list[Notice]) -> str:
    """Name the kinds of some warnings for a header. Proxies log headers, so no cell is named."""
    kinds = "; ".join(dict.fromkeys(warning.kind for warning in warnings))
    text = kinds.encode("ascii", "backslashreplace").decode()
    if len(text) > _MAX_WARNINGS_LENGTH:
        return f"{text[:_MAX_WARNINGS_LENGTH]}..."
    return text
