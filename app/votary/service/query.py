"""The table of query parameters: what a request may ask for, besides its rows.

Each field of `Query` is one parameter. The HTTP layer parses and describes them from here.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Flag, auto
from typing import Annotated, Any, NamedTuple

from votary.ensemble.combiners import COMBINERS
from votary.ensemble.combiners.own_weights import Weights, parse_weights
from votary.ensemble.ensemble import DETAILS
from votary.errors import listed


class Routes(Flag):
    """The routes that take a parameter."""

    PREDICT = auto()
    EXPLAIN = auto()
    COMBINE = auto()
    PROTOCOLS = auto()  # Those of other servers, whose answers have a fixed shape.

    NATIVE = PREDICT | EXPLAIN
    SCORING = NATIVE | PROTOCOLS


@dataclass(frozen=True)
class ValueType:
    """The values that a parameter takes."""

    parse: Callable[
        [str], Any
    ]  # Raises ValueError or KeyError for a text that is not such a value.
    expected: str  # Completes the sentence "The parameter must be ...".
    schema: Mapping[str, Any]  # The JSON schema of one value.


@dataclass(frozen=True)
class Parameter:
    """The type, the help and the scope of a query parameter."""

    type: ValueType
    help: str
    routes: Routes = Routes.SCORING
    repeatable: bool = False  # The field then holds a tuple of values.
    name: str | None = None  # The name in a query, where it is not the field's.


_BOOLEANS = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}


def _parse_boolean(text: str) -> bool:
    return _BOOLEANS[text.lower()]


def _parse_detail(text: str) -> str:
    if text not in DETAILS:
        raise ValueError(text)
    return text


_TEXT = ValueType(str, "text", {"type": "string"})
_BOOLEAN = ValueType(_parse_boolean, "true or false", {"type": "boolean"})
_VERSION = ValueType(int, "a whole number", {"type": "integer", "minimum": 1})
_COMBINER = ValueType(str, "a combiner's name", {"type": "string", "enum": list(COMBINERS)})
_WEIGHTS = ValueType(parse_weights, "members and their weights", {"type": "string"})
_DETAIL = ValueType(
    _parse_detail, f"one of {listed(DETAILS)}", {"type": "string", "enum": list(DETAILS)}
)
_PROBABILITY = ValueType(
    float, "a number from 0 to 1", {"type": "number", "minimum": 0, "maximum": 1}
)
_SHARE = ValueType(
    float,
    "a number between 0 and 1",
    {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1},
)


class Query(NamedTuple):
    """What a request asks for, besides its rows. Requests with equal queries may share a batch."""

    model: Annotated[
        str | None,
        Parameter(
            _TEXT,
            "Needed if there are several and no default. "
            "Each has columns of its own: send the example that has its name.",
        ),
    ] = None
    combiner: Annotated[
        str | None,
        Parameter(
            _COMBINER,
            "Defaults to the model's own, and must be one that it has.",
            Routes.SCORING | Routes.COMBINE,
        ),
    ] = None
    weights: Annotated[
        Weights,
        Parameter(
            _WEIGHTS,
            "Your own weights for a weighted combiner, such as `dt:2,svm:1`. "
            "Other members get none.",
            Routes.SCORING | Routes.COMBINE,
        ),
    ] = ()
    version: Annotated[int | None, Parameter(_VERSION, "Defaults to the current one.")] = None
    detail: Annotated[
        tuple[str, ...],
        Parameter(
            _DETAIL,
            "Adds every member's or every combiner's answer.",
            Routes.NATIVE,
            repeatable=True,
        ),
    ] = ()
    id: Annotated[
        str | None,
        Parameter(_TEXT, "The column of the rows that holds their ids."),
    ] = None
    record: Annotated[
        bool,
        Parameter(_BOOLEAN, "False keeps the request out of the records and counts."),
    ] = True
    strict: Annotated[bool, Parameter(_BOOLEAN, "Makes warnings errors.")] = False
    threshold: Annotated[
        float | None,
        Parameter(
            _PROBABILITY,
            "For two classes: predicts the positive class where its probability is at least this.",
        ),
    ] = None
    coverage: Annotated[
        float | None,
        Parameter(
            _SHARE,
            "For regression: adds intervals that hold this share of true values.",
            Routes.NATIVE,
        ),
    ] = None
    explained_class: Annotated[
        str | None,
        Parameter(
            _TEXT, "Explains this class, not the predicted one.", Routes.EXPLAIN, name="class"
        ),
    ] = None
