"""The lines of a text, with a bound on their length and a way to put some back."""

from collections import deque
from io import TextIOWrapper
from typing import IO, cast

from votary.errors import TooLargeError
from votary.tables.formats.table_file import BYTE_ORDER_MARK
from votary.tables.limits import MAX_LINE_BYTES

_BLOCK_CHARACTERS = 2**18


class LineReader:
    """A reader of the lines of a text that takes `size` bytes."""

    def __init__(self, text: TextIOWrapper, size: int) -> None:
        self.number = 0  # Of the last line taken, counting from 1.
        self.retried = 0  # Lines read in vain, in search of a closing quote.
        self._text = text
        self._size = size
        self._waiting: deque[str] = deque()
        self._started = False

    @property
    def progress(self) -> float:
        """The share of the bytes that has been read."""
        position = cast(IO[bytes], self._text.buffer).tell()
        return min(position / self._size, 1.0)

    def take(self, count: int) -> list[str]:
        """Take up to `count` lines, without their endings."""
        while len(self._waiting) < count and self._read_block():
            pass
        next_line = self._waiting.popleft
        lines = [next_line() for _ in range(min(count, len(self._waiting)))]
        self.number += len(lines)
        return lines

    def put_back(self, lines: list[str]) -> None:
        """Make the lines that were last taken the next to be taken."""
        self._waiting.extendleft(reversed(lines))
        self.number -= len(lines)

    def _read_block(self) -> bool:
        """Read some more whole lines, and return whether there were any."""
        block = self._text.read(_BLOCK_CHARACTERS)
        rest_of_line = self._text.readline(MAX_LINE_BYTES)
        if len(rest_of_line) == MAX_LINE_BYTES:
            raise TooLargeError(f"A line is over the limit of {MAX_LINE_BYTES:,} characters.")
        if not self._started:
            block = block.lstrip(BYTE_ORDER_MARK)
            self._started = True
        if not block:
            return False
        text = (block + rest_of_line).removesuffix("\n")
        self._waiting.extend(text.split("\n"))
        return True
