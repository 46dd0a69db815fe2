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
from votary.support.arrays import Floats, Integers, shares_below

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_ID_WORDS = {"id", "uuid", "guid", "userid", "email"}
_PEOPLE = {"account", "client", "customer", "participant", "patient", "person", "subject", "user"}
_SERIAL_WORDS = {"code", "key", "name", "no", "nr", "num", "number", "ref"}

_TRIES = 200  # Many columns are tried, and a false finding would blur the scores.
_MAX_PAIRS = 5000
_SCREENED_ROWS = 200_000
# Prices vary within a town however much the town explains, so a fixed value must hardly vary.
_FIXED_VALUE = 0.01
_SMALL_GROUP = 20
_STEADY = 0.15  # How much a steady column varies within groups, as a share of between them.
_VARIED = 0.4  # A column that strangers agree in more often is steady in any group.
_ORDERED = ("numeric", "date")


@dataclass(frozen=True)
class _Pairs:
    """Rows, each with another row of its group and with a row of another group."""

    rows: Integers
    mates: Integers
    strangers: Integers


@dataclass(frozen=True)
class _Signs:
    """What speaks for a column's values being people, and not towns or brands."""

    ratio: float  # How much a group's targets disagree, as a share of how much others' do.
    is_id: bool  # The column is named like an id.
    is_small: bool  # Most rows are in a group, and a group has few rows.
    share_traits: bool  # Some other column is all but the same within a group.
    are_copies: bool  # Most other columns are.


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
        is_ordered = kind in _ORDERED and not is_id
        pairs = _draw_pairs(groups, keys if is_ordered else None)
        if pairs is None:
            continue
        pair_groups = groups[pairs.rows]
        ratio = targets.ratio(pairs.rows, pairs.mates, pairs.strangers, pair_groups, tries=_TRIES)
        if ratio > RELATED:
            continue
        steady = [
            _is_steady(numbers[:, place], pairs, is_ordered=column.type in _ORDERED)
            for place, column in enumerate(schema.columns)
            if column.name != name
        ]
        mean_size = float(np.bincount(groups)[groups].mean())
        signs = _Signs(
            ratio,
            is_id,
            is_small=Repeats(groups, name).is_widespread and mean_size <= _SMALL_GROUP,
            share_traits=any(steady),
            are_copies=2 * sum(steady) > len(steady),
        )
        if is_ordered:
            use = _use_of_fingerprint(signs)
        elif kind == "left out":
            use = Use.NEW if is_id or signs.share_traits else None
        else:
            use = _use_of_category(signs, is_text=kind == "text", are_classes=targets.are_classes)
        if use is not None:
            yield Repeats(groups, name, use, is_fingerprint=is_ordered)


def explains(keys: Floats, groups: Integers) -> bool:
    """Say whether a column's values part the rows much as the groups do."""
    by_keys = as_groups(keys)
    return lies_within(groups, by_keys, share=0.5) and lies_within(by_keys, groups, share=0.5)


def lies_within(parts: Integers, groups: Integers, *, share: float) -> bool:
    """Say whether at least a share of the pairs of rows in one part are also in one group."""
    pairs = _draw_pairs(parts, None)
    return pairs is not None and bool(np.mean(groups[pairs.rows] == groups[pairs.mates]) >= share)


def names_people(name: str) -> bool:
    """Say whether a column is named like an id, such as `customer_id`, `Patient` or `user no`."""
    words = [word.lower() for word in _WORD.findall(name)] or [""]
    if words[0] in _ID_WORDS or words[-1] in _ID_WORDS | _PEOPLE:
        return True
    return words[0] in _PEOPLE and words[-1] in _SERIAL_WORDS


def _use_of_fingerprint(signs: _Signs) -> Use | None:
    """A number that tells the target far better than its neighbours do only names a person."""
    limit = MOSTLY_FIXED if signs.share_traits else ALL_BUT_FIXED
    return Use.NEW if signs.are_copies or signs.ratio <= limit else None


def _use_of_category(signs: _Signs, *, is_text: bool, are_classes: bool) -> Use | None:
    """Tell a customer with one outcome from a user with many ratings, and both from a town."""
    if signs.ratio <= (ALL_BUT_FIXED if are_classes else _FIXED_VALUE):
        is_person = signs.is_id or signs.share_traits or is_text
        return Use.NEW if is_person else Use.MOSTLY_NEW
    if not (signs.is_id or signs.is_small):
        return None
    has_one_class = are_classes and signs.ratio <= MOSTLY_FIXED
    has_one_level = signs.share_traits and signs.ratio <= ALL_BUT_FIXED
    if signs.are_copies or has_one_class or has_one_level:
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


def _is_steady(cells: Floats, pairs: _Pairs, *, is_ordered: bool) -> bool:
    """Say whether a column all but stays the same within a group, and differs between groups."""
    trios = cells[np.stack([pairs.rows, pairs.mates, pairs.strangers])]
    if np.isnan(trios).mean() > 0.5:
        return False
    trios = np.nan_to_num(trios, nan=np.inf)
    if is_ordered:
        ranks = shares_below(trios.ravel()).reshape(trios.shape)
        differences = (ranks[1:] - ranks[0]) ** 2
    else:
        differences = (trios[1:] != trios[0]).astype(np.float64)
    within, between = differences.mean(axis=1)
    is_varied = np.mean(trios[2] != trios[0]) >= _VARIED
    return bool(is_varied and within <= _STEADY * between)
