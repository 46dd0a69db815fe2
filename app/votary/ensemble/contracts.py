"""How an imported model takes each of its columns. This is settled at import, and stored."""

import math
import re
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from votary.schema import Values
from votary.schema.values import readable
from votary.support.arrays import Booleans, Floats, require

WHOLE_ENDINGS = ("", ".0")
_MILLISECONDS_PER_DAY = 86_400_000
_WHOLE_NUMBER = re.compile(r"(0|-?[1-9][0-9]*)(?:\.0+)?")


@dataclass(frozen=True, eq=False)
class ColumnContract:
    """One of a model's columns, and how to make it of Votary's values, the same in any batch."""

    name: str
    place: int = -1  # The place in the schema, or -1 for a column that the model drops.
    source: Literal["numbers", "labels", "days"] = "numbers"  # What the schema's values stand for.
    dtype: str = "float64"  # As pandas names it, without any zone or categories.
    cells: list[Any] = field(default_factory=list)  # The schema's categories, in the model's types.
    gap: Literal["nan", "none", "blank"] = "nan"  # What stands for a missing label or written date.
    categories: list[Any] | None = None  # Those of a pandas `category`, in the order of its codes.
    is_ordered: bool = False
    is_open: bool = False  # Whether a new category is added to those, rather than made a gap.
    zone: str | None = None
    layout: str | None = None  # The `strftime` format, if the model takes its dates as text.
    ending: str | None = None  # For text that is all whole numbers, the "" or ".0" after each.

    @property
    def is_dropped(self) -> bool:
        """Whether the model only wants the column to be there, and never reads it."""
        return self.place < 0

    @property
    def gap_cell(self) -> Any:
        """The cell that the model is given for a missing label."""
        return {"nan": math.nan, "none": None, "blank": ""}[self.gap]

    def misfits(self, values: Values) -> Booleans | None:
        """Mark the cells that the type cannot hold, such as a gap among integers, if it has any."""
        dtype = self.dtype.lower()
        if self.categories is not None or not dtype.startswith(("int", "uint", "bool")):
            return None
        numbers = values.numbers[:, self.place]
        if self.source == "labels":
            fits = numbers >= 0
        else:
            limits = np.iinfo(dtype.removesuffix("[pyarrow]"))
            fits = (numbers % 1 == 0) & (numbers >= limits.min) & (numbers < float(limits.max + 1))
        takes_gaps = self.dtype != dtype or dtype.endswith(("boolean", "[pyarrow]"))
        if takes_gaps:
            fits |= np.isnan(numbers)
        return None if fits.all() else ~fits

    def array(self, values: Values) -> Any:
        """Return the column as a NumPy array."""
        return self.series(values).to_numpy()

    def series(self, values: Values) -> Any:
        """Return the column as a pandas Series. Misfits become floats or objects, as in pandas."""
        import pandas as pd  # Imported late, as most servers never need pandas.

        if self.is_dropped:
            return pd.Series(np.full(len(values), np.nan))
        numbers = values.numbers[:, self.place]
        if self.source == "days":
            return self._times(numbers)
        if self.dtype.startswith("timedelta"):
            return pd.Series(pd.to_timedelta(numbers, "s")).dt.round("us").astype(self.dtype)
        cells = numbers if self.source == "numbers" else self._labels(numbers, values)
        if self.categories is not None:
            return self._categorical(cells, self.categories)
        is_plain = self.misfits(values) is None
        return pd.Series(cells, dtype=self.dtype if is_plain else cells.dtype)

    def check(self) -> None:
        """Raise ValueError unless the stored fields are of known kinds."""
        require(self.source in ("numbers", "labels", "days"), "an unknown source")
        require(self.gap in ("nan", "none", "blank"), "an unknown gap")

    def _labels(self, numbers: Floats, values: Values) -> Any:
        """Return the gap, the text or the category that each number stands for."""
        has_integers = bool(self.cells) and type(self.cells[0]) is int
        labels = []
        for number in numbers.tolist():
            if math.isnan(number):
                labels.append(self.gap_cell)
            elif number >= 0:
                labels.append(self.cells[int(number)])
            else:  # A negative number is the fingerprint of a text.
                text = readable(values.texts[number])
                if self.ending is not None:
                    text = with_ending(text, self.ending)
                is_integer = has_integers and text.removeprefix("-").isdecimal()
                labels.append(int(text) if is_integer else text)
        return np.array(labels, object)

    def _categorical(self, cells: Any, known: list[Any]) -> Any:
        import pandas as pd

        categories = pd.Index(known)
        if self.is_open:
            others = pd.Index(cells[categories.get_indexer(cells) < 0]).dropna().unique()
            if categories.dtype.kind == "i" and others.dtype.kind == "f":
                others = others[others % 1 == 0].astype(categories.dtype)
            categories = pd.Index([*known, *others])
        codes = categories.get_indexer(cells)
        if "" in known:  # The model was fitted with blanks for its gaps.
            codes[pd.isna(cells)] = known.index("")
        return pd.Series(pd.Categorical.from_codes(codes, categories, self.is_ordered))

    def _times(self, days: Floats) -> Any:
        import pandas as pd

        times = times_of(days, self.zone, "datetime64[us]" if self.layout else self.dtype)
        if self.layout is None:
            return times
        texts = times.dt.strftime(self.layout).to_numpy(object)
        return pd.Series(np.where(np.isnan(days), self.gap_cell, texts), dtype=self.dtype)


def with_ending(text: str, ending: str) -> str:
    """Write a whole number as 7 or as 7.0, and leave any other text as it is."""
    number = _WHOLE_NUMBER.fullmatch(text)
    return number[1] + ending if number else text


def times_of(days: Floats, zone: str | None, dtype: str) -> Any:
    """Return days since 1970 in UTC as a pandas Series of times in a zone."""
    import pandas as pd

    since_epoch = (days * _MILLISECONDS_PER_DAY).round().astype("timedelta64[ms]")
    times = pd.Series(since_epoch + np.datetime64(0, "ms")).astype(dtype)
    if zone is None:
        return times
    return times.dt.tz_localize("UTC").dt.tz_convert(zone)
