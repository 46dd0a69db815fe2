"""Works out from whole columns how a file spells its numbers, gaps and dates."""

import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from votary.errors import InputError, Notice, Remedy, quoted
from votary.schema.dates import parse_date, parse_time
from votary.schema.numbers import DecimalMark, ParsedNumber, parse_number
from votary.schema.spelling import MISSING_NUMBER_WORDS, fold_text, is_punctuation
from votary.tables.cells import AMBIGUOUS_POINT, plain_numbers

# Gaps in a training file, but faults in a request to a model whose training file had none.
LEARNED_MISSING_WORDS = frozenset({"nan", "-nan", "missing"})
_ALL_MISSING_WORDS = MISSING_NUMBER_WORDS | LEARNED_MISSING_WORDS
_ERROR = re.compile(r"#(?:DIV/0!|VALUE!|REF!|NUM!|NULL!|NAME\?)")  # A formula that failed.
_LONG_CODE = re.compile(r"\s*[0-9]{17,}\s*")

_SHORT_COLUMN = 2_000  # Up to here, a call to Polars costs more than listing the cells does.
_FEW_VALUES = 10  # With so few different values, a word among them is likelier a category.
_MIN_GRADE_MARKS = 3
_MIN_DATE_SHARE = 0.8


def sample_cells(texts: pl.Series, count: int) -> list[str]:
    """Return about `count` cells from all over a column, gaps aside."""
    if texts.has_nulls():
        texts = texts.drop_nulls()
    step = max(1, len(texts) // count)
    cells = texts.to_list()[::step] if len(texts) <= _SHORT_COLUMN else texts.gather_every(step)
    return [cell for cell in cells if fold_text(cell) not in _ALL_MISSING_WORDS]


def are_mere_strays(words: Counter[str], *, parsed: int, different: int) -> bool:
    """Return whether some words are only strays beside the cells that could be parsed.

    There are `parsed` such cells, and they have `different` distinct values.
    """
    parsed_share = parsed / (parsed + words.total())
    if different > _FEW_VALUES:
        return parsed_share >= 0.8 or (parsed_share >= 0.5 and len(words) <= 5)
    return parsed_share >= 0.98 or (parsed_share >= 0.8 and words.total() == 1)


class NumberProfile:
    """What is in a column of text that may hold numbers."""

    def __init__(self, texts: pl.Series) -> None:
        self.texts = texts
        self.gaps: set[str] = set()  # The folded words for a gap that occur.
        self.marks: Counter[str] = Counter()  # Lone punctuation, which stands for a gap too.
        self.strays: Counter[str] = Counter()  # All other words.
        self._formatted: dict[str, ParsedNumber] = {}  # One example of each shape, such as $1,250.
        is_plain = pl.Series(np.isfinite(plain_numbers(texts).to_numpy()))
        self._plain = texts.filter(is_plain)
        self.number_count = len(self._plain)
        if self.number_count + texts.null_count() < len(texts):
            self._count_others(texts.filter(~is_plain).drop_nulls())

    def _count_others(self, cells: pl.Series) -> None:
        """Sort the cells that are not plain numbers into formatted numbers and words."""
        # A million prices have only a few shapes. A first digit is kept, as 0,125 is no thousand.
        shapes = cells.str.replace_all(r"(?-u:\B)[0-9]", "1")
        examples = cells.gather(shapes.arg_unique())
        word_shapes = []
        for shape, example in zip(shapes.unique(maintain_order=True), examples, strict=True):
            number = parse_number(example)
            if number:
                self._formatted[example] = number
            else:
                word_shapes.append(shape)

        words = cells.filter(shapes.is_in(word_shapes))
        self.number_count += len(cells) - len(words)
        for word, times in words.alias("word").value_counts().sort("word").iter_rows():
            if fold_text(word) in _ALL_MISSING_WORDS:
                self.gaps.add(fold_text(word))
            elif is_punctuation(word):
                self.marks[word.strip()] += times
            else:
                self.strays[word.strip()] += times

    @property
    def mostly_numbers(self) -> bool:
        """Whether the cells are numbers with a few strays, not categories such as 1, 2, 'more'."""
        if self.number_count == 0:
            return False
        words = self.strays
        if len(self.marks) >= _MIN_GRADE_MARKS:  # Several marks are grades: 0, *, ** and ***.
            words = self.strays + self.marks
        words = Counter(
            {word: count for word, count in words.items() if not _ERROR.fullmatch(word)}
        )
        if not words:
            return True
        different_words = len(self.strays) + len(self.marks) + len(self.gaps)
        different_numbers = self.texts.n_unique() - different_words
        return are_mere_strays(words, parsed=self.number_count, different=different_numbers)

    @property
    def code(self) -> str | None:
        """A cell that shows codes: a leading zero, or more digits than a float can hold."""
        head: list[str] = self._plain.head(1000).to_list()
        if head and all(map(_LONG_CODE.fullmatch, head)):
            return head[0]
        if any("." in cell for cell in head):
            return None
        return _first_match(self._plain, r"^\s*0[0-9]+\s*$")

    @property
    def bare_share(self) -> str | None:
        """A cell such as 0.45, if the numbers that have no unit are all less than one."""
        sizes = np.abs(plain_numbers(self._plain).to_numpy())
        if not 0 < sizes.max(initial=0) < 1:
            return None
        return str(self._plain[int(sizes.argmax())])

    @property
    def could_be_stored(self) -> bool:
        """Whether the likes of 1.234 may be a workbook's own numbers, which always have a point.

        A cell such as 1,234, 1.234,5 or 1.200 shows instead that a person typed the column.
        """
        if not self.ambiguous:
            return False
        for cell, number in self._formatted.items():
            if number.ambiguous or (number.required_mark == "," and "." in cell):
                return False
        with_trailing_zero = _first_match(self._plain, r"\.[0-9]{2}0\s*$")
        return with_trailing_zero is None

    @property
    def units(self) -> list[str]:
        """The currency and percent signs that occur."""
        return sorted({number.unit for number in self._formatted.values() if number.unit})

    @cached_property
    def required_marks(self) -> set[DecimalMark]:
        """The decimal marks that some cell cannot be read without."""
        marks = {
            number.required_mark for number in self._formatted.values() if number.required_mark
        }
        if self._plain_cells_need_point():
            marks.add(".")
        return marks

    def _plain_cells_need_point(self) -> bool:
        # The first few cells usually settle this, without a pass over the column.
        for cell in self._plain.head(9):
            if "." in cell and not re.match(AMBIGUOUS_POINT, cell):
                return True
        pointed = self._plain.filter(self._plain.str.contains(".", literal=True))
        return len(pointed) > 0 and not pointed.str.contains(AMBIGUOUS_POINT).all()

    @cached_property
    def ambiguous(self) -> str | None:
        """A cell such as 1,234, whose value depends on the decimal mark."""
        for cell, number in self._formatted.items():
            if number.ambiguous:
                return cell
        return _first_match(self._plain, AMBIGUOUS_POINT)

    def groups_with(self, mark: DecimalMark) -> bool:
        """Return whether `mark`, known not to be the decimal mark, occurs between thousands."""
        if any(mark in cell for cell in self._formatted):
            return True
        return mark == "." and _first_match(self._plain, r"[0-9]\.[0-9]{3}") is not None


@dataclass(frozen=True)
class DateOrders:
    """A column's dates, counted by what each shows about the order of day and month."""

    day_first: Counter[str] = field(default_factory=Counter)
    month_first: Counter[str] = field(default_factory=Counter)
    ambiguous: Counter[str] = field(default_factory=Counter)  # A different date in each order.

    def needing(self, day_first: bool) -> Counter[str]:
        """Return the dates that can be read only in the given order."""
        return self.day_first if day_first else self.month_first


def count_orders(texts: pl.Series) -> DateOrders:
    """Count the dates that need the day first, that need the month first, and that allow both."""
    orders = DateOrders()
    dates = texts.str.extract(r"(?:^|\s)([0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{2,4})").drop_nulls()
    for cell, times in zip(dates.unique(maintain_order=True), dates.unique_counts(), strict=True):
        as_day_first = parse_date(cell, day_first=True)
        as_month_first = parse_date(cell, day_first=False)
        if as_day_first == as_month_first:
            continue
        if as_month_first is None:
            orders.day_first[cell] = times
        elif as_day_first is None:
            orders.month_first[cell] = times
        else:
            orders.ambiguous[cell] = times
    return orders


@dataclass(frozen=True)
class DateProfile:
    """What is in a column of text that holds dates, or times of day."""

    name: str
    time_only: bool
    orders: DateOrders

    @classmethod
    def of(cls, texts: pl.Series) -> "DateProfile | None":
        """Return a column's profile, or None if too few of its cells are dates or times."""
        sample = sample_cells(texts, 200)
        glimpse = sample[:: max(1, len(sample) // 8)]  # A few cells rule out most columns.
        if not any(_is_date(cell) or _is_time(cell) for cell in glimpse):
            return None
        dates = sum(map(_is_date, sample))
        times = sum(map(_is_time, sample))
        if max(dates, times) < _MIN_DATE_SHARE * len(sample):
            return None
        if times == dates:
            # A spreadsheet's bare times read as dates too, but 10.03.04 is likelier a date.
            time_only = bool(texts.str.contains(":", literal=True).any())
        else:
            time_only = times > dates
        orders = DateOrders() if time_only else count_orders(texts)
        return cls(texts.name, time_only, orders)


def choose_decimal(
    column: NumberProfile, others: list[NumberProfile], separator: str | None
) -> DecimalMark:
    """Return a column's decimal mark, or raise `InputError` if a value depends on a guess.

    The column's own evidence counts first, then the rest of the file's, and then custom.
    """
    marks = set(column.required_marks)
    if not marks:
        for other in others:
            marks |= other.required_marks
    if len(marks) == 1:
        return marks.pop()
    example = column.ambiguous
    if example is None:
        return "."
    if not column.required_marks and _is_point_customary(column, example, separator):
        return "."
    statement = f"{quoted(example)} could have a decimal mark or a thousands separator."
    remedy = Remedy("decimal", (".", ","))
    raise InputError(Notice(None, column.texts.name, statement, "ambiguous_number", remedy=remedy))


def _is_point_customary(column: NumberProfile, example: str, separator: str | None) -> bool:
    """Return whether a file's separator, its currency or its shapes imply a decimal point."""
    if separator == "," or "$" in column.units or "£" in column.units:
        return True
    if "." not in example or separator == ";":
        return False
    if separator is None:
        return True
    # Measurements to three places all have a point; counts such as 950 and 1.200 do not.
    pointed = column.texts.str.contains(".", literal=True).sum()
    return pointed >= column.number_count


def choose_day_first(column: DateProfile, others: list[DateProfile]) -> bool | None:
    """Return whether a column's dates have the day first, or None if the order does not matter.

    The column's own evidence counts first, then the rest of the file's, and then custom.
    """
    orders = column.orders
    if orders.day_first and orders.month_first:
        raise inconsistent(
            column.name,
            f"It has dates with the day first, such as {quoted(next(iter(orders.day_first)))}, "
            f"and with the month first, such as {quoted(next(iter(orders.month_first)))}. "
            "Write them one way.",
        )
    if orders.day_first:
        return True
    if orders.month_first:
        return False
    if not orders.ambiguous:
        return None

    file_has_day_first = any(other.orders.day_first for other in others)
    file_has_month_first = any(other.orders.month_first for other in others)
    if file_has_day_first != file_has_month_first:
        return file_has_day_first
    example = next(iter(orders.ambiguous))
    if "." in example:  # No country writes dotted dates with the month first.
        return True
    statement = f"{quoted(example)} could have the day or the month first."
    remedy = Remedy("day_first", (True, False))
    raise InputError(Notice(None, column.name, statement, "ambiguous_date", remedy=remedy))


def inconsistent(column: str, statement: str) -> InputError:
    """Make the error for a column whose cells are spelled in ways that cannot be compared."""
    remedy = Remedy("ignore", (column,), "Or leave it out with {}.")
    return InputError(Notice(None, column, statement, "inconsistent_column", remedy=remedy))


def _is_date(cell: str) -> bool:
    return parse_date(cell, True) is not None or parse_date(cell, False) is not None


def _is_time(cell: str) -> bool:
    return parse_time(cell) is not None


def _first_match(texts: pl.Series, pattern: str) -> str | None:
    matches = texts.filter(texts.str.contains(pattern))
    return str(matches[0]) if len(matches) else None
