"""What a single cell means."""

from datetime import UTC, date, datetime, timedelta, timezone
from math import isnan

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from votary.schema import CategoricalColumn, DateColumn, NumericColumn
from votary.schema.spelling import CellError


def number(cell, **fields):
    column = NumericColumn(**{"name": "x", "low": -1e9, "high": 1e9, "typical": 0} | fields)
    return column.read(cell)[0]


def moment(cell, **fields):
    column = DateColumn(name="x", low=0, high=0, typical=0, **fields)
    return column.show(column.read(cell)[0])


def category(cell, *categories):
    column = CategoricalColumn(name="x", categories=categories, typical=0)
    value, warning = column.read(cell)
    return warning.describe() if warning else None if isnan(value) else column.show(value)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        (" 12 ", 12),
        ("+.5", 0.5),
        ("1e-3", 0.001),
        ("2,6", 2.6),
        ("0,125", 0.125),
        ("1,5E3", 1500),
        ("1,234.5", 1234.5),
        ("1.234,5", 1234.5),
        ("1,234,567", 1234567),
        ("12,34,567", 1234567),
        ("1\u202f234,5", 1234.5),
        ("1'234.5", 1234.5),
        ("-$12.50", -12.5),
        ("$-12.50", -12.5),
        ("($12.50)", -12.5),
        ("12,50 €", 12.5),
        ("\u22123", -3),
        ("12-", -12),
        ("45%", 45),
    ],
)
def test_numbers_as_people_write_them(text, value):
    assert number(text) == value


@pytest.mark.parametrize(
    "text", ["abc", "1,2,3", "1.2.3", "12 34", "1_000", "--1", "0x10", "$", "NaN", "inf", "1e39"]
)
def test_text_that_is_no_usable_number(text):
    with pytest.raises(CellError, match=r"not a number|too large"):
        number(text)


@pytest.mark.parametrize("cell", [None, "", " ", "?", "NA", "#N/A", "null", "None"])
def test_gaps_among_numbers(cell):
    assert isnan(number(cell))


def test_training_settles_an_ambiguous_number():
    assert number("1,234", thousands=",") == 1234
    assert number("1,234", decimal=",") == 1.234
    assert number("1.234", decimal=",", thousands=".") == 1234
    assert number("1.234", decimal=",") == 1.234
    assert number("1,234", low=0, high=5) == 1.234
    assert number("1,234", low=900, high=5000) == 1234
    with pytest.raises(CellError, match=r"could be 1234 or 1\.234") as caught:
        number("1,234", low=0, high=5000)
    assert caught.value.remedy.option == "decimal"


def test_a_percent_sign_that_training_never_saw_draws_a_warning():
    value, warning = NumericColumn(name="x", low=0, high=1, typical=0).read("1.5%")
    assert value == 1.5
    assert "did not see that sign" in warning.describe()


@given(st.floats(width=32, allow_nan=False, allow_infinity=False))
def test_a_number_reads_the_same_as_text(value):
    assert number(repr(value)) == number(value) == value


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-03-25", "2024/3/25", "25/03/2024", "3/25/24", "25.03.2024", "25-Mar-24"),
        *("25 March 2024", "Mar 25, 2024", "Monday, March 25th, 2024", "25MAR2024", "20240325"),
        *("2024-03-25T02:00:00+02:00", "3/25/2024 12:00 AM", "2024-03-25 00:00:00 UTC"),
        *(20240325, date(2024, 3, 25), np.datetime64("2024-03-25T00:00:00.000000000")),
        datetime(2024, 3, 25, tzinfo=UTC),
        datetime(2024, 3, 24, 19, tzinfo=timezone(timedelta(hours=-5))),
    ],
)
def test_dates_as_people_write_them(cell):
    assert moment(cell) == "2024-03-25"


def test_the_order_of_day_and_month_is_never_guessed():
    assert moment("01/02/2024", day_first=True) == "2024-02-01"
    assert moment("01/02/2024", day_first=False) == "2024-01-02"
    with pytest.raises(CellError, match="day or the month first"):
        moment("01/02/2024")
    with pytest.raises(CellError, match="does not have the day first"):
        moment("03/25/2024", day_first=True)


@pytest.mark.parametrize("cell", ["2023-02-29", "soon", "1.2.10", "2024-03-25 25:00", 5, True])
def test_cells_that_are_not_dates(cell):
    with pytest.raises(CellError, match="not a date"):
        moment(cell)


@pytest.mark.parametrize("text", ["18:30", "18.30.00", "6:30 pm"])
def test_times_of_day(text):
    assert moment(text, time_only=True) == "18:30:00"


def test_categories_match_across_case_padding_and_unicode_form():
    assert category("  ZU\u0308RICH\u00a0", "Bern", "Zürich") == "Zürich"


def test_numbers_and_booleans_find_their_category_if_only_one_fits():
    assert category(202, "00202", "00043") == "00202"
    assert category(1.0, "1", "2") == "1"
    assert category(True, "FALSE", "TRUE") == "TRUE"
    assert "not seen" in category(7, "007", "07")
    assert "not seen" in category("07", "007", "008")


def test_na_and_none_can_be_categories():
    assert category("NA", "EU", "NA") == "NA"
    assert category("?", "EU", "NA") is None
    assert "not seen" in category("None", "EU", "NA")


def test_an_unseen_category_suggests_the_nearest():
    assert category("Zurch", "Bern", "Zurich").endswith("Did you mean 'Zurich'?")


@pytest.mark.parametrize("spell", [int, float, str, "{}.0".format, " {}.00".format])
def test_an_imported_boolean_may_be_any_spelling_of_0_or_1(spell):
    column = CategoricalColumn(name="a", categories=("false", "true"), typical=0, open_ended=True)
    assert [column.read(spell(bit)) for bit in (0, 1)] == [(0, None), (1, None)]
