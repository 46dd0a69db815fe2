from datetime import datetime, timedelta

import numpy as np
import pytest

from votary.ensemble.preprocessing import Operation
from votary.schema import CategoricalColumn, DateColumn, NumericColumn, Schema, Target
from votary.training.encoding.features import learn_preprocessor
from votary.training.encoding.outliers import find_fences

NUMBER = NumericColumn(name="n", low=0, high=1, typical=0)
DATE = DateColumn(name="d", low=0, high=1, typical=0)
CATEGORY = CategoricalColumn(name="c", categories=("a", "b"), typical=0)


def features(column, training, fresh, scaling="none"):
    schema = Schema((column,), Target("y", "regression"))
    preprocessor = learn_preprocessor(schema, np.array(training, float)[:, None].copy(), scaling)
    return preprocessor, preprocessor.scale(np.array(fresh, float)[:, None].copy())


def test_a_gap_is_filled_with_the_median_and_flagged():
    _, found = features(NUMBER, [1, 2, 9, np.nan], [np.nan, 5])
    assert found.tolist() == [[2, 1], [5, 0]]


def test_a_missing_category_is_none_of_the_known_ones():
    _, found = features(CATEGORY, [0, 1] * 10, [1, np.nan])
    assert found.tolist() == [[0, 1], [0, 0]]


def test_date_parts_match_the_calendar():
    days = np.random.default_rng(0).integers(-150_000 * 4, 150_000 * 4, 3000) / 4
    preprocessor, found = features(DATE, days, days)
    parts = dict(zip(preprocessor.features["operation"], found.T.tolist(), strict=True))
    moments = [datetime(1970, 1, 1) + timedelta(days=day) for day in days]
    assert parts[Operation.MONTH] == [moment.month for moment in moments]
    assert parts[Operation.DAY_OF_MONTH] == [moment.day for moment in moments]
    assert parts[Operation.WEEKDAY] == [moment.weekday() for moment in moments]
    assert parts[Operation.HOUR] == [moment.hour for moment in moments]


@pytest.mark.parametrize("scaling", ["none", "standard", "quantile"])
def test_unscale_undoes_scaling(scaling):
    training = np.random.default_rng(0).lognormal(size=200)
    preprocessor, found = features(NUMBER, training, training[:20], scaling)
    assert [preprocessor.unscale(0, level) for level in found[:, 0]] == pytest.approx(training[:20])


def test_only_values_beyond_a_leap_are_wild():
    random = np.random.default_rng(0)
    assert not any(find_fences(random.lognormal(0, 1, 2000)) for _ in range(50))
    low, high = find_fences(np.append(random.normal(40, 10, 2000), [-999, 9999, 1e9, np.nan]))
    assert -999 < low.wild < low.tame < 0
    assert 100 < high.tame < high.wild < 9999
