"""Showing drift, as `votary predict` and `votary monitor` both do."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from votary.cli.output import show_text
from votary.errors import quoted

if TYPE_CHECKING:
    from votary.monitoring.drift import DriftFinding


def show_drift(findings: Sequence["DriftFinding"], *, stderr: bool = False) -> None:
    """Print each finding on a line, or say that there is none."""
    if not findings:
        show_text("No drift from the training data was found.", stderr=stderr)
        return
    show_text("Drift from the training data:", stderr=stderr, style="yellow")
    for finding in findings:
        show_text(f"  {quoted(finding.column)}: {finding.message}", stderr=stderr)
