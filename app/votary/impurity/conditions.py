"""How a tree's conditions read, in rules and in pictures."""

from collections.abc import Iterable

from votary.schema import Column


def either_side(column: Column, threshold: float, tie_goes_left: bool = True) -> list[str]:
    """Return the conditions of the rows below a threshold and of those above it."""
    signs = ("<=", ">") if tie_goes_left else ("<", ">=")
    return [f"{column.name} {sign} {column.show(threshold)}" for sign in signs]


def one_of(column: Column, codes: Iterable[float]) -> str:
    """Return the condition that a cell is one of some categories."""
    return _membership(column, codes, "=", "in")


def none_of(column: Column, codes: Iterable[float]) -> str:
    """Return the condition that a cell is none of some categories."""
    return _membership(column, codes, "!=", "not in")


def is_missing(column: Column) -> str:
    """Return the condition that a cell is a gap."""
    return f"{column.name} is missing"


def is_present(column: Column) -> str:
    """Return the condition that a cell is not a gap."""
    return f"{column.name} is not missing"


def or_missing(condition: str) -> str:
    """Widen a condition so that gaps meet it too."""
    return f"{condition} or missing"


def _membership(column: Column, codes: Iterable[float], for_one: str, for_many: str) -> str:
    """Write a condition on categories, with one operator for a single name and one for a set."""
    names = [str(column.show(code)) for code in codes]
    if len(names) == 1:
        return f"{column.name} {for_one} {names[0]}"
    listing = ", ".join(f'"{name}"' if "," in name else name for name in names)
    return f"{column.name} {for_many} {{{listing}}}"
