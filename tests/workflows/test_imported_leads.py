"""An import's lead counts only where rows that are surely new to it bear that lead out."""

import pickle
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression

import votary
from benchmarks.imported_leads import CASES
from tests.ledger import open_ledger
from votary.options import ReadOptions
from votary.store import Store
from votary.support.times import DAY, now
from votary.workflows.compare import compare_on_file, compare_on_records
from votary.workflows.new_records import keep_new_records
from votary.workflows.own_validation import gain_in_validation
from votary.workflows.pairs import Pair
from votary.workflows.recorded import open_history
from votary.workflows.reweight import reweight_on_file, reweight_on_records


def draw(rows, seed, level=0):
    a, b, noise = np.random.default_rng(seed).normal(size=(3, rows))
    return pl.DataFrame({"a": a, "b": b, "y": a + noise + level})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Version 1 has only the idle column, and version 2 is an import with only the other."""
    folder = tmp_path_factory.mktemp("imports")
    votary.train(draw(100, 0).drop("a"), "y", members="linear", jobs=1).save("line", folder)
    own = draw(100, 1).to_pandas()
    line = LinearRegression().fit(own[["a"]], own["y"])
    votary.from_fitted({"own": line}, draw(200, 2), "y").save("line", folder, promote=False)
    Store(folder).change("line", lambda state: state.promoted(2))
    return folder


@pytest.fixture
def versions(folder):
    return [Store(folder).load("line", version) for version in (1, 2)]


@pytest.fixture
def record(sqlite, versions):
    with open_ledger(sqlite, "line") as ledger:

        def record(table, first_id, days):
            ids = range(first_id, first_id + len(table))
            ledger.serve(versions[1], table, ids, now() + days * DAY)
            ledger.label(ids, table["y"], now() + days * DAY)

        yield record


def test_an_import_neither_follows_edits_to_its_frame_nor_pickles_it(versions, tmp_path):
    own = draw(100, 1).to_pandas()
    frame = draw(200, 2).to_pandas().assign(note="a private remark")
    model = votary.from_fitted(LinearRegression().fit(own[["a"]], own["y"]), frame, "y")
    assert b"a private remark" not in pickle.dumps(model)

    votary.Model(versions[0], {}).save("line", tmp_path)
    with pytest.warns(UserWarning, match="It was trained or validated on at least 200 of the rows"):
        model.save("line", tmp_path, promote_if_better=frame)
    frame["y"] *= -1
    model.save("line", tmp_path, promote=False)
    assert gain_in_validation(Pair(versions[0], Store(tmp_path).load("line", 3)), 1).value > 0


def test_a_column_of_text_neither_hides_a_worse_import_nor_stops_a_better_one():
    case = replace(CASES["A column of text in both"], validation_rows=600)
    assert case.wins(0, is_better=True)
    assert not case.wins(0, is_better=False)


def test_a_lead_on_a_file_needs_one_in_validation_and_one_on_new_records_does_not(
    versions, record, sqlite, tmp_path
):
    path = tmp_path / "test.csv"
    draw(200, 3).write_csv(path)
    assert compare_on_file(Pair(*versions), path, ReadOptions()).better == 2

    # The import met no such rival, and its sample lacks the rival's column.
    pair = Pair(replace(versions[0], version=7), versions[1])
    assert gain_in_validation(pair, 1) is None
    assert "Import it again" in compare_on_file(pair, path, ReadOptions()).contest.doubt
    record(draw(200, 3), first_id=0, days=-1)
    assert "Import it again" in compare_on_records(pair, sqlite, {}).contest.doubt
    record(draw(200, 4), first_id=200, days=1)
    assert compare_on_records(pair, sqlite, {}).better == 2


def test_a_record_is_new_unless_it_is_early_or_repeats_an_earlier_case(versions, record, sqlite):
    def new_ids():
        with open_history(sqlite, "line", {}) as history:
            records = [one for chunk in history.chunks() for one in chunk]
            return [int(one.id) for one in keep_new_records(history, versions[1], records)]

    old = draw(20, 3)
    record(old, first_id=0, days=-1)
    record(old[:10].with_columns(pl.col("a") + 0.01), first_id=0, days=1)
    record(old[10:], first_id=100, days=1)
    record(draw(5, 4), first_id=200, days=1)
    assert sorted(new_ids()) == [200, 201, 202, 203, 204]
    record(draw(10, 5), first_id=10, days=2)  # Old customers, with new rows and outcomes.
    assert set(range(10, 20)) < set(new_ids())
    record(draw(200, 2)[:20], first_id=300, days=3)  # Some of its validation rows.
    assert new_ids() == []


def test_an_import_is_reweighted_only_on_new_records(folder, record, sqlite, tmp_path):
    store = Store(folder)
    draw(120, 3, level=3).write_csv(tmp_path / "risen.csv")
    of_file = reweight_on_file(store, "line", tmp_path / "risen.csv", ReadOptions())
    assert of_file.refit.is_better
    assert "Reweight on the recorded outcomes" in of_file.saved.promotion.reason()
    record(draw(120, 3, level=3), first_id=0, days=-1)
    assert reweight_on_records(store, "line", sqlite).saved.is_held_back
    record(draw(120, 4, level=3), first_id=200, days=1)
    of_records = reweight_on_records(store, "line", sqlite)
    assert (of_records.saved.is_current, of_records.refit.window) == (True, 120)
    assert of_records.saved.model.members_created == store.load("line", 2).record["created"]
