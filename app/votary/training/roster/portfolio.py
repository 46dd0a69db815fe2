"""The further members that the quality 'best' tries: variations on the kinds, and new seeds."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import count, islice
from typing import Any

import numpy as np

from votary.objectives import MEAN
from votary.training.encoding.features import Scaling
from votary.training.encoding.folds import Encoding
from votary.training.roster.rosters import MAX_BOOSTED_CLASSES, member_of_kind
from votary.training.roster.specs import (
    MemberSpec,
    TableShape,
    core_of,
    on_logged_target,
    on_scaled_target,
)

USUAL_SIZE = 33  # These take about ten times as long as the default roster.
LARGEST_SIZE = 300  # However much time there is. More would only take memory.
_JITTER = 0.4  # The spread of the logarithm of each factor, after the first pass.
_SHARES = ("colsample_bytree", "max_features")
_MAX_RATE = 0.3


@dataclass(frozen=True)
class _Variation:
    """A kind of member, changed. Factors apply to its settings for the table, so they adapt too."""

    kind: str
    factors: Mapping[str, float] = field(default_factory=dict)
    layers: tuple[int, ...] | None = None
    encoding: Encoding | None = None
    scaling: Scaling | None = None
    logged: bool = False  # It learns the logarithm of the target, if that is a skewed amount.


# What gained most for its time on the tuning tables comes first.
_VARIATIONS = (
    _Variation("lightgbm", {"num_leaves": 0.5, "min_child_samples": 0.3}, encoding="columns"),
    _Variation("stopped_mlp", {"learning_rate_init": 1.6}, encoding="columns"),
    _Variation("lightgbm", {"learning_rate": 0.7, "colsample_bytree": 0.7}, logged=True),
    _Variation("stopped_mlp", {"learning_rate_init": 1.0}, scaling="robust"),
    _Variation("stopped_mlp", {"learning_rate_init": 1.6}, layers=(384,)),
    _Variation("extra_trees", {"n_estimators": 2, "max_features": 2}, encoding="columns"),
    _Variation("stopped_mlp", {"learning_rate_init": 0.3, "max_iter": 2}),
    _Variation("lightgbm", {"learning_rate": 0.4, "colsample_bytree": 0.5}),
    _Variation("stopped_mlp", {"learning_rate_init": 0.6}, (128, 128, 128), scaling="quantile"),
    _Variation("lightgbm_extra", {"learning_rate": 0.5, "num_leaves": 0.25, "reg_lambda": 30}),
    _Variation("lightgbm_extra", {"learning_rate": 0.5, "num_leaves": 2.5}, logged=True),
)
KINDS = tuple(dict.fromkeys(variation.kind for variation in _VARIATIONS))


def portfolio(
    kinds: tuple[str, ...], shape: TableShape, size: int, seed: int
) -> dict[str, MemberSpec]:
    """Return so many variations on some kinds. A smaller portfolio is the start of a larger."""
    if shape.classes > MAX_BOOSTED_CLASSES:
        kinds = tuple(kind for kind in kinds if not kind.startswith("lightgbm"))
    variations = [variation for variation in _VARIATIONS if variation.kind in kinds]
    if not variations:
        return {}
    return dict(islice(_members(variations, shape, np.random.default_rng(seed)), size))


def _members(
    variations: list[_Variation], shape: TableShape, random: np.random.Generator
) -> Iterator[tuple[str, MemberSpec]]:
    """Yield each variation as it is, and then again and again with its factors moved at random."""
    numbers = {variation.kind: count(2) for variation in variations}
    for lap in count():
        for variation in variations:
            jitter = _JITTER if lap else 0.0
            factors = {
                setting: factor * random.lognormal(sigma=jitter)
                for setting, factor in variation.factors.items()
            }
            spec = _varied(replace(variation, factors=factors), shape)
            core_of(spec.estimator).set_params(random_state=int(random.integers(2**31)))
            yield f"{variation.kind}_{next(numbers[variation.kind])}", spec


def _varied(variation: _Variation, shape: TableShape) -> MemberSpec:
    spec = member_of_kind(variation.kind, shape)
    core = core_of(spec.estimator)
    settings = core.get_params()
    for setting, factor in variation.factors.items():
        core.set_params(**{setting: _scaled(setting, settings[setting], factor)})
    if variation.layers is not None:
        core.set_params(hidden_layer_sizes=variation.layers)
    if variation.logged and shape.skewed and shape.positive and shape.objective == MEAN:
        spec = replace(spec, estimator=on_logged_target(on_scaled_target(core)))
    encoding = variation.encoding or spec.encoding
    return replace(spec, encoding=encoding, scaling=variation.scaling or spec.scaling)


def _scaled(setting: str, value: Any, factor: float) -> float:
    """Multiply a setting by a factor, within the values that it may take."""
    if isinstance(value, int):
        return max(round(value * factor), 2)
    highest = np.inf
    if setting in _SHARES:
        highest = 1.0
    elif setting == "learning_rate":
        highest = max(_MAX_RATE, value)
    return float(f"{min(value * factor, highest):.2g}")
