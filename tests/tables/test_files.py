"""A file gives the same result as its clean twin."""

import gzip
import io
import json
from datetime import date

import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from numpy.testing import assert_array_equal

from votary.errors import InputError, NotFoundError, ParseError, UnsupportedFormatError
from votary.tables import ReadOptions, inspect, learn, match, read_table

FRAME = pl.DataFrame(
    {
        "size": [1.5, 1200.25, None, 0.000123456789012, -7.0, 3.5],
        "city": ["Zürich", "Oslo", "Oslo", None, "Zürich", "Oslo"],
        "day": [date(2024, 1, day) for day in (1, 2, 13, 14, 15, 16)],
        "label": ["a", "b", "a", "b", "a", "b"],
    }
)
CSV = FRAME.write_csv()
LINES = CSV.splitlines()
RECORDS = json.loads(FRAME.write_json())
CLEAN = learn(read_table(FRAME), "label")


def workbook(**sheets):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "dd/mm/yyyy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for index, row in enumerate(rows):
                sheet.write_row(index, 0, row)
    return file.getvalue()


def parquet(frame):
    file = io.BytesIO()
    frame.write_parquet(file)
    return file.getvalue()


def joined(lines):
    return "\n".join(lines)


TWINS = {
    "csv": CSV,
    "tabs": FRAME.write_csv(separator="\t"),
    "pipes": FRAME.write_csv(separator="|"),
    "decimal comma": FRAME.write_csv(separator=";", decimal_comma=True),
    "quoted": FRAME.write_csv(quote_style="always"),
    "padded": CSV.replace(",", " , "),
    "padded quotes": FRAME.write_csv(quote_style="always").replace(",", " , "),
    "sep line": "sep=;\n" + FRAME.write_csv(separator=";"),
    "crlf": CSV.replace("\n", "\r\n"),
    "cr": CSV.replace("\n", "\r"),
    "bom": CSV.encode("utf-8-sig"),
    "utf-16": CSV.encode("utf-16"),
    "utf-16 without a bom": CSV.encode("utf-16-be"),
    "cp1252": CSV.encode("cp1252"),
    "decomposed": CSV.replace("ü", "u\u0308"),
    "gzip": gzip.compress(CSV.encode("utf-16")),
    "titles": "Sales report\nExported 1 May, 2024\n\n" + CSV,
    "padded titles": "Sales report,,,\nYear,2024,,\n,,,\n" + CSV,
    "blank rows": "\n\n" + CSV.replace("\n", "\n\n,,,\n"),
    "repeated header": joined([*LINES[:3], LINES[0], *LINES[3:]]),
    "trailing columns": CSV.replace("\n", ",,\n"),
    "trailing comma on the header": CSV.replace("\n", ",\n", 1),
    "trailing comma on the rows": joined([LINES[0], *(line + "," for line in LINES[1:])]),
    "pandas index": joined(
        f"{index - 1 if index else ''},{line}" for index, line in enumerate(LINES)
    ),
    "r row names": joined([LINES[0], *(f'"r{i}",{line}' for i, line in enumerate(LINES[1:]))]),
    "question marks": FRAME.write_csv(null_value="?"),
    "r gaps": FRAME.write_csv(null_value="NA"),
    "numpy gaps": FRAME.write_csv(null_value="nan"),
    "day first": FRAME.write_csv(date_format="%d/%m/%Y"),
    "month first": FRAME.write_csv(date_format="%m/%d/%y"),
    "thousands": CSV.replace("1200.25", '"$1,200.25"'),
    "full-width digits": CSV.replace("1200", "\uff11\uff12\uff10\uff10"),
    "pyarrow's parquet": pd.DataFrame(RECORDS).to_parquet(),
    "parquet": parquet(FRAME),
    "xlsx": workbook(notes=[["Read me"]], data=[["Report"], [], FRAME.columns, *FRAME.rows()]),
    "json": json.dumps(RECORDS, indent=1),
    "json with NaN": json.dumps(RECORDS).replace("null", "NaN"),
    "json in an envelope": json.dumps({"count": 6, "instances": RECORDS}),
    "json by column": pd.DataFrame(RECORDS).to_json(double_precision=15),
    "json split": pd.DataFrame(RECORDS).to_json(orient="split", double_precision=15),
    "json lines": FRAME.write_ndjson(),
    "records": FRAME.to_dicts(),
    "pandas": pd.DataFrame(RECORDS).astype({"day": "datetime64[ns]", "city": "category"}),
}


@pytest.mark.parametrize("name", TWINS)
def test_a_file_reads_as_its_clean_twin(name):
    source = TWINS[name].encode() if isinstance(TWINS[name], str) else TWINS[name]
    dataset = learn(read_table(source), "label")
    assert_array_equal(dataset.values.numbers, CLEAN.values.numbers)
    assert_array_equal(dataset.targets, CLEAN.targets)
    assert dataset.schema.example() == CLEAN.schema.example()
    matched = match(read_table(source, schema=dataset.schema), dataset.schema).rows()
    filled = slice(1, None, 2) if name == "blank rows" else slice(None)  # Those get answers too.
    assert_array_equal(matched.values.numbers[filled], CLEAN.values.numbers)
    assert len(matched.warnings) == (name in ("repeated header", "cp1252", "blank rows"))


def test_the_clean_table_reads_right():
    assert CLEAN.values.numbers[1].tolist() == [1200.25, 0, 19724]
    assert CLEAN.schema.columns[1].categories == ("Oslo", "Zürich")


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("1,a\n2,b\n3,a\n", ["column_1", "column_2"], 3),
        ("?,2,a\n1,3,b\n2,4,a\n3,5,b\n", ["column_1", "column_2", "column_3"], 4),
        ("lo,no\nhi,yes\nlo,no\nhi,no\nlo,yes\n", ["column_1", "column_2"], 5),
        ("heat,play\nhi,yes\nlo,no\nhi,no\nlo,yes\n", ["heat", "play"], 4),
        ("0,1,2\n5.5,2,1\n3.5,4,0\n", ["0", "1", "2"], 2),
        ("land,2019,2020\nPeru,5,6\nChad,7,8\n", ["land", "2019", "2020"], 2),
        ("a,a,a_2, b \n1,2,3,4\n", ["a", "a_3", "a_2", "b"], 1),
        ("[id],{x}\n1,2\n", ["[id]", "{x}"], 1),
        ("x^2,y\n1,2\n", ["x^2", "y"], 1),
        ("Report\nx,y\n1,2\n3,4\n", ["x", "y"], 2),
        ("x,y,z,w\n1,,,\n,2,,\n,,3,4\n", ["x", "y", "z", "w"], 3),
        ("x;y (m, net)\n1,5;2,5\n3,5;4,5\n", ["x", "y (m, net)"], 2),
        ("x\n1\n2\n", ["x"], 2),
        ("a,u\nb,v\n" * 4, ["column_1", "column_2"], 8),
        ("# by me, today, ok\n# x\nx,z,y\n1,2,a\n3,4,b\n", ["x", "z", "y"], 2),
        ("Name,Joe\nDate,today\n\nx,y\n" + "1,a\n3,b\n" * 3, ["x", "y"], 6),
        ("Survey, 2024\nsky,wind,y\n" + "a,k,u\nb,l,v\n" * 3, ["sky", "wind", "y"], 6),
        ("Report, final, v2\nx;z;y\n1,5;2,5;a\n3,1;4,2;b\n", ["x", "z", "y"], 2),
        ("x,y\nmm,kg\n1,2\n3,4\n5,6\n", ["x", "y"], 4),
        ("x,,,y\n1,2,3,a\n3,4,5,b\n", ["x", "column_2", "column_3", "y"], 2),
        ("1,5,10,y\n" + ".2,.3,.1,a\n.4,.5,.2,b\n" * 2, ["1", "5", "10", "y"], 4),
        ("0,1,2\n1,0,1\n0,1,0\n1,1,2\n", ["column_1", "column_2", "column_3"], 4),
        ("^a.*$,*\n1,2\n,\n3,4\n", ["^a.*$_", "*_"], 2),
    ],
)
def test_finding_the_header(text, names, rows):
    table = read_table(text.encode())
    assert (table.frame.columns, len(table)) == (names, rows)


def test_options_overrule_the_reader():
    options = ReadOptions(separator=" ", header=True, encoding="cp1250")
    table = read_table("7 8\n1  Łódź\n".encode("cp1250"), options)
    assert table.frame.to_dicts() == [{"7": "1", "8": "Łódź"}]
    book = workbook(first=[["a", "b"], [1, 2]], second=[["c", "d"], ["007", True]])
    assert read_table(book, ReadOptions(sheet="Second")).frame.rows() == [("007", "true")]
    with pytest.raises(InputError, match="sheets are 'first', 'second'"):
        read_table(book, ReadOptions(sheet="third"))


@pytest.mark.parametrize(
    "option", [{"separator": "ab"}, {"decimal": ";"}, {"encoding": "rot13"}, {"encoding": "idna"}]
)
def test_a_bad_option_is_named(option):
    with pytest.raises(InputError, match=f"`{next(iter(option))}="):
        ReadOptions(**option)


def test_quotes_inside_cells():
    table = read_table(b'n,part\n1,5" pipe\n2,"two\nlines, ""quoted"""\n3,"Big" Joe\n4,6" pipe\n')
    expected = ['5" pipe', 'two\nlines, "quoted"', '"Big" Joe', '6" pipe']
    assert table.frame["part"].to_list() == expected


def test_a_stray_nul_does_not_make_a_file_binary():
    assert read_table(CSV.replace("Oslo", "Os\0lo", 1).encode()).frame["city"][1] == "Os\0lo"


def test_a_total_and_a_footnote_are_not_rows():
    table = read_table(b"shop,x,y\na,1,2\nb,3,4\nTotal,4,6\n\nSource: tills\n")
    assert len(table) == 2
    assert "Skipped 2 footer rows: 'Total', 'Source: tills'." in table.notes


@pytest.mark.parametrize("line", ["5,6", "5,6,7,8", '5,"6,7,8'])
def test_training_refuses_a_ragged_line(line):
    with pytest.raises(InputError, match=r"Line 4 has . cells where 3 are expected"):
        inspect(read_table(f"x,y,z\n1,2,3\n2,3,4\n{line}\n3,4,5\n".encode()))


@pytest.mark.parametrize(
    ("content", "error", "cause"),
    [
        (b"", InputError, "empty"),
        (b"\xef\xbb\xbf\n \n", InputError, "empty"),
        (b"x,y\n", InputError, "no rows"),
        (b"[]", InputError, "no rows"),
        (b'[{"x": 1}, {"x"', ParseError, "JSON"),
        (b"[" * 100_000, ParseError, "JSON"),
        (b"[[1, 2], [3, 4]]", InputError, "no column names"),
        (gzip.compress(CSV.encode())[:-12], ParseError, "gzip"),
        (parquet(FRAME)[:-20], ParseError, "Parquet"),
        (TWINS["xlsx"][:-200], ParseError, "workbook"),
        (CSV.encode() + b"1,\xfc,,a\n", ParseError, "`encoding=`"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", UnsupportedFormatError, "not CSV"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", UnsupportedFormatError, "Save it as xlsx"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_names_the_cause(content, error, cause):
    with pytest.raises(error, match=cause):
        read_table(content)


def test_paths(tmp_path):
    path = tmp_path / "sales [2024].txt"
    path.write_bytes(parquet(FRAME))
    assert read_table(path).frame.equals(FRAME)
    with pytest.raises(NotFoundError, match=r"absent\.csv"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="Cannot read"):
        read_table(tmp_path)
