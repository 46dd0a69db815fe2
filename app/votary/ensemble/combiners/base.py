"""What a combiner is, before and after it has seen the validation set."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from votary.schema import Task
from votary.support.arrays import Floats, Integers, require_shape

PROBABILITY_FLOOR = 1e-6

# All that a combiner has learned. The names are part of the stored format.
Parameters: TypeAlias = dict[str, NDArray[Any]]


@dataclass(frozen=True, eq=False)
class Validation:
    """The members' opinions on rows that they were not fitted on, and the truth."""

    opinions: Floats  # (rows, members, outputs)
    targets: NDArray[Any]  # (rows,) Class indices, or values.
    floor: float | None = None  # No value below this is ever predicted.
    weights: Floats | None = None  # (rows,) Above 0, and 1 on average. None weighs all the same.
    monotone: bool = False  # The members keep to constraints, and so every combiner must.

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, rows: NDArray[Any]) -> "Validation":
        weights = None if self.weights is None else self.weights[rows]
        opinions, targets = self.opinions[rows], self.targets[rows]
        return replace(self, opinions=opinions, targets=targets, weights=weights)

    @property
    def members(self) -> int:
        return int(self.opinions.shape[1])

    @property
    def outputs(self) -> int:
        return int(self.opinions.shape[2])

    @property
    def task(self) -> Task:
        return "regression" if self.outputs == 1 else "classification"

    def mean(self, values: NDArray[Any], axis: int = 0) -> Floats:
        """The weighted mean along the axis that runs over the rows."""
        if self.weights is None:
            return np.asarray(values.mean(axis=axis))
        return np.asarray(np.moveaxis(values, axis, -1) @ self.weights / self.weights.sum())

    def spread(self, most: int) -> Integers:
        """At most so many rows, evenly spaced, since a caller's may be sorted by class."""
        count = min(most, len(self))
        return np.linspace(0, len(self) - 1, count).round().astype(np.int64)


@dataclass(frozen=True, eq=False)
class FittedCombiner:
    needs: tuple[int, ...]  # The members that have any say; the others need not be computed.
    pool: Callable[[Floats], Floats]  # From those members' opinions to (rows, outputs).
    weights: Floats | None = None  # One for every member, summing to 1.
    parameters: Parameters = field(default_factory=dict)
    candidate: bool = True  # As its method is.
    work: int = 0  # Multiplications a row, where that can outweigh the members'.
    # For one that remembers validation rows: its outputs for some, each as if it were unseen.
    leave_one_out: Callable[[Integers], Floats] | None = None

    def combine(self, opinions: Floats) -> Floats:
        """Combine the opinions of all members, needed or not."""
        return self.pool(opinions.take(self.needs, axis=1))


Fit: TypeAlias = Callable[[Validation], FittedCombiner]


def one_member(index: int) -> Fit:
    """Return a fit whose combiner repeats the opinions of one member."""
    return lambda _: FittedCombiner((index,), lambda opinions: opinions[:, 0])


@dataclass(frozen=True)
class Method:
    """How a combiner does one task. Learning is apart from building, so that it can be stored."""

    build: Callable[[Parameters, Validation], FittedCombiner]
    learn: Callable[[Validation], Parameters] = lambda _: {}
    needs_validation: bool = True
    has_weights: bool = False  # If so, they are its only parameter, and a caller may give others.
    candidate: bool = True  # Whether training may make it a model's default.
    # Whether a member's higher value, or chance of one of two classes, never lowers the answer.
    monotone: bool = True


@dataclass(frozen=True)
class Combiner:
    description: str
    classification: Method | None = None
    regression: Method | None = None

    @property
    def tasks(self) -> dict[Task, Method]:
        methods: dict[Task, Method | None] = {
            "classification": self.classification,
            "regression": self.regression,
        }
        return {task: method for task, method in methods.items() if method}

    def fit(self, validation: Validation) -> FittedCombiner:
        return self.build(self.tasks[validation.task].learn(validation), validation)

    def build(self, parameters: Parameters, validation: Validation) -> FittedCombiner:
        method, floor = self.tasks[validation.task], validation.floor
        built = method.build(parameters, validation)
        fitted = replace(built, parameters=parameters, candidate=method.candidate)
        if floor is None:
            return fitted
        return replace(fitted, pool=lambda opinions: np.maximum(built.pool(opinions), floor))


def weighted(
    weighting: Callable[[Validation], Floats] | None, pooling: Callable[[Floats, Floats], Floats]
) -> Method:
    """Cross a weighting with a pooling. With none, or if no member earns any weight, all weigh
    the same.
    """

    def learn(validation: Validation) -> Parameters:
        merit = weighting(validation) if weighting else np.ones(validation.members)
        return {"weights": shares(merit)}

    def build(parameters: Parameters, validation: Validation) -> FittedCombiner:
        weights = parameters["weights"]
        needs, used = those_used(weights, validation)
        return FittedCombiner(needs, lambda opinions: pooling(opinions, used), weights)

    return Method(build, learn, needs_validation=weighting is not None, has_weights=True)


def unweighted(pooling: Callable[[Floats], Floats]) -> Method:
    return Method(
        lambda _, validation: FittedCombiner(tuple(range(validation.members)), pooling),
        needs_validation=False,
    )


def on_request(method: Method) -> Method:
    """Served and scored, but never the default."""
    return replace(method, candidate=False)


def those_used(coefficients: Floats, validation: Validation) -> tuple[tuple[int, ...], Floats]:
    """The members whose coefficient is not zero, and their coefficients."""
    require_shape(coefficients, validation.members)
    needs = np.flatnonzero(coefficients)
    return tuple(needs.tolist()), coefficients[needs]


def shares(scores: NDArray[Any]) -> Floats:
    """Scores over their sum, along the last axis. All zeros give equal shares."""
    totals = scores.sum(axis=-1, keepdims=True)
    equal = np.full(scores.shape, 1 / scores.shape[-1])
    return np.asarray(np.divide(scores, totals, out=equal, where=totals > 0))
