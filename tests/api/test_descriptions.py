from concurrent.futures import ThreadPoolExecutor

import pytest
from starlette.testclient import TestClient

from votary.api.app import create_app
from votary.ensemble.combiners import COMBINERS
from votary.service.settings import Settings


def test_models_are_listed(client):
    assert client.get("/models").json()["models"] == [
        {"name": "churn", "version": 1, "task": "classification"},
        {"name": "houses", "version": 1, "task": "regression"},
        {"name": "moons", "version": 1, "task": "classification"},
    ]


@pytest.mark.parametrize("path", ["/models/churn", "/models/churn/report"])
def test_a_misspelt_version_is_refused(client, path):
    assert client.get(f"{path}?version=2").status_code == 404
    answer = client.get(f"{path}?verison=2")
    assert answer.status_code == 422
    assert "'verison'" in answer.json()["detail"]


def test_probes_answer_head(client):
    for path in ("/health/live", "/health/ready", "/v2/health/live", "/v2/health/ready", "/ping"):
        assert client.head(path).status_code == 200


def test_a_model_shows_its_columns_and_the_weights_that_it_uses(client):
    model = client.get("/models/churn").json()
    assert (model["target"], model["classes"], model["versions"]) == ("churn", ["no", "yes"], [1])
    assert [(column["name"], column["type"]) for column in model["columns"]] == [
        ("months", "numeric"),
        ("plan", "categorical"),
        ("spend", "numeric"),
        ("region", "categorical"),
    ]
    assert model["combiners"]["dempster_shafer"] == {"weights": None}
    members = [score for score in model["leaderboard"] if score["kind"] == "member"]
    accuracies = {score["name"]: 1 - score["error"] for score in members}
    expected = {name: value / sum(accuracies.values()) for name, value in accuracies.items()}
    assert model["combiners"]["accuracy_weighting"]["weights"] == pytest.approx(expected)


def test_every_combiner_is_described(client):
    listed = {one["name"]: one["tasks"] for one in client.get("/combiners").json()["combiners"]}
    assert listed.keys() == COMBINERS.keys()
    assert listed["greedy"] == ["classification", "regression"]


def test_the_schemas_examples_succeed_for_their_models(client):
    content = client.get("/openapi.json").json()["paths"]["/predict"]["post"]["requestBody"][
        "content"
    ]
    for name in ("moons", "churn", "houses"):
        url = f"/predict?model={name}&strict=true"
        as_json = client.post(url, json=content["application/json"]["examples"][name]["value"])
        table = content["text/csv"]["examples"][name]["value"]
        as_csv = client.post(url, content=table, headers={"content-type": "text/csv"})
        assert as_json.json()["predictions"] == as_csv.json()["predictions"]


def test_with_several_models_and_no_default_a_request_must_name_one(models):
    with TestClient(create_app(Settings(models=models))) as client:
        response = client.post("/predict", json={"instances": [[0, 0]]})
        assert client.get("/health/ready").status_code == 200
    assert response.status_code == 422
    assert "'churn', 'houses', 'moons'" in response.json()["detail"]


def test_with_no_store_the_server_lives_measures_impurity_and_says_what_to_run(tmp_path):
    with TestClient(create_app(Settings(models=tmp_path / "absent"))) as client:
        assert client.get("/health/live").status_code == 200
        assert client.post("/impurity", json={"counts": [1, 1]}).json()["entropy"] == 1
        assert client.get("/openapi.json").status_code == 200
        for response in (client.get("/health/ready"), client.post("/predict", json={})):
            assert response.status_code == 503
            assert "votary train" in response.json()["detail"]


def test_two_first_requests_for_the_schema_do_not_build_it_at_once(models):
    with TestClient(create_app(Settings(models=models))) as client, ThreadPoolExecutor() as pool:
        answers = pool.map(client.get, ["/openapi.json"] * 3)
        assert [answer.status_code for answer in answers] == [200] * 3
