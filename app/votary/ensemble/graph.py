"""The steps that score a row under one combiner, as data.

    values → encoders → preprocessors → members → floor → exposure → pooling
           → scale, floor or calibration → decision

A model with quantiles goes on: their own members, with encoders and preprocessors, and then the
stack that takes those members' values and the combiner's.

Every step is a frozen dataclass. `Ensemble` runs these graphs, and other code can walk the same
steps by their types.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from votary.ensemble.column_map import ColumnMap
from votary.ensemble.combiners import Adjustment, FittedCombiner, Floor, Pooling
from votary.ensemble.decisions import Decision, QuantileStack
from votary.ensemble.encoders.base import Cache, Encoder
from votary.ensemble.frames import FrameBuilder
from votary.ensemble.members import Member
from votary.ensemble.preprocessing import Preprocessor
from votary.ensemble.sparse import SparsePreprocessor
from votary.schema import Values
from votary.support.arrays import Floats, Integers

# Chunks bound the memory of a call, and keep features and similarities in cache.
CHUNK_ROWS = 512

AnyPreprocessor: TypeAlias = Preprocessor | SparsePreprocessor | ColumnMap | FrameBuilder


@dataclass(frozen=True, eq=False)
class ColumnOrder:
    """The step that puts the schema's columns in the order that the members were fitted on."""

    places: Integers  # For each of the members' columns, its place in the schema.

    def __call__(self, values: Values) -> Values:
        return Values(values.numbers.take(self.places, axis=1), values.texts)


@dataclass(frozen=True, eq=False)
class Exposure:
    """The step that turns the members' rates into amounts, by each row's exposure.

    Every later step before the decision keeps proportions, so the prediction has them too.
    """

    place: int  # Of the column, in the order that the members were fitted on.
    least_rate: float  # Above 0, so that every prediction is.

    def __call__(self, opinions: Floats, values: Values) -> Floats:
        return np.maximum(opinions, self.least_rate) * values.numbers[:, self.place, None, None]


MemberStep: TypeAlias = ColumnOrder | Encoder | AnyPreprocessor | Member | Floor | Exposure
Step: TypeAlias = MemberStep | Pooling | Adjustment | Decision | QuantileStack


@dataclass(frozen=True, eq=False)
class MemberPipeline:
    """A member, and the preprocessor that makes its features. Members may share a preprocessor."""

    member: Member
    preprocessor: AnyPreprocessor

    @property
    def encoders(self) -> tuple[Encoder, ...]:
        """The encoders whose outputs the preprocessor reads."""
        if isinstance(self.preprocessor, SparsePreprocessor):
            return self.preprocessor.dense.encoders
        if isinstance(self.preprocessor, Preprocessor):
            return self.preprocessor.encoders
        return ()

    def features(self, values: Values, cache: Cache) -> Any:
        """Return the member's features, in the form that is quickest to make.

        For a sparse preprocessor, that is not the SciPy matrix that `transform` gives for fitting.
        """
        if isinstance(self.preprocessor, SparsePreprocessor):
            return self.preprocessor.rows(values, cache)
        if isinstance(self.preprocessor, FrameBuilder):
            return self.preprocessor.parts(values)
        return self.preprocessor.transform(values, cache)


@dataclass(frozen=True, eq=False)
class MemberGroup:
    """Members that score the same rows, and share the work of encoders and preprocessors."""

    pipelines: tuple[MemberPipeline, ...]
    outputs: int
    floor: Floor | None  # Under each member's values.
    order: ColumnOrder | None = None
    exposure: Exposure | None = None

    def subset(self, indices: Sequence[int]) -> "MemberGroup":
        """Return the group of only these members."""
        return replace(self, pipelines=tuple(self.pipelines[index] for index in indices))

    def opinions(self, values: Values) -> Floats:
        """Return the members' outputs, as (rows, members, outputs)."""
        rows = len(values.numbers)
        if rows > CHUNK_ROWS:
            return _in_chunks(self.opinions, values)
        if self.order is not None:
            values = self.order(values)
        cache: Cache = {}
        if len(self.pipelines) == 1:  # There is nothing to share, or to gather.
            pipeline = self.pipelines[0]
            opinions = pipeline.member.predict(pipeline.features(values, cache))[:, None]
        else:
            opinions = np.empty((rows, len(self.pipelines), self.outputs))
            for index, pipeline in enumerate(self.pipelines):
                features = cache.get(pipeline.preprocessor)
                if features is None:
                    features = pipeline.features(values, cache)
                    cache[pipeline.preprocessor] = features
                opinions[:, index] = pipeline.member.predict(features)
        if self.floor is not None:
            opinions = self.floor(opinions)
        if self.exposure is not None:
            opinions = self.exposure(opinions, values)
        return opinions

    def steps(self) -> list[MemberStep]:
        """Return the steps in order. Those that members share come more than once."""
        steps: list[MemberStep | None] = [self.order]
        for pipeline in self.pipelines:
            steps += [*pipeline.encoders, pipeline.preprocessor, pipeline.member]
        steps += [self.floor, self.exposure]
        return [step for step in steps if step is not None]


@dataclass(frozen=True, eq=False)
class Quantiles:
    """The steps from a combiner's outputs to quantiles."""

    levels: tuple[float, ...]
    members: MemberGroup  # In the order of the stack's coefficients. There may be none.
    stack: QuantileStack

    def __call__(self, outputs: Floats, values: Values) -> Floats:
        """Return (rows, levels)."""
        return self.stack(outputs, self.members.opinions(values)[:, :, 0])

    def by_level(self, outputs: Floats, values: Values) -> dict[str, Floats]:
        """Return each level's values, under its name in an answer."""
        by_level = np.ascontiguousarray(self(outputs, values).T)
        return dict(zip(map(str, self.levels), by_level, strict=True))


@dataclass(frozen=True, eq=False)
class Graph:
    """All the steps that one combiner needs, from values to a decision, and no others."""

    name: str  # The combiner's.
    members: MemberGroup  # In the order in which the pooling takes their opinions.
    combiner: FittedCombiner
    decision: Decision
    quantiles: Quantiles | None = None

    def outputs(self, values: Values) -> Floats:
        """Run every step before the decision, and return (rows, outputs)."""
        if len(values.numbers) > CHUNK_ROWS:
            return _in_chunks(self.outputs, values)
        return self.combiner.pool(self.members.opinions(values))

    def steps(self) -> list[Step]:
        """Return each step after the steps that feed it. A shared step is listed once."""
        steps: list[Step] = [*self.members.steps(), self.combiner.pooling]
        steps += [*self.combiner.adjustments, self.decision]
        if self.quantiles is not None:
            steps += [*self.quantiles.members.steps(), self.quantiles.stack]
        return list(dict.fromkeys(steps))


def _in_chunks(score: Callable[[Values], Floats], values: Values) -> Floats:
    starts = range(0, len(values), CHUNK_ROWS)
    return np.concatenate([score(values[start : start + CHUNK_ROWS]) for start in starts])
