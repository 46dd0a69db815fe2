"""How conditions, labels and figures read, in rules and in pictures."""

import re
from collections.abc import Iterable

from votary.schema import Column, Label

# What would break a line, drive a terminal, reverse the text around it or be illegal in XML.
_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def either_side(column: Column, threshold: float, tie_goes_left: bool = True) -> list[str]:
    signs = ("<=", ">") if tie_goes_left else ("<", ">=")
    return [f"{column.name} {sign} {column.show(threshold)}" for sign in signs]


def one_of(column: Column, codes: Iterable[float]) -> str:
    return _membership(column, codes, "=", "in")


def none_of(column: Column, codes: Iterable[float]) -> str:
    return _membership(column, codes, "!=", "not in")


def is_missing(column: Column) -> str:
    return f"{column.name} is missing"


def is_present(column: Column) -> str:
    return f"{column.name} is not missing"


def or_missing(condition: str) -> str:
    return f"{condition} or missing"


def spelled(label: Label) -> str:
    """A label as JSON spells it, without quotes."""
    return str(label).lower() if isinstance(label, bool) else str(label)


def figure(number: float, digits: int = 6) -> str:
    """A number to some significant digits, though never fewer than its whole part has."""
    if 10 ** (digits - 1) <= abs(number) < 1e15:
        return f"{number:,.0f}"
    return f"{number:,.{digits}g}"


def printable(text: str) -> str:
    """Text with its control characters written as escapes."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def _membership(column: Column, codes: Iterable[float], for_one: str, for_many: str) -> str:
    names = [str(column.show(code)) for code in codes]
    if len(names) == 1:
        return f"{column.name} {for_one} {names[0]}"
    listing = ", ".join(f'"{name}"' if "," in name else name for name in names)
    return f"{column.name} {for_many} {{{listing}}}"
