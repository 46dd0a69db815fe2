import gzip
import io
import json
import tarfile
from importlib.metadata import version
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from starlette.testclient import TestClient

import votary
from votary.api.app import create_app
from votary.api.protocols.accept import choose_media_type
from votary.api.protocols.dataframes import example_record, read_records
from votary.errors import InputError
from votary.schema import NumericColumn, Schema, Target
from votary.service.settings import Settings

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


def test_the_other_routes_and_keys_of_mlflows_server(client):
    assert client.get("/health").status_code == 200
    assert client.get("/version").text == version("votary")
    body = {"inputs": [[0, 1]], "client_request_id": "7"}
    assert client.post("/invocations", json=body).json() == {"predictions": [0]}


@pytest.mark.parametrize(
    ("accept", "media_type", "read"),
    [
        ("*/*", "application/json", lambda text: json.loads(text)["predictions"]),
        ("text/csv;q=0, text/html", "application/json", lambda t: json.loads(t)["predictions"]),
        (
            "application/json;q=0.5, text/csv; charset=utf-8",
            "text/csv",
            lambda text: np.genfromtxt(text.splitlines(), None, delimiter=",").tolist(),
        ),
        (
            "application/jsonlines",
            "application/jsonlines",
            lambda text: [json.loads(line)["prediction"] for line in text.splitlines()],
        ),
    ],
)
@pytest.mark.parametrize(
    ("method", "field"), [("predict", "predictions"), ("predict_proba", "probabilities")]
)
def test_each_form_of_answer(client, table, native, accept, media_type, read, method, field):
    body = {"inputs": table.to_dicts(), "params": {"predict_method": method}}
    response = client.post("/invocations?model=churn", json=body, headers={"Accept": accept})
    assert response.headers["content-type"].startswith(media_type)
    assert read(response.text) == native()[field]


@pytest.mark.parametrize(
    ("accept", "chosen"),
    [
        ("text/*", "text/csv"),
        ("application/*", "application/json"),
        ("*/*, text/csv", "text/csv"),
        ("text/csv, application/json", "text/csv"),
        ("text/*;q=0.2, */*;q=0.5", "application/json"),
        ("application/json;q=0, application/*", "application/jsonlines"),
        ("text/*, text/csv;q=0", "application/json"),
        ("application/*;q=0.1,\t*/*", "text/csv"),
    ],
)
def test_the_narrowest_range_gives_a_type_its_quality(accept, chosen):
    assert choose_media_type(accept) == chosen


def test_regression_has_no_probabilities(client):
    body = {"inputs": [[80, "flat", 3]], "params": {"predict_method": "predict_proba"}}
    assert "predicts a number" in invoke(client, json.dumps(body), query="model=houses").text


@pytest.mark.parametrize(
    ("opened", "same_as"),
    [
        (1706659200000, "2024-01-31"),
        (1706702400000.0, "2024-01-31T12:00:00"),
        (20240131, "2024-01-31"),
        (1706659200, None),
        (19753, None),
        (1706659200000000000, None),
    ],
)
def test_a_date_may_be_milliseconds_but_no_other_count(odd_client, opened, same_as):
    def ask(path, opened, **more):
        body = {"instances": [[5, opened, "desk", "mail broken"]], **more}
        return odd_client.post(f"{path}?model=tickets", json=body)

    answer = ask("/invocations", opened, params={"predict_method": "predict_proba"}).json()
    if same_as:
        assert answer["predictions"] == ask("/predict", same_as).json()["probabilities"]
    else:
        assert "is not a date" in answer["message"]
    assert ask("/predict", opened).status_code == (200 if opened == 20240131 else 422)


@pytest.mark.parametrize(
    ("model", "text", "rows"),
    [
        ("plans", "basic,north\nplus,south\n", [["basic", "north"], ["plus", "south"]]),
        ("plans", "Region,months,plan\nnorth,7,basic\n,,\n\n", [["basic", "north"], [None, None]]),
        ("plans", "\ufeffplan;region\r\nnan;south", [[None, "south"]]),
        ("numbered", "0,55\n0,1\n", [[0, 55], [0, 1]]),
        ("numbered", "0,1\n1,nan\n", [[1, None]]),
        ("area", "\n80\n\n", [[None], [80], [None]]),
    ],
)
def test_line_1_is_a_header_only_if_it_names_the_columns(odd_client, model, text, rows):
    expected = odd_client.post(f"/predict?model={model}", json={"instances": rows}).json()
    for content in (text.encode(), gzip.compress(text.encode())):
        answer = invoke(odd_client, content, "text/csv", f"model={model}&strict=true").json()
        assert answer == {"predictions": pytest.approx(expected["predictions"])}


def test_a_first_row_that_looks_like_pandas_names_is_a_row(client):
    assert invoke(client, "0,1\n2,0\n", "text/csv", "").json() == {"predictions": [0, 1]}


@pytest.mark.parametrize(
    ("media_type", "text", "reason"),
    [
        ("text/csv", "plan,regoin\nbasic,north\n", "'region': The column is absent"),
        ("text/csv", "plan,plan,region\nbasic,plus,north\n", "twice"),
        ("text/csv", "Customers\nplan,region\nbasic,north\n", "Line 1 does not name"),
        ("text/csv", "basic,north\n\nplus,south\n", "empty line above line 3"),
        ("text/csv", "basic,north\nplus\n", "Line 2 has 1 cell where 2"),
        ("text/csv", 'basic,"north\nplus,south"\n', "spans lines"),
        ("text/csv", 'basic,"north\nplus,south\n', "not valid CSV"),
        ("text/csv", "plan,region\n", "no rows"),
        ("application/jsonlines", '["basic", null]\n\n["plus", null]', "Line 2 is not one row"),
        ("application/jsonlines", '["basic", null], ["plus", null]', "Line 1 is not one row"),
    ],
)
def test_lines_that_are_not_one_row_each_are_refused(odd_client, media_type, text, reason):
    assert reason in invoke(odd_client, text, media_type, "model=plans").json()["message"]


@pytest.mark.parametrize("form", ["dataframe_records", "instances", "lines"])
def test_only_a_column_that_no_record_has_is_refused(odd_client, form):
    def ask(*records):
        if form == "lines":
            lines = "\n".join(map(json.dumps, records))
            return invoke(odd_client, lines, "application/jsonlines", "model=tickets")
        return invoke(odd_client, json.dumps({form: records}), query="model=tickets")

    lacking = {"hours": 5, "opened": "2024-01-31", "team": "desk"}
    for record in lacking, lacking | {"comment": "mail broken"}:
        refusal = ask(record, record)
        assert refusal.status_code == 422
        assert "'note': The column is absent from every record. Send null" in refusal.text
    with_null, without_key = ask(lacking | {"note": None}, lacking).json()["predictions"]
    assert with_null == without_key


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
        ({"inputs": [[0, 1]], "params": {"predict_method": "x"}}, 422, "no predict_method 'x'"),
        ({"dataframe_records": [{"x1": 0, "x22": 1}]}, 422, "does not know 'x22'"),
        ({"dataframe_records": [{"height": 0}]}, 422, "does not know 'height'"),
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


def test_a_duration_that_fits_as_seconds_and_as_milliseconds_is_refused():
    column = NumericColumn(name="length", low=2, high=9000, typical=60.5, duration="explicit")
    schema = Schema((column,), Target("y", "regression"))
    body = SimpleNamespace(check_rows=lambda *_: None)
    with pytest.raises(InputError, match="5000 may be milliseconds"):
        read_records([{"length": 5000}], schema, body)
    rows = read_records([{"length": "PT5S"}, [0], example_record(schema)], schema, body)
    assert rows.values.numbers[:, 0].tolist() == [5, 0, 60.5]


def test_a_duration_in_milliseconds_is_not_taken_for_seconds(tmp_path):
    minutes = np.arange(5, 105)
    calls = pd.DataFrame({"length": pd.to_timedelta(minutes, "min"), "cost": minutes * 0.3})
    votary.train(calls, "cost", members="linear", jobs=1).save("calls", tmp_path)
    with TestClient(create_app(Settings(models=tmp_path))) as client:
        as_text, as_numbers = (
            invoke(client, json.dumps({"inputs": {"length": cells}}), query="model=calls").json()
            for cells in (["P0DT0H25M0S", 3900], [1_500_000, 3_900_000])
        )
    assert as_text["predictions"] == pytest.approx([7.5, 19.5], abs=0.5)
    assert "may be milliseconds" in as_numbers["message"]


def test_a_header_names_the_warnings_and_no_cell(client, table):
    row = table.row(0, named=True)

    def header(changes):
        answer = invoke(client, json.dumps({"instances": [row | changes]})).raise_for_status()
        return answer.headers.get("X-Warnings")

    assert header({}) is None
    assert header({"plan": "secret"}) == "unseen category 'plan'"
    assert header({"Łód\r\n": 1}) == r"unknown column '\u0141\xf3d\r\n'"
    assert len(header({f"{number}{'東' * 40}": 1 for number in range(20)})) < 300
