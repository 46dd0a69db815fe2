"""What an encoder is fitted on, and what fitting one gives."""

from dataclasses import dataclass, replace

import numpy as np

from votary.ensemble.encoders.base import Encoder
from votary.errors import quoted
from votary.schema import Values
from votary.support.arrays import Floats, Integers, require
from votary.training.job import FitJob
from votary.training.weights import weights_at

MAX_ENCODED_CLASSES = 8  # Each adds a feature for every encoded column.
_PARITY_ROWS = 100
_MAX_ROWS = 200_000
_PARITY_TOLERANCE = 1e-5  # Projections are stored as float32.


@dataclass(frozen=True)
class EncodingRows:
    """Some of a fold's training rows, in random order, so that any stride makes inner folds."""

    rows: Integers  # Their places in the job.
    values: Values
    responses: Floats  # (rows, responses) The target as numbers to average.
    meanings: list[str]  # (responses,)
    has_classes: bool
    weights: Floats | None = None

    @classmethod
    def of(cls, job: FitJob, rows: Integers) -> "EncodingRows":
        rows = np.random.default_rng(job.seed).permutation(rows)[:_MAX_ROWS]
        targets, classes = job.targets[rows], job.schema.target.classes
        if classes:
            commonest = np.argsort(-np.bincount(targets), kind="stable")[:MAX_ENCODED_CLASSES]
            chosen = [1] if len(classes) == 2 else commonest.tolist()
            responses = (targets[:, None] == chosen).astype(np.float64)
            meanings = [f"share of {quoted(classes[index])}" for index in chosen]
        elif job.is_skewed and job.lowest_target > 0:
            responses, meanings = np.log(targets)[:, None], ["mean log target"]
        else:
            responses, meanings = targets[:, None], ["mean target"]
        return cls(
            rows,
            job.values[rows],
            responses,
            meanings,
            bool(classes),
            weights_at(job.weights, rows),
        )

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def prior(self) -> Floats:
        return np.asarray(np.average(self.responses, axis=0, weights=self.weights))

    @property
    def centred(self) -> Floats:
        return self.responses - self.prior

    def head(self, count: int) -> "EncodingRows":
        rows, values, responses = self.rows[:count], self.values[:count], self.responses[:count]
        weights = weights_at(self.weights, np.arange(len(rows)))
        return replace(self, rows=rows, values=values, responses=responses, weights=weights)


@dataclass(frozen=True)
class FittedEncoder:
    """A row's own target must not shape its features, or members would trust them too far."""

    encoder: Encoder
    rows: Integers  # Those that it saw the targets of.
    cross_fitted: Floats  # Their outputs, each from an encoder that did not.


def check_parity(encoder: Encoder, values: Values, expected: Floats) -> None:
    """Raise ValueError unless the stored arrays give the first rows what fitting gave them."""
    encoder.check(values.numbers.shape[1])
    found, expected = encoder.encode(values[:_PARITY_ROWS], {}), expected[:_PARITY_ROWS]
    gap = np.max(np.abs(found - expected) / np.abs(expected).max(axis=0, initial=1.0))
    require(gap <= _PARITY_TOLERANCE, f"a stored encoder differs from the fitted one by {gap:.2g}")
