"""Keeps a spreadsheet from running the text of a CSV file as a formula."""

import polars as pl

_FORMULA = r"^(?:[\t\r]|\s*[-=+@\x{ff1d}\x{ff0b}\x{ff0d}\x{ff20}])"
# A lone sign is inert, and is a common label.
_SIGNED_NUMBER = r"^ *[-+](?:[$€£]?[.,]?[0-9][0-9.,]*(?:[eE][-+]?[0-9]+)? ?[%€]?)? *$"


def escape_formulas(frame: pl.DataFrame) -> pl.DataFrame:
    """Put an apostrophe before each cell and column name that would start a formula."""
    names = _escaped(pl.Series(frame.columns, dtype=pl.String))
    columns = []
    for name, column in zip(names, frame, strict=True):
        if _holds_text(column):
            column = _escaped(column.cast(pl.String))
        columns.append(column.alias(name))
    return pl.DataFrame(columns)


def _holds_text(column: pl.Series) -> bool:
    return column.dtype in (pl.String, pl.Categorical, pl.Enum)


def _escaped(texts: pl.Series) -> pl.Series:
    starts_formula = texts.str.contains(_FORMULA)
    is_number = texts.str.contains(_SIGNED_NUMBER)
    is_risky = (starts_formula & ~is_number).fill_null(False)
    if not is_risky.any():
        return texts
    return ("'" + texts).zip_with(is_risky, texts)
