"""Drift in the predictions: the mix of classes or values, and each class's mean probability.

Members fitted on folds are a little vaguer than the stored ones, which are a little too sure of
their own rows. So the predictions have drifted only if they depart from those of both.
"""

from typing import Any

import numpy as np

from votary.errors import quoted
from votary.evaluation.measures import mean_of
from votary.monitoring.drift.comparison import Comparison, Sample
from votary.monitoring.drift.findings import DriftFinding, share_finding
from votary.monitoring.drift.proportions import Distribution, Proportions
from votary.store import StoredModel
from votary.support.arrays import Floats
from votary.support.text import percent

# A tree refitted on all rows has other leaves, so predicted values are compared coarsely.
_QUANTILES = np.array([0.1, 0.3, 0.5, 0.7, 0.9])
_MIN_LOG_ODDS = 0.3  # From 2 % to 2.7 %, or from 50 % to 57 %.
_MEAN_CHECKS = 4  # The mean probabilities get a quarter of the allowance for false alarms.
_LEAST_DISPERSION = 1e-3
_SURE_ERRORS = 2


class PredictionReference:
    """What a combiner predicted for training's rows."""

    def __init__(self, model: StoredModel, combiner: str | None) -> None:
        self.ensemble = model.ensemble
        self.combiner = combiner
        self.by_folds = self.ensemble.combiner(combiner).combine(self.ensemble.validation.opinions)
        self.by_stored = model.sample_outputs(combiner)

    def predictions(self, outputs: Floats) -> Floats:
        """Return each row's predicted value, or the index of its predicted class."""
        if self.ensemble.schema.target.classes:
            return self.ensemble.choose(outputs, self.combiner).astype(np.float64)
        return outputs[:, 0]


class PredictionCounts:
    """The running counts of the predictions."""

    def __init__(self, reference: PredictionReference) -> None:
        self._reference = reference
        self._target = reference.ensemble.schema.target
        usual = reference.predictions(reference.by_folds)
        self._distribution = Distribution(usual, len(self._target.classes), _QUANTILES)
        self._totals = np.zeros(self._target.outputs)

    def add(self, outputs: Floats) -> None:
        """Count the outputs of some rows."""
        self._distribution.add(self._reference.predictions(outputs))
        self._totals += outputs.sum(axis=0)

    def mix(self) -> list[dict[str, Any]] | None:
        """Return each class's share of the predictions, here and on the validation rows."""
        if not self._target.classes:
            return None
        shares = self._distribution.observed.shares.tolist()
        usual_shares = self._distribution.usual.shares.tolist()
        return [
            {"class": label, "share": share, "expected": expected}
            for label, share, expected in zip(
                self._target.classes, shares, usual_shares, strict=True
            )
        ]

    def finding(self, comparison: Comparison) -> DriftFinding | None:
        """Report a change in the mix of predictions, or else in a class's mean probability."""
        finding = self._mix_finding(comparison)
        if finding or not self._target.classes:
            return finding
        return self._mean_finding(comparison)

    def _mix_finding(self, comparison: Comparison) -> DriftFinding | None:
        """Report the class, or the range of values, whose share of the predictions moved most."""
        distribution = self._distribution
        predictions = self._reference.predictions
        new = predictions(comparison.new.outputs)
        from_folds = comparison.gaps(distribution, new, predictions(comparison.training.outputs))
        by_stored = distribution.count(predictions(self._reference.by_stored))
        from_stored = distribution.observed.gaps(by_stored, comparison.checks)
        index = distribution.widest(from_folds * from_stored > 0)
        if index is None:
            return None
        if self._target.classes:
            claim = f"predictions are {quoted(self._target.classes[index])}"
        else:
            direction, cut = distribution.side(index)
            claim = f"predictions are {direction} {cut:.6g}"
        name = self._target.name
        return share_finding(
            "predictions", name, claim, distribution.observed, distribution.usual, index
        )

    def _mean_finding(self, comparison: Comparison) -> DriftFinding | None:
        """Report the class whose mean probability has changed by the greatest factor."""
        means = self._totals / self._distribution.observed.rows
        usual_means = self._reference.by_folds.mean(axis=0)
        moved = [index for index in range(len(means)) if self._mean_moved(comparison, index)]
        if not moved:
            return None
        changes = np.abs(means - usual_means) / np.maximum(means + usual_means, np.spacing(0))
        index = max(moved, key=lambda index: changes[index])
        mean = float(means[index])
        usual = float(usual_means[index])
        message = (
            f"The mean probability of {quoted(self._target.classes[index])} is {percent(mean)}, "
            f"against {percent(usual)} in training."
        )
        return DriftFinding("predictions", self._target.name, mean, usual, message)

    def _mean_moved(self, comparison: Comparison, index: int) -> bool:
        """Test a mean probability as a share, of rows that vary less than coins do."""
        by_folds = self._reference.by_folds[:, index]
        rows = self._distribution.observed.rows
        usual_dispersion = _dispersion(by_folds)
        # A few new rows may lack the long tail by chance, so they vary at least as training's do.
        new_dispersion = max(_dispersion(comparison.new.outputs[:, index]), usual_dispersion)
        new_effect = new_dispersion * _design_effect(comparison.new, index, rows)
        usual_effect = usual_dispersion * _design_effect(comparison.training, index, len(by_folds))
        observed = Proportions.single(self._totals[index], rows).discounted(new_effect)

        gaps = []
        for mean in by_folds.mean(), by_folds.mean() + self._bias_of_stored(index):
            share = float(np.clip(mean, 0, 1))
            usual = Proportions.single(share * len(by_folds), len(by_folds))
            least = _MIN_LOG_ODDS * np.sqrt(share * (1 - share))  # As Cohen's h.
            checks = _MEAN_CHECKS * len(self._totals)
            gaps.append(observed.gaps(usual.discounted(usual_effect), checks, least)[0])
        return bool(gaps[0] * gaps[1] > 0)

    def _bias_of_stored(self, index: int) -> float:
        """Return how much higher the stored members put a probability, if that is beyond noise."""
        by_stored = self._reference.by_stored[:, index]
        bias = mean_of(by_stored - self._reference.by_folds[: len(by_stored), index])
        return bias.value if abs(bias.value) > _SURE_ERRORS * bias.standard_error() else 0.0


def _dispersion(probabilities: Floats) -> float:
    """Return the variance of some probabilities, over that of coins with the same mean."""
    mean = probabilities.mean()
    if not 0 < mean < 1:
        return 1.0
    return max(float(probabilities.var() / (mean * (1 - mean))), _LEAST_DISPERSION)


def _design_effect(sample: Sample, index: int, rows: float) -> float:
    return sample.recurrence.design_effect(sample.outputs[:, index], rows)
