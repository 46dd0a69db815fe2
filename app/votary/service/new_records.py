"""Making the records of an answered request."""

import itertools
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any
from weakref import WeakKeyDictionary

import orjson

from votary.ensemble.prediction import Prediction
from votary.errors import Notice
from votary.monitoring.origins import origin_of
from votary.records import Document, NewRecord, UntoldAnswer
from votary.schema import Rows
from votary.service.ids import as_id
from votary.service.query import Query
from votary.store import Role, StoredModel
from votary.support import times

_RECORD_BYTES = 500  # What a record's objects take, besides its id, row and probabilities.
_KEY_BITS = 62  # Keys count up from a random start, so no two processes' keys meet.


@dataclass(slots=True)
class NewRecords:
    """Records that are yet to be written, and the documents that they name."""

    records: list[NewRecord]
    documents: set[Document]
    size: int  # Their bytes in memory.
    untold: Sequence[UntoldAnswer] = ()


class RecordMaker:
    """Makes one process's records. Threads may share it."""

    def __init__(self) -> None:
        self._keys = itertools.count(secrets.randbits(_KEY_BITS))
        self._origins: WeakKeyDictionary[StoredModel, Document] = WeakKeyDictionary()

    def make(
        self,
        model: StoredModel,
        query: Query,
        rows: Rows,
        prediction: Prediction,
        key_name: str | None,
        role: Role | None = None,
    ) -> NewRecords:
        """Make a record of each row, which must have its id and its spelling."""
        assert rows.ids is not None
        assert rows.spelled is not None
        origin = self.origin(model)
        documents = {origin}
        header = None
        if rows.header:
            header_document = Document.of(rows.header)
            documents.add(header_document)
            header = header_document.digest

        now = times.now()
        weights = _as_json(dict(query.weights)) if query.weights else None
        all_probabilities = prediction.probabilities
        reviews = repeat(None) if prediction.review is None else prediction.review.tolist()
        records = []
        size = 0
        answers = zip(prediction.predictions.tolist(), reviews, strict=False)
        for index, (predicted, review) in enumerate(answers):
            row_id = as_id(rows.ids[index])
            cells = rows.spelled[index]
            probabilities = "null"
            if all_probabilities is not None:
                probabilities = _as_json(all_probabilities[index].tolist())
            # Arguments by keyword would add a microsecond to each request.
            record = NewRecord(
                model.name,
                row_id,
                now,
                next(self._keys),
                model.version,
                origin.digest,
                prediction.combiner,
                cells,
                _as_json(predicted),
                probabilities,
                header if cells[0] == "[" else None,
                review,
                _details(rows, prediction, index),
                query.threshold,
                weights,
                key_name,
                role,
            )
            records.append(record)
            size += _RECORD_BYTES + len(row_id) + cells.__sizeof__() + len(probabilities)
        return NewRecords(records, documents, size)

    def shadow_answers(
        self, shadow: StoredModel, records: list[NewRecord], prediction: Prediction
    ) -> list[UntoldAnswer]:
        """Pair a shadow's prediction with the records of its rows."""
        origin = self.origin(shadow).digest
        probabilities, reviews = (
            repeat(None) if array is None else array.tolist()
            for array in (prediction.probabilities, prediction.review)
        )
        answers = zip(
            records, prediction.predictions.tolist(), probabilities, reviews, strict=False
        )
        return [
            UntoldAnswer(
                *record[:4],
                shadow.version,
                origin,
                "shadow",
                prediction.combiner,
                _as_json(predicted),
                _as_json(chances),
                review,
            )
            for record, predicted, chances, review in answers
        ]

    def refusals(
        self, challenger: StoredModel, role: Role, records: list[NewRecord], cause: Notice
    ) -> list[UntoldAnswer]:
        """Note that a challenger gave no answer to some records' rows."""
        origin = self.origin(challenger).digest
        return [
            UntoldAnswer(*record[:4], challenger.version, origin, role, refusal=cause.kind)
            for record in records
        ]

    def origin(self, model: StoredModel) -> Document:
        """Return the document that describes a version."""
        origin = self._origins.get(model)
        if origin is None:
            origin = Document.of(origin_of(model))
            self._origins[model] = origin
        return origin


def _details(rows: Rows, prediction: Prediction, index: int) -> str | None:
    """Return the JSON of whatever else a row's answer held, if it held anything."""
    details: dict[str, Any] = {}
    if prediction.intervals is not None:
        details["interval"] = prediction.intervals[index].tolist()
    if prediction.quantiles is not None:
        quantiles = prediction.quantiles.items()
        details["quantiles"] = {level: float(values[index]) for level, values in quantiles}
    if rows.explanations:
        details |= rows.explanations[index]
    return _as_json(details) if details else None


def _as_json(value: Any) -> str:
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY).decode()
