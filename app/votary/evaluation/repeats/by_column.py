"""Repeats that one column shows: an id, or a number such as an age to two decimals."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from votary.evaluation.repeats.agreement import (
    ALL_BUT_FIXED,
    MIN_GROUPS,
    MIN_SHARE,
    MOSTLY_FIXED,
    RELATED,
    Repeats,
    Targets,
    Use,
    as_groups,
)
from votary.schema import Schema
from votary.support.arrays import Floats, Integers

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_ID_WORDS = {"id", "uuid", "guid", "userid", "email"}
_PEOPLE = {"account", "client", "customer", "participant", "patient", "person", "subject", "user"}
_SERIAL_WORDS = {"code", "key", "name", "no", "nr", "num", "number", "ref"}

_TRIES = 200  # Many columns are tried, and a false finding would blur the scores.
_MAX_PAIRS = 5000
_SCREENED_ROWS = 200_000
# Prices vary within a town however much the town explains, so a fixed value must hardly vary.
_FIXED_VALUE = 0.01
_NEARLY_ALL = 0.9


@dataclass(frozen=True)
class _Pairs:
    """Rows, each with another row of its group and with a row of another group."""

    rows: Integers
    mates: Integers
    strangers: Integers


def repeats_by_column(
    schema: Schema, numbers: Floats, targets: Targets, other_columns: Mapping[str, Floats]
) -> Iterator[Repeats]:
    """Yield a finding for each column whose many values recur, and tell the target."""
    columns = [(name, "left out", keys) for name, keys in other_columns.items()]
    for place, column in enumerate(schema.columns):
        columns.append((column.name, column.type, numbers[:, place]))

    for name, kind, keys in columns:
        if not _may_recur(keys):
            continue
        groups = as_groups(keys)
        is_id = names_people(name)
        is_ordered = kind in ("numeric", "date") and not is_id
        pairs = _draw_pairs(groups, keys if is_ordered else None)
        if pairs is None:
            continue
        ratio = targets.ratio(
            pairs.rows, pairs.mates, pairs.strangers, groups[pairs.rows], tries=_TRIES
        )
        if ratio > RELATED:
            continue
        own_column = 0 if kind == "left out" else 1
        resemble = _constant_columns(numbers, pairs) > own_column
        if is_ordered:
            use = _use_of_fingerprint(ratio, resemble=resemble)
        elif kind == "left out":
            use = Use.NEW if is_id or resemble else None
        else:
            fixed = ALL_BUT_FIXED if targets.are_classes else _FIXED_VALUE
            is_person = is_id or resemble or kind == "text"
            use = _use_of_category(
                ratio, fixed, is_id=is_id, is_person=is_person, resemble=resemble
            )
        if use is not None:
            yield Repeats(groups, name, use, is_fingerprint=is_ordered)


def explains(keys: Floats, groups: Integers) -> bool:
    """Say whether a column's values part the rows much as the groups do."""
    by_keys = as_groups(keys)
    for parts, others in (groups, by_keys), (by_keys, groups):
        pairs = _draw_pairs(parts, None)
        if pairs is None or np.mean(others[pairs.rows] == others[pairs.mates]) < 0.5:
            return False
    return True


def names_people(name: str) -> bool:
    """Say whether a column is named like an id, such as `customer_id`, `Patient` or `user no`."""
    words = [word.lower() for word in _WORD.findall(name)] or [""]
    if words[0] in _ID_WORDS or words[-1] in _ID_WORDS | _PEOPLE:
        return True
    return words[0] in _PEOPLE and words[-1] in _SERIAL_WORDS


def _use_of_fingerprint(ratio: float, *, resemble: bool) -> Use | None:
    """A number that tells the target far better than its neighbours do only names a person."""
    limit = MOSTLY_FIXED if resemble else ALL_BUT_FIXED
    return Use.NEW if ratio <= limit else None


def _use_of_category(
    ratio: float, fixed: float, *, is_id: bool, is_person: bool, resemble: bool
) -> Use | None:
    """Tell a customer with one outcome from a user with many ratings, and both from a town."""
    if ratio <= fixed:
        return Use.NEW if is_person else Use.MOSTLY_NEW
    if not is_id:
        return None
    if resemble and ratio <= ALL_BUT_FIXED:
        return Use.MOSTLY_NEW
    return Use.MOSTLY_KNOWN


def _may_recur(keys: Floats) -> bool:
    """Pass over a column of a few values quickly."""
    return len(np.unique(keys[:_SCREENED_ROWS])) >= MIN_GROUPS


def _draw_pairs(groups: Integers, ordered_keys: Floats | None) -> _Pairs | None:
    """Pair rows within groups, or return None if too few rows have a mate.

    A stranger is drawn at random or, for ordered keys, from the next value. A number that merely
    bears on the target agrees with its neighbours as well as with itself.
    """
    sizes = np.bincount(groups)
    if np.sum(sizes > 1) < MIN_GROUPS or sizes[sizes > 1].sum() < MIN_SHARE * len(groups):
        return None
    random = np.random.default_rng(0)
    shuffled = random.permutation(len(groups))
    keys = groups if ordered_keys is None else ordered_keys
    order = shuffled[np.argsort(keys[shuffled], kind="stable")]
    places = np.flatnonzero(groups[order[1:]] == groups[order[:-1]])
    places = random.permutation(places)[:_MAX_PAIRS]
    rows = order[places]

    if ordered_keys is None:
        return _Pairs(rows, order[places + 1], random.choice(len(groups), len(rows)))
    ascending = keys[order]
    filled = np.count_nonzero(~np.isnan(ascending))
    above = np.searchsorted(ascending, keys[rows], side="right")
    below = np.searchsorted(ascending, keys[rows], side="left") - 1
    return _Pairs(rows, order[places + 1], order[np.where(above < filled, above, below)])


def _constant_columns(numbers: Floats, pairs: _Pairs) -> int:
    """Count the columns that stay the same within a group, and differ between groups."""
    rows = numbers[pairs.rows]
    within = np.mean(rows == numbers[pairs.mates], axis=0)
    between = np.mean(rows == numbers[pairs.strangers], axis=0)
    return int(np.sum((within >= _NEARLY_ALL) & (between <= 0.5)))
