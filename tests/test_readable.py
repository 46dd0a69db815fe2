"""Figures, dates and places are written as a person would write them."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import votary
from tests.ledger import day, open_ledger
from tests.samples import houses
from votary.evaluation.formatting import format_score
from votary.inspection.member_tree import member_tree
from votary.schema import NumericColumn
from votary.store import Store


@pytest.mark.parametrize(
    ("below", "above", "cut"),
    [
        (3.7, 3.8641240553281, 3.78206),
        (0.1, 0.2, 0.15),
        (1234567, 1234568, 1234567.5),
        (1.00000011, 1.00000013, 1.00000012),
        (1, np.nextafter(1, 2), 1),
    ],
)
def test_a_threshold_has_only_the_digits_that_it_needs(below, above, cut):
    assert NumericColumn(name="x").cut_between(below, above) == cut


def test_so_have_an_example_and_a_finding_of_drift():
    column = NumericColumn(name="x", low=0, high=9, typical=3.78206202766405)
    assert column.example_cell() == 3.78206
    assert column.say_beyond("above", column.typical) == "values are above 3.78206"
    narrow = NumericColumn(name="x", low=51.50001, high=51.50002, typical=51.500015)
    assert narrow.example_cell() == 51.500015


def test_days_are_split_at_a_day(tmp_path):
    days = [date(2024, 1, 1) + timedelta(number) for number in range(0, 420, 7)]
    table = pl.DataFrame({"day": days, "late": [when > days[29] for when in days]})
    assert "day <= 2024-07-25:" in votary.impurity.grow_tree(table, "late").rules
    votary.train(table, "late", members="tree", jobs=1).save("days", tmp_path)
    tree = member_tree(Store(tmp_path).load("days").ensemble, "tree")
    assert "day <= 2024-07-25:" in tree.rules


def test_a_score_of_one_row_claims_no_certainty():
    assert format_score({"mae": 5.0, "mae_se": 0.0}, "mae") == "5.000"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "x,y\n1,a\n2,b,c\n3,a\n4,b\n"),
        ("a.jsonl", '{"x": 1, "y": "a"}\n{"x": 2, "y": "b"}\n[2]\n'),
    ],
)
def test_a_broken_line_has_one_number(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    with pytest.raises(votary.VotaryError, match=r"^Line 3 "):
        votary.impurity.rank_features(tmp_path / name, "y")


def test_the_predictions_are_not_named_as_a_column_that_drifted(odd_models, sqlite):
    model = Store(odd_models).load("area")
    with open_ledger(sqlite, "area") as ledger:
        ledger.serve(model, houses(100).select(pl.col("area") + 100), range(100), day(0))
        report = ledger.report(model)
    assert {finding.kind for finding in report.drift} == {"shift", "predictions"}
    assert report.headline.endswith("differ from training's, in 'area'.")


def test_the_example_of_a_text_is_a_sentence_that_holds_nothing_of_training(odd_client):
    columns = odd_client.get("/models/tickets").json()["columns"]
    assert columns[-1]["typical"] == "Your own text goes here."
