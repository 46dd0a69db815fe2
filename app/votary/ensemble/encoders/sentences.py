"""Texts as a pretrained text model sees them."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from votary.ensemble.encoders.base import Cache, Encoder
from votary.ensemble.text_model import Embedding, Recipe, TextModel
from votary.schema import Values
from votary.schema.values import HashedText, Text
from votary.support.arrays import Floats, require, require_shape


class EmbeddedText(str):
    """A text that has its embeddings with it, so that they last just as long as its rows do."""

    _embeddings: dict[Recipe, Embedding]

    def __new__(cls, text: str) -> Self:
        self = super().__new__(cls, text)
        self._embeddings = {}
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)  # No other process is sent the embeddings.

    def embedding(self, model: TextModel) -> Embedding:
        """Return the text's embedding, which each model makes only once."""
        if model.recipe not in self._embeddings:
            self._embeddings[model.recipe] = model.embed(self)
        return self._embeddings[model.recipe]


@dataclass(frozen=True, eq=False)
class SentenceView(Encoder):
    """An encoder that gives as much of a column's embeddings as one linear member can see.

    Such a member looks along only one direction for each of its outputs. A text's *coordinates*
    along those directions therefore settle the member's answer, and a stored sample keeps them in
    place of an embedding, from which the text could be rebuilt.
    """

    column: int
    model: TextModel
    centre: Floats  # (width,) The mean embedding, which is also what a gap gets.
    spread: float
    directions: Floats  # (directions, width) Orthonormal, and the weightiest first.
    of_categories: Floats  # (categories, directions) The coordinates of any categories' names.

    @cached_property
    def key(self) -> str:
        """The name under which a hashed text keeps its coordinates for this encoder."""
        return hashlib.sha256(self.centre.tobytes() + self.directions.tobytes()).hexdigest()[:16]

    def encode(self, values: Values, cache: Cache) -> Floats:
        cells, places = np.unique(values.numbers[:, self.column], return_inverse=True)
        coordinates = np.zeros((len(cells), len(self.directions)))
        for index, cell in enumerate(cells.tolist()):
            if cell < 0:  # A text's fingerprint.
                known = self.coordinates(values.texts, cell)
                coordinates[index, : len(known)] = known
            elif cell >= 0:  # A category's index.
                coordinates[index] = self.of_categories[int(cell)]
        return (coordinates @ self.directions)[places]

    def coordinates(self, texts: dict[float, Text], fingerprint: float) -> Floats:
        """Return a text's coordinates. A hashed text may have only the first of them."""
        text = texts[fingerprint]
        if isinstance(text, HashedText):
            return text.coordinates[self.key]
        if not isinstance(text, EmbeddedText):
            text = EmbeddedText(text)
            texts[fingerprint] = text  # All slices and mixtures of the rows share `texts`.
        return self.directions @ (text.embedding(self.model) - self.centre) / self.spread

    def labels(self, names: Sequence[str]) -> list[str]:
        return embedding_labels(names[self.column], len(self.centre))

    def check(self, columns: int) -> None:
        require(0 <= self.column < columns, "there is no such column of text")
        require_shape(self.centre, len(self.model.probe))
        require_shape(self.directions, len(self.directions), len(self.centre))
        require_shape(self.of_categories, len(self.of_categories), len(self.directions))


def embedding_labels(column_name: str, width: int) -> list[str]:
    """Return a name for each number of a column's embeddings."""
    return [f"meaning {index + 1} of {column_name}" for index in range(width)]
