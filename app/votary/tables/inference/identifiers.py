"""Finds the columns that only name a row, describe it in prose, or have very many categories."""

import re
from typing import Literal, NamedTuple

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

_MIN_ROWS = 3  # With fewer, even a column that is named as an identifier is not taken for one.
_MIN_UNNAMED_ROWS = 6  # So many words, all different, are identifiers whatever the name.
_CONVINCING_COUNT = 30  # So many different values are not different by chance.
_SAMPLE_CELLS = 1_000
_PHRASE_WORDS = 2.5  # The mean number of words in a cell of free text, at least.
_SENTENCE_WORDS = 8  # Cells this long are free text even if they recur.
_MIN_SENTENCES = 50  # So few different sentences are still categories.
_MAX_DISTINCT_SHARE = 0.8  # Of a large table's rows, if its values are to be worth learning.


class Verdict(NamedTuple):
    """The type of a column whose words are too varied for plain categories, and the reason."""

    type: Literal["identifier", "text", "categorical"]
    reason: str


def why_identifier(values: Floats, name: str, *, unnamed: bool, leading: bool) -> str | None:
    """Return why a column of numbers is an identifier, or None if it is not one.

    Being distinct is not enough, as prices and weights are too: the name must say so, or the
    column must lead a table and count its rows.
    """
    is_called_id = _is_called_id(name)
    is_called_serial = _words_in(name)[-1] in _SERIAL_WORDS
    is_exported = unnamed or bool(_EXPORTED_INDEX.fullmatch(name))
    if not (is_called_id or is_called_serial or is_exported or leading):
        return None
    values = values[~np.isnan(values)]
    if len(values) < _MIN_ROWS or np.any(values % 1):
        return None

    distinct_share = len(np.unique(values)) / len(values)
    has_many_rows = len(values) >= _CONVINCING_COUNT
    if is_exported and distinct_share == 1:
        return "the index of an exported table"
    if is_called_id and distinct_share > 0.5:
        return "named as an identifier, and mostly distinct"
    if is_called_serial and distinct_share == 1 and (has_many_rows or _counts_rows(values)):
        return "named as a serial number, and different in every row"
    if leading and has_many_rows and _counts_rows(values):
        return "counts the rows"
    return None


def judge_words(cells: pl.Series) -> Verdict | None:
    """Judge a column by its filled cells. Return None if they are plain categories."""
    if cells.is_empty():
        return None
    distinct_cells = cells.unique(maintain_order=True)
    different = len(distinct_cells)
    rows = len(cells)
    is_called_id = _is_called_id(cells.name)

    min_rows = _MIN_ROWS if is_called_id else _MIN_UNNAMED_ROWS
    never_recurs = different == rows and rows >= min_rows
    seldom_recurs = different > rows / 2 and different > _CONVINCING_COUNT
    is_mostly_distinct = never_recurs or seldom_recurs
    sample = distinct_cells.head(_SAMPLE_CELLS)
    spaced_words = _mean_count(sample, r"\S+")
    holds_sentences = different > _MIN_SENTENCES and spaced_words >= _SENTENCE_WORDS
    if not (is_mostly_distinct or different > MANY_CATEGORIES or holds_sentences):
        return None

    reason = f"{different:,} different values in {rows:,} rows"
    if spaced_words + _mean_count(sample, _UNSPACED_WORD) >= _PHRASE_WORDS:
        return Verdict("text", reason)
    # In a large table, values that often recur are worth learning even if most do not.
    recurs_enough = rows >= MANY_CATEGORIES and different <= _MAX_DISTINCT_SHARE * rows
    if not is_mostly_distinct or (recurs_enough and not is_called_id):
        return Verdict("categorical", reason)
    return Verdict("identifier", reason)


def _mean_count(texts: pl.Series, pattern: str) -> float:
    """Return the mean number of matches in a text."""
    return int(texts.str.count_matches(pattern).sum()) / len(texts)


def _is_called_id(name: str) -> bool:
    words = _words_in(name)
    return words[0] in _ID_WORDS or words[-1] in _ID_WORDS


def _words_in(name: str) -> list[str]:
    """Return the words of a name such as orderId, in lower case. The list is never empty."""
    return [word.lower() for word in _WORD.findall(name)] or [""]


def _counts_rows(values: Floats) -> bool:
    return values[0] in (0, 1) and bool(np.all(np.diff(values) == 1))
