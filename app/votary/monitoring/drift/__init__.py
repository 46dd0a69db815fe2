"""Finding how new rows differ from the training data."""

from votary.monitoring.drift.columns import unseen_categories
from votary.monitoring.drift.detector import DriftDetector
from votary.monitoring.drift.findings import DriftFinding

__all__ = ["DriftDetector", "DriftFinding", "unseen_categories"]
