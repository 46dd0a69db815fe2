"""A guess that would change a value is settled by the data, or stops with the cause."""

import json
from contextlib import suppress
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest

from tests.tables.made_up import as_csv, codes, scored, trained, trained_on, values_of
from votary.errors import InputError
from votary.schema import DateColumn, Schema
from votary.tables import match_targets, read_table
from votary.tables.inference import centuries
from votary.tables.inference.cases import inputs_apart


@pytest.fixture(autouse=True)
def in_2026(monkeypatch):
    monkeypatch.setattr(centuries, "_this_year", lambda: 2026)


def read(dataset, cell):
    """The value of one cell of the column x, sent in JSON."""
    return dataset.schema.read_rows([[cell, 0]]).values.numbers[0, 0]


def day(year):
    return (date(year, 3, 25) - date(1970, 1, 1)).days


def short_dates(years):
    return [f"25/03/{year % 100:02}" for year in years]


@pytest.mark.parametrize(
    "years",
    [range(1925, 2006), range(1920, 2000), range(1995, 2051), range(2019, 2028), [1970, 2024]],
    ids=str,
)
def test_a_run_of_years_settles_their_century(years):
    dataset = trained_on(short_dates(years))
    assert values_of("x", dataset) == [day(year) for year in years]
    assert [read(dataset, cell) for cell in short_dates(years)] == values_of("x", dataset)
    assert Schema.from_json(dataset.schema.to_json()) == dataset.schema


@pytest.mark.parametrize(
    "years", [range(2025, 2056), range(1925, 2025), range(1905, 1936)], ids=str
)
def test_a_century_that_nothing_settles_stops(years):
    with pytest.raises(InputError, match=r"The year (\d\d) could be 19\1 or 20\1"):
        trained_on(short_dates(years))


@pytest.mark.parametrize(
    ("name", "years"),
    [("born", [1935, 1948, 1955]), ("dob", [1912, 1920, 1927]), ("expiry", [2024, 2031, 2045])],
)
def test_a_birth_is_past_and_an_expiry_is_not(name, years):
    dataset = trained(as_csv(**{name: short_dates(years)}, y=[0, 1, 0]))
    assert values_of(name, dataset) == [day(year) for year in years]


@pytest.mark.parametrize(
    ("name", "years"),
    [("born", range(1905, 1926)), ("born", [1921, 1970, 1975]), ("expiry", range(2024, 2086))],
)
def test_a_name_that_leaves_both_centuries_open_stops(name, years):
    with pytest.raises(InputError, match="Write the years with four digits"):
        trained(as_csv(**{name: short_dates(years)}, y=[year % 2 for year in years]))


@pytest.mark.parametrize("name", ["born", "x"])
@pytest.mark.parametrize(
    "years", [range(1905, 1926), range(2005, 2026), range(2030, 2051)], ids=str
)
@pytest.mark.parametrize("form", ["%d/%m/%Y", "%a %d/%m/%y"])
def test_full_years_or_weekdays_among_the_cells_settle_the_century(name, years, form):
    cells = [date(year, 3, 25).strftime(form) for year in years[:3]] + short_dates(years[3:])
    dataset = trained(as_csv(**{name: cells}, y=[year % 2 for year in years]))
    assert values_of(name, dataset) == [day(year) for year in years]


def test_a_placeholder_does_not():
    dataset = trained_on(["25/03/1900"] * 9 + short_dates(range(2001, 2025)))
    assert values_of("x", dataset)[8:10] == [day(1900), day(2001)]
    assert read(dataset, "1900-03-25") == day(1900)


def test_a_full_year_that_belies_an_assumed_century_is_refused():
    dataset = trained_on(short_dates(range(1905, 1926)))
    assert [read(dataset, cell) for cell in ("2031-03-25", "25/03/98")] == [day(2031), day(1998)]
    with pytest.raises(InputError, match="read as 2005 to 2025, but this date suggests"):
        read(dataset, "1915-03-25")
    typed = pl.DataFrame({"x": [date(1915, 3, 25)] * 40, "z": 0})
    assert len(scored(typed, dataset).faults) == 40


def test_the_calendar_never_chooses_between_two_readings(monkeypatch):
    random = np.random.default_rng(0)
    for name in ["dob", "due", "x"] * 25:
        years = random.integers(100) + random.integers(random.integers(1, 100), size=6)
        cells = pl.Series(name, short_dates(years))
        days = np.array([DateColumn(name=name).read(cell)[0] for cell in cells])
        spans = set()
        for today in 2026, 2027, 2045, 2060:
            monkeypatch.setattr(centuries, "_this_year", lambda today=today: today)
            with suppress(InputError):
                spans.add(centuries.settle_years(cells, days))
        assert len(spans) <= 1


def test_training_settles_the_century_at_prediction():
    dataset = trained_on(["1942-01-01", "2004-01-01"])
    assert [read(dataset, cell) for cell in ("25/03/55", "25 Mar 08")] == [day(1955), day(2008)]
    with pytest.raises(InputError, match="could be 1923 or 2023"):
        read(dataset, "25/03/23")
    stored_earlier = DateColumn(name="x")
    assert [stored_earlier.read(cell)[0] for cell in short_dates([68, 69])] == [
        day(2068),
        day(1969),
    ]


@pytest.mark.parametrize(("plain", "days"), [("21/03/1970", [31, 79]), ("03/21/1970", [1, 79])])
def test_a_tables_own_order_counts_if_training_showed_none(plain, days):
    dataset = trained(as_csv(x=["1970-01-01", "1970-06-01"], y=[0, 1]))
    assert values_of("x", dataset, scored(as_csv(x=["01/02/1970", plain]), dataset).rows()) == days
    both = as_csv(x=["01/02/1970", "21/03/1970", "03/21/1970"])
    assert [fault.row for fault in scored(both, dataset).faults] == [0]


def test_case_counts_where_it_bears_on_the_target():
    genes = ["AA", "Aa", "aa"] * 30
    towns = ["Leeds"] * 30 + ["leeds"] * 30 + ["Hull"] * 30
    for targets in ["well", "well", "ill"] * 30, [n % 3 * 10 + n / 100 for n in range(90)]:
        gene, town = trained(as_csv(gene=genes, town=towns, y=targets)).schema.columns
        assert (gene.categories, town.categories) == (("AA", "Aa", "aa"), ("Hull", "Leeds"))


@pytest.mark.parametrize(
    ("cells", "classes"),
    [
        (["AA", "Aa", "aa"] * 10, ("AA", "Aa", "aa")),
        (["AA", "BB"] * 15 + ["aa"], ("AA", "BB")),
        (["Yes", "yes", "No"] * 10, ("No", "Yes")),
        (["Spam", "spam", "Ham", "ham"] * 10, ("Ham", "Spam")),
    ],
)
def test_case_among_classes(cells, classes):
    assert trained(as_csv(x=range(len(cells)), y=cells)).schema.target.classes == classes


@pytest.mark.parametrize(("rates", "fewest", "most"), [((0.3, 0.3), 0, 1), ((0.2, 0.7), 190, 200)])
def test_case_is_seldom_heeded_in_vain_and_seldom_missed(rates, fewest, most):
    random = np.random.default_rng(0)
    spellings = {"aa": [np.arange(60), np.arange(60, 120)]}
    draws = (random.random(120) < np.repeat(rates, 60) for _ in range(200))
    heeded = sum(bool(inputs_apart(spellings, draw.astype(int))) for draw in draws)
    assert fewest <= heeded <= most


@pytest.mark.parametrize(
    ("cells", "cell", "cause"),
    [
        ([0.1, 0.25, 0.9], "5%", "could be 0.05 or 5"),
        ([0.1, 0.25, 0.9], "50%", "could be 0.5 or 50"),
        (["$100", "$250", "$900"], "¥500", "is not in \\$"),
        (["$100", "$250", "$900"], "¥500000", "is not in \\$"),
        (["10%", "25%", "90%"], 0.45, "could be 0.45% or 45%"),
        (["0.5%", "3%", "8%"], 0.045, "could be 0.045% or 4.5%"),
        (["-4%", "1%", "6%"], -0.02, "could be -0.02% or -2%"),
    ],
)
def test_a_number_on_another_scale_is_refused(cells, cell, cause):
    dataset = trained_on(cells)
    with pytest.raises(InputError, match=cause):
        read(dataset, cell)
    assert len(scored(as_csv(x=[cell] * 40, z=[0] * 40), dataset).faults) == 40
    assert dataset.schema.plain_json.read(json.dumps({"instances": [[cell, 0]]}).encode()) is None


def test_a_sign_that_changes_nothing_is_read():
    assert read(trained_on(["€100", "€250", "€900"]), "500 EUR") == 500
    assert read(trained_on([10, 25, 90]), "45%") == 45
    assert [read(trained_on(["10%", "25%", "90%"]), cell) for cell in (45, "0.5%")] == [45, 0.5]


def test_a_small_percentage_needs_its_sign_only_where_a_share_would_fit():
    dataset = trained_on(["0.01%", "0.02%", "4%"])
    assert [read(dataset, cell) for cell in (0, 0.8, "0.03%")] == [0, 0.8, 0.03]
    assert read(dataset, dataset.schema.example()["x"]) == 0.02


def test_a_closing_full_stop_makes_no_other_category():
    classes = ["<=50K", ">50K"] * 10 + ["<=50K.", ">50K."] * 10
    dataset = trained(as_csv(x=["north", "Inc."] * 19 + ["north.", "Inc"], z=range(40), y=classes))
    assert dataset.schema.target.classes == ("<=50K", ">50K")
    assert dataset.schema.columns[0].categories == ("Inc.", "north")
    assert [read(dataset, cell) for cell in ("Inc", "North.")] == [0, 1]


def test_nor_does_padding_with_nul():
    dataset = trained_on(["north", "south"] * 20 + ["north\0\0"])
    assert dataset.schema.columns[0].categories == ("north", "south")
    assert read(dataset, "south\0") == 1


def test_json_under_a_remark_names_its_line():
    with pytest.raises(InputError, match="Line 1 is not JSON: '```json'"):
        read_table(b'```json\n[{"x": 1}]\n```\n')


def test_a_column_of_shares_is_refused_where_training_saw_percentages():
    dataset = trained_on(["0%", "25%", "90%"])
    assert len(scored(as_csv(x=np.linspace(0.1, 0.9, 12), z=[0] * 12), dataset).faults) == 12


def test_a_stored_outcome_is_read_again_without_its_sign():
    target = trained(as_csv(x=[1, 2, 4], y=["0.5%", "2.5%", "9%"])).schema.target
    assert match_targets(read_table([{"x": 1, "y": 0.5}]), target)[0].tolist() == [0.5]


def test_an_outcome_in_another_currency_is_refused():
    target = trained(as_csv(x=[1, 2, 4], y=["$1.5", "$2.5", "$9"])).schema.target
    with pytest.raises(InputError, match="is not in"):
        match_targets(read_table(as_csv(x=[1], y=["¥500"])), target)


@pytest.mark.parametrize(
    "ratios",
    [
        ["50:50", "60:40", "80:20"],
        ["50:30:20", "60:20:20", "40:40:20"],
        ["30:10", "40:15", "25:20"] * 20 + ["3:1"],
    ],
)
def test_ratios_are_categories(ratios):
    dataset = trained_on(ratios * 4)
    assert dataset.schema.columns[0].categories == tuple(sorted(set(ratios)))


@pytest.mark.parametrize("heading", ["geo", "geo\\TIME_PERIOD"])
def test_an_offices_flags_are_dropped(heading):
    cells = {
        "2021 ": ["125 b", "7.5 b", "9 b", "3 b"] * 2,
        "2022 ": [": c", "2 ep", "4 ", ": "] * 2,
    }
    source = as_csv("\t", **{heading: list("abababab")}, **cells)
    dataset = trained(source, "2021", "regression")
    assert dataset.targets.tolist() == [125, 7.5, 9, 3] * 2
    assert match_targets(read_table(source), dataset.schema.target)[0][0] == 125
    for rows in dataset, scored(source, dataset).rows():
        np.testing.assert_array_equal(values_of("2022", dataset, rows)[:4], [np.nan, 2, 4, np.nan])


def test_a_unit_is_no_flag():
    assert trained_on(["5 d", "7 d", "9 d"]).schema.columns[0].suffix == "d"


SALES = pd.DataFrame({"shop": list("abc") * 4, "units": range(1, 13), "y": np.arange(12) + 0.5})
TOTAL = pd.DataFrame({"shop": ["Total"], "units": [78], "y": [72.0]})


@pytest.mark.parametrize(
    "frame",
    [
        pd.concat([SALES, TOTAL]),
        pd.concat([TOTAL, SALES]).astype({"shop": "category"}),
        pd.concat([SALES, TOTAL.drop(columns="shop")]),
        pl.DataFrame(pd.concat([SALES, TOTAL]).to_dict("list")),
        pd.concat([SALES, TOTAL.drop(columns="shop")]).to_csv(index=False).encode(),
    ],
    ids=["last", "first", "no label", "polars", "csv with no label"],
)
def test_a_total_is_skipped_in_any_format(frame):
    assert trained(frame).targets.tolist() == SALES["y"].tolist()


def test_a_total_in_a_frame_is_a_bad_row():
    assert codes(scored(pd.concat([SALES, TOTAL]), trained(SALES)).faults) == ["total_row"]


def test_a_large_last_row_is_no_total():
    assert len(read_table(pd.concat([SALES, TOTAL.assign(shop="a", units=90, y=80.0)]))) == 13
    assert len(read_table(as_csv(x=range(20), y=[2**n for n in range(20)]))) == 20


@pytest.mark.parametrize("layout", ["[{},{}]", "{}\n{}\n"])
def test_long_integers_in_json_keep_every_digit(layout):
    rows = [f'{{"code": {2**64 + n}, "note": "{2**64}", "x": 1e-300}}' for n in (1, 2)]
    frame = read_table(layout.format(*rows).encode()).frame
    assert frame.rows() == [(str(2**64 + n), str(2**64), 1e-300) for n in (1, 2)]


@pytest.mark.parametrize(("other", "text"), [(1.5, "1.5"), (float("nan"), None)])
def test_a_long_integer_beside_a_float_keeps_every_digit(other, text):
    frame = read_table([{"code": 2**53 + 1, "x": 1}, {"code": other, "x": 0.5}]).frame
    assert frame.rows() == [(str(2**53 + 1), 1), (text, 0.5)]


@pytest.mark.parametrize("name", ["Order Size", "orderSize", "order.size", "ORDER-SIZE"])
def test_names_match_across_the_marks_between_their_words(name):
    dataset = trained(as_csv(order_size=[1, 2], q1_1=[3, 5], y=[0, 1]))
    rows = scored(as_csv(q1_1=[4], **{name: [2]}), dataset).rows()
    assert (rows.values.numbers.tolist(), rows.warnings) == ([[2, 4]], [])
    both = dataset.schema.read_rows([{name: 1, "order_size": 2, "q1_1": 4}])
    assert (both.values.numbers.tolist(), codes(both.warnings)) == ([[2, 4]], ["unknown_column"])
    with pytest.raises(InputError, match="'q1_1': The column is absent"):
        dataset.schema.read_rows([{name: 2, "q11": 4}])
