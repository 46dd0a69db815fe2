import gzip
import io
import json

import polars as pl
import pytest
import xlsxwriter

from votary.errors import TooLargeError
from votary.tables import ReadOptions, learn, read_table


def parquet(frame):
    file = io.BytesIO()
    frame.write_parquet(file)
    return file.getvalue()


@pytest.mark.parametrize("write", [pl.DataFrame.write_csv, pl.DataFrame.write_ndjson, parquet])
def test_rows_and_columns(write):
    def read(frame, **limits):
        content = write(frame)
        return read_table(content if isinstance(content, bytes) else content.encode(), **limits)

    tall = pl.DataFrame({"x": range(11), "y": 0})
    assert len(read(tall, max_rows=11)) == 11
    with pytest.raises(TooLargeError, match="10 rows"):
        read(tall, max_rows=10)
    with pytest.raises(TooLargeError, match="2,001 columns"):
        read(pl.DataFrame({f"x{index}": [1] for index in range(2001)}))


def test_inflated_size():
    with pytest.raises(TooLargeError, match="1,000 bytes once inflated"):
        read_table(gzip.compress(b"1,2\n" * 1000), max_bytes=1000)
    with pytest.raises(TooLargeError, match="200 times its size"):
        read_table(gzip.compress(b"1,2\n" * 2**18) * 200)


@pytest.mark.parametrize("texts", [["x" * 1000] * 1000, ["x" * 10**6]], ids=["repeated", "long"])
def test_the_inflated_size_of_parquet(texts):
    with pytest.raises(TooLargeError, match="once inflated"):
        read_table(parquet(pl.DataFrame({"text": texts})), max_bytes=100_000)


def test_parquet_is_refused_by_the_size_that_it_declares():
    with pytest.raises(TooLargeError, match="once inflated"):
        read_table(parquet(pl.DataFrame({"blob": [bytes(10**6)]})), max_bytes=100_000)


def test_blank_lines():
    with pytest.raises(TooLargeError, match="blank lines"):
        read_table(b"x,y\n1,2\n" + b"\n" * 20_000, max_rows=10)


def test_a_line_with_no_end():
    with pytest.raises(TooLargeError, match="A line is over"):
        read_table(b"x" * 5_000_000)


def test_sparse_tables_count_their_empty_cells():
    records = [{f"x{index}": 1} for index in range(1000)]
    with pytest.raises(TooLargeError, match="100,000 cells"):
        read_table(json.dumps(records).encode(), max_bytes=100_000)
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "near")
        sheet.write(1_000_000, 1_500, "far")
    with pytest.raises(TooLargeError, match="cells"):
        read_table(file.getvalue())


def test_classes_and_categories():
    table = read_table(pl.DataFrame({"x": range(10_001), "y": range(10_001)}))
    with pytest.raises(TooLargeError, match=r"10,001 classes.*`task='regression'`"):
        learn(table, "y", task="classification")
    with pytest.raises(TooLargeError, match="10,001 categories"):
        learn(table, "y", ReadOptions(categorical=("x",)), for_trees=True)
    assert learn(table, "y", ReadOptions(categorical=("x",))).schema.columns[0].levels == 10_001


def test_what_a_file_stores_once_counts_each_time_it_is_used():
    texts = pl.DataFrame({"x": ["x" * 10_000] * 200, "y": 0})
    book = io.BytesIO()
    texts.write_excel(book)
    lists = pl.select(x=pl.repeat(None, 2 * 10**6, dtype=pl.Int8).implode())
    for content in book.getvalue(), parquet(texts.cast({"x": pl.Categorical})), parquet(lists):
        with pytest.raises(TooLargeError, match="over the limit of 1,000,000"):
            read_table(content, max_bytes=10**6)
