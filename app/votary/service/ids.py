"""The ids by which a prediction is found again. 7, "7" and "7.0" are the same id."""

import secrets
import time
from decimal import Decimal

from votary.errors import InputError, Notice, counted, quoted
from votary.support.text import without_zero_fraction

MAX_CHARACTERS = 200

_RANDOM_BYTES = 12
_IDS_AT_ONCE = 64
_TICKS_A_SECOND = 16  # Ids of one tick come in any order, which costs an index more.
_EXACT_FLOAT_LIMIT = 2**53  # Past this, a float cannot tell neighbouring integers apart.
_RULE = f"An id is an integer, or text of 1 to {MAX_CHARACTERS} characters with no NUL."

_spare_ids: list[str] = []  # Threads share them, and `pop` gives each to only one.


def as_id(value: object, row: int | None = None) -> str:
    """Return the text under which an id is stored, or refuse a value that cannot be an id."""
    if type(value) is float and value.is_integer() and abs(value) < _EXACT_FLOAT_LIMIT:
        value = int(value)  # A data frame or a tensor may hold integers as floats.
    if type(value) in (int, str, Decimal):
        text = str(value)
        if "." in text:  # A data frame with a gap among its ids writes them all as floats.
            text = without_zero_fraction(text)
        if 0 < len(text) <= MAX_CHARACTERS and _is_storable(text):
            return text
    fault = "The id is missing." if value is None else f"{quoted(value)} cannot be an id."
    raise InputError.from_notices([Notice(row, None, f"{fault} {_RULE}", "bad_id")])


def read_ids(given: object, count: int, noun: str) -> list[str]:
    """Read a list that must hold one id for each of `count` things, which `noun` names."""
    if type(given) is not list:
        raise InputError(f"'ids' must be a list, with an id for each {noun}.")
    if len(given) != count:
        raise InputError(f"The body has {counted(len(given), 'id')} for {counted(count, noun)}.")
    return [as_id(value, row) for row, value in enumerate(given)]


def made_up_id() -> str:
    """Return an id that no one can guess.

    It starts with about the time, so that a database adds it near the end of its index.
    """
    while True:
        try:
            return _spare_ids.pop()
        except IndexError:
            _spare_ids.extend(_new_ids())


def _new_ids() -> list[str]:
    """Make many ids at once, since asking the system for random bytes gives up the GIL."""
    start = f"{int(time.time() * _TICKS_A_SECOND):x}-"
    random_bytes = secrets.token_bytes(_IDS_AT_ONCE * _RANDOM_BYTES)
    return [start + part for part in random_bytes.hex(" ", _RANDOM_BYTES).split()]


def _is_storable(text: str) -> bool:
    """Return whether a text is free of NULs and lone surrogates, which databases refuse."""
    if text.isprintable():
        return True
    return not any(character == "\0" or "\ud800" <= character <= "\udfff" for character in text)
