"""What a combiner is, before and after it has been fitted on the validation rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from votary.objectives import MEAN, Objective
from votary.schema import Task
from votary.support.arrays import Floats, Integers, require_shape

PROBABILITY_FLOOR = 1e-6

# All that a combiner has learned. The names are part of the stored format.
Parameters: TypeAlias = dict[str, NDArray[Any]]


@dataclass(frozen=True, eq=False)
class Validation:
    """The members' opinions on rows that they were not fitted on, and those rows' targets."""

    opinions: Floats  # (rows, members, outputs)
    targets: NDArray[Any]  # (rows,) Class indices, or values.
    floor: float | None = None  # No value below this is ever predicted.
    weights: Floats | None = None  # (rows,) Above 0, and 1 on average. None weighs all the same.
    monotone: bool = False  # The members keep to constraints, and so every combiner must.
    objective: Objective = MEAN  # What a combiner of values minimises.
    exposures: Floats | None = None  # (rows,) The opinions are already multiplied by these.
    levels: tuple[float, ...] = ()  # Of the model's quantiles.
    quantile_opinions: Floats | None = None  # (rows, members) Those of the quantiles' own members.

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, rows: NDArray[Any]) -> "Validation":
        return replace(self, **{name: cells[rows] for name, cells in self._by_row().items()})

    def of_members(self, members: Sequence[int]) -> "Validation":
        """Return the same rows with only some members' opinions."""
        return replace(self, opinions=self.opinions.take(members, axis=1))

    def followed_by(self, later: "Validation") -> "Validation":
        """Return these rows and then some others, with only the fields that those have."""
        joined: dict[str, Any] = {}
        for name, cells in later._by_row().items():
            joined[name] = np.concatenate([getattr(self, name), cells])
        return replace(later, **joined)

    def _by_row(self) -> dict[str, Any]:
        """Return the fields that have an entry for each row."""
        return {name: cells for name, cells in vars(self).items() if isinstance(cells, np.ndarray)}

    @property
    def members(self) -> int:
        return int(self.opinions.shape[1])

    @property
    def outputs(self) -> int:
        return int(self.opinions.shape[2])

    @property
    def task(self) -> Task:
        return "regression" if self.outputs == 1 else "classification"

    @property
    def row_weights(self) -> Floats:
        """The weights, or 1 for every row."""
        return np.ones(len(self)) if self.weights is None else self.weights

    def mean(self, values: NDArray[Any], axis: int = 0) -> Floats:
        """Return the weighted mean along the axis that runs over the rows."""
        if self.weights is None:
            return np.asarray(values.mean(axis=axis))
        weighted_sum = np.moveaxis(values, axis, -1) @ self.weights
        return np.asarray(weighted_sum / self.weights.sum())

    def spaced_rows(self, most: int) -> Integers:
        """Return up to `most` row indices, evenly spaced since the rows may be sorted by class."""
        count = min(most, len(self))
        return np.linspace(0, len(self) - 1, count).round().astype(np.int64)


@dataclass(frozen=True, eq=False)
class Pooling(ABC):
    """The step that turns several members' opinions into one row of outputs.

    Each kind is a frozen dataclass of arrays, listed in `POOLINGS`.
    """

    @abstractmethod
    def pool(self, opinions: Floats) -> Floats:
        """Map (rows, members, outputs) to a new array of (rows, outputs)."""

    @property
    def work(self) -> int:
        """The multiplications for one row, where those can outweigh the members' own."""
        return 0

    def leave_one_out(self, opinions: Floats, rows: Integers) -> Floats:
        """Pool the opinions of these validation rows, without recalling any row's own target."""
        return self.pool(opinions)


@dataclass(frozen=True, eq=False)
class Adjustment(ABC):
    """A step that follows the pooling and keeps its shape: a scale, a floor or a calibration."""

    @abstractmethod
    def __call__(self, outputs: Floats) -> Floats:
        """Return the adjusted outputs. The argument may be overwritten."""


@dataclass(frozen=True, eq=False)
class Floor(Adjustment):
    """The step that raises every value to the lowest that may be predicted."""

    lowest: float

    def __call__(self, outputs: Floats) -> Floats:
        return np.maximum(outputs, self.lowest, out=outputs)


@dataclass(frozen=True, eq=False)
class Scale(Adjustment):
    """The step that multiplies every value by one factor, to match the total of the targets."""

    factor: float

    @classmethod
    def to_total(cls, outputs: Floats, validation: Validation) -> "Scale":
        """Return the scale under which the validation rows' outputs add up to their targets."""
        actual = float(validation.mean(validation.targets))
        expected = float(validation.mean(outputs[:, 0]))
        return cls(actual / expected if actual > 0 and expected > 0 else 1.0)

    def __call__(self, outputs: Floats) -> Floats:
        return np.multiply(outputs, self.factor, out=outputs)


@dataclass(frozen=True, eq=False)
class FittedCombiner:
    """The steps from opinions to outputs: a choice of members, a pooling and its adjustments."""

    needs: tuple[int, ...]  # The members that have any say; the others need not be computed.
    pooling: Pooling  # Of only those members' opinions.
    adjustments: tuple[Adjustment, ...] = ()
    parameters: Parameters = field(default_factory=dict)
    candidate: bool = True  # Whether training may make it a model's default.

    @property
    def weights(self) -> Floats | None:
        """A weight for every member, summing to 1, or None for a combiner that has none."""
        return self.parameters.get("weights")

    def combine(self, opinions: Floats) -> Floats:
        """Return the outputs for the opinions of all members, needed or not."""
        return self.pool(opinions.take(self.needs, axis=1))

    def pool(self, opinions: Floats) -> Floats:
        """Return the outputs for the opinions of only the members in `needs`."""
        outputs = self.pooling.pool(opinions)
        for adjustment in self.adjustments:
            outputs = adjustment(outputs)
        return outputs

    def leave_one_out(self, validation: Validation, rows: Integers) -> Floats:
        """Return the unadjusted outputs for some of the rows that this combiner was fitted on.

        A pooling that remembers validation rows answers each row as if it had not seen that row.
        """
        opinions = validation.opinions[rows].take(self.needs, axis=1)
        return self.pooling.leave_one_out(opinions, rows)

    def followed_by(self, adjustment: Adjustment) -> "FittedCombiner":
        """Return a copy that ends with one more adjustment."""
        return replace(self, adjustments=(*self.adjustments, adjustment))


Fit: TypeAlias = Callable[[Validation], FittedCombiner]


def _learn_nothing(validation: Validation) -> Parameters:
    return {}


@dataclass(frozen=True)
class Method:
    """How a combiner does one task.

    `learn` gives the parameters, which are stored. `build` checks them and makes the pooling, both
    after learning and when a stored model is loaded.
    """

    build: Callable[[Parameters, Validation], FittedCombiner]
    learn: Callable[[Validation], Parameters] = _learn_nothing
    needs_validation: bool = True
    has_weights: bool = False  # If so, weights are the only parameter, and a caller may give them.
    candidate: bool = True  # Whether training may make it a model's default.
    # Whether a member's higher value, or chance of one of two classes, never lowers the answer.
    monotone: bool = True


@dataclass(frozen=True)
class Combiner:
    """A combiner that users can name: its description, and its method for each task."""

    description: str
    classification: Method | None = None
    regression: Method | None = None

    @property
    def tasks(self) -> dict[Task, Method]:
        """The method for each task that this combiner does."""
        methods: dict[Task, Method | None] = {
            "classification": self.classification,
            "regression": self.regression,
        }
        return {task: method for task, method in methods.items() if method}

    def fit(self, validation: Validation) -> FittedCombiner:
        """Learn the parameters from the validation rows, and build the combiner from them."""
        parameters = self.tasks[validation.task].learn(validation)
        return self.build(parameters, validation)

    def build(self, parameters: Parameters, validation: Validation) -> FittedCombiner:
        """Build the combiner from parameters that were learned, stored or given by a caller."""
        method = self.tasks[validation.task]
        fitted = method.build(parameters, validation)
        fitted = replace(fitted, parameters=parameters, candidate=method.candidate)
        if validation.objective.has_log_link:
            outputs = fitted.combine(validation.opinions)
            fitted = fitted.followed_by(Scale.to_total(outputs, validation))
        if validation.floor is None:
            return fitted
        return fitted.followed_by(Floor(validation.floor))


def weighted(
    weighting: Callable[[Validation], Floats] | None, kind: Callable[[Floats], Pooling]
) -> Method:
    """Return the method that learns weights by `weighting`, for a kind of pooling that takes them.

    With no weighting, or if no member earns any weight, all members weigh the same.
    """

    def learn(validation: Validation) -> Parameters:
        merits = weighting(validation) if weighting else np.ones(validation.members)
        return {"weights": shares(merits)}

    def build(parameters: Parameters, validation: Validation) -> FittedCombiner:
        needs, weights = nonzero_members(parameters["weights"], validation)
        return FittedCombiner(needs, kind(weights))

    return Method(build, learn, needs_validation=weighting is not None, has_weights=True)


def unweighted(pooling: Pooling) -> Method:
    """Return the method that learns nothing, and gives every member's opinion to `pooling`."""

    def build(parameters: Parameters, validation: Validation) -> FittedCombiner:
        return FittedCombiner(all_members(validation), pooling)

    return Method(build, needs_validation=False)


def on_request(method: Method) -> Method:
    """Return a copy of the method that is served and scored, but is never the default."""
    return replace(method, candidate=False)


def all_members(validation: Validation) -> tuple[int, ...]:
    """Return the index of every member."""
    return tuple(range(validation.members))


def nonzero_members(coefficients: Floats, validation: Validation) -> tuple[tuple[int, ...], Floats]:
    """Return the indices of the members whose coefficient is not zero, and those coefficients."""
    require_shape(coefficients, validation.members)
    needs = np.flatnonzero(coefficients)
    return tuple(needs.tolist()), coefficients[needs]


def shares(scores: NDArray[Any]) -> Floats:
    """Divide scores by their sum along the last axis. All zeros give equal shares."""
    totals = scores.sum(axis=-1, keepdims=True)
    equal = np.full(scores.shape, 1 / scores.shape[-1])
    return np.asarray(np.divide(scores, totals, out=equal, where=totals > 0))
