import json
import struct

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from starlette.testclient import TestClient

import votary
from tests.samples import customers
from votary.api.app import create_app
from votary.api.protocols.tensors import DATATYPES
from votary.service.settings import Settings

MATRIX = {"name": "x", "datatype": "FP64", "shape": [3, 2], "data": [0, 1, 1, -0.5, 2, 0]}


def column(name, *data, datatype="FP64"):
    return {"name": name, "datatype": datatype, "shape": [len(data)], "data": data}


def infer(client, *inputs, model="moons", **others):
    return client.post(f"/v2/models/{model}/infer", content=json.dumps({"inputs": inputs} | others))


def infer_binary(client, block, *, size=None, json_length=None, **changes):
    parameters = {"binary_data_size": len(block) if size is None else size}
    tensor = {"name": "x", "datatype": "FP64", "shape": [1, 2], "parameters": parameters}
    head = json.dumps({"inputs": [tensor | changes]}).encode()
    headers = {"Inference-Header-Content-Length": json_length or str(len(head))}
    return client.post("/v2/models/moons/infer", content=head + block, headers=headers)


def outputs(response):
    assert response.status_code == 200, response.text
    return {output["name"]: output for output in response.json()["outputs"]}


def assert_refused(response, status, reason):
    assert (response.status_code, list(response.json())) == (status, ["error"])
    assert reason in response.json()["error"]


def test_flat_nested_and_named_data_agree(client):
    flat = outputs(infer(client, MATRIX, model_name="ignored"))
    assert flat["predict"] == {"name": "predict", "datatype": "INT64", "shape": [3]} | {
        "data": [0, 1, 1]
    }
    assert outputs(infer(client, MATRIX | {"data": [[0, 1], [1, -0.5], [2, 0]]})) == flat
    assert outputs(infer(client, column(" X2", 1, -0.5, 0), column("x1", 0, 1, 2))) == flat


def test_nan_and_null_are_gaps(client):
    expected = client.post("/predict", json={"instances": [[None, 0.3]]}).json()["probabilities"]
    for response in (
        infer(client, column("x1", None), column("x2", 0.3)),
        infer(client, column("x1", float("nan")), column("x2", 0.3)),
        infer_binary(client, struct.pack("<2d", float("nan"), 0.3)),
    ):
        assert outputs(response)["predict_proba"]["data"] == pytest.approx(expected[0])


def test_regression_and_warnings(client):
    inputs = column("area", 80), column("kind", "château", datatype="BYTES"), column("age", 3)
    response = infer(client, *inputs, column("colour", 1), model="houses")
    native = client.post("/predict?model=houses", json={"instances": [[80, None, 3]]}).json()
    assert list(outputs(response).values()) == [
        {"name": "predict", "datatype": "FP64", "shape": [1], "data": native["predictions"]}
    ]
    unknown, unseen = response.json()["parameters"]["warnings"].splitlines()
    assert ("'colour'" in unknown, "'château'" in unseen) == (True, True)
    strict = client.post("/v2/models/houses/infer?strict=true", json={"inputs": inputs})
    assert_refused(strict, 422, "'château'")


def test_one_column_of_booleans_with_boolean_labels(tmp_path):
    table = customers().select(basic=pl.col("plan") == "basic", left=pl.col("plan") != "basic")
    votary.train(table, "left", members="tree", jobs=1).save("moons", tmp_path)
    with TestClient(create_app(Settings(models=tmp_path))) as client:
        answer = outputs(infer_binary(client, b"\1\0", datatype="BOOL", shape=[2]))["predict"]
    assert (answer["datatype"], answer["data"]) == ("BOOL", [False, True])


@pytest.mark.parametrize(
    ("changes", "status", "reason"),
    [
        ({"name": None}, 422, "text as 'name'"),
        ({"datatype": "FP128"}, 422, "'FP64'"),
        ({"data": None}, 422, "a list as 'data'"),
        ({"shape": []}, 422, "[rows] or [rows, columns]"),
        ({"shape": [-1, 2]}, 422, "[rows] or [rows, columns]"),
        ({"shape": [True, 2]}, 422, "[rows] or [rows, columns]"),
        ({"shape": [3, 2, 1]}, 422, "[rows] or [rows, columns]"),
        ({"shape": [2, 3]}, 422, "[rows, 2]"),
        ({"shape": [2], "data": [0, 1]}, 422, "[rows, 2]"),
        ({"shape": [2, 2]}, 422, "6 elements"),
        ({"shape": [0, 2], "data": []}, 422, "no rows"),
        ({"shape": [10**15, 2]}, 413, "the limit is 100,000"),
        ({"data": [[0, 1, 2], [1, -0.5, 0]]}, 422, "rows of another length"),
        ({"data": [0, 1, 1, "a", 2, 0]}, 422, "Row 1, column 'x2'"),
        ({"data": [0, 1, 1, 0, float("inf"), 0]}, 422, "Row 2, column 'x1'"),
        ({"parameters": {"binary_data_size": 48}}, 400, "Inference-Header-Content-Length"),
    ],
)
def test_a_malformed_tensor(client, changes, status, reason):
    assert_refused(infer(client, MATRIX | changes), status, reason)


@pytest.mark.parametrize(
    ("inputs", "others", "reason"),
    [
        ([], {}, "'inputs' is empty"),
        ([7], {}, "an object as each input"),
        ([column("x1", 0, 1), column("x2", 0)], {}, "needs the shape [2]"),
        ([column("x1", 0), column("y", 0)], {}, "Column 'x2': The column is absent"),
        ([column("x1", 0), column("x2", 0), column("x1", 1)], {}, "given twice"),
        ([MATRIX], {"id": 7}, "text as 'id'"),
        ([MATRIX], {"outputs": [{"name": "odds"}]}, "'predict', 'predict_proba'"),
        ([MATRIX], {"outputs": [{"name": "predict", "parameters": {"classification": 1}}]}, "ext"),
        ([MATRIX], {"parameters": {"combiner": "magic"}}, "no combiner 'magic'"),
        ([MATRIX], {"parameters": {"combiner": []}}, "text as 'combiner'"),
    ],
)
def test_a_malformed_request(client, inputs, others, reason):
    assert_refused(infer(client, *inputs, **others), 422, reason)


@pytest.mark.parametrize(
    ("block", "changes", "status", "reason"),
    [
        (bytes(15), {}, 422, "15 bytes of FP64"),
        (bytes(16), {"size": 17}, 400, "16 bytes are left"),
        (bytes(16), {"size": -1}, 400, "binary_data_size"),
        (bytes(17), {"size": 16}, 400, "belong to no input"),
        (bytes(16), {"json_length": "many"}, 400, "number of bytes"),
        (bytes(16), {"json_length": "9999"}, 400, "number of bytes"),
        (bytes(16), {"json_length": "5"}, 400, "not valid JSON"),
        (b"\1\0\0\0001\xff\xff\xff\xff2", {"datatype": "BYTES"}, 422, "ends before element 1"),
        (b"\1\0\0\0001\0\0", {"datatype": "BYTES"}, 422, "ends before element 1"),
        (b"\1\0\0\0001\1\0\0\0\xff", {"datatype": "BYTES"}, 422, "not UTF-8"),
        (bytes(9), {"datatype": "BYTES"}, 422, "after its last element"),
    ],
)
def test_a_malformed_binary_block(client, block, changes, status, reason):
    assert_refused(infer_binary(client, block, **changes), status, reason)


@pytest.mark.parametrize(
    ("method", "path", "status", "reason"),
    [
        ("GET", "absent", 404, "'moons'"),
        ("GET", "absent/versions/1/ready", 404, "'moons'"),
        ("GET", "moons/versions/2", 404, "no version 2"),
        ("POST", "moons/versions/latest/infer", 404, "no version 'latest'"),
        ("GET", "moons/config", 404, "Not Found"),
        ("GET", "moons/infer", 405, "Method Not Allowed"),
        ("POST", "moons/infer?model=churn", 422, "both 'moons' and 'churn'"),
        ("POST", "moons/infer?detail=members", 422, "/predict"),
    ],
)
def test_a_wrong_address(client, method, path, status, reason):
    response = client.request(method, f"/v2/models/{path}", json={"inputs": [MATRIX]})
    assert_refused(response, status, reason)


def test_an_empty_server_is_live_but_not_ready(tmp_path):
    with TestClient(create_app(Settings(models=tmp_path))) as client:
        assert client.get("/v2/health/live").json() == {"live": True}
        assert_refused(client.get("/v2/health/ready"), 503, "No model")
        assert client.get("/ping").status_code == 503


anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.just("name"), inner),
    max_leaves=6,
)


@given(st.sampled_from([*MATRIX, "parameters"]), anything)
def test_no_tensor_draws_a_server_error(client, key, value):
    assert infer(client, MATRIX | {key: value}).status_code in (200, 400, 413, 422)
    assert infer(client, MATRIX | {"data": [value] * 6}).status_code in (200, 422)


@given(st.sampled_from(list(DATATYPES)), st.binary(min_size=16, max_size=16), st.integers(0, 8))
def test_no_binary_block_draws_a_server_error(client, datatype, block, rows):
    assert infer_binary(client, block, datatype=datatype, shape=[rows, 2]).status_code in (200, 422)
