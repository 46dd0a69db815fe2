"""What training says about its own scores."""

import numpy as np
import polars as pl
import pytest

import votary
from tests.samples import customers, houses


def warnings(table, target, **options):
    model = votary.train(table, target, **{"members": "linear", "jobs": 1} | options)
    return " ".join(model.describe()["warnings"])


def test_copies_of_training_rows_are_named_wherever_they_are_scored():
    table = houses()
    assert "test table: 200 of the 200 rows are copies" in warnings(table, "price", test=table)
    assert "validation table: 200 of the 200" in warnings(table, "price", validation=table)
    mixed = table.vstack(houses(50, seed=1))
    model = votary.train(
        table,
        "price",
        members="linear",
        jobs=1,
        validation=mixed,
        test=mixed[150:].vstack(houses(40, seed=2)),
    )
    assert model.describe()["rows"] == {"training": 200, "validation": 50, "test": 40}
    assert warnings(table, "price", test=houses(seed=1)) == ""


def test_rows_that_repeat_by_chance_are_not_called_copies():
    random = np.random.default_rng(0)
    a, b = random.integers(0, 3, (2, 200))
    table = pl.DataFrame({"a": a, "b": b, "y": a + b + random.normal(size=200)})
    assert warnings(table, "y") == ""


def test_a_class_that_is_never_validated_is_named():
    stayers = customers(seed=1).filter(churn="no")
    assert "No validation row is of class 'yes'" in warnings(
        customers(), "churn", validation=stayers
    )


def test_a_leak_is_found_among_many_categories(caplog):
    random = np.random.default_rng(0)
    codes = random.integers(0, 200, 600)
    table = pl.DataFrame(
        {"x": random.normal(size=600), "code": [f"k{code}" for code in codes], "y": codes % 2}
    )
    assert "'code' gives the target away" in warnings(table, "y")
    assert "'code' gives the target away" in caplog.text
    assert "gives" not in warnings(table.with_columns(pl.col("y").shuffle(0)), "y")


@pytest.mark.parametrize("unit", [1, 1e-12])
def test_a_leak_is_found_in_a_long_tailed_target_of_any_unit(unit):
    noise, power = np.random.default_rng(0).normal(size=(2, 300))
    bill = np.exp(4 * power)
    table = pl.DataFrame({"x": noise, "tax": bill / 5, "bill": bill * unit})
    assert "'tax' gives the target away" in warnings(table, "bill")


def test_a_member_is_idle_by_its_probabilities_and_not_by_its_votes():
    random = np.random.default_rng(0)
    x = random.uniform(size=800)
    table = pl.DataFrame({"x": x, "y": random.random(800) < 0.3 * x**2})
    members = {"useful": "linear", "stump": {"kind": "tree", "min_samples_leaf": 800}}
    assert warnings(table, "y", members=members).endswith(
        ". Member 'stump' predicts no better than the baseline."
    )


def test_the_verdict_spells_large_numbers_out():
    dear = houses().with_columns(pl.col("price") * 1e6)
    priced = votary.train(dear, "price", members="linear", jobs=1)
    costly = votary.train(
        customers(), "churn", members="linear", cost={"yes": 1e6, "no": 1e5}, review=0.2, jobs=1
    )
    assert "e+" not in " ".join(priced.describe()["verdict"] + costly.describe()["verdict"])


def test_the_verdict_admits_that_a_model_of_noise_saves_nothing():
    noise = np.random.default_rng(0).normal(size=150)
    table = pl.DataFrame({"x": noise, "y": ["a", "b", "c"] * 50})
    model = votary.train(table, "y", members="linear", cost={"a": 100, "b": 2}, jobs=1)
    sentence = model.describe()["verdict"][-1]
    assert "everyone as 'a' and" in sentence
    assert sentence.endswith("so the model saves nothing.")
