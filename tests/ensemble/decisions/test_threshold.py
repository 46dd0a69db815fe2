import json

import numpy as np
import pytest

from tests.samples import customers
from votary.errors import InputError

ROWS = customers(60, seed=2)


@pytest.mark.parametrize("which", ["plain", "costed"])
def test_the_positive_class_is_predicted_from_the_threshold_on(request, which):
    model = request.getfixturevalue(which)
    usual, positive = model.predict(ROWS), model.describe()["positive_class"]
    chances = usual.probabilities[:, usual.classes.index(positive)]
    for threshold in (0, np.sort(chances)[20], 0.9, 1):
        result = model.predict(ROWS, threshold=threshold)
        np.testing.assert_array_equal(result.predictions == positive, chances >= threshold)
        np.testing.assert_array_equal(result.probabilities, usual.probabilities)
    np.testing.assert_array_equal(model.predict(ROWS).predictions, usual.predictions)


@pytest.mark.parametrize("positive", ["no", "yes"])
def test_it_follows_the_chosen_class_everywhere(train, positive):
    model = train(members="linear,tree", positive=positive)
    result = model.predict(ROWS, threshold=0, detail=["combiners", "members"], weights={"tree": 1})
    for opinion in (result, *result.combiners.values(), model.explain(ROWS[:2], threshold=0)):
        assert set(opinion.predictions) == {positive}
    assert set(result.members["tree"].predictions) == {"no", "yes"}
    [best, *_] = model.evaluate(ROWS, threshold=0)["leaderboard"]
    assert (best["recall"], best["error"]) == (1, (ROWS["churn"] != positive).mean())


def test_it_reaches_the_routes_and_the_commands(client, command, predict):
    positive = client.get("/models/churn").json()["positive_class"]
    body = {"instances": ROWS.drop("churn").to_dicts()[:9]}
    for path in ("/predict", "/explain", "/invocations"):
        answer = client.post(f"{path}?model=churn&threshold=0", json=body).json()
        assert answer["predictions"] == [positive] * 9
    ROWS.write_csv("rows.csv")
    lines = predict("rows.csv", "--threshold", 0).out.splitlines()[1:]
    assert {line.split(",")[0] for line in lines} == {positive}
    scores = json.loads(command("evaluate", "churn", "rows.csv", "--threshold", 0, "--json").out)
    assert scores["leaderboard"][0]["recall"] == 1


def test_it_is_not_ignored_among_a_tensor_requests_parameters(client):
    rows = {"name": "rows", "datatype": "FP64", "shape": [1, 2], "data": [0, 1]}
    body = {"inputs": [rows], "parameters": {"threshold": 0}}
    assert "in the query" in client.post("/v2/models/moons/infer", json=body).json()["error"]


@pytest.mark.parametrize("threshold", [-0.1, 20, float("nan"), "0.2", True])
def test_a_threshold_is_a_share(plain, threshold):
    with pytest.raises(InputError, match="from 0 to 1"):
        plain.predict(ROWS, threshold=threshold)


def test_only_two_classes_have_a_threshold(client, train):
    response = client.post(
        "/predict?model=houses&threshold=0.5", json={"instances": [[9, "flat", 1]]}
    )
    assert response.status_code == 422
    assert "predicts a number" in response.json()["detail"]
    with pytest.raises(InputError, match="this one has 3"):
        train(target="plan", members="tree").predict(ROWS, threshold=0.5)
