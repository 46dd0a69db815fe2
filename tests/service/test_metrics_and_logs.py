import json
import logging
from select import PIPE_BUF

import pytest

from tests.service.scraping import parse, scrape, total
from votary.service import logs, metrics

ROW = {"months": 3, "plan": "basic", "spend": 70, "region": "north"}


def test_rows_are_counted_by_model_version_and_combiner_in_every_protocol(start):
    client, rows = start(model="churn"), {"instances": [ROW] * 2}
    client.post("/predict?combiner=stacking", json=rows)
    client.post("/invocations", json=rows | {"params": {"combiner": "stacking"}})
    tensor = {"name": "x", "datatype": "FP64", "shape": [1, 2], "data": [0, 1]}
    client.post("/v2/models/moons/infer", json={"inputs": [tensor]})
    client.post("/predict?model=houses", json={"instances": [[80, "flat", 3]]})
    client.post("/predict", json={"instances": [ROW, {}]})
    found = scrape(client)
    assert total(found, "predictions_total", model="churn", version="1", combiner="stacking") == 4
    assert total(found, "predictions_total") == 6
    assert total(found, "predicted_classes_total") == 5
    assert total(found, "requests_total", status="422", route="/predict", model="churn") == 1
    assert total(found, "request_duration_seconds_count", route="/v2/models/{name}/infer") == 1


def test_warnings_count_cells_although_the_answer_folds_them(start):
    client = start(model="churn")
    rows = [ROW | {"plan": f"plan {number % 7}", "colour": "red"} for number in range(50)]
    assert len(client.post("/predict", json={"instances": rows}).json()["warnings"]) < 7
    found = scrape(client)
    assert total(found, "warnings_total", column="plan") == 50
    assert total(found, "warnings_total", column="(unknown)") == 50


def test_no_label_comes_from_a_request(start):
    client, rows = start(model="churn"), {"instances": [ROW | {"plan": "zzz", "zzz": 1}]}
    for query in ("", "model=zzz", "combiner=zzz", "version=777", "zzz=1"):
        for path in ("/predict", "/invocations", "/zzz", "/v2/models/zzz/infer"):
            client.post(f"{path}?{query}", json=rows)
    client.get("/models/zzz")
    client.request("ZZZ", "/predict")
    found = scrape(client)
    assert total(found, "requests_total") == 22
    assert not [
        one for one in found if "zzz" in str(one.labels).lower() or "777" in str(one.labels)
    ]


def test_series_stop_multiplying_past_so_many_versions(monkeypatch):
    monkeypatch.setattr(metrics, "MAX_VERSIONS", 2)
    counted = metrics.Metrics()
    for version in (1, 2, 3, 4, 1):
        counted.count_requests("/predict", 200, ("m", version, "stacking"), [0.01])
    found = parse(counted.render().decode())
    versions = ("1", "2", "(other)")
    assert [total(found, "requests_total", version=one) for one in versions] == [2, 1, 2]


@pytest.mark.parametrize("given", ["two words", "x" * 129, ""])
def test_an_unfit_request_id_is_replaced(client, given):
    ids = {
        client.get("/health/live", headers={"X-Request-ID": given}).headers["x-request-id"]
        for _ in range(2)
    }
    assert len(ids - {given}) == 2


def test_the_log_is_written_in_whole_lines_that_a_pipe_will_not_interleave(monkeypatch):
    log, writes = logs.LogQueue(200), []
    entries = [(0, b"id-%d" % n, 0.001, "POST", "/predict", 200, ("é", 1, "c")) for n in range(200)]
    log.extend(map(logs.request_line_maker("json"), entries))
    monkeypatch.setattr(logs, "_write", lambda block: writes.append(block.decode()))
    log.flush()
    assert all(text.endswith("\n") and len(text.encode()) <= PIPE_BUF for text in writes)
    ids = [json.loads(line)["request_id"] for line in "".join(writes).splitlines()]
    assert ids == [f"id-{number}" for number in range(200)]


def test_an_unforeseen_error_is_logged_without_its_message():
    cell = "private"
    with pytest.raises(ValueError, match=cell) as caught:
        float(cell)
    fault = caught.type, caught.value, caught.tb
    record = logging.LogRecord("votary", logging.ERROR, "", 0, "It failed.", (), fault)
    text = logs._Formatter("text").format(record)
    assert "float(cell)" in text
    assert text.endswith("ValueError")
    assert cell not in text
