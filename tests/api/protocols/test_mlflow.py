import io
import json
import tarfile

import pytest
from starlette.testclient import TestClient

from votary.api.app import create_app

FORMS = {
    "split": lambda frame: {"dataframe_split": frame.iloc[:, ::-1].to_dict("split")},
    "split without names": lambda frame: {"dataframe_split": {"data": frame.to_numpy().tolist()}},
    "records": lambda frame: {"dataframe_records": frame.to_dict("records")},
    "instances as objects": lambda frame: {"instances": frame.to_dict("records")},
    "instances as arrays": lambda frame: {"instances": frame.to_numpy().tolist()},
    "inputs as rows": lambda frame: {"inputs": frame.to_numpy().tolist()},
    "inputs as columns": lambda frame: {"inputs": frame.to_dict("list")},
}


def invoke(client, content, media_type="application/json", query="model=churn"):
    headers = {"Content-Type": media_type}
    return client.post(f"/invocations?{query}", content=content, headers=headers)


@pytest.mark.parametrize("copies", [1, 20], ids=["light", "heavy"])
@pytest.mark.parametrize("form", FORMS)
def test_each_form_as_pandas_writes_it(client, table, native, form, copies):
    frame = table.to_pandas().iloc[list(range(len(table))) * copies]
    body = json.dumps(FORMS[form](frame))
    assert "NaN" in body
    assert invoke(client, body).json() == {"predictions": native()["predictions"] * copies}


def test_csv_and_parquet(client, table, native):
    table.write_parquet(parquet := io.BytesIO())
    expected = {"predictions": native()["predictions"]}
    assert invoke(client, table.write_csv(), "text/csv; charset=utf-8").json() == expected
    assert invoke(client, parquet.getvalue(), "application/vnd.apache.parquet").json() == expected


def test_params_choose_the_combiner(client):
    row = {"area": 80, "kind": "flat", "age": 3}
    native = client.post("/predict?model=houses&detail=combiners", json={"instances": [row]}).json()
    assert len({one["predictions"][0] for one in native["combiners"].values()}) > 1
    for name, opinion in native["combiners"].items():
        body = json.dumps({"inputs": row, "params": {"combiner": name}})
        predictions = invoke(client, body, query="model=houses").json()["predictions"]
        assert predictions == pytest.approx(opinion["predictions"])


@pytest.mark.parametrize(
    ("body", "status", "reason"),
    [
        ([[0, 1]], 422, "an object as the body"),
        ({}, 422, "exactly one of 'dataframe_split'"),
        ({"inputs": [[0, 1]], "instances": [[0, 1]]}, 422, "exactly one of"),
        ({"inputs": [[0, 1]], "combiner": "stacking"}, 422, "It has 'inputs', 'combiner'"),
        ({"inputs": [[0, 1]], "params": {"combinr": "stacking"}}, 422, "not 'combinr'"),
        ({"inputs": [[0, 1]], "params": {"combiner": "magic"}}, 422, "no combiner 'magic'"),
        ({"inputs": 7}, 422, "a list as 'inputs'"),
        ({"inputs": []}, 422, "no rows"),
        ({"inputs": [0, 1]}, 422, "Row 0"),
        ({"inputs": {}}, 422, "absent"),
        ({"inputs": {"x1": [0, 1], "x2": [0]}}, 422, "one length"),
        ({"inputs": {"x1": [0, "a"], "x2": [0, 1]}}, 422, "Row 1, column 'x1'"),
        ({"inputs": [[]] * 100_001}, 413, "100,001 rows"),
        ({"dataframe_records": {"x1": [0], "x2": [1]}}, 422, "a list as 'dataframe_records'"),
        ({"dataframe_split": [[0, 1]]}, 422, "an object as 'dataframe_split'"),
        ({"dataframe_split": {"columns": ["x1", "x2"], "data": [[0]]}}, 422, "Row 0"),
        ({"dataframe_split": {"columns": ["x1", "x1"], "data": [[0, 1]]}}, 422, "twice"),
        ({"dataframe_split": {"columns": [[], None], "data": [[0, 1]]}}, 422, "absent"),
    ],
)
def test_a_bad_body(client, body, status, reason):
    response = client.post("/invocations", json=body)
    assert (response.status_code, response.json()["error_code"]) == (status, "BAD_REQUEST")
    assert reason in response.json()["message"]


@pytest.mark.parametrize("media_type", ["application/xml", "text/plain", "application/x-npy"])
def test_another_media_type(client, media_type):
    response = invoke(client, "x1,x2\n0,1\n", media_type)
    assert (response.status_code, "text/csv" in response.json()["message"]) == (415, True)


def test_sagemaker_needs_only_an_archive_and_variables(
    models, table, native, tmp_path, monkeypatch
):
    with tarfile.open(tmp_path / "model.tar.gz", "w:gz") as archive:
        archive.add(models / "churn", "churn")
    with tarfile.open(tmp_path / "model.tar.gz") as archive:
        archive.extractall(tmp_path / "model", filter="data")
    monkeypatch.setenv("VOTARY_MODELS", str(tmp_path / "model"))
    with TestClient(create_app()) as client:
        assert client.get("/ping").status_code == 200
        answer = invoke(client, table.write_csv(), "text/csv", query="").json()
    assert answer == {"predictions": native()["predictions"]}
