"""What can go wrong, in the user's terms. Each adapter maps these to its own codes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice


@dataclass(frozen=True, slots=True)
class Notice:
    """A warning or a fault, and where it is. Rows count from 0."""

    row: int | None
    column: str | None
    message: str

    def __str__(self) -> str:
        row = None if self.row is None else f"row {self.row}"
        column = None if self.column is None else f"column {quoted(self.column)}"
        place = ", ".join(filter(None, (row, column)))
        return f"{place[0].upper()}{place[1:]}: {self.message}" if place else self.message


class VotaryError(Exception):
    """A fault that the user can mend. The message names the cause."""


class InputError(VotaryError):
    """A value, an option or a table is wrong. `errors` lists the faulty cells, if any."""

    def __init__(self, message: str, errors: Sequence[Notice] = ()) -> None:
        super().__init__(message)
        self.errors = list(errors)

    @classmethod
    def from_notices(cls, notices: Sequence[Notice]) -> "InputError":
        others = f" There are {len(notices) - 1} more." if len(notices) > 1 else ""
        return cls(f"{notices[0]}{others}", notices)


class ParseError(InputError):
    """The bytes are not a document of the expected format."""


class TooLargeError(InputError):
    """The input is past a stated limit."""


class UnsupportedFormatError(InputError):
    """The input is in a format or an encoding that Votary does not read."""


class NotFoundError(VotaryError):
    """There is no such file, model, version or member."""


class StoreError(VotaryError):
    """A stored model is damaged or too new, or the store cannot be written."""


class NotReadyError(VotaryError):
    """The service has no model to answer with."""


class BusyError(VotaryError):
    """The queue of heavy work is full."""


def quoted(value: object, width: int = 60) -> str:
    """Show a user's value in a message, escaped and cut to a readable length."""
    text = repr(value)
    return text if len(text) <= width else f"{text[: width - 3]}..."


def listed(choices: Iterable[object], most: int = 30) -> str:
    """Show the valid choices in a message."""
    shown = [quoted(choice) for choice in islice(choices, most + 1)]
    return ", ".join([*shown[:most], "..."] if len(shown) > most else shown) or "none"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
