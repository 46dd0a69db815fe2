"""Parsing a body's JSON without filling the memory or holding up other requests.

A parser keeps the GIL until it ends, and so stalls the event loop from any thread. A long
document is therefore measured by a kernel first, and then parsed a piece at a time.
"""

import json
import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from votary.errors import ParseError, TooLargeError, quoted
from votary.support.arrays import kernel
from votary.support.long_integers import may_have_long_integers, parse_integer

PIECE_BYTES = 2**20  # Parsed in some hundredths of a second, whatever it holds.
# Arrays and objects, besides one a row. Each takes a hundred bytes once parsed, from two or three.
MAX_NESTED = 1_000_000
MAX_KEYS = 100_000  # Of one object.
_MAX_DEPTH = 8  # Of containers longer than a piece. Each level is scanned again.

_SPACE = re.compile(rb"[ \t\r\n]*")
_KEY = re.compile(rb'[ \t\r\n]*("(?:[^"\\]++|\\.)*+")[ \t\r\n]*:')
_QUOTE = ord('"')
_BACKSLASH = ord("\\")
_COMMA = ord(",")
_OPEN_ARRAY = ord("[")
_CLOSE_ARRAY = ord("]")
_OPEN_OBJECT = ord("{")
_CLOSE_OBJECT = ord("}")
_NO_CUTS = 2**62  # A size of piece that no document reaches.
_TOO_DEEP = "The body's JSON is nested too deeply."


def parse_json(content: bytes, max_rows: int) -> Any:
    """Parse a JSON document.

    Bare NaN, Infinity and overflowing numbers come through as floats, so that whoever reads the
    value can refuse it by row and column.
    """
    if len(content) <= PIECE_BYTES:
        return _parse_piece(content, 0)
    check_containers(content, max_rows)
    start = len(BOM_UTF8) if content.startswith(BOM_UTF8) else 0
    return _parse_value(content, start, len(content), _MAX_DEPTH)


def check_containers(content: bytes, max_rows: int) -> None:
    """Refuse a document with so many arrays and objects that parsing it would fill the memory."""
    if len(content) <= PIECE_BYTES:
        return
    count, _ = _scan(np.frombuffer(content, np.uint8), _NO_CUTS)
    if count > max_rows + MAX_NESTED:
        raise TooLargeError(
            f"The body has {count:,} arrays and objects; the limit is {max_rows:,} rows, and "
            f"{MAX_NESTED:,} others. Split it, or give the file to the `votary` command."
        )


def _parse_value(content: bytes, start: int, end: int, depth_left: int) -> Any:
    """Parse the value between two places, in pieces if it is a long array or object."""
    start = _skip_space(content, start, end)
    opener = content[start : start + 1]
    if end - start <= PIECE_BYTES or opener not in (b"[", b"{"):
        return _parse_piece(content[start:end], start)
    if not depth_left:
        raise ParseError(_TOO_DEEP)
    if opener == b"[":
        return _parse_array(content, start, end, depth_left - 1)
    return _parse_object(content, start, end, depth_left - 1)


def _parse_array(content: bytes, start: int, end: int, depth_left: int) -> list[Any]:
    items = []
    for first, last in _spans(content, start, end, closer=b"]"):
        if last - first <= PIECE_BYTES:
            items.extend(_parse_piece(b"[" + content[first:last] + b"]", first - 1))
        else:
            items.append(_parse_value(content, first, last, depth_left))
    return items


def _parse_object(content: bytes, start: int, end: int, depth_left: int) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    for first, last in _spans(content, start, end, closer=b"}"):
        if last - first <= PIECE_BYTES:
            entries.update(_parse_piece(b"{" + content[first:last] + b"}", first - 1))
        else:
            key = _KEY.match(content, first, last)
            if not key:
                raise _invalid("a key is missing", first)
            value = _parse_value(content, key.end(), last, depth_left)
            entries[_parse_piece(key[1], first)] = value
        if len(entries) > MAX_KEYS:
            raise TooLargeError(f"The body has an object of over {MAX_KEYS:,} keys, the limit.")
    return entries


def _spans(content: bytes, start: int, end: int, closer: bytes) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each run of an array's or object's entries.

    A run is either at most a piece long, or a single entry.
    """
    _, offsets = _scan(np.frombuffer(content, np.uint8)[start:end], PIECE_BYTES)
    cuts = [start + offset for offset in offsets]
    is_closed = content.startswith(closer, cuts[-1], end)
    if not is_closed or _skip_space(content, cuts[-1] + 1, end) < end:
        raise _invalid("a bracket is unmatched, or data follows the last one", cuts[-1])
    has_commas = len(cuts) > 2
    for cut, next_cut in pairwise(cuts):
        first = _skip_space(content, cut + 1, next_cut)
        if first == next_cut and has_commas:
            raise _invalid("a value is missing", next_cut)
        yield first, next_cut


@kernel
def _scan(text: NDArray[np.uint8], piece_bytes: int) -> tuple[int, list[int]]:
    """Count the arrays and objects, and find where to cut the first.

    The cuts are its two brackets and some of its own commas. Between two cuts there is either
    at most a piece, or a single entry.
    """
    containers = 0
    depth = 0
    entry_end = 0  # The comma or bracket after the latest entry of the first container.
    cuts = [0]
    in_string = False
    is_escaped = False
    is_closed = False
    for place in range(len(text)):
        byte = text[place]
        if in_string:
            in_string = is_escaped or byte != _QUOTE
            is_escaped = byte == _BACKSLASH and not is_escaped
        elif byte == _QUOTE:
            in_string = True
        elif byte in (_OPEN_ARRAY, _OPEN_OBJECT):
            containers += 1
            depth += 1
        elif byte in (_CLOSE_ARRAY, _CLOSE_OBJECT, _COMMA):
            is_bracket = byte != _COMMA
            if depth == 1 and not is_closed:
                if place - cuts[-1] > piece_bytes and entry_end > cuts[-1]:
                    cuts.append(entry_end)
                entry_end = place
                is_closed = is_bracket
            if is_bracket:
                depth -= 1
    cuts.append(entry_end if is_closed else len(text))
    return containers, cuts


def _parse_piece(piece: bytes, offset: int) -> Any:
    """Parse some JSON that lies at an offset in the body."""
    if not may_have_long_integers(piece):
        try:
            return orjson.loads(piece)
        except orjson.JSONDecodeError:
            pass
    # The standard parser is slower, but takes NaN and huge numbers, and tells faults apart.
    if not offset:
        piece = piece.removeprefix(BOM_UTF8)
    try:
        text = piece.decode()
        document = json.loads(text, parse_int=parse_integer)
        json.dumps(document, ensure_ascii=False).encode()  # This fails on a lone surrogate.
    except UnicodeDecodeError as error:
        raise ParseError(
            f"The body is not valid UTF-8, at byte {offset + error.start:,}."
        ) from None
    except UnicodeEncodeError as error:
        surrogate = quoted(error.object[error.start])
        raise ParseError(
            f"The body has a lone surrogate, {surrogate}, which is not text."
        ) from None
    except RecursionError:
        raise ParseError(_TOO_DEEP) from None
    except json.JSONDecodeError as error:
        if offset:
            bytes_before = len(text[: error.pos].encode())
            raise _invalid(error.msg, offset + bytes_before) from None
        advice = "" if text.lstrip()[:1] in "{[" else " Send a table as Content-Type: text/csv."
        raise ParseError(f"The body is not valid JSON: {error}.{advice}") from None
    return document


def _skip_space(content: bytes, start: int, end: int) -> int:
    space = _SPACE.match(content, start, end)
    return space.end() if space else start


def _invalid(reason: str, place: int) -> ParseError:
    return ParseError(f"The body is not valid JSON: {reason}, at byte {place:,}.")
