"""Whether the rows that have an outcome are a fair sample of all rows of the same age.

Defaults that arrive first are no fair sample, and nor are loans that get an outcome only when
they were approved. Both show in the predictions, which every row has.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from votary.evaluation.evidence import Gain
from votary.support.arrays import Booleans, Floats, Integers, shares_below

_PERIODS = 10  # Rows are compared within these, since young rows have had less time for an outcome.
_MAX_CLASSES = 5  # Those whose probabilities vary most are looked at.
_TRIES = 4  # For each statistic. A fair sample is then called unfair about once in a hundred times.
# A sample leans too little to matter if its mean is within this many standard deviations of all.
_HARMLESS_LEAN = 0.05
_HARMLESS_DEPARTURE = (
    0.05  # Of outcomes from their predictions, in the misses' standard deviations.
)
_SLACK = 0.1  # How far noise and a rough calibration may carry a share outside 0 to 1.


@dataclass(frozen=True, eq=False)
class Sampling:
    """Predictions for rows with and without an outcome, oldest first."""

    outputs: Floats  # (rows, outputs)
    is_labelled: Booleans
    # How many rows each unlabelled row here stands for, if they were sampled more thinly.
    unlabelled_weight: float = 1.0
    targets: NDArray[Any] | None = None  # Of the labelled rows, if they are to be looked at too.
    # A value's mean squared miss in validation, if known. Rows of one kind show less than it.
    usual_squared_miss: float = 0.0

    def per_unit(self, exposures: Floats | None) -> "Sampling":
        """Turn amounts into rates, since only an outcome can say that an exposure was cut short."""
        if exposures is None:
            return self
        targets = None if self.targets is None else self.targets / exposures[self.is_labelled]
        return replace(self, outputs=self.outputs / exposures[:, None], targets=targets)

    def is_fair(self) -> bool:
        """Say whether the labelled rows may stand for all the rows."""
        if self.is_labelled.all() or not self.is_labelled.any():
            return True
        return self._looks_like_the_rest() and not self.may_be_chosen_by_outcome()

    def may_be_chosen_by_outcome(self, looks: int = 1) -> bool:
        """Say whether outcomes that depart from the predictions may only be those that came first.

        If so, the other rows hide the opposite departure, and the labelled rows' predictions lean
        by a known amount. A real change is believed only if they surely lean less than that, which
        takes more evidence from a caller that `looks` many times.
        """
        if self.targets is None:
            return False
        truth = self.targets[:, None]
        if self.outputs.shape[1] > 1:
            truth = truth == np.arange(self.outputs.shape[1])
        excesses = np.mean(truth - self.outputs[self.is_labelled], axis=0)
        # One class may come sooner than all the others, or later.
        furthest = {int(excesses.argmax()), int(excesses.argmin())}
        return any(self._may_hide(truth[:, output], output, looks) for output in furthest)

    def _may_hide(self, truth: NDArray[Any], output: int, looks: int) -> bool:
        """Say whether the other rows may hide the opposite of one output's departure."""
        has_classes = self.outputs.shape[1] > 1
        misses = truth - self.outputs[self.is_labelled, output]
        departure = Gain(abs(misses.mean()), misses.std() / len(misses) ** 0.5)
        if not departure.surely_exceeds(_HARMLESS_DEPARTURE * misses.std(), tries=_TRIES):
            return False

        predicted = self.outputs[:, output]
        labelled = predicted[self.is_labelled]
        others = predicted[~self.is_labelled]
        hidden_miss = -misses.sum() / (self.unlabelled_weight * len(others))
        hidden_mean = others.mean() + hidden_miss
        if has_classes:
            variance = predicted.mean() * (1 - predicted.mean())
            is_possible = -_SLACK <= hidden_mean <= 1 + _SLACK
        else:
            variance = predicted.var() + max(misses.var(), self.usual_squared_miss)
            is_possible = hidden_miss**2 <= variance
        if not is_possible or variance == 0:
            return False

        difference = truth.mean() - hidden_mean
        expected_lean = difference * predicted.var() / variance
        lean = labelled.mean() - others.mean()
        error = predicted.std() * (1 / len(labelled) + 1 / len(others)) ** 0.5
        lacking_lean = Gain(np.sign(difference) * (expected_lean - lean), error)
        return not lacking_lean.surely_exceeds(tries=2 * looks)

    def _looks_like_the_rest(self) -> bool:
        """Say whether the labelled rows' predictions look like those of the rows around them."""
        labelled = np.flatnonzero(self.is_labelled)
        span = slice(labelled[0], labelled[-1] + 1)
        is_labelled = self.is_labelled[span]
        unlabelled = self.unlabelled_weight * np.sum(~is_labelled)
        missing_share = unlabelled / (unlabelled + len(labelled))

        periods = np.arange(len(is_labelled)) * _PERIODS // len(is_labelled)
        statistics = _statistics(self.outputs[span])
        for statistic in statistics:
            lean = _lean(statistic, is_labelled, periods)
            matters = lean.value * missing_share > _HARMLESS_LEAN
            if matters and lean.surely_exceeds(tries=_TRIES * len(statistics)):
                return False
        return True


def unfair_sample_reason(labelled: int) -> str:
    """Word the finding that some labelled rows are no fair sample, and what to do about it."""
    return (
        f"The rows with an outcome ({labelled:,}) are no fair sample: they differ from the rows "
        "that have none, as if some outcomes came first or only approved loans got one. Wait "
        "until the outcomes are complete, or get those of the other rows."
    )


def _statistics(outputs: Floats) -> list[Floats]:
    """List each row's rank by an output and its distance from the middle, as standard scores."""
    columns = np.argsort(-outputs.var(axis=0))[:_MAX_CLASSES]
    if outputs.shape[1] == 2:  # One probability settles the other.
        columns = columns[:1]
    statistics = []
    for column in columns:
        ranks = shares_below(outputs[:, column])
        statistics += [ranks, np.abs(ranks - 0.5)]
    return [values / values.std() for values in statistics if np.ptp(values)]


def _lean(statistic: Floats, is_labelled: Booleans, periods: Integers) -> Gain:
    """Estimate how far the labelled rows' mean is from the others', within periods."""
    period_shares = np.bincount(periods, is_labelled) / np.maximum(np.bincount(periods), 1)
    contrast = is_labelled - period_shares[periods]
    information = float(np.sum(contrast**2))
    if information == 0:
        return Gain(0.0, 0.0)
    return Gain(abs(float(contrast @ statistic)) / information, information**-0.5)
