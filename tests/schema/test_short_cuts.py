"""A short cut gives the values that the row reader would, or else gives up."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from votary.api.json_reading import parse_json
from votary.schema import CategoricalColumn, NumericColumn, Schema, Target, TextColumn
from votary.schema.arrays import read_plain_array

TARGET = Target("y", "regression")
NUMBERS = (NumericColumn(name="a", low=0, high=2), NumericColumn(name="größe"))
COLOUR = CategoricalColumn(name="c", categories=("1", "blue", "rød"), typical=0)
NUMERIC, MIXED = Schema(NUMBERS, TARGET), Schema((*NUMBERS, COLOUR), TARGET)

ODD_CELLS = ["true", '"1"', "1", '"blue"', '"Blue"', '""', "[]", "NaN", "1e999", "01", "1.", "+1"]
ODD_CELLS += ["-10", "-10.000000000000002", "12", "13", "-0", "1e39", "9" * 25, '"\\ud800"', "null"]
numbers = st.one_of(
    st.floats(-10, 12).map(repr),
    st.from_regex(r"-?[0-9](\.[0-9]{1,30})?([eE]-[0-9]{1,3})?", fullmatch=True),
    st.just("null"),
)
colours = st.sampled_from(['"1"', '"blue"', '"rød"', '"r\\u00f8d"', "null"])


@st.composite
def rows(draw):
    """The text of a row, which is now and then unusual in one way."""
    cells = [draw(numbers), draw(numbers | st.integers().map(str)), draw(colours)]
    pairs = list(zip(['"a"', '"größe"', '"c"'], cells, strict=True))
    if not draw(st.integers(0, 3)):
        place, odd = draw(st.integers(0, 3)), draw(st.sampled_from(ODD_CELLS))
        key = draw(st.sampled_from(['"a"', '"größe"', '"c"', '"A"', '"y"', '"cell_0"']))
        pairs[place : place + 1] = [(key, odd)] * draw(st.integers(0, 1))
    if draw(st.booleans()):
        return f"[{','.join(cell for _, cell in pairs)}]"
    return f"{{{', '.join(map(': '.join, draw(st.permutations(pairs))))}}}"


@settings(max_examples=400)
@given(st.lists(rows(), min_size=1, max_size=2))
def test_plain_json_gives_the_readers_values(texts):
    content = f'{{"instances": [{", ".join(texts)}]}}'.encode()
    if quick := MIXED.plain_json.read(content):
        read = MIXED.read_rows(parse_json(content, 10)["instances"])
        np.testing.assert_array_equal(quick.values.numbers, read.values.numbers)
        assert not read.warnings


def test_plain_json_takes_objects_arrays_gaps_and_ids():
    body = {"instances": [{"c": "rød", "a": 1, "größe": None}, [0.5, 2, None]], "ids": [7, "b"]}
    read = MIXED.plain_json.read(json.dumps(body).encode())
    np.testing.assert_array_equal(read.values.numbers, [[1, np.nan, 2], [0.5, 2, np.nan]])
    assert read.values.numbers.flags.writeable
    assert read.ids == [7, "b"]


@pytest.mark.parametrize(
    "content",
    [
        b'{"instances": []}',
        b'{"instances": [[1, 1]], "combiner": "mean"}',
        b'{"instances": [[1, 1]], "ids": [1.5]}',
        b'{"instances": [[1, 1]]} x',
        b'{"instances": [[1, true]]}',
        b'{"instances": [{"a": 1, "\xff": 1}]}',
        b'{"instances": ' + b"[" * 100_000,
    ],
)
def test_plain_json_leaves_faults_to_the_reader(content):
    assert NUMERIC.plain_json.read(content) is None


def test_plain_json_copes_with_any_column():
    note = TextColumn(name="note", typical=0, example="")
    schema = Schema((NumericColumn(name='size "\\"\n'), note), TARGET)
    assert schema.plain_json.read(b'{"instances": [[1, "words"]]}') is None
    assert schema.plain_json.read(b'{"instances": [[1, null]]}').values.numbers[0, 0] == 1


@pytest.mark.parametrize("dtype", ["f8", "f4", ">f8", "i8", "u1"])
def test_a_plain_array_gives_the_readers_values(dtype):
    array = np.asfortranarray(np.random.default_rng(0).uniform(0, 12, (50, 2))).astype(dtype)
    numbers = read_plain_array(NUMERIC, array).values.numbers
    np.testing.assert_array_equal(numbers, NUMERIC.read_rows(array.tolist()).values.numbers)
    assert numbers.flags.c_contiguous


@pytest.mark.parametrize(
    "array",
    [
        np.array([[12.1, 0]]),
        np.array([[0, np.inf]]),
        np.array([[True, False]]),
        np.ma.masked_equal([[1, 2]], 2),
        np.zeros((0, 2)),
        np.zeros((1, 3)),
        np.zeros(2),
    ],
)
def test_other_arrays_are_left_to_the_reader(array):
    assert read_plain_array(NUMERIC, array) is None


def test_a_number_is_never_taken_for_a_categorys_index():
    assert read_plain_array(MIXED, np.ones((1, 3))) is None
    assert MIXED.plain_json.read(b'{"instances": [[1, 1, 1]]}') is None
