"""Finds the columns that only name a row, describe it in prose, or have very many categories."""

import re
from typing import Literal

import numpy as np
import polars as pl

from votary.schema.columns.base import MANY_CATEGORIES
from votary.support.arrays import Floats

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# About a word's worth of a script that is written without spaces.
_UNSPACED_WORD = r"[\p{Han}\p{Hiragana}\p{Katakana}]{3}|[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]{6}"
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


def judge_words(
    cells: pl.Series,
) -> tuple[Literal["identifier", "text", "categorical"], str] | None:
    """What a column's filled cells are, and why, if they are too varied for plain categories."""
    if cells.is_empty():
        return None
    words, filled = cells.unique(maintain_order=True), len(cells)
    count, called_id = len(words), _is_called_id(cells.name)
    mostly_distinct = (count == filled >= (3 if called_id else 6)) or 2 * count > max(filled, 60)
    sample = words.head(1000)
    length = _mean_count(sample, r"\S+")
    if not (mostly_distinct or count > MANY_CATEGORIES or (count > 50 and length >= 8)):
        return None
    reason = f"{count:,} different values in {filled:,} rows"
    if length + _mean_count(sample, _UNSPACED_WORD) >= 2.5:
        return "text", reason
    # In a large table, values that often recur are worth learning even if most do not.
    recurs = filled >= MANY_CATEGORIES and count <= 0.8 * filled and not called_id
    return "categorical" if recurs or not mostly_distinct else "identifier", reason


def _mean_count(texts: pl.Series, pattern: str) -> float:
    return int(texts.str.count_matches(pattern).sum()) / len(texts)


def _is_called_id(name: str) -> bool:
    words = _words(name)
    return words[0] in _ID_WORDS or words[-1] in _ID_WORDS


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)] or [""]


def _counts_rows(values: Floats) -> bool:
    return values[0] in (0, 1) and bool(np.all(np.diff(values) == 1))
