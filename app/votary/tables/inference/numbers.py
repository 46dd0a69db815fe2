"""Learns a column of numbers."""

from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl

from votary.errors import Notice, Remedy, listed, quoted
from votary.schema import CategoricalColumn, NumericColumn
from votary.schema.numbers import DecimalMark
from votary.schema.spelling import MISSING_NUMBER_WORDS, MISSING_WORDS, as_text, tidy
from votary.tables.column_readers import read_cells
from votary.tables.inference.typed_column import TypedColumn, missing_words
from votary.tables.profiles import OTHER_MARK, NumberProfile, inconsistent

_MAX_LABELS = 100


def learn_stored_numbers(series: pl.Series, gaps: set[str]) -> TypedColumn:
    """A column that has a numeric type. An infinity is a stray word, as it is in a CSV file."""
    strays = Counter(
        map(str, series.filter(series.is_infinite()) if series.dtype.is_float() else ())
    )
    return _read(series, NumericColumn(name=series.name), [], strays, gaps)


def learn_written_numbers(
    series: pl.Series,
    profile: NumberProfile,
    decimal: DecimalMark,
    gaps: set[str],
    suffix: str = "",
) -> TypedColumn:
    """A column of text. `profile` is that of its cells without the `suffix`."""
    units = profile.units
    if len(units) > 1:
        fault = f"It mixes {listed(units)}, so its numbers cannot be compared. Use one unit."
        raise inconsistent(series.name, fault)
    if units == ["%"] and (share := profile.bare_share):
        fault = f"It mixes percentages with shares such as {quoted(share)}. Write them one way."
        raise inconsistent(series.name, fault)
    grouped = profile.groups_with(OTHER_MARK[decimal])
    remarks = [
        *[f"in {suffix}"] * bool(suffix),
        *["decimal comma"] * (decimal == "," and bool(profile.texts.str.contains(",").any())),
        *[f"{quoted(OTHER_MARK[decimal])} separates thousands"] * grouped,
        *(f"the sign {unit} is dropped" for unit in units),
        *[f"{listed(profile.marks, most=5)} is missing"] * bool(profile.marks),
    ]
    column = NumericColumn(
        name=series.name,
        decimal=decimal,
        thousands=OTHER_MARK[decimal] if grouped else None,
        unit="".join(units),
        suffix=suffix,
    )
    if others := list(profile.strays + profile.marks):
        series = series.set(profile.texts.str.strip_chars().is_in(others), None)
    return _read(series, column, remarks, profile.strays, gaps | set(profile.marks))


def as_tick_box(found: TypedColumn, series: pl.Series) -> TypedColumn | None:
    """One number against blanks is yes and no. It is a category, so that 0 never counts as yes."""
    column, blank = found.column, np.isnan(found.values)
    if not (isinstance(column, NumericColumn) and column.low == column.high and blank.any()):
        return None
    tick = tidy(as_text(series[int(blank.argmin())]))
    gaps = tuple(sorted({*column.missing, *MISSING_NUMBER_WORDS} - MISSING_WORDS))
    box = CategoricalColumn(name=column.name, categories=(tick,), typical=0, missing=gaps)
    values = np.where(blank, np.nan, 0.0)
    return TypedColumn("categorical", values, box, [f"{quoted(tick)} or blank"], found.strays)


def respelled_numbers(texts: pl.Series) -> list[str]:
    """Cells such as 1.1 and 1.10, which may be labels if the column has few values."""
    if texts.head(10 * _MAX_LABELS).n_unique() > _MAX_LABELS:
        return []
    dotted = texts.filter(texts.str.contains(".", literal=True)).unique().str.strip_chars()
    spellings: dict[str, list[str]] = {}
    for cell in dotted.filter(dotted.str.contains(r"^[0-9]+\.0*[1-9][0-9]*$")).unique().sort():
        spellings.setdefault(cell.rstrip("0"), []).append(cell)
    return next((cells for cells in spellings.values() if len(cells) > 1), [])


def respelling_warning(series: pl.Series) -> Notice | None:
    if series.dtype != pl.String or not (cells := respelled_numbers(series)):
        return None
    remedy = Remedy("categorical", (series.name,), "If they are labels, give {}.")
    doubt = f"{listed(cells)} are read as one number."
    return Notice(None, series.name, doubt, "merged_spellings", remedy=remedy)


def _read(
    series: pl.Series,
    column: NumericColumn,
    remarks: list[str],
    strays: Counter[str],
    gaps: set[str],
) -> TypedColumn:
    column = replace(column, missing=missing_words(strays, gaps), punctuation_gaps=True)
    values = read_cells(series, column).checked_values()
    if column.decimal == "." and not np.any(values % 1 > 0):
        column = replace(column, thousands=",")  # Among whole numbers, a comma can only group.
    return TypedColumn.ordered(column, values, remarks, strays)
