"""Keeps the digits of JSON's integers beyond 64 bits, which orjson would round to floats.

Such an integer is a code or an id, so it is read as its text.
"""

import re

_DIGITS_TO_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_LONG_RUN = b"0" * 19
_EXACT = range(-(2**63), 2**64)
_MAX_EXACT_CHARACTERS = 20
_TEXT_OR_LONG = re.compile(r'"(?:[^"\\]++|\\.)*+"?|(?<![\w.+-])(-?[1-9][0-9]{18,}+)(?![\w.])')


def may_have_long_integers(content: bytes) -> bool:
    """Return whether a document has so many digits in a row, which is quick to tell."""
    return _LONG_RUN in content.translate(_DIGITS_TO_ZEROS)


def parse_integer(digits: str) -> int | str:
    """Return an integer that fits in 64 bits, and the text of any other."""
    if len(digits) <= _MAX_EXACT_CHARACTERS and int(digits) in _EXACT:
        return int(digits)
    return digits


def quote_long_integers(text: str) -> str:
    """Return a document in which each integer beyond 64 bits is a string."""
    if not may_have_long_integers(text.encode(errors="replace")):
        return text
    return _TEXT_OR_LONG.sub(_quoted, text)


def _quoted(match: re.Match[str]) -> str:
    is_long = match[1] and isinstance(parse_integer(match[1]), str)
    return f'"{match[1]}"' if is_long else match[0]
