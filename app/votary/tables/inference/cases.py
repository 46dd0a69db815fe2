"""Decides whether spellings that differ only in case are one category, or several as in AA and aa.

Each rule is given the words that have several spellings, and returns those that stay apart.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from votary.support.arrays import Floats, Integers

Spellings: TypeAlias = dict[str, list[Integers]]  # By folded word, the rows of each spelling.
CaseRule: TypeAlias = Callable[[Spellings], set[str]]

_MIN_ROWS = 5
_MIN_SHARE = 0.1  # Of a word's rows, for one of its spellings to be more than a slip.
_FALSE_ALARMS = 0.001  # The chance that a column's case is heeded although it means nothing.
_ANSWERS = {"yes", "no", "y", "n", "true", "false"}
_MIN_WORD_LETTERS = 3  # With fewer different letters, a class is likelier a code.
_QUARTILES = (0.25, 0.5, 0.75)


def all_apart(spellings: Spellings) -> set[str]:
    """Keep every spelling apart."""
    return set(spellings)


def none_apart(spellings: Spellings) -> set[str]:
    """Merge all the spellings of each word."""
    return set()


def classes_apart(spellings: Spellings) -> set[str]:
    """Keep a target's common spellings apart, unless plain words show that case is only a habit."""
    words = set(_with_rivals(spellings)) - _ANSWERS
    has_plain_word = any(len(set(word)) >= _MIN_WORD_LETTERS for word in spellings)
    return set() if has_plain_word and len(spellings) > 1 else words


def inputs_apart(spellings: Spellings, outcomes: Integers | None) -> set[str]:
    """Keep apart the common spellings whose rows differ in their outcomes beyond chance."""
    if outcomes is None:
        return set()
    rivals = _with_rivals(spellings)
    return {
        word
        for word, groups in rivals.items()
        if _chance_of_difference([outcomes[rows] for rows in groups]) < _FALSE_ALARMS / len(rivals)
    }


def as_outcomes(targets: Floats | Integers) -> Integers:
    """Return each row's class, or the quarter of the rows that its number lies in."""
    if targets.dtype.kind == "i":
        return targets.astype(np.int64)
    return np.searchsorted(np.quantile(targets, _QUARTILES), targets)


def _with_rivals(spellings: Spellings) -> Spellings:
    """Return the words that have several common spellings, with only those."""
    rivals = {}
    for word, groups in spellings.items():
        fewest_rows = max(_MIN_ROWS, _MIN_SHARE * sum(map(len, groups)))
        common = [rows for rows in groups if len(rows) >= fewest_rows]
        if len(common) > 1:
            rivals[word] = common
    return rivals


def _chance_of_difference(groups: list[Integers]) -> float:
    """Return the p-value of Pearson's test that some groups' outcomes are alike."""
    from scipy.special import chdtrc  # Few tables need SciPy, which is slow to import.

    levels = np.unique(np.concatenate(groups))
    if len(levels) == 1:
        return 1.0
    counts = np.array([np.bincount(group, minlength=levels[-1] + 1)[levels] for group in groups])
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    # Yates' correction keeps a few rows of a rare class from passing for a difference.
    excess = np.maximum(np.abs(counts - expected) - 0.5, 0)
    freedom = (len(groups) - 1) * (len(levels) - 1)
    return float(chdtrc(freedom, np.sum(excess**2 / expected)))
