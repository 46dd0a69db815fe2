"""Gaussian process classification by the Laplace approximation, one class against the rest.

See Rasmussen and Williams (2006), algorithm 3.2.
"""

import math
from dataclasses import dataclass

import numpy as np

from votary.ensemble.members.base import Member
from votary.ensemble.members.distances import similarities
from votary.support.arrays import Floats, require, require_shape, vector_kernel

# Smaller similarities change nothing, and their subnormal products are slow on some processors.
_CUTOFF = -300.0
MIN_PROBABILITY = 1e-12


@dataclass(frozen=True, eq=False)
class GaussianProcess(Member):
    """A classifier with one process for two classes, and otherwise a process for each class.

    A row's similarities to the points, times a process's projection, give the latent mean
    followed by terms whose squares add up to the variance that the points explain.
    """

    points: Floats  # (features, points)
    gammas: list[float]  # The RBF kernel's, for each process.
    amplitudes: list[float]  # The prior variances.
    projections: list[Floats]  # (points, 1 + rank) for each process.
    # The logistic as a sum of error functions, which a Gaussian integrates in closed form.
    logistic: Floats  # (terms, 2): slope and weight.

    def predict(self, features: Floats) -> Floats:
        processes = len(self.projections)
        result = np.empty((len(features), max(processes, 2)))
        for index, projection in enumerate(self.projections):
            closeness = similarities(features, self.points, self.gammas[index], _CUTOFF)
            latent = closeness.dot(projection)
            label = index if processes > 1 else 1
            _integrate(latent, self.amplitudes[index], self.logistic, result, label)
        if processes == 1:
            np.subtract(1.0, result[:, 1], out=result[:, 0])
        else:
            result /= result.sum(axis=1, keepdims=True)
        return result

    def check(self, features: int, outputs: int) -> None:
        count = self.points.shape[-1]
        require_shape(self.points, features, count)
        require_shape(self.logistic, len(self.logistic), 2)
        processes = 1 if outputs == 2 else outputs
        sizes = {len(self.gammas), len(self.amplitudes), len(self.projections)}
        require(sizes == {processes}, "the processes don't match the classes")
        for projection in self.projections:
            require_shape(projection, count, max(projection.shape[-1], 1))


@vector_kernel
def _integrate(latent: Floats, amplitude: float, logistic: Floats, out: Floats, label: int) -> None:
    """Write the expected logistic of each row's latent Gaussian to `out[:, label]`."""
    for row in range(len(latent)):
        terms = latent[row, 1:]
        explained = 0.0
        for index in range(len(terms)):
            explained += terms[index] ** 2
        variance = max(amplitude - explained, 0.0)
        probability = 0.0
        for term in range(len(logistic)):
            slope = logistic[term, 0]
            weight = logistic[term, 1]
            spread = math.sqrt(1 + 2 * variance * slope**2)
            probability += 0.5 * weight * (1 + math.erf(slope * latent[row, 0] / spread))
        out[row, label] = min(max(probability, MIN_PROBABILITY), 1.0)
