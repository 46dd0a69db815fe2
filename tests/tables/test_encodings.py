"""Bytes to text. Most of these cases mislead a detector that is left to score freely."""

import gzip
import random
import tracemalloc

import pytest

import votary
from votary.errors import ParseError, UnsupportedFormatError
from votary.tables import ReadOptions, read_table
from votary.tables.formats.table_file import TableFile
from votary.tables.limits import Limits

ASSUMED = "The text is not UTF-8, so Windows-1252 was assumed."
BLOCK = 2**20
UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
WESTERN = ["a\n1", "a\n12", "ÉÉÉ0\né", "a\n£3\n°C\n€5\n£3\n1", "a,b\nx\0,1", "a,b\n\x1b,$%&"]
CUSTOMERS = "months,plan,spend,region\n3,plus,1\xa0,north\n".encode("cp1252")


def source(content):
    return TableFile(content, ReadOptions(), None, Limits(max_bytes=None), 1)


def text_of(content):
    with source(content).open_text() as text:
        return text.read().lstrip("\ufeff")


@pytest.mark.parametrize("encoding", [*UNICODE, "cp1252"])
@pytest.mark.parametrize("text", WESTERN)
def test_tiny_texts(text, encoding):
    text = text.replace("\0", "\0" + "x" * 20)  # Too many control bytes mean a binary file.
    assert text_of(text.encode(encoding)) == text


@pytest.mark.parametrize("encoding", UNICODE)
@pytest.mark.parametrize("text", ["😀,name\n1,2", "é😀,name\n1,2", "言,name\n東京,2"])
def test_other_scripts(text, encoding):
    assert text_of(text.encode(encoding)) == text


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("place", [BLOCK - 2, BLOCK - 1, BLOCK, 2 * BLOCK + 7])
def test_a_late_accent_decides(place, encoding, pack):
    text = "x" * place + "€é\n"
    assert text_of(pack(text.encode(encoding))) == text


def test_finding_a_late_accent_takes_little_memory(tmp_path):
    path = tmp_path / "long.csv"
    path.write_bytes(b"x" * 40 * BLOCK + b"\xe9")
    tracemalloc.start()
    try:
        assert source(path).encoding == "cp1252"
        assert tracemalloc.get_traced_memory()[1] < 8 * BLOCK
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("start", ["a\né", "a\n€\n", "\ufeffa\n"])
def test_a_stray_byte_in_utf_8_is_refused(start):
    with pytest.raises(ParseError, match="not valid utf-8"):
        read_table(start.encode() + b"\nplain text\n\x92\n")


@pytest.mark.parametrize("size", [200, 5000])
def test_binary_junk_is_refused(size):
    with pytest.raises(UnsupportedFormatError, match="The format is not"):
        read_table(random.Random(0).randbytes(size))


@pytest.mark.parametrize("text", ["a,b\né,1", '[{"a": "é"}]', '{"a": "é"}\n{"a": "e"}'])
def test_only_an_assumed_windows_1252_is_told(text):
    table = read_table(text.encode("cp1252"))
    [warning] = table.warnings
    assert warning.statement == ASSUMED
    assert warning in table.notes
    assert not read_table(text.encode("cp1252"), ReadOptions(encoding="cp1252")).warnings
    assert not read_table(text.encode()).warnings


@pytest.mark.parametrize(
    ("city", "encoding"), [("Москва", "cp1251"), ("Αθήνα", "cp1253"), ("서울특별시", "cp949")]
)
def test_another_script_is_refused_until_its_encoding_is_named(city, encoding):
    content = f"age,city\n30,{city}\n".encode(encoding)
    with pytest.raises(ParseError, match="Name its encoding"):
        read_table(content)
    assert read_table(content, ReadOptions(encoding=encoding)).frame["city"][0] == city


@pytest.mark.parametrize("cell", ["créée", "«\xa0Été…\xa0»", "££££", "12××××", "AÇÃO"])  # noqa: RUF001
def test_western_text_with_many_accents_is_read(cell):
    assert read_table(f"age,note\n30,{cell}\n".encode("cp1252")).frame["note"][0] == cell


def test_a_strict_request_is_answered_with_the_warning(client):
    answer = client.post(
        "/predict?model=churn&strict=true", content=CUSTOMERS, headers={"content-type": "text/csv"}
    )
    [warning] = answer.json()["warnings"]
    assert warning["message"].startswith(ASSUMED)
    assert warning["message"].endswith("name its own with the Content-Type's charset.")


def test_a_strict_batch_is_scored_with_the_warning(predict, tmp_path):
    (tmp_path / "in.csv").write_bytes(CUSTOMERS)
    result = predict(str(tmp_path / "in.csv"), "--strict")
    assert result.status == 0
    assert ASSUMED in result.err
    assert "--encoding" in result.err


def test_a_strict_call_is_answered_with_the_warning(models, tmp_path):
    (tmp_path / "in.csv").write_bytes(CUSTOMERS)
    prediction = votary.load("churn", models).predict(tmp_path / "in.csv", strict=True)
    assert [warning.statement for warning in prediction.warnings] == [ASSUMED]
