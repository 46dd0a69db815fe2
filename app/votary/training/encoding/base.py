"""The rows that an encoder is fitted on, and the result of fitting one."""

from dataclasses import dataclass, replace

import numpy as np

from votary.ensemble.encoders.base import Encoder
from votary.errors import quoted
from votary.schema import Values
from votary.support.arrays import Floats, Integers, require
from votary.training.job import FitJob
from votary.training.weights import weights_at

MAX_ENCODED_CLASSES = 8  # Each class adds a feature for every encoded column.
_MAX_ROWS = 200_000
_PARITY_ROWS = 100
_PARITY_TOLERANCE = 1e-5  # Projections are stored as float32.


@dataclass(frozen=True)
class EncodingRows:
    """Some of a fold's training rows, in random order.

    A *response* is the target as a number to average: its value, its logarithm, or 1 for one class
    and 0 for the others.
    """

    rows: Integers  # The rows' places in the job.
    values: Values
    responses: Floats  # (rows, responses)
    meanings: list[str]  # A name for the mean of each response.
    has_classes: bool
    units: Integers  # Rows of one unit, such as one customer's, stay in one inner fold.
    weights: Floats | None = None

    @classmethod
    def of(cls, job: FitJob, rows: Integers) -> "EncodingRows":
        """Shuffle some rows of a job, and keep as many as an encoder needs."""
        rows = np.random.default_rng(job.seed).permutation(rows)[:_MAX_ROWS]
        responses, meanings = _responses(job, rows)
        return cls(
            rows=rows,
            values=job.values[rows],
            responses=responses,
            meanings=meanings,
            has_classes=bool(job.schema.target.classes),
            units=_units(job, rows),
            weights=weights_at(job.weights, rows),
        )

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def prior(self) -> Floats:
        """The weighted mean of each response."""
        return np.asarray(np.average(self.responses, axis=0, weights=self.weights))

    @property
    def centred(self) -> Floats:
        """The responses, less their weighted means."""
        return self.responses - self.prior

    def head(self, count: int) -> "EncodingRows":
        """Return the first rows, which are a random sample."""
        rows = self.rows[:count]
        return replace(
            self,
            rows=rows,
            values=self.values[:count],
            responses=self.responses[:count],
            units=self.units[:count],
            weights=weights_at(self.weights, np.arange(len(rows))),
        )


def _units(job: FitJob, rows: Integers) -> Integers:
    """Number the groups of some shuffled rows in the order in which they first come."""
    if job.groups is None or job.meets_known_groups:
        return np.arange(len(rows))
    _, first_places, codes = np.unique(job.groups[rows], return_index=True, return_inverse=True)
    return np.unique_inverse(first_places[codes]).inverse_indices


def _responses(job: FitJob, rows: Integers) -> tuple[Floats, list[str]]:
    """Return the responses of some rows, and a name for the mean of each response."""
    targets = job.targets[rows]
    classes = job.schema.target.classes
    if not classes:
        if job.is_skewed and job.lowest_target > 0:
            return np.log(targets)[:, None], ["mean log target"]
        return targets[:, None], ["mean target"]
    if len(classes) == 2:
        encoded_classes = [1]
    else:
        commonest_first = np.argsort(-np.bincount(targets), kind="stable")
        encoded_classes = commonest_first[:MAX_ENCODED_CLASSES].tolist()
    responses = (targets[:, None] == encoded_classes).astype(np.float64)
    return responses, [f"share of {quoted(classes[index])}" for index in encoded_classes]


@dataclass(frozen=True)
class FittedEncoder:
    """An encoder, with features for the rows whose targets it learned from.

    A row's own target must not shape its features, or members would trust those features too far.
    So each of these rows is encoded by an encoder that was fitted without it.
    """

    encoder: Encoder
    rows: Integers  # The places in the job of the rows whose targets the encoder saw.
    cross_fitted: Floats  # (rows, features)


def check_parity(encoder: Encoder, values: Values, expected: Floats) -> None:
    """Raise ValueError unless the stored arrays give the first rows what fitting gave them."""
    encoder.check(values.numbers.shape[1])
    actual = encoder.encode(values[:_PARITY_ROWS], {})
    expected = expected[:_PARITY_ROWS]
    scales = np.abs(expected).max(axis=0, initial=1.0)
    difference = np.max(np.abs(actual - expected) / scales)
    require(
        difference <= _PARITY_TOLERANCE,
        f"a stored encoder differs from the fitted one by {difference:.2g}",
    )
