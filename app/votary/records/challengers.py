"""What the records hold of a challenger's work on the servers."""

from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from votary.records.history import History
from votary.records.layout import predictions, untold_answers


@dataclass(frozen=True)
class LiveCounts:
    """The numbers of rows that a challenger has met on the servers."""

    answered: int  # As a canary.
    shadowed: int
    refusals: dict[str, int]  # By their reason.


def count_live(history: History, version: int) -> LiveCounts:
    """Count what a version has done as a challenger since the start of a history's window."""

    def is_its(table: sa.Table) -> sa.ColumnElement[bool]:
        is_recent = (table.c.model == history.model) & (table.c.time >= history.since)
        return is_recent & (table.c.version == version)

    as_canary = sa.select(sa.func.count()).where(
        is_its(predictions), predictions.c.role == "canary"
    )
    refusal = untold_answers.c.refusal
    untold = sa.select(refusal, sa.func.count()).where(is_its(untold_answers)).group_by(refusal)
    by_refusal: dict[Any, int] = dict(history.connection.execute(untold).all())
    shadowed = by_refusal.pop(None, 0)
    return LiveCounts(history.connection.scalar(as_canary) or 0, shadowed, by_refusal)
