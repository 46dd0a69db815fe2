"""The query string of the routes that score rows."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any
from urllib.parse import parse_qs

from votary.ensemble.combiners.own_weights import parse_weights
from votary.ensemble.ensemble import DETAILS
from votary.errors import InputError, listed, quoted
from votary.service.service import Query

_BOOLEANS = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}

# Each parameter's parser, and what it wants.
_PARAMETERS: dict[str, tuple[Callable[[str], Any], str]] = {
    "model": (str, "a model's name"),
    "version": (int, "a whole number"),
    "combiner": (str, "a combiner's name"),
    "detail": (lambda text: DETAILS[DETAILS.index(text)], f"one of {listed(DETAILS)}"),
    "strict": (lambda text: _BOOLEANS[text.lower()], "true or false"),
    "id": (str, "a column's name"),
    "record": (lambda text: _BOOLEANS[text.lower()], "true or false"),
    "coverage": (float, "a number between 0 and 1"),
    "threshold": (float, "a number from 0 to 1"),
    "weights": (parse_weights, "members and their weights"),
}


@lru_cache(maxsize=256)
def parse_query(query_string: bytes, known: tuple[str, ...] = tuple(_PARAMETERS)) -> Query:
    fields: dict[str, Any] = {}
    for name, texts in parse_qs(query_string.decode("latin-1")).items():
        if name not in known:
            raise InputError(
                f"There is no query parameter {quoted(name)}. Choose from {listed(known)}."
            )
        values = tuple(dict.fromkeys(_parse(name, text) for text in texts))
        if name != "detail" and len(values) > 1:
            raise InputError(f"The query gives {name!r} more than one value.")
        fields[name] = values if name == "detail" else values[0]
    return Query(**fields)


def _parse(name: str, text: str) -> Any:
    parser, wanted = _PARAMETERS[name]
    try:
        return parser(text)
    except (ValueError, KeyError):
        raise InputError(f"The parameter {name!r} must be {wanted}, not {quoted(text)}.") from None
