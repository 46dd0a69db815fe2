"""The database of predictions and their outcomes. Importing this package imports SQLAlchemy."""

from votary.records.address import without_password
from votary.records.challengers import LiveCounts, count_live
from votary.records.database import Database
from votary.records.documents import Document
from votary.records.erasing import Erased, erase_before, erase_ids, is_marked, knows_model, mark
from votary.records.history import History, PeriodCount, Record, Window, labelled_rows
from votary.records.spool.folder import Spool
from votary.records.spool.leftovers import clear_spool, open_records
from votary.records.spool.strays import strays_with_erased, warn_of_strays
from votary.records.writing import (
    NewOutcome,
    NewRecord,
    NewRecords,
    UntoldAnswer,
    add_outcomes,
    add_records,
    add_untold_answers,
)

__all__ = [
    "Database",
    "Document",
    "Erased",
    "History",
    "LiveCounts",
    "NewOutcome",
    "NewRecord",
    "NewRecords",
    "PeriodCount",
    "Record",
    "Spool",
    "UntoldAnswer",
    "Window",
    "add_outcomes",
    "add_records",
    "add_untold_answers",
    "clear_spool",
    "count_live",
    "erase_before",
    "erase_ids",
    "is_marked",
    "knows_model",
    "labelled_rows",
    "mark",
    "open_records",
    "strays_with_erased",
    "warn_of_strays",
    "without_password",
]
