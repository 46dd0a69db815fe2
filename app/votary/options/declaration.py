"""What the table of options says about each option."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from enum import Enum, auto
from typing import Any

# The names that turn a switch off, where they are not "no_" and the switch's name.
_OPPOSITES = {"day_first": "month_first"}


class Form(Enum):
    """How a value is written on a command line and in a config file."""

    TEXT = auto()
    TEXTS = auto()  # The flag may be repeated.
    INTEGER = auto()
    NUMBER = auto()
    SWITCH = auto()  # A pair of flags, one for on and one for off.
    FLAG = auto()  # One flag, for on.
    PATH = auto()  # In a config file, a path is relative to that file.
    PATHS = auto()
    PATH_OR_URL = auto()
    FOLDER_OR_NAME = auto()  # It is a path if there is such a folder.


class Scope(Enum):
    """The part of the work that an option bears on, which decides the commands that take it."""

    START = auto()  # Where other options come from.
    MODEL = auto()  # Any new model, trained or imported.
    FITTING = auto()  # The fitting of members, which an import does not do.
    COLUMNS = auto()  # The types of a table's columns.
    FILE = auto()  # How a file is read.
    SAVING = auto()  # Where a version is stored, and whether it becomes current.


@dataclass(frozen=True)
class Option:
    """One entry of the table. Its name, type and default are those of the field that holds it."""

    help: str
    scope: Scope
    form: Form = Form.TEXT
    metavar: str | None = None
    # Whether a version records the option, so that `like` can start from it.
    recorded: bool = True
    # Keywords of pydantic's `Field`, such as {"gt": 0}.
    limits: Mapping[str, Any] = field(default_factory=dict)
    # Turns a value as a user may give it into the field's type, or raises ValueError.
    convert: Callable[[Any], Any] | None = None


def option(default: Any, help: str, scope: Scope, *details: Any, **more: Any) -> Any:
    """Declare a dataclass's field as an option. The arguments after `default` are `Option`'s."""
    return field(default=default, metadata={"option": Option(help, scope, *details, **more)})


def declared_in(group: type) -> dict[str, Option]:
    """Return the options that a dataclass declares, by name."""
    return {
        entry.name: entry.metadata["option"]
        for entry in fields(group)
        if "option" in entry.metadata
    }


def opposite_of(switch: str) -> str:
    """Return the name that turns a switch off, such as `no_scale`."""
    return _OPPOSITES.get(switch, f"no_{switch}")
