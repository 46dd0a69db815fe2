"""Numbered, immutable model versions in a folder."""

from votary.store.format import Record, Score, StoredModel
from votary.store.versions import Store, check_name

__all__ = ["Record", "Score", "Store", "StoredModel", "check_name"]
