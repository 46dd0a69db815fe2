"""Training through the Python API."""

import numpy as np
import polars as pl
import pytest
from sklearn import ensemble, neighbors, svm, tree
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

import votary
from tests.samples import customers, houses
from votary.ensemble.combiners import Validation
from votary.ensemble.members.neighbours import Neighbours
from votary.schema import Target
from votary.training import fitting
from votary.training.scoring.cross_fitting import ValidationDesign
from votary.training.scoring.leaderboard import Leaderboard

CHEAP = {"members": "tree,linear", "jobs": 1}


def scores(model):
    return {score["name"]: score for score in model.describe()["leaderboard"]}


def test_pandas_polars_and_a_path_give_one_model_that_survives_saving(tmp_path):
    table, fresh = customers(), customers(seed=1)
    table.write_csv(tmp_path / "accounts.csv")
    sources = (table, table.to_pandas(), tmp_path / "accounts.csv")
    models = [votary.train(source, target="churn", **CHEAP) for source in sources]
    assert models[2].save(models=tmp_path / "models") == 1
    expected = models[0].predict(fresh)
    for model in (*models, votary.load("accounts", models=tmp_path / "models")):
        for rows in (fresh.to_pandas(), fresh.to_dicts()):
            np.testing.assert_array_equal(model.predict(rows).probabilities, expected.probabilities)
    assert np.mean(expected.predictions == fresh["churn"].to_numpy()) > 0.8


def test_the_seed_decides_the_model_and_the_number_of_cores_does_not():
    def answers(**options):
        model = votary.train(customers(), "churn", members="rf,dt,svm", **options)
        return model.predict(customers(seed=1), "greedy").probabilities

    with threadpool_limits(2):  # The tests otherwise have one thread.
        in_one_process = answers(jobs=1)
    np.testing.assert_array_equal(in_one_process, answers(jobs=2))
    assert not np.array_equal(in_one_process, answers(jobs=1, seed=1))


@pytest.mark.parametrize("labels", [(3, 10), ("b", "a"), (False, True)])
def test_labels_keep_their_type_and_are_sorted(labels):
    table = pl.DataFrame({"x": np.linspace(0, 1, 20), "y": [labels[0]] * 10 + [labels[1]] * 10})
    result = votary.train(table, "y", **CHEAP).predict(np.array([[0.1], [0.9], [np.nan]]))
    assert result.classes == tuple(sorted(labels))
    assert [(type(p), p) for p in result.predictions.tolist()[:2]] == [(type(v), v) for v in labels]


def test_labels_too_long_for_a_float_keep_their_digits():
    table = pl.DataFrame({"x": np.linspace(0, 1, 20), "y": [2**53, 2**53 + 1] * 10})
    classes = votary.train(table, "y", test=table, **CHEAP).describe()["classes"]
    assert classes == ["9007199254740992", "9007199254740993"]


def test_preprocessing_is_learned_on_the_training_rows_alone():
    training = houses()
    far = houses(seed=1).with_columns(pl.col("area") + 100)
    own = {"tree": tree.DecisionTreeRegressor()}
    model = votary.train(training, "price", members=own, validation=far, test=far, jobs=1)
    area = model.features(training, "tree")[:, 0]
    assert (area.mean(), area.std()) == pytest.approx((0, 1))
    assert model.describe()["rows"] == {"training": 200, "validation": 200, "test": 200}
    unscaled = votary.train(training, "price", no_scale=True, **CHEAP)
    np.testing.assert_array_equal(unscaled.features(training, "linear")[:, 0], training["area"])


def test_a_member_that_memorises_noise_scores_no_better_than_chance():
    random = np.random.default_rng(0)
    table = pl.DataFrame({"x": random.normal(size=300), "y": random.choice(["a", "b"], 300)})
    model = votary.train(table, "y", members={"one": neighbors.KNeighborsClassifier(1)}, jobs=1)
    assert scores(model)["one"]["error"] > 0.4
    baseline = model.describe()["verdict"][0]
    assert "no better than a baseline" in baseline


def test_a_learned_combiner_is_not_scored_on_the_rows_that_it_was_fitted_on():
    # Each member is exact in one block and 1 off in the other, so the choice never carries over.
    blocks = np.repeat([0, 1], 10)
    validation = Validation(np.eye(2)[blocks][:, :, None], np.zeros(20))
    board = Leaderboard(
        ["a", "b"], validation, ValidationDesign(blocks), Target("y", "regression"), np.ones(1)
    )
    losses = {entry.name: entry.loss.value for entry in board.entries}
    assert (losses["a"], losses["best_member"]) == pytest.approx((0.5**0.5, 1))


def test_the_test_scores_are_those_of_the_saved_model():
    test = customers(seed=2)
    model = votary.train(customers(), "churn", test=test, **CHEAP)
    wrong = model.predict(test, "cawpe").predictions != test["churn"].to_numpy()
    assert scores(model)["cawpe"]["test_error"] == pytest.approx(wrong.mean())


def test_group_keeps_near_copies_out_of_validation():
    random = np.random.default_rng(0)
    patient = np.repeat(np.arange(60), 5)
    table = pl.DataFrame(
        {
            "patient": [f"p{number}" for number in patient],
            "x": random.normal(size=60)[patient] + random.normal(0, 1e-4, 300),
            "y": random.choice(["a", "b"], 60)[patient],
        }
    )
    options = {"members": "3nn", "jobs": 1}
    grouped = votary.train(table, "y", group="patient", **options)
    assert scores(grouped)["3nn"]["error"] > 0.3
    assert grouped.predict([{"x": 0.0, "patient": "new"}]).warnings == []


def test_time_validates_only_on_later_rows():
    days = np.random.default_rng(0).permutation(200)
    table = pl.DataFrame({"day": days + 0.5, "y": days * 1.5})
    options = {"members": {"tree": tree.DecisionTreeRegressor()}, "jobs": 1}
    assert scores(votary.train(table, "y", **options))["tree"]["mae"] < 3
    # A tree cannot follow a trend past the rows that it has seen.
    assert scores(votary.train(table, "y", time="day", **options))["tree"]["mae"] > 10


def test_a_column_that_gives_the_target_away_is_named():
    table = customers().with_columns(refund=(pl.col("churn") == "yes") * pl.col("months"))
    (warning,) = votary.train(table, "churn", **CHEAP).describe()["warnings"]
    assert "'refund'" in warning
    assert votary.train(customers(), "churn", **CHEAP).describe()["warnings"] == []


def test_a_class_of_two_rows_trains_with_every_classic_member():
    table = customers(60).with_columns(
        churn=pl.when(pl.int_range(60) < 2).then(pl.lit("maybe")).otherwise("churn")
    )
    model = votary.train(table, "churn", members="classic", jobs=1).describe()
    assert (len(model["members"]), model["classes"]) == (6, ["maybe", "no", "yes"])


@pytest.mark.parametrize("count", [500, None])  # A ValueError, and a TypeError.
def test_a_member_that_fails_is_left_out_with_its_reason(count):
    members = {"many": neighbors.KNeighborsClassifier(count), "svc": svm.SVC()}
    model = votary.train(customers(), "churn", members=members, jobs=1).describe()
    assert model["members"] == ["svc"]
    assert "'many' was left out" in model["warnings"][0]


def test_a_row_cap_is_applied_and_stated():
    members = {"few": {"kind": "3nn", "max_rows": 50}}
    model = votary.train(customers(), "churn", members=members, jobs=1)
    assert 48 <= model.estimators["few"].n_samples_fit_ <= 50
    assert "of the 200 rows" in model.describe()["notes"][0]


def test_members_without_weight_are_computed_only_for_detail(monkeypatch):
    model = votary.train(customers(), "churn", members="linear,3nn", jobs=1)
    assert model.describe()["combiners"]["best_member"]["weights"] == {"linear": 1, "3nn": 0}
    calls, predict = [], Neighbours.predict
    monkeypatch.setattr(Neighbours, "predict", lambda *given: calls.append(1) or predict(*given))
    model.predict(customers(3), "best_member")
    assert calls == []
    model.predict(customers(3), "best_member", detail="members")
    assert calls == [1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "chrun"}, "'chrun'.*'churn'"),
        ({"members": "forrest"}, "'forrest'.*'forest'"),
        ({"members": {"m": ensemble.VotingClassifier([])}}, "'m' is a VotingClassifier"),
        ({"members": {"m": make_pipeline(svm.SVC())}}, "'m' is a Pipeline"),
        ({"members": {"m": svm.SVC(kernel="poly")}}, "'m'.*kernel='poly'"),
        ({"members": {"m": ensemble.BaggingClassifier(svm.SVC())}}, "'m'.*estimator=SVC"),
        ({"members": {"m": neighbors.KNeighborsClassifier(p=1)}}, "'m'.*p=1"),
        ({"members": {"m": svm.SVR()}}, "'m' is a SVR, but the task is classification"),
        ({"members": {"m": tree.DecisionTreeClassifier(max_depth=-1)}}, "'m'.*max_depth"),
        ({"members": {"forest": {"depth": 3}}}, "'forest'.*no setting 'depth'"),
        ({"members": {"greedy": "tree"}}, "'greedy' cannot name a member"),
        ({"members": {"baseline": "tree"}}, "'baseline' cannot name a member"),
        ({"members": {"m": svm.SVC}}, "Give an instance"),
        ({"members": {"tree": {"class_weight": {1: 5}}}}, "class_weight: 1 is not a class"),
        ({"table": houses(), "target": "price", "members": "classic"}, "only classifies"),
        ({"no_promote": True}, "'promote' to `Model.save`"),
        ({"members": 3}, "'members' cannot be 3"),
        ({"sead": 1}, "'sead'.*'seed'"),
        ({"seed": -1}, "'seed' cannot be -1"),
        ({"task": "regression"}, "churn"),
        ({"name": "../up"}, "cannot name a model"),
        ({"test": customers().drop("churn")}, "test table.*'churn'"),
        ({"validation": customers().drop("plan")}, "validation table.*'plan'"),
        ({"table": customers().with_columns(churn=pl.lit("no"))}, "only one class, 'no'"),
        (
            {"table": customers(8).with_columns(churn=pl.Series([*"aabcdefg"]))},
            "only one of their class",
        ),
        ({"table": customers().select("churn")}, "only one column"),
        ({"table": "absent.csv"}, "absent.csv"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_is_named_before_any_fitting(options, message, monkeypatch):
    monkeypatch.delattr(fitting.Fitting, "run")
    with pytest.raises(votary.VotaryError, match=message):
        votary.train(**{"table": customers(), "target": "churn"} | options)


def test_a_fold_of_one_class_costs_no_member_its_seat():
    days = np.arange(100)
    table = pl.DataFrame({"day": days + 0.5, "x": days % 3, "y": (days > 55) & (days % 3 == 0)})
    model = votary.train(table, "y", time="day", members="linear,svc,mlp", jobs=1)
    assert model.describe()["members"] == ["linear", "svc", "mlp"]


def test_class_weights_go_by_label_and_not_by_index():
    table = pl.DataFrame({"x": np.repeat(np.arange(20) / 20, 2), "y": [1, 2] * 20})
    stump = tree.DecisionTreeClassifier(min_samples_leaf=40, class_weight={1: 9})
    model = votary.train(table, "y", members={"stump": stump}, jobs=1)
    np.testing.assert_allclose(model.predict([[0.5]], "soft_vote").probabilities, [[0.9, 0.1]])
    assert stump.class_weight == {1: 9}


def test_rows_may_come_in_any_shape_that_pandas_gives_them():
    frame = customers().to_pandas().set_axis(range(customers().width), axis=1)
    target = customers().columns.index("churn")
    model = votary.train(frame, target, categorical=frame.columns[:0], **CHEAP)
    rows = frame.drop(columns=target).head(2).convert_dtypes()
    rows.iloc[0] = None
    expected = model.predict(rows).probabilities
    with_nan = rows.astype(object).where(rows.notna(), np.nan)
    for given in (with_nan.to_dict("records"), rows.to_numpy(), list(with_nan.to_numpy())):
        np.testing.assert_array_equal(model.predict(given).probabilities, expected)
    np.testing.assert_allclose(model.predict(rows.iloc[0]).probabilities, expected[:1])
    assert votary.train(frame, target, ignore=[0], **CHEAP).describe()["left_out"] == ["0"]
