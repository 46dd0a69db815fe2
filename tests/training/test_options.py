import pytest
from sklearn.linear_model import Ridge

from votary.options.parsing import parse_train_options


@pytest.mark.parametrize(
    "members", ["classic", ["linear", "tree"], {"deep": {"kind": "tree", "max_depth": 9}}]
)
def test_members_are_recorded_as_they_were_named(members):
    assert parse_train_options({"target": "y", "members": members}).to_json()["members"] == members


def test_estimators_are_not_recorded():
    assert (
        "members" not in parse_train_options({"target": "y", "members": {"a": Ridge()}}).to_json()
    )


def test_columns_and_classes_may_be_given_as_python_has_them():
    given = {"positive": True, "weight": 3, "increasing": "age", "decreasing": [0, "debt"]}
    recorded = parse_train_options({"target": "y", **given}).to_json()
    assert [recorded[name] for name in given] == ["True", "3", ["age"], ["0", "debt"]]
