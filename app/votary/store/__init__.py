"""Numbered, immutable model versions in a folder or a bucket, and each model's history."""

from votary.evaluation.formatting import Score
from votary.store.model import StoredModel, TrainingRecord
from votary.store.state import Act, Challenger, Event, ModelState, Role
from votary.store.versions import Store, check_name

__all__ = [
    "Act",
    "Challenger",
    "Event",
    "ModelState",
    "Role",
    "Score",
    "Store",
    "StoredModel",
    "TrainingRecord",
    "check_name",
]
