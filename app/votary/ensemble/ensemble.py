"""A schema, its members and their fitted combiners: everything that scores a row."""

from collections.abc import Collection, Mapping
from copy import copy
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from votary.ensemble.combiner_set import CombinerSet
from votary.ensemble.combiners import (
    PLAIN,
    FittedCombiner,
    Floor,
    Parameters,
    Validation,
    check_has_weights,
)
from votary.ensemble.combiners.own_weights import Weights, align_weights
from votary.ensemble.decisions import (
    ClassDecision,
    Decision,
    DecisionRule,
    Policy,
    QuantileStack,
    Residuals,
    Threshold,
    ValueDecision,
)
from votary.ensemble.graph import (
    CHUNK_ROWS,
    ColumnOrder,
    Exposure,
    Graph,
    MemberGroup,
    MemberPipeline,
    Quantiles,
)
from votary.ensemble.prediction import Opinion, Prediction, label_array
from votary.errors import InputError, listed, quoted
from votary.schema import Schema, Values
from votary.support.arrays import Floats, Integers

__all__ = ["CHUNK_ROWS", "DETAILS", "Ensemble", "MemberPipeline"]

DETAILS = ("members", "combiners")

_KEPT_VARIANTS = 32  # How many sets of callers' weights are remembered, and how many thresholds.
_QUICK_WORK = 2_000_000  # Multiplications that take about a millisecond.


class Ensemble:
    """The members and combiners of one version. It is immutable, and safe to call from threads.

    `parameters`, `rules`, `stacks` and `residuals` are by combiner. The first three are fitted if
    not given. `quantile_pipelines` are the members whose opinions only the quantiles take.
    `order` is needed if the members were fitted on the schema's columns in another order.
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
        order: ColumnOrder | None = None,
        quantile_pipelines: Mapping[str, MemberPipeline] | None = None,
        stacks: Mapping[str, QuantileStack] | None = None,
    ) -> None:
        self.schema = schema
        self.pipelines = dict(pipelines)
        self.quantile_pipelines = dict(quantile_pipelines or {})
        self.validation = validation
        self.default_combiner = default_combiner
        self.combiners = CombinerSet(validation, policy, rules or {}, parameters, stacks or {})
        self.policy = policy
        self.residuals = dict(residuals or {})
        self.order = order
        self.labels = label_array(schema.target.classes)

        floor = None if validation.floor is None else Floor(validation.floor)
        place = self.fitted_schema.exposure_place
        exposure = None if place is None else Exposure(place, schema.target.least_rate)
        outputs = schema.target.outputs
        self._members = MemberGroup(tuple(pipelines.values()), outputs, floor, order, exposure)
        self.threshold: Threshold | None = None  # A caller's, in place of any costs or tuned cut.
        self._start_caches()

    @property
    def fitted_schema(self) -> Schema:
        """The schema with its columns in the order by which the members' pipelines know them."""
        if self.order is None:
            return self.schema
        return self.schema.reordered(self.order.places)

    def features(self, values: Values, member: str) -> Any:
        """Return the features that one member sees, as its estimator takes them."""
        if self.order is not None:
            values = self.order(values)
        return self.pipelines[member].preprocessor.transform(values)

    def with_schema(self, schema: Schema) -> "Ensemble":
        """Return the ensemble for a schema that has the same columns, in any order."""
        names = [column.name for column in schema.columns]
        places = [names.index(column.name) for column in self.fitted_schema.columns]
        variant = self._new_variant()
        variant.schema = schema
        variant.order = None if places == sorted(places) else ColumnOrder(np.array(places))
        variant._members = replace(self._members, order=variant.order)
        return variant

    def graph(self, combiner: str | None = None) -> Graph:
        """Return the steps that score a row under a combiner, or under the default one."""
        name = self.default_combiner if combiner is None else combiner
        graph = self._graphs.get(name)
        if graph is None:
            graph = self._build_graph(name)
            self._graphs[name] = graph
        return graph

    def combiner(self, name: str | None) -> FittedCombiner:
        """Return a fitted combiner by its name, or the default one."""
        return self.graph(name).combiner

    def combiner_name(self, name: str | None, *, weighted: bool = False) -> str:
        """Return the name of the combiner that a request means, or raise if there is none.

        `weighted` says that the request brings its own weights.
        """
        task = self.schema.target.task
        if name is None:
            if weighted and self.combiners[self.default_combiner].weights is None:
                return PLAIN[task]
            return self.default_combiner
        self.combiners.check_name(name)
        if weighted:
            check_has_weights(name, task)
        return name

    def opinions(self, values: Values) -> Floats:
        """Return every member's outputs, as (rows, members, outputs)."""
        return self._members.opinions(values)

    def quantile_opinions(self, values: Values) -> Floats | None:
        """Return the (rows, members) values of the quantiles' own members, if it has quantiles."""
        if not self.validation.levels:
            return None
        return self._quantile_members().opinions(values)[:, :, 0]

    def validation_on(self, values: Values, targets: Any, weights: Floats | None) -> Validation:
        """Return other labelled rows in the form of the validation rows."""
        return replace(
            self.validation,
            opinions=self.opinions(values),
            targets=targets,
            weights=weights,
            exposures=self.schema.exposures(values),
            quantile_opinions=self.quantile_opinions(values),
        )

    def outputs(self, values: Values, combiner: str | None = None) -> Floats:
        """Return a combiner's final (rows, outputs), from only the members that it needs."""
        return self.graph(combiner).outputs(values)

    def choose(self, probabilities: Floats, combiner: str | None = None) -> Integers:
        """Return the index of the class that a combiner gives each row, by any costs or cut."""
        return self.graph(combiner).decision.choose(probabilities)

    def predict(
        self,
        values: Values,
        combiner: str | None = None,
        detail: Collection[str] = (),
        coverage: float | None = None,
    ) -> Prediction:
        """Score rows. `detail` asks for any of `DETAILS` too, and `coverage` for intervals."""
        graph = self.graph(combiner)
        if detail:
            _check_details(detail)
            opinions = self.opinions(values)
            outputs = graph.combiner.combine(opinions)
        else:
            outputs = graph.outputs(values)
        prediction = graph.decision.decide(outputs, graph.name, coverage)
        if graph.quantiles is not None:
            prediction.quantiles = graph.quantiles.by_level(outputs, values)
        if not detail:
            return prediction

        if "members" in detail:
            prediction.members = self.by_member(opinions)
            prediction.disagreement = _disagreement(opinions)
        if "combiners" in detail:
            prediction.combiners = {name: self.combine(opinions, name) for name in self.combiners}
        return prediction

    def by_member(self, opinions: Floats) -> dict[str, Opinion]:
        """Return each member's own answer, by the member's name."""
        decision = self.graph().decision
        outputs_by_member = np.ascontiguousarray(opinions.transpose(1, 0, 2))
        answers = map(decision.member_opinion, outputs_by_member)
        return dict(zip(self.pipelines, answers, strict=True))

    def combine(self, opinions: Floats, combiner: str) -> Opinion:
        """Return one combiner's answer, given the opinions of all members."""
        graph = self.graph(combiner)
        return graph.decision.combiner_opinion(graph.combiner.combine(opinions))

    def combines_quickly(
        self, rows: int, combiner: str | None, detail: Collection[str], weights: Weights
    ) -> bool:
        """Return False if a combiner has yet to be fitted, or must search many validation rows."""
        ensemble = self._weight_variants.get((weights, combiner)) if weights else self
        if ensemble is None:
            return False
        names: Collection[str] = [combiner or ensemble.default_combiner]
        if "combiners" in detail:
            names = self.combiners
        work = 0
        for name in names:
            fitted = ensemble.combiners.ready.get(name)
            if fitted is None:
                return False
            work += fitted.pooling.work
        return rows * work <= _QUICK_WORK

    def with_weights(self, weights: Weights, combiner: str | None) -> "Ensemble":
        """Return a variant whose default is this combiner, with a caller's weights.

        The combiner's calibration, review threshold and residuals are those of the new weights.
        """
        variant = self._weight_variants.get((weights, combiner))
        if variant is not None:
            return variant
        name = self.combiner_name(combiner, weighted=True)
        aligned = align_weights(weights, list(self.pipelines))
        variant = self._new_variant()
        variant.default_combiner = name
        variant.combiners = self.combiners.rebuilt(name, {"weights": aligned})
        default_residuals = self.residuals.get(self.default_combiner)
        if default_residuals is not None:
            # The weights were not fitted, so every row is held out.
            outputs = variant.combiners[name].combine(self.validation.opinions)
            residuals = Residuals.on(self.validation, outputs, default_residuals.lowest)
            variant.residuals = self.residuals | {name: residuals}
        _remember(self._weight_variants, (weights, combiner), variant)
        return variant

    def with_threshold(self, threshold: float) -> "Ensemble":
        """Return a variant that chooses the positive class from this probability, despite costs."""
        target = self.schema.target
        if target.positive is None:
            has = f"has {len(target.classes)}" if target.classes else "predicts a number"
            raise InputError(f"A threshold is for a model of two classes, and this one {has}.")
        if not _is_probability(threshold):
            raise InputError(
                f"The threshold must be a number from 0 to 1, such as 0.2, not {quoted(threshold)}."
            )
        variant = self._threshold_variants.get(threshold)
        if variant is None:
            variant = self._new_variant()
            variant.threshold = Threshold(target.positive, threshold)
            _remember(self._threshold_variants, threshold, variant)
        return variant

    def _start_caches(self) -> None:
        self._graphs: dict[str, Graph] = {}
        self._weight_variants: dict[tuple[Weights, str | None], Ensemble] = {}
        self._threshold_variants: dict[float, Ensemble] = {}

    def _new_variant(self) -> "Ensemble":
        """Return a copy that shares every fitted part, but nothing that was derived from them."""
        variant = copy(self)
        variant._start_caches()
        return variant

    def _build_graph(self, name: str) -> Graph:
        self.combiners.check_name(name)
        fitted = self.combiners[name]
        quantiles = None
        if self.validation.levels:
            stack = self.combiners.stacks[name]
            quantiles = Quantiles(self.validation.levels, self._quantile_members(), stack)
        members = self._members.subset(fitted.needs)
        return Graph(name, members, fitted, self._build_decision(name), quantiles)

    def _quantile_members(self) -> MemberGroup:
        return MemberGroup(tuple(self.quantile_pipelines.values()), 1, None, self.order)

    def _build_decision(self, name: str) -> Decision:
        classes = self.schema.target.classes
        if not classes:
            return ValueDecision(self.residuals.get(name))
        if self.policy is None:
            return ClassDecision(classes, self.labels, Policy(), cut=self.threshold)
        rule = self.combiners.rules[name]
        cut = self.threshold or rule.cut
        return ClassDecision(classes, self.labels, self.policy, rule.threshold, cut)


def _remember(variants: dict[Any, Ensemble], key: object, variant: Ensemble) -> None:
    """Keep a variant for later requests, and forget all the others if there are too many."""
    if len(variants) >= _KEPT_VARIANTS:
        variants.clear()
    variants[key] = variant


def _is_probability(value: float) -> bool:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    return is_number and 0 <= value <= 1


def _check_details(detail: Collection[str]) -> None:
    for name in detail:
        if name not in DETAILS:
            raise InputError(f"There is no detail {quoted(name)}. Choose from {listed(DETAILS)}.")


def _disagreement(opinions: Floats) -> Floats:
    """Return the Gini impurity of the members' votes, or the standard deviation of their values."""
    _, members, outputs = opinions.shape
    if outputs == 1:
        return np.asarray(opinions[:, :, 0].std(axis=1))
    votes = opinions.argmax(axis=2)
    agreeing_pairs = np.sum(votes[:, :, None] == votes[:, None, :], axis=(1, 2))
    return np.asarray(1 - agreeing_pairs / members**2)
