"""Keeps a spreadsheet from running the text of a CSV file as a formula."""

import polars as pl

_FORMULA = r"^(?:[\t\r]|\s*[-=+@\x{ff1d}\x{ff0b}\x{ff0d}\x{ff20}])"
# A lone sign is inert, and is a common label.
_SIGNED_NUMBER = r"^ *[-+](?:[$€£]?[.,]?[0-9][0-9.,]*(?:[eE][-+]?[0-9]+)? ?[%€]?)? *$"


def escape_formulas(frame: pl.DataFrame) -> pl.DataFrame:
    """Put an apostrophe before each cell and column name that would start a formula."""
    names = _escaped(pl.Series(frame.columns, dtype=pl.String))
    return pl.DataFrame(
        [
            (_escaped(column.cast(pl.String)) if _holds_text(column) else column).alias(name)
            for name, column in zip(names, frame, strict=True)
        ]
    )


def _holds_text(column: pl.Series) -> bool:
    return column.dtype in (pl.String, pl.Categorical, pl.Enum)


def _escaped(texts: pl.Series) -> pl.Series:
    risky = (texts.str.contains(_FORMULA) & ~texts.str.contains(_SIGNED_NUMBER)).fill_null(False)
    return ("'" + texts).zip_with(risky, texts) if risky.any() else texts
