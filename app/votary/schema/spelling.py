"""When two spellings are the same word, and which words stand for a gap."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import date, time, timedelta
from decimal import Decimal
from functools import cached_property

import numpy as np

from votary.errors import InputError, Notice, Remedy, listed, quoted

# These words, in their folded form, are gaps in any column.
MISSING_WORDS = frozenset({"", "?", "#n/a", "n/a", "null", "<na>", "\\n"})
# Among numbers and dates, more words are gaps. In a column of words they may be real categories.
_DASHES = {"-", "--", "\u2013", "\u2014"}
MISSING_NUMBER_WORDS = MISSING_WORDS | _DASHES | {"na", "n.a.", "none", "nil", "nat", "."}

_MAX_MARKS = 3  # The length of the longest run of punctuation that stands for a gap.
_MAX_INTEGER_BITS = 1024  # No float holds a larger integer.

# A table for `str.translate`, from the full-width forms of East Asian text to ASCII.
FULL_WIDTH = {code + 0xFEE0: code for code in range(ord("!"), ord("~") + 1)}
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\u2060\ufeff"))
_PLAIN_NUMBER = re.compile(r"[-+]?[0-9]{1,40}(\.[0-9]{1,40})?")
_WHOLE_NUMBER = re.compile(r"-?[0-9]+(\.0+)?")
_INTEGER = re.compile(r"-?(?:0|[1-9][0-9]*)")
_FLOAT = re.compile(rf"{_INTEGER.pattern}\.(?:0|[0-9]*[1-9])")
# Marks within a name. Those between two digits count, since q1_1 is not q11.
_BETWEEN_WORDS = re.compile(r"(?<=[^\W\d_])[ _.-]+(?=[^\W_])|(?<=\d)[ _.-]+(?=[^\W\d_])")
_PADDED_NUMBER = re.compile(r"0[0-9]")
# The zeros of 007 and 2.50, which are lost when the text is read as a number.
SPARE_ZEROS = re.compile(r"^\s*0[0-9]|\.[0-9]*[1-9]0+\s*$")
# The start of a text that a spreadsheet would run, behind any apostrophes. Polars reads these too.
FORMULA = r"^'*(?:[\t\r]|\s*[-=+@\uff1d\uff0b\uff0d\uff20])"
# A lone sign is inert, and is a common label.
SIGNED_NUMBER = r"^'* *[-+](?:[$€£]?[.,]?[0-9][0-9.,]*(?:[eE][-+]?[0-9]+)? ?[%€]?)? *$"


class CellError(Exception):
    """A cell cannot be read. The code that catches the error adds the row and the column."""

    def __init__(self, statement: str, remedy: Remedy | None = None) -> None:
        super().__init__(statement)
        self.remedy = remedy

    def at(self, row: int, column: str) -> Notice:
        """Return the error as a fault in a row and a column."""
        return Notice(row, column, str(self), "bad_cell", remedy=self.remedy)


def finite(value: float) -> float:
    """Return a number as it is, or raise `CellError` if it is NaN or infinite."""
    if not math.isfinite(value):
        name = "NaN" if math.isnan(value) else "Infinity"
        raise CellError(f"{name} is not allowed. Use null or a blank for a missing value.")
    return value


def tidy(text: str) -> str:
    """Return text in one Unicode form, without padding or doubled spaces."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.translate(_INVISIBLE))
    return " ".join(text.replace("\0", " ").split())  # Fixed-width exports pad with NUL.


def fold_text(text: str) -> str:
    """Return the form in which names and categories are compared."""
    if not text.isascii():
        text = text.translate(FULL_WIDTH)
    return tidy(text).casefold()


def without_stop(text: str) -> str:
    """Return a word without a full stop that closes it, as some files put after a last cell."""
    return text[:-1] if text.endswith(".") and text[-2:-1].isalpha() else text


def without_guard(text: str) -> str:
    """Return a text without the apostrophe that keeps a spreadsheet from running it."""
    if text.startswith("'") and re.match(FORMULA, text) and not re.match(SIGNED_NUMBER, text):
        return text[1:]
    return text


def is_punctuation(text: str) -> bool:
    """Return whether a cell is a lone mark, such as .. or : or *.

    Statistical offices put such marks in the place of a number.
    """
    marks = text.strip()
    if not 0 < len(marks) <= _MAX_MARKS:
        return False
    return all(unicodedata.category(mark).startswith("P") for mark in marks)


def is_number_gap(text: str) -> bool:
    """Return whether a cell is a gap when it lies among numbers."""
    return fold_text(text) in MISSING_NUMBER_WORDS or is_punctuation(text)


def as_text(cell: object) -> str:
    """Return a single value as a CSV file would hold it, or raise `CellError`."""
    if isinstance(cell, str):
        if not cell.isascii() and re.search("[\ud800-\udfff]", cell):
            raise CellError(f"{quoted(cell)} holds a lone surrogate, which is not valid Unicode.")
        return cell
    if cell is None:
        return ""
    if isinstance(cell, bool | np.bool_):
        return "true" if cell else "false"
    if isinstance(cell, int | np.integer):
        if isinstance(cell, np.timedelta64):  # NumPy counts a duration among its integers.
            if np.isnat(cell):
                return ""
            return as_text(cell.astype("timedelta64[us]").item())
        if int(cell).bit_length() > _MAX_INTEGER_BITS:
            raise CellError("The integer is too large: it has over 300 digits.")
        return str(cell)
    if isinstance(cell, float | np.floating):
        return str(cell).removesuffix(".0")
    if isinstance(cell, date | time):
        return cell.isoformat()
    if isinstance(cell, timedelta):
        return _iso_duration(cell)
    if isinstance(cell, Decimal | np.datetime64):
        return str(cell)
    kind = "an object" if isinstance(cell, dict) else f"a value of type {type(cell).__name__}"
    raise CellError(f"Expected a single number, text or null, but got {kind}.")


def _iso_duration(duration: timedelta) -> str:
    """Write a duration in seconds as ISO 8601 does, such as PT90S."""
    seconds = duration.total_seconds()
    sign = "-" if seconds < 0 else ""
    digits = np.format_float_positional(abs(seconds), trim="-")
    return f"{sign}PT{digits}S"


class Vocabulary:
    """Finds a word among known ones: as written, or else folded if only one word fits."""

    def __init__(self, words: Sequence[str]) -> None:
        # A file's cells lose their guards, so a word that has one is also known without it.
        self.exact = {without_guard(word): index for index, word in enumerate(words)}
        self.exact |= {word: index for index, word in enumerate(words)}
        self._folded = _index_unique([fold_text(word) for word in words])
        self._numbers = _index_unique([as_decimal(word) for word in words])

    def find(self, text: str) -> int | None:
        """Return the index of the word that a text spells, if there is one."""
        index = self.exact.get(text)
        if index is None:
            index = self.exact.get(tidy(text))
        if index is None:
            index = self._folded.get(fold_text(text))
        return index

    def find_value(self, text: str) -> int | None:
        """Return the index of the word that a text spells, or of the same number.

        JSON and spreadsheets respell numbers, so 202 finds '00202', and 1.0 finds '1'. A closing
        full stop makes no other word.
        """
        index = self.find(text)
        if index is not None:
            return index
        text = text.strip()
        if text[-1:].isalpha():
            return self.find(f"{text}.")
        if without_stop(text) != text:
            return self.find(without_stop(text))
        if _PADDED_NUMBER.match(text):  # Leading zeros show that nothing respelled the text.
            return None
        return self._numbers.get(as_decimal(text))

    def find_verbatim(self, cell: object, *, codes: bool = False) -> int | None:
        """Return the index of a cell's exact text, or of a number or boolean that was respelled.

        A file writes 7 as 7.0 where its column has gaps, so those two are the same in any format.
        That does not hold among `codes`, where 401 and 401.0 may be two.
        """
        text = as_text(cell)
        if isinstance(cell, str) and (codes or not _WHOLE_NUMBER.fullmatch(text)):
            return self.exact.get(text)
        if codes and str(cell) in self.exact:
            return self.exact[str(cell)]
        return self.find_value(text)


class Names(Vocabulary):
    """Finds a column among known ones. Failing all else, `Order Date` finds `order_date`."""

    def __init__(self, words: Sequence[str]) -> None:
        super().__init__(words)
        self._words = words

    def find(self, text: str) -> int | None:
        index = super().find(text)
        return self._joined.get(_joined_words(text)) if index is None else index

    @cached_property
    def _joined(self) -> dict[object, int]:
        return _index_unique([_joined_words(word) for word in self._words])


def _joined_words(name: str) -> str:
    return _BETWEEN_WORDS.sub("", fold_text(name))


def find_column(name: str, names: Sequence[str]) -> int:
    """Return the position of the column that a user means, or raise `InputError`."""
    index = Names(names).find(name)
    if index is None:
        raise InputError(f"There is no column {quoted(name)}. The columns are {listed(names)}.")
    return index


def are_codes(categories: Iterable[object]) -> bool:
    """Return whether some categories are text that no column of integers or of floats writes."""
    texts = [text for text in categories if isinstance(text, str)]
    words = [text for text in texts if fold_text(text) not in MISSING_NUMBER_WORDS | {"nan"}]
    return not any(all(map(pattern.fullmatch, words)) for pattern in (_INTEGER, _FLOAT))


def as_decimal(text: str) -> Decimal | None:
    """Return the number that a text spells in plain digits, if it does."""
    return Decimal(text) if _PLAIN_NUMBER.fullmatch(text) else None


def _index_unique(keys: Sequence[object]) -> dict[object, int]:
    """Return the index of each key that occurs only once, None aside."""
    counts = Counter(keys)
    return {key: index for index, key in enumerate(keys) if key is not None and counts[key] == 1}
