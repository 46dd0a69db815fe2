"""Which of a booster's features were pandas categories, and what each code stood for."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import pandas as pd

from votary.errors import InputError, Remedy, listed, quoted
from votary.schema.spelling import as_text
from votary.training.exporters import lightgbm
from votary.training.importing.boosters import (
    LostNames,
    lightgbm_category_lists,
    lightgbm_text,
    xgboost_categories,
    xgboost_learner,
)
from votary.training.importing.cells import TableCells
from votary.training.importing.structure import library_of

_GIVE_CATEGORIES = Remedy(
    "categories",
    advice="List them all, in the order of their codes, with {}, or give `votary.from_fitted` a "
    "pandas frame whose type lists them.",
)


def booster_categories(
    member: str, booster: Any, columns: Sequence[str | None], cells: TableCells
) -> dict[int, list[Any]]:
    """Return a booster's categories by feature, in the order of their codes.

    `columns` names the table's column behind each feature, or has None for any other feature.
    """
    if library_of(booster) == "lightgbm":
        return _place_lists(member, lightgbm_text(booster), columns, cells)
    if library_of(booster) != "xgboost":
        return {}
    by_feature = {}
    for feature, known in xgboost_categories(xgboost_learner(booster)).items():
        column = columns[feature]
        if column is None:
            continue
        if isinstance(known, LostNames):
            known = _recover(member, known, column, cells)
        by_feature[feature] = known
    return by_feature


def _recover(member: str, lost: LostNames, column: str, cells: TableCells) -> list[Any]:
    """Take lost names from the user, or from the table if what is left of them bears that out."""
    names = cells.given_categories(column)
    if names is None and lost.size is not None:
        names = sorted(cells.texts(column).dropna().unique())  # This is pandas' own order.
    if names is not None and lost.could_be(names):
        return names
    count = f"{lost.highest_code + 1} or more" if lost.size is None else lost.size
    raise InputError(
        f"Member {member!r} has not kept the names of the {count} categories of {quoted(column)}.",
        remedy=_GIVE_CATEGORIES,
    )


def _place_lists(
    member: str, text: str, columns: Sequence[str | None], cells: TableCells
) -> dict[int, list[Any]]:
    """Find the feature of each of LightGBM's lists, which are in order but have no places."""
    lists = lightgbm_category_lists(text)
    if not lists:
        return {}
    ranges = lightgbm.header_of(text)["feature_infos"].split(" ")
    fits = [[_could_be_codes(held, len(known)) for known in lists] for held in ranges]
    takes_a_list = [False] * len(ranges)
    for feature, column in enumerate(columns):
        if column is not None:
            takes_a_list[feature] = _must_be_categories(column, cells)
    placings = _placings(fits, takes_a_list)

    # Unless it is told otherwise, LightGBM splits on sets of exactly the unordered categories.
    flagged = lightgbm.categorical_features(text)
    has_every_list = len(flagged) == len(lists)
    is_sound = has_every_list and all(fits[at][index] for index, at in enumerate(flagged))
    if is_sound and all(feature in flagged for feature, must in enumerate(takes_a_list) if must):
        placings = (tuple(flagged),)
    if len(placings) > 1:
        for feature, column in enumerate(columns):
            if column is not None and not takes_a_list[feature]:
                overlaps = [_overlaps(cells.series(column), known) for known in lists]
                fits[feature] = [all(pair) for pair in zip(fits[feature], overlaps, strict=True)]
        placings = _placings(fits, takes_a_list)
    if len(placings) != 1:
        raise InputError(
            f"Member {member!r} does not record which columns have the categories "
            f"{listed(lists, most=4)}, and the table does not show it.",
            remedy=Remedy("categorical", advice="Name exactly those columns with {}."),
        )
    by_feature = dict(zip(placings[0], lists, strict=True))
    return {feature: known for feature, known in by_feature.items() if columns[feature]}


def _placings(fits: list[list[bool]], takes_a_list: list[bool]) -> tuple[tuple[int, ...], ...]:
    """Return up to two ways to give the lists, in order, to features that they fit."""
    list_count = len(fits[0])

    @cache
    def placings_from(start: int, index: int) -> tuple[tuple[int, ...], ...]:
        if index == list_count:
            return () if any(takes_a_list[start:]) else ((),)
        found: list[tuple[int, ...]] = []
        for feature in range(start, len(fits)):
            if fits[feature][index]:
                found += [(feature, *rest) for rest in placings_from(feature + 1, index + 1)]
            if takes_a_list[feature] or len(found) > 1:
                break
        return tuple(found[:2])

    return placings_from(0, 0)


def _could_be_codes(held: str, count: int) -> bool:
    """Return whether a feature's range, or its list of values, suits so many categories."""
    if held == "none":  # The feature was constant, or nearly so.
        return True
    values = [float(value) for value in held.strip("[]").split(":")]
    lowest = 0 if held.startswith("[") else -1  # In a list, -1 stands for a gap.
    return all(value.is_integer() and lowest <= value < count for value in values)


def _must_be_categories(column: str, cells: TableCells) -> bool:
    if cells.is_forced(column, "categorical") or cells.given_categories(column) is not None:
        return True
    return cells.holds_words(column)


def _overlaps(column: Any, known: list[Any]) -> bool:
    cells = column.dropna().unique()
    numbers = set(pd.to_numeric(pd.Series(known), errors="coerce").dropna())
    words = {as_text(category) for category in known}
    return any(cell in numbers or as_text(cell) in words for cell in cells)
