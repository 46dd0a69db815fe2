"""Gives Arrow's rarer types the form that the same column has in a pandas frame."""

import json
import os
import re

import polars as pl

# Polars panics at a zone such as +05:30, which Arrow allows, unless it is told this.
os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")

_SECONDS_IN = {"D": 86_400, "h": 3_600, "H": 3_600, "min": 60, "T": 60, "s": 1, "S": 1}
_BRACKETS = {"left": "[)", "right": "(]", "both": "[]"}


def plain_type(series: pl.Series) -> pl.Series:
    dtype = series.dtype
    if isinstance(dtype, pl.Datetime) and (dtype.time_zone or "").startswith(("+", "-")):
        return series.dt.convert_time_zone("UTC")
    if not isinstance(dtype, pl.BaseExtension):
        return series
    stored = series.ext.storage()
    if dtype.ext_name() == "pandas.period" and stored.dtype == pl.Int64:
        return _periods(stored, _setting(dtype, "freq"))
    if dtype.ext_name() == "pandas.interval" and stored.dtype == pl.Struct:
        return _intervals(stored, _setting(dtype, "closed"))
    return stored != 0 if dtype.ext_name() == "arrow.bool8" else stored


def _periods(counts: pl.Series, frequency: str) -> pl.Series:
    """Periods are counted from 1970. Weeks and the like are left as that count."""
    unit = re.sub(r"^\d+|-.*", "", frequency)
    if unit in _SECONDS_IN:
        return (counts * _SECONDS_IN[unit] * 1000).cast(pl.Datetime("ms"))
    if unit == "M":
        months = (counts % 12 + 1).cast(pl.String).str.zfill(2)
        return (counts // 12 + 1970).cast(pl.String) + "-" + months
    if unit == "Q":
        return (counts // 4 + 1970).cast(pl.String) + "Q" + (counts % 4 + 1).cast(pl.String)
    return counts + 1970 if unit in ("Y", "A") else counts


def _intervals(ends: pl.Series, closed: str) -> pl.Series:
    opening, closing = tuple(_BRACKETS.get(closed, "()"))
    bounds = pl.concat_str(pl.all().cast(pl.String), separator=", ")
    return ends.struct.unnest().select(opening + bounds + closing).to_series().alias(ends.name)


def _setting(dtype: pl.BaseExtension, key: str) -> str:
    try:
        return str(json.loads(dtype.ext_metadata() or "")[key])
    except (ValueError, LookupError, TypeError):
        return ""
