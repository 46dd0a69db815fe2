"""The choices that steer a split search, and the limits on its work."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias, get_args

from votary.errors import InputError, listed, quoted
from votary.schema import Target

Measure: TypeAlias = Literal["entropy", "gini", "classification_error", "variance"]
Criterion: TypeAlias = Literal["entropy", "gini", "classification_error", "gain_ratio", "variance"]
Splits: TypeAlias = Literal["multiway", "binary"]
Missing: TypeAlias = Literal["category", "drop"]
Prune: TypeAlias = Literal["cv"]
Base: TypeAlias = Literal["2", "e", "10"]
Unit: TypeAlias = Literal["bits", "nats", "hartleys"]

MAX_NODES = 10_000
MAX_DEPTH = 90  # A level nests JSON twice, and common parsers stop at 200.


class EntropyUnit(NamedTuple):
    """A unit of entropy, and its size in nats."""

    name: Unit
    nats: float


_UNITS = {
    "2": EntropyUnit("bits", math.log(2)),
    "e": EntropyUnit("nats", 1.0),
    "10": EntropyUnit("hartleys", math.log(10)),
}


def unit_of(base: Base | float) -> EntropyUnit:
    """Return the unit of entropy in a base, or refuse the base."""
    name = "e" if base == math.e else str(base).removesuffix(".0")
    check_choice("base", name, Base)
    return _UNITS[name]


def check_choice(option: str, value: object, choices: object) -> None:
    """Refuse a value that is not among the `choices`, which are a `Literal` type."""
    if value not in get_args(choices):
        raise InputError(f"Unknown {option} {quoted(value)}. Choose {listed(get_args(choices))}.")


@dataclass(frozen=True, kw_only=True)
class SplitOptions:
    """How to split a column. Without a criterion, the target's task chooses one."""

    criterion: Criterion | None = None
    splits: Splits = "multiway"
    missing: Missing = "category"
    base: Base | float = 2
    min_samples_leaf: int = 1

    def __post_init__(self) -> None:
        if self.criterion is not None:
            check_choice("criterion", self.criterion, Criterion)
        check_choice("splits", self.splits, Splits)
        check_choice("missing", self.missing, Missing)
        unit_of(self.base)  # Refuses an unknown base.
        _check_at_least("min_samples_leaf", self.min_samples_leaf, 1)

    def criterion_for(self, target: Target) -> Criterion:
        """Return the criterion to use, or refuse one that does not fit the target's task."""
        fitting: list[Criterion]
        if target.task == "regression":
            fitting = ["variance"]
        else:
            fitting = [name for name in get_args(Criterion) if name != "variance"]
        criterion = self.criterion or fitting[0]
        if criterion not in fitting:
            raise InputError(
                f"The criterion {quoted(criterion)} does not fit {target.task}, the task of the "
                f"target {quoted(target.name)}. Choose {listed(fitting)}, or set another task."
            )
        return criterion


@dataclass(frozen=True, kw_only=True)
class StoppingRules:
    """When a node of a tree stays a leaf."""

    max_depth: int | None = None
    min_samples_split: int = 2
    min_gain: float = 0.0
    max_seconds: float = math.inf

    def __post_init__(self) -> None:
        if self.max_depth is not None:
            _check_at_least("max_depth", self.max_depth, 0)
        _check_at_least("min_samples_split", self.min_samples_split, 2)
        _check_at_least("min_gain", self.min_gain, 0)


@dataclass(frozen=True, kw_only=True)
class Pruning:
    """How a grown tree is cut back. With neither `cp` nor `prune`, it is not."""

    cp: float | None = None
    prune: Prune | None = None
    with_errors: bool = True  # Whether to cross-validate the table even where `cp` alone decides.

    def __post_init__(self) -> None:
        if self.cp is not None and not 0 <= self.cp <= 1:
            raise InputError(f"cp must be from 0 to 1, not {quoted(self.cp)}.")
        if self.prune is not None:
            check_choice("prune", self.prune, Prune)

    @property
    def is_wanted(self) -> bool:
        """Whether the tree is pruned at all."""
        return self.cp is not None or self.prune is not None


def _check_at_least(option: str, value: float, least: int) -> None:
    if not value >= least:  # NaN fails too.
        raise InputError(f"{option} must be at least {least}, not {quoted(value)}.")
