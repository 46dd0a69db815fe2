"""Works out from whole columns how a file spells its numbers, gaps and dates."""

import re
from collections import Counter
from dataclasses import dataclass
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
OTHER_MARK: dict[DecimalMark, DecimalMark] = {".": ",", ",": "."}


def sample_cells(texts: pl.Series, count: int) -> list[str]:
    """About `count` cells from all over a column, gaps aside."""
    texts = texts.drop_nulls() if texts.has_nulls() else texts
    step = max(1, len(texts) // count)
    # On a short column, a call to Polars costs more than the cells do.
    cells = texts.to_list()[::step] if len(texts) <= 2000 else texts.gather_every(step)
    return [cell for cell in cells if fold_text(cell) not in _ALL_MISSING_WORDS]


def outweigh(values: int, different: int, strays: Counter[str]) -> bool:
    """Whether so many cells, with so many different values, make the other words mere strays."""
    share = values / (values + strays.total())
    if different > 10:
        return share >= 0.8 or (share >= 0.5 and len(strays) <= 5)
    return share >= 0.98 or (strays.total() == 1 and share >= 0.8)


class NumberProfile:
    """What is in a column of text that may hold numbers."""

    def __init__(self, texts: pl.Series) -> None:
        self.texts = texts
        self.gaps: set[str] = set()
        self.marks: Counter[str] = Counter()  # Lone punctuation, which stands for a gap too.
        self.strays: Counter[str] = Counter()
        self._formatted: dict[str, ParsedNumber] = {}
        is_plain = pl.Series(np.isfinite(plain_numbers(texts).to_numpy()))
        self._plain = texts.filter(is_plain)
        self.numbers = len(self._plain)
        if self.numbers + texts.null_count() < len(texts):
            self._count_others(texts.filter(~is_plain).drop_nulls())

    def _count_others(self, others: pl.Series) -> None:
        # A million prices have only a few shapes. A first digit is kept, as 0,125 is no thousand.
        shapes = others.str.replace_all(r"(?-u:\B)[0-9]", "1")
        examples = others.gather(shapes.arg_unique())
        parsed = {
            shape: parse_number(cell)
            for shape, cell in zip(shapes.unique(maintain_order=True), examples, strict=True)
        }
        self._formatted = {
            cell: number for cell, number in zip(examples, parsed.values(), strict=True) if number
        }
        words = others.filter(shapes.is_in([shape for shape in parsed if not parsed[shape]]))
        self.numbers += len(others) - len(words)
        for word, times in words.alias("word").value_counts().sort("word").iter_rows():
            if fold_text(word) in _ALL_MISSING_WORDS:
                self.gaps.add(fold_text(word))
            else:
                (self.marks if is_punctuation(word) else self.strays)[word.strip()] += times

    @property
    def mostly_numbers(self) -> bool:
        """Numbers with a few strays, as opposed to categories such as 1, 2, 3 and 'more'."""
        # Several marks beside a few numbers are grades, such as 0, *, ** and ***.
        return self._outweigh(self.strays if len(self.marks) < 3 else self.strays + self.marks)

    def _outweigh(self, strays: Counter[str]) -> bool:
        strays = Counter({word: n for word, n in strays.items() if not _ERROR.fullmatch(word)})
        if not strays or not self.numbers:
            return self.numbers > 0
        others = len(self.strays) + len(self.marks) + len(self.gaps)
        return outweigh(self.numbers, self.texts.n_unique() - others, strays)

    @property
    def code(self) -> str | None:
        """A cell that shows codes: a leading zero, or more digits than a float can hold."""
        head: list[str] = self._plain.head(1000).to_list()
        if head and all(map(_LONG_CODE.fullmatch, head)):
            return head[0]
        has_fractions = any("." in cell for cell in head)
        return None if has_fractions else _first(self._plain, r"^\s*0[0-9]+\s*$")

    @property
    def bare_share(self) -> str | None:
        """A cell such as 0.45, if the numbers that have no unit are all less than one."""
        sizes = np.abs(plain_numbers(self._plain).to_numpy())
        return str(self._plain[int(sizes.argmax())]) if 0 < sizes.max(initial=0) < 1 else None

    @property
    def could_be_stored(self) -> bool:
        """Whether the likes of 1.234 may be a workbook's own numbers, which always have a point.

        They are not if the column shows that it was typed: by 1.200, 1,234 or 1.234,5.
        """
        typed = any(
            number.ambiguous or (number.with_point is None and "." in cell)
            for cell, number in self._formatted.items()
        )
        return bool(self.ambiguous) and not (typed or _first(self._plain, r"\.[0-9]{2}0\s*$"))

    @property
    def units(self) -> list[str]:
        return sorted({number.unit for number in self._formatted.values()} - {""})

    @cached_property
    def required_marks(self) -> set[DecimalMark]:
        """The decimal marks that some cell cannot be read without."""
        marks: set[DecimalMark] = {
            "." if number.with_comma is None else ","
            for number in self._formatted.values()
            if None in number[:2]
        }
        if any("." in cell and not re.match(AMBIGUOUS_POINT, cell) for cell in self._plain.head(9)):
            return marks | {"."}  # The usual case, settled without a pass over the column.
        pointed = self._plain.filter(self._plain.str.contains(".", literal=True))
        if len(pointed) and not pointed.str.contains(AMBIGUOUS_POINT).all():
            marks.add(".")
        return marks

    @cached_property
    def ambiguous(self) -> str | None:
        """A cell such as 1,234, whose value depends on the decimal mark."""
        formatted = (cell for cell, number in self._formatted.items() if number.ambiguous)
        return next(formatted, None) or _first(self._plain, AMBIGUOUS_POINT)

    def groups_with(self, mark: DecimalMark) -> bool:
        """Whether `mark`, known not to be the decimal mark, occurs between thousands."""
        pattern = f"[0-9][{mark}][0-9]{{3}}"
        return any(mark in cell for cell in self._formatted) or (
            mark == "." and _first(self._plain, pattern) is not None
        )


@dataclass
class DateProfile:
    """What is in a column of text that holds dates, or times of day."""

    name: str
    time_only: bool
    orders: dict[bool, str]  # For day first and for month first, a cell that needs that order.
    ambiguous: str | None

    @classmethod
    def of(cls, texts: pl.Series) -> "DateProfile | None":
        sample = sample_cells(texts, 200)
        glimpse = sample[:: max(1, len(sample) // 8)]
        if not any(_is_date(cell) or parse_time(cell) is not None for cell in glimpse):
            return None
        dates = sum(_is_date(cell) for cell in sample)
        times = sum(parse_time(cell) is not None for cell in sample)
        if max(dates, times) < 0.8 * len(sample):
            return None
        profile = cls(texts.name, times > dates or _is_clock(texts, times, dates), {}, None)
        if not profile.time_only:
            firsts = {
                order: next(iter(cells), None) for order, cells in count_orders(texts).items()
            }
            profile.ambiguous = firsts.pop(None)
            profile.orders = {bool(order): cell for order, cell in firsts.items() if cell}
        return profile


def count_orders(texts: pl.Series) -> dict[bool | None, Counter[str]]:
    """The dates that need the day first (True), the month first (False), or to be told (None)."""
    orders: dict[bool | None, Counter[str]] = {True: Counter(), False: Counter(), None: Counter()}
    days = texts.str.extract(r"(?:^|\s)([0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{2,4})").drop_nulls()
    for cell, times in zip(days.unique(maintain_order=True), days.unique_counts(), strict=True):
        day_first, month_first = parse_date(cell, True), parse_date(cell, False)
        if (day_first is None) != (month_first is None):
            orders[month_first is None][cell] = times
        elif day_first != month_first:
            orders[None][cell] = times
    return orders


def choose_decimal(
    column: NumberProfile, others: list[NumberProfile], separator: str | None
) -> DecimalMark:
    """The column's own evidence counts first, then the rest of the file's, then custom."""
    if len(column.required_marks) == 1:
        return next(iter(column.required_marks))
    required_marks = column.required_marks or set[DecimalMark]().union(
        *(other.required_marks for other in others)
    )
    if len(required_marks) == 1:
        return next(iter(required_marks))
    if (cell := column.ambiguous) is None:
        return "."
    if not column.required_marks:
        if separator == "," or set(column.units) & {"$", "£"}:
            return "."
        # Measurements to three places all have a point; counts such as 950 and 1.200 do not.
        all_pointed = column.texts.str.contains(".", literal=True).sum() >= column.numbers
        if "." in cell and separator != ";" and (all_pointed or separator is None):
            return "."
    doubt = f"{quoted(cell)} could have a decimal mark or a thousands separator."
    remedy = Remedy("decimal", (".", ","))
    raise InputError(Notice(None, column.texts.name, doubt, "ambiguous_number", remedy=remedy))


def choose_day_first(column: DateProfile, others: list[DateProfile]) -> bool | None:
    if len(column.orders) == 2:
        raise inconsistent(
            column.name,
            f"It has dates with the day first, such as {quoted(column.orders[True])}, and with the "
            f"month first, such as {quoted(column.orders[False])}. Write them one way.",
        )
    if column.orders or column.ambiguous is None:
        return next(iter(column.orders), None)
    if len(orders := {order for other in others for order in other.orders}) == 1:
        return orders.pop()
    if "." in column.ambiguous:  # No country writes dotted dates with the month first.
        return True
    doubt = f"{quoted(column.ambiguous)} could have the day or the month first."
    remedy = Remedy("day_first", (True, False))
    raise InputError(Notice(None, column.name, doubt, "ambiguous_date", remedy=remedy))


def inconsistent(column: str, statement: str) -> InputError:
    remedy = Remedy("ignore", (column,), "Or leave it out with {}.")
    return InputError(Notice(None, column, statement, "inconsistent_column", remedy=remedy))


def _is_date(cell: str) -> bool:
    return parse_date(cell, True) is not None or parse_date(cell, False) is not None


def _is_clock(texts: pl.Series, times: int, dates: int) -> bool:
    """A spreadsheet's bare times read as dates too; 10.03.04 alone is likelier a date."""
    return times == dates and bool(texts.str.contains(":", literal=True).any())


def _first(texts: pl.Series, pattern: str) -> str | None:
    found = texts.filter(texts.str.contains(pattern))
    return str(found[0]) if len(found) else None
