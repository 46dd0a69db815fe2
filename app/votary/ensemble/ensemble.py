"""A schema, its members and their fitted combiners: everything that scores a row."""

from collections.abc import Callable, Collection, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from votary.ensemble.column_map import ColumnMap
from votary.ensemble.combiner_set import CombinerSet
from votary.ensemble.combiners import FittedCombiner, Parameters, Validation, check_has_weights
from votary.ensemble.combiners.own_weights import Weights, align_weights
from votary.ensemble.decisions import DecisionRule, Policy, Residuals
from votary.ensemble.encoders.base import Cache
from votary.ensemble.frames import FrameBuilder
from votary.ensemble.members import Member
from votary.ensemble.prediction import Opinion, Prediction, label_array
from votary.ensemble.preprocessing import Preprocessor
from votary.ensemble.sparse import SparsePreprocessor
from votary.errors import InputError, listed, quoted
from votary.schema import Schema, Values
from votary.support.arrays import Floats, Integers

DETAILS = ("members", "combiners")

# Bounds the memory of a call, and keeps a chunk's features and similarities in cache.
CHUNK_ROWS = 512

_KEPT_VARIANTS = 32  # Sets of callers' weights whose calibration and residuals are remembered.
_QUICK_WORK = 2_000_000  # Multiplications that take about a millisecond.


@dataclass(frozen=True, eq=False)
class MemberPipeline:
    """A member, and the preprocessor that makes its features. Members may share one."""

    member: Member
    preprocessor: Preprocessor | SparsePreprocessor | ColumnMap | FrameBuilder

    def features(self, values: Values, cache: Cache) -> Any:
        """In the form that is quickest to make, where `transform` gives the one to fit on."""
        if isinstance(self.preprocessor, SparsePreprocessor):
            return self.preprocessor.rows(values, cache)
        return self.preprocessor.transform(values, cache)


class Ensemble:
    """Immutable, and safe to call from several threads.

    `parameters`, `rules` and `residuals` are by combiner. The first two are fitted if not given.
    """

    def __init__(
        self,
        schema: Schema,
        pipelines: Mapping[str, MemberPipeline],
        validation: Validation,
        default_combiner: str,
        *,
        policy: Policy | None = None,
        parameters: Mapping[str, Parameters] | None = None,
        rules: Mapping[str, DecisionRule] | None = None,
        residuals: Mapping[str, Residuals] | None = None,
    ) -> None:
        self.schema = schema
        self.pipelines = dict(pipelines)
        self.validation = validation
        self.default_combiner = default_combiner
        self.combiners = CombinerSet(validation, policy, rules or {}, parameters)
        self.policy = policy
        self.residuals = dict(residuals or {})
        self._variants: dict[tuple[Weights, str | None], Ensemble] = {}
        self._threshold: float | None = None
        self._pipelines = list(pipelines.values())
        self._outputs = schema.target.outputs
        self._classes = schema.target.classes or None
        self.labels = label_array(schema.target.classes)

    def __reduce__(self) -> tuple[Callable[..., "Ensemble"], tuple[object, ...]]:
        """Fitted combiners are closures, so a copy builds its own, as a loaded model does."""
        build = partial(
            Ensemble,
            policy=self.policy,
            parameters={name: one.parameters for name, one in self.combiners.ready.copy().items()},
            rules=self.combiners.rules.copy(),
            residuals=self.residuals,
        )
        return build, (self.schema, self.pipelines, self.validation, self.default_combiner)

    def __copy__(self) -> "Ensemble":
        """Shares every part, where `__reduce__` would build them again."""
        other = object.__new__(Ensemble)
        vars(other).update(vars(self))
        return other

    def combiner(self, name: str | None) -> FittedCombiner:
        ready = self.combiners.ready.get(self.default_combiner if name is None else name)
        return ready or self.combiners[self.combiner_name(name)]

    def combiner_name(self, name: str | None, *, weighted: bool = False) -> str:
        """The combiner that a request means. `weighted` says that it brings its own weights."""
        task = self.schema.target.task
        if name is None:
            if weighted and self.combiners[self.default_combiner].weights is None:
                return "soft_vote" if task == "classification" else "mean"
            return self.default_combiner
        self.combiners.check_name(name)
        if weighted:
            check_has_weights(name, task)
        return name

    def with_weights(self, weights: Weights, combiner: str | None) -> "Ensemble":
        """This ensemble, but with these weights in that combiner, which is its default.

        Its calibration, review threshold and residuals are those of the new weights.
        """
        if known := self._variants.get((weights, combiner)):
            return known
        name = self.combiner_name(combiner, weighted=True)
        aligned = align_weights(weights, list(self.pipelines))
        variant = copy(self)
        variant.default_combiner, variant._variants = name, {}
        variant.combiners = self.combiners.rebuilt(name, {"weights": aligned})
        if known_residuals := self.residuals.get(self.default_combiner):
            # The weights were not fitted, so every row is held out.
            outputs = variant.combiners[name].combine(self.validation.opinions)
            misses = Residuals.of(outputs, self.validation.targets, known_residuals.lowest)
            variant.residuals = self.residuals | {name: misses}
        if len(self._variants) >= _KEPT_VARIANTS:
            self._variants.clear()
        self._variants[weights, combiner] = variant
        return variant

    def with_threshold(self, threshold: float) -> "Ensemble":
        """This ensemble, but it chooses the positive class from this probability, costs or no."""
        target = self.schema.target
        if target.positive is None:
            has = f"has {len(target.classes)}" if target.classes else "predicts a number"
            raise InputError(f"A threshold is for a model of two classes, and this one {has}.")
        if isinstance(threshold, bool) or not (isinstance(threshold, Real) and 0 <= threshold <= 1):
            raise InputError(
                f"The threshold must be a number from 0 to 1, such as 0.2, not {quoted(threshold)}."
            )
        variant = copy(self)
        variant._threshold, variant._variants = threshold, {}
        return variant

    def combines_quickly(
        self, rows: int, combiner: str | None, detail: Collection[str], weights: Weights
    ) -> bool:
        """False if a combiner has yet to be fitted, or must search many validation rows."""
        ensemble = self._variants.get((weights, combiner)) if weights else self
        if ensemble is None:
            return False
        names = self.combiners if "combiners" in detail else [combiner or ensemble.default_combiner]
        ready, work = ensemble.combiners.ready, 0
        for name in names:
            if name not in ready:
                return False
            work += ready[name].work
        return rows * work <= _QUICK_WORK

    def opinions(self, values: Values) -> Floats:
        """Every member's outputs: (rows, members, outputs)."""
        everyone = range(len(self._pipelines))
        return _in_chunks(values, lambda chunk: self._member_outputs(everyone, chunk))

    def outputs(self, values: Values, combiner: str | None = None) -> Floats:
        """A combiner's final (rows, outputs), from only the members that it needs."""
        if len(values.numbers) > CHUNK_ROWS:
            return _in_chunks(values, partial(self.outputs, combiner=combiner))
        fitted = self.combiner(combiner)
        return fitted.pool(self._member_outputs(fitted.needs, values))

    def choose(self, probabilities: Floats) -> Integers:
        """The index of each row's class: the most probable, or with costs the cheapest."""
        if self._threshold is not None and (positive := self.schema.target.positive) is not None:
            return np.where(probabilities[:, positive] >= self._threshold, positive, 1 - positive)
        stakes = probabilities if self.policy is None else self.policy.weigh(probabilities)
        choices: Integers = stakes.argmax(1)
        return choices

    def predict(
        self,
        values: Values,
        combiner: str | None = None,
        detail: Collection[str] = (),
        coverage: float | None = None,
    ) -> Prediction:
        if not detail:
            return self._prediction(self.outputs(values, combiner), combiner, coverage)
        if unknown := [name for name in detail if name not in DETAILS]:
            raise InputError(
                f"There is no detail {quoted(unknown[0])}. Choose from {listed(DETAILS)}."
            )
        fitted, opinions = self.combiner(combiner), self.opinions(values)
        prediction = self._prediction(fitted.combine(opinions), combiner, coverage)
        if "members" in detail:
            prediction.members = self.by_member(opinions)
            prediction.disagreement = _disagreement(opinions)
        if "combiners" in detail:
            prediction.combiners = {name: self.combine(opinions, name) for name in self.combiners}
        return prediction

    def by_member(self, opinions: Floats) -> dict[str, Opinion]:
        outputs = np.ascontiguousarray(opinions.transpose(1, 0, 2))
        votes = (self._opinion(said, by_cost=False) for said in outputs)
        return dict(zip(self.pipelines, votes, strict=True))

    def combine(self, opinions: Floats, combiner: str) -> Opinion:
        return self._opinion(self.combiner(combiner).combine(opinions))

    def _residuals_of(self, combiner: str) -> Residuals:
        if self._classes is not None:
            raise InputError("Only regression has intervals, and this model predicts classes.")
        if combiner not in self.residuals:
            raise InputError(
                "This version was stored without the residuals that intervals need. Retrain it."
            )
        return self.residuals[combiner]

    def _prediction(
        self, outputs: Floats, combiner: str | None, coverage: float | None
    ) -> Prediction:
        name = combiner or self.default_combiner
        if self._classes is None:
            prediction = Prediction(outputs.ravel(), None, name, None, [])
        else:
            labels = self.labels[self.choose(outputs)]
            prediction = Prediction(labels, outputs, name, self._classes, [])
        if self.policy is not None:
            rule = self.combiners.rules[name]
            prediction.review = rule.review(self.policy, outputs)
        if coverage is not None:
            prediction.intervals = self._residuals_of(name).intervals(outputs, coverage)
        return prediction

    def _opinion(self, outputs: Floats, *, by_cost: bool = True) -> Opinion:
        if self._classes is None:
            return Opinion(predictions=outputs.ravel(), probabilities=None)
        choices = self.choose(outputs) if by_cost else outputs.argmax(axis=1)
        return Opinion(predictions=self.labels[choices], probabilities=outputs)

    def _member_outputs(self, members: Sequence[int], values: Values) -> Floats:
        cache: Cache = {}
        if len(members) == 1:  # There is nothing to share, or to gather.
            only = self._pipelines[members[0]]
            opinions = only.member.predict(only.features(values, cache))[:, None]
        else:
            opinions = np.empty((len(values.numbers), len(members), self._outputs))
            for place, index in enumerate(members):
                pipeline = self._pipelines[index]
                if (features := cache.get(pipeline.preprocessor)) is None:
                    features = cache[pipeline.preprocessor] = pipeline.features(values, cache)
                opinions[:, place] = pipeline.member.predict(features)
        floor = self.validation.floor
        return opinions if floor is None else np.maximum(opinions, floor, out=opinions)


def _in_chunks(values: Values, score: Callable[[Values], Floats]) -> Floats:
    if len(values.numbers) <= CHUNK_ROWS:
        return score(values)
    starts = range(0, len(values), CHUNK_ROWS)
    return np.concatenate([score(values[start : start + CHUNK_ROWS]) for start in starts])


def _disagreement(opinions: Floats) -> Floats:
    """The Gini impurity of the members' votes, or the standard deviation of their values."""
    _, members, outputs = opinions.shape
    if outputs == 1:
        return np.asarray(opinions[:, :, 0].std(axis=1))
    votes = opinions.argmax(axis=2)
    agreeing_pairs = np.sum(votes[:, :, None] == votes[:, None, :], axis=(1, 2))
    return np.asarray(1 - agreeing_pairs / members**2)
