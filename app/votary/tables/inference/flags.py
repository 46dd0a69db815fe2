"""Finds the columns in which a statistical office's flags follow the numbers, as in 125 b."""

import re

import polars as pl

from votary.schema.numbers import FLAGGED, parse_number, without_flags
from votary.schema.spelling import is_punctuation
from votary.tables.profiles import sample_cells

_OFFICE_HEADING = re.compile(r"(?i)\\time(?:_period)?$")
_OFFICE_GAP = ":"
_SAMPLE_CELLS = 200
_ALSO_UNITS = {"d", "s"}
_FLAGGED = re.compile(FLAGGED)


def flagged_columns(series: dict[str, pl.Series]) -> set[str]:
    """Return the columns of numbers that may have flags, if the table shows that it uses them.

    A flag looks like a unit, so it takes the office's own heading or gap, or else a column of bare
    numbers in which a few have different flags.
    """
    texts = {name: cells for name, cells in series.items() if cells.dtype == pl.String}
    samples = {name: sample_cells(cells, _SAMPLE_CELLS) for name, cells in texts.items()}
    is_from_office = any(map(_OFFICE_HEADING.search, series))
    if not (is_from_office or any(map(_shows_flags, samples.values()))):
        return set()
    return {name for name, sample in samples.items() if _holds_numbers(sample)}


def drop_flags(texts: pl.Series) -> pl.Series:
    """Return the cells without the flags that follow their numbers."""
    return texts.str.replace(FLAGGED, "${1}")


def _shows_flags(sample: list[str]) -> bool:
    flags = [parts[2] for parts in map(_FLAGGED.match, sample) if parts]
    if not flags or not _holds_numbers(sample):
        return False
    if any(map(_is_office_gap, sample)):
        return True
    are_varied = len(set(flags)) > 1 and not set(flags) <= _ALSO_UNITS
    return are_varied and 2 * len(flags) < len(sample)


def _holds_numbers(sample: list[str]) -> bool:
    return all(is_punctuation(cell) or parse_number(cell) for cell in map(without_flags, sample))


def _is_office_gap(cell: str) -> bool:
    return without_flags(cell).strip() == _OFFICE_GAP
