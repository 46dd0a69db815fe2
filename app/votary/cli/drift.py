"""Showing drift, as `votary predict` and `votary monitor` both do."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from votary.cli.output import show_text
from votary.errors import quoted

if TYPE_CHECKING:
    from votary.monitoring.drift import DriftFinding


def show_drift(
    findings: Sequence["DriftFinding"], *, rows: int | None = None, stderr: bool = False
) -> None:
    """Print each finding on a line, or say that there is none, or that the rows are too few."""
    from votary.evaluation.evidence import MIN_ROWS

    if not findings and rows is not None and rows < MIN_ROWS:
        show_text(f"It takes {MIN_ROWS} rows to rule out even gross drift.", stderr=stderr)
        return
    if not findings:
        show_text("No drift from the training data was found.", stderr=stderr)
        return
    show_text("Drift from the training data:", stderr=stderr, style="yellow")
    for finding in findings:
        subject = quoted(finding.column)
        if finding.kind == "predictions":
            subject = f"Predicted {subject}"
        show_text(f"  {subject}: {finding.message}", stderr=stderr)
