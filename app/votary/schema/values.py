"""Rows as every layer above this one sees them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from votary.support.arrays import Booleans, Floats, Integers


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class HashedText:
    """What a stored sample keeps of a text: enough to score it and to compare vocabularies."""

    terms: Integers  # The distinct hashes of its terms, sorted.
    counts: NDArray[np.int32]  # How often the text has each term.
    opens: Booleans  # Whether each term is one of the text's opening.
    length: int  # In characters.
    stand_in: str  # Its common words, for a member that runs as it is. Otherwise this is empty.
    # As much of its embedding as a text model's member sees, by the key of each `SentenceView`.
    coordinates: dict[str, Floats] = field(default_factory=dict)

    def __len__(self) -> int:
        return self.length


Text: TypeAlias = str | HashedText


def readable(text: Text) -> str:
    """Return a text for a member that needs words, and cannot use hashes."""
    return text if isinstance(text, str) else text.stand_in


@dataclass(slots=True, eq=False)
class Values:
    """A number for each cell: itself, a category's index, a date in days, or a text's fingerprint.

    NaN is a gap. Texts lie beside the matrix, so rows are sliced and mixed as plain numbers.
    """

    numbers: Floats  # (rows, columns), C-ordered and writable.
    texts: dict[float, Text] = field(default_factory=dict)  # By fingerprint; may hold spare ones.

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: slice | NDArray[Any]) -> "Values":
        return Values(np.ascontiguousarray(self.numbers[rows]), self.texts)

    def fingerprints(self, places: Sequence[int]) -> list[float]:
        """List the distinct texts in some columns of texts or categories, by their fingerprints."""
        cells = self.numbers[:, places]
        return list(np.unique(cells[cells < 0]).tolist())

    def trimmed(self) -> "Values":
        """Return the same rows without the texts of other rows."""
        if not self.texts:
            return Values(self.numbers, {})
        used = set(self.numbers.ravel().tolist()) & self.texts.keys()
        texts = {fingerprint: self.texts[fingerprint] for fingerprint in sorted(used)}
        return Values(self.numbers, texts)

    @staticmethod
    def concatenate(parts: Sequence["Values"]) -> "Values":
        """Return the rows of all the parts, in order."""
        texts: dict[float, Text] = {}
        for part in parts:
            if part.texts:
                texts.update(part.texts)
        return Values(np.concatenate([part.numbers for part in parts]), texts)
