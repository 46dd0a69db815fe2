import joblib
import numpy as np
import pytest

import votary
from tests.samples import houses
from votary.ensemble.decisions import half_width
from votary.errors import InputError

HOUSE = {"instances": [{"area": 90, "kind": "flat", "age": 12}]}


@pytest.fixture(scope="module")
def model(train):
    return train(houses(1000), "price", members="tree,linear,knn")


@pytest.mark.parametrize(
    ("rows", "coverage", "rank"), [(9, 0.9, 9), (99, 0.07, 7), (100, 0.9, 91), (5, 1e-30, 1)]
)
def test_the_quantile_makes_room_for_the_new_row(rows, coverage, rank):
    assert half_width(np.arange(1.0, rows + 1), coverage) == rank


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
    assert np.mean(ensemble.residuals["stacking"] ** 2) > flattering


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
        lambda whole, path, **_: dump({k: v for k, v in whole.items() if k != "residuals"}, path),
    )
    model.save("houses", tmp_path)
    early, rows = votary.load("houses", tmp_path), houses(5)
    np.testing.assert_array_equal(early.predict(rows).predictions, model.predict(rows).predictions)
    with pytest.raises(InputError, match="Retrain"):
        early.predict(rows, coverage=0.9)
