"""A model is refused if it was fitted on its validation rows, and only then."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

from benchmarks.judgements import made_up
from benchmarks.seen_validation import judge, models
from tests.training.importing import own_code

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

TABLE = made_up(400, "classification", seed=0)[["a", "b", "c", "y"]].astype({"y": int})
FEWER_ROUNDS = {
    "Forest": {"n_estimators": 5},
    "Histogram boosting": {"max_iter": 5},
    "LightGBM": {"n_estimators": 5},
    "XGBoost": {"n_estimators": 5},
    "CatBoost": {"iterations": 5},
    "Network": {"mlpclassifier__max_iter": 5},
}


def fitted(model, table):
    return model.fit(table.drop(columns="y"), table["y"])


@pytest.mark.parametrize("kind", models("classification"))
def test_each_kind_is_refused_on_its_own_rows_in_any_order_and_on_no_others(kind):
    model = models("classification")[kind].set_params(**FEWER_ROUNDS.get(kind, {}))
    fitted(model, TABLE[:300])
    new, own = judge(model, TABLE[::-1], slice(100), slice(100, None))
    assert (new.is_refused, own.is_refused) == (False, True)


def test_a_part_of_the_training_table_is_refused_too():
    table = made_up(400, "regression", seed=0)[["a", "b", "y"]]
    for model in (ExtraTreesRegressor(5, random_state=0), KNeighborsRegressor()):
        [verdict] = judge(fitted(model, table), table[:100], slice(None))
        assert verdict.is_refused


def test_rows_of_a_few_coarse_columns_match_by_chance():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.integers(8, size=(600, 2)), columns=["a", "b"])
    table["y"] = table["a"] + random.normal(size=600)
    [verdict] = judge(fitted(KNeighborsRegressor(), table[:400]), table[400:], slice(None))
    assert not verdict.is_refused


def test_every_fourth_day_of_a_series_is_new_though_it_fills_the_leaves_evenly():
    days = np.arange(400)
    table = pd.DataFrame({"day": days, "y": np.sin(days / 3)})
    model = fitted(ExtraTreesRegressor(3, random_state=0), table[days % 4 > 0])
    [verdict] = judge(model, table[::4], slice(None))
    assert not verdict.is_refused


def test_a_later_period_of_a_panel_is_new_though_it_has_the_same_rows():
    random = np.random.default_rng(0)
    days, shops = np.divmod(np.arange(28 * 12), 12)
    sales = 3 * random.normal(size=12)[shops] + random.normal(size=len(days))
    table = pd.DataFrame({"shop": shops, "weekday": days % 7, "y": sales})
    model = fitted(make_pipeline(StandardScaler(), DecisionTreeRegressor()), table[days < 14])
    own, as_long, shorter = judge(model, table, slice(168), slice(168, None), slice(252, None))
    assert (own.is_refused, as_long.is_refused, shorter.is_refused) == (True, False, False)
    assert (as_long.is_warned_of, shorter.is_warned_of) == (True, False)


def test_the_next_month_of_the_same_customers_is_new():
    random = np.random.default_rng(0)
    table = pd.DataFrame(np.tile(random.normal(size=(80, 3)), (4, 1)), columns=["a", "b", "y"])
    table["y"] += random.normal(size=320) / 2
    [verdict] = judge(fitted(DecisionTreeRegressor(), table[:240]), table[240:], slice(None))
    assert not verdict.is_refused


def test_a_model_that_cannot_be_looked_into_draws_a_warning():
    table = made_up(60, "classification", seed=0)[[*"abcde", "y"]].astype({"y": int})
    [verdict] = judge(own_code.Knowing(list("abcde"), 0, 0, table), table, slice(None))
    assert (verdict.is_refused, verdict.is_warned_of) == (False, True)
