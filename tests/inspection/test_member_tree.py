import re
from datetime import date, timedelta

import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from starlette.testclient import TestClient

import votary
from votary.api.app import create_app
from votary.inspection.member_tree import member_tree
from votary.service.settings import Settings
from votary.store import Store

COLOURS = ["amber", "blue", "cyan", "green", "pink", "red"]


def made_up_rows(count, seed):
    random = np.random.default_rng(seed)
    rows = []
    for _ in range(count):
        price, colour = int(random.integers(100, 160)) * 10, str(random.choice(COLOURS))
        day = date(2024, 1, 1) + timedelta(int(random.integers(300)))
        score = (price > 1300) + (colour == "red") + (day.weekday() > 4) + random.normal(0, 0.4)
        rows.append(
            {
                "price": price if random.random() > 0.1 else None,
                "colour": colour if random.random() > 0.1 else None,
                "day": day.isoformat(),
                "y": score,
            }
        )
    return rows


def holds(condition, row):
    """Read a condition as a person would."""
    name, sign, value = re.fullmatch(
        r"(.+?) (<=|>=|<|>|!=|=|not in|in|is) (.+)", condition
    ).groups()
    day = date.fromisoformat(row["day"])
    parts = {"month of day": day.month, "day of the month of day": day.day}
    cell = (row | parts | {"weekday of day (Monday=0)": day.weekday()})[name]
    if sign == "is":
        return (cell is None) == (value == "missing")
    if cell is None:
        return value.endswith(" or missing")
    value = value.removesuffix(" or missing")
    if name == "colour":
        return (cell in value.strip("{}").split(", ")) == (sign in ("=", "in"))
    limit = value if name == "day" else float(value)
    return {"<=": cell <= limit, "<": cell < limit, ">": cell > limit, ">=": cell >= limit}[sign]


@pytest.mark.parametrize("scale", [True, False])
def test_following_the_conditions_gives_the_members_predictions(scale, tmp_path):
    members = {"tree": DecisionTreeRegressor(max_depth=8)}
    model = votary.train(made_up_rows(300, 0), "y", members=members, scale=scale, jobs=1)
    model.save("shop", models=tmp_path)
    ensemble = Store(tmp_path).load("shop").ensemble
    tree, rows = member_tree(ensemble, "tree"), made_up_rows(500, 1)
    expected = ensemble.opinions(ensemble.schema.read_rows(rows).values).ravel()
    for row, prediction in zip(rows, expected, strict=True):
        node = tree.tree
        while node.children:
            [node] = [child for child in node.children if holds(child.condition, row)]
        assert node.prediction == pytest.approx(prediction)
    assert {node.feature for node, _ in tree.walk()} == {"price", "colour", "day", None}
    # Prices are tens, and their median, which fills the gaps, is a multiple of five.
    assert {node.threshold % 2.5 for node, _ in tree.walk() if is_price_cut(node)} == {0}


def is_price_cut(node):
    return node.feature == "price" and node.threshold is not None


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    rows = [
        {"grams": 1000.1 + n % 10, "box": box, "y": "ok" if box == "tin" or n % 10 < 3 else "bent"}
        for n in range(30)
        for box in ("card", "tin")
    ]
    members = {
        "gini": DecisionTreeClassifier(),
        "entropy": DecisionTreeClassifier(criterion="entropy"),
        "weighted": DecisionTreeClassifier(class_weight={"bent": 1.7, "ok": 1}),
        "bayes": GaussianNB(),
    }
    folder = tmp_path_factory.mktemp("models")
    votary.train(rows, "y", members=members, jobs=1).save("parcels", models=folder)
    return folder


@pytest.fixture(scope="module")
def client(models):
    with TestClient(create_app(Settings(models=models))) as client:
        yield client


@pytest.mark.parametrize(("member", "impurity"), [("gini", 0.455), ("entropy", 0.934068)])
def test_a_served_tree_is_shaped_like_a_grown_one(client, member, impurity):
    answer = client.get(f"/models/parcels/members/{member}/tree").json()
    root = answer["tree"]
    assert (answer["criterion"], answer["warnings"]) == (member, [])
    assert (root["n"], root["impurity"]) == (60, pytest.approx(impurity))
    assert root["distribution"] == {"bent": 21, "ok": 39}
    assert {child["condition"] for child in root["children"]} == {"box = card", "box = tin"}
    assert re.search(r"grams <=? 1002\.6: y = ok \(9 rows\)", answer["rules"])


def test_a_served_tree_as_a_shallow_picture(client):
    picture = client.get("/models/parcels/members/gini/tree?format=svg&max_depth=1").text
    assert ">box = tin<" in picture
    assert "grams" not in picture


def test_weighted_classes_draw_a_warning(client):
    [warning] = client.get("/models/parcels/members/weighted/tree").json()["warnings"]
    assert "weighted" in warning


@pytest.mark.parametrize(
    ("model", "member", "status", "choice"),
    [
        ("lost", "gini", 404, "parcels"),
        ("parcels", "lost", 404, "bayes"),
        ("parcels", "bayes", 422, "gini"),
    ],
)
def test_only_a_single_tree_can_be_shown(client, model, member, status, choice):
    response = client.get(f"/models/{model}/members/{member}/tree")
    assert response.status_code == status
    assert choice in response.json()["detail"]
