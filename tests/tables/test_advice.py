"""The reader's remarks name an option as each front end spells it."""

import json
import re

import pytest

import votary
from votary import tables
from votary.errors import InputError, Notice, Remedy
from votary.impurity import rank_features
from votary.schema import merge_warnings

ROWS = [f"{row},00{row % 3},{'oops' if row == 7 else row * 1.5},{row % 4}" for row in range(40)]
CSV = "\n".join(["id,zip,size,stars", *ROWS]).encode()
FLAG = re.compile("--[a-z]")


@pytest.fixture
def path(tmp_path):
    (tmp_path / "shops.csv").write_bytes(CSV)
    return str(tmp_path / "shops.csv")


@pytest.mark.parametrize("name", ["inspect", "impurity"])
@pytest.mark.parametrize("form", [[], ["--json"]])
def test_the_command_names_flags(command, path, name, form):
    text = command(name, path, "--target", "stars", *form)
    shown = text.out + text.err
    for advice in "--task regression", "(--numeric keeps it)", "give --categorical.":
        assert advice in shown


def test_python_names_keywords():
    ranking = rank_features(CSV, "stars")
    assert ranking.notes[-1].endswith("Give `task='regression'` to override that.")
    assert ranking.left_out[0].reason.endswith("(`numeric=` keeps it)")


@pytest.mark.parametrize(
    "route",
    ["/impurity/features?target=stars", "/impurity/tree?target=stars", "/playground/columns"],
)
def test_http_names_query_parameters(client, route):
    text = client.post(route, content=CSV, headers={"Content-Type": "text/csv"}).text
    assert "(`numeric` keeps it)" in text
    assert "give `categorical`." in text
    assert not FLAG.search(text)


def test_the_stored_form_belongs_to_no_front_end():
    text = json.dumps(tables.inspect(tables.read_table(CSV), target="stars").to_json())
    assert "'000' stay text (the 'numeric' option reads them as numbers)" in text
    assert not FLAG.search(text)
    assert "`" not in text


def test_merged_warnings_keep_their_remedy():
    warning = Notice.general("The encoding is a guess.", "assumed_encoding", Remedy("encoding"))
    [merged] = merge_warnings([warning, warning])
    assert (merged.statement, merged.remedy, merged.count) == (warning.statement, warning.remedy, 2)


def test_predict_in_python_advises_no_keyword_that_it_lacks(odd_models):
    row = {"hours": 20, "opened": "01/02/2024", "team": "desk", "note": None}
    with pytest.raises(InputError, match=r"month first\. Write it like 2024-12-31\.$"):
        votary.load("tickets", odd_models).predict(row)
