"""Giving Arrow's rarer types the form that the same column has in a pandas frame."""

import json
import os
import re

import polars as pl

from votary.schema.dates import written_offset

# Polars panics at a zone such as +05:30, which Arrow allows, unless it is told this.
os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")

_SECONDS_IN = {"D": 86_400, "h": 3_600, "H": 3_600, "min": 60, "T": 60, "s": 1, "S": 1}
_BRACKETS = {"left": ("[", ")"), "right": ("(", "]"), "both": ("[", "]")}
_EPOCH_YEAR = 1970


def plain_type(series: pl.Series) -> pl.Series:
    """Return a column without an extension type or a time zone that is a bare offset."""
    dtype = series.dtype
    if isinstance(dtype, pl.Datetime) and (dtype.time_zone or "").startswith(("+", "-")):
        return _with_offset(series, dtype.time_zone or "")
    if not isinstance(dtype, pl.BaseExtension):
        return series
    stored = series.ext.storage()
    if dtype.ext_name() == "pandas.period" and stored.dtype == pl.Int64:
        return _periods(stored, _setting(dtype, "freq"))
    if dtype.ext_name() == "pandas.interval" and stored.dtype == pl.Struct:
        return _intervals(stored, _setting(dtype, "closed"))
    if dtype.ext_name() == "arrow.bool8":
        return stored != 0
    return stored


def _with_offset(moments: pl.Series, offset: str) -> pl.Series:
    """Return times as a CSV file would have them. In UTC, they might fall on another day."""
    local = moments.dt.convert_time_zone("UTC").dt.replace_time_zone(None) + written_offset(offset)
    return local.dt.to_string("%Y-%m-%dT%H:%M:%S%.f") + offset


def _periods(counts: pl.Series, frequency: str) -> pl.Series:
    """Return periods, which are counted from 1970, as dates or text. Weeks stay as counts."""
    unit = re.sub(r"^\d+|-.*", "", frequency)  # Such as "Q", from "2Q-DEC".
    if unit in _SECONDS_IN:
        milliseconds = counts * _SECONDS_IN[unit] * 1000
        return milliseconds.cast(pl.Datetime("ms"))
    if unit == "M":
        years = counts // 12 + _EPOCH_YEAR
        months = counts % 12 + 1
        return years.cast(pl.String) + "-" + months.cast(pl.String).str.zfill(2)
    if unit == "Q":
        years = counts // 4 + _EPOCH_YEAR
        quarters = counts % 4 + 1
        return years.cast(pl.String) + "Q" + quarters.cast(pl.String)
    if unit in ("Y", "A"):
        return counts + _EPOCH_YEAR
    return counts


def _intervals(ends: pl.Series, closed: str) -> pl.Series:
    """Return intervals as text, such as "(0, 5]"."""
    opening, closing = _BRACKETS.get(closed, ("(", ")"))
    bounds = pl.concat_str(pl.all().cast(pl.String), separator=", ")
    texts = ends.struct.unnest().select(opening + bounds + closing)
    return texts.to_series().alias(ends.name)


def _setting(dtype: pl.BaseExtension, key: str) -> str:
    """Return an entry of an extension type's metadata, or "" if there is none."""
    try:
        return str(json.loads(dtype.ext_metadata() or "")[key])
    except (ValueError, LookupError, TypeError):
        return ""
