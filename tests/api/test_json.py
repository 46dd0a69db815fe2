"""Long JSON is read and written in pieces, with the same result as in one."""

import gzip
import json

import numpy as np
import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from votary.api import json_reading, json_writing
from votary.errors import ParseError

TEXTS = st.text('a"\\,[]{}: é', max_size=6)
DOCUMENTS = st.recursive(
    st.none() | st.integers(-99, 99) | st.floats(allow_nan=False) | TEXTS,
    lambda inner: st.lists(inner, max_size=5) | st.dictionaries(TEXTS, inner, max_size=5),
    max_leaves=20,
)


def parse_in_pieces(text, size):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_reading, "PIECE_BYTES", size)
        patch.setattr(json_reading, "_MAX_DEPTH", 100)
        return json_reading.parse_json(text.encode(), max_rows=10)


@given(DOCUMENTS, st.integers(1, 30), st.sampled_from([None, 1]))
def test_pieces_parse_as_the_whole_does(document, size, indent):
    assert parse_in_pieces(f"\ufeff {json.dumps(document, indent=indent)}\n", size) == document


@settings(max_examples=300)
@given(DOCUMENTS, st.integers(1, 12), st.sampled_from(["", *',[]{}":\\1']), st.data())
def test_pieces_are_refused_when_the_whole_is(document, size, stray, data):
    text = json.dumps([document, {"a": document}], ensure_ascii=False)
    place, cut = data.draw(st.integers(0, len(text))), data.draw(st.integers(0, 2))
    text = text[:place] + stray + text[place + cut :]
    try:
        expected = json.loads(text)
    except ValueError:
        with pytest.raises(ParseError):
            parse_in_pieces(text, size)
    else:
        assert parse_in_pieces(text, size) == expected


@pytest.mark.parametrize("start", ["", "\ufeff"])
def test_long_integers_keep_every_digit(start):
    text = f"{start}[1234567890123456789, {2**64 + 1}, {-(2**63) - 1}, 0.12345678901234567890]"
    expected = [1234567890123456789, str(2**64 + 1), str(-(2**63) - 1), 0.12345678901234568]
    assert json_reading.parse_json(text.encode(), max_rows=10) == expected


def test_too_many_rows_are_refused_before_any_is_parsed(client, monkeypatch):
    monkeypatch.setattr(json_reading, "_parse_piece", None)
    rows = b"[1,2]," * 1_200_000
    for path in ("/predict", "/invocations", "/v2/models/moons/infer", "/impurity"):
        response = client.post(path, content=b'{"instances": [%s[1,2]]}' % rows)
        assert (response.status_code, "100,000 rows" in response.text) == (413, True)
    packed = gzip.compress(b"[%s[1,2]]" % rows)
    refused = client.post("/predict", content=packed)  # A file, so a child process parses it.
    assert (refused.status_code, "100,000 rows" in refused.text) == (413, True)


def test_brackets_in_a_text_are_not_rows():
    text = '\\"[{' * 1_200_000
    assert json_reading.parse_json(json.dumps([text]).encode(), max_rows=1) == [text]


def test_an_answer_in_pieces_has_the_same_bytes():
    numbers = np.random.default_rng(0).random((2500, 3))
    document = {
        "members": {"a": {"labels": ["é"] * 2001, "probabilities": numbers}, "b": {}},
        "outputs": [{"shape": (2500, 3), "data": numbers.ravel()}, {"data": []}],
    }
    whole = orjson.dumps(document, option=orjson.OPT_SERIALIZE_NUMPY)
    assert json_writing.to_json(document, rows=2500) == whole


def test_an_object_has_only_so_many_keys(client):
    response = client.post("/predict", json={"instances": [dict.fromkeys(range(150_000))]})
    assert (response.status_code, "100,000 keys" in response.text) == (413, True)
