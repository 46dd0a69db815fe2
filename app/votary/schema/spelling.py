"""When two spellings are the same word, and which words stand for a gap."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from datetime import date, time, timedelta
from decimal import Decimal

import numpy as np

from votary.errors import InputError, Notice, Remedy, listed, quoted

# All folded. The first are gaps in any column; among words, the others may be real categories.
MISSING_WORDS = frozenset({"", "?", "#n/a", "n/a", "null", "<na>", "\\n"})
MISSING_NUMBER_WORDS = MISSING_WORDS | {"na", "n.a.", "none", "nil", "nat", "--", *"-\u2013\u2014."}

FULL_WIDTH = {code + 0xFEE0: code for code in range(ord("!"), ord("~") + 1)}
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\u2060\ufeff"))
_PLAIN_NUMBER = re.compile(r"[-+]?[0-9]{1,40}(\.[0-9]{1,40})?")
_PADDED_NUMBER = re.compile(r"0[0-9]")


class CellError(Exception):
    """A cell cannot be read. Whoever catches this knows the row and the column."""

    def __init__(self, statement: str, remedy: Remedy | None = None) -> None:
        super().__init__(statement)
        self.remedy = remedy

    def at(self, row: int, column: str) -> Notice:
        return Notice(row, column, str(self), "bad_cell", remedy=self.remedy)


def finite(value: float) -> float:
    if not math.isfinite(value):
        name = "NaN" if value != value else "Infinity"
        raise CellError(f"{name} is not allowed. Use null or a blank for a missing value.")
    return value


def tidy(text: str) -> str:
    """Text in one Unicode form, without padding or doubled spaces."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.translate(_INVISIBLE))
    return " ".join(text.split())


def fold_text(text: str) -> str:
    """The form in which names and categories are compared."""
    return tidy(text if text.isascii() else text.translate(FULL_WIDTH)).casefold()


def is_punctuation(text: str) -> bool:
    """Whether a cell is a lone mark, as statistical offices put for a number: .. or : or *."""
    marks = text.strip()
    return 0 < len(marks) <= 3 and all(unicodedata.category(mark)[0] == "P" for mark in marks)


def is_number_gap(text: str) -> bool:
    return fold_text(text) in MISSING_NUMBER_WORDS or is_punctuation(text)


def as_text(cell: object) -> str:
    """A single value as a CSV file would hold it."""
    if isinstance(cell, str):
        if not cell.isascii() and re.search("[\ud800-\udfff]", cell):
            raise CellError(f"{quoted(cell)} holds a lone surrogate, which is not valid Unicode.")
        return cell
    if cell is None:
        return ""
    if isinstance(cell, bool | np.bool_):
        return "true" if cell else "false"
    if isinstance(cell, int | np.integer):
        if isinstance(cell, np.timedelta64):
            return "" if np.isnat(cell) else as_text(cell.astype("timedelta64[us]").item())
        if int(cell).bit_length() > 1024:
            raise CellError("The integer is too large: it has over 300 digits.")
        return str(cell)
    if isinstance(cell, float | np.floating):
        return str(cell).removesuffix(".0")
    if isinstance(cell, date | time):
        return cell.isoformat()
    if isinstance(cell, timedelta):
        seconds = cell.total_seconds()
        return f"{'-' * (seconds < 0)}PT{np.format_float_positional(abs(seconds), trim='-')}S"
    if isinstance(cell, Decimal | np.datetime64):
        return str(cell)
    kind = "an object" if isinstance(cell, dict) else f"a value of type {type(cell).__name__}"
    raise CellError(f"Expected a single number, text or null, but got {kind}.")


class Vocabulary:
    """Finds a word among known ones: as written, or else folded if only one word fits."""

    def __init__(self, words: Sequence[str]) -> None:
        self.exact = {word: index for index, word in enumerate(words)}
        self._folded = _unambiguous([fold_text(word) for word in words])
        self._numbers = _unambiguous([_number(word) for word in words])

    def find(self, text: str) -> int | None:
        index = self.exact.get(text)
        if index is None:
            index = self.exact.get(tidy(text))
        return self._folded.get(fold_text(text)) if index is None else index

    def find_value(self, text: str) -> int | None:
        """Also finds '00202' from 202 and '1' from 1.0, as JSON and spreadsheets respell them."""
        index = self.find(text)
        if index is None and not _PADDED_NUMBER.match(text := text.strip()):
            return self._numbers.get(_number(text))
        return index


def find_column(name: str, names: Sequence[str]) -> int:
    """The position of the column that a user means."""
    index = Vocabulary(names).find(name)
    if index is None:
        raise InputError(f"There is no column {quoted(name)}. The columns are {listed(names)}.")
    return index


def _number(text: str) -> Decimal | None:
    return Decimal(text) if _PLAIN_NUMBER.fullmatch(text) else None


def _unambiguous(keys: Sequence[object]) -> dict[object, int]:
    counts = Counter(keys)
    return {key: index for index, key in enumerate(keys) if key is not None and counts[key] == 1}
