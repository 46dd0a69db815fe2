"""How a tree's conditions read, in rules and in pictures."""

from collections.abc import Iterable

from votary.schema import Column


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


def _membership(column: Column, codes: Iterable[float], for_one: str, for_many: str) -> str:
    names = [str(column.show(code)) for code in codes]
    if len(names) == 1:
        return f"{column.name} {for_one} {names[0]}"
    listing = ", ".join(f'"{name}"' if "," in name else name for name in names)
    return f"{column.name} {for_many} {{{listing}}}"
