"""Many categories, crosses and skewed targets, and that none of them lets the target leak."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import Ridge

import votary
from tests.samples import reviews
from votary.ensemble.additive import AdditiveScore
from votary.options.parsing import parse_train_options
from votary.training.data import read_training_data
from votary.training.encoding.base import EncodingRows, check_parity
from votary.training.encoding.folds import FoldEncoder
from votary.training.encoding.target_means import fit_target_means

# These members are as they are set up, but learn in fewer rounds.
BRIEF = {
    "forest": {"n_estimators": 8},
    "adaboost": {"n_estimators": 8},
    "boosting": {"learning_rate": 0.3, "max_iter": 20},
    "lightgbm": {"learning_rate": 0.3},
}


def briefly(*names):
    return {name: BRIEF.get(name, {}) for name in names}


def r2(model, table):
    return 1 - np.var(model.predict(table).predictions - table["y"].to_numpy()) / table["y"].var()


def towns(rows, seed, count):
    effects, random = np.random.default_rng(9).normal(size=count), np.random.default_rng(seed)
    codes = random.integers(0, count, rows)
    noise, x = random.normal(0, 0.2, (2, rows))
    return pl.DataFrame(
        {"town": [f"t{code}" for code in codes], "x": x, "y": effects[codes] + noise}
    )


def job_of(table, target):
    return read_training_data(table, parse_train_options({"target": target})).job


@pytest.mark.parametrize("member", ["linear", "sparse_linear", "lightgbm"])
@pytest.mark.parametrize("count", [300, 1100])
def test_every_category_is_used(member, count):
    model = votary.train(towns(8 * count, 0, count), "y", members=briefly(member), jobs=1)
    assert r2(model, towns(1000, 1, count)) > 0.9
    names = [column["name"] for column in model.describe()["columns"]]
    assert names == ["town", "x"]


def test_a_new_category_among_many_is_neither_a_gap_nor_unread():
    random = np.random.default_rng(0)
    ranks, units = random.choice(["Chief", "Junior"], 900), random.integers(0, 60, 900)
    blank = random.random(900) < 0.1
    titles = [
        None if gap else f"{r} of unit {u}" for gap, r, u in zip(blank, ranks, units, strict=True)
    ]
    pay = np.where(blank, -50, 10 * (ranks == "Chief")) + random.normal(size=900)
    table = pl.DataFrame({"title": titles, "y": pay})
    model = votary.train(table, "y", members=briefly("lightgbm"), jobs=1)
    result = model.predict([["Chief of staff"], ["Junior of staff"], [None]])
    chief, junior, gap = result.predictions
    assert chief - 5 > junior > gap + 30
    assert "rare category" in result.warnings[0].message


def test_crosses_give_a_linear_member_a_ratio_and_a_pair():
    def table(seed):
        random = np.random.default_rng(seed)
        (debt, income), (month, day) = (
            random.uniform(1, 9, (2, 1500)),
            random.integers(0, 9, (2, 1500)),
        )
        effects = (
            np.random.default_rng(9).normal(size=(9, 9))
            + np.arange(9) / 9
            + np.arange(9)[:, None] / 9
        )
        y = debt / income + effects[month, day]
        return pl.DataFrame({"debt": debt, "income": income, "month": month, "day": day, "y": y})

    plain, crossed = (
        r2(
            votary.train(table(0), "y", members={"linear": {"encoding": encoding}}, jobs=1),
            table(1),
        )
        for encoding in ("columns", "crosses")
    )
    assert plain < 0.6 < 0.85 < crossed


def test_a_folds_features_do_not_depend_on_its_held_out_targets():
    job = job_of(reviews(), "happy")
    fold, flipped = job.folds[0], job.targets.copy()
    flipped[fold.held_out] ^= 1
    one, other = (
        FoldEncoder(version, fold).features("crosses", "raw")[np.arange(len(flipped))]
        for version in (job, replace(job, targets=flipped))
    )
    np.testing.assert_array_equal(one, other)


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_a_table_of_noise_scores_as_chance(task):
    noise = np.random.default_rng(5).normal(size=600)
    table = reviews(600).with_columns(happy=noise > 0 if task == "classification" else noise)
    model = votary.train(table, "happy", members="linear,sparse_linear,lightgbm", jobs=1)
    lines = model.describe()["leaderboard"]
    loss = "log_loss" if task == "classification" else "rmse"
    baseline = next(line[loss] for line in lines if line["kind"] == "baseline")
    assert lines[0][loss] > 0.99 * baseline
    assert "no better than a baseline" in model.describe()["verdict"][0]


def test_a_stored_encoder_that_disagrees_is_refused():
    job = job_of(towns(400, 0, 100), "y")
    rows = EncodingRows.of(job, job.final_rows)
    encoder = fit_target_means(rows, [(0, 0)], with_counts=True).encoder
    with pytest.raises(ValueError, match="differs"):
        check_parity(
            replace(encoder, entries=encoder.entries + 0.01),
            rows.values,
            encoder.encode(rows.values, {}),
        )


@pytest.mark.slow
def test_an_amount_is_never_predicted_below_zero(tmp_path):
    random = np.random.default_rng(0)
    a, b = random.normal(size=(2, 150))
    table = pl.DataFrame({"a": a, "b": b, "y": np.where(a > 0.3, np.exp(a + b + 4), 0)})
    votary.train(table, "y", jobs=1).save("claims", tmp_path)
    model = votary.load("claims", tmp_path)
    result = model.predict(
        3 * random.normal(size=(300, 2)), detail=["members", "combiners"], coverage=0.9
    )
    assert "lightgbm_tweedie" in result.members
    assert result.members["linear"].predictions.min() == result.intervals.min() == 0
    assert all(one.predictions.min() >= 0 for one in (result.members | result.combiners).values())


@pytest.mark.parametrize("member", ["tree", "forest", "adaboost", "boosting", "lightgbm"])
def test_no_member_depends_on_the_targets_scale(member):
    x = np.random.default_rng(0).normal(size=200)
    table = pl.DataFrame({"x": x, "y": 1e-10 * np.sin(x)})
    assert r2(votary.train(table, "y", members=briefly(member), jobs=1), table) > 0.9


@pytest.mark.parametrize("has_number", [True, False])
def test_classic_members_read_text_unless_they_are_told_not_to(has_number):
    rows = np.arange(2200)
    table = pl.DataFrame(
        {
            "town": [f"town{row % 1100}" for row in rows],
            "note": [f"order {row} was {'late' if row % 2 else 'prompt'}" for row in rows],
            "x": np.random.default_rng(0).normal(size=len(rows)),
            "y": rows % 2,
        }
    )
    model = votary.train(table if has_number else table.drop("x"), "y", members="dt", jobs=1)
    asked = [
        {"town": "town0", "note": "order 0 was prompt", "x": 0},
        {"town": "town1", "note": "order 1 was late", "x": 0},
    ]
    prompt, late = model.predict(asked).probabilities
    assert (prompt.argmax(), late.argmax()) == (0, 1)
    if has_number:
        blind = votary.train(table, "y", members={"dt": {"encoding": "basic"}}, jobs=1)
        assert "No member reads 'town', 'note'" in " ".join(blind.describe()["warnings"])


def additive_score(table, **options):
    """The last fold's encoder, and the scores that its training rows get."""
    job = read_training_data(table, parse_train_options({"target": "y", **options})).job
    encoded = FoldEncoder(job, job.all_folds[-1]).features("crosses", "raw").encoded
    [encoder] = [encoder for encoder in encoded if isinstance(encoder, AdditiveScore)]
    return job, encoder, encoded[encoder][:, 0]


def test_the_additive_score_is_a_ridge_regressions():
    job, encoder, _ = additive_score(towns(600, 0, 80))
    features = encoder.preprocessor.transform(job.values).toarray()
    expected = Ridge(2.0).fit(features, job.targets).predict(features)
    np.testing.assert_allclose(encoder.encode(job.values, {})[:, 0], expected, atol=0.01)


def test_a_rows_own_target_does_not_shape_its_additive_score():
    table = towns(600, 0, 200).with_columns(y=np.random.default_rng(1).normal(size=600))
    job, encoder, cross_fitted = additive_score(table)
    assert np.corrcoef(encoder.encode(job.values, {})[:, 0], job.targets)[0, 1] > 0.4
    assert abs(np.corrcoef(cross_fitted, job.targets)[0, 1]) < 0.1


def test_a_wild_outlier_does_not_flatten_a_linear_member():
    table = towns(300, 0, 2).select("x", y=5 * pl.col("x"))
    spoiled = table.with_columns(x=table["x"].clone().scatter(0, 999_999))
    assert r2(votary.train(spoiled, "y", members="linear"), table) > 0.98
