"""Parsing and describing query strings, from the table in `votary.service.query`."""

from functools import cache, lru_cache
from typing import Any, NamedTuple, get_type_hints
from urllib.parse import parse_qs

from votary.errors import InputError, listed, quoted
from votary.service.query import Parameter, Query, Routes


class QueryField(NamedTuple):
    """A field of `Query`, and the parameter that fills it."""

    name: str
    parameter: Parameter


@cache
def fields_of(route: Routes) -> dict[str, QueryField]:
    """Return the fields that a route takes, by their parameters' names in a query."""
    fields = {}
    for name, annotation in get_type_hints(Query, include_extras=True).items():
        (parameter,) = annotation.__metadata__
        if route in parameter.routes:
            fields[parameter.name or name] = QueryField(name, parameter)
    return fields


@lru_cache(maxsize=256)
def parse_query(query_string: bytes, route: Routes = Routes.PREDICT) -> Query:
    """Read a query string, and refuse any parameter that the route does not take."""
    fields = fields_of(route)
    given = {}
    for name, texts in parse_qs(query_string.decode("latin-1"), keep_blank_values=True).items():
        if name not in fields:
            raise _unknown_parameter(name, route)
        field = fields[name]
        given[field.name] = _parse_values(name, field.parameter, texts)
    return Query(**given)


def describe_query(route: Routes) -> dict[str, dict[str, Any]]:
    """Return the OpenAPI description of each parameter that a route takes, by its name."""
    descriptions = {}
    for name, (_, parameter) in fields_of(route).items():
        schema = dict(parameter.type.schema)
        if parameter.repeatable:
            schema = {"type": "array", "items": schema}
        descriptions[name] = {
            "name": name,
            "in": "query",
            "schema": schema,
            "description": parameter.help,
        }
    return descriptions


def _parse_values(name: str, parameter: Parameter, texts: list[str]) -> Any:
    values = [_parse_value(name, parameter, text) for text in texts]
    distinct = tuple(dict.fromkeys(values))
    if parameter.repeatable:
        return distinct
    if len(distinct) > 1:
        raise InputError(f"The query gives {name!r} more than one value.")
    return distinct[0]


def _parse_value(name: str, parameter: Parameter, text: str) -> Any:
    try:
        return parameter.type.parse(text)
    except (ValueError, KeyError):
        raise InputError(
            f"The parameter {name!r} must be {parameter.type.expected}, not {quoted(text)}."
        ) from None


def _unknown_parameter(name: str, route: Routes) -> InputError:
    if route is Routes.PROTOCOLS and name in fields_of(Routes.PREDICT):
        return InputError(f"This protocol has no place for {name}. Use /predict.")
    choices = listed(fields_of(route))
    return InputError(f"There is no query parameter {quoted(name)}. Choose from {choices}.")
