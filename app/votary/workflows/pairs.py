"""Two versions on common ground: one list of classes, one scorer, and answers in its terms."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from votary.batch.scoring import MAX_SHOWN_FAULTS, Progress, screen_chunks
from votary.batch.screening import ScreenedChunk
from votary.ensemble.decisions import Policy
from votary.errors import InputError, Notice, listed, quoted
from votary.evaluation.learned_rows import Hashes, hash_rows
from votary.evaluation.metrics import is_about_positive
from votary.evaluation.outcomes import Labels
from votary.evaluation.scorer import Answers, Scorer, stored_baseline
from votary.schema import Label, Schema, Target, Values, merge_warnings
from votary.schema.spelling import as_text, fold_text
from votary.store import StoredModel
from votary.support.arrays import Booleans, Floats, Integers
from votary.tables import Table
from votary.workflows.labelled import Labelling

# Reads the same rows for each version, by that version's schema.
TableReader: TypeAlias = Callable[[Schema], Iterator[Table]]

# A file's values are kept, to look for repeated people in, only while it has no more cells.
_MAX_KEPT_CELLS = 5_000_000


@dataclass(frozen=True)
class VersionAnswers:
    """One version's answers to every row of a table. Those to unsound rows mean nothing."""

    sound: Booleans
    answers: Answers  # Over the classes of both versions.
    labels: Labels
    hashes: Hashes
    values: Values | None
    exposures: Floats | None
    faults: list[Notice]  # The first few.
    warnings: list[Notice]
    is_new: Booleans | None = None  # For an import, the records that are surely new to it.

    def head(self, rows: int) -> "VersionAnswers":
        """Return the answers to the first rows."""
        first = slice(rows)
        return VersionAnswers(
            self.sound[first],
            self.answers[first],
            self.labels[first],
            self.hashes[first],
            None if self.values is None else self.values[first],
            None if self.exposures is None else self.exposures[first],
            [fault for fault in self.faults if (fault.row or 0) < rows],
            self.warnings,
            None if self.is_new is None else self.is_new[first],
        )


class Pair:
    """Two versions of one model. Where their costs or metrics differ, the second's count.

    `former_scorer` has the first version's own.

    With `new_classes`, a row of a class that neither version has is an error, and not a fault.
    `tolerance` is the share of the loss by which the version that leads may yet be the worse.
    """

    def __init__(
        self,
        first: StoredModel,
        second: StoredModel,
        combiner: str | None = None,
        *,
        new_classes: bool = False,
        tolerance: float = 0.0,
    ) -> None:
        self.first = first
        self.second = second
        self.models = (first, second)
        self.combiner = combiner
        self.tolerance = tolerance
        self.target = _common_target(first, second)
        for model in self.models:
            model.ensemble.combiner_name(combiner)  # Refuses a combiner that the version lacks.

        older = first.ensemble.schema
        newer = second.ensemble.schema
        weight = newer.weight or older.weight
        group = newer.group or older.group
        self.labelling = Labelling(self.target, weight, group, new_classes)
        shares = self._spread(second, stored_baseline(second.ensemble), elsewhere=1.0)
        self.scorer = Scorer.for_target(self.target, Policy(self._costs(second, first)), shares)
        former_target = _judged_as(self.target, older.target)
        self.former_scorer = Scorer.for_target(former_target, Policy(self._costs(first)), shares)

    @property
    def weighs_alike(self) -> bool:
        """Whether the rows are weighed as the first version would weigh them."""
        former = self.first.ensemble.schema.weight
        return fold_text(former or "") == fold_text(self.labelling.weight or "")

    @property
    def has_new_yardstick(self) -> bool:
        """Whether the second version brings other costs, another metric or other weights."""
        old = self.former_scorer
        new = self.scorer
        if old.judged_by != new.judged_by or not self.weighs_alike:
            return True
        if old.costs is not None and new.costs is not None:
            return not np.array_equal(old.costs, new.costs)
        former_target = _judged_as(self.target, self.first.ensemble.schema.target)
        return is_about_positive(self.target) and former_target.positive != self.target.positive

    @property
    def shared_classes(self) -> int:
        """How many of the classes both versions have."""
        own = sum(len(model.ensemble.schema.target.classes) for model in self.models)
        return own - len(self.target.classes)

    def answer(self, model: StoredModel, read: TableReader, progress: Progress) -> VersionAnswers:
        """Answer a table with one of the two versions, a chunk at a time."""
        schema = model.ensemble.schema
        parts = []
        cells = 0
        for chunk in screen_chunks(read(schema), schema, strict=False):
            cells += len(chunk.table) * len(schema.columns)
            parts.append(self._answer_chunk(model, chunk, keeps_values=cells <= _MAX_KEPT_CELLS))
            progress(chunk.table.progress)
        return _joined(parts)

    def _answer_chunk(
        self, model: StoredModel, chunk: ScreenedChunk, *, keeps_values: bool
    ) -> VersionAnswers:
        ensemble = model.ensemble
        size = len(chunk.table)
        rows = np.flatnonzero(chunk.sound)
        outputs = np.zeros((size, self.target.outputs))
        choices = np.zeros(size, np.int64)
        quantiles = np.zeros((size, len(self.target.quantiles)))
        labels = Labels.blank(size)
        numbers = np.full((size, len(ensemble.schema.columns)), np.nan)
        if len(rows):
            places = self._places(model)
            own_outputs = ensemble.outputs(chunk.values, self.combiner)
            outputs[np.ix_(rows, places)] = own_outputs
            choices[rows] = places[ensemble.choose(own_outputs, self.combiner)]
            quantiles[rows] = self._quantiles(model, own_outputs, chunk.values)
            labels[rows] = self.labelling.read(chunk)
            numbers[rows] = chunk.values.numbers
        values = Values(numbers)
        return VersionAnswers(
            chunk.sound,
            Answers(outputs, choices, quantiles=quantiles),
            labels,
            hash_rows(ensemble.schema, values),
            values if keeps_values else None,
            ensemble.schema.exposures(values),
            chunk.faults[:MAX_SHOWN_FAULTS],
            chunk.warnings,
        )

    def _quantiles(self, model: StoredModel, outputs: Floats, values: Values) -> Floats:
        """Return a version's (rows, levels) quantiles, at the levels that both versions have."""
        steps = model.ensemble.graph(self.combiner).quantiles
        if steps is None:
            return np.empty((len(values), 0))
        return steps(outputs, values)[:, np.isin(steps.levels, self.target.quantiles)]

    def _costs(self, *models: StoredModel) -> Floats | None:
        """Return the costs of the first of some versions that has any."""
        for model in models:
            policy = model.ensemble.policy
            if policy is not None and policy.costs is not None:
                return self._spread(model, policy.costs, elsewhere=1.0)
        return None

    def _spread(self, model: StoredModel, amounts: Floats, elsewhere: float) -> Floats:
        """Lay an amount for each of a version's classes out over the common classes."""
        spread = np.full(self.target.outputs, elsewhere)
        spread[self._places(model)] = amounts
        return spread

    def _places(self, model: StoredModel) -> Integers:
        """Return where a version's outputs lie among the common ones."""
        classes = model.ensemble.schema.target.classes
        return np.array([self.target.index(as_text(label)) for label in classes] or [0])


def _joined(parts: list[VersionAnswers]) -> VersionAnswers:
    values = [part.values for part in parts if part.values is not None]
    exposures = [part.exposures for part in parts if part.exposures is not None]
    faults = [fault for part in parts for fault in part.faults]
    return VersionAnswers(
        np.concatenate([part.sound for part in parts]),
        Answers.concatenate([part.answers for part in parts]),
        Labels.concatenate([part.labels for part in parts]),
        np.concatenate([part.hashes for part in parts]),
        Values.concatenate(values) if len(values) == len(parts) else None,
        np.concatenate(exposures) if exposures else None,
        faults[:MAX_SHOWN_FAULTS],
        merge_warnings([warning for part in parts for warning in part.warnings]),
    )


def _common_target(first: StoredModel, second: StoredModel) -> Target:
    """Return the target with the classes of both versions, since a class may have come or gone.

    Its metric and its positive class are the second version's, unless only the first chose one.
    """
    older = first.ensemble.schema.target
    newer = second.ensemble.schema.target
    if older.task != newer.task or fold_text(older.name) != fold_text(newer.name):
        raise InputError(
            f"Version {first.version} is a {older.task} of {quoted(older.name)} and the other a "
            f"{newer.task} of {quoted(newer.name)}, so they cannot be compared."
        )
    added = [label for label in newer.classes if older.vocabulary.find(as_text(label)) is None]
    if added and len(added) == len(newer.classes):
        raise InputError(
            f"Version {first.version} has the classes {listed(older.classes)} and the other "
            f"{listed(newer.classes)}, so they cannot be compared. Give both the same names."
        )
    classes: list[Label] = [*older.classes, *added]
    types = {type(label) for label in classes}
    can_be_sorted = types == {bool} or types <= {int, float}
    if not can_be_sorted:
        classes = [as_text(label) for label in classes]

    chooser = older if older.metric and not newer.metric else newer
    quantiles = tuple(level for level in older.quantiles if level in newer.quantiles)
    common = replace(older, classes=tuple(sorted(classes)), quantiles=quantiles, positive=None)
    return _judged_as(common, chooser)


def _judged_as(common: Target, chooser: Target) -> Target:
    """Give the common target one version's metric and positive class."""
    common = replace(common, metric=chooser.metric, exposure=chooser.exposure, positive=None)
    if chooser.positive is None:
        return common
    positive = as_text(chooser.classes[chooser.positive])
    return replace(common, positive=common.index(positive))
