"""The table of query parameters, against the routes and the manual."""

from pathlib import Path

import pytest

from votary.api.query import fields_of, parse_query
from votary.errors import InputError
from votary.service.query import Query, Routes


def described(client, path):
    parameters = client.get("/openapi.json").json()["paths"][path]["post"]["parameters"]
    return [parameter["name"] for parameter in parameters if parameter["in"] == "query"]


@pytest.mark.parametrize("route", [Routes.PREDICT, Routes.EXPLAIN, Routes.COMBINE])
def test_a_route_describes_what_it_parses(client, route):
    assert described(client, f"/{route.name.lower()}") == list(fields_of(route))


@pytest.mark.parametrize("path", ["/invocations", "/v2/models/{name}/infer"])
def test_a_protocol_describes_nothing_that_it_refuses(client, path):
    assert set(described(client, path)) <= set(fields_of(Routes.PROTOCOLS))


def test_the_manual_lists_every_parameter():
    manual = (Path(__file__).parents[2] / "docs" / "serving.md").read_text()
    assert [name for name in fields_of(Routes.PREDICT) if f"| `{name}" not in manual] == []


def test_a_parameter_fills_its_field_only_on_its_routes():
    text = b"class=yes&detail=members&detail=combiners&detail=members&strict=YES"
    expected = Query(explained_class="yes", detail=("members", "combiners"), strict=True)
    assert parse_query(text, Routes.EXPLAIN) == expected
    with pytest.raises(InputError, match="no query parameter 'class'"):
        parse_query(text, Routes.PREDICT)
    with pytest.raises(InputError, match="no place for coverage"):
        parse_query(b"coverage=0.9", Routes.PROTOCOLS)
