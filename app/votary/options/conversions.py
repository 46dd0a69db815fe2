"""From the many ways in which a user may give an option to the one type that training takes."""

import csv
import math
import os
from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

from votary.errors import InputError, quoted

_MAX_COST = 1e9
_MAX_QUANTILES = 25  # Each has members of its own.
_LEVEL_DECIMALS = 12  # A level names a field, so 3 * 0.1 must be 0.3.


def check_members(members: object) -> object:
    """Accept a roster's name, a list of members' names, or a dict by name."""
    names = members if isinstance(members, Mapping | list | tuple) else [members]
    if not all(isinstance(name, str) for name in names):
        raise ValueError("it should be a roster, a list of names, or a dict of estimators by name")
    return members


def column_names(given: object) -> list[object]:
    """List one name or several. pandas names columns by number, and keeps names in an Index."""
    if isinstance(given, Mapping):
        # The signs in scikit-learn's {"age": -1} would be lost.
        raise InputError(f"Columns are named in a list, not in a dict such as {quoted(given)}.")
    if isinstance(given, str) or not isinstance(given, Iterable):
        given = [given]
    return [str(name) if isinstance(name, Integral) else name for name in given]


def one_or_several(given: object) -> object:
    """Take one text for a list of one."""
    return [given] if isinstance(given, str) else given


def class_costs(given: object) -> list[tuple[str, float]]:
    """List each class with its cost, from a dict or from texts such as "bad=5"."""
    if isinstance(given, Mapping):
        return [(str(label), _cost(cost)) for label, cost in given.items()]
    texts = given if isinstance(given, list | tuple) else [given]
    costs = []
    for text in texts:
        if not isinstance(text, str) or "=" not in text:
            raise ValueError("it should be CLASS=N, such as bad=5")
        # A class's own name may hold an equals sign.
        label, _, cost = text.rpartition("=")
        costs.append((label, _cost(cost)))
    return costs


def category_lists(given: object) -> dict[str, list[object]]:
    """List each column's categories, from a dict or from texts such as "size=small,large"."""
    if isinstance(given, Mapping):
        lists = {str(name): _plain_values(categories) for name, categories in given.items()}
    else:
        lists = {}
        for text in given if isinstance(given, list | tuple) else [given]:
            if not isinstance(text, str) or "=" not in text:
                raise ValueError("it should be COL=A,B,C, such as size=small,large")
            name, _, categories = text.partition("=")
            lists[name] = list(next(csv.reader([categories]), []))
    for name, listed in lists.items():
        if not listed or len(set(listed)) < len(listed):
            raise ValueError(f"the categories of {quoted(name)} must each be listed once")
    return lists


def _plain_values(given: Any) -> list[object]:
    """List values that may be in a NumPy array or a pandas Index."""
    values = given.tolist() if hasattr(given, "tolist") else given
    is_list = isinstance(values, list | tuple | range)
    if not (is_list and all(isinstance(value, str | int | float) for value in values)):
        raise ValueError("a column's categories should be a list of texts or numbers")
    return list(values)


def quantile_levels(given: object) -> list[float]:
    """List one level or several, each once and in rising order."""
    if isinstance(given, str) or not isinstance(given, Iterable):
        given = [given]
    levels = {round(_number(level), _LEVEL_DECIMALS) for level in given}
    if not all(0 < level < 1 for level in levels):
        raise ValueError("a quantile must be a number between 0 and 1, such as 0.9")
    if len(levels) > _MAX_QUANTILES:
        raise ValueError(f"a model may have up to {_MAX_QUANTILES} quantiles")
    return sorted(levels)


def _number(given: object) -> float:
    """Read a number, or return NaN, which is in no range."""
    try:
        return float(str(given))
    except ValueError:
        return math.nan


def _cost(given: object) -> float:
    cost = _number(given)
    if not 0 < cost <= _MAX_COST:
        raise ValueError(f"a cost must be a positive number, up to {_MAX_COST:g}")
    return cost


def folder_or_name(given: object) -> str:
    """Return a name or a folder's path as text."""
    if not (isinstance(given, str | os.PathLike) and str(given).strip()):
        raise ValueError("it must be a name or a folder")
    return str(os.fspath(given))
