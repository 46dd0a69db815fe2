"""`--like`, `--promote-if-better`, and the warnings of a promotion."""

import json
import shutil
from pathlib import Path

import joblib
import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression

import votary
from tests.samples import customers, houses
from votary.store import Store
from votary.workflows import promote as promotion

STORED = Path(__file__).parents[1] / "compatibility"
IF_BETTER = "--like", "churn", "--test", "test.csv", "--promote-if-better", "--jobs", "1"


@pytest.fixture(scope="module")
def first(train):
    """Of few rows, so that more can beat it."""
    return train(customers(20), members="linear", cost={"yes": 3}, review=0.2, seed=7)


@pytest.fixture
def store(first, command, tmp_path, monkeypatch):
    monkeypatch.setenv("VOTARY_MODELS", str(tmp_path / "store"))
    first.save("churn")
    customers(300, seed=1).write_csv("new.csv")
    customers(500, seed=2).write_csv("test.csv")
    return Store()


def options_of(store, name="churn"):
    return store.manifest(name)["record"]["options"]


def test_every_option_carries_over_under_the_config_file_and_the_flags(command, store):
    table = customers(150).with_row_index("day").with_columns(shop=pl.col("day") % 30, size=2)
    table.write_csv("old.csv", separator="|")
    Path("old.toml").write_text(
        'target = "churn"\nname = "full"\nseed = 3\nno-scale = true\ncost = ["no=2"]\n'
        'review = 0.1\nmetric = "auc"\npositive = "no"\nweight = "size"\ngroup = "shop"\n'
        'ignore = ["day"]\ncategorical = ["months"]\nseparator = "|"\njobs = 1\n'
        '[members.stump]\nkind = "tree"\nmax_depth = 1\n'
    )
    assert command("train", "old.csv", "--config", "old.toml").status == 0
    before = options_of(store, "full") | {"task": "classification"}
    again = command("train", "old.csv", "--like", "full", "--jobs", "1")
    assert (store.current("full"), options_of(store, "full")) == (2, before)
    assert "Unlike" not in again.err

    Path("new.toml").write_text('like = "full"\nseed = 4\nreview = 0.3\njobs = 1\n')
    command("train", "old.csv", "--config", "new.toml", "--seed", "5", "--numeric", "Months")
    read = before["read"] | {"categorical": [], "numeric": ["Months"]}
    assert options_of(store, "full") == before | {"seed": 5, "review": 0.3, "read": read}


def test_python_starts_from_a_stored_model(store, monkeypatch):
    monkeypatch.delenv("VOTARY_MODELS")
    found = votary.train(customers(60), like="churn", models=store.root, jobs=1).describe()
    assert [found[key] for key in ("name", "members", "costs")] == ["churn", ["linear"], [1, 3]]
    with pytest.raises(votary.VotaryError, match="no model 'churn'"):
        votary.train(customers(60), like="churn")


@pytest.mark.parametrize(
    ("source", "options", "loss", "members"),
    [
        ("format-1/decisions", (), "records only the names of", ["boosting", "mlp", "linear"]),
        ("format-2/imported", ("--members", "tree"), "imported members 'logistic'", ["tree"]),
    ],
)
def test_what_an_older_or_imported_version_cannot_give_is_named(
    command, store, source, options, loss, members
):
    shutil.copytree(STORED / source, store.root / "old")
    customers(60).write_csv("few.csv")
    result = command("train", "few.csv", "--like", "old", "--jobs", "1", "--json", *options)
    assert loss in result.err
    assert json.loads(result.out)["members"] == members
    assert "costs" not in result.err


def test_a_reweighted_version_passes_its_options_on(command, store):
    command("reweight", "churn", "new.csv")
    command("promote", "churn", 2)
    assert "Warning: Version" not in command("train", "new.csv", "--like=churn", "--jobs=1").err
    assert (store.current("churn"), options_of(store)["seed"]) == (3, 7)


def test_more_rows_win_and_then_a_copy_or_shuffled_labels_do_not(command, store):
    won = command("train", "new.csv", *IF_BETTER, "--json")
    result = json.loads(won.out)["promotion"]
    assert (won.status, store.current("churn")) == (0, 2)
    assert (result["promoted"], result["against"], result["judged_by"]) == (True, 1, "cost")
    test = customers(500, seed=2)
    for score in result["scores"]:
        wrong = votary.load("churn", version=score["version"]).predict(test).predictions
        paid = (wrong != test["churn"].to_numpy()) * (1 + 2 * (test["churn"] == "yes").to_numpy())
        assert score["cost"] == pytest.approx(paid.mean())

    assert "a tie" in command("train", "new.csv", *IF_BETTER).out
    customers(300, seed=1).with_columns(pl.col("churn").shuffle(0)).write_csv("shuffled.csv")
    lost = command("train", "shuffled.csv", *IF_BETTER)
    assert (lost.status, store.current("churn"), store.versions("churn")) == (1, 2, [1, 2, 3, 4])
    assert f"against version 2's {result['scores'][1]['cost']:.3f}" in lost.out


def test_shuffled_labels_do_not_win_even_where_the_level_has_moved(train, tmp_path):
    def dearer(seed):
        return houses(200, seed).with_columns(pl.col("price") + 1e6)

    train(houses(), "price", members="linear").save("price", tmp_path)
    shuffled = train(dearer(1).with_columns(pl.col("price").shuffle(0)), "price", members="linear")
    with pytest.warns(UserWarning, match="Version 2 is not current.* no better than chance"):
        shuffled.save("price", tmp_path, promote_if_better=dearer(2))
    train(dearer(1), "price", members="linear").save("price", tmp_path, promote_if_better=dearer(2))
    assert Store(tmp_path).current("price") == 3


def test_a_metric_for_which_higher_is_better_decides(train, tmp_path):
    scrambled = customers(100).with_columns(pl.col("months", "spend").shuffle(0))
    blind = train(scrambled, members="linear", metric="auc")
    seeing, test = train(customers(100), members="linear", metric="auc"), customers(200, seed=3)
    blind.save("churn", tmp_path, promote_if_better=test)  # There is none to beat.
    seeing.save("churn", tmp_path, promote_if_better=test)
    with pytest.warns(UserWarning, match="AUC on 200 test rows .* worse, beyond noise"):
        blind.save("churn", tmp_path, promote_if_better=test)
    assert Store(tmp_path).current("churn") == 2


def test_a_version_that_is_promoted_meanwhile_must_be_beaten_too(command, store, monkeypatch):
    decide = promotion.decide

    def interrupted(incumbent, candidate, **options):
        if incumbent.version == 1:
            store.publish("churn", candidate, None, lambda state: state.promoted(state.highest))
        return decide(incumbent, candidate, **options)

    monkeypatch.setattr(promotion, "decide", interrupted)
    result = json.loads(command("train", "new.csv", *IF_BETTER, "--json").out)["promotion"]
    assert (result["promoted"], result["against"], store.current("churn")) == (False, 2, 2)


def test_an_import_must_be_better_too(command, store):
    old = customers(100, seed=4).to_pandas()
    joblib.dump(LogisticRegression().fit(old[["months"]], old["churn"]), "weak.joblib")
    result = command("import", "weak.joblib", "--validation", "new.csv", *IF_BETTER[:-2])
    assert (result.status, store.current("churn")) == (1, 1)
    assert votary.load("churn", version=2).describe()["costs"] == [1, 3]


def test_a_version_of_another_target_is_stored_but_not_promoted(command, store):
    flags = "--name", "churn", "--target", "months", "--members", "linear"
    result = command("train", "new.csv", *flags, *IF_BETTER[2:])
    assert (result.status, store.current("churn"), store.versions("churn")) == (1, 1, [1, 2])
    assert "cannot be compared" in result.out


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--like", "churn", "--promote-if-better"), "needs --test"),
        ((*IF_BETTER, "--no-promote"), "not both"),
        ((*IF_BETTER, "--ignore", "plan", "--test", "narrow.csv"), "current version, 1, on the"),
        (("--like", "chrun"), "no model 'chrun'"),
    ],
)
def test_a_mistake_is_refused_before_training(command, store, options, cause):
    customers(50).drop("plan").write_csv("narrow.csv")
    result = command("train", "new.csv", *options)
    assert (result.status, result.out, store.versions("churn")) == (2, "", [1])
    assert cause in result.err


def test_every_way_to_promote_warns_of_a_lost_cost_and_review(command, store):
    lost = ["has no costs (they were yes=3)", "answers without the field `review`"]
    flags = "--name", "churn", "--target", "churn", "--members", "linear", "--jobs", "1"
    trained = command("train", "new.csv", *flags)
    assert "has the costs yes=3 (there were none)" in command("rollback", "churn").err
    promoted = command("promote", "churn", 2, "--json")
    assert json.loads(promoted.out) == {"name": "churn", "version": 2}
    for result in trained, promoted:
        warned = [line for line in result.err.splitlines() if "Unlike" in line]
        assert warned == [f"Warning: Unlike version 1, version 2 {change}." for change in lost]
    with pytest.warns(UserWarning, match="Unlike version 2, version 3") as caught:
        votary.load("churn", version=1).save(promote=True)
    assert [warning.filename for warning in caught] == [__file__] * 2
    assert "Unlike" not in command("train", "new.csv", *flags, "--no-promote").err


@pytest.mark.parametrize(
    ("table", "options", "changes"),
    [
        (customers(60), {}, []),
        (
            customers(60).rename({"plan": "tier"}),
            {},
            ["does not use the column 'plan'", "needs the column 'tier' in every request"],
        ),
        (customers(60).select("plan", pl.exclude("plan")), {}, []),
        (customers(60), {"categorical": "months"}, ["'months' as categorical, not numeric"]),
        (customers(60), {"cost": "yes=4"}, ["has the costs yes=4 (they were yes=3)"]),
        (customers(60), {"review": 0.05}, ["sends 5 % of rows to review, not 20 %"]),
        (customers(60), {"positive": "no"}, ["has the positive class 'no', not 'yes'"]),
        (
            customers(60).with_columns(pl.col("churn").replace("no", "stays")),
            {},
            ["lacks the class 'no'", "has the class 'stays'"],
        ),
    ],
)
def test_each_change_is_named(store, table, options, changes, recwarn):
    model = votary.train(table, like="churn", jobs=1, **options)
    model.save()
    assert len(recwarn) == len(changes)
    assert all(change in str(one.message) for change, one in zip(changes, recwarn, strict=True))


def test_a_damaged_current_version_can_still_be_replaced(store, first):
    (store.root / "churn" / str(store.current("churn")) / "manifest.json").write_text("{")
    assert first.save("churn") == store.current("churn") == 2


def refusal(model, test, store):
    with pytest.warns(UserWarning) as caught:  # noqa: PT030 (the first is checked by the caller)
        version = model.save("churn", promote_if_better=test)
    assert store.current("churn") != version
    return str(caught[0].message)


def test_a_version_that_was_trained_on_the_test_rows_does_not_win(train, store):
    test = customers(500, seed=2)
    assert "It was trained on at least 500 of the rows" in refusal(
        train(test, members="linear"), test, store
    )


def test_a_version_that_refuses_rows_that_the_other_answers_does_not_win(train, store):
    def with_grades(table, *grades):
        return table.with_columns(grade=pl.Series(np.resize(grades, len(table))))

    train(with_grades(customers(30), "1", "A", "B"), members="tree").save("churn")
    digits = train(with_grades(customers(400, seed=1), 1, 2, 3), members="linear")
    reason = refusal(digits, with_grades(customers(500, seed=2), "1", "A"), store)
    assert "It refuses 250 test rows that the other answers. Row 1, column 'grade'" in reason


@pytest.mark.parametrize("kind", ["rare segment", "heavy rows"])
def test_a_gain_among_few_rows_wins(train, tmp_path, kind):
    def table(seed):
        x, noise, share = np.random.default_rng(seed).normal(size=(3, 1500))
        if kind == "rare segment":
            return pl.DataFrame({"x": x, "fleet": share > 2, "y": noise + 9 * (share > 2)})
        heavy = share > 0.5
        y = noise < x * np.where(heavy, 2, -0.4)
        return pl.DataFrame({"x": x, "w": np.where(heavy, 100, 1), "y": y})

    column, options = ("fleet", {}) if kind == "rare segment" else ("w", {"weight": "w"})
    blind = table(0).with_columns(pl.col(column).shuffle(0))
    train(blind, "y", members="linear", **options).save("y", tmp_path)
    train(table(0), "y", members="linear", **options).save(
        "y", tmp_path, promote_if_better=table(1)
    )
    assert Store(tmp_path).current("y") == 2


def test_the_inferred_task_and_positive_class_carry_over(train, tmp_path):
    def described(name, *targets, **options):
        rows = pl.DataFrame({"x": np.arange(60) % 7, "y": np.resize(targets, 60)})
        model = train(rows, "y", members="tree", **options)
        model.save(name, tmp_path, promote=not options)
        return model.describe()

    assert described("a", "no", "no", "yes")["positive_class"] == "yes"
    like = {"like": "a", "models": tmp_path}
    assert described("a", "no", "yes", "yes", **like)["positive_class"] == "yes"
    assert described("a", "no", "yes", "maybe", **like)["positive_class"] is None
    assert described("b", *range(30))["task"] == "regression"
    assert described("b", 1, 2, 3, like="b", models=tmp_path)["task"] == "regression"


def test_constraints_are_not_a_dict_of_signs(train):
    with pytest.raises(votary.VotaryError, match="not in a dict"):
        train(increasing={"months": -1})
