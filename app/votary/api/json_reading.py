"""Parsing a body's JSON without filling the memory or holding up other requests.

A parser keeps the GIL until it ends, and so stalls the event loop from any thread. A long
document is therefore measured by a kernel first, and then parsed a piece at a time.
"""

import json
import re
from codecs import BOM_UTF8
from itertools import pairwise
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from votary.errors import ParseError, TooLargeError, quoted
from votary.support.arrays import kernel

PIECE_BYTES = 2**20  # Parsed in some hundredths of a second, whatever it holds.
# Arrays and objects, besides one a row. Each takes a hundred bytes once parsed, from two or three.
MAX_NESTED = 1_000_000
MAX_KEYS = 100_000  # Of one object.
_MAX_DEPTH = 8  # Of containers longer than a piece. Each level is scanned again.

_SPACE = re.compile(rb"[ \t\r\n]*")
_KEY = re.compile(rb'[ \t\r\n]*("(?:[^"\\]++|\\.)*+")[ \t\r\n]*:')
_QUOTE, _BACKSLASH, _COMMA, _OPEN_ARRAY, _CLOSE_ARRAY, _OPEN_OBJECT, _CLOSE_OBJECT = b'"\\,[]{}'
_NO_CUTS = 2**62
_TOO_DEEP = "The body's JSON is nested too deeply."


def parse_json(content: bytes, max_rows: int) -> Any:
    """Bare NaN, Infinity and overflowing numbers come through as floats, so that whoever reads
    the value can refuse it by row and column.
    """
    if len(content) <= PIECE_BYTES:
        return _parse_piece(content, 0)
    check_containers(content, max_rows)
    start = len(BOM_UTF8) if content.startswith(BOM_UTF8) else 0
    return _parse_value(content, start, len(content), _MAX_DEPTH)


def check_containers(content: bytes, max_rows: int) -> None:
    if len(content) > PIECE_BYTES:
        count, _ = _scan(np.frombuffer(content, np.uint8), _NO_CUTS)
        if count > max_rows + MAX_NESTED:
            raise TooLargeError(
                f"The body has {count:,} arrays and objects; the limit is {max_rows:,} rows, and "
                f"{MAX_NESTED:,} others. Split it, or give the file to the `votary` command."
            )


def _parse_value(content: bytes, start: int, end: int, depth: int) -> Any:
    start = _skip_space(content, start, end)
    opener = content[start : start + 1]
    if end - start <= PIECE_BYTES or opener not in (b"[", b"{"):
        return _parse_piece(content[start:end], start)
    if not depth:
        raise ParseError(_TOO_DEEP)
    closer = b"]" if opener == b"[" else b"}"
    _, cuts = _scan(np.frombuffer(content, np.uint8)[start:end], PIECE_BYTES)
    last = start + cuts[-1]
    if not content.startswith(closer, last, end) or _skip_space(content, last + 1, end) < end:
        raise _invalid("a bracket is unmatched, or data follows the last one", last)

    whole: Any = [] if opener == b"[" else {}
    extend = whole.extend if opener == b"[" else whole.update
    for before, after in pairwise(start + cut for cut in cuts):
        first = _skip_space(content, before + 1, after)
        if first == after and len(cuts) > 2:
            raise _invalid("a value is missing", after)
        if after - first <= PIECE_BYTES:
            extend(_parse_piece(opener + content[first:after] + closer, first - 1))
        elif opener == b"[":
            whole.append(_parse_value(content, first, after, depth - 1))
        elif key := _KEY.match(content, first, after):
            whole[_parse_piece(key[1], first)] = _parse_value(content, key.end(), after, depth - 1)
        else:
            raise _invalid("a key is missing", first)
        if opener == b"{" and len(whole) > MAX_KEYS:
            raise TooLargeError(f"The body has an object of over {MAX_KEYS:,} keys, the limit.")
    return whole


@kernel
def _scan(text: NDArray[np.uint8], piece: int) -> tuple[int, list[int]]:
    """Count the arrays and objects, and find where to cut the first.

    The cuts are its two brackets and some of its own commas. Between two cuts there is either
    at most a piece, or a single entry.
    """
    containers = depth = comma = 0
    cuts, in_string, escaped, closed = [0], False, False, False
    for place in range(len(text)):
        byte = text[place]
        if in_string:
            in_string = escaped or byte != _QUOTE
            escaped = byte == _BACKSLASH and not escaped
        elif byte == _QUOTE:
            in_string = True
        elif byte in (_OPEN_ARRAY, _OPEN_OBJECT):
            containers, depth = containers + 1, depth + 1
        elif byte in (_CLOSE_ARRAY, _CLOSE_OBJECT, _COMMA):
            if depth == 1 and not closed:
                if place - cuts[-1] > piece and comma > cuts[-1]:
                    cuts.append(comma)
                comma, closed = place, byte != _COMMA
            depth -= byte != _COMMA
    cuts.append(comma if closed else len(text))
    return containers, cuts


def _parse_piece(piece: bytes, offset: int) -> Any:
    try:
        return orjson.loads(piece)
    except orjson.JSONDecodeError:
        pass
    try:
        text = (piece if offset else piece.removeprefix(BOM_UTF8)).decode()
        document = json.loads(text, parse_int=lambda d: int(d) if len(d) < 19 else float(d))
        json.dumps(document, ensure_ascii=False).encode()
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
            raise _invalid(error.msg, offset + len(text[: error.pos].encode())) from None
        advice = "" if text.lstrip()[:1] in "{[" else " Send a table as Content-Type: text/csv."
        raise ParseError(f"The body is not valid JSON: {error}.{advice}") from None
    return document


def _skip_space(content: bytes, start: int, end: int) -> int:
    return space.end() if (space := _SPACE.match(content, start, end)) else start


def _invalid(reason: str, place: int) -> ParseError:
    return ParseError(f"The body is not valid JSON: {reason}, at byte {place:,}.")
