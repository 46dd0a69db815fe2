"""Errors and warnings, as data that each front end words and maps to its own codes."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, NamedTuple, Self, TypeAlias

MAX_FAULTS = 20  # The most faulty cells that one error lists.


class Remedy(NamedTuple):
    """The option that settles a fault, under its Python name.

    A message never spells an option itself, because the command says `--day-first` where Python
    says `day_first=True`. The front end puts its own spelling in place of the `{}` in `advice`.
    Users' text belongs in the statement or in `values`, never in `advice`.
    """

    option: str
    values: tuple[str | bool, ...] = ()  # The values to choose from, if they are few.
    advice: str = "Give {}."


# A wording spells a remedy's option, or returns None if its front end does not offer the option.
Wording: TypeAlias = Callable[[Remedy], str | None]


def as_keywords(remedy: Remedy) -> str:
    """Spell a remedy's option as a keyword argument, such as `task='regression'`."""
    if not remedy.values:
        return f"`{remedy.option}=`"
    return " or ".join(f"`{remedy.option}={quoted(value)}`" for value in remedy.values)


@dataclass(frozen=True, slots=True)
class Notice:
    """A warning or a fault, and the cell that it is about. Rows count from 0."""

    row: int | None
    column: str | None
    statement: str = field(repr=False)
    code: str
    count: int = 1  # The number of cells that the notice stands for.
    remedy: Remedy | None = None
    names_line: bool = False  # The statement gives a file's line, which a row would contradict.
    message: str = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "message", self.worded(as_keywords))

    def __str__(self) -> str:
        return self.place + self.message

    @classmethod
    def general(cls, statement: str, code: str, remedy: Remedy | None = None) -> "Notice":
        """Make a notice that is about no particular row or column."""
        return cls(None, None, statement, code, remedy=remedy)

    @property
    def place(self) -> str:
        """The start of a sentence that names the row and the column, such as "Row 3: "."""
        if self.column is None:
            return "" if self.row is None or self.names_line else f"Row {self.row}: "
        if self.row is None:
            return f"Column {quoted(self.column)}: "
        return f"Row {self.row}, column {quoted(self.column)}: "

    @property
    def kind(self) -> str:
        """What is wrong and in which column, without the cell, which may be personal."""
        code = self.code.replace("_", " ")
        return code if self.column is None else f"{code} {quoted(self.column)}"

    def worded(self, wording: Wording) -> str:
        """Return the statement and its advice, with the option in a front end's spelling."""
        text = self.statement
        option = wording(self.remedy) if self.remedy else None
        if self.remedy and option:
            text += " " + self.remedy.advice.format(option)
        if self.count > 1:
            text += f" ({self.count - 1} more like it.)"
        return text

    def prefixed(self, context: str) -> "Notice":
        """Put some words first, such as "In the test table: ", and keep the remedy."""
        statement = context + self.place + self.statement
        return replace(self, row=None, column=None, statement=statement)

    def to_json(self, wording: Wording = as_keywords) -> dict[str, Any]:
        return {"row": self.row, "column": self.column, "message": self.worded(wording)}


class VotaryError(Exception):
    """A fault that the user can mend. `errors` lists the faulty cells, if there are any."""

    code = "failed"

    def __init__(
        self,
        cause: str | Notice,
        errors: Sequence[Notice] = (),
        ending: str = "",
        *,
        remedy: Remedy | None = None,
    ) -> None:
        if isinstance(cause, str):
            cause = Notice.general(cause, self.code, remedy)
        self.cause = cause
        self.errors = list(errors)
        self._ending = ending
        super().__init__(self.worded(as_keywords))

    def __reduce__(self) -> tuple[type[Self], tuple[object, ...]]:
        """Keep the remedy and the faulty cells when an error comes back from another process."""
        return type(self), (self.cause, self.errors, self._ending)

    def worded(self, wording: Wording) -> str:
        """Return the whole message, with any option in a front end's spelling."""
        return self.cause.place + self.cause.worded(wording) + self._ending

    def prefixed(self, context: str) -> Self:
        """Put some words first, such as "In the test table: ", and keep the remedy."""
        return type(self)(self.cause.prefixed(context), self.errors, self._ending)

    def without_remedy(self) -> Self:
        """Drop the advice to give an option, for a caller that takes none."""
        errors = [replace(error, remedy=None) for error in self.errors]
        return type(self)(replace(self.cause, remedy=None), errors, self._ending)


class InputError(VotaryError):
    """A value, an option or a table is wrong."""

    code = "bad_input"

    @classmethod
    def from_notices(cls, notices: Sequence[Notice]) -> "InputError":
        """Make an error that counts all the faults and lists the first few."""
        others = len(notices) - 1
        ending = f" There are {others} more." if others else ""
        return cls(notices[0], notices[:MAX_FAULTS], ending)


class ParseError(InputError):
    """The bytes are not a document of the expected format."""

    code = "unreadable"


class TooLargeError(InputError):
    """The input is past a stated limit."""

    code = "too_large"


class UnsupportedFormatError(InputError):
    """The input is in a format or an encoding that Votary does not read."""

    code = "unsupported_format"


class MemberError(VotaryError):
    """A model that runs as it is has failed on some rows."""

    code = "member_failed"


class NotFoundError(VotaryError):
    """There is no such file, model, version or member."""

    code = "not_found"


class StoreError(VotaryError):
    """A stored model is damaged or too new, or the store cannot be written."""

    code = "bad_store"


class UntrustedCodeError(StoreError):
    """A version holds code, and its store is not trusted to supply any."""

    code = "untrusted_code"


class NotReadyError(VotaryError):
    """The service has no model to answer with."""

    code = "not_ready"


class DatabaseError(NotReadyError):
    """The database of records cannot be reached, read or written."""

    code = "database_failed"


class UnreachableError(NotReadyError):
    """The store cannot be reached, which says nothing of what it holds."""

    code = "store_unreachable"


class NoKeyError(VotaryError):
    """A request lacks a valid API key."""

    code = "no_key"


class ForbiddenError(VotaryError):
    """A request's key does not allow it, or another site's page has sent it."""

    code = "forbidden"


class BusyError(VotaryError):
    """The queue of heavy work is full."""

    code = "busy"


def quoted(value: object, width: int = 60) -> str:
    """Show a user's value in a message, escaped and cut to a readable length."""
    text = repr(value)
    if not isinstance(value, str):
        text = " ".join(text.split())
    if len(text) > width:
        return f"{text[: width - 3]}..."
    return text


def listed(choices: Iterable[object], most: int = 30) -> str:
    """Show the first few of some values in a message."""
    shown = [quoted(choice) for choice in islice(choices, most + 1)]
    if len(shown) > most:
        shown[most] = "..."
    return ", ".join(shown) or "none"


def counted(number: int, noun: str) -> str:
    """Write a count with its noun, such as "1 row" or "1,200 rows"."""
    plural = "" if number == 1 else "s"
    return f"{number:,} {noun}{plural}"
