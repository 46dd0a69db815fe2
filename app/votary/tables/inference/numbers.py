"""Learns a column of numbers."""

from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl

from votary.errors import Notice, Remedy, listed, quoted
from votary.schema import CategoricalColumn, NumericColumn
from votary.schema.numbers import OTHER_MARK, DecimalMark
from votary.schema.spelling import MISSING_NUMBER_WORDS, MISSING_WORDS, as_text, tidy
from votary.tables.column_readers import read_cells
from votary.tables.inference.typed_column import TypedColumn, missing_words
from votary.tables.profiles import NumberProfile, inconsistent

_MAX_LABELS = 100  # A column with more different cells does not hold labels.


def learn_stored_numbers(series: pl.Series, gaps: set[str]) -> TypedColumn:
    """Learn a column of a numeric type. An infinity is a stray word, as it is in a CSV file."""
    strays: Counter[str] = Counter()
    if series.dtype.is_float():
        strays.update(str(cell) for cell in series.filter(series.is_infinite()))
    return _learn(series, NumericColumn(name=series.name), [], strays, gaps)


def learn_written_numbers(
    series: pl.Series,
    profile: NumberProfile,
    decimal: DecimalMark,
    gaps: set[str],
    suffix: str = "",
) -> TypedColumn:
    """Learn numbers that are written as text. `profile` is that of the cells without `suffix`."""
    _check_comparable(series.name, profile)
    other_mark = OTHER_MARK[decimal]
    column = NumericColumn(
        name=series.name,
        decimal=decimal,
        thousands=other_mark if profile.groups_with(other_mark) else None,
        unit="".join(profile.units),
        suffix=suffix,
    )
    words = [*profile.strays, *profile.marks]
    if words:
        series = series.set(profile.texts.str.strip_chars().is_in(words), None)
    remarks = _spelling_remarks(column, profile)
    return _learn(series, column, remarks, profile.strays, gaps | set(profile.marks))


def as_tick_box(typed: TypedColumn, series: pl.Series) -> TypedColumn | None:
    """Return a column of one number against blanks as yes and no, or None for any other column.

    The number becomes a category, so that a later 0 never counts as yes.
    """
    column = typed.column
    is_blank = np.isnan(typed.values)
    if not (isinstance(column, NumericColumn) and column.low == column.high and is_blank.any()):
        return None
    first_ticked_row = int(is_blank.argmin())
    tick = tidy(as_text(series[first_ticked_row]))
    gaps = {*column.missing, *MISSING_NUMBER_WORDS} - MISSING_WORDS
    box = CategoricalColumn(
        name=column.name, categories=(tick,), common=(tick,), typical=0, missing=tuple(sorted(gaps))
    )
    values = np.where(is_blank, np.nan, 0.0)
    return TypedColumn("categorical", values, box, [f"{quoted(tick)} or blank"], typed.stray_note)


def respelled_numbers(texts: pl.Series) -> list[str]:
    """Return cells such as 1.1 and 1.10, which may be labels if the column has few values."""
    if texts.head(10 * _MAX_LABELS).n_unique() > _MAX_LABELS:
        return []
    dotted = texts.filter(texts.str.contains(".", literal=True)).unique().str.strip_chars()
    fractions = dotted.filter(dotted.str.contains(r"^[0-9]+\.0*[1-9][0-9]*$"))
    spellings: dict[str, list[str]] = {}  # By the number without its trailing zeros.
    for cell in fractions.unique().sort():
        spellings.setdefault(cell.rstrip("0"), []).append(cell)
    for cells in spellings.values():
        if len(cells) > 1:
            return cells
    return []


def respelling_warning(series: pl.Series) -> Notice | None:
    """Return a warning if cells that may be different labels are read as one number."""
    if series.dtype != pl.String:
        return None
    cells = respelled_numbers(series)
    if not cells:
        return None
    statement = f"{listed(cells)} are read as one number."
    remedy = Remedy("categorical", (series.name,), "If they are labels, give {}.")
    return Notice(None, series.name, statement, "merged_spellings", remedy=remedy)


def _check_comparable(name: str, profile: NumberProfile) -> None:
    """Refuse a column that mixes currencies, or percentages with shares."""
    units = profile.units
    if len(units) > 1:
        statement = f"It mixes {listed(units)}, so its numbers cannot be compared. Use one unit."
        raise inconsistent(name, statement)
    share = profile.bare_share if units == ["%"] else None
    if share:
        statement = f"It mixes percentages with shares such as {quoted(share)}. Write them one way."
        raise inconsistent(name, statement)


def _spelling_remarks(column: NumericColumn, profile: NumberProfile) -> list[str]:
    remarks = []
    if column.suffix:
        remarks.append(f"in {column.suffix}")
    if column.decimal == "," and profile.texts.str.contains(",").any():
        remarks.append("decimal comma")
    if column.thousands:
        remarks.append(f"{quoted(column.thousands)} separates thousands")
    if column.unit:
        remarks.append(f"the sign {column.unit} is dropped")
    if profile.marks:
        remarks.append(f"{listed(profile.marks, most=5)} is missing")
    return remarks


def _learn(
    series: pl.Series,
    column: NumericColumn,
    remarks: list[str],
    strays: Counter[str],
    gaps: set[str],
) -> TypedColumn:
    """Read the cells with a column whose spelling is settled, and learn the column's range."""
    column = replace(column, missing=missing_words(strays, gaps), punctuation_gaps=True)
    values = read_cells(series, column).checked_values()
    has_fractions = np.any(values % 1 > 0)
    if column.decimal == "." and not has_fractions:
        column = replace(column, thousands=",")  # Among whole numbers, a comma can only group.
    column = replace(column, heeds_signs=True)
    return TypedColumn.ordered(column, values, remarks, strays)
