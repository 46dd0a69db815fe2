"""Properties of the reader, over seeded random tables."""

import csv
import gzip
import io
from contextlib import suppress
from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from votary.errors import InputError
from votary.schema import CategoricalColumn, DateColumn, NumericColumn, Schema, Target
from votary.tables import ReadOptions, inspect, learn, match, read_table


@st.composite
def saved(draw, rows, separator):
    """The rows as some program might have saved them."""
    text = io.StringIO()
    ending = draw(st.sampled_from(["\n", "\r\n", "\r"]))
    quoting = csv.QUOTE_ALL if ending == "\r" or draw(st.booleans()) else csv.QUOTE_MINIMAL
    csv.writer(text, delimiter=separator, lineterminator=ending, quoting=quoting).writerows(rows)
    encoding = draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    content = text.getvalue().encode(encoding)
    return gzip.compress(content) if draw(st.booleans()) else content


SEPARATORS = st.sampled_from(",;\t|")
WORDS = st.text("ab é€,;|\t\"'\n", max_size=6).map(str.strip)


@given(st.lists(st.tuples(WORDS, WORDS), min_size=1, max_size=8), SEPARATORS, st.data())
def test_any_text_survives(pairs, separator, data):
    rows = [(str(index), *pair) for index, pair in enumerate(pairs)]
    table = read_table(data.draw(saved([("n", "left", "right"), *rows], separator)))
    assert table.frame.columns == ["n", "left", "right"]
    assert table.frame.fill_null("").rows() == rows


@given(
    st.lists(
        st.tuples(
            st.none() | st.integers(-(10**9), 10**9), st.dates(date(1970, 1, 1), date(2026, 1, 1))
        ),
        max_size=8,
    ),
    st.sampled_from(["{:.2f}", "{:,.2f}", "${:,.2f}", "{:,.2f} €", "{:.2f}%"]),
    st.sampled_from([",.", ".,", " ,", "'."]),
    st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y"]),
    st.sampled_from(["", "?", "NA", "#N/A", "null"]),
    SEPARATORS,
    st.data(),
)
def test_any_spelling_gives_the_same_values(records, style, marks, calendar, gap, separator, data):
    records = [(150, date(2020, 1, 13)), (275, date(2020, 1, 14)), *records]
    respell = str.maketrans(",.", marks)
    rows = [
        (
            gap if cents is None else style.format(cents / 100).translate(respell),
            f"{day:{calendar}}",
            "yes",
        )
        for cents, day in records
    ]
    content = data.draw(saved([("amount", "day", "y"), *rows], separator))
    expected = [
        (np.nan if cents is None else cents / 100, (day - date(1970, 1, 1)).days)
        for cents, day in records
    ]
    dataset = learn(read_table(content), "y")
    assert_array_equal(dataset.values.numbers, expected)
    assert_array_equal(dataset.schema.read_rows([row[:2] for row in rows]).values.numbers, expected)


NUMBER_LIKE = (
    st.text("0123456789.,-+e$% ", max_size=7)
    | st.from_regex(r"-?\$?[0-9]{1,3}([.,][0-9]{3}){0,2}([.,][0-9])?", fullmatch=True)
    | st.sampled_from(["nan", "inf", "NA", "true", "a", " A", "2024-01-02", "1/2/24", "1_0"])
)
COLUMNS = [
    NumericColumn(name="x", low=0, high=10, typical=0),
    NumericColumn(name="x", low=-1e6, high=1e6, typical=0, thousands=",", unit="$"),
    NumericColumn(name="x", low=0, high=1e4, typical=0, decimal=","),
    NumericColumn(name="x", low=0, high=1e6, typical=0, decimal=",", thousands="."),
    CategoricalColumn(name="x", categories=("01", "TRUE", "a"), typical=0),
    DateColumn(name="x", low=0, high=0, typical=0, day_first=True),
]


@given(
    NUMBER_LIKE
    | st.integers(-9, 10**6)
    | st.floats(allow_nan=False)
    | st.booleans()
    | st.dates()
    | st.datetimes(datetime(1900, 1, 1), datetime(2100, 1, 1))
)
def test_a_table_reads_a_cell_as_json_rows_do(cell):
    # Long enough to be read in bulk.
    table = read_table(pl.DataFrame({"x": [cell] + [None] * 50}))
    for column in COLUMNS:
        schema = Schema((column,), Target("y", "regression"))
        result = match(table, schema)
        if result.faults:
            with pytest.raises(InputError) as caught:
                schema.read_rows([[cell]])
            assert caught.value.errors == result.faults
        else:
            rows = schema.read_rows([[cell]])
            assert_array_equal(result.values.numbers[:1], rows.values.numbers)
            assert result.warnings == rows.warnings


@given(
    st.binary(max_size=40) | st.text('a1.,;"\n []{}:', max_size=40).map(str.encode),
    st.none() | st.booleans(),
)
def test_any_bytes_are_read_or_refused_with_a_message(content, header):
    with suppress(InputError):
        assert inspect(read_table(content, ReadOptions(header=header))).rows > 0
