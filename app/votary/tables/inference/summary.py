"""The account of how a table was read, which `inspect` and `train` show.

A remark that advises an option stays a `Notice` until a front end words it.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from votary.errors import Notice, Remedy, Wording

ColumnType: TypeAlias = Literal["numeric", "categorical", "date", "identifier", "text", "constant"]


@dataclass(frozen=True)
class Quoting:
    """A remark that quotes cells for whoever has the table, and its form for a version's pages."""

    shown: str | Notice
    stored: str | Notice


Remark: TypeAlias = str | Notice | Quoting


def with_advice(statement: str, remedy: Remedy) -> Notice:
    """Make a remark that advises an option."""
    return Notice.general(statement, "reading", remedy)


def as_option_name(remedy: Remedy) -> str:
    """Name a remedy's option for a version's record, which every front end may show."""
    return f"the '{remedy.option}' option"


def word_remark(remark: Remark, wording: Wording) -> str:
    """Return a remark's text, with any option in a front end's spelling."""
    if isinstance(remark, Quoting):
        remark = remark.stored if wording is as_option_name else remark.shown
    if isinstance(remark, str):
        return remark
    return remark.place + remark.worded(wording)


def join_remarks(remarks: Iterable[Remark], wording: Wording) -> str:
    """Return the remarks on one column as one line."""
    return "; ".join(word_remark(remark, wording) for remark in remarks)


@dataclass(frozen=True)
class ColumnSummary:
    """How one column was read."""

    name: str
    type: ColumnType
    missing: int  # The number of gaps.
    remarks: Sequence[Remark]
    is_left_out: bool

    def note(self, wording: Wording) -> str:
        """Return one line on what was decided about the column."""
        line = join_remarks(self.remarks, wording)
        return f"left out: {line}" if self.is_left_out else line

    def to_json(self, wording: Wording) -> dict[str, Any]:
        """Return the summary as a JSON object."""
        return {
            "name": self.name,
            "type": self.type,
            "missing": self.missing,
            "note": self.note(wording),
        }


@dataclass(frozen=True)
class ReadSummary:
    """How a table was read."""

    rows: int
    columns: list[ColumnSummary]  # Every column of the table, the target and those left out too.
    notes: list[Remark]  # Whole sentences.

    def worded_notes(self, wording: Wording) -> list[str]:
        """Return the notes as text, with options in a front end's spelling."""
        return [word_remark(note, wording) for note in self.notes]

    def to_json(self, wording: Wording = as_option_name) -> dict[str, Any]:
        """Return the summary as a JSON object. With no wording, this is the stored form."""
        return {
            "rows": self.rows,
            "columns": [column.to_json(wording) for column in self.columns],
            "notes": self.worded_notes(wording),
        }
