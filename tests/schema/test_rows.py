import json
import pickle
import subprocess
import sys
from datetime import date

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from votary.errors import InputError, Notice
from votary.schema import (
    CategoricalColumn,
    DateColumn,
    NumericColumn,
    Schema,
    Target,
    merge_warnings,
)

SCHEMA = Schema(
    (
        NumericColumn(name="Age", low=18, high=90, typical=40, missing=("unknown",)),
        CategoricalColumn(name="city", categories=("Bern", "Oslo"), typical=1),
        DateColumn(name="joined", low=0, high=20, typical=10, day_first=True),
    ),
    Target("churn", "classification", (0, 1)),
    left_out=("id",),
)
ROW = {"Age": 30, "city": "Oslo", "joined": "1970-01-03"}


@pytest.mark.parametrize(
    "row",
    [
        ROW,
        [30, "Oslo", "1970-01-03"],
        {"joined": "03/01/1970", " CITY ": "oslo", "age": "30"},
        ROW | {"id": [1], "Churn": 1},
        (np.float32(30), np.str_("Oslo"), date(1970, 1, 3)),
        np.array([30, "Oslo", "1970-01-03"], object),
    ],
)
def test_every_form_of_a_row_reads_alike(row):
    rows = SCHEMA.read_rows([row])
    assert rows.values.numbers.tolist() == [[30, 1, 2]]
    assert rows.values.numbers.flags.writeable
    assert rows.values.numbers.flags.c_contiguous
    assert rows.warnings == []


def test_null_and_the_words_of_training_are_missing():
    rows = SCHEMA.read_rows([[None, None, None], ["Unknown", "", "NA"]])
    assert np.isnan(rows.values.numbers).all()
    assert rows.warnings == []


@pytest.mark.parametrize(
    ("row", "column", "cause"),
    [
        (ROW | {"Age": "old"}, "Age", "'old' is not a number"),
        (ROW | {"Age": True}, "Age", "true is not a number"),
        (ROW | {"Age": float("nan")}, "Age", "NaN"),
        (ROW | {"Age": float("-inf")}, "Age", "Infinity"),
        (ROW | {"Age": 1e39}, "Age", "float32"),
        (ROW | {"Age": 10**40}, "Age", "float32"),
        (ROW | {"Age": 10**5000}, "Age", "too large"),
        (ROW | {"Age": [30]}, "Age", "single number"),
        (ROW | {"city": {"name": "Oslo"}}, "city", "an object"),
        (ROW | {"city": "\ud800"}, "city", "lone surrogate"),
        (ROW | {"joined": "soon"}, "joined", "not a date"),
        (ROW | {"age": 31}, "Age", "given twice"),
        ({"Age": 30, "town": "Oslo", "joined": None}, "city", "absent"),
        ([30, "Oslo"], None, "Expected 3 values"),
        ("abc", None, "must be an object"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_names_its_row_column_and_cause(row, column, cause):
    with pytest.raises(InputError, match=cause) as caught:
        SCHEMA.read_rows([ROW, row])
    assert [(fault.row, fault.column) for fault in caught.value.errors] == [(1, column)]


def test_no_rows():
    with pytest.raises(InputError, match="no rows"):
        SCHEMA.read_rows([])


def test_the_list_of_faults_is_bounded():
    with pytest.raises(InputError, match="at least 20 more") as caught:
        SCHEMA.read_rows([[]] * 1000)
    assert len(caught.value.errors) == 20


def test_warnings_are_folded():
    odd = ROW | {"Age": 5000, "city": "Olso", "pet": "cat"}
    rows = SCHEMA.read_rows([ROW | {"Age": 120}, *[odd] * 50])
    assert_array_equal(rows.values.numbers[1], [5000, np.nan, 2])
    assert [(notice.row, notice.column) for notice in rows.warnings] == [
        (1, "pet"),
        (1, "Age"),
        (1, "city"),
    ]
    assert rows.warnings[2].message.endswith("Did you mean 'Oslo'? (49 more like it.)")


def test_warnings_stay_few_however_varied():
    rows = [ROW | {"city": f"c{index}", f"key{index}": 1} for index in range(500)]
    assert len(SCHEMA.read_rows(rows).warnings) == 31


def test_folding_chunks_adds_up_their_counts():
    chunks = [Notice(0, "x", "Odd.", "odd", 3), Notice(9, "x", "Odd.", "odd")]
    assert merge_warnings(chunks) == [Notice(0, "x", "Odd.", "odd", 4)]


def test_columns_that_differ_only_in_case_stay_apart():
    columns = tuple(NumericColumn(name=name, low=0, high=9, typical=0) for name in "xX")
    schema = Schema(columns, SCHEMA.target)
    assert schema.read_rows([{"X": 2, "x": 1, "churn": 0}]).values.numbers.tolist() == [[1, 2]]


def test_the_stored_form_survives_json_and_the_schema_survives_pickle():
    assert Schema.from_json(json.loads(json.dumps(SCHEMA.to_json()))) == SCHEMA
    SCHEMA.read_rows([ROW])
    assert pickle.loads(pickle.dumps(SCHEMA)) == SCHEMA


def test_the_example_is_the_typical_row():
    assert SCHEMA.example() == {"Age": 40, "city": "Oslo", "joined": "1970-01-11"}


def test_names_and_classes_are_found_as_a_user_spells_them():
    assert SCHEMA.index(" CITY") == 1
    assert SCHEMA.target.index("1") == SCHEMA.target.index(1.0) == 1
    with pytest.raises(InputError, match="'Age', 'city', 'joined'"):
        SCHEMA.index("town")
    with pytest.raises(InputError, match="classes are 0, 1"):
        SCHEMA.target.index("yes")


CELLS = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text()
    | st.text("0123456789.,-/: eT$%(Z+)")
    | st.lists(st.integers(), max_size=1)
)


@given(st.lists(CELLS, min_size=3, max_size=3))
def test_any_row_is_read_or_refused_with_a_place(row):
    try:
        values = SCHEMA.read_rows([row]).values.numbers
    except InputError as error:
        faults = error.errors
        assert faults
        assert all(fault.row == 0 and fault.column for fault in faults)
    else:
        assert not np.isinf(values).any()


def test_reading_rows_loads_no_heavy_library():
    code = "import sys, votary.schema; print({'polars', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_row_may_lack_a_column_that_was_stored_as_optional():
    stored = Schema(
        (NumericColumn(name="x"), NumericColumn(name="extra")), Target("y", "regression")
    )
    document = stored.to_json()
    document["columns"][1]["optional"] = True
    rows = Schema.from_json(document).read_rows([{"x": 1}, [1]])
    assert np.isnan(rows.values.numbers[:, 1]).all()
    assert [warning.code for warning in rows.warnings] == ["absent_optional_column"]
    rows.check_strictly()
