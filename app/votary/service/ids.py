"""The ids by which a prediction is found again. 7 and "7" are the same id."""

import itertools
import secrets
import time
from collections.abc import Iterator, Mapping
from typing import Any

from votary.errors import InputError, Notice, counted, listed, quoted
from votary.schema.spelling import Vocabulary

MAX_CHARACTERS = 200
_WANTED = f"An id is an integer, or text of 1 to {MAX_CHARACTERS} characters with no NUL."


def as_id(value: object, row: int | None = None) -> str:
    if type(value) is float and value.is_integer() and abs(value) < 2**53:
        value = int(value)  # A data frame or a tensor may hold integers so.
    text = str(value) if type(value) in (int, str) else ""
    if 0 < len(text) <= MAX_CHARACTERS and (text.isprintable() or _is_storable(text)):
        return text
    shown = "The id is missing." if value is None else f"{quoted(value)} cannot be an id."
    raise InputError.from_notices([Notice(row, None, f"{shown} {_WANTED}", "bad_id")])


def read_ids(given: object, count: int, noun: str) -> list[str]:
    """One id for each of `count` things."""
    if type(given) is not list:
        raise InputError(f"'ids' must be a list, with an id for each {noun}.")
    if len(given) != count:
        raise InputError(f"The body has {counted(len(given), 'id')} for {counted(count, noun)}.")
    return [as_id(value, row) for row, value in enumerate(given)]


def ids_in(rows: Iterator[Mapping[str, Any]], column: str) -> Iterator[object]:
    """Each row's cell of a column, however the name is spelled."""
    for index, row in enumerate(rows):
        if column in row:
            yield row[column]
        elif (place := Vocabulary(names := list(row)).find(column)) is not None:
            yield row[names[place]]
        else:
            message = f"The column of ids is absent. The row has {listed(names, 10)}."
            raise InputError.from_notices([Notice(index, column, message, "absent_column")])


def made_up_ids() -> Iterator[str]:
    """Unique among processes, and rising, so that a database adds them at the end of its index."""
    prefix = f"{int(time.time()):x}{secrets.token_hex(6)}"
    return map(f"{prefix}-%08x".__mod__, itertools.count())  # No generator: threads share it.


def _is_storable(text: str) -> bool:
    return not any(character == "\0" or "\ud800" <= character <= "\udfff" for character in text)
