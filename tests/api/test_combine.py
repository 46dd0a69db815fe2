"""`POST /combine` and `votary.combine`."""

import json
import threading

import numpy as np
import pandas as pd
import pytest
from starlette.testclient import TestClient

import votary
from votary.api.app import create_app
from votary.ensemble import combining
from votary.ensemble.combiners import combiners_for
from votary.service.settings import Settings
from votary.store import Store

CLASSES = ["no", "yes"]
MEMBERS = {"a": [[0.2, 0.8]], "b": [[0.6, 0.4]]}
HELD = {
    "members": {"b": [[1, 0], [1, 0], [0, 1]], "a": [[1, 0], [0, 1], [0, 1]]},
    "targets": ["no", "yes", "yes"],
}
BODY = {"classes": CLASSES, "members": MEMBERS}


@pytest.fixture(scope="module")
def post(tmp_path_factory):
    """To a server that has no model."""
    settings = Settings(models=tmp_path_factory.mktemp("empty"), max_rows=1000)
    with TestClient(create_app(settings)) as client:
        yield lambda query, body, **more: client.post(
            f"/combine?{query}", content=json.dumps(body), **more
        )


def test_members_are_matched_by_name_and_weighted_by_accuracy(post):
    assert post("combiner=accuracy_weighting", BODY | {"validation": HELD}).json() == {
        "combiner": "accuracy_weighting",
        "classes": CLASSES,
        "predictions": ["yes"],
        "probabilities": [pytest.approx([0.4, 0.6])],
        "weights": pytest.approx({"a": 0.6, "b": 0.4}),
    }


def test_regression_has_no_classes(post):
    body = {"members": {"a": [1, -4], "b": [2, -5], "c": [9, 0]}}
    answer = post("combiner=median", body).json()
    assert answer == {"combiner": "median", "predictions": [2, -4], "weights": None}


def test_own_weights_need_no_validation(post):
    answer = post("combiner=cawpe&weights=a:1,b:3", BODY).json()
    assert answer["weights"] == {"a": 0.25, "b": 0.75}
    assert answer["probabilities"] == [pytest.approx([0.5, 0.5])]


def test_labels_keep_their_order_and_type_and_rounded_rows_are_rescaled(post):
    body = {"classes": [7, "b", False], "members": {"a": [[0.33] * 3, [0, 0, 1]]}}
    answer = post("combiner=soft_vote", body).json()
    assert json.dumps(answer["predictions"]) == "[7, false]"
    assert answer["probabilities"][0] == pytest.approx([1 / 3] * 3)


@pytest.mark.parametrize("name", ["churn", "houses"])
def test_every_combiner_answers_as_it_does_in_a_model(models, post, name):
    stored = Store(models).load(name)
    ensemble, held = stored.ensemble, stored.ensemble.validation
    classes = ensemble.schema.target.classes or None

    def by_member(opinions):
        said = opinions.transpose(1, 0, 2) if classes else opinions[:, :, 0].T
        return dict(zip(ensemble.pipelines, said.tolist(), strict=True))

    members, validation = by_member(ensemble.opinions(stored.sample[:9])), by_member(held.opinions)
    targets = (ensemble.labels[held.targets] if classes else held.targets).tolist()
    body = {"classes": classes, "members": members}
    body["validation"] = {"members": validation, "targets": targets}
    arrays = {member: np.array(rows) for member, rows in members.items()}
    for combiner in combiners_for(held.task):
        expected = ensemble.outputs(stored.sample[:9], combiner)
        answer = post(f"combiner={combiner}", body).json()
        result = votary.combine(
            arrays, combiner, classes=classes, validation=validation, targets=pd.Series(targets)
        )
        field = "probabilities" if classes else "predictions"
        for found in (answer[field], getattr(result, field)):
            np.testing.assert_allclose(np.reshape(found, (9, -1)), expected, atol=1e-5, rtol=1e-6)


def with_a(rows):
    return BODY | {"members": MEMBERS | {"a": rows}}


def with_held(**changes):
    return BODY | {"validation": HELD | changes}


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ([], "must be an object with 'members'"),
        (BODY | {"weights": {"a": 1}}, "Options go in the query"),
        (BODY | {"members": {}}, "Members must be given by name"),
        (BODY | {"members": [[0.5, 0.5]]}, "Members must be given by name"),
        (BODY | {"classes": ["no"]}, "two labels or more"),
        (BODY | {"classes": "ny"}, "must be a list"),
        (BODY | {"classes": ["no", "no"]}, "'no' more than once"),
        (BODY | {"classes": ["no", None]}, "not None"),
        ({"members": MEMBERS}, "probabilities need 'classes'"),
        ({"members": {"a": [1.0]}}, "no combiner 'soft_vote' for regression"),
        ({"members": {"a": [1e300]}}, "must be finite"),
        (with_a([]), "Member 'a' has no rows"),
        (with_a(None), "Member 'a' must be a list"),
        (with_a([0.2]), "Row 0: Member 'a' has 0.2, not a probability for each of 2"),
        (with_a([[0.2, 0.8], [1]]), "Row 1: Member 'a' has 1 number, not"),
        (with_a([[0.2, 0.8]] * 2), "Member 'b' has 1 row, but 'a' has 2"),
        (with_a([[-0.2, 1.2]]), "negative probability -0.2"),
        (with_a([[0.2, 0.7]]), "sum to 0.9, not 1"),
        (with_a([[float("nan"), 1]]), "has nan"),
        (with_a([[float("inf"), 1]]), "has inf"),
        *((with_a([[cell, 0]]), "not a number") for cell in ("1", True, None, [1], {})),
        (BODY | {"validation": []}, "'validation' must be an object"),
        (with_held(targets=None), "need their targets"),
        (with_held(targets=["no"]), "have 3 rows, but 'targets' has 1"),
        (with_held(targets=["no", "maybe", "no"]), "Row 1: The target 'maybe' is not one of"),
        (with_held(targets=[[], "no", "no"]), "Row 0: The target []"),
        (with_held(members={"a": [[1, 0]]}), "must have the members 'a', 'b'"),
        (with_held(members=MEMBERS | {"b": [[2, 0]]}), "Validation member 'b' has probabilities"),
    ],
)
def test_a_bad_body_is_refused_with_its_cause(post, body, message):
    answer = post("combiner=soft_vote", body)
    assert answer.status_code == 422
    assert message in answer.json()["detail"]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("", "Name a combiner"),
        ("combiner=mean", "no combiner 'mean' for classification"),
        ("combiner=soft_vote&model=x", "no query parameter 'model'"),
        ("combiner=stacking", "learns from validation rows"),
        ("combiner=dynamic_selection", "learns from validation rows"),
        ("combiner=min_rule&weights=a:1", "takes no weights"),
        ("combiner=soft_vote&weights=c:1", "no member 'c'"),
    ],
)
def test_a_bad_query_is_refused_with_its_cause(post, query, message):
    answer = post(query, BODY)
    assert answer.status_code == 422
    assert message in answer.json()["detail"]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (with_a([[1, 0]] * 1001), "1,001 rows"),
        (with_held(members={"a": [[1, 0]] * 1001}), "1,001 rows"),
        (BODY | {"members": {str(n): [[1, 0]] for n in range(201)}}, "201 members"),
        (BODY | {"classes": list(range(10_001))}, "10,001 classes"),
        (with_a([[1, 0]] * 1000) | {"classes": ["n" * 2**20, "y"]}, "limit on an answer's size"),
    ],
)
def test_limits(post, body, message):
    answer = post("combiner=soft_vote", body)
    assert answer.status_code == 413
    assert message in answer.json()["detail"]


def test_a_table_is_refused(post):
    assert post("combiner=mean", "a,b", headers={"content-type": "text/csv"}).status_code == 415


def test_the_work_leaves_the_event_loop(post, monkeypatch):
    threads, combine = [], combining.combine

    def spy(*arguments, **options):
        threads.append(threading.current_thread().name)
        return combine(*arguments, **options)

    monkeypatch.setattr(combining, "combine", spy)
    post("combiner=soft_vote", BODY)
    assert threads[0].startswith("votary-heavy")


def test_every_combiner_has_an_example_that_works(client):
    operation = client.get("/openapi.json").json()["paths"]["/combine"]["post"]
    examples = operation["requestBody"]["content"]["application/json"]["examples"].values()
    answered = set()
    for example in examples:
        for combiner in example["x-goes-with"]["combiner"]:
            answer = client.post("/combine", params={"combiner": combiner}, json=example["value"])
            answered.add(answer.raise_for_status().json()["combiner"])
    [offered] = [one for one in operation["parameters"] if one["name"] == "combiner"]
    assert answered == set(offered["schema"]["enum"])


def test_a_frame_whose_columns_contradict_the_classes_is_refused():
    frame = pd.DataFrame({"yes": [0.8], "no": [0.2]})
    with pytest.raises(votary.VotaryError, match="another order"):
        votary.combine({"a": frame}, "soft_vote", classes=CLASSES)
    result = votary.combine({"a": frame}, "soft_vote", classes=frame.columns)
    assert result.predictions.tolist() == ["yes"]
