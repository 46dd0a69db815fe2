"""Tells running text, such as a letter, from a table."""

import re
from collections import Counter

_WORD = re.compile(r"[^\W\d_]{2,}")
# In prose, a space follows a comma or a semicolon, except within a number.
_BETWEEN_CELLS = re.compile(r'\S\t|\||[,;](?!\s|$|\d{3}\b|")|^".*"[,;]')
# A cell may hold any prose. The last one may run on past the lines that were sampled.
_QUOTED_CELL = re.compile(r'(?<![^\n,;\t|])"(?:[^"]|"")*+(?:"(?![^\n,;\t|])|\Z)')


def has_cells(line: str) -> bool:
    """Whether a line has a separator that is not spaced as punctuation is."""
    return bool(_BETWEEN_CELLS.search(line))


def is_prose(lines: list[str], separator: str) -> bool:
    lines = _QUOTED_CELL.sub("_", "\n".join(lines)).split("\n")
    filled = [line.strip() for line in lines if line.strip()]
    if len(filled) < 2 or 10 * sum(map(has_cells, filled)) > len(filled):
        return False
    counts = Counter(line.count(separator) for line in filled)
    regular = max((times for count, times in counts.items() if count), default=0)
    is_list = filled[0].isidentifier()  # A name above a column of texts.
    wordy = sum(len(_WORD.findall(line)) for line in filled) >= 2.5 * len(filled)
    return (
        wordy
        and not is_list
        and regular < 0.8 * len(filled)
        and not _starts_as_table(filled, separator)
    )


def _starts_as_table(lines: list[str], separator: str) -> bool:
    """Five lines of one width, as above long footnotes."""
    counts = {line.count(separator) for line in lines[:5]}
    return len(counts) == 1 and counts != {0}
