"""Finding a few targets that outweigh all the others, as a slipped unit or a 9999999 does."""

from collections.abc import Iterable

import numpy as np

from votary.errors import counted
from votary.evaluation.evidence import MIN_RARER_ROWS
from votary.evaluation.outcomes import Outcomes
from votary.support.arrays import Booleans, Floats

_LEAP = 10  # Wild targets lie this many times as far from the median as any other.
_MOST_WILD = 0.1  # As a share of the rows.
_BY_CHANCE = 0.001
_NINES = 10.0 ** np.arange(2, 16) - 1
_CODES = np.concatenate([-_NINES, _NINES[1:]])  # A real amount is too often 99.


def find_wild_targets(targets: Floats, numbers: Floats, real: Iterable[float] = ()) -> Booleans:
    """Return which targets outweigh the others, with no column to account for them.

    `real` are values that are known to be possible. A wild target lies far beyond those too.
    """
    is_beyond = _outweigh(targets, np.fromiter(real, np.float64))
    if is_beyond.any() and _have_a_cause(is_beyond, numbers):
        return np.zeros_like(is_beyond)
    return is_beyond


def find_codes(targets: Floats, real: Iterable[float] = ()) -> Booleans:
    """Return which targets are a code for unknown, such as -999, however many rows have it."""
    is_code = np.isin(targets, _CODES)
    others = targets[~is_code]
    if not is_code.any() or len(others) < MIN_RARER_ROWS or others.min() == others.max():
        return np.zeros_like(is_code)
    centre = np.median(others)
    others = np.append(others, list(real))
    is_far = np.abs(targets - centre) > _LEAP * np.abs(others - centre).max()
    is_only_negative = (targets < 0) & (others.min() >= 0)
    return np.asarray(is_code & (is_far | is_only_negative))


def find_wild_outcomes(outcomes: Outcomes, *foreseen: Floats) -> Booleans:
    """Return which outcomes would decide a score by themselves, whatever the other rows show.

    `foreseen` are the versions' answers to these rows, and the targets that they were validated on.
    """
    if outcomes.are_classes or not len(outcomes):
        return np.zeros(len(outcomes), np.bool_)
    return _outweigh(outcomes.targets, np.concatenate([part.ravel() for part in foreseen]))


def may_be_real(outcomes: Outcomes, is_wild: Booleans) -> Booleans:
    """Return which wild outcomes are not plainly a code for unknown."""
    return np.asarray(is_wild & ~np.isin(outcomes.targets, _CODES))


def wild_outcomes_remark(count: int, where: str = "") -> str:
    """Say that some outcomes were left out. `where` is a sentence that helps to find them."""
    return (
        f"The scores leave out {counted(count, 'outcome')} so far beyond the others as to outweigh "
        f"them all. Mend any that is mistyped. {where}"
    ).strip()


def _outweigh(targets: Floats, real: Floats) -> Booleans:
    centre = np.median(targets)
    distances = np.abs(targets - centre)
    is_beyond = distances > _tame_reach(distances, np.abs(real - centre).max(initial=0))
    outweighs = np.linalg.norm(distances[is_beyond]) > np.linalg.norm(distances[~is_beyond])
    return np.asarray(is_beyond & outweighs)


def _tame_reach(distances: Floats, least: float) -> float:
    """Return the distance after which a few targets leap out of the others' tail, or infinity."""
    off_centre = distances[distances > 0]
    # Many different values are a part of the target's distribution, and can be learned.
    largest = np.maximum(np.unique(off_centre)[-MIN_RARER_ROWS:], least)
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
