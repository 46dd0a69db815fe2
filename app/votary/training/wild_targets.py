"""Stopping at a few targets that outweigh all the others, as a slipped unit or a 9999999 does.

Fitted as they are, they spoil every answer. Left out, they would lower the totals if they are real.
The table cannot show which they are, so the user must say.
"""

import numpy as np

from votary.errors import InputError, Notice, Remedy
from votary.evaluation.evidence import MIN_RARER_ROWS
from votary.evaluation.outcomes import LabelledRows
from votary.schema import Target
from votary.support.arrays import Booleans, Floats, Integers
from votary.support.text import figure

_LEAP = 10  # Wild targets lie this many times as far from the median as any other.
_MOST_WILD = 0.1  # As a share of the rows.
_BY_CHANCE = 0.001


def refuse_wild_targets(rows: LabelledRows, places: Integers, target: Target) -> None:
    """Raise InputError if some targets are wild. `places` are the rows' places in their table."""
    if target.classes:
        return
    targets = rows.outcomes.targets
    is_wild = find_wild_targets(targets, rows.values.numbers)
    if not is_wild.any():
        return
    others = targets[~is_wild]
    finding = (
        f"is far beyond the other targets, which run from {figure(others.min())} to "
        f"{figure(others.max())}, and would outweigh them all. Mend it, or leave it blank."
    )
    remedy = Remedy("keep_outliers", (True,), "If it is real, give {}.")
    faults = [
        Notice(row, target.name, f"{figure(value)} {finding}", "wild_target", remedy=remedy)
        for row, value in zip(places[is_wild].tolist(), targets[is_wild].tolist(), strict=True)
    ]
    raise InputError.from_notices(faults)


def find_wild_targets(targets: Floats, numbers: Floats) -> Booleans:
    """Return which targets outweigh the others, with no column to account for them."""
    distances = np.abs(targets - np.median(targets))
    is_beyond = distances > _tame_reach(distances)
    outweighs = np.linalg.norm(distances[is_beyond]) > np.linalg.norm(distances[~is_beyond])
    if outweighs and not _have_a_cause(is_beyond, numbers):
        return is_beyond
    return np.zeros_like(is_beyond)


def _tame_reach(distances: Floats) -> float:
    """Return the distance after which a few targets leap out of the others' tail, or infinity."""
    off_centre = distances[distances > 0]
    # Many different values are a part of the target's distribution, and can be learned.
    largest = np.unique(off_centre)[-MIN_RARER_ROWS:]
    for reach in largest[:-1][largest[1:] > _LEAP * largest[:-1]]:
        shows_a_tail = np.sum(off_centre <= reach) >= MIN_RARER_ROWS
        if shows_a_tail and np.mean(distances > reach) <= _MOST_WILD:
            return float(reach)
    return np.inf


def _have_a_cause(is_beyond: Booleans, numbers: Floats) -> bool:
    """Say whether some rows are more alike in a column than chance allows, as one plan's are."""
    cells = np.nan_to_num(numbers, nan=np.inf)
    theirs = cells[is_beyond]
    spanned = np.mean((cells >= theirs.min(axis=0)) & (cells <= theirs.max(axis=0)), axis=0)
    chance = len(theirs) * spanned.min() ** (len(theirs) - 1)
    return bool(chance * len(spanned) < _BY_CHANCE)
