"""The profiles of all of a table's columns, each kind made when it is first needed."""

from functools import cached_property

import polars as pl

from votary.schema.numbers import parse_number
from votary.schema.spelling import is_punctuation
from votary.tables.inference.quantities import DurationProfile, UnitProfile
from votary.tables.profiles import DateProfile, NumberProfile, sample_cells
from votary.tables.table import Table

_SAMPLE_CELLS = 50
_MIN_NUMBER_SHARE = 0.3  # Of a sample, before the whole column is searched for numbers.
_COMPACT_DATES = (19e6, 21e6)  # The range of integers such as 20241231.


class Evidence:
    """What a table's cells look like. Each mapping holds only the columns that fit its kind."""

    def __init__(self, table: Table, series: dict[str, pl.Series]) -> None:
        """`series` holds the table's columns of single values, simplified, by name."""
        self._table = table
        self._series = series

    @cached_property
    def numbers(self) -> dict[str, NumberProfile]:
        """The columns of text that hold numbers."""
        profiles = {}
        for name, sample in self._samples.items():
            number_count = sum(parse_number(cell) is not None for cell in sample)
            if number_count < _MIN_NUMBER_SHARE * len(sample):
                continue
            profile = NumberProfile(self._series[name])
            if profile.mostly_numbers:
                profiles[name] = profile
        return profiles

    @cached_property
    def number_gaps(self) -> set[str]:
        """The folded words that stand for a gap in any column of numbers."""
        return {word for profile in self.numbers.values() for word in profile.gaps}

    @cached_property
    def units(self) -> dict[str, UnitProfile]:
        """The columns of text that hold numbers followed by units."""
        profiles = {}
        for name, sample in self._samples.items():
            if name in self.numbers:
                continue
            profile = UnitProfile.of(self._series[name], sample)
            if profile:
                profiles[name] = profile
        return profiles

    @cached_property
    def durations(self) -> dict[str, DurationProfile]:
        """The columns of text that hold durations."""
        profiles = {}
        for name, sample in self._samples.items():
            if name in self.numbers:
                continue
            units = self.units.get(name)
            if units and units.suffix and not units.has_durations:
                continue  # A single unit is kept as it is, since 5 m may be metres.
            is_declared = self._table.declared.get(name) == "duration"
            profile = DurationProfile.of(self._series[name], sample, declared=is_declared)
            if profile:
                profiles[name] = profile
        return profiles

    @cached_property
    def dates(self) -> dict[str, DateProfile]:
        """The columns of text or of integers that hold dates or times."""
        profiles = {}
        for name, series in self._series.items():
            if series.dtype.is_integer() and series.is_between(*_COMPACT_DATES).all():
                series = series.cast(pl.String)
            if series.dtype != pl.String:
                continue
            profile = DateProfile.of(series)
            if profile:
                profiles[name] = profile
        return profiles

    @cached_property
    def _samples(self) -> dict[str, list[str]]:
        """A few cells of each column of text, to rule out most kinds cheaply."""
        samples = {}
        for name, series in self._series.items():
            if series.dtype == pl.String:
                cells = sample_cells(series, _SAMPLE_CELLS)
                samples[name] = [cell for cell in cells if not is_punctuation(cell)]
        return samples
