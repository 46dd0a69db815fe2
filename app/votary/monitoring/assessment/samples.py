"""Records as arrays, in one version's terms."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields, replace
from functools import cache, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from votary.evaluation.evidence import MIN_ROWS
from votary.evaluation.formatting import Score
from votary.evaluation.learned_rows import hash_rows
from votary.evaluation.outcomes import Labels, Outcomes
from votary.evaluation.scorer import Answers
from votary.monitoring.origins import creation_time, origin_of
from votary.monitoring.replay import exposure_factors, read_rows, recorded_texts, recorded_weights
from votary.records import Record
from votary.schema import Label, Values
from votary.schema.spelling import as_text, fold_text
from votary.store import StoredModel
from votary.support.arrays import Booleans, Floats, Integers
from votary.tables import MatchedTable


@dataclass(frozen=True, eq=False)
class Sample:
    """Some records, oldest first. Each field has an entry for each record."""

    ids: NDArray[np.object_]
    times: Integers
    serials: Integers
    arrivals: Floats  # Of the outcomes. NaN if there is none.
    versions: Integers
    combiners: NDArray[np.object_]
    is_own: Booleans  # Whether the version in question gave the answer.
    is_overridden: Booleans  # Whether the caller gave a threshold or weights.
    promises: NDArray[np.object_]  # The answering version's line in validation, or None.
    by: NDArray[np.object_]  # The text in the column to break scores down by, or None.

    has_answer: Booleans  # False if the answer has no meaning for the version's target.
    outputs: Floats
    choices: Integers
    reviews: Floats  # 1, 0, or NaN if the answering version reviews nothing.
    quantiles: Floats  # (records, the version's levels) NaN where that level was not served.
    labels: Labels
    exposure_factors: Floats  # The exposure that the outcome gave, over that of these fields.

    is_readable: Booleans
    values: Values

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: slice | NDArray[Any]) -> "Sample":
        return Sample(*(getattr(self, field.name)[rows] for field in fields(self)))

    @property
    def answers(self) -> Answers:
        """The answers as they were served."""
        review = None if np.isnan(self.reviews).all() else self.reviews == 1
        has_quantiles = self.quantiles.size and not np.isnan(self.quantiles).any()
        return Answers(
            self.outputs, self.choices, review, self.quantiles if has_quantiles else None
        )

    @property
    def misses(self) -> Floats:
        """The outcomes less the outputs, for records that all have an outcome."""
        truth = self.labels.targets[:, None]
        classes = self.outputs.shape[1]
        if classes > 1:
            truth = (truth == np.arange(classes)).astype(np.float64)
        return truth - self.outputs


class SampleReader:
    """Reads records for one version, whichever versions answered them."""

    def __init__(self, model: StoredModel, by: str | None = None) -> None:
        self._model = model
        self._schema = model.ensemble.schema
        self._by = by
        self.origin = origin_of(model)
        self._group_numbers: dict[str, int] = {}
        self._class_of = cache(self._schema.target.vocabulary.find_value)
        self._places = lru_cache(None, typed=True)(self._find_places)
        self.created = creation_time(model.record)

    def read(self, chunks: Iterable[list[Record]]) -> Sample | None:
        """Read some records' answers and outcomes, if there are any records."""
        return _joined([self._read_chunk(records) for records in chunks])

    def replay(
        self,
        chunks: Iterable[list[Record]],
        then: Callable[[Sample, list[Record], MatchedTable], Sample] | None = None,
    ) -> Sample | None:
        """Read their rows too, as the version would. `then` may change each chunk."""
        parts = []
        for records in chunks:
            matched, sound = read_rows([record.row for record in records], self._schema)
            chunk = replace(self._read_chunk(records), is_readable=sound, values=matched.values)
            parts.append(then(chunk, records, matched) if then else chunk)
        return _joined(parts)

    def counted(self, sample: Sample) -> tuple[Sample, Outcomes]:
        """Return the records that have a known outcome and some weight, and their outcomes."""
        counts, outcomes = sample.labels.known(self._schema.target)
        sample = self._for_true_exposures(sample[counts])
        if outcomes.groups is None:
            outcomes = _grouped_by_id(outcomes, sample.ids)
        return sample, outcomes

    def weighed(self, sample: Sample) -> tuple[Sample, Outcomes]:
        """Do as `counted` for records that need no outcome. The targets mean nothing."""
        labels = Labels(sample.labels.cells.copy())
        labels.targets[:] = 0
        return self.counted(replace(sample, labels=labels))

    def is_learned(self, sample: Sample) -> Booleans:
        """Mark the rows that the version learned from."""
        is_learned = np.zeros(len(sample), np.bool_)
        hashes = hash_rows(self._schema, sample.values[sample.is_readable])
        is_learned[sample.is_readable] = self._model.learned.recognise(hashes)
        return is_learned

    def _for_true_exposures(self, sample: Sample) -> Sample:
        """Restate rows and answers for the exposures that their outcomes gave."""
        factors = sample.exposure_factors[:, None]
        if np.all(factors == 1):
            return sample
        numbers = sample.values.numbers.copy()
        if numbers.size:
            numbers[:, self._schema.exposure_place] *= sample.exposure_factors
        return replace(
            sample,
            outputs=sample.outputs * factors,
            # Quantiles are not in proportion to the exposure, so only a replay can judge them.
            quantiles=np.where(factors == 1, sample.quantiles, np.nan),
            exposure_factors=np.ones(len(sample)),
            values=replace(sample.values, numbers=numbers),
        )

    def _read_chunk(self, records: list[Record]) -> Sample:
        size = len(records)
        rows = [record.row for record in records]
        outputs = np.zeros((size, self._schema.target.outputs))
        choices = np.zeros(size, np.int64)
        has_answer = np.zeros(size, np.bool_)
        for place, record in enumerate(records):
            answer = self._answer(record)
            if answer is not None:
                outputs[place], choices[place] = answer
                has_answer[place] = True
        return Sample(
            ids=_objects([record.id for record in records]),
            times=np.array([record.time for record in records]),
            serials=np.array([record.serial for record in records]),
            arrivals=np.array([record.arrived for record in records], np.float64),
            versions=np.array([record.version for record in records]),
            combiners=_objects([record.combiner for record in records]),
            is_own=np.array([self._is_own(record) for record in records]),
            is_overridden=np.array([_is_overridden(record) for record in records]),
            promises=_objects([self._promise(record) for record in records]),
            by=_objects(self._texts(rows, self._by)),
            has_answer=has_answer,
            outputs=outputs,
            choices=choices,
            reviews=np.array([record.review for record in records], np.float64),
            quantiles=self._quantiles(records),
            labels=self._labels(records, rows),
            exposure_factors=exposure_factors(records, self._schema),
            is_readable=np.zeros(size, np.bool_),
            values=Values(np.empty((size, 0))),
        )

    def _quantiles(self, records: list[Record]) -> Floats:
        levels = self._schema.target.quantiles
        quantiles = np.full((len(records), len(levels)), np.nan)
        for place, record in enumerate(records):
            if levels and record.details:
                served = record.details.get("quantiles", {})
                by_level = {float(level): value for level, value in served.items()}
                quantiles[place] = [by_level.get(level, np.nan) for level in levels]
        return quantiles

    def _labels(self, records: list[Record], rows: list[dict[str, Any]]) -> Labels:
        schema = self._schema
        labels = Labels.blank(len(records))
        labels.targets[:] = [self.as_number(record.target) for record in records]
        if schema.weight:
            labels.weights[:] = recorded_weights(rows, schema.weight)
        numbers = self._group_numbers
        for place, group in enumerate(self._texts(rows, schema.group)):
            if group:
                labels.groups[place] = numbers.setdefault(group, len(numbers))
        return labels

    def _texts(self, rows: list[dict[str, Any]], column: str | None) -> list[str | None]:
        if column is None:
            return [None] * len(rows)
        return recorded_texts(rows, column, self._schema)

    def as_number(self, label: Label | None) -> float | None:
        """Return a value as it is, or a class's index. None if the version has no such thing."""
        if label is None:
            return None
        if self._schema.target.classes:
            return self._class_of(as_text(label))
        return label if type(label) is float else None

    def _answer(self, record: Record) -> tuple[list[float], int] | None:
        """Return a record's outputs and chosen class, in the order of the version's classes."""
        origin = record.origin or self.origin
        places = self._places(origin["target"], *origin["classes"])
        said = self.as_number(record.prediction)
        if places is None or said is None:
            return None
        if not places:
            return [said], 0
        if len(places) != len(record.probabilities or ()):
            return None
        outputs = [0.0] * self._schema.target.outputs
        for place, probability in zip(places, record.probabilities or (), strict=True):
            if place is not None:
                outputs[place] = probability
        return outputs, int(said)

    def _find_places(self, target_name: str, *classes: Label) -> list[int | None] | None:
        """Return where some classes lie among the version's, or None for another target."""
        target = self._schema.target
        has_name = fold_text(target_name) == fold_text(target.name)
        has_task = bool(classes) == bool(target.classes)
        if not (has_name and has_task):
            return None
        return [self._class_of(as_text(label)) for label in classes]

    def _is_own(self, record: Record) -> bool:
        if record.version != self._model.version:
            return False
        if record.origin is None:
            # Format 1 kept only the number. A wrong guess is safe if every learned row is known.
            return record.time >= self.created or self._model.learned.is_complete
        own = self.origin
        same_time = record.origin["created"] == own["created"]
        return bool(same_time and record.origin["data_hash"] == own["data_hash"])

    def _promise(self, record: Record) -> Score | None:
        if record.origin is None or record.origin["terms"] != self.origin["terms"]:
            return None
        promise: Score | None = record.origin["scores"].get(record.combiner)
        return promise


def _is_overridden(record: Record) -> bool:
    return record.threshold is not None or record.weights is not None


def _grouped_by_id(outcomes: Outcomes, ids: NDArray[np.object_]) -> Outcomes:
    """Count each id as one piece of evidence, unless a few ids, such as shops, have most rows."""
    numbers: dict[str, int] = {}
    groups = np.array([numbers.setdefault(id, len(numbers)) for id in ids], np.int64)
    grouped = replace(outcomes, groups=groups)
    if len(numbers) == len(ids) or grouped.effective_size() < MIN_ROWS:
        return outcomes
    return grouped


def _objects(items: list[Any]) -> NDArray[np.object_]:
    return np.fromiter(items, object, len(items))


def _joined(parts: list[Sample]) -> Sample | None:
    if not parts:
        return None

    def join(name: str) -> Any:
        pieces = [getattr(part, name) for part in parts]
        if isinstance(pieces[0], np.ndarray):
            return np.concatenate(pieces)
        return pieces[0].concatenate(pieces)

    return Sample(*(join(field.name) for field in fields(Sample)))
