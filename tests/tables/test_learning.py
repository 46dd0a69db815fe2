"""Which type a column gets, and which task a target."""

import csv
import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from votary.errors import InputError
from votary.tables import ReadOptions, inspect, learn, match, read_groups, read_table, read_times

NAN = np.nan


def table(separator=",", **columns):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([columns, *zip(*columns.values(), strict=True)])
    return read_table(text.getvalue().encode())


def learned(cells, name="x", separator=",", **options):
    """A table of the cells, a plain column and a target."""
    flags = [index % 2 for index in range(len(cells))]
    source = table(separator, **{name: cells, "other": flags, "y": flags})
    return learn(source, "y", ReadOptions(**options))


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("day", [f"D{number}" for number in range(14)], "identifier"),
        ("customerID", range(500, 540), "identifier"),
        ("EmployeeNumber", range(0, 120, 3), "identifier"),
        ("Unnamed: 0", [4, 0, 9, 2], "identifier"),
        ("weight", range(77_516, 99_000, 431), "numeric"),
        ("card", range(10**18, 10**18 + 40), "identifier"),
        ("paid", range(40), "numeric"),
        ("shop_id", [1, 2, 3] * 9, "numeric"),
        ("remark", [f"it broke on day {number}" for number in range(40)], "text"),
        ("doors", ["2", "3", "4", "5more"] * 9, "categorical"),
        ("zip", ["00501", "99501"] * 3, "categorical"),
        ("ticked", ["x", ""] * 3, "categorical"),
        ("same", ["Y", " y"] * 3, "constant"),
        ("same", [80] * 6, "constant"),
        ("void", ["", "?"] * 3, "constant"),
        ("born", [19991231, 20240229] * 3, "date"),
        ("at", ["18.00.00", "10.10.10", "09.30.00"], "date"),
    ],
)
def test_the_type_of_a_column(name, cells, kind):
    dataset = learned(cells, name)
    assert dataset.reading.columns[0].type == kind
    assert (name in dataset.schema.left_out) == (kind in ("identifier", "constant"))


@pytest.mark.parametrize(
    ("cells", "separator", "values"),
    [
        (["1,234", "950"], ",", [1234, 950]),
        (["1,234", "2,5"], ";", [1.234, 2.5]),
        (["1.234", "2.500,5"], ";", [1234, 2500.5]),
        (["1.234", "2.500"], "\t", [1.234, 2.5]),
        (["$1,234", "($5)"], "\t", [1234, -5]),
        (["12%", "7.5 %"], ",", [12, 7.5]),
        (["1", "2", "", "?", "NA", "#N/A", "null", "NaN"], ",", [1, 2, *[NAN] * 6]),
        ([*["1"] * 2000, "2.5"], ",", [*[1] * 2000, 2.5]),
    ],
)
def test_numbers_are_spelled_by_the_whole_column(cells, separator, values):
    assert_array_equal(learned(cells, separator=separator).values.numbers[:, 0], values)


def test_other_columns_settle_a_spelling():
    source = table(
        ";",
        x=["1.200", "950"],
        d=["01/02/2024", "03/02/2024"],
        e=["13/01/2024", ""],
        y=["0,5", "1"],
    )
    assert learn(source, "y").values.numbers.tolist() == [[1200, 19754], [950, 19756]]


@pytest.mark.parametrize(
    ("cells", "flag", "option", "value"),
    [
        (["1,234", "2,500"], "`decimal=','`", {"decimal": ","}, 1.234),
        (["1.234", "950"], "`decimal=','`", {"decimal": ","}, 1234),
        (["01/02/1970", "03/04/1970"], "`day_first=True`", {"day_first": True}, 31),
        (["01/02/1970", "03/04/1970"], "`day_first=False`", {"day_first": False}, 1),
    ],
)
def test_an_ambiguous_column_names_the_option_that_settles_it(cells, flag, option, value):
    with pytest.raises(InputError, match=flag):
        learned(cells, separator=";")
    assert learned(cells, separator=";", **option).values.numbers[0, 0] == value
    assert learned(cells, separator=";", ignore=["x"]).schema.left_out == ("x",)


@pytest.mark.parametrize(
    ("cells", "options", "cause"),
    [
        (["13/01/2024", "01/13/2024"], {}, "Write them one way"),
        (["13/01/2024", "01/01/2024"], {"day_first": False}, "does not have the month first"),
        (["$5", "€6"], {}, "mixes"),
        (["1", "1e39"], {}, "Row 1, column 'x'.*too large"),
        (["a", "b"], {"numeric": ["x"]}, "holds no numbers"),
        (["1", "2"], {"numeric": ["x"], "categorical": ["X"]}, "both"),
        (["1", "2"], {"ignore": ["z"]}, "no column 'z'"),
        (["1", "2"], {"ignore": ["y"]}, "is the target"),
        (["1", "2"], {"ignore": ["x", "other"]}, "No column besides"),
    ],
)
def test_columns_that_cannot_be_learned(cells, options, cause):
    with pytest.raises(InputError, match=cause):
        learned(cells, **options)


def test_stray_words_among_numbers_are_reported_and_remembered():
    dataset = learned([*range(100, 140), "unknown", "inf"])
    assert (dataset.reading.columns[0].type, dataset.reading.columns[0].missing) == ("numeric", 2)
    assert any("'unknown'" in str(note) for note in dataset.reading.notes)
    assert np.isnan(dataset.schema.read_rows([["unknown", 0]]).values.numbers[0, 0])


def test_options_overrule_a_type():
    assert learned(["007", "010"], numeric=["X"]).values.numbers[:, 0].tolist() == [7, 10]
    assert learned([3, 1, "NA"], categorical=["x"]).schema.columns[0].categories == ("1", "3")


def test_spellings_of_a_category_are_merged_under_the_commonest():
    assert learned(["oslo ", "Oslo", "Oslo", "Bern"]).schema.columns[0].categories == (
        "Bern",
        "Oslo",
    )


def test_na_is_a_class_unless_the_numbers_use_it_for_gaps():
    regions = ["NA", "EU", "None", "EU"]
    assert learn(table(x=[1, 2, 3, 4], y=regions), "y").schema.target.classes == (
        "EU",
        "NA",
        "None",
    )
    gappy = table(x=[1, "NA", 3, 4], y=regions)
    assert learn(gappy, "y").schema.target.classes == ("EU", "None")
    assert "NA" in learn(gappy, "y", ReadOptions(categorical=("y",))).schema.target.classes


def test_a_minus_beside_a_plus_is_a_class():
    assert learn(table(x=[1, "-", 3], y=["+", "-", "-"]), "y").schema.target.classes == ("+", "-")


def test_the_rarer_types_of_a_frame():
    frame = pd.DataFrame(
        {
            "wait": pd.to_timedelta([1, 2], unit="min"),
            "band": pd.cut([1, 5], [0, 2, 9]),
            "month": pd.period_range("1970-01", periods=2, freq="M"),
            "y": [0, 1],
        }
    )
    assert learn(read_table(frame), "y").values.numbers.tolist() == [[60, 0, 0], [120, 1, 31]]
    with pytest.raises(InputError, match="beyond the years"):
        inspect(read_table(pl.DataFrame({"day": pl.Series([10**8]).cast(pl.Date)})))


def test_rows_with_no_target_are_dropped_and_counted():
    dataset = learn(table(x=["a", "b", "c", "a"], y=["no", "", "yes", "?"]), " Y")
    assert dataset.kept.tolist() == [0, 2]
    assert dataset.schema.columns[0].categories == ("a", "c")
    assert dataset.reading.rows == 2
    assert "Dropped 2 rows with no target." in dataset.reading.notes


@pytest.mark.parametrize(
    ("cells", "classes"),
    [
        ([10, 2] * 3, (2, 10)),
        ([1.0, 0.0] * 3, (0, 1)),
        ([0.5, 1.0] * 3, (0.5, 1.0)),
        (["1", "2"] * 3, ("1", "2")),
        ([True, False] * 3, (False, True)),
        ([1, 2, 3] * 2, (1, 2, 3)),
        ([1, 2, 3, 4, 5, 6], ()),
        ([0.5, 1.5, 2.5] * 2, ()),
    ],
)
def test_labels_keep_their_type_and_imply_the_task(cells, classes):
    target = learn(read_table(pl.DataFrame({"x": range(6), "y": cells})), "y").schema.target
    assert repr(target.classes) == repr(classes)
    assert target.task == ("classification" if classes else "regression")


def test_a_rare_word_among_numeric_classes_is_a_class():
    dataset = learn(table(x=range(101), y=[*[0, 1] * 50, "2+"]), "y")
    assert dataset.schema.target.classes == ("0", "1", "2+")


def test_a_task_that_is_asked_for():
    source = table(x=range(4), y=[5, 7, 5, 7], word=["a", "b", "a", "b"])
    assert learn(source, "y", task="regression").targets.tolist() == [5, 7, 5, 7]
    with pytest.raises(InputError, match="Regression needs numbers"):
        learn(source, "word", task="regression")


def test_lists_in_a_column_leave_it_out():
    records = [{"x": index, "tags": [index], "y": index % 2} for index in range(4)]
    for source in records, pl.DataFrame(records):
        assert learn(read_table(source), "y").schema.left_out == ("tags",)


def test_the_reading_as_json():
    assert inspect(table(x=[1, "", 3], y=["a", "a", "a"])).to_json() == {
        "rows": 3,
        "columns": [
            {"name": "x", "type": "numeric", "missing": 1, "note": ""},
            {"name": "y", "type": "constant", "missing": 0, "note": "left out: always 'a'"},
        ],
        "notes": ["Read as utf-8 text separated by commas."],
    }


def test_groups_and_times():
    source = table(g=["b", "A", "", "a", ""], t=["1970-01-03"] * 5, n=[1, 2, "", 4, 5])
    assert read_groups(source, "G").tolist() == [1, 0, 2, 0, 3]
    assert read_times(source, "t").tolist() == [2] * 5
    with pytest.raises(InputError, match="Row 2, column 'n'"):
        read_times(source, "n")
    with pytest.raises(InputError, match="holds neither"):
        read_times(source, "g")


@pytest.mark.parametrize("words", [("true", "false"), ("True", "False"), ("TRUE", "false")])
def test_booleans_in_text_are_the_labels_of_a_typed_twin(words):
    source = table(x=range(4), y=words * 2)
    dataset = learn(source, "y")
    assert repr(dataset.schema.target.classes) == "(False, True)"
    assert dataset.targets.tolist() == [1, 0, 1, 0]
    as_text = learn(source, "y", ReadOptions(categorical="y"))
    assert set(as_text.schema.target.classes) == set(words)


@pytest.mark.parametrize("cell", [[1], b"a", {"a": 1}])
def test_a_target_must_hold_single_values(cell):
    with pytest.raises(InputError, match="not single values"):
        learn(read_table(pl.DataFrame({"x": [1, 2], "y": [cell] * 2})), "y")


def test_percentages_mixed_with_shares_are_refused():
    with pytest.raises(InputError, match=r"shares such as '0\.45'"):
        learned(["45%", "0.45", "50%", "0.2"])
    assert learned(["45%", "0", "50%", "20"]).values.numbers[:, 0].tolist() == [45, 0, 50, 20]


def test_full_width_letters_are_the_same_category():
    dataset = learned(["ab", "\uff21\uff42", "c", "ab"])
    assert dataset.schema.columns[0].categories == ("ab", "c")


def test_keys_match_across_case_unless_a_record_has_both():
    assert read_table([{"x": 1}, {"X ": 2}]).frame.to_dict(as_series=False) == {"x": [1, 2]}
    assert read_table([{"x": 1, "X": None}, {"X": 2}]).frame.columns == ["x", "X"]


def test_a_last_record_may_start_with_total():
    assert len(table(loss=["none", "part", "total"], x=[1, 2, 3], y=["a", "b", "a"])) == 3
    assert len(table(loss=["none", "part", "total"], x=[1, 2, 3], y=["a", "b", ""])) == 2


def test_a_quote_is_no_separator():
    assert read_table(b'sep="\nx,y\n1,a\n2,b\n').frame.columns == ["x", "y"]


@pytest.mark.parametrize("decimal", [None, ","])
def test_a_stored_number_is_not_respelled_by_a_decimal_comma(decimal):
    options, book = ReadOptions(decimal=decimal), io.BytesIO()
    columns = {"x": [1.234, 2.345], "z": ["1,5", "2,5"], "n": ["1.200", "7"], "y": ["a", "b"]}
    pl.DataFrame(columns).write_excel(book)
    source = read_table(book.getvalue(), options)
    dataset = learn(source, "y", options)
    assert dataset.values.numbers.tolist() == [[1.234, 1.5, 1200], [2.345, 2.5, 7]]
    assert_array_equal(match(source, dataset.schema).rows().values.numbers, dataset.values.numbers)

    records = read_table([{"x": 1.234, "y": "a"}, {"x": "2,5", "y": "b"}])
    assert learn(records, "y", options).values.numbers.tolist() == [[1.234], [2.5]]
