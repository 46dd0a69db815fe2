"""Recognising the rows that a version learned from, by a hash of 8 bytes for each.

A row is known by its features alone, so one that comes back with another outcome is still known.
"""

import hashlib
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
import scipy
from numpy.typing import NDArray

from votary.evaluation.evidence import MIN_ROWS
from votary.schema import Schema, Values
from votary.support.arrays import Booleans, Floats, Integers

Hashes: TypeAlias = NDArray[np.uint64]

# Rows of a few coarse columns match by chance. They count only if chance is this unlikely.
_CHANCE = 1e-4
_STRAY_MATCHES = 3
_STRAY_SHARE = 0.02
# The constants of SplitMix64's finaliser (Steele, Lea and Flood, 2014).
_MIXING = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))
_LAST_SHIFT = 31


def hash_rows(schema: Schema, values: Values) -> Hashes:
    """Hash each row, in any order of the columns. The formula is part of the stored format."""
    hashes = np.zeros(len(values), dtype=np.uint64)
    for place, column in enumerate(schema.columns):
        digest = hashlib.sha256(column.name.encode(errors="replace")).digest()
        salt = np.uint64(int.from_bytes(digest[:8], "little"))
        cells = values.numbers[:, place]
        if column.type == "numeric":
            cells = _as_saved(cells)
        # Adding 0 turns -0.0 into 0.0, and every NaN is given the same bits.
        canonical = np.where(np.isnan(cells), np.nan, cells + 0.0)
        hashes += _mix(canonical.view(np.uint64) ^ salt)
    return hashes


def distinct_within_groups(hashes: Hashes, groups: Integers | None) -> Hashes:
    """Keep one of a group's identical rows, whose repeats say nothing of chance matches."""
    if groups is None:
        return hashes
    with_group = hashes + _mix(groups.astype(np.uint64))
    return hashes[np.unique(with_group, return_index=True)[1]]


@dataclass(frozen=True, eq=False)
class LearnedRows:
    """The hashes of the rows that a version, or one that it came from, learned from."""

    by_members: Hashes
    # Rows that only combiners were fitted on: a validation table's, and those of a reweighting.
    by_combiners: Hashes = field(default_factory=lambda: np.empty(0, dtype=np.uint64))
    is_complete: bool = True  # Formats 1 and 2 kept only a sample of their rows.

    def recognise(self, hashes: Hashes, *, members_only: bool = False) -> Booleans:
        """Mark the rows that were learned from. None is marked if chance explains the matches."""
        known = self.by_members
        if not members_only:
            known = np.concatenate([known, self.by_combiners])
        distinct, copies = np.unique_counts(known)
        matches = np.isin(hashes, distinct)
        if matches.any() and _is_chance(distinct, copies, hashes):
            matches[:] = False
        return matches

    def can_leave_out(self, is_seen: Booleans, least: int = MIN_ROWS) -> bool:
        """Say whether the rows that were not recognised are enough, and are surely new."""
        return self.is_complete and int(np.sum(~is_seen)) >= least

    def with_combiner_rows(self, hashes: Hashes) -> "LearnedRows":
        """Add the rows that combiners were refitted on."""
        is_new = ~np.isin(hashes, self.by_members) & ~np.isin(hashes, self.by_combiners)
        by_combiners = np.concatenate([self.by_combiners, hashes[is_new]])
        return LearnedRows(self.by_members, by_combiners, self.is_complete)


def _is_chance(distinct: Hashes, copies: Integers, hashes: Hashes) -> bool:
    """Say whether new rows would match as often as these do.

    By Good and Turing's estimate, a new row matches a row that was seen once with the chance
    2 * (rows seen twice) / (all rows). Both counts are noisy, so their ratio is tested.
    """
    matched_singles = int(np.isin(distinct[copies == 1], hashes).sum())
    if copies.max() == 1:  # Where no row ever repeated, only a stray match can be an accident.
        return matched_singles <= min(_STRAY_MATCHES, _STRAY_SHARE * len(hashes))
    twice = int(np.sum(copies == 2))
    odds = 2 * len(hashes) / copies.sum()
    matched = matched_singles + twice
    at_least_as_many = scipy.special.bdtrc(matched_singles - 1, matched, odds / (1 + odds))
    return bool(matched_singles == 0 or at_least_as_many > _CHANCE)


def _as_saved(cells: Floats) -> Floats:
    """Round fractions to single precision, which survives a spreadsheet or a Parquet file."""
    with np.errstate(over="ignore"):
        single = cells.astype(np.float32)
    return np.where(cells == np.rint(cells), cells, single)


def _mix(bits: Hashes) -> Hashes:
    for shift, factor in _MIXING:
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return bits ^ (bits >> np.uint64(_LAST_SHIFT))
