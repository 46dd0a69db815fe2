"""The lines of a text, with a bound on their length and a way to put some back."""

from collections import deque
from io import TextIOWrapper
from typing import IO, cast

from votary.errors import TooLargeError
from votary.tables.limits import MAX_LINE_BYTES

_BLOCK = 2**18


class LineReader:
    def __init__(self, text: TextIOWrapper, size: int) -> None:
        self.number = 0  # Of the last line taken, counting from 1.
        self.retried = 0  # Lines read in vain, in search of a closing quote.
        self._text = text
        self._size = size
        self._waiting: deque[str] = deque()
        self._started = False

    @property
    def progress(self) -> float:
        return min(cast(IO[bytes], self._text.buffer).tell() / self._size, 1.0)

    def take(self, count: int) -> list[str]:
        """Up to `count` lines, without their endings."""
        while len(self._waiting) < count and self._read_block():
            pass
        take = self._waiting.popleft
        lines = [take() for _ in range(min(count, len(self._waiting)))]
        self.number += len(lines)
        return lines

    def put_back(self, lines: list[str]) -> None:
        self._waiting.extendleft(reversed(lines))
        self.number -= len(lines)

    def _read_block(self) -> bool:
        block, rest = self._text.read(_BLOCK), self._text.readline(MAX_LINE_BYTES)
        if len(rest) == MAX_LINE_BYTES:
            raise TooLargeError(f"A line is over the limit of {MAX_LINE_BYTES:,} characters.")
        if not self._started:
            block, self._started = block.lstrip("\ufeff"), True
        if block:
            self._waiting.extend((block + rest).removesuffix("\n").split("\n"))
        return bool(block)
