"""Actual against expected: whether low and high predictions alike add up to the truth."""

import math
from dataclasses import dataclass, replace

import numpy as np

from votary.errors import InputError, quoted
from votary.evaluation.measures import actual_to_expected
from votary.evaluation.outcomes import Outcomes
from votary.objectives import MEDIAN, objective_of
from votary.schema import Target
from votary.store import StoredModel
from votary.support.arrays import Floats, Integers

_BANDS = 10
_MIN_BAND_ROWS = 30


@dataclass(frozen=True)
class Band:
    """Some validation rows with like predictions. Means are for one unit of any exposure."""

    rows: int
    expected: float  # The mean prediction, or the mean probability of the positive class.
    actual: float  # For a model of medians, `expected` plus the median miss.
    actual_to_expected: float | None  # None unless more than 0 is expected.
    actual_to_expected_se: float | None


def has_bands(target: Target) -> bool:
    """Say whether a model gives one number for a row: a value, or the positive class's chance."""
    return not target.classes or target.positive is not None


def actual_against_expected(model: StoredModel, combiner: str | None = None) -> list[Band]:
    """Part the validation rows into bands of equal weight and exposure, from the lowest rate up."""
    ensemble = model.ensemble
    target = ensemble.schema.target
    if not has_bands(target):
        raise InputError(
            f"Bands need a quantity or two classes, and {quoted(target.name)} has {target.outputs}."
        )
    validation = ensemble.validation
    outputs = ensemble.combiner(combiner).combine(validation.opinions)
    expected = outputs[:, target.positive or 0]
    actual = validation.targets
    if target.classes:
        actual = (actual == target.positive).astype(np.float64)
    exposures = np.ones(len(actual)) if validation.exposures is None else validation.exposures
    outcomes = Outcomes(actual, validation.row_weights, model.groups)

    numbers = _band_numbers(expected / exposures, validation.row_weights * exposures)
    make_band = _median_band if objective_of(target) == MEDIAN else _band
    if target.classes:
        make_band = _class_band
    bands = []
    for number in np.unique(numbers):
        rows = numbers == number
        bands.append(make_band(expected[rows], outcomes[rows], exposures[rows]))
    return bands


def _band_numbers(rates: Floats, sizes: Floats) -> Integers:
    """Number each row's band. Rates that differ only by rounding stay together."""
    count = min(max(len(rates) // _MIN_BAND_ROWS, 1), _BANDS)
    rounded = rates.astype(np.float32)
    edges = np.quantile(rounded, np.arange(1, count) / count, weights=sizes, method="inverted_cdf")
    return np.asarray(np.searchsorted(edges, rounded))


def _band(expected: Floats, outcomes: Outcomes, exposures: Floats) -> Band:
    weights = outcomes.weights
    exposure = np.average(exposures, weights=weights)
    ratio = actual_to_expected(expected[:, None], outcomes.targets, weights)
    return Band(
        rows=len(expected),
        expected=float(np.average(expected, weights=weights) / exposure),
        actual=float(np.average(outcomes.targets, weights=weights) / exposure),
        actual_to_expected=None if ratio is None else ratio.value,
        actual_to_expected_se=None if ratio is None else ratio.standard_error(outcomes.groups),
    )


def _class_band(expected: Floats, outcomes: Outcomes, exposures: Floats) -> Band:
    """Give a band at least the noise of right probabilities, which few events would understate."""
    band = _band(expected, outcomes, exposures)
    if band.actual_to_expected_se is None:
        return band
    weights = np.ones(len(expected)) if outcomes.weights is None else outcomes.weights
    variance = max(float(weights**2 @ (expected * (1 - expected))), 0)
    least_error = math.sqrt(variance) / float(weights @ expected)
    return replace(band, actual_to_expected_se=max(band.actual_to_expected_se, least_error))


def _median_band(expected: Floats, outcomes: Outcomes, exposures: Floats) -> Band:
    """Judge medians by their median miss, since a long tail lifts the mean above right medians."""
    # The share of misses below the true median has this standard error.
    share_error = 0.5 / math.sqrt(outcomes.effective_size())
    low, miss, high = np.quantile(
        outcomes.targets - expected,
        [max(0.5 - share_error, 0), 0.5, min(0.5 + share_error, 1)],
        weights=outcomes.weights,
        method="inverted_cdf",
    ).tolist()
    mean = float(np.average(expected, weights=outcomes.weights))
    if mean <= 0:
        return Band(len(expected), mean, mean + miss, None, None)
    return Band(len(expected), mean, mean + miss, 1 + miss / mean, (high - low) / 2 / mean)
