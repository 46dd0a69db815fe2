import json

import numpy as np
import polars as pl
import pytest
from scipy.stats import hypergeom

import votary
from tests.samples import customers, houses
from votary.monitoring.drift.proportions import FALSE_ALARM_RATE, Proportions

pytestmark = pytest.mark.slow


@pytest.fixture
def drift(predict):
    def findings(frame, *arguments, model="churn"):
        frame.write_csv("in.csv")
        result = predict("in.csv", "-o", "out.csv", "--json", *arguments, model=model)
        (file,) = json.loads(result.out)["files"]
        assert all(finding["message"] in result.err for finding in file["drift"])
        return {(finding["kind"], finding["column"]): finding for finding in file["drift"]}

    return findings


@pytest.mark.parametrize("rows", [1, 5, 40, 500, 20_000])
@pytest.mark.parametrize(("model", "sample"), [("churn", customers), ("houses", houses)])
def test_a_fresh_sample_is_quiet(drift, model, sample, rows):
    assert drift(sample(rows, seed=rows), model=model) == {}


def test_the_training_file_is_quiet_though_the_members_know_it_by_heart(drift, tmp_path):
    noise = np.random.default_rng(0).choice(["no", "yes"], 600, p=[0.7, 0.3])
    rows = customers(600).with_columns(churn=noise)
    votary.train(rows, "churn", members="knn,bagging", jobs=1).save("churn", tmp_path / "store")
    assert drift(rows, "--models", "store", "--combiner", "soft_vote") == {}


def test_a_shifted_number_is_named_with_its_effect_on_predictions(drift):
    rows = customers(1000, seed=1).with_columns(pl.col("spend") + 25)
    found = drift(rows)
    assert set(found) == {("shift", "spend"), ("predictions", "churn")}
    shift = found["shift", "spend"]
    side, cut = shift["message"].split(",")[0].split()[-2:]
    spend = rows["spend"].drop_nulls()
    counted = spend > float(cut) if side == "above" else spend < float(cut)
    assert shift["share"] == pytest.approx(counted.mean())


def test_a_change_of_spread_alone_is_a_shift(drift):
    wider = customers(1000, seed=1).with_columns((pl.col("spend") - 60) * 3 + 60)
    assert ("shift", "spend") in drift(wider)


def test_a_change_of_unit_shows_in_a_few_rows(drift):
    found = drift(houses(15, seed=1).with_columns(pl.col("area") * 10.76), model="houses")
    assert ("shift", "area") in found


def test_predicted_values_shift_too(drift):
    found = drift(houses(2000, seed=1).filter(pl.col("area") > 150), model="houses")
    assert set(found) == {("shift", "area"), ("predictions", "price")}


def test_a_change_in_the_mix_of_categories_is_named(drift):
    found = drift(customers(900, seed=1).filter(pl.col("plan") != "plus"))
    assert found["shift", "plan"]["message"].startswith("0.0 % of values are 'plus'")


def test_blanks_are_not_also_a_shift(drift):
    rows = customers(600, seed=1)
    found = drift(rows.with_columns(pl.when(pl.int_range(600) % 3 > 0).then("months")))
    assert set(found) == {("blanks", "months")}
    assert found["blanks", "months"]["share"] == pytest.approx(1 / 3)


def test_unseen_categories_are_not_blanks_and_bad_rows_do_not_count(drift, small_chunks):
    rows = customers(100, seed=1).with_columns(
        plan=pl.when(pl.int_range(100) < 40).then(pl.lit("gold")).otherwise("plan"),
        months=pl.when(pl.int_range(100) < 20).then(pl.lit("soon")).otherwise("months"),
    )
    found = drift(rows)
    assert set(found) == {("unseen", "plan")}
    assert "20 of 80 rows (25.0 %): 'gold'" in found["unseen", "plan"]["message"]


def test_a_long_tail_of_new_categories_is_expected(drift, tmp_path):
    def sample(seed):
        towns = np.random.default_rng(seed).zipf(1.6, 500)
        return customers(500, seed).with_columns(town=pl.Series([f"town {n}" for n in towns]))

    votary.train(sample(0), "churn", members="linear", jobs=1).save("churn", tmp_path / "store")
    assert drift(sample(1), "--models", "store") == {}
    renamed = sample(1).with_columns(pl.col("town").replace("town 1", "city 1"))
    assert ("unseen", "town") in drift(renamed, "--models", "store")


@pytest.mark.parametrize(("usual_rows", "rows"), [(1000, 1), (1000, 10), (30, 30), (20, 5000)])
def test_false_alarms_stay_within_their_allowance_by_an_exact_count(usual_rows, rows):
    total = usual_rows + rows
    for hits in np.unique(np.geomspace(1, total - 1, 12).astype(int)):
        splits = range(max(hits - rows, 0), min(hits, usual_rows) + 1)
        alarms = [
            usual
            for usual in splits
            if Proportions.single(hits - usual, rows).gaps(Proportions.single(usual, usual_rows), 1)
        ]
        assert hypergeom.pmf(alarms, total, hits, usual_rows).sum() <= FALSE_ALARM_RATE


def test_a_few_rows_get_no_all_clear(predict):
    customers(5).write_csv("in.csv")
    assert "It takes 30 rows" in predict("in.csv", "-o", "out.csv").err


def test_an_id_tells_customers_whose_rows_never_quite_agree(drift):
    random = np.random.default_rng(0)
    customer = random.integers(0, 12, 3000)
    spend = random.normal(68, 13, 12)[customer] + random.normal(0, 7, 3000)
    rows = customers(3000, seed=1).with_columns(spend=spend)
    assert ("shift", "spend") in drift(rows)
    assert ("shift", "spend") not in drift(rows.with_columns(customer_id=customer))
