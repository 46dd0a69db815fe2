"""Finds the columns that only name a row, or describe it in prose."""

import re
from typing import Literal

import numpy as np
import polars as pl

from votary.support.arrays import Floats
from votary.tables.limits import MAX_CATEGORIES

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_ID_WORDS = {"id", "uuid", "guid", "rowid", "userid"}
_SERIAL_WORDS = {"number", "no", "nr", "num", "key", "index", "idx", "row", "rownames", "serial"}
_EXPORTED_INDEX = re.compile(r"Unnamed: \d+(\.\d+)?|__index_level_\d+__|level_0|\.\.\.1|#")


def numeric_identifier(values: Floats, name: str, *, unnamed: bool, leading: bool) -> str | None:
    """Why a column of numbers is an identifier, if it is.

    Being distinct is not enough, as prices and weights are too: the name must say so, or the
    column must lead a table and count its rows.
    """
    called_id, called_serial = _is_called_id(name), _words(name)[-1] in _SERIAL_WORDS
    exported = unnamed or bool(_EXPORTED_INDEX.fullmatch(name))
    if not (called_id or exported or leading or called_serial):
        return None
    values = values[~np.isnan(values)]
    if len(values) < 3 or np.any(values % 1):
        return None
    share = len(np.unique(values)) / len(values)
    if exported and share == 1:
        return "the index of an exported table"
    if called_id and share > 0.5:
        return "named as an identifier, and mostly distinct"
    if called_serial and share == 1 and (len(values) >= 30 or _counts_rows(values)):
        return "named as a serial number, and different in every row"
    if leading and len(values) >= 30 and _counts_rows(values):
        return "counts the rows"
    return None


def unlearnable_text(
    words: pl.Series, filled: int
) -> tuple[Literal["identifier", "text"], str] | None:
    """What a column is, and why, if its distinct `words` are too many to be categories."""
    count = len(words)
    fewest = 3 if _is_called_id(words.name) else 6
    mostly_distinct = (count == filled >= fewest) or (count > 30 and 2 * count > filled)
    sample = words.head(1000)
    length = sample.str.count_matches(r"\S+").sum() / len(sample)
    if not (mostly_distinct or count > MAX_CATEGORIES or (count > 50 and length >= 8)):
        return None
    reason = f"{count:,} different values in {filled:,} rows"
    return "text" if length >= 2.5 else "identifier", reason


def _is_called_id(name: str) -> bool:
    words = _words(name)
    return words[0] in _ID_WORDS or words[-1] in _ID_WORDS


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)] or [""]


def _counts_rows(values: Floats) -> bool:
    return values[0] in (0, 1) and bool(np.all(np.diff(values) == 1))
