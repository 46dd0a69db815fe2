"""Keeps a spreadsheet from running the text of a CSV file as a formula."""

from itertools import compress

import polars as pl

from votary.schema.spelling import FORMULA, SIGNED_NUMBER


def escape_formulas(frame: pl.DataFrame) -> pl.DataFrame:
    """Put an apostrophe before each cell and column name that would start a formula."""
    names = _escaped(pl.Series(frame.columns, dtype=pl.String))
    columns = []
    for name, column in zip(names, frame, strict=True):
        if _holds_text(column):
            column = _escaped(column.cast(pl.String))
        columns.append(column.alias(name))
    return pl.DataFrame(columns)


def unescape_formulas(frame: pl.DataFrame) -> pl.DataFrame:
    """Remove from a frame of text the apostrophes that `escape_formulas` puts before cells."""
    has_apostrophes = frame.select(pl.all().str.starts_with("'").any()).row(0)
    columns = []
    for texts in compress(frame, has_apostrophes):
        is_guarded = texts.str.starts_with("'") & _is_risky(texts)
        columns.append(texts.str.slice(1).zip_with(is_guarded.fill_null(False), texts))
    return frame.with_columns(columns) if columns else frame


def _holds_text(column: pl.Series) -> bool:
    return column.dtype in (pl.String, pl.Categorical, pl.Enum)


def _is_risky(texts: pl.Series) -> pl.Series:
    starts_formula = texts.str.contains(FORMULA)
    is_number = texts.str.contains(SIGNED_NUMBER)
    return (starts_formula & ~is_number).fill_null(False)


def _escaped(texts: pl.Series) -> pl.Series:
    is_risky = _is_risky(texts)
    if not is_risky.any():
        return texts
    return ("'" + texts).zip_with(is_risky, texts)
