import joblib
import numpy as np
import pytest

import votary
from tests.samples import houses
from votary.ensemble.decisions import Residuals
from votary.errors import InputError

HOUSE = {"instances": [{"area": 90, "kind": "flat", "age": 12}]}


@pytest.fixture(scope="module")
def model(train):
    return train(houses(1000), "price", members="tree,linear,knn")


@pytest.mark.parametrize(
    ("rows", "coverage", "rank"), [(9, 0.9, 9), (99, 0.07, 7), (100, 0.9, 91), (5, 1e-30, 1)]
)
def test_the_quantile_makes_room_for_the_new_row(rows, coverage, rank):
    residuals = Residuals(np.arange(1.0, rows + 1), np.zeros(rows), None)
    assert residuals.intervals(np.zeros((1, 1)), coverage).tolist() == [[-rank, rank]]


@pytest.mark.parametrize("coverage", [0.5, 0.9])
def test_every_combiner_covers_what_was_asked(model, coverage):
    unseen = houses(3000, seed=1)
    truth = unseen["price"].to_numpy()
    for name in model.describe()["combiners"]:
        result = model.predict(unseen, name, coverage=coverage)
        low, high = result.intervals.T
        np.testing.assert_allclose((low + high) / 2, result.predictions)
        assert np.mean((low <= truth) & (truth <= high)) == pytest.approx(coverage, abs=0.04)


def test_residuals_are_not_those_of_the_rows_a_combiner_was_fitted_on(model):
    ensemble = model._stored.ensemble
    fitted = ensemble.combiner("stacking").combine(ensemble.validation.opinions)[:, 0]
    flattering = np.mean((fitted - ensemble.validation.targets) ** 2)
    assert np.mean(ensemble.residuals["stacking"].misses ** 2) > flattering


@pytest.mark.parametrize("query", ["", "&detail=members", "&combiner=median"])
def test_intervals_are_served(client, query):
    answer = client.post(f"/predict?model=houses&coverage=0.9{query}", json=HOUSE).json()
    [(low, high)], [value] = answer["intervals"], answer["predictions"]
    assert low < value < high
    assert "intervals" not in client.post(f"/predict?model=houses{query}", json=HOUSE).json()


@pytest.mark.parametrize(
    ("coverage", "message"),
    [
        *((text, "between 0 and 1") for text in ("0", "1", "90", "-0.5", "nan", "inf")),
        ("0.999", "200 validation rows are too few for a coverage of 0.999. Ask for 0.99502 or"),
    ],
)
def test_a_coverage_that_cannot_be_given_is_refused(client, coverage, message):
    response = client.post(f"/predict?model=houses&coverage={coverage}", json=HOUSE)
    assert response.status_code == 422
    assert message in response.json()["detail"]


def test_classes_have_no_intervals(plain, unseen):
    with pytest.raises(InputError, match="Only regression"):
        plain.predict(unseen, coverage=0.9)


def test_a_version_without_residuals_predicts_and_asks_to_be_retrained(
    model, tmp_path, monkeypatch
):
    dump = joblib.dump
    monkeypatch.setattr(
        joblib,
        "dump",
        lambda whole, path, **_: dump({k: v for k, v in whole.items() if k != "misses"}, path),
    )
    model.save("houses", tmp_path)
    early, rows = votary.load("houses", tmp_path), houses(5)
    np.testing.assert_array_equal(early.predict(rows).predictions, model.predict(rows).predictions)
    with pytest.raises(InputError, match="Retrain"):
        early.predict(rows, coverage=0.9)


def prices(random, rows):
    expected = random.lognormal(3, 1, rows)
    return expected, expected * random.gamma(6, 1 / 6, rows)


def shrinking(random, rows):
    expected = random.uniform(-10, 10, rows)
    return expected, random.normal(expected, 11 - expected)


def few_values(random, rows):
    expected = random.choice([1.0, 5, 50, 51, 500], rows)
    return expected, random.normal(expected, expected / 10)


@pytest.mark.parametrize("make", [prices, shrinking, few_values])
@pytest.mark.parametrize("coverage", [0.5, 0.9, 0.995])
def test_coverage_holds_in_each_fifth_of_the_predictions(make, coverage):
    random = np.random.default_rng(0)
    (seen, known), (new, truth) = make(random, 5000), make(random, 20_000)
    low, high = Residuals.of(seen[:, None], known, None).intervals(new[:, None], coverage).T
    covered = ((low <= truth) & (truth <= high))[new.argsort()].reshape(5, -1).mean(axis=1)
    noise = np.sqrt(coverage * (1 - coverage) / 1000)
    np.testing.assert_allclose(covered, coverage, atol=3.5 * noise)


def test_a_target_that_is_mostly_zero_keeps_zero_inside():
    random = np.random.default_rng(0)
    expected = random.uniform(50, 300, 5000)
    claims = (random.random(5000) < 0.2) * random.exponential(5 * expected)
    low, high = Residuals.of(expected[:, None], claims, 0.0).intervals(expected[:, None], 0.9).T
    assert not low.any()
    assert np.mean(claims <= high) == pytest.approx(0.9, abs=0.01)


def test_a_perfect_fit_has_intervals_of_no_width():
    values = np.arange(1.0, 1000)[:, None]
    bounds = Residuals.of(values, values[:, 0], 0.0).intervals(values, 0.9)
    np.testing.assert_array_equal(bounds, values.repeat(2, axis=1))


@pytest.mark.parametrize("shift", [0, -5])
def test_only_a_target_that_is_never_negative_has_no_negative_bound(shift, tmp_path):
    expected, price = prices(np.random.default_rng(0), 600)
    rows = [{"size": size, "price": one + shift} for size, one in zip(expected, price, strict=True)]
    votary.train(rows, "price", members="linear", jobs=1).save("prices", tmp_path)
    for weights in (None, {"linear": 1}):
        model = votary.load("prices", tmp_path)
        small, large = model.predict([[0], [200]], coverage=0.99, weights=weights).intervals
        assert (small[0] < 0) == (shift < 0)
        assert np.ptp(large) > 3 * np.ptp(small)


def test_coverage_goes_by_weight():
    random = np.random.default_rng(0)
    expected = random.uniform(0, 10, (2, 8000))
    weights = random.choice([0.1, 10], (2, 8000), p=[0.9, 0.1])
    truth = random.normal(expected, np.where(weights > 1, 5, 1))
    residuals = Residuals.of(expected[0, :, None], truth[0], None, weights[0])
    low, high = residuals.intervals(expected[1, :, None], 0.9).T
    covered = (low <= truth[1]) & (truth[1] <= high)
    assert np.average(covered, weights=weights[1]) == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize("make", [prices, shrinking, few_values])
def test_under_constraints_no_bound_falls_and_coverage_holds(make):
    random = np.random.default_rng(0)
    (seen, known), (new, truth) = make(random, 3000), make(random, 5000)
    residuals = Residuals.of(seen[:, None], known, None, rising=True)
    rising = np.linspace(-2 * seen.max(), 2 * seen.max(), 5000)
    bounds = residuals.intervals(rising[:, None], 0.9)
    assert np.all(np.diff(bounds, axis=0) >= -1e-9)
    assert np.all((bounds[:, 0] <= rising) & (rising <= bounds[:, 1]))
    low, high = residuals.intervals(new[:, None], 0.9).T
    assert np.mean((low <= truth) & (truth <= high)) == pytest.approx(0.9, abs=0.03)


def test_an_imported_prediction_below_the_lowest_target_lies_in_its_interval():
    expected, price = prices(np.random.default_rng(0), 500)
    [(low, high)] = Residuals.of(expected[:, None], price, 0.0).intervals(np.array([[-13.0]]), 0.9)
    assert low == -13 < high
