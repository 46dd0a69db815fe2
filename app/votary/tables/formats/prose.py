"""Telling running text, such as a letter, from a table."""

import re
from collections import Counter

_WORD = re.compile(r"[^\W\d_]{2,}")
# In prose, a space follows a comma or a semicolon, except within a number.
_BETWEEN_CELLS = re.compile(r'\S\t|\||[,;](?!\s|$|\d{3}\b|")|^".*"[,;]')
# A cell may hold any prose. The last cell may run on past the lines that were sampled.
_QUOTED_CELL = re.compile(r'(?<![^\n,;\t|])"(?:[^"]|"")*+(?:"(?![^\n,;\t|])|\Z)')

# Prose has few lines with cells, many words to a line, and no steady number of separators.
_MAX_SHARE_WITH_CELLS = 0.1
_MIN_WORDS_PER_LINE = 2.5
_MAX_REGULAR_SHARE = 0.8
_OPENING_LINES = 5


def has_cells(line: str) -> bool:
    """Return whether a line has a separator that is not spaced as punctuation is."""
    return bool(_BETWEEN_CELLS.search(line))


def count_regular_lines(lines: list[str], separator: str) -> int:
    """Return the most lines that have a separator equally often, and at least once."""
    lines_by_count = Counter(line.count(separator) for line in lines)
    del lines_by_count[0]
    return max(lines_by_count.values(), default=0)


def is_prose(sample: list[str], separator: str) -> bool:
    """Return whether the first lines of a file are running text."""
    text = _QUOTED_CELL.sub("_", "\n".join(sample))
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    if len(lines) < 2:
        return False
    if sum(map(has_cells, lines)) / len(lines) > _MAX_SHARE_WITH_CELLS:
        return False
    if lines[0].isidentifier():  # A name above a column of texts.
        return False
    words = sum(len(_WORD.findall(line)) for line in lines)
    is_wordy = words >= _MIN_WORDS_PER_LINE * len(lines)
    is_irregular = count_regular_lines(lines, separator) < _MAX_REGULAR_SHARE * len(lines)
    return is_wordy and is_irregular and not _starts_as_table(lines, separator)


def _starts_as_table(lines: list[str], separator: str) -> bool:
    """Return whether the opening lines have one width, as a table above long footnotes does."""
    counts = {line.count(separator) for line in lines[:_OPENING_LINES]}
    return len(counts) == 1 and counts != {0}
