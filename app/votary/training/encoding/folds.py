"""The features of one fold, for each way in which members want them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np

from votary.ensemble.encoders.base import Cache, Encoder
from votary.ensemble.encoders.lookups import make_keys
from votary.ensemble.preprocessing import Preprocessor, gather_inputs
from votary.ensemble.sparse import SparsePreprocessor
from votary.schema import CategoricalColumn, Column, Schema, TextColumn, Values
from votary.support.arrays import Floats, Integers
from votary.training.constraints.columns import column_directions, feature_directions
from votary.training.encoding.base import EncodingRows, FittedEncoder
from votary.training.encoding.crosses import fit_crosses
from votary.training.encoding.features import Scaling, learn_preprocessor
from votary.training.encoding.target_means import fit_target_means
from votary.training.encoding.text import Corpus, fit_projection, has_words, read_corpus
from votary.training.folds import Fold
from votary.training.job import FitJob

# Each of the first three adds to the one before; docs/training.md lists what.
Encoding: TypeAlias = Literal["basic", "columns", "crosses", "sparse"]

_CHUNK_ROWS = 4096
_SAMPLE_ROWS = 200_000  # For a median or a spread.
_MAX_INDICATORS = 2_000_000  # Keys x classes, which a sparse member stores.
_INDICATOR_FOR_CLASSES = 0.3  # A category's log odds need a firmer penalty than a word's.


@dataclass(frozen=True)
class FoldFeatures:
    """Gives a fold's training rows their cross-fitted features, and other rows their plain ones."""

    fold: Fold
    preprocessor: Preprocessor | SparsePreprocessor
    values: Values
    encoded: dict[Encoder, Floats]  # For every row of the job.
    constraints: dict[int, int]  # The constrained columns' directions, by place.
    shuffled: "FoldFeatures | None" = None  # Of the shuffled copies of the held-out rows.

    def __getitem__(self, rows: Integers) -> Any:
        cache: Cache = {encoder: outputs[rows] for encoder, outputs in self.encoded.items()}
        return self.preprocessor.transform(self.values[rows], cache)

    def unseen_chunks(self) -> Iterator[Any]:
        """The features of the held-out rows, and then of their shuffled copies."""
        yield from self._chunks(self.fold.held_out)
        if self.shuffled is not None:
            yield from self.shuffled._chunks(np.arange(len(self.shuffled.values)))

    def _chunks(self, rows: Integers) -> Iterator[Any]:
        return (self[rows[at : at + _CHUNK_ROWS]] for at in range(0, len(rows), _CHUNK_ROWS))

    @property
    def directions(self) -> Integers:
        return feature_directions(self.preprocessor, self.constraints)


class FoldEncoder:
    """Fits each encoder once, when a member first needs it."""

    def __init__(self, job: FitJob, fold: Fold, copies: Values | None = None) -> None:
        self._job, self._fold, self._constraints = job, fold, column_directions(job.schema)
        self._features: dict[tuple[Encoding, Scaling], FoldFeatures] = {}
        self._copies, self._copies_encoded = copies, dict[Encoder, Floats]()

    def features(self, encoding: Encoding, scaling: Scaling) -> FoldFeatures:
        if (encoding, scaling) not in self._features:
            make = self._sparse if encoding == "sparse" else self._dense
            self._features[encoding, scaling] = self._with_copies(make(encoding, scaling))
        return self._features[encoding, scaling]

    def _with_copies(self, features: FoldFeatures) -> FoldFeatures:
        if not self._copies:
            return features
        for encoder in features.encoded.keys() - self._copies_encoded.keys():
            self._copies_encoded[encoder] = encoder.encode(self._copies, {})
        encoded = {encoder: self._copies_encoded[encoder] for encoder in features.encoded}
        return replace(features, shuffled=replace(features, values=self._copies, encoded=encoded))

    @cached_property
    def _columns(self) -> dict[Encoder, Floats]:
        """The encoders of texts and of many categories, with their outputs."""
        schema = self._job.schema
        fitted = [fit_projection(corpus, schema.target.outputs) for corpus in self._corpora]
        if places := open_ended_in(schema):
            fitted.append(fit_target_means(self._rows, [(p, p) for p in places], with_counts=True))
        return {one.encoder: self._outputs(one) for one in fitted}

    @cached_property
    def _crosses(self) -> dict[Encoder, Floats]:
        return {
            one.encoder: self._outputs(one) for one in fit_crosses(self._job.schema, self._rows)
        }

    @cached_property
    def _corpora(self) -> list[Corpus]:
        schema = self._job.schema
        return [read_corpus(schema, self._rows, place) for place in texts_in(schema)]

    @cached_property
    def _rows(self) -> EncodingRows:
        return EncodingRows.of(self._job, self._fold.fitted)

    def _dense(self, encoding: Encoding, scaling: Scaling) -> FoldFeatures:
        columns = self._job.schema.columns
        basic = [place for place, column in enumerate(columns) if _suits_basic_encoding(column)]
        places, encoded = basic, {}
        if encoding != "basic" or not basic:
            places = list(range(len(columns)))
            encoded = self._columns | (self._crosses if encoding == "crosses" else {})
        preprocessor = self._preprocessor(places, encoded, scaling)
        values = Values(self._job.values.numbers)
        return FoldFeatures(self._fold, preprocessor, values, encoded, self._constraints)

    def _sparse(self, encoding: Encoding, scaling: Scaling) -> FoldFeatures:
        schema, numbers = self._job.schema, self._rows.values.numbers
        ordered = [place for place, column in enumerate(schema.columns) if not column.levels]
        discrete = [
            (place, place)
            for place, column in enumerate(schema.columns)
            if place not in self._constraints
            and (column.levels or 20 * len(np.unique(numbers[:, place])) <= len(numbers))
        ]
        columns = np.array(discrete, np.int64).reshape(-1, 2)
        keys, counts = np.unique(make_keys(numbers, columns), return_counts=True)
        commonest = np.argsort(-counts, kind="stable")[: _MAX_INDICATORS // schema.target.outputs]
        preprocessor = SparsePreprocessor(
            self._preprocessor(ordered, {}, scaling),
            columns,
            np.sort(keys[commonest]),
            _INDICATOR_FOR_CLASSES if schema.target.classes else 1.0,
            tuple(corpus.tf_idf for corpus in self._corpora),
        )
        return FoldFeatures(self._fold, preprocessor, self._job.values, {}, self._constraints)

    def _preprocessor(
        self, places: list[int], encoded: dict[Encoder, Floats], scaling: Scaling
    ) -> Preprocessor:
        rows = self._fold.fitted
        if len(rows) > _SAMPLE_ROWS:
            rows = rows[np.random.default_rng(0).choice(len(rows), _SAMPLE_ROWS, replace=False)]
        cache: Cache = {encoder: outputs[rows] for encoder, outputs in encoded.items()}
        inputs = gather_inputs(self._job.values[rows], list(encoded), cache)
        return learn_preprocessor(self._job.schema, inputs, scaling, places, tuple(encoded))

    def _outputs(self, fitted: FittedEncoder) -> Floats:
        outputs = np.zeros((len(self._job.values), fitted.cross_fitted.shape[1]))
        outputs[fitted.rows] = fitted.cross_fitted
        rest = np.setdiff1d(np.append(self._fold.fitted, self._fold.held_out), fitted.rows, True)
        for start in range(0, len(rest), _CHUNK_ROWS):
            rows = rest[start : start + _CHUNK_ROWS]
            outputs[rows] = fitted.encoder.encode(self._job.values[rows], {})
        return outputs


def _suits_basic_encoding(column: Column) -> bool:
    """Text and very many categories need an encoder, and the basic encoding has none."""
    return not (isinstance(column, TextColumn) or column.has_many_categories)


def texts_in(schema: Schema) -> list[int]:
    return [place for place, column in enumerate(schema.columns) if has_words(column)]


def open_ended_in(schema: Schema) -> list[int]:
    return [
        place
        for place, column in enumerate(schema.columns)
        if isinstance(column, CategoricalColumn) and column.open_ended
    ]
