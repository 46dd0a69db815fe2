"""The ids by which a prediction is found again. 7, "7" and "7.0" are the same id."""

import secrets
import time
from decimal import Decimal

from votary.errors import InputError, Notice, counted, quoted
from votary.support.text import without_zero_fraction

MAX_CHARACTERS = 200

_RANDOM_BYTES = 12
_EXACT_FLOAT_LIMIT = 2**53  # Past this, a float cannot tell neighbouring integers apart.
_RULE = f"An id is an integer, or text of 1 to {MAX_CHARACTERS} characters with no NUL."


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

    It starts with the time, so that a database adds it near the end of its index.
    """
    return f"{int(time.time()):x}-{secrets.token_hex(_RANDOM_BYTES)}"


def _is_storable(text: str) -> bool:
    """Return whether a text is free of NULs and lone surrogates, which databases refuse."""
    if text.isprintable():
        return True
    return not any(character == "\0" or "\ud800" <= character <= "\udfff" for character in text)
