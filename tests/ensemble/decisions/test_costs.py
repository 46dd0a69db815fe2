import json

import numpy as np
import polars as pl
import pytest
from scipy.special import softmax
from typer.testing import CliRunner

import votary
from tests.samples import customers, houses
from tests.storing import rollback
from votary.cli import app
from votary.ensemble.decisions.calibration import calibrate
from votary.errors import InputError
from votary.store import Store


def line(model, name):
    return next(score for score in model.describe()["leaderboard"] if score["name"] == name)


def paid(predictions, table):
    truth = table["churn"].to_numpy()
    return np.where(truth == "yes", 5, 1) * (predictions != truth)


def test_calibration_recovers_probabilities_from_outputs_that_are_too_sure():
    random = np.random.default_rng(0)
    scores = random.normal(size=(10_000, 3))
    truth = softmax(scores, axis=1)
    targets = (random.random((10_000, 1)) > truth.cumsum(axis=1)).sum(axis=1)
    outputs = softmax(3 * scores + [1, 0, -1], axis=1)
    assert np.abs(outputs - truth).mean() > 0.1
    assert np.abs(calibrate(outputs, targets)(outputs) - truth).mean() < 0.01


def test_calibration_turns_votes_into_the_rates_that_follow_them():
    votes = np.repeat([0, 0.25, 0.5, 0.75, 1], 2000)
    rates = 1 / (1 + np.exp(3 - 5 * votes))
    targets = (np.tile(np.arange(2000), 5) < 2000 * rates).astype(np.int64)
    outputs = np.column_stack([1 - votes, votes])
    np.testing.assert_allclose(calibrate(outputs, targets)(outputs)[:, 1], rates, atol=0.02)


def test_a_few_flawless_rows_do_not_make_calibration_certain():
    outputs = np.eye(2)[[0, 0, 1, 1]]
    assert calibrate(outputs, np.array([0, 0, 1, 1]))(outputs).min() > 1e-5


def test_every_combiner_predicts_the_class_of_lowest_expected_cost(costed, unseen):
    everyone = costed.predict(unseen, detail="combiners").combiners
    for name, opinion in everyone.items():
        alone = costed.predict(unseen, name)
        np.testing.assert_allclose(alone.probabilities, opinion.probabilities)
        np.testing.assert_allclose(alone.probabilities.sum(axis=1), 1)
        expected = np.where(alone.probabilities[:, 1] > 1 / 6, "yes", "no").tolist()
        assert alone.predictions.tolist() == opinion.predictions.tolist() == expected


def test_every_combiner_is_calibrated(costed, plain, unseen):
    happened = (unseen["churn"] == "yes").to_numpy()
    assert plain.predict(unseen, "majority_vote").probabilities.min() == 0
    for opinion in costed.predict(unseen, detail="combiners").combiners.values():
        chances = opinion.probabilities[:, 1]
        assert chances.min() > 0
        for rows in (chances < 1 / 6, chances > 5 / 6):
            assert chances[rows].mean() == pytest.approx(happened[rows].mean(), abs=0.04)


def test_costs_lower_the_cost(costed, plain, unseen):
    before, after = (paid(m.predict(unseen).predictions, unseen).mean() for m in (plain, costed))
    assert after < 0.75 * before


def test_members_keep_their_own_opinions(costed, plain, unseen):
    theirs, ours = (m.predict(unseen, detail="members").members for m in (plain, costed))
    for name, opinion in theirs.items():
        np.testing.assert_array_equal(ours[name].probabilities, opinion.probabilities)
        np.testing.assert_array_equal(ours[name].predictions, opinion.predictions)


def test_the_leaderboard_scores_what_is_served(costed, unseen):
    due = (unseen["churn"] == "yes").to_numpy()
    for name in costed.describe()["combiners"]:
        result, score = costed.predict(unseen, name), line(costed, name)
        raised, kept = result.predictions == "yes", ~result.review
        expected = {
            "error": np.mean(raised != due),
            "cost": paid(result.predictions, unseen).mean(),
            "precision": due[raised].mean(),
            "recall": raised[due].mean(),
            "reviewed": result.review.mean(),
            "kept_error": np.mean((raised != due)[kept]),
            "kept_cost": paid(result.predictions, unseen)[kept].mean(),
        }
        assert {key: score[f"test_{key}"] for key in expected} == pytest.approx(expected)


def test_the_leaderboard_has_the_two_blanket_rules(costed, plain):
    share = (customers(400)["churn"] == "yes").mean()
    measures = ("cost", "precision", "recall")
    assert [line(costed, "flag everyone")[m] for m in measures] == pytest.approx(
        [1 - share, share, 1]
    )
    assert [line(costed, "flag no one")[m] for m in measures] == pytest.approx([5 * share, None, 0])
    assert not any("cost" in s or "flag" in s["name"] for s in plain.describe()["leaderboard"])


def test_three_classes_take_a_cost_each(train):
    random = np.random.default_rng(0)
    x = random.normal(size=300)
    table = pl.DataFrame({"x": x, "grade": np.digitize(x + random.normal(size=300), [-1, 1])})
    model = train(table, "grade", cost={0: 2, "2": 8})
    result = model.predict(table)
    losses = np.array([2, 1, 8])[:, None] * (1 - np.eye(3))  # Truth by decision.
    assert result.predictions.tolist() == (result.probabilities @ losses).argmin(axis=1).tolist()
    assert result.review is None
    assert model.describe()["costs"] == [2, 1, 8]
    assert line(model, "flag everyone")["recall"] == 1


def test_a_rollback_restores_the_decisions(costed, plain, unseen, tmp_path):
    before = costed.predict(unseen, "majority_vote")
    costed.save("churn", tmp_path)
    plain.save("churn", tmp_path)
    assert votary.load("churn", tmp_path).predict(unseen).review is None
    rollback(Store(tmp_path), "churn")
    after = votary.load("churn", tmp_path).predict(unseen, "majority_vote")
    for field in ("predictions", "probabilities", "review"):
        np.testing.assert_array_equal(getattr(after, field), getattr(before, field))


def test_loading_fits_no_rule(costed, tmp_path, monkeypatch):
    costed.save("churn", tmp_path)
    monkeypatch.delattr("votary.ensemble.decisions.rules.fit_rule")
    assert votary.load("churn", tmp_path).describe()["review"] == 0.2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cost": "maybe=5"}, "'maybe' is not a class of 'churn'. The classes are 'no', 'yes'"),
        ({"cost": "yes"}, "CLASS=N"),
        ({"cost": 5}, "CLASS=N"),
        ({"cost": ["yes=5", "YES=3"]}, "two different costs"),
        *(
            ({"cost": {"yes": cost}}, "positive number")
            for cost in (0, -1, "nan", float("inf"), 1e300, "", "five", True, None)
        ),
        *(({"review": share}, "'review'") for share in (0, 1, 20, -0.1, float("nan"), True)),
        *(
            (
                {"cost": "yes=5", "validation": customers().filter(pl.col("churn") != absent)},
                f"none of them is of class '{absent}'",
            )
            for absent in ("yes", "no")
        ),
        ({"table": houses(), "target": "price", "cost": "1=5"}, "need classes"),
        ({"table": houses(), "target": "price", "review": 0.2}, "need classes"),
    ],
)
def test_a_bad_option_is_refused_before_fitting(train, options, message, monkeypatch):
    monkeypatch.delattr("votary.training.pipeline.Fitting")
    with pytest.raises(InputError, match=message):
        train(**options)


@pytest.mark.parametrize("from_config", [False, True])
def test_the_command_takes_a_class_that_holds_an_equals_sign(tmp_path, from_config):
    table = customers(100).with_columns(pl.col("churn").replace({"yes": "<=50K", "no": ">50K"}))
    table.write_csv(tmp_path / "pay.csv")
    (tmp_path / "pay.toml").write_text('review = 0.1\n[cost]\n"<=50K" = 5\n">50K" = 2\n')
    flags = ["--cost", "<=50K=5", "--cost", ">50K=2", "--review", "0.1"]
    arguments = [
        *("train", tmp_path / "pay.csv", "--target", "churn", "--models", tmp_path),
        *("--members", "linear", "--jobs", "1", "--full"),
        *(["--config", tmp_path / "pay.toml"] if from_config else flags),
    ]
    shown = CliRunner().invoke(app, list(map(str, arguments))).stdout
    for words in ("flag everyone", "flag no one", "Precision", "Kept cost", "everyone as '<=50K'"):
        assert words in shown
    manifest = json.loads((tmp_path / "pay" / "1" / "manifest.json").read_text())
    assert manifest["record"]["options"]["cost"] == {"<=50K": 5, ">50K": 2}
    assert (manifest["decisions"]["costs"], manifest["decisions"]["review"]) == ([5, 2], 0.1)
