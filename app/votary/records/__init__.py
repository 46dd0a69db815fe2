"""The database of predictions and their outcomes. Importing this package imports SQLAlchemy."""

from votary.records.address import without_password
from votary.records.database import Database
from votary.records.history import History, PeriodCount, Record, labelled_rows
from votary.records.writing import NewRecord, add_outcomes, add_records, erase_before, erase_ids

__all__ = [
    "Database",
    "History",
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
