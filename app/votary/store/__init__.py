"""Numbered, immutable model versions in a folder."""

from votary.evaluation.formatting import Score
from votary.store.model import StoredModel, TrainingRecord
from votary.store.versions import Store, check_name

__all__ = ["Score", "Store", "StoredModel", "TrainingRecord", "check_name"]
