"""Telling a random sample from rows that were laid out, which fit a model's imprints unfairly."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from votary.evaluation.evidence import MIN_ROWS
from votary.support.arrays import Floats, Integers

_EVEN_SHARE = 0.8  # Of a column's values, those that must occur equally often.
_EVEN_LIKENESS = 0.6  # The shorter of two steps over the longer is 0.39 in a random sample.
_BALANCED_CHANCE = 2e-3  # That a random sample has a column as balanced as a panel's.
_MIN_COPIES = 5  # A chi-squared test needs so many of each value.


@dataclass(frozen=True)
class Layout:
    """The ways in which a table's rows are more regular than a random sample's."""

    is_series: bool  # A column goes in even steps, such as every fifth day.
    is_panel: bool  # A column has each value about equally often, such as every shop each day.
    may_recur: bool  # It is a panel with no fine column, so another period may have the same rows.

    @classmethod
    def of(cls, numbers: Floats) -> "Layout":
        columns = [np.unique_counts(column[~np.isnan(column)]) for column in numbers.T]
        chances = [_chance_of_balance(copies) for _, copies in columns]
        is_panel = min(chances, default=1.0) * len(columns) < _BALANCED_CHANCE
        is_coarse = all(len(distinct) <= len(numbers) / 2 for distinct, _ in columns)
        return cls(
            is_series=any(_is_evenly_spaced(*column) for column in columns),
            is_panel=is_panel,
            may_recur=is_panel and is_coarse,
        )


def _is_evenly_spaced(distinct: Floats, copies: Integers) -> bool:
    """Say whether a column has many values, at more regular steps than a random sample's."""
    if len(distinct) < MIN_ROWS or np.bincount(copies).max() < _EVEN_SHARE * len(distinct):
        return False
    steps = np.diff(distinct)
    likeness = np.minimum(steps[1:], steps[:-1]) / np.maximum(steps[1:], steps[:-1])
    return bool(likeness.mean() > _EVEN_LIKENESS)


def _chance_of_balance(copies: Integers) -> float:
    """Return the chance that equally likely values are drawn in numbers as even as these."""
    if len(copies) <= 2 or copies.mean() < _MIN_COPIES:  # Two values often tie.
        return 1.0
    return float(special.chdtr(len(copies) - 1, len(copies) * copies.var() / copies.mean()))
