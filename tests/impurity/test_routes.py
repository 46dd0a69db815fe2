import json
import math

import pytest

from votary.impurity.options import MAX_DEPTH

CSV = {"content-type": "text/csv"}


def post_table(client, route, content, **query):
    return client.post(f"/impurity/{route}", params=query, content=content, headers=CSV)


@pytest.mark.parametrize(
    ("node", "n"),
    [
        ({"labels": ["a", "b", "a", "c"]}, 4),
        ({"labels": [1, True, 1.0, "1"]}, 4),
        ({"counts": [2, 1, 0, 1]}, 4),
        ({"counts": [0.25, 0.125, 0.125]}, 0.5),
        ({"probabilities": [0.5, 0.25, 0.25]}, None),
    ],
)
def test_every_form_of_a_node(client, node, n):
    assert client.post("/impurity", json=node).json() == pytest.approx(
        {"n": n, "gini": 0.625, "entropy": 1.5, "classification_error": 0.5, "unit": "bits"}
    )


def test_a_node_of_values(client):
    answer = client.post("/impurity", json={"values": [1e9, 1e9 + 2]}).json()
    assert answer == {"n": 2, "variance": 1}


@pytest.mark.parametrize(
    ("base", "unit", "entropy"), [("e", "nats", math.log(2)), ("10", "hartleys", math.log10(2))]
)
def test_answers_name_their_unit(client, base, unit, entropy):
    node = client.post(f"/impurity?base={base}", json={"counts": [1, 1]}).json()
    table = post_table(client, "features", "x,y\n1,a\n2,b\n", target="y", base=base).json()
    assert (node["unit"], node["entropy"]) == (unit, pytest.approx(entropy))
    assert (table["unit"], table["impurity"]) == (unit, pytest.approx(entropy))


def test_the_gain_of_labels(client):
    children = [{"labels": ["a", "a"]}, {"labels": ["b", "c"]}]
    answer = client.post("/impurity/gain", json={"children": children}).json()
    assert answer["gain"] == pytest.approx(
        {"gini": 0.375, "entropy": 1, "classification_error": 0.25}
    )
    assert (answer["split_information"], answer["gain_ratio"]) == pytest.approx((1, 1))
    assert [node["n"] for node in (answer["parent"], *answer["children"])] == [4, 2, 2]


def test_the_gain_of_values(client):
    children = [{"values": [1, 3]}, {"values": [5, 7]}]
    answer = client.post("/impurity/gain", json={"children": children}).json()
    assert answer["parent"] == {"n": 4, "variance": 5}
    assert (answer["gain"], answer["gain_ratio"]) == ({"variance": 4}, None)


@pytest.mark.parametrize(
    ("route", "body", "cause"),
    [
        ("", {}, "exactly one of"),
        ("", [1, 2], "exactly one of"),
        ("", {"counts": [1], "labels": [1]}, "exactly one of"),
        ("", {"count": [1]}, "this has 'count'"),
        ("", {"counts": 3}, "must be a list"),
        ("", {"counts": []}, "counts are empty"),
        ("", {"labels": []}, "labels are empty"),
        ("", {"values": []}, "values are empty"),
        ("", {"counts": [1, -2]}, "negative, but item 1"),
        ("", {"counts": [0, 0]}, "all zero"),
        ("", {"counts": [1e308, 1e308]}, "too large"),
        ("", {"counts": [1, True]}, "item 1 is True"),
        ("", {"counts": [math.nan]}, "finite numbers"),
        ("", {"labels": ["a", None]}, "item 1 is null"),
        ("", {"labels": [["a"]]}, "item 0 is a list"),
        ("", {"values": [1e308, -1e308]}, "overflows"),
        ("", {"probabilities": [0.5, 0.4]}, "sum to 0.9"),
        ("", {"probabilities": [1.5, -0.5]}, "negative"),
        ("?base=3", {"counts": [1]}, "'2', 'e' or '10'"),
        ("?bsae=e", {"counts": [1]}, "bsae"),
        ("/gain", {"counts": [1]}, "children"),
        ("/gain", {"children": [{"counts": [1]}] * 1001}, "limit is 1,000"),
        ("/gain", {"children": []}, "children are empty"),
        ("/gain", {"children": [{"counts": [1]}, {"counts": [0]}]}, "Child 1: The counts are all"),
        ("/gain", {"children": [{"counts": [1]}, {"counts": [1, 2]}]}, "child 1 has 2"),
        ("/gain", {"children": [{"counts": [1]}, {"values": [1]}]}, "mix counts and values"),
        ("/gain", {"children": [{"probabilities": [1]}]}, "size"),
    ],
)
def test_a_bad_node_is_a_422_that_names_the_cause(client, route, body, cause):
    response = client.post(f"/impurity{route}", content=json.dumps(body))
    assert response.status_code == 422
    assert cause in response.json()["detail"]


@pytest.mark.parametrize("route", ["features", "tree"])
@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ({}, "'target'"),
        ({"target": "lost"}, "'late'"),
        ({"target": "late", "criterion": "variance"}, "does not fit classification"),
        ({"target": "km", "criterion": "gini"}, "does not fit regression"),
        ({"target": "late", "criterion": "chaos"}, "'gain_ratio'"),
        ({"target": "late", "task": "regression"}, "needs numbers"),
        ({"target": "late", "categorical": "lost"}, "'lost'"),
        ({"target": "late", "min_gain": "nan"}, "min_gain"),
    ],
)
def test_a_bad_query_is_a_422_that_names_the_cause(client, deliveries, route, query, cause):
    response = post_table(client, route, deliveries.read_bytes(), **query)
    assert response.status_code == 422
    assert cause in response.json()["detail"]


def test_limits_on_rows_and_classes(client):
    classes = "x,y\n" + "".join(f"{row % 7},c{row % 101}\n" for row in range(303))
    for response, limit in [
        (client.post("/impurity", json={"labels": [0] * 2001}), "2,000"),
        (post_table(client, "features", "x,y\n" + "1,a\n" * 2001, target="y"), "2,000"),
        (post_table(client, "tree", classes, target="y"), "100"),
    ]:
        assert response.status_code == 413
        assert limit in response.json()["detail"]


def test_identifiers_and_free_text_are_left_out_and_named(client):
    rows = [
        {"ticket": f"T-{n}", "remark": f"the caller said thing {n}", "age": n % 4, "y": n % 4 > 1}
        for n in range(40)
    ]
    for route in "features", "tree":
        answer = client.post(f"/impurity/{route}?target=y", json={"instances": rows}).json()
        left_out = {column["name"]: column["type"] for column in answer["left_out"]}
        assert left_out == {"ticket": "identifier", "remark": "text"}
    assert [child["prediction"] for child in answer["tree"]["children"]] == [False, True]


@pytest.mark.parametrize(
    ("early", "late", "threshold"),
    [
        ("2024-01-02", "2024-01-04", "2024-01-03"),
        ("2024-01-02T08:00:01", "2024-01-02T08:00:02", "2024-01-02T08:00:01"),
    ],
)
def test_a_date_splits_at_a_date(client, early, late, threshold):
    table = f"day,y\n{early},a\n{late},b\n"
    [feature] = post_table(client, "features", table, target="y").json()["features"]
    assert feature["threshold"] == threshold


@pytest.mark.parametrize(("route", "schema"), [("features", "Ranking"), ("tree", "Tree")])
def test_openapi_names_every_field(client, deliveries, route, schema):
    schemas = client.get("/openapi.json").json()["components"]["schemas"]
    answer = post_table(client, route, deliveries.read_bytes(), target="late").json()
    assert answer.keys() == schemas[schema]["properties"].keys()


def test_a_picture(client, deliveries):
    response = post_table(client, "tree", deliveries.read_bytes(), target="late", format="svg")
    assert response.headers["content-type"] == "image/svg+xml"
    assert ">carrier = bike<" in response.text


def test_the_deepest_tree_is_still_json(client):
    table = "x,y\n" + "".join(f"{row + 0.5},{row % 2}\n" for row in range(300))
    answer = post_table(client, "tree", table, target="y", max_depth=10**30).json()
    assert f"{MAX_DEPTH} levels" in answer["warnings"][0]


@pytest.mark.parametrize("route", ["", "/gain", "/features", "/tree"])
def test_the_documented_examples_succeed(client, route):
    operation = client.get("/openapi.json").json()["paths"][f"/impurity{route}"]["post"]
    query = {p["name"]: p["schema"]["example"] for p in operation["parameters"] if p["required"]}
    for media_type, content in operation["requestBody"]["content"].items():
        example = content["example"]
        response = client.post(
            f"/impurity{route}",
            params=query,
            content=example if isinstance(example, str) else json.dumps(example),
            headers={"content-type": media_type},
        )
        assert response.status_code == 200, response.text


def test_a_tree_stops_when_its_time_is_up(client, monkeypatch):
    monkeypatch.setattr("votary.api.routes.impurity.TREE_SECONDS", -1)
    tree = post_table(client, "tree", "x,y\n1,a\n2,b\n", target="y").json()
    assert tree["tree"]["children"] == []
    assert "cut short at depth 0" in tree["warnings"][0]


@pytest.mark.parametrize("cell", [math.nan, -math.inf])
def test_json_rows_must_be_finite(client, cell):
    body = json.dumps({"instances": [{"x": 1, "y": "a"}, {"x": cell, "y": "b"}]})
    answer = client.post("/impurity/features?target=y", content=body)
    assert answer.status_code == 422
    assert answer.json()["detail"].startswith("Row 1, column 'x': NaN and Infinity")
