"""The embeddings of a job's texts, as the features of a linear member.

They owe nothing to the target, so all folds share them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from votary.ensemble.encoders.base import Cache, Encoder
from votary.ensemble.encoders.sentences import SentenceView, embedding_labels
from votary.ensemble.graph import MemberPipeline
from votary.ensemble.members.network import Network
from votary.ensemble.preprocessing import FEATURE, Preprocessor
from votary.ensemble.text_model import Embedding, TextModel
from votary.schema import Values
from votary.support.arrays import Floats

_LEAST_SHARE = 1e-9  # A direction with a smaller share of the largest's weight is only rounding.


@dataclass(frozen=True, eq=False)
class Embeddings(Encoder):
    """An encoder that looks up the embeddings of one column's cells. It is never stored.

    They are centred and scaled together, so that a penalty means the same for any text model.
    """

    column: int
    model: TextModel
    cells: Floats  # (cells,) Sorted: the fingerprints of texts, and then any categories' indices.
    table: Embedding  # (cells + 1, width) The last row is a gap's.
    centre: Floats
    spread: float

    @classmethod
    def of(cls, column: int, model: TextModel, by_cell: dict[float, Embedding]) -> "Embeddings":
        """Make the encoder from the embedding of every cell that it will meet."""
        cells = sorted(by_cell)
        table = np.stack([*(by_cell[cell] for cell in cells), model.probe])
        centre = table[:-1].mean(axis=0, dtype=np.float64)
        table -= centre
        table[-1] = 0
        spread = float(np.sqrt(np.square(table).sum(dtype=np.float64) / len(cells))) or 1.0
        table /= spread
        return cls(column, model, np.array(cells), table, centre, spread)

    def __getstate__(self) -> dict[str, Any]:
        """Spare a worker the model and the table, since it is sent the encoder's outputs."""
        return {}

    @property
    def width(self) -> int:
        return len(self.centre)

    def encode(self, values: Values, cache: Cache) -> Floats:
        places = self.cells.searchsorted(values.numbers[:, self.column])  # NaN sorts last.
        return self.table[places].astype(np.float64)

    def labels(self, names: Sequence[str]) -> list[str]:
        return embedding_labels(names[self.column], self.width)

    def check(self, columns: int) -> None:
        raise ValueError("it holds the embeddings of training texts")

    def seen_through(self, slopes: Floats) -> SentenceView:
        """Return the encoder to store for a member with these (width, outputs) slopes."""
        _, weights, directions = np.linalg.svd(slopes.T, full_matrices=False)
        directions = np.ascontiguousarray(directions[weights > _LEAST_SHARE * weights[0]])
        of_categories = self.table[:-1][self.cells >= 0] @ directions.T
        return SentenceView(
            self.column, self.model, self.centre, self.spread, directions, of_categories
        )


@dataclass(frozen=True, eq=False)
class JobEmbeddings:
    """An encoder for each of a job's columns of text."""

    encoders: tuple[Embeddings, ...]
    values: Values

    @property
    def width(self) -> int:
        return sum(encoder.width for encoder in self.encoders)

    @cached_property
    def encoded(self) -> dict[Encoder, Floats]:
        """Each encoder's outputs, for every row of the job."""
        return {encoder: encoder.encode(self.values, {}) for encoder in self.encoders}

    def after(self, plain: Preprocessor) -> Preprocessor:
        """Return a preprocessor that gives the columns' features, and then the embeddings."""
        added = np.zeros(self.width, FEATURE)
        added["column"] = self.values.numbers.shape[1] + np.arange(self.width)
        added["spread"] = 1
        return Preprocessor(np.concatenate([plain.features, added]), plain.knots, self.encoders)


def with_sentence_views(pipeline: MemberPipeline) -> MemberPipeline:
    """Give a member that was fitted on embeddings the encoders that can read new texts."""
    encoders = [encoder for encoder in pipeline.encoders if isinstance(encoder, Embeddings)]
    if not encoders:
        return pipeline
    assert isinstance(pipeline.preprocessor, Preprocessor)
    assert isinstance(pipeline.member, Network)
    [slopes] = pipeline.member.weights
    width = sum(encoder.width for encoder in encoders)
    by_column = np.split(slopes[-width:], len(encoders))
    views = tuple(map(Embeddings.seen_through, encoders, by_column))
    return replace(pipeline, preprocessor=replace(pipeline.preprocessor, encoders=views))
