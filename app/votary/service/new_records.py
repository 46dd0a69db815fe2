"""Making the records of an answered request."""

import itertools
import secrets
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import repeat
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np
import orjson

from votary.ensemble.prediction import Prediction
from votary.errors import Notice
from votary.monitoring.origins import origin_of
from votary.records import Document, NewRecord, NewRecords, UntoldAnswer
from votary.schema import Rows
from votary.service.ids import as_id
from votary.service.job import Refusal
from votary.service.query import Query
from votary.store import Role, StoredModel
from votary.support import times

_KEY_BITS = 62  # Keys count up from a random start, so no two processes' keys meet.

_header_document = lru_cache(maxsize=16)(Document.of)


# A request's rows, which have their ids and their spelling, and the name of its caller's API key.
# Then the version's role in any rollout, and a canary's reason to leave the request to it.
Answered: TypeAlias = tuple[Rows, str | None, Role | None, Refusal | None]


class RecordMaker:
    """Makes one process's records. Threads may share it."""

    def __init__(self) -> None:
        self._keys = itertools.count(secrets.randbits(_KEY_BITS))
        self._origins: WeakKeyDictionary[StoredModel, Document] = WeakKeyDictionary()

    def make(
        self,
        model: StoredModel,
        query: Query,
        requests: Sequence[Answered],
        prediction: Prediction,
    ) -> NewRecords:
        """Make a record of each row of some requests. `prediction` is for all their rows."""
        origin = self.origin(model)
        new = NewRecords([], {origin}, [])
        now = times.now()
        weights = _as_json(dict(query.weights)) if query.weights else None
        answers = _answers(prediction)
        for rows, key_name, role, refusal in requests:
            assert rows.ids is not None
            assert rows.spelled is not None
            header = None
            if rows.header:
                header_document = _header_document(rows.header)
                new.documents.add(header_document)
                header = header_document.digest

            for index, cells in enumerate(rows.spelled):
                row_id = as_id(rows.ids[index])
                predicted, probabilities, review, details = next(answers)
                if rows.explanations:
                    details = {**details, **rows.explanations[index]}
                # Arguments by keyword would add a microsecond to each row.
                record = NewRecord(
                    model.name,
                    row_id,
                    now,
                    next(self._keys),
                    model.version,
                    origin.digest,
                    prediction.combiner,
                    cells,
                    predicted,
                    probabilities,
                    header if cells[0] == "[" else None,
                    review,
                    _as_json(details) if details else None,
                    query.threshold,
                    weights,
                    key_name,
                    role,
                )
                new.records.append(record)

            if refusal is not None:
                refused = new.records[len(new.records) - len(rows.spelled) :]
                new.untold += self.refusals(refusal.canary, "canary", refused, refusal.cause)
                new.documents.add(self.origin(refusal.canary))
        return new

    def shadow_answers(
        self, shadow: StoredModel, records: list[NewRecord], prediction: Prediction
    ) -> list[UntoldAnswer]:
        """Pair a shadow's prediction with the records of its rows."""
        origin = self.origin(shadow).digest
        answers = zip(records, _answers(prediction), strict=True)
        return [
            UntoldAnswer(
                *record[:4],
                shadow.version,
                origin,
                "shadow",
                prediction.combiner,
                predicted,
                probabilities,
                review,
            )
            for record, (predicted, probabilities, review, _) in answers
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


def _answers(prediction: Prediction) -> Iterator[tuple[str, str, bool | None, dict[str, Any]]]:
    """Yield each row's prediction and probabilities as JSON, its review, and its other details."""
    predicted = map(bytes.decode, map(orjson.dumps, prediction.predictions.tolist()))
    probabilities: Iterable[str] = repeat("null")
    if prediction.probabilities is not None:
        by_row = map(np.ndarray.tolist, prediction.probabilities)
        probabilities = map(bytes.decode, map(orjson.dumps, by_row))
    reviews = repeat(None) if prediction.review is None else prediction.review.tolist()
    details: Iterable[dict[str, Any]] = repeat({})
    if prediction.intervals is not None or prediction.quantiles is not None:
        details = map(partial(_details, prediction), itertools.count())
    return zip(predicted, probabilities, reviews, details, strict=False)


def _details(prediction: Prediction, index: int) -> dict[str, Any]:
    details: dict[str, Any] = {}
    if prediction.intervals is not None:
        details["interval"] = prediction.intervals[index].tolist()
    if prediction.quantiles is not None:
        quantiles = prediction.quantiles.items()
        details["quantiles"] = {level: float(values[index]) for level, values in quantiles}
    return details


def _as_json(value: Any) -> str:
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY).decode()
