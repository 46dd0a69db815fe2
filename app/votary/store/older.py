"""What versions of formats 1 and 2 did not store, worked out from their schema and their sample."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from votary.errors import Notice
from votary.schema import Column, DateColumn, NumericColumn, Target
from votary.support.arrays import Floats

_MERGED_SPELLINGS = re.compile(r"(?s)(Spellings are merged into one category, [^:]*):.*")
_DROPPED_SIGN = re.compile(r"the sign (\S+) is dropped")
_STRAY_WORDS = re.compile(r"(?s)(read as missing): .*?(?=\. If it holds categories|\Z)")


def upgraded_column(column: Column, sample: Floats) -> Column:
    """Return a column that refuses doubtful signs and zones, as a new one does."""
    known = sample[~np.isnan(sample)]
    if isinstance(column, NumericColumn):
        # Callers may have long sent 0.5 for 0.5%, so a size that training had stays a percentage.
        sizes = np.abs([*known, column.low, column.high])
        smallest = float(sizes[sizes > 0].min(initial=1))
        return replace(column, heeds_signs=True, max_share_limit=smallest)
    if isinstance(column, DateColumn):
        zoned = column.zoned
        if zoned is None and column.holds_days and not np.any(known % 1):
            zoned = False  # Format 1 kept no note of zones, but days have none.
        return replace(column, zoned=zoned, heeds_zones=zoned is not None)
    return column


def upgraded_target(target: Target, reading: dict[str, Any]) -> Target:
    """Return a target that refuses another sign than training's, which only its note recorded."""
    if target.classes:
        return target
    notes = {column["name"]: column["note"] for column in reading["columns"]}
    sign = _DROPPED_SIGN.search(notes.get(target.name, ""))
    return replace(target, unit=sign[1] if sign else "")


def upgraded_warning(text: str) -> Notice:
    """Return a warning without the cells that it quotes."""
    return Notice.general(_without_cells(text), "training")


def upgraded_reading(reading: dict[str, Any]) -> dict[str, Any]:
    """Return the account of a table's reading without the cells that it quotes."""
    columns = [column | {"note": _without_cells(column["note"])} for column in reading["columns"]]
    return reading | {"columns": columns, "notes": list(map(_without_cells, reading["notes"]))}


def _without_cells(text: str) -> str:
    """Drop the examples of merged spellings and of stray words, which may be people's names."""
    return _STRAY_WORDS.sub(r"\1", _MERGED_SPELLINGS.sub(r"\1.", text))
