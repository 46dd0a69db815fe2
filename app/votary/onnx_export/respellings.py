"""Other spellings of known categories, such as `Basic ` for `basic`, as the reader finds them.

A table of the usual spellings serves most cells. The rest are read letter by letter, in a branch
that runs only if there are any. The columns share that branch, since it is slow to load.
"""

import unicodedata
from collections.abc import Iterator, Sequence
from itertools import chain
from math import isnan

import numpy as np

from votary.errors import quoted
from votary.onnx_export.alphabet import Alphabet
from votary.onnx_export.arithmetic import fail_where, if_any, index_in, marked_places
from votary.onnx_export.builder import Tensor, concatenate
from votary.onnx_export.spelling import Form, Letters, fail_if_joining, read_letters
from votary.schema import CategoricalColumn, Column
from votary.schema.columns.categorical import BOOLEANS, MAX_NAME
from votary.schema.spelling import MISSING_WORDS, as_decimal, fold_text, tidy, without_stop

# A number has endless spellings, such as +7 and 7.000, so no table can hold them.
_ODD_NUMBER = r"[\s\pZ]*(?:(?:\+\d+|-0\d+)(?:\.\d+)?|-0(?:\.0)?|-?\d+\.\d+0)[\s\pZ]*"


def gap_words(column: Column) -> list[str]:
    """Return the words that the file takes for a gap among a column's categories."""
    words = {*MISSING_WORDS, *column.missing}
    words |= {word.upper() for word in words}
    return sorted(word for word in words if isnan(column.read(word)[0]))


def usual_spellings(column: CategoricalColumn) -> Iterator[str]:
    """Yield what programs make of the categories: True for true, or 7 and 7.0 for 007."""
    yield from _number_spellings(column)
    for category in column.categories:
        yield from (category, category.lower(), category.upper(), category.capitalize())
        yield unicodedata.normalize("NFD", category)


def respellings(column: CategoricalColumn) -> dict[Form, dict[str, float]]:
    """Return the values of known words by their folded form, or as written if that matters."""
    words = [*column.vocabulary.exact, *gap_words(column)]
    words += [*map(without_stop, words), *(f"{word}." for word in words)]
    spellings: dict[str, dict[str, float]] = {}
    for word in map(tidy, words):
        value = column.read(word)[0]
        if not value < 0:
            spellings.setdefault(fold_text(word), {})[word] = value
    by_fold = {}
    as_written = {number: column.read(number)[0] for number in _number_spellings(column)}
    for folded, values in spellings.items():
        if len(set(values.values())) > 1:
            as_written |= values
        else:
            by_fold[folded] = next(iter(values.values()))
    return {"folded": by_fold, "tidy": as_written}


def find_respelled(
    columns: Sequence[CategoricalColumn], cells: Sequence[Tensor], values: Sequence[Tensor]
) -> list[Tensor]:
    """Return each column's values, with those of its unlisted cells that spell a known word."""
    known = list(map(respellings, columns))
    words = chain.from_iterable(table for tables in known for table in tables.values())
    alphabet = Alphabet.of(words, verbatim=False, worded=False)
    numbers = concatenate([part.new_axis(1) for part in values])
    is_unlisted = numbers < 0

    def read() -> list[Tensor]:
        rows, places = marked_places(is_unlisted)
        indices = concatenate([rows.new_axis(1), places.new_axis(1)])
        texts = concatenate([part.new_axis(1) for part in cells]).apply("GatherND", indices)
        builder = texts.builder
        distinct = builder.new_tensor(object)
        firsts, copies = (builder.new_tensor(np.int64) for _ in range(2))
        builder.node("Unique", [texts], [distinct, firsts, copies])
        letters = read_letters(distinct, firsts >= 0, alphabet)
        found = numbers.apply("GatherND", indices)
        for form in known[0]:
            tables = [of_column[form] for of_column in known]
            found = _look_up(letters, form, tables, copies, places, found)
        return [rows, places, found]

    rows, places, found = if_any(is_unlisted.astype(np.int64).sum(1) > 0, read)
    indices = concatenate([rows.new_axis(1), places.new_axis(1)])
    respelled = numbers.apply("ScatterND", indices, found)
    return [respelled.take(place) for place in range(len(columns))]


def refuse_unreadable(column: CategoricalColumn, cells: Tensor, values: Tensor) -> Tensor:
    """Return the values, or stop the run at a cell that seems new but that the reader may know."""
    is_new = values < 0
    subject = f"A new value in column {quoted(column.name)}"
    if any(_number_spellings(column)) and not column.holds_codes:
        fault = f"{subject} is a number with a spare sign or zero. Send it without."
        values += fail_where(is_new & _matches(cells, _ODD_NUMBER), fault)
    if column.verbatim:
        return values
    if 2 * max(map(len, column.categories), default=0) > MAX_NAME:
        fault = f"{subject} has {MAX_NAME:,} characters or more."
        values += fail_where(is_new & _matches(cells, f"(?s).{{{MAX_NAME},}}"), fault)
    if any(map(_has_marks, column.categories)):
        values += fail_if_joining(cells, is_new, column.name)
    return values


def _look_up(
    letters: Letters,
    form: Form,
    tables: list[dict[str, float]],
    copies: Tensor,
    places: Tensor,
    otherwise: Tensor,
) -> Tensor:
    """Return each cell's value in its column's table.

    `copies` says which of the texts in `letters` each cell has, and `places` which column.
    """
    numbers = {word: number for number, word in enumerate(dict.fromkeys(chain(*tables)))}
    if not numbers:
        return otherwise
    values = {
        numbers[word] * len(tables) + place: value
        for place, table in enumerate(tables)
        for word, value in table.items()
    }
    keys = copies.pick(letters.places_among(form, list(numbers))) * len(tables) + places
    entries = index_in(keys, np.array(list(values)), -1)
    return (entries >= 0).where(entries.pick(list(values.values())), otherwise)


def _number_spellings(column: CategoricalColumn) -> Iterator[str]:
    """Yield the plain spellings of the categories that are numbers."""
    # An imported model takes 0 and 1 for its booleans.
    takes_bits = column.open_ended and column.categories == BOOLEANS
    for number in map(as_decimal, ("0", "1") if takes_bits else column.categories):
        if number is not None:
            whole, _, fraction = f"{number:f}".partition(".")
            fraction = fraction.rstrip("0")
            yield f"{whole}.{fraction or 0}"
            if not fraction:
                yield whole


def _has_marks(word: str) -> bool:
    """Return whether a word has characters that Unicode may write in several parts."""
    return not unicodedata.is_normalized("NFD", word) or any(map(unicodedata.combining, word))


def _matches(cells: Tensor, pattern: str) -> Tensor:
    return cells.apply("RegexFullMatch", pattern=pattern)
