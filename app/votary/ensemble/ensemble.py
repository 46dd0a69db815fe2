"""A schema, its members and their fitted combiners: everything that scores a row."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from votary.ensemble.column_map import ColumnMap
from votary.ensemble.combiners import COMBINERS, FittedCombiner, Validation, combiners_for
from votary.ensemble.decisions import DecisionRule, Policy, fit_rule, half_width
from votary.ensemble.encoders.base import Cache
from votary.ensemble.frames import FrameBuilder
from votary.ensemble.members import Member
from votary.ensemble.prediction import Opinion, Prediction
from votary.ensemble.preprocessing import Preprocessor
from votary.ensemble.sparse import SparsePreprocessor
from votary.errors import InputError, listed, quoted
from votary.schema import Schema, Values
from votary.support.arrays import Floats, Integers

DETAILS = ("members", "combiners")

# Bounds the memory of a call, and keeps a chunk's features and similarities in cache.
CHUNK_ROWS = 512


@dataclass(frozen=True, eq=False)
class MemberPipeline:
    """A member, and the preprocessor that makes its features. Members may share one."""

    member: Member
    preprocessor: Preprocessor | SparsePreprocessor | ColumnMap | FrameBuilder


class Ensemble:
    """Immutable, and safe to call from several threads.

    `rules` and `residuals` are by combiner. A rule that the policy needs is fitted if not given.
    """

    def __init__(
        self,
        schema: Schema,
        pipelines: Mapping[str, MemberPipeline],
        validation: Validation,
        default_combiner: str,
        *,
        policy: Policy | None = None,
        rules: Mapping[str, DecisionRule] | None = None,
        residuals: Mapping[str, Floats] | None = None,
    ) -> None:
        self.schema = schema
        self.pipelines = dict(pipelines)
        self.validation = validation
        self.default_combiner = default_combiner
        self.combiners = {
            name: COMBINERS[name].fit(validation) for name in combiners_for(schema.target.task)
        }
        self.policy = policy
        self.rules = dict(rules or {})
        self.residuals = dict(residuals or {})
        if policy is not None:
            for name, fitted in self.combiners.items():
                if name not in self.rules:
                    outputs = fitted.combine(validation.opinions)
                    self.rules[name] = fit_rule(policy, outputs, validation.targets)
                self.combiners[name] = self.rules[name].wrap(fitted)
        self._pipelines = list(pipelines.values())
        self._outputs = schema.target.outputs
        self._classes = schema.target.classes or None
        has_text = any(isinstance(label, str) for label in schema.target.classes)
        self.labels = np.array(schema.target.classes, dtype=object if has_text else None)

    def __reduce__(self) -> tuple[Callable[..., "Ensemble"], tuple[object, ...]]:
        """Fitted combiners are closures, so a copy fits its own, as a loaded model does."""
        build = partial(Ensemble, policy=self.policy, rules=self.rules, residuals=self.residuals)
        return build, (self.schema, self.pipelines, self.validation, self.default_combiner)

    def combiner(self, name: str | None) -> FittedCombiner:
        try:
            return self.combiners[self.default_combiner if name is None else name]
        except KeyError:
            raise InputError(
                f"There is no combiner {quoted(name)} for this {self.schema.target.task} model. "
                f"Choose from {listed(self.combiners)}."
            ) from None

    def opinions(self, values: Values) -> Floats:
        """Every member's outputs: (rows, members, outputs)."""
        everyone = range(len(self._pipelines))
        return _in_chunks(values, lambda chunk: self._member_outputs(everyone, chunk))

    def outputs(self, values: Values, combiner: str | None = None) -> Floats:
        """A combiner's final (rows, outputs), from only the members that it needs."""
        fitted = self.combiner(combiner)
        return _in_chunks(
            values, lambda chunk: fitted.pool(self._member_outputs(fitted.needs, chunk))
        )

    def choose(self, probabilities: Floats) -> Integers:
        """The index of each row's class: the most probable, or with costs the cheapest."""
        stakes = probabilities if self.policy is None else self.policy.weigh(probabilities)
        choices: Integers = stakes.argmax(axis=1)
        return choices

    def predict(
        self,
        values: Values,
        combiner: str | None = None,
        detail: Collection[str] = (),
        coverage: float | None = None,
    ) -> Prediction:
        margin = None if coverage is None else self._margin(combiner, coverage)
        if not detail:
            return self._prediction(self.outputs(values, combiner), combiner, margin)
        if unknown := [name for name in detail if name not in DETAILS]:
            raise InputError(
                f"There is no detail {quoted(unknown[0])}. Choose from {listed(DETAILS)}."
            )
        fitted, opinions = self.combiner(combiner), self.opinions(values)
        prediction = self._prediction(fitted.combine(opinions), combiner, margin)
        if "members" in detail:
            by_member = np.ascontiguousarray(opinions.transpose(1, 0, 2))
            votes = (self._opinion(outputs, by_cost=False) for outputs in by_member)
            prediction.members = dict(zip(self.pipelines, votes, strict=True))
            prediction.disagreement = _disagreement(opinions)
        if "combiners" in detail:
            prediction.combiners = {
                name: self._opinion(other.combine(opinions))
                for name, other in self.combiners.items()
            }
        return prediction

    def _margin(self, combiner: str | None, coverage: float) -> float:
        if self._classes is not None:
            raise InputError("Only regression has intervals, and this model predicts classes.")
        self.combiner(combiner)  # An unknown name is no reason to retrain.
        residuals = self.residuals.get(combiner or self.default_combiner)
        if residuals is None:
            raise InputError(
                "This version was stored without the residuals that intervals need. Retrain it."
            )
        return half_width(residuals, coverage)

    def _prediction(
        self, outputs: Floats, combiner: str | None, margin: float | None
    ) -> Prediction:
        opinion = self._opinion(outputs)
        prediction = Prediction(
            predictions=opinion.predictions,
            probabilities=opinion.probabilities,
            combiner=combiner or self.default_combiner,
            classes=self._classes,
        )
        if self.policy is not None:
            prediction.review = self.rules[prediction.combiner].review(self.policy, outputs)
        if margin is not None:
            prediction.intervals = outputs + np.array([-margin, margin])
            if self.validation.floor is not None:
                prediction.intervals.clip(self.validation.floor, out=prediction.intervals)
        return prediction

    def _opinion(self, outputs: Floats, *, by_cost: bool = True) -> Opinion:
        if self._classes is None:
            return Opinion(predictions=outputs.ravel(), probabilities=None)
        choices = self.choose(outputs) if by_cost else outputs.argmax(axis=1)
        return Opinion(predictions=self.labels[choices], probabilities=outputs)

    def _member_outputs(self, members: Sequence[int], values: Values) -> Floats:
        opinions = np.empty((len(values), len(members), self._outputs))
        cache: Cache = {}
        for place, index in enumerate(members):
            pipeline = self._pipelines[index]
            if pipeline.preprocessor not in cache:
                cache[pipeline.preprocessor] = pipeline.preprocessor.transform(values, cache)
            opinions[:, place] = pipeline.member.predict(cache[pipeline.preprocessor])
        floor = self.validation.floor
        return opinions if floor is None else np.maximum(opinions, floor, out=opinions)


def _in_chunks(values: Values, score: Callable[[Values], Floats]) -> Floats:
    if len(values) <= CHUNK_ROWS:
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
