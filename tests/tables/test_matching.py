"""Reading a table for a trained model, whole or in chunks."""

import gzip

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from votary.errors import InputError
from votary.schema import CategoricalColumn, DateColumn, NumericColumn, Schema, Target
from votary.tables import (
    ReadOptions,
    escape_formulas,
    match,
    match_targets,
    read_chunks,
    read_table,
)

SCHEMA = Schema(
    (
        NumericColumn(name="x", low=0, high=5000, typical=1),
        CategoricalColumn(name="code", categories=("007", "NA"), typical=0),
    ),
    Target("y", "classification", (0, 1)),
    left_out=("id",),
)


def matched(text, **options):
    return match(read_table(text.encode(), ReadOptions(**options), schema=SCHEMA), SCHEMA)


@pytest.mark.parametrize(
    "text",
    [
        "x,code\n2.5,007",
        " CODE ;X\n7;2,5",
        "Title\nid,y,code,x\n,,007,2.5",
        '{"x": 2.5, "code": 7}',
    ],
)
def test_one_row_alone(text):
    rows = matched(text).rows()
    assert (rows.values.numbers.tolist(), rows.warnings) == ([[2.5, 0]], [])


def test_a_table_with_no_header_is_taken_in_order_with_a_warning():
    result = matched("2.5,007\n3,NA\n")
    assert result.values.numbers.tolist() == [[2.5, 0], [3, 1]]
    assert "no header" in result.warnings[0].message
    assert matched("2.5,007\n", header=False).warnings == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x,kode\n1,007", "'code': The column is absent"),
        ("a,b\n1,007", "'x': The column is absent"),
        ("x,code,x\n1,007,2", "twice"),
        ("x,code,X\n1,007,2", "twice"),
        ("x,code\n1,007,2", "3 cells where 2"),
        ("x,code\n1", "1 cell where 2"),
        ("x,code\nNaN,007", "not a number"),
        ("x,code\ninf,007", "not a number"),
        ("x,code\n1e39,007", "too large"),
        ('{"x": true, "code": "007"}', "not a number"),
        ('{"x": 1, "code": ["007"]}', "single number"),
    ],
)
def test_what_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        matched(text).rows()


def test_bad_rows_are_set_apart_and_the_rest_are_read():
    table = read_table(
        b'x,code,z\n1,007,\nabc,007,\n\n2,5,NA,\n"3,NA\n4,new,\n5,new,\n', schema=SCHEMA
    )
    result = match(table, SCHEMA, first_row=100)
    assert [(fault.row, fault.column) for fault in result.faults] == [
        (101, "x"),
        (102, None),
        (103, None),
    ]
    assert_array_equal(result.values.numbers[[0, 4, 5]], [[1, 0], [4, np.nan], [5, np.nan]])
    assert [(notice.row, notice.column) for notice in result.warnings] == [
        (100, "z"),
        (104, "code"),
    ]
    assert [sum(len(c.rows) for c in cells) for cells in result.cell_warnings.values()] == [0, 2]


def test_a_table_that_spells_numbers_otherwise_is_not_misread():
    text = "x;code\n1.234;007\n2.500,5;007\n"
    [fault] = matched(text).faults
    assert fault.row == 0
    assert "`decimal=','`" in fault.message
    assert matched(text, decimal=",").rows().values.numbers[:, 0].tolist() == [1234, 2500.5]


def test_nan_in_a_frame_is_missing():
    frame = pl.DataFrame({"x": [np.nan, 1], "code": [7.0, np.nan]})
    assert_array_equal(
        match(read_table(frame), SCHEMA).rows().values.numbers, [[np.nan, 0], [1, np.nan]]
    )


def test_targets():
    targets, kept = match_targets(read_table(b"x,Y\n1,1.0\n2,\n3,0\n"), SCHEMA.target)
    assert (targets.tolist(), kept.tolist()) == ([1, 0], [0, 2])
    assert match_targets(read_table(b"x,z\n1,1\n"), SCHEMA.target) is None
    with pytest.raises(InputError, match=r"Row 1.*2 is not one of the model's classes"):
        match_targets(read_table(b"x,y\n1,1\n2,2\n"), SCHEMA.target)
    flags = Target("y", "classification", (False, True))
    assert match_targets(read_table(b"x,y\n1,TRUE\n2,false\n"), flags)[0].tolist() == [1, 0]
    with pytest.raises(InputError, match="'maybe' is not one"):
        match_targets(read_table(b"x,y\n1,maybe\n"), flags)


WRITERS = {
    "csv": pl.DataFrame.write_csv,
    "parquet": pl.DataFrame.write_parquet,
    "json": pl.DataFrame.write_json,
    "json lines": pl.DataFrame.write_ndjson,
    "gzip": lambda frame, path: path.write_bytes(gzip.compress(frame.write_csv().encode("utf-16"))),
}


@pytest.mark.parametrize("name", WRITERS)
def test_chunks_keep_every_row_in_order(name, tmp_path):
    ids = [f"{index:04}" if index % 7 else f"two\nlines {index}" for index in range(250)]
    WRITERS[name](pl.DataFrame({"id": ids, "x": range(250), "code": "007"}), tmp_path / "rows")
    chunks = list(read_chunks(tmp_path / "rows", schema=SCHEMA, rows=40))
    assert max(map(len, chunks)) <= 40
    assert [cell for chunk in chunks for cell in chunk.column("ID")] == ids
    values = np.concatenate([match(chunk, SCHEMA).rows().values.numbers for chunk in chunks])
    assert values[:, 0].tolist() == list(range(250))
    progress = [chunk.progress for chunk in chunks]
    assert progress == sorted(progress)
    assert progress[-1] == 1


def test_a_broken_json_line_spoils_only_its_row(tmp_path):
    path = tmp_path / "rows.jsonl"
    path.write_text('{"x": 1, "code": "007"}\n{"x": 2, "co\n{"x": 3}\n')
    results = [match(chunk, SCHEMA) for chunk in read_chunks(path, schema=SCHEMA, rows=1)]
    assert [len(result.faults) for result in results] == [0, 1, 0]
    assert_array_equal(results[2].values.numbers, [[3, np.nan]])


def test_formulas_are_neutralised_and_numbers_left_alone():
    risky = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1"]
    harmless = ["-5", "-1.5e-3", "-", "a=b", None]
    frame = escape_formulas(pl.DataFrame({"=name": risky + harmless, "n": -1.5}))
    assert frame.columns == ["'=name", "n"]
    assert frame["'=name"].to_list() == [f"'{text}" for text in risky] + harmless
    assert frame["n"].unique().to_list() == [-1.5]


def test_what_is_guarded_is_read_without_its_guard():
    cells = ["+ve", "=1+1", "'+ve", "'tis", "'-5", "-5", "\uff1d1"]
    frame = pl.DataFrame({"@name": cells, "n": [str(n) for n in range(len(cells))]})
    assert read_table(escape_formulas(frame).write_csv().encode()).frame.equals(frame)


def test_a_model_that_learned_a_guard_still_finds_its_category():
    column = CategoricalColumn(name="x", categories=("'+ve", "'-ve"), typical=0)
    schema = Schema((column,), SCHEMA.target)
    rows = match(read_table(b"x\n'-ve\n'+ve\n", schema=schema), schema).rows()
    assert (rows.values.numbers.tolist(), rows.warnings) == ([[1], [0]], [])


def test_one_column_shows_how_the_others_spell_numbers():
    columns = [NumericColumn(name=name, low=0, high=5000, typical=1) for name in "ab"]
    schema = Schema(tuple(columns), SCHEMA.target)
    [fault] = match(read_table(b"a;b\n2,5;1.200\n3,5;7\n", schema=schema), schema).faults
    assert (fault.row, fault.column) == (0, "b")
    assert "but 1200 as this table does" in fault.message
    assert match(read_table(b"a;b\n2,5;1.200\n3,5;0.5\n", schema=schema), schema).faults == []


@pytest.mark.parametrize(
    ("cells", "warns"), [([0.45, 0.2], True), ([45.0, 0.2], False), (["0.45%", "0.2%"], False)]
)
def test_shares_where_training_saw_percentages(cells, warns):
    column = NumericColumn(name="x", low=0, high=99, typical=40, unit="%")
    result = match(read_table(pl.DataFrame({"x": cells})), Schema((column,), SCHEMA.target))
    assert ["look like shares" in warning.message for warning in result.warnings] == [True] * warns


def test_dates_for_a_model_that_saw_only_iso():
    schema = Schema((DateColumn(name="x", low=0, high=30, typical=0),), SCHEMA.target)
    rows = schema.read_rows([["01.02.1970"], ["1975-01-01"], ["0970-01-01"]])
    assert rows.values.numbers[0, 0] == 31
    assert [str(warning) for warning in rows.warnings] == [
        "Row 2, column 'x': 0970-01-01 is far outside the training range, 1970-01-01 to 1970-01-31."
    ]
