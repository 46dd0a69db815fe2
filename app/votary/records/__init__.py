"""The database of predictions and their outcomes. Importing this package imports SQLAlchemy."""

from votary.records.address import without_password
from votary.records.database import Database
from votary.records.documents import Document
from votary.records.erasing import Erased, erase_before, erase_ids
from votary.records.history import History, PeriodCount, Record, labelled_rows
from votary.records.writing import NewOutcome, NewRecord, add_outcomes, add_records

__all__ = [
    "Database",
    "Document",
    "Erased",
    "History",
    "NewOutcome",
    "NewRecord",
    "PeriodCount",
    "Record",
    "add_outcomes",
    "add_records",
    "erase_before",
    "erase_ids",
    "labelled_rows",
    "without_password",
]
