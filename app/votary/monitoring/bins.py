"""Sorting a column's values into a few bins, so that every kind of column can be counted alike."""

from dataclasses import dataclass

import numpy as np

from votary.support.arrays import Floats, Integers

# Numbers this close, as a share of their size, are one number. It is twice float32's precision.
_ROUNDING = 2.0**-22
_NEAR_ZERO = 1e-12  # What is left of 0.1 + 0.2 - 0.3, as a share of a column's usual size.
_FEW_VALUES = 10
_ROUNDING_OF_RANGE = 1e-3


@dataclass(frozen=True, eq=False)
class Cuts:
    """Some of a sample's numbers, each with the margin within which rounding may move it."""

    values: Floats  # Sorted.
    margins: Floats

    @classmethod
    def at_quantiles(cls, numbers: Floats, quantiles: Floats) -> "Cuts":
        """Cut at quantiles of the numbers that are not NaN."""
        distinct = np.unique(numbers[~np.isnan(numbers)])
        if not len(distinct):
            return cls(distinct, distinct)
        values = np.unique(np.nanquantile(numbers, quantiles, method="lower"))
        usual_size = np.median(np.abs(distinct)) or 1.0
        margins = np.maximum(_ROUNDING * np.abs(values), _NEAR_ZERO * usual_size)
        if len(distinct) > _FEW_VALUES:
            # Many values within the margin are a narrow range far from 0, and not rounding.
            margins = np.minimum(margins, _ROUNDING_OF_RANGE * np.ptp(distinct))
        return cls(values, margins)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def lower(self) -> Floats:
        """The least number that still equals each cut."""
        return self.values - self.margins

    @property
    def upper(self) -> Floats:
        """The greatest number that still equals each cut."""
        return self.values + self.margins


@dataclass(frozen=True, eq=False)
class NumberBins:
    """Ranges of about equally many rows, and a last bin for gaps."""

    cuts: Cuts

    def __len__(self) -> int:
        return len(self.cuts) + 2

    def __call__(self, numbers: Floats) -> Integers:
        bins = np.searchsorted(self.cuts.upper, numbers)
        return np.where(np.isnan(numbers), len(self) - 1, bins)


@dataclass(frozen=True, eq=False)
class CategoryBins:
    """A bin for each common category, one for all the others, and a last one for gaps."""

    common: Floats  # The categories' indices, sorted.

    def __len__(self) -> int:
        return len(self.common) + 2

    def __call__(self, indices: Floats) -> Integers:
        is_common = np.isin(indices, self.common)
        bins = np.where(is_common, np.searchsorted(self.common, indices), len(self.common))
        return np.where(np.isnan(indices), len(self) - 1, bins)


Bins = NumberBins | CategoryBins


def number_bins(numbers: Floats, ranges: int) -> NumberBins:
    """Make at most this many ranges from a sample of numbers."""
    return NumberBins(Cuts.at_quantiles(numbers, np.arange(1, ranges) / ranges))


def category_bins(indices: Floats, most: int) -> CategoryBins:
    """Make bins for a sample's commonest categories."""
    categories, counts = np.unique_counts(indices[indices >= 0])
    commonest = np.argsort(-counts, kind="stable")[:most]
    return CategoryBins(np.sort(categories[commonest]))
