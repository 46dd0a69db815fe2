"""Which rows are fitted on, and which are held out to validate."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

from votary.errors import InputError, Remedy
from votary.support.arrays import Floats, Integers

FOLDS = 5
FAST_FOLDS = 3
# Enough to fit combiners and to score. A larger table runs only the folds that reach this many.
VALIDATION_ROWS = 40_000
# The splitter, by whether classes are stratified and whether rows have groups.
_SPLITTERS = {
    (False, False): KFold,
    (False, True): GroupKFold,
    (True, False): StratifiedKFold,
    (True, True): StratifiedGroupKFold,
}


@dataclass(frozen=True)
class Fold:
    """The rows that members are fitted on, and those that they then answer."""

    fitted: Integers
    held_out: Integers


def make_folds(
    targets: NDArray[Any],
    *,
    stratify: bool,
    seed: int,
    groups: Integers | None = None,
    times: Floats | None = None,
    fewest: int = FOLDS,
) -> list[Fold]:
    """Split the rows at random, with each group in one fold, or else by time."""
    if times is not None:
        return _later_rows(times, groups)
    count = max(fewest, len(targets) // VALIDATION_ROWS)
    if groups is not None:
        count = min(count, len(np.unique(groups)))
        if count < 2:
            raise InputError("The group column has one value, so no group can be held out.")
    # Stratifying needs one class, at least, with a row for every fold.
    count = min(count, int(np.bincount(targets).max()) if stratify else len(targets))
    splitter = _SPLITTERS[stratify, groups is not None](count, shuffle=True, random_state=seed)
    folds: list[Fold] = []
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        for fitted, held_out in splitter.split(targets, targets, groups):
            if len(held_out):
                folds.append(Fold(fitted, held_out))
            if sum(len(fold.held_out) for fold in folds) >= VALIDATION_ROWS:
                break
    return folds


def _later_rows(times: Floats, groups: Integers | None) -> list[Fold]:
    """Hold out the later half in blocks, each after all the rows that are fitted on.

    One more block comes first, so that the combiners have earlier rows for each of the others.
    """
    block_share = min(0.5, VALIDATION_ROWS / len(times)) / FOLDS
    shares_before = 1 - block_share * np.arange(1, FOLDS + 2)
    starts = np.unique(np.quantile(times, shares_before, method="higher"))
    starts = starts[starts > times.min()]
    folds = []
    for start, stop in zip(starts, [*starts[1:], np.inf], strict=False):
        earlier = times < start
        block = ~earlier & (times < stop)
        if groups is not None:
            block &= ~np.isin(groups, groups[earlier])
        if block.any():
            folds.append(Fold(np.flatnonzero(earlier), np.flatnonzero(block)))
    if not len(starts):
        raise InputError("There are no later rows to validate on: the time column hardly varies.")
    if not folds:
        raise InputError(
            "There are no later rows to validate on: no group starts late.",
            remedy=Remedy("group", advice="To forecast for the same groups, leave out {}."),
        )
    return folds


def cap_rows(targets: NDArray[Any], most: int | None, *, stratify: bool, seed: int) -> Integers:
    """Choose about `most` rows in the classes' proportions, with a few of even the rarest."""
    if most is None or len(targets) <= most:
        return np.arange(len(targets))
    shuffled = np.random.default_rng(seed).permutation(len(targets))
    if not stratify:
        return np.sort(shuffled[:most])
    by_class = (shuffled[targets[shuffled] == label] for label in np.unique(targets))
    shares = [rows[: max(len(rows) * most // len(targets), FOLDS)] for rows in by_class]
    return np.sort(np.concatenate(shares))
