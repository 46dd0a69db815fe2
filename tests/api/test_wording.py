"""An answer advises only what its caller can give."""

import json

import pytest

from votary.api.bodies import Body
from votary.api.problems import problem_for
from votary.errors import InputError, Notice, Remedy


@pytest.mark.parametrize(
    ("path", "option", "is_offered"),
    [
        ("/predict", "threshold", True),
        ("/combine", "threshold", False),
        ("/predict", "day_first", False),
        ("/impurity/tree", "day_first", True),
        ("/impurity/tree", "jobs", False),
        ("/feedback", "combiner", False),
    ],
)
def test_an_error_names_only_a_parameter_of_its_route(path, option, is_offered):
    problem = json.loads(problem_for(path, InputError("No.", remedy=Remedy(option))).body)
    expected = (f"No. Give `{option}`.", option) if is_offered else ("No.", None)
    assert (problem["detail"], problem.get("option")) == expected


def test_a_warning_names_no_python_keyword(client, monkeypatch):
    read_rows = Body.rows

    def with_warning(self, schema):
        rows = read_rows(self, schema)
        rows.warnings = [Notice.general("Odd.", "odd", Remedy("day_first", (True,)))]
        return rows

    monkeypatch.setattr(Body, "rows", with_warning)
    answer = client.post("/predict", json={"instances": [[0, 1]]}).json()
    assert [warning["message"] for warning in answer["warnings"]] == ["Odd."]
