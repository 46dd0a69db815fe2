"""The report's tables about the columns: which the model relies on, and which tell most alone."""

import math
from collections.abc import Sequence
from typing import Any

from votary.evaluation.metrics import metric_of
from votary.report.model_tables import ReportTable, TableCell, TableRow
from votary.store import StoredModel

MAX_RANKED = 30
MAX_IMPORTANT = 15  # Fewer, since they come before the leaderboard.


def importance(model: StoredModel) -> ReportTable | None:
    """None for a version that was stored without it."""
    if not (ranked := model.record.get("importance")):
        return None
    target = model.ensemble.schema.target
    loss = "log loss" if target.classes else metric_of(target).wording
    return _bars(ranked, "importance", f"Rise in {loss}", MAX_IMPORTANT)


def gain(model: StoredModel) -> ReportTable:
    heading = "Gain, bits" if model.ensemble.schema.target.classes else "Variance removed"
    return _bars(model.record["ranking"], "gain", heading, MAX_RANKED)


def _bars(ranked: Sequence[dict[str, Any]], key: str, heading: str, most: int) -> ReportTable:
    top = ranked[0][key] or 1
    places = min(max(2 - math.floor(math.log10(abs(top))), 0), 12)  # Three digits of the largest.
    rows = [
        TableRow(one["name"], [TableCell(f"{one[key]:,.{places}f}"), TableCell(bar=one[key] / top)])
        for one in ranked[:most]
    ]
    notes = [f"The first {len(rows)} of {len(ranked):,} columns."] if ranked[most:] else []
    return ReportTable(["", heading, ""], rows, notes=notes)
