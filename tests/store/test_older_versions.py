"""Versions of formats 1 and 2 refuse what new ones do, and keep their answers to clean cells."""

from pathlib import Path

import numpy as np
import pytest

from votary.errors import InputError
from votary.schema import DateColumn, NumericColumn, Target
from votary.schema.spelling import CellError
from votary.store import Store
from votary.store.older import upgraded_column, upgraded_reading, upgraded_target, upgraded_warning
from votary.tables import match_targets, read_table

STORES = Path(__file__).parents[1] / "compatibility"


@pytest.mark.parametrize(
    ("folder", "model", "name", "cell", "cause"),
    [
        ("format-1", "decisions", "joined", "2021-03-01T23:00-05:00", "its day is in doubt"),
        ("format-2", "regression", "sold", "2023-03-01T00:00+09:00", "its day is in doubt"),
        ("format-2", "regression", "plot", "50%", "could be 0.5 or 50"),
    ],
)
def test_a_stored_version_refuses_a_doubtful_cell(folder, model, name, cell, cause):
    schema = Store(STORES / folder).load(model).ensemble.schema
    with pytest.raises(CellError, match=cause):
        schema.columns[schema.index(name)].read(cell)


@pytest.mark.parametrize(
    ("unit", "sample", "read", "refused"),
    [
        ("%", [0, 5, 90], {0: 0, 45: 45, "0.5%": 0.5}, [0.45, "$45"]),
        ("%", [0.1, 3, 8], {0.1: 0.1, 0.3: 0.3}, [0.045]),
        ("%", [-4, -0.2, 6], {-0.2: -0.2, 0.25: 0.25}, [-0.02]),
        ("$", [100, 250, 900], {"$5": 5, 0.5: 0.5}, ["¥500", "5%"]),
        ("", [0.1, 0.2, 0.9], {0.05: 0.05}, ["5%"]),
    ],
)
def test_signs_are_heeded(unit, sample, read, refused):
    sample = np.array(sample, float)
    stored = NumericColumn(name="x", unit=unit).fitted(sample)
    column = upgraded_column(stored, np.append(sample, np.nan))
    assert {cell: column.read(cell) for cell in read} == {c: (v, None) for c, v in read.items()}
    for cell in refused:
        with pytest.raises(CellError):
            column.read(cell)


@pytest.mark.parametrize(("zoned", "refused"), [(True, [""]), (False, ["Z"]), (None, [])])
def test_zones_are_heeded_if_they_are_known(zoned, refused):
    sample = np.array([0.25, 1.5, 2.75])
    column = upgraded_column(DateColumn(name="x", zoned=zoned).fitted(sample), sample)
    for zone in "", "Z":
        if zone in refused:
            with pytest.raises(CellError, match="zone"):
                column.read(f"1970-01-01T12:00{zone}")
        else:
            assert column.read(f"1970-01-01T12:00{zone}") == (0.5, None)


def test_an_outcome_must_be_in_the_currency_of_training():
    reading = {"columns": [{"name": "price", "note": "the target; the sign $ is dropped"}]}
    target = upgraded_target(Target("price", "regression"), reading)
    assert match_targets(read_table(b"x,price\n1,$5\n2,7"), target)[0].tolist() == [5, 7]
    with pytest.raises(InputError, match="¥"):
        match_targets(read_table("x,price\n1,¥500".encode()), target)


@pytest.mark.parametrize("folder", ["format-1", "format-2"])
def test_a_stored_target_that_had_no_sign_takes_none(folder):
    assert Store(STORES / folder).load("regression").ensemble.schema.target.unit == ""


def test_a_rare_category_is_hidden():
    model = Store(STORES / "format-1").load("classic")
    assert model.ensemble.schema.columns[1].common == ("basic", "plus", "premium")
    opening = "Column 'who': Spellings are merged into one category, which changes 1 cell"
    assert upgraded_warning(f"{opening}: 'ADA', 'Ada'.").message == f"{opening}."


def test_an_old_reading_quotes_no_stray_word():
    opening = "The column 'age' holds numbers, but for 1 cell read as missing"
    advice = ". If it holds categories, give --categorical."
    remark = "1 cell of stray text read as missing"
    reading = {
        "columns": [{"name": "age", "note": f"{remark}: 'ask Ada'"}],
        "notes": [f"{opening}: 'ask Ada'{advice}"],
    }
    assert upgraded_reading(reading) == {
        "columns": [{"name": "age", "note": remark}],
        "notes": [opening + advice],
    }
