"""One column of a table, in one of the ways in which a model may have been given it."""

from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

Kind: TypeAlias = Literal["numeric", "boolean", "words", "date"]
Gap: TypeAlias = Literal["nan", "none", "blank"]
# "stated" is the type that the source gives, and "plain" is what pandas makes of a file.
Standing: TypeAlias = Literal["stated", "plain", "guess"]

GAPS: tuple[Gap, ...] = ("nan", "none", "blank")
_GAP_CELLS: dict[Gap, Any] = {"nan": np.nan, "none": None, "blank": ""}


@dataclass(frozen=True, eq=False)
class Reading:
    """One column of the table, as a model may have been given it."""

    kind: Kind
    cells: Any  # A pandas Series, which was made without the schema that it will check.
    gap: Gap = "nan"
    zone: str | None = None
    layout: str | None = None  # Set for dates that are text.
    is_open: bool = False  # For a pandas `category`: whether the model can be given new ones.
    standing: Standing = "guess"
    known: tuple[Any, ...] = ()  # Categories of the model's that the cells may lack.
    offset: int | None = None  # For times whose zone is not known, their one offset in minutes.
    heeds_zeros: bool = False  # For numbers: whether the model would tell the text 007 from 7.

    @property
    def is_category(self) -> bool:
        """Whether the cells are a pandas `category`."""
        return bool(self.cells.dtype == "category")

    @property
    def is_text(self) -> bool:
        """Whether the cells are strings or other objects, among which a gap has several forms."""
        return self.cells.dtype.kind == "O" and not self.is_category and self.kind != "boolean"

    @property
    def wording(self) -> str:
        """The reading's type, in words for a message."""
        return "text" if self.is_text else str(self.cells.dtype)

    def with_gap(self, gap: Gap) -> "Reading":
        """Return the reading with another cell for a gap."""
        if gap == self.gap or not self.is_text:
            return self
        cells = self.cells.astype(object).to_numpy(copy=True)
        is_blank = self.cells.eq("").fillna(False) if self.gap == "blank" else False
        cells[(self.cells.isna() | is_blank).to_numpy(bool)] = _GAP_CELLS[gap]
        dtype = object if gap == "none" else self.cells.dtype
        return replace(self, cells=pd.Series(cells, dtype=dtype), gap=gap)

    def as_category(self, categories: list[Any], *, is_ordered: bool = False) -> "Reading":
        """Return the reading as a pandas `category`, in which any other cell is a gap."""
        index = pd.Index(categories)
        codes = index.get_indexer(self.cells.astype(object))
        cells = pd.Series(pd.Categorical.from_codes(codes, index, is_ordered))
        return Reading(self.kind, cells)
