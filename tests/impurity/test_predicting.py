import pickle
from collections import Counter
from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

from tests.impurity.made_up import leaves
from votary import impurity
from votary.errors import InputError


def shipments(seed, rows=150):
    random = np.random.default_rng(seed)

    def with_gaps(cells):
        return [None if random.random() < 0.1 else cell for cell in cells]

    return pl.DataFrame(
        {
            "carrier": with_gaps(random.choice(["bike", "post", "ship", "van"], rows).tolist()),
            "km": with_gaps(random.normal(9, 3, rows).round(1).tolist()),
            "sent": [date(2024, 1, 1) + timedelta(int(d)) for d in random.integers(0, 60, rows)],
            "cost": random.normal(size=rows),
        }
    )


@pytest.mark.parametrize("missing", ["category", "drop"])
@pytest.mark.parametrize("splits", ["multiway", "binary"])
@pytest.mark.parametrize("limit", [{"max_depth": 5}, {"min_samples_leaf": 6}, {"cp": 0.015}])
def test_the_tables_rows_reach_the_leaves_that_count_them(missing, splits, limit):
    table = shipments(0)
    tree = impurity.grow_tree(table, "cost", missing=missing, splits=splits, **limit)
    predictions = np.array(tree.predict(table))
    assert len(leaves(tree)) > 3
    assert Counter(predictions) == {leaf.prediction: leaf.n for leaf in leaves(tree)}
    for leaf in leaves(tree):
        costs = table["cost"].filter(predictions == leaf.prediction)
        assert costs.mean() == pytest.approx(leaf.prediction)


def test_rows_in_every_form(tmp_path):
    tree, new = impurity.grow_tree(shipments(0), "cost"), shipments(1, 30).drop("cost")
    new.write_csv(path := tmp_path / "new.csv")
    expected, frame = tree.predict(new), pd.read_csv(path)
    for rows in path, str(path), frame, frame.to_dict("records"), new.to_dicts(), new[:, ::-1]:
        assert tree.predict(rows) == expected
    assert tree.predict(new.row(0, named=True)) == tree.predict(frame.iloc[0]) == expected[:1]
    assert pickle.loads(pickle.dumps(tree)).predict(new) == expected


def tree_of(*groups, **options):
    rows = [{"x": x, "y": y} for x, y, times in groups for _ in range(times)]
    return impurity.grow_tree(rows, "y", **options)


@pytest.mark.parametrize(("low", "high", "odd"), [("a", "b", [None, "new"]), (1, 3, [None, ""])])
def test_gaps_and_new_categories_take_the_branch_for_gaps_or_the_largest(low, high, odd):
    groups, rows = [(low, "few", 3), (high, "many", 5)], [{"x": x} for x in odd]
    assert tree_of(*groups).predict(rows) == ["many", "many"]
    assert tree_of(*groups, (None, "gap", 2)).predict(rows) == ["gap", "gap"]


def test_a_cell_on_the_threshold_goes_where_the_rule_says():
    tree = tree_of((0.1, False, 3), (0.2, True, 3))
    assert tree.rules.startswith("x <= 0.15: y = false")
    assert tree.predict([{"x": 0.15}, {"x": "0.1500001"}]) == [False, True]


def test_rows_need_only_the_columns_that_the_tree_uses(deliveries):
    tree = impurity.grow_tree(deliveries, "late")
    assert tree.predict({"carrier": "Bike", "km": 8}, strict=True) == ["yes"]
    root = impurity.grow_tree(deliveries, "late", cp=1)
    assert root.predict({"km": 8}) == ["no"]
    assert root.predict(deliveries) == ["no"] * 12


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([{"carrier": "van", "km": 1}, {"carrier": "van", "km": "far"}], "Row 1, column 'km'"),
        ({"carrier": "bike"}, "'km': The column is absent"),
        ({"carrier": "bikes", "km": 1}, "Did you mean 'bike'"),
        ([["bike", 1, "dry"]], "keyed by column name"),
        ([], "no rows"),
    ],
)
def test_bad_rows_name_their_cause(deliveries, rows, cause):
    with pytest.raises(InputError, match=cause):
        impurity.grow_tree(deliveries, "late").predict(rows, strict=True)


@pytest.mark.parametrize("missing", ["category", "drop"])
@pytest.mark.parametrize("splits", ["multiway", "binary"])
def test_a_ranked_columns_branches_account_for_its_gain(missing, splits):
    table = shipments(2).with_columns(pl.col("cost") > 0)
    for feature in impurity.rank_features(table, "cost", missing=missing, splits=splits).features:
        counts = [[b.distribution.get(c, 0) for c in ("false", "true")] for b in feature.branches]
        assert impurity.gain(counts) == pytest.approx(feature.gain)
        assert [b.n for b in feature.branches] == list(map(sum, counts))
        assert [b.impurity for b in feature.branches] == pytest.approx(
            list(map(impurity.entropy, counts))
        )
        last, gaps = feature.branches[-1], table[feature.name].null_count()
        is_named = (last.condition, last.n) == (f"{feature.name} is missing", gaps)
        assert is_named == (gaps > 0 and missing == "category")
