"""The named members and the default roster, on tables of awkward shapes."""

import sys

import numpy as np
import polars as pl
import pytest
from sklearn.tree import DecisionTreeRegressor

import votary
from tests.samples import houses
from votary.errors import VotaryError
from votary.schema import NumericColumn, Schema, Target
from votary.training.encoding.features import learn_preprocessor
from votary.training.exporters import EXPORTERS
from votary.training.exporters.base import Exporter
from votary.training.roster.rosters import CLASSIC, MEMBERS, default_roster
from votary.training.roster.selection import select_members
from votary.training.roster.specs import TableShape

pytestmark = pytest.mark.slow

KINDS = [name for name in MEMBERS if name not in CLASSIC]
SHAPES = [
    TableShape("classification" if classes else "regression", rows, features, classes)
    for rows in (5, 2000, 30_000, 10**8)
    for features in (1, 20, 20_000)
    for classes in (0, 2, 19, 500)
    if rows >= 2 * classes
]


def briefly(names):
    """These members as they are set up, but with few trees, to keep the tests quick."""
    shortened = {"boosting": {"max_iter": 10}}
    shortened |= {n: {"n_estimators": 5} for n in ("extra_trees", "forest", "bagging", "adaboost")}
    shortened |= {n: {"n_estimators": 20} for n in KINDS if n.startswith("lightgbm")}
    return {name: shortened.get(name, {}) for name in names}


def test_every_kind_has_valid_settings_and_a_row_cap_for_any_shape():
    for shape in SHAPES:
        specs = select_members(KINDS, shape, seed=0, scale=True)
        for name, spec in specs.items():
            assert 100 <= spec.max_rows <= max(2000, 10**8 // shape.features), (name, shape)


def test_no_default_member_drops_rows_of_an_ordinary_table():
    for shape in (
        TableShape("classification", 2000, 130, 19),
        TableShape("regression", 10**6, 20, 0),
    ):
        assert all(spec.max_rows >= shape.rows for spec in default_roster(shape).values())


def test_the_default_roster_shrinks_as_rows_and_classes_grow():
    def names(rows, classes):
        return set(default_roster(TableShape("classification", rows, 20, classes)))

    assert names(10**6, 2) == {"linear", "additive", "lightgbm", "stopped_mlp", "extra_trees"}
    assert names(10**6, 2) < names(6000, 2)
    assert names(1000, 2) - names(1000, 100) == {"additive", "lightgbm"}


@pytest.mark.parametrize(
    "targets", [["a"] * 8 + ["b"] * 2, list("aaaabbbbcc"), np.arange(10) ** 1.5], ids=str
)
def test_every_kind_trains_on_ten_rows(targets):
    table = pl.DataFrame({"x": np.sqrt(np.arange(10)), "y": targets})
    task = "classification" if isinstance(targets, list) else "regression"
    model = votary.train(table, "y", members=briefly(KINDS), task=task, jobs=1)
    assert model.describe()["members"] == KINDS


def test_the_default_roster_finds_one_telling_column_among_more_columns_than_rows():
    random = np.random.default_rng(0)
    values = random.standard_normal((140, 50))
    labels = np.arange(140) % 2
    values[:, 7] += 6 * labels
    table = pl.DataFrame(values).with_columns(y=labels)
    model = votary.train(table[:40], "y", jobs=1)
    assert np.mean(model.predict(table[40:].drop("y")).predictions == labels[40:]) > 0.9


def test_no_kind_follows_an_outlier_far_beyond_the_targets():
    table = houses(80)
    model = votary.train(table, "price", members=briefly(KINDS), jobs=1)
    result = model.predict([{"area": 1e9, "kind": "flat", "age": -1e9}], detail="members")
    assert list(result.members) == KINDS
    for name, opinion in result.members.items():
        assert 0 < opinion.predictions[0] < 1.5 * table["price"].max(), name


def test_the_linear_member_keeps_a_straight_line_straight():
    x = np.random.default_rng(0).lognormal(size=1000)
    model = votary.train(pl.DataFrame({"x": x, "y": 3 * x + 1}), "y", members="linear", jobs=1)
    found = model.predict([{"x": 0.5}, {"x": 10}], combiner="mean").predictions
    assert found == pytest.approx([2.5, 31], rel=0.01)


def test_robust_scaling_keeps_the_bulk_of_a_column_apart_despite_an_outlier():
    schema = Schema((NumericColumn(name="n", low=0, high=1, typical=0),), Target("y", "regression"))
    values = np.append(np.linspace(-1, 1, 199), 1e12)[:, None]
    scaled, flags = learn_preprocessor(schema, values, "robust").scale(values).T
    assert np.all(np.diff(scaled[:-1]) > 0)
    assert scaled[150] - scaled[50] == pytest.approx(1.7, abs=0.1)
    assert scaled[-1] == pytest.approx(0)
    assert np.flatnonzero(flags).tolist() == [199]


@pytest.fixture
def without_openmp(monkeypatch, tmp_path):
    """Make `import lightgbm` fail as it does where there is no OpenMP library."""
    (tmp_path / "lightgbm.py").write_text("raise OSError('cannot open shared object file')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "lightgbm", raising=False)


@pytest.mark.parametrize("members", ["default", "lightgbm,linear"])
def test_without_openmp_training_names_the_package_to_install(without_openmp, members):
    with pytest.raises(VotaryError, match=r"libgomp1.*libomp"):
        votary.train(houses(40), "price", members=members, jobs=1)


def test_without_openmp_importing_names_the_package_to_install(without_openmp, tmp_path):
    (tmp_path / "booster.txt").touch()
    with pytest.raises(VotaryError, match=r"libgomp1.*libomp"):
        votary.from_fitted(tmp_path / "booster.txt", houses(40), "price")


def test_members_other_than_lightgbm_need_no_openmp(without_openmp):
    model = votary.train(houses(40), "price", members="linear", jobs=1)
    assert model.describe()["members"] == ["linear"]


def test_a_member_whose_exporter_meets_a_renamed_attribute_is_left_out(monkeypatch):
    monkeypatch.setitem(EXPORTERS, DecisionTreeRegressor, Exporter(lambda tree: tree._renamed))
    described = votary.train(houses(40), "price", members="tree,linear", jobs=1).describe()
    assert described["members"] == ["linear"]
    assert "'tree' was left out" in described["warnings"][0]
