"""What a finding of drift is, and the order in which findings are shown."""

from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from votary.monitoring.drift.proportions import Proportions
from votary.store import StoredModel
from votary.support.text import percent

DriftKind: TypeAlias = Literal[
    "unseen", "blanks", "shift", "hours", "vocabulary", "relation", "predictions"
]


@dataclass(frozen=True)
class DriftFinding:
    """One way in which new rows differ from the training data."""

    kind: DriftKind
    column: str
    share: float  # Of the new rows, those that it is about. For a correlation r, (1 + r) / 2.
    expected: float  # The same in training.
    message: str
    importance: float = 1.0  # The column's share of all that the model relies on.


def share_finding(
    kind: DriftKind, column: str, claim: str, observed: Proportions, usual: Proportions, index: int
) -> DriftFinding:
    """Word a finding about the share at `index`. A claim reads like "cells are blank"."""
    share = float(observed.shares[index])
    expected = float(usual.shares[index])
    message = f"{percent(share)} of {claim}, against {percent(expected)} in training."
    return DriftFinding(kind, column, share, expected, message)


def ranked(findings: list[DriftFinding], importance: dict[str, float]) -> list[DriftFinding]:
    """Order findings by the size of the change times the importance of the column."""

    def impact(finding: DriftFinding) -> tuple[float, float]:
        change = abs(finding.share - finding.expected)
        return finding.importance * change, change

    weighed = [replace(finding, importance=importance[finding.column]) for finding in findings]
    return sorted(weighed, key=impact, reverse=True)


def importance_shares(model: StoredModel) -> dict[str, float]:
    """Return each column's share of the importance, or else of the information gain."""
    amounts = {entry["name"]: entry["importance"] for entry in model.record.get("importance", [])}
    if not any(amounts.values()):
        amounts = {entry["name"]: entry["gain"] for entry in model.record["ranking"]}
    total = sum(amounts.values()) or 1.0
    columns = model.ensemble.schema.columns
    return {column.name: amounts.get(column.name, 0.0) / total for column in columns}
