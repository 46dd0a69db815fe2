"""A few targets that outweigh all the others stop training, unless they are said to be real."""

import numpy as np
import pandas as pd
import pytest

import votary
from benchmarks import wild_targets
from votary.errors import InputError
from votary.evaluation.wild_targets import find_codes, find_wild_targets

RANDOM = np.random.default_rng(0)
AREAS = RANDOM.uniform(30, 200, 300)
PRICES = 2000 * AREAS * RANDOM.lognormal(0, 0.2, 300)
ROWS = np.arange(300)


def houses(wild_price=None):
    table = pd.DataFrame({"area": AREAS, "price": PRICES})
    table.loc[3, "price"] = None  # A dropped row must not shift the row that is named.
    if wild_price is not None:
        table.loc[17, "price"] = wild_price
    return table


@pytest.mark.parametrize(
    ("targets", "wild"),
    [
        (np.where(ROWS == 7, 1e4 * PRICES, PRICES), [7]),
        (np.where(ROWS == 7, -1e4 * PRICES, PRICES), [7]),
        (PRICES * np.select([ROWS == 7, ROWS == 9], [1e6, 1e3], 1), [7, 9]),
        (np.where(ROWS % 20 == 0, 99_999_999, PRICES), list(range(0, 300, 20))),
        (np.where(ROWS == 7, -9999, ROWS % 9 == 0), [7]),
        (np.where(AREAS > 195, 50_000_000, PRICES), []),
        (np.where(ROWS % 20 == 0, 1e3 * PRICES, PRICES), []),
        (np.where(ROWS == 7, 1e6, ROWS < 3), []),
    ],
    ids=[
        "a slipped unit",
        "far below",
        "two slips of different sizes",
        "a code for unknown",
        "a code among zeros",
        "a column accounts for them",
        "enough to learn from",
        "no tail to judge by",
    ],
)
def test_which_targets_are_wild(targets, wild):
    assert np.flatnonzero(find_wild_targets(targets * 1.0, AREAS[:, None])).tolist() == wild


@pytest.mark.parametrize("name", ["Normal", "Counts", "Log-normal", "Claims"])
def test_real_targets_seldom_stop_training_and_a_slip_nearly_always_does(name):
    draw = wild_targets.TARGETS[name]
    assert wild_targets.share_stopped(draw, 1000, slip=1, runs=200) <= 0.01
    assert wild_targets.share_stopped(draw, 1000, slip=10_000, runs=200) >= 0.95


def test_training_names_the_row_of_a_wild_target():
    with pytest.raises(InputError, match=r"^Row 17, column 'price': 4,000,000,000 is far beyond"):
        votary.train(houses(4e9), "price")
    with pytest.raises(InputError, match=r"^In the validation table: Row 17.*keep_outliers=True"):
        votary.train(houses()[100:], "price", validation=houses(4e9)[:100])


def test_a_wild_target_is_kept_if_it_is_said_to_be_real():
    model = votary.train(houses(4e9), "price", members="linear", keep_outliers=True, jobs=1)
    assert model.describe()["rows"]["training"] == 299


def test_keeping_outliers_does_not_cover_a_later_table_s_far_larger_one(tmp_path):
    options = {"members": "linear", "jobs": 1, "models": tmp_path}
    first = votary.train(houses(4e7), "price", members="linear", keep_outliers=True, jobs=1)
    first.save("houses", tmp_path)
    votary.train(houses(), like="houses", **options).save(models=tmp_path)
    votary.train(houses(9e7), like="houses", **options)
    with pytest.raises(InputError, match=r"^Row 17"):
        votary.train(houses(4e9), like="houses", **options)
    votary.train(houses(4e9), like="houses", keep_outliers=True, **options)


@pytest.mark.parametrize(
    ("targets", "codes"),
    [
        (np.where(ROWS < 2, -999, PRICES), 2),
        (np.where(ROWS < 180, 99_999_999, PRICES), 180),
        (np.where(ROWS < 50, 999, ROWS % 7), 50),
        (np.where(ROWS < 50, -999, ROWS % 7 - 3), 50),
        (np.where(ROWS < 50, 999_999, PRICES), 0),
        (np.where(ROWS < 50, -999, PRICES - 2e5), 0),
        (np.where(ROWS < 50, 999, 0), 0),
    ],
    ids=["below 0", "most rows", "counts", "signed", "a price", "a loss", "the only amount"],
)
def test_which_targets_are_codes_for_unknown(targets, codes):
    assert find_codes(targets * 1.0).sum() == codes


def test_training_names_every_row_of_a_code_even_if_a_gap_goes_with_it():
    table = houses()
    table.loc[[5, 9, 77]] = [None, 99_999_999]
    with pytest.raises(InputError, match=r"^Row 5.*code for unknown.*rows: 9, 77\. Rows count"):
        votary.train(table, "price")


def test_a_wild_target_in_the_test_table_is_named():
    test = houses(4e9)[:100]
    model = votary.train(houses()[100:], "price", test=test, members="linear", jobs=1)
    assert any("In the test table: Row 17" in warning for warning in model.describe()["warnings"])
