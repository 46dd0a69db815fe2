"""What can go wrong, in the user's terms. Each adapter maps these to its own codes."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple, TypeAlias

MAX_FAULTS = 20  # Listed in one error.


class Remedy(NamedTuple):
    """The option that settles a fault. Each front end has its own way to name it."""

    option: str
    values: tuple[str | bool, ...] = ()  # Those to choose from, if they are few.
    advice: str = "Give {}."


# Names a remedy's option, or gives None if the front end does not offer it.
Wording: TypeAlias = Callable[[Remedy], str | None]


def as_flags(remedy: Remedy) -> str:
    flag = f"--{remedy.option.replace('_', '-')}"
    if remedy.option == "day_first":
        return f"{flag} or --month-first"
    return " or ".join(f"{flag} {_for_shell(str(value))}" for value in remedy.values) or flag


def _for_shell(value: str) -> str:
    return value if value.isalnum() else quoted(value)


@dataclass(frozen=True, slots=True)
class Notice:
    """A warning or a fault, and where it is. Rows count from 0."""

    row: int | None
    column: str | None
    statement: str = field(repr=False)
    code: str
    count: int = 1  # The cells that it stands for.
    remedy: Remedy | None = None
    message: str = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "message", self.worded(as_flags))

    def __str__(self) -> str:
        return self.place + self.message

    @property
    def place(self) -> str:
        if self.column is None:
            return "" if self.row is None else f"Row {self.row}: "
        start = "Column" if self.row is None else f"Row {self.row}, column"
        return f"{start} {quoted(self.column)}: "

    def worded(self, wording: Wording) -> str:
        text = self.statement
        if self.remedy and (option := wording(self.remedy)):
            text += f" {self.remedy.advice.format(option)}"
        return f"{text} ({self.count - 1} more like it.)" if self.count > 1 else text

    def to_json(self, wording: Wording = as_flags) -> dict[str, Any]:
        return {"row": self.row, "column": self.column, "message": self.worded(wording)}


class VotaryError(Exception):
    """A fault that the user can mend. `errors` lists the faulty cells, if any."""

    code = "failed"

    def __init__(self, cause: str | Notice, errors: Sequence[Notice] = (), rest: str = "") -> None:
        self.cause = Notice(None, None, cause, self.code) if isinstance(cause, str) else cause
        self.errors, self._rest = list(errors), rest
        super().__init__(self.worded(as_flags))

    def worded(self, wording: Wording) -> str:
        return self.cause.place + self.cause.worded(wording) + self._rest


class InputError(VotaryError):
    """A value, an option or a table is wrong."""

    code = "bad_input"

    @classmethod
    def from_notices(cls, notices: Sequence[Notice]) -> "InputError":
        """An error that counts all the faults and lists the first few."""
        rest = f" There are {len(notices) - 1} more." if len(notices) > 1 else ""
        return cls(notices[0], notices[:MAX_FAULTS], rest)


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


class NotReadyError(VotaryError):
    """The service has no model to answer with."""

    code = "not_ready"


class DatabaseError(NotReadyError):
    """The database of records cannot be reached, read or written."""

    code = "database_failed"


class BusyError(VotaryError):
    """The queue of heavy work is full."""

    code = "busy"


def quoted(value: object, width: int = 60) -> str:
    """Show a user's value in a message, escaped and cut to a readable length."""
    text = repr(value) if isinstance(value, str) else " ".join(repr(value).split())
    return text if len(text) <= width else f"{text[: width - 3]}..."


def listed(choices: Iterable[object], most: int = 30) -> str:
    """Show the valid choices in a message."""
    shown = [quoted(choice) for choice in islice(choices, most + 1)]
    return ", ".join([*shown[:most], "..."] if len(shown) > most else shown) or "none"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
