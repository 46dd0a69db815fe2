"""Units, durations, lone marks and ticks: what training decides, and what it then holds rows to."""

from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from tests.tables.made_up import as_csv, scored, trained, trained_on, values_of, xlsx
from votary.errors import InputError
from votary.impurity import rank_features
from votary.schema import NumericColumn, Schema
from votary.schema.quantities import parse_duration
from votary.tables import match_targets, read_table

NAN = np.nan
WEIGHTS = [f"{50 + index / 2} kg" for index in range(40)]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["47.3 bhp", "88 bhp", "", "103.52 bhp"], [47.3, 88, NAN, 103.52]),
        (["796 CC", "1,248 cc", "998CC"], [796, 1248, 998]),
        (["1 year", "2 years", "10 years"], [1, 2, 10]),
        (["-3,5 °C", "12 °C", "0"], [-3.5, 12, 0]),
        (["5 m", "10 m", "15 m"], [5, 10, 15]),
        (["60 m²", "1.200,5 m²", "..", "75 m²"], [60, 1200.5, NAN, 75]),
        (["₹5.5 Lakh", "₹7 Lakh", "₹12 Lakh"], [5.5, 7, 12]),
        (["5.1 l/100km", "6 l/100km", "7 l/100km"], [5.1, 6, 7]),
        (["0:40", "23:20", "24:00", "61:05"], [40, 1400, 1440, 3665]),
        (["1:23.125", "1:19.500", "0:59.250"], [83.125, 79.5, 59.25]),
        (["59:30", "1:02:10", "0:05"], [3570, 3730, 5]),
        (
            ["0 days 01:40:00", "1 days 00:00:00", "NaT", "-1 days +23:00:00"],
            [6000, 86400, NAN, -3600],
        ),
        (["1h 25m", "45m", "2h", "0"], [5100, 2700, 7200, 0]),
        ([*(f"{n}m" for n in range(1, 21)), "1h 5m"], [*range(60, 1260, 60), 3900]),
        (["..", "..", "..", "4.5", ":", "7"], [NAN, NAN, NAN, 4.5, NAN, 7]),
    ],
)
@pytest.mark.parametrize("copies", [1, 12], ids=["cell by cell", "in bulk"])
def test_a_quantity_reads_the_same_on_every_path(cells, values, copies):
    dataset = trained_on(cells := cells * copies)
    schema = Schema.from_json(dataset.schema.to_json())
    as_rows = schema.read_rows([{"x": cell, "z": 0} for cell in cells])
    as_table = scored(as_csv(x=cells, z=[0] * len(cells)), dataset).rows()
    for rows in dataset, as_rows, as_table:
        assert_array_equal(values_of("x", dataset, rows), values * copies)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("1 day, 2:00:00", 93_600),
        ("2 hours, 5 mins", 7_500),
        ("1 hour and 5 minutes", 3_900),
        ("PT1H30M", 5_400),
        ("-0:30:00", -1_800),
        ("1.5h", 5_400),
        ("250 ms", 0.25),
        ("P1M", None),
        ("12:75", None),
        ("3 months", None),
        ("", None),
    ],
)
def test_the_notations_of_a_duration(text, seconds):
    duration = parse_duration(text)
    assert (duration and duration.seconds) == seconds


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["2WD", "4WD"], "categorical"),
        (["2", "3", "4", "5more"], "categorical"),
        (["4th", "5th", "6th"], "categorical"),
        (["1A", "2B", "3C", "4D", "5E", "6F"], "categorical"),
        (["0", "*", "**", "***"], "categorical"),
        (["0", "+", "++"], "categorical"),
        (["09:00", "13:30", "23:59"], "date"),
    ],
)
def test_what_only_looks_like_a_quantity(cells, kind):
    dataset = trained_on(cells * 4)
    assert (dataset.reading.columns[0].type, dataset.warnings) == (kind, [])


@pytest.mark.parametrize("cell", ["120 lb", "$55", "55%"])
def test_another_unit_is_refused(cell):
    dataset = trained_on(WEIGHTS)
    assert values_of("x", dataset, dataset.schema.read_rows([["55KG", 0], [56, 0]])) == [55, 56]
    with pytest.raises(InputError, match="is not in kg"):
        dataset.schema.read_rows([{"x": cell, "z": 0}])
    faults = scored(as_csv(x=[*WEIGHTS, cell], z=[0] * 41), dataset).faults
    assert [(fault.row, fault.column) for fault in faults] == [(40, "x")]


def test_a_typed_duration_is_not_taken_for_another_unit():
    dataset = trained_on(["5 min", "10 min", "15 min"] * 2)
    [fault] = scored(pl.DataFrame({"x": [timedelta(seconds=9)], "z": 0}), dataset).faults
    assert "is not in min" in fault.message


def test_mixed_units_are_reported():
    dataset = trained_on([*WEIGHTS, "120 lb", "130 lb"])
    assert dataset.schema.left_out == ("x",)
    assert "'kg' in 40 cells" in dataset.warnings[0].message
    assert "assumed for 1 cell" in trained_on([*WEIGHTS, "71"]).warnings[0].message


@pytest.mark.parametrize(
    "cells",
    [
        WEIGHTS,
        [f"{hours}h 5m" for hours in range(40)],
        ["1", ""] * 9,
        [*[".."] * 1200, *range(1100)],
        [f"note number {index} of many" for index in range(40)],
        [f"town{index % 1100}" for index in range(3300)],
    ],
    ids=["units", "durations", "tick box", "marks", "text", "many categories"],
)
def test_every_kind_of_column_is_required_and_keeps_its_place(cells):
    schema = trained_on(cells).schema
    assert schema.reader.required == ["x", "z"]
    for row in {"z": 1}, [1]:
        with pytest.raises(InputError, match=r"'x': The column is absent.*null|Expected 2 values"):
            schema.read_rows([row])
    gap = schema.read_rows([{"x": None, "z": 1}])
    assert np.isnan(gap.values.numbers[0, 0])
    assert gap.warnings == []


def test_a_bare_number_for_a_duration_names_the_unit():
    waits = pd.DataFrame({"x": pd.to_timedelta([1, 2, 3, 90], unit="min"), "y": [0, 1, 0, 1]})
    for source in waits, waits.to_parquet(), waits.to_csv(index=False).encode():
        dataset = trained(source)
        assert values_of("x", dataset) == [60, 120, 180, 5400]
        for rows in (
            dataset.schema.read_rows([[120]]),
            scored(pl.DataFrame({"x": [120] * 40}), dataset).rows(),
            scored(as_csv(x=[120] * 40), dataset).rows(),
            dataset.schema.read_rows([[240_000]]),
        ):
            assert "seconds" in rows.warnings[0].message
        assert scored(waits, dataset).warnings == []
        rows = dataset.schema.read_rows(
            [["2 min"], [timedelta(minutes=2)], [np.timedelta64(2, "m")]]
        )
        assert (values_of("x", dataset, rows), rows.warnings) == ([120] * 3, [])
        with pytest.raises(InputError, match="could be hours and minutes"):
            dataset.schema.read_rows([["1:30"]])


def test_a_workbook_declares_its_durations():
    rows = [
        [(days, "[h]:mm:ss"), (days % 1, "h:mm"), (days / 100, "[h]:mm:ss"), 1]
        for days in (0.25, 1.5, 70.75)
    ]
    book = xlsx(data=[["x", "at", "short", "y"], ["n/a", None, None, 0], *rows])
    dataset = trained(book)
    assert [column.type for column in dataset.schema.columns] == ["numeric", "date", "numeric"]
    assert_array_equal(values_of("x", dataset), [NAN, 21_600, 129_600, 6_112_800])
    assert_array_equal(values_of("short", dataset), [NAN, 216, 1_296, 61_128])
    assert_array_equal(scored(book, dataset).rows().values.numbers, dataset.values.numbers)


def test_a_target_may_have_a_unit_or_be_a_duration():
    for cells, values in (WEIGHTS, [50, 50.5]), ([f"{n}h 1m" for n in range(40)], [60, 3660]):
        source = as_csv(x=range(40), y=cells)
        target = trained(source).schema.target
        assert match_targets(read_table(source), target)[0][:2].tolist() == values
    stars = trained(as_csv(x=range(9), y=["1 star", "2 stars", "3 stars"] * 3))
    assert stars.schema.target.classes == ("1 star", "2 stars", "3 stars")


def test_ones_and_blanks_tell_as_much_as_yes_and_blanks():
    ones, words = ({"x": [tick, None, None] * 4, "y": ["a", "b", "b"] * 4} for tick in (1, "yes"))
    gains = [rank_features(pl.DataFrame(t), "y").features[0].gain for t in (ones, words)]
    assert gains == pytest.approx([0.918, 0.918], abs=1e-3)
    rows = trained_on(["1", ""] * 4).schema.read_rows([[1.0, 0], [None, 0], [0, 0]])
    assert_array_equal(rows.values.numbers[:, 0], [0, NAN, NAN])


def test_only_a_new_model_takes_any_lone_mark_for_a_gap():
    assert np.isnan(trained_on([1, 2, 3]).schema.columns[0].read("..")[0])
    old = Schema((NumericColumn(name="x"),), trained_on([1, 2]).schema.target)
    for cell in "..", "5 kg", "1:30:00":
        with pytest.raises(InputError, match="not a number"):
            old.read_rows([[cell]])


def test_infinity_in_a_frame_is_as_in_csv():
    frame = pl.DataFrame({"x": [*map(float, range(2, 80, 2)), np.inf], "y": [0, 1] * 20})
    for source in frame, frame.write_csv().encode():
        dataset = trained(source)
        assert np.isnan(scored(frame, dataset).rows().values.numbers[-1, 0])
        assert np.isnan(dataset.schema.read_rows(frame.to_dicts()).values.numbers[-1, 0])


def test_months_are_not_taken_for_minutes():
    assert trained_on(["1D", "1W", "1M", "3M", "6M"] * 4).reading.columns[0].type == "categorical"


@pytest.mark.parametrize(("unit", "other"), [("MW", "mW"), ("Mb", "MB")])
def test_case_tells_some_units_apart(unit, other):
    schema = trained_on([f"{number} {unit}" for number in range(1, 9)]).schema
    with pytest.raises(InputError, match=f"is not in {unit}"):
        schema.read_rows([{"x": f"5 {other}", "z": 0}])


def test_an_identifier_that_ends_in_a_letter_is_no_quantity():
    source = as_csv(customer_id=[f"{1000 + 7 * n}X" for n in range(40)], x=[1, 2] * 20, y="ab" * 20)
    assert trained(source).schema.left_out == ("customer_id",)
