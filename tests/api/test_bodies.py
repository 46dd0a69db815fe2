import json

import pytest

from votary.api.bodies import Body
from votary.api.problems import problem_for
from votary.errors import InputError
from votary.schema import DateColumn, NumericColumn, Schema, Target
from votary.service.settings import Settings

SCHEMA = Schema(
    (
        NumericColumn(name="x", low=0, high=5000, typical=1),
        DateColumn(name="day", low=0, high=9, typical=0),
    ),
    Target("y", "regression"),
)


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        (b'{"instances": [[1, "01/02/1970"]]}', "Write it like 2024-12-31."),
        (b'{"instances": [["1,234", null]]}', "Write it without a comma."),
        (b"x;day\n1.200;\n2,5;\n", "Write it as training did."),
        (b"x,day\n\xc3\xa9,1970-01-01\n1,\xff\n", "with the Content-Type's charset."),
    ],
)
def test_advice_names_no_flag_that_a_request_cannot_give(content, advice):
    body = Body(content, b"", not content.startswith(b"{"), Settings())
    with pytest.raises(InputError) as caught:
        body.rows(SCHEMA)
    problem = problem_for("/predict", caught.value).body
    assert json.loads(problem)["detail"].endswith(advice)
    assert b"--" not in problem
