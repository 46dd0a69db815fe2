"""The features of one fold, for each encoding and scaling that a member asks for."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from votary.ensemble.encoders.base import Cache, Encoder
from votary.ensemble.encoders.lookups import make_keys
from votary.ensemble.preprocessing import Preprocessor, gather_inputs
from votary.ensemble.sparse import SparsePreprocessor
from votary.schema import CategoricalColumn, Column, Schema, TextColumn, Values
from votary.support.arrays import Floats, Integers
from votary.training.constraints.columns import column_directions, feature_directions
from votary.training.encoding import additive
from votary.training.encoding.base import EncodingRows, FittedEncoder
from votary.training.encoding.crosses import fit_crosses
from votary.training.encoding.features import Scaling, learn_preprocessor
from votary.training.encoding.target_means import fit_target_means
from votary.training.encoding.text import Corpus, fit_projection, has_words, read_corpus
from votary.training.folds import Fold
from votary.training.job import FitJob

# Each of the first three adds features to the one before; docs/training.md lists them.
Encoding: TypeAlias = Literal["basic", "columns", "crosses", "sparse"]
AnyEncoding: TypeAlias = Encoding | Literal["sentences"]  # Only a text model's member has the last.
_Encoded: TypeAlias = dict[Encoder, Floats]  # Each encoder's outputs, for every row.

_CHUNK_ROWS = 4096
_SAMPLE_ROWS = 200_000  # Enough for a median or a spread.
_MAX_INDICATORS = 2_000_000  # Keys x classes, which a sparse member stores.
_ROWS_PER_INDICATOR = 20  # A number whose values recur this often gets an indicator for each.
_INDICATOR_FOR_CLASSES = 0.3  # A category's log odds need a firmer penalty than a word's.


@dataclass(frozen=True)
class FoldFeatures:
    """The features of any rows of a job, as one fold's members see them.

    The fold's training rows get their cross-fitted features, and other rows get plain ones.
    """

    fold: Fold
    preprocessor: Preprocessor | SparsePreprocessor
    values: Values
    encoded: _Encoded
    constraints: dict[int, int]  # The constrained columns' directions, by place.
    shuffled: "FoldFeatures | None" = None  # The features of the held-out rows' shuffled copies.

    def __getitem__(self, rows: Integers) -> Any:
        return self.preprocessor.transform(self.values[rows], _cache_for(self.encoded, rows))

    def in_single_precision(self, rows: Integers) -> NDArray[np.float32]:
        """Return some rows' dense features, without ever holding them all in double precision."""
        features = np.empty((len(rows), len(self.preprocessor)), np.float32)
        for places in _in_chunks(np.arange(len(rows))):
            features[places] = self[rows[places]]
        return features

    def unseen_chunks(self) -> Iterator[Any]:
        """Yield the features of the held-out rows, and then those of their shuffled copies."""
        for rows in _in_chunks(self.fold.held_out):
            yield self[rows]
        if self.shuffled is not None:
            for rows in _in_chunks(np.arange(len(self.shuffled.values))):
                yield self.shuffled[rows]

    @property
    def directions(self) -> Integers:
        """The direction that the constraints ask of each feature."""
        return feature_directions(self.preprocessor, self.constraints)


class FoldEncoder:
    """Makes one fold's features. Each encoder is fitted once, when a member first needs it."""

    def __init__(self, job: FitJob, fold: Fold, copies: Values | None = None) -> None:
        self._job = job
        self._fold = fold
        self._copies = copies  # The shuffled copies of the held-out rows.
        self._constraints = column_directions(job.schema)
        every_place = range(len(job.schema.columns))
        self._places = [place for place in every_place if place != job.schema.exposure_place]
        self._features: dict[tuple[AnyEncoding, Scaling], FoldFeatures] = {}
        self._encoded_copies: _Encoded = {}

    def features(self, encoding: AnyEncoding, scaling: Scaling) -> FoldFeatures:
        """Return the fold's features in one encoding and scaling."""
        if (encoding, scaling) not in self._features:
            if encoding == "sparse":
                features = self._sparse_features(scaling)
            elif encoding == "sentences":
                features = self._sentence_features(scaling)
            else:
                features = self._dense_features(encoding, scaling)
            self._features[encoding, scaling] = self._with_copies(features)
        return self._features[encoding, scaling]

    def _dense_features(self, encoding: Encoding, scaling: Scaling) -> FoldFeatures:
        columns = self._job.schema.columns
        places = [place for place in self._places if suits_basic_encoding(columns[place])]
        encoded: _Encoded = {}
        if encoding != "basic" or not places:
            places = self._places
            encoded |= self._encoded_columns
        if encoding == "crosses":
            encoded |= self._encoded_crosses
        preprocessor = self._preprocessor(places, encoded, scaling)
        without_texts = Values(self._job.values.numbers)
        return FoldFeatures(self._fold, preprocessor, without_texts, encoded, self._constraints)

    def _sentence_features(self, scaling: Scaling) -> FoldFeatures:
        embeddings = self._job.embeddings
        assert embeddings is not None
        preprocessor = embeddings.after(self._preprocessor(self._places, {}, scaling))
        without_texts = Values(self._job.values.numbers)
        encoded = embeddings.encoded
        return FoldFeatures(self._fold, preprocessor, without_texts, encoded, self._constraints)

    def _sparse_features(self, scaling: Scaling) -> FoldFeatures:
        preprocessor = replace(
            self._with_indicators(self._places, scaling),
            indicator=_INDICATOR_FOR_CLASSES if self._job.schema.target.classes else 1.0,
        )
        return FoldFeatures(self._fold, preprocessor, self._job.values, {}, self._constraints)

    def _with_indicators(self, places: list[int], scaling: Scaling) -> SparsePreprocessor:
        """Return a preprocessor of some columns' numbers, every discrete value and every term."""
        schema = self._job.schema
        dense_places = [place for place in places if not schema.columns[place].levels]
        # A key is made from a pair of columns, and a column that is named twice stands alone.
        pairs = [(place, place) for place in self._discrete_places()]
        key_columns = np.array(pairs, np.int64).reshape(-1, 2)
        row_keys = make_keys(self._rows.values.numbers, key_columns)
        keys, counts = np.unique(row_keys, return_counts=True)
        max_keys = _MAX_INDICATORS // schema.target.outputs
        commonest = np.argsort(-counts, kind="stable")[:max_keys]
        dense = self._preprocessor(dense_places, {}, scaling)
        texts = tuple(corpus.tf_idf for corpus in self._corpora)
        return SparsePreprocessor(dense, key_columns, np.sort(keys[commonest]), 1.0, texts)

    def _discrete_places(self) -> Iterator[int]:
        """Yield the unconstrained columns that hold categories, or numbers that often recur."""
        for place in self._places:
            if place in self._constraints:
                continue
            column = self._job.schema.columns[place]
            cells = self._rows.values.numbers[:, place]
            if column.levels or _ROWS_PER_INDICATOR * len(np.unique(cells)) <= len(cells):
                yield place

    def _preprocessor(self, places: list[int], encoded: _Encoded, scaling: Scaling) -> Preprocessor:
        rows = self._fold.fitted
        if len(rows) > _SAMPLE_ROWS:
            sample = np.random.default_rng(0).choice(len(rows), _SAMPLE_ROWS, replace=False)
            rows = rows[sample]
        inputs, held_out = (
            gather_inputs(self._job.values[part], list(encoded), _cache_for(encoded, part))
            for part in (rows, self._fold.held_out)
        )
        schema = self._job.schema
        return learn_preprocessor(schema, inputs, scaling, places, tuple(encoded), held_out)

    def _with_copies(self, features: FoldFeatures) -> FoldFeatures:
        """Add the features of the shuffled copies, if there are any."""
        if not self._copies:
            return features
        encoded = {}
        for encoder in features.encoded:
            if encoder not in self._encoded_copies:
                self._encoded_copies[encoder] = encoder.encode(self._copies, {})
            encoded[encoder] = self._encoded_copies[encoder]
        shuffled = replace(features, values=self._copies, encoded=encoded)
        return replace(features, shuffled=shuffled)

    @cached_property
    def _encoded_columns(self) -> _Encoded:
        """The encoders of texts and of many categories, with their outputs."""
        schema = self._job.schema
        encoders = [fit_projection(corpus, schema.target.outputs) for corpus in self._corpora]
        pairs = [(place, place) for place in open_ended_in(schema)]
        if pairs:
            encoders.append(fit_target_means(self._rows, pairs, with_counts=True))
        return self._encode_all(encoders)

    @cached_property
    def _encoded_crosses(self) -> _Encoded:
        """The encoders of several columns together, with their outputs."""
        is_fast = self._job.is_fast
        encoders = list(fit_crosses(self._job.schema, self._rows, is_fast=is_fast))
        # A member could turn the score either way, so no constrained column may enter it.
        places = [place for place in self._places if place not in self._constraints]
        has_one_response = self._rows.responses.shape[1] == 1
        if has_one_response and 1 < len(places) <= additive.MAX_COLUMNS:
            preprocessor = self._with_indicators(places, "piecewise")
            encoders.append(additive.fit_additive_score(self._rows, preprocessor, is_fast=is_fast))
        return self._encode_all(encoders)

    @cached_property
    def _corpora(self) -> list[Corpus]:
        schema = self._job.schema
        return [read_corpus(schema, self._rows, place) for place in texts_in(schema)]

    @cached_property
    def _rows(self) -> EncodingRows:
        return EncodingRows.of(self._job, self._fold.fitted)

    def _encode_all(self, encoders: Iterable[FittedEncoder]) -> _Encoded:
        return {fitted.encoder: self._encode(fitted) for fitted in encoders}

    def _encode(self, fitted: FittedEncoder) -> Floats:
        """Return an encoder's outputs for every row of the job. Rows outside the fold get 0."""
        outputs = np.zeros((len(self._job.values), fitted.cross_fitted.shape[1]))
        outputs[fitted.rows] = fitted.cross_fitted
        fold_rows = np.append(self._fold.fitted, self._fold.held_out)
        unseen_rows = np.setdiff1d(fold_rows, fitted.rows, assume_unique=True)
        for rows in _in_chunks(unseen_rows):
            outputs[rows] = fitted.encoder.encode(self._job.values[rows], {})
        return outputs


def texts_in(schema: Schema) -> list[int]:
    """Return the places of the columns whose words are encoded."""
    return [place for place, column in enumerate(schema.columns) if has_words(column)]


def open_ended_in(schema: Schema) -> list[int]:
    """Return the places of the columns of categories that get a target mean."""
    return [
        place
        for place, column in enumerate(schema.columns)
        if isinstance(column, CategoricalColumn) and column.open_ended
    ]


def suits_basic_encoding(column: Column) -> bool:
    """Return whether a column needs no encoder, as text and very many categories do."""
    return not (isinstance(column, TextColumn) or column.has_many_categories)


def _cache_for(encoded: _Encoded, rows: Integers) -> Cache:
    return {encoder: outputs[rows] for encoder, outputs in encoded.items()}


def _in_chunks(rows: Integers) -> Iterator[Integers]:
    for start in range(0, len(rows), _CHUNK_ROWS):
        yield rows[start : start + _CHUNK_ROWS]
