"""Gaussian naive Bayes."""

from dataclasses import dataclass

import numpy as np

from votary.ensemble.members.base import Member
from votary.ensemble.members.links import softmax
from votary.support.arrays import Booleans, Floats, kernel, require, require_shape

# Lower scores have no digits left for the seventh decimal of their difference.
_LOWEST_PRECISE_SCORE = -1e8


@dataclass(frozen=True, eq=False)
class NaiveBayes(Member):
    """A classifier with an independent Gaussian for each class and feature."""

    means: Floats  # (classes, features)
    variances: Floats  # (classes, features)
    offsets: Floats  # (classes,) The log prior and the Gaussians' log normalisers.

    def predict(self, features: Floats) -> Floats:
        return softmax(_log_likelihoods(features, self.means, self.variances, self.offsets))

    def check(self, features: int, outputs: int) -> None:
        require_shape(self.means, outputs, features)
        require_shape(self.variances, outputs, features)
        require_shape(self.offsets, outputs)
        require(np.all(self.variances > 0), "a variance is 0")

    def ambiguous_rows(self, features: Floats) -> Booleans:
        scores = _log_likelihoods(features, self.means, self.variances, self.offsets)
        return np.asarray(scores.max(axis=1) < _LOWEST_PRECISE_SCORE)


@kernel
def _log_likelihoods(features: Floats, means: Floats, variances: Floats, offsets: Floats) -> Floats:
    """Return the log of each class's prior times its density at each row."""
    scores = np.empty((len(features), len(means)))
    for row in range(len(features)):
        for label in range(len(means)):
            total = 0.0
            for index in range(features.shape[1]):
                deviation = features[row, index] - means[label, index]
                total += deviation**2 / variances[label, index]
            scores[row, label] = offsets[label] - 0.5 * total
    return scores
