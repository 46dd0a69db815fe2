"""Workbooks, archives and ARFF, and the small files that would fill memory."""

import io
import random
import zipfile
from contextlib import suppress
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.tables.made_up import as_csv, codes, scored, trained, values_of, xls, xlsx
from votary.errors import InputError, ParseError, TooLargeError, UnsupportedFormatError
from votary.tables import read_chunks, read_table

ROWS = [["x", "y"], [0.5, "a"], [1.5, "b"], [2.5, "a"]]
CSV = as_csv(x=[0.5, 1.5, 2.5], y="aba")
DATASET = trained(CSV)
DICTIONARY = [["Field", "Meaning"], ["x", "a measure"], ["y", "the outcome"]]
ARFF = b"% A remark\n@RELATION t\n\n@ATTRIBUTE x REAL\n@ATTRIBUTE y {a, b}\n@DATA\n"
ARFF += b"0.5,a\n1.5, b\n%\n2.5,a\n"


def zipped(method=zipfile.ZIP_DEFLATED, **files):
    with zipfile.ZipFile(file := io.BytesIO(), "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def xls_of(rows):
    return xls({(2 + r, 1 + c): cell for r, row in enumerate(rows) for c, cell in enumerate(row)})


FILES = {
    "zip": zipped(**{"d/": "", "d/t.csv": CSV, "__MACOSX/d/._t.csv": "x", "README.txt": "Hello"}),
    "zipped xlsx": zipped(book=xlsx(data=ROWS)),
    "xls": xls_of(ROWS),
    "arff": ARFF,
    "dictionary first": xlsx(about=[["Read me"]], fields=DICTIONARY, data=ROWS),
}


@pytest.mark.parametrize("content", FILES.values(), ids=FILES)
def test_a_container_reads_as_the_table_in_it(content):
    assert trained(content).schema == DATASET.schema
    assert values_of("x", DATASET, scored(content, DATASET).rows()) == [0.5, 1.5, 2.5]


@pytest.mark.parametrize("name", ["zip", "xls", "arff"])
def test_damage_never_gives_a_traceback(name):
    chance, read = random.Random(name), 0
    for _ in range(60):
        content = bytearray(FILES[name])
        content[chance.choice([at for at, byte in enumerate(content) if 0 < byte < 255])] ^= (
            1 << chance.randrange(8)
        )
        with suppress(InputError):
            read += bool(len(read_table(bytes(content))))
    assert 0 < read < 60


def test_the_sheet_must_be_the_only_one_that_fits():
    with pytest.raises(InputError, match="`sheet='old'` or `sheet='new'`"):
        trained(xlsx(fields=DICTIONARY, old=ROWS, new=ROWS))
    assert len(trained(xlsx(old=ROWS[:3], new=ROWS)).targets) == 2
    assert codes(scored(FILES["dictionary first"], DATASET).warnings) == ["assumed_sheet"]


@pytest.mark.parametrize(
    "content",
    [xlsx(s=[*ROWS, ["#DIV/0!", "b"]]), xls_of([*ROWS, [None, "b"]])],
    ids=["xlsx", "xls"],
)
def test_a_failed_formula_is_as_in_csv(content):
    [fault] = scored(content, DATASET).faults
    assert (fault.row, "'#DIV/0!' is not a number" in fault.message) == (3, True)
    assert np.isnan(values_of("x", trained(content))[3])


def test_arff_declares_categories_and_quotes_them():
    header = "@relation r\n@attribute 'a b' {1,2}\n@attribute y {no,'not sure, yet'}\n@data\n"
    schema = trained(f"{header}1,no\n2,'not sure, yet'\n?,no\n2,?\n1,no\n".encode()).schema
    assert (schema.columns[0].name, schema.columns[0].categories) == ("a b", ("1", "2"))
    assert schema.target.classes == ("no", "not sure, yet")


@pytest.mark.parametrize(
    ("content", "error", "cause"),
    [
        (zipped(a=CSV, b=CSV), UnsupportedFormatError, "It holds 'a', 'b'"),
        (zipped(zipfile.ZIP_BZIP2, a=CSV), UnsupportedFormatError, "Deflate"),
        (zipped(a=zipped(b=CSV)), UnsupportedFormatError, "another archive"),
        (ARFF + b"3.5\n", ParseError, "ARFF.*too few"),
        (ARFF + b"3.5,a,9\n", ParseError, "ARFF.*too many"),
        (ARFF + b"3.5,c\n", ParseError, "ARFF.*'c' is not a declared category"),
        (ARFF + b"many,a\n", ParseError, "ARFF.*'many' is not a number"),
        (ARFF + b"{0 1, 1 a}\n", ParseError, "ARFF.*is sparse"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_the_cause(content, error, cause):
    with pytest.raises(error, match=cause):
        read_table(content)


def parquet(cells, **options):
    pq.write_table(pa.table({"x": cells}), file := io.BytesIO(), compression="zstd", **options)
    return file.getvalue()


def repeated(cell, kind=None):
    return pa.DictionaryArray.from_arrays(np.zeros(50_000, np.int32), pa.array([cell], kind))


LONG = "a" * 100_000  # Five gigabytes, in that many rows.
BOMBS = {
    "categories": lambda: parquet(repeated(LONG)),
    "text": lambda: parquet(repeated(LONG), store_schema=False),
    "struct": lambda: parquet(pa.StructArray.from_arrays([repeated(LONG)], ["a"])),
    "list": lambda: parquet(pa.ListArray.from_arrays([0, 50_000], repeated(LONG.encode()))),
    "fixed width": lambda: parquet(
        repeated(LONG[:20_000].encode(), pa.binary(20_000)).slice(0, 4000)
    ),
    "zip": lambda: zipped(t=b"1,2\n" * 17_000_000),
    "far cell in xls": lambda: xls({(0, 0): 1, (65_535, 255): 2}),
    "shared text in xls": lambda: xls({(row, 0): LONG[:8000] for row in range(10_000)}),
    "far cell in xlsx": lambda: xlsx(s=[[1], *[[]] * 30_000, [*[None] * 999, 2]]),
    "farther cell in xlsx": lambda: xlsx(s=[[1], *[[]] * 300_000, [*[None] * 999, 2]]),
    "sparse json": lambda: (
        b"[{%s}%s]" % (b",".join(b'"%d":1' % n for n in range(2000)), b",{}" * 40_000)
    ),
}


@pytest.mark.parametrize("make", BOMBS.values(), ids=BOMBS)
def test_a_small_file_cannot_fill_memory(make, tmp_path):
    (path := tmp_path / "small").write_bytes(make())
    assert path.stat().st_size < 300_000
    with pytest.raises(TooLargeError):
        read_table(path)
    with pytest.raises(TooLargeError):
        next(read_chunks(path, schema=DATASET.schema))


@pytest.mark.parametrize("name", ["zip", "xls", "dictionary first"])
def test_a_container_may_be_posted(name, client):
    answer = client.post("/impurity/features?target=y", content=FILES[name]).json()
    assert (answer["n"], answer["features"][0]["name"]) == (3, "x")


def test_arff_may_be_in_any_script():
    header = "@relation r\n@attribute größe {Zürich,東京}\n@attribute y {a,b}\n@data\n"
    [column] = trained((header + "Zürich,a\n東京,b\n" * 3).encode()).schema.columns
    assert (column.name, column.categories) == ("größe", ("Zürich", "東京"))


PREFIXED = {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}


@pytest.mark.parametrize("in_a_list", [False, True])
def test_texts_that_share_their_starts_count_in_full(in_a_list):
    texts = pa.array([LONG[:20_000]] * 1000)
    cells = pa.ListArray.from_arrays([0, 1000], texts) if in_a_list else texts
    with pytest.raises(TooLargeError):
        read_table(parquet(cells, **PREFIXED), max_bytes=10**7, max_rows=1000)


def test_ordinary_texts_may_share_their_starts():
    texts = [f"customer {number}" for number in range(50_000)]
    table = read_table(parquet(texts, **PREFIXED), max_bytes=10**7, max_rows=50_000)
    assert table.frame["x"].to_list() == texts


def test_arff_may_hold_strings():
    header = "@relation r\n@attribute 'a note' STRING\n@attribute y {a,'b, c'}\n@data\n"
    rows = "'it\\'s 5%, or\\nless', a\n% A remark\n?,'b, c'\n\n\"né\",a\nplain , a\n"
    table = read_table((header + rows).encode())
    assert table.frame["a note"].to_list() == ["it's 5%, or\nless", None, "né", "plain"]
    assert table.frame["y"].to_list() == ["a", "b, c", "a", "a"]
    assert table.declared == {"y": "categorical"}


def test_a_long_category_in_arff_costs_only_the_cells_that_hold_it():
    header = f"@relation r\n@attribute x {{a,{LONG}}}\n@data\n"
    frame = read_table(header.encode() + b"a\n" * 50_000).frame
    assert (frame.height, frame.estimated_size() < 10**6) == (50_000, True)


def test_arff_may_hold_dates_and_tabs():
    header = '@relation r\n@attribute at date "dd/MM/yyyy HH:mm"\n@attribute n integer\n@data\n'
    frame = read_table((header + '"02/01/2024 13:05"\t1\n?\t2\n').encode()).frame
    assert frame.rows() == [(datetime(2024, 1, 2, 13, 5), 1), (None, 2)]


def test_a_file_that_stops_its_parser_is_refused_and_the_next_is_read(client):
    refused = client.post("/impurity/features?target=y", content=BOMBS["farther cell in xlsx"]())
    assert (refused.status_code, "more memory than the limit" in refused.text) == (413, True)
    assert client.post("/impurity/features?target=y", content=FILES["xls"]).json()["n"] == 3


def test_a_relative_path_is_read_from_the_present_folder(tmp_path, monkeypatch):
    read_table(FILES["xls"])  # The child process starts in another folder.
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.xls").write_bytes(FILES["xls"])
    assert len(read_table("t.xls")) == 3
