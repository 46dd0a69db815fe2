"""The values that a row's target may turn out to have: its prediction, plus validation's misses.

A miss is borrowed from a validation row with a like prediction, which keeps any skew and any mass
at zero. It is then scaled to the row, by a small second model of how far each row is missed.
"""

from dataclasses import dataclass

import numpy as np

from votary.ensemble.decisions import Residuals
from votary.evaluation.outcomes import Outcomes
from votary.monitoring.bins import Bins, category_bins, number_bins
from votary.schema import Schema, Values
from votary.support.arrays import Floats, Integers

_DRAWS = 200_000  # In all, so that each of a long tail's few misses is drawn about equally often.
_MIN_DRAWS = 8  # For a row.
_MAX_DRAWS = 200
_NEIGHBOURS = 0.1  # The share of the validation rows that a row borrows misses from.
_MIN_NEIGHBOURS = 100

_RANGES = 5
_CATEGORIES = 50
_MAX_FACTORS = 8
_MIN_EVIDENCE = 2.5  # How far a column's bins must differ beyond chance, in standard errors.
_QUANTILES = (0.25, 0.5, 0.75, 0.9, 0.97)
_MAX_RATIO = 6.0  # A miss of more spreads counts as this many, so that one row makes no factor.


@dataclass(frozen=True, eq=False)
class _Factor:
    """How much wider than usual the misses are in each bin of one column."""

    place: int
    bins: Bins
    widths: Floats

    def __call__(self, values: Values) -> Floats:
        return self.widths[self.bins(values.numbers[:, self.place])]


class PossibleValues:
    """Turns predictions into draws of their targets."""

    def __init__(self, outputs: Floats, outcomes: Outcomes, schema: Schema, sample: Values) -> None:
        """Learn from the validation rows. `sample` holds the values of the first of them."""
        lowest = 0.0 if outcomes.targets.min() >= 0 else None
        self._residuals = Residuals.of(outputs, outcomes.targets, lowest, outcomes.weights)
        predictions = self._residuals.predictions
        misses = self._residuals.misses / self._residuals.spread(predictions)

        known = outputs[: len(sample), 0]
        ratios = np.abs(outcomes.targets[: len(sample)] - known) / self._residuals.spread(known)
        self._factors = _fit_factors(schema, sample, ratios)
        self._misses = misses
        self._narrowed_misses = _narrowed(misses, ratios, self._widths(sample))

    def __call__(self, outputs: Floats, values: Values | None) -> tuple[Floats, Floats]:
        """Return some targets for each row, and the chance that each stands for."""
        predictions = outputs[:, 0]
        spreads = self._residuals.spread(predictions)
        misses = self._misses
        if values is not None:
            spreads *= self._widths(values)
            misses = self._narrowed_misses
        targets = outputs + spreads[:, None] * misses[self._lenders(predictions)]
        if self._residuals.lowest is not None:
            targets = np.maximum(targets, self._residuals.lowest)
        return targets, np.full(targets.shape, 1 / targets.shape[1])

    def _widths(self, values: Values) -> Floats:
        widths = np.ones(len(values))
        for factor in self._factors:
            widths *= factor(values)
        return widths

    def _lenders(self, predictions: Floats) -> Integers:
        """Choose (rows, draws) validation rows, evenly from those around each prediction."""
        usual = self._residuals.predictions
        draws = int(np.clip(_DRAWS // len(predictions), _MIN_DRAWS, _MAX_DRAWS))
        reach = max(_NEIGHBOURS * len(usual), _MIN_NEIGHBOURS) / 2
        first = usual.searchsorted(predictions, "left") - reach
        last = usual.searchsorted(predictions, "right") + reach
        offsets = np.random.default_rng(0).random((len(predictions), 1))
        shares = (np.arange(draws) + offsets) / draws
        places = np.floor(first[:, None] + shares * (last - first)[:, None]).astype(np.int64)
        # Places past an end are mirrored, so that the rows at the ends lend as often as any.
        places %= 2 * len(usual)
        return np.asarray(np.minimum(places, 2 * len(usual) - 1 - places))


def _narrowed(misses: Floats, ratios: Floats, widths: Floats) -> Floats:
    """Divide each miss by its row's likely width, or the widths would count twice.

    Only the sample's widths are known. They show how much each quantile of the misses shrinks.
    """
    before = np.quantile(ratios, _QUANTILES)
    after = np.quantile(ratios / widths, _QUANTILES)
    if not before.all():
        return misses
    narrowed = misses * np.interp(np.abs(misses), before, after / before)
    # With the widths put back, the mean squared miss is validation's own.
    return np.asarray(
        narrowed * np.sqrt(np.mean(misses**2) / np.mean(narrowed**2) / np.mean(widths**2))
    )


def _fit_factors(schema: Schema, sample: Values, ratios: Floats) -> list[_Factor]:
    """Add, one at a time, the column that best explains what is left of the misses' sizes."""
    candidates: dict[int, Bins] = {}
    for place, column in enumerate(schema.columns):
        if column.levels:
            candidates[place] = category_bins(sample.numbers[:, place], _CATEGORIES)
        elif column.type == "numeric":
            candidates[place] = number_bins(sample.numbers[:, place], _RANGES)
    binned = {place: bins(sample.numbers[:, place]) for place, bins in candidates.items()}

    factors: list[_Factor] = []
    left = np.minimum(ratios, _MAX_RATIO)
    while binned and len(factors) < _MAX_FACTORS and np.ptp(left):
        fits = {place: _fit_widths(binned[place], len(candidates[place]), left) for place in binned}
        place = max(fits, key=lambda place: fits[place][0])
        evidence, widths = fits[place]
        if evidence < _MIN_EVIDENCE:
            break
        factors.append(_Factor(place, candidates[place], widths))
        left = left / widths[binned.pop(place)]
    return factors


def _fit_widths(bins: Integers, count: int, ratios: Floats) -> tuple[float, Floats]:
    """Return the evidence that bins differ, and each one's mean, shrunk as far as it is noise.

    This is a one-way analysis of variance with random effects.
    """
    deviations = ratios / ratios.mean() - 1
    sizes = np.bincount(bins, minlength=count)
    totals = np.bincount(bins, deviations, minlength=count)
    freedom = np.count_nonzero(sizes) - 1
    noise = deviations.var()
    excess = np.sum(totals**2 / np.maximum(sizes, 1)) / noise - freedom
    if not freedom or excess <= 0:
        return 0.0, np.ones(count)
    prior_rows = (len(bins) - np.sum(sizes**2) / len(bins)) / excess
    return float(excess / np.sqrt(2 * freedom)), 1 + totals / (sizes + prior_rows)
