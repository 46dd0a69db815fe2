"""What a frame or a file says of its columns is believed, and no type gives a traceback."""

import io
import json
import random
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

from tests.tables.made_up import as_csv, codes, scored, trained, trained_on, values_of
from votary.errors import InputError, TooLargeError
from votary.schema import NumericColumn, Schema
from votary.tables import match, read_chunks, read_table

FORMS = {"frame": lambda frame: frame, "parquet": pd.DataFrame.to_parquet}
in_each_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)


def with_target(x, **options):
    return pd.DataFrame({"x": x, "y": [index % 2 for index in range(len(x))]}, **options)


@in_each_form
def test_a_declared_category_of_numbers(form):
    shops = pd.DataFrame({"x": [*range(25)] * 2, "y": [*range(25)] * 2}).astype("category")
    schema = trained(form(shops)).schema
    assert (schema.columns[0].levels, schema.target.classes) == (25, tuple(range(25)))
    assert trained(form(shops), numeric="x").schema.columns[0].type == "numeric"


@pytest.mark.parametrize("words", [["1", "2", "10"], ["AA", "Aa", "aa"]])
def test_a_declared_category_of_polars(words):
    for dtype in pl.Categorical, pl.Enum(words):
        frame = pl.DataFrame({"x": pl.Series(words * 2, dtype=dtype), "y": [0, 1] * 3})
        assert set(trained(frame).schema.columns[0].categories) == set(words)


def test_spellings_stay_apart_if_asked_and_otherwise_warn():
    genes = ["AA", "Aa", "aa", "AA"] * 2
    apart = trained_on(genes, categorical="x")
    assert values_of("x", apart, scored(as_csv(x=["aa", "Aa "], z=[0, 0]), apart)) == [2, 1]
    assert codes(apart.schema.read_rows([["aA", 0]]).warnings) == ["unseen_category"]
    [warning] = trained_on(genes).warnings
    assert "4 cells: 'AA', 'Aa', 'aa'" in warning.message
    assert warning.remedy.option == "categorical"


def test_labels_that_differ_by_a_closing_zero():
    labels = ["1.1", "1.10", "1.2", "2.1"]
    assert trained(as_csv(x=range(12), y=labels * 3)).schema.target.classes == tuple(labels)
    assert trained(as_csv(x=range(8), y=["1", "1.0", "0", "0.00"] * 2)).schema.target.classes == (
        0,
        1,
    )
    assert codes(trained_on(labels).warnings) == ["merged_spellings"]


@in_each_form
@pytest.mark.parametrize("index", [pd.Index(["a", "b", "b", "a"]), pd.RangeIndex(10, 50, 10)])
def test_a_named_index_is_a_column(form, index):
    frame = with_target([1.5, 2, 3, 4], index=index.rename("shop"))
    dataset = trained(form(frame))
    assert [column.name for column in dataset.schema.columns] == ["x", "shop"]
    assert_array_equal(scored(form(frame), dataset).rows().values.numbers, dataset.values.numbers)


def test_an_index_is_required_only_if_the_model_uses_it():
    frame = with_target([1.5, 2, 3, 4], index=pd.Index(["a", "b", "b", "a"], name="shop"))
    assert trained(frame).schema.reader.required == ["x", "shop"]
    assert scored(frame, trained(frame.reset_index(drop=True))).warnings == []


@pytest.mark.parametrize(
    "x",
    [
        *(pd.period_range("2023-11", periods=4, freq=freq) for freq in ("M", "Q", "Y", "D", "h")),
        pd.date_range("2024-01-01 10:00", periods=4, freq="h", tz="+05:30"),
        pd.arrays.IntervalArray.from_breaks([0, 1.5, 2, 3, 4]),
    ],
    ids=lambda x: str(x.dtype),
)
def test_parquet_reads_as_the_frame_that_it_was_saved_from(x):
    dataset, saved = trained(frame := with_target(x)), trained(frame.to_parquet())
    assert saved.schema == dataset.schema
    rows = scored(frame.to_parquet(), dataset).rows()
    assert (rows.values.numbers.tolist(), rows.warnings) == (dataset.values.numbers.tolist(), [])


def test_a_frame_that_is_too_wide():
    with pytest.raises(TooLargeError, match="2,001 columns"):
        read_table(pd.DataFrame(np.zeros((2, 2001))))


USERS = [
    {"user": {"age": 20 + index, "home": {"town": "ab"[index % 2]}}, "z": index % 3, "y": index % 2}
    for index in range(6)
]
NESTED = {
    "json lines": "\n".join(map(json.dumps, USERS)).encode(),
    "json": json.dumps(USERS).encode(),
    "records": USERS,
    "polars": pl.DataFrame(USERS),
    "pandas": pd.DataFrame(USERS),
    "parquet": pd.DataFrame(USERS).to_parquet(),
}


@pytest.mark.parametrize("source", NESTED.values(), ids=NESTED)
def test_the_keys_of_objects_are_columns(source):
    dataset = trained(source)
    assert dataset.schema.reader.required == ["user.age", "user.home.town", "z"]
    flat = pd.json_normalize(USERS)
    for rows in scored(source, dataset), scored(flat, dataset), dataset.schema.read_rows(USERS):
        assert (values_of("user.age", dataset, rows), rows.warnings) == ([*range(20, 26)], [])
    assert list(trained(source, ignore="user").schema.example()) == ["z"]

    unopened = Schema((NumericColumn(name="z"),), dataset.schema.target, left_out=("user",))
    assert match(read_table(source, schema=unopened), unopened).warnings == []


def test_a_null_object_is_gaps_in_any_chunk(tmp_path):
    schema, path = trained(USERS).schema, tmp_path / "rows.jsonl"
    rows = [{"user": None, "z": 1}, {"user": {"age": 21}, "z": 1}, {"user": {}, "z": 1}]
    path.write_text("\n".join(map(json.dumps, rows)))
    chunks = [match(chunk, schema).rows() for chunk in read_chunks(path, schema=schema, rows=1)]
    for read in chunks, [schema.read_rows([row]) for row in rows]:
        assert_array_equal([one.values.numbers[0, 0] for one in read], [np.nan, 21, np.nan])
        assert not any(one.warnings for one in read)


MOMENTS = [datetime(2024, 3, day, day) for day in (1, 2, 13)]
ARROW_TYPES = [
    *((kind, [0, 1, 100]) for kind in (pa.int8(), pa.uint16(), pa.int64())),
    (pa.uint64(), [0, 2**63, 2**64 - 1]),
    *((kind, [0.5, np.nan, -np.inf, 3]) for kind in (pa.float16(), pa.float32(), pa.float64())),
    *((kind, [Decimal("1.5"), Decimal(7)]) for kind in (pa.decimal32(5, 2), pa.decimal128(30, 2))),
    (pa.decimal256(50, 2), [Decimal("1.5")]),
    *(
        (kind, ["a", "", "1 kg", "1:00"])
        for kind in (pa.string(), pa.large_string(), pa.string_view())
    ),
    *((kind, [b"\xff\0", b"ab"]) for kind in (pa.binary(), pa.binary(2), pa.binary_view())),
    *((kind, [date(1, 1, 1), date(2024, 2, 29)]) for kind in (pa.date32(), pa.date64())),
    *((kind, [time(0), time(23, 59)]) for kind in (pa.time32("s"), pa.time64("ns"))),
    *((pa.timestamp("ms", zone), MOMENTS) for zone in (None, "UTC", "Asia/Kathmandu", "-03:30")),
    (pa.timestamp("ns"), [datetime(1700, 1, 1, tzinfo=UTC), *MOMENTS]),
    *((pa.duration(unit), [timedelta(0), timedelta(-400, 5)]) for unit in ("s", "ns")),
    (pa.bool_(), [True, False]),
    (pa.null(), [None]),
    (pa.uuid(), [bytes(16), b"a" * 16]),
    (pa.json_(), ["{}", "[1]"]),
    (pa.bool8(), [0, 1]),
]
WRAPPERS = [
    lambda cells: cells,
    lambda cells: cells,
    lambda cells: cells.dictionary_encode(),
    lambda cells: pa.StructArray.from_arrays([cells], ["a"], mask=cells.is_null()),
    lambda cells: pa.ListArray.from_arrays(range(len(cells) + 1), cells),
    lambda cells: pa.FixedSizeListArray.from_arrays(cells, 1),
    lambda cells: pa.MapArray.from_arrays(range(len(cells) + 1), ["k"] * len(cells), cells),
]
INDEXES = [
    lambda n: pd.RangeIndex(n, 0, -1),
    lambda n: pd.Index([0.5, np.nan] * (n // 2)),
    lambda n: pd.Index([(1, 2), "a"] * (n // 2), tupleize_cols=False),
    lambda n: pd.CategoricalIndex([3, 4] * (n // 2)),
    lambda n: pd.date_range("2024", periods=n, tz="+05:45"),
    lambda n: pd.period_range("2024", periods=n, freq="W"),
    lambda n: pd.timedelta_range(0, periods=n, freq="5h"),
    lambda n: pd.interval_range(0, periods=n),
    lambda n: pd.MultiIndex.from_product([["a", "b"], range(n // 2)]),
]


def reads_back(source, target):
    """Whether a model can be trained, in which case it must read its own table as it did."""
    try:
        dataset = trained(source, target)
    except InputError:
        return False
    values = scored(source, dataset).rows().values.numbers[dataset.kept]
    assert_array_equal(values, dataset.values.numbers)
    return True


@pytest.mark.parametrize(("kind", "cells"), ARROW_TYPES, ids=[str(kind) for kind, _ in ARROW_TYPES])
def test_any_type_is_read_or_refused_in_words(kind, cells):
    chance, outcomes = random.Random(str(kind)), []
    for wrap in WRAPPERS:
        size = chance.choice([4, 40])
        table = {"z": [0.5, 1.5] * (size // 2), "y": ["a", "b"] * (size // 2)}
        try:
            x = wrap(pa.array(chance.choices([*cells, None], k=size), kind))
            pq.write_table(pa.table(table | {"x": x}), file := io.BytesIO())
        except pa.ArrowException:  # Arrow itself has no such combination.
            continue
        frame = pd.DataFrame(table | {"x": pd.arrays.ArrowExtensionArray(x)})
        frame.index = chance.choice(INDEXES)(size)
        frame.index.names = chance.sample([None, "i", "z", 7], frame.index.nlevels)
        for source in file.getvalue(), frame:
            outcomes.append(reads_back(source, "y"))
            reads_back(source, "x")
    assert all(outcomes) or kind == pa.decimal256(50, 2)
