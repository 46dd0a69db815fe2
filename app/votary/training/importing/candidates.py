"""The ways in which a model may have been given each of its columns, the likeliest first.

A model's own record of a column leaves one reading. Otherwise there is the column as pandas holds
it, and then the others that a file cannot tell from that one.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from votary.ensemble.contracts import WHOLE_ENDINGS, times_of, with_ending
from votary.errors import InputError, listed, quoted
from votary.schema import DateColumn
from votary.schema.columns.numeric import EXACT_INTEGERS
from votary.schema.spelling import Vocabulary, are_codes, is_number_gap
from votary.training.importing.cells import PANDAS_GAPS, TEXT_DTYPE, TableCells, cell_text
from votary.training.importing.inputs import ColumnFacts
from votary.training.importing.reading import Gap, Reading, Standing
from votary.training.importing.times import ODD_ZONE, find_layout, find_zone, zone_name

_FEW_NUMBERS = 50  # With more, numbers that have fractions are not codes.
# A request can spell a category of these types in just one way.
_PLAIN_TYPES = (str, int, float, np.integer, np.floating, np.bool_, date, pd.Interval)


def readings_of(member: str, facts: ColumnFacts, table: TableCells) -> list[Reading]:
    """Return the readings of one column that are worth a trial."""
    assert facts.name is not None
    column = _Column(member, facts, facts.name, table)
    # An encoder of numbers takes 7 and 7.0 alike, but other code that has the column may not.
    knows_words = not all(_fits_a_float(category) for category in facts.known)
    if facts.known and (facts.is_coded or knows_words or not facts.is_opaque):
        return [column.as_known()]
    if facts.is_number and not facts.is_opaque and not table.holds_words(facts.name):
        return [column.as_number()]
    readings = [column.with_known_gap(reading) for reading in column.possible()]
    return _allowed(readings, facts, table) or readings


def is_whole(cells: Any) -> bool:
    """Return whether a column of numbers has only whole ones, gaps aside."""
    return bool((cells.dropna() % 1 == 0).all())


def may_be_codes(cells: Any) -> bool:
    """Return whether a column of numbers could have been text to a model."""
    return is_whole(cells) or cells.nunique() <= _FEW_NUMBERS


def _allowed(readings: list[Reading], facts: ColumnFacts, table: TableCells) -> list[Reading]:
    """Keep the readings that suit the user's options and the type that the model states."""
    assert facts.name is not None
    if table.is_forced(facts.name, "numeric"):
        return [reading for reading in readings if reading.kind == "numeric"]
    if table.is_forced(facts.name, "categorical", "text") or facts.dtype == "object":
        texts = [reading for reading in readings if reading.is_text]
        categories = [reading for reading in readings if reading.is_category]
        if facts.later_coded:
            return categories[:1] or texts
        return [replace(reading, standing="plain") for reading in texts] + categories
    if facts.dtype is None:
        return readings
    kind = {"b": "boolean", "M": "date"}.get(np.dtype(facts.dtype).kind, "numeric")
    typed = [reading for reading in readings if reading.kind == kind and not reading.is_text]
    if kind != "numeric" or not typed:
        return typed
    categories = [reading for reading in typed if reading.is_category]
    plain = [reading for reading in typed if not reading.is_category]
    return [_as_stated_type(reading, facts.dtype) for reading in plain[:1]] + categories


def _as_stated_type(reading: Reading, dtype: str) -> Reading:
    cells = reading.cells.astype(float)
    is_integer = np.dtype(dtype).kind in "iu"
    if is_integer and (cells.hasnans or not is_whole(cells)):
        return Reading("numeric", cells, standing="plain")
    return Reading("numeric", cells.astype(dtype), standing="plain")


@dataclass(frozen=True)
class _Column:
    """One of a model's columns, with the table that holds it."""

    member: str
    facts: ColumnFacts
    name: str
    table: TableCells

    @property
    def held(self) -> Any:
        """The cells as pandas holds them, out of any `category`."""
        cells = self.table.series(self.name)
        return cells.astype(object).infer_objects() if cells.dtype == "category" else cells

    def as_known(self) -> Reading:
        """Read the column as the categories that the model knows."""
        known = [category for category in self.facts.known if category is not None]
        self._require_plain(known)
        if all(isinstance(category, bool) for category in known):
            reading = self._booleans()
        elif all(_fits_a_float(category) for category in known):
            reading = self._known_numbers(known)
        else:
            reading = self.with_known_gap(self._known_words(known))
        if not self.facts.is_coded:
            return reading
        is_ordered = getattr(self.table.series(self.name).dtype, "ordered", False)
        return reading.as_category(known, is_ordered=is_ordered)

    def as_number(self) -> Reading:
        """Read the column for an estimator that takes it as a number."""
        held = self.held
        if pd.api.types.infer_dtype(held) == "boolean":
            return self._booleans()
        if held.dtype.kind in "Mm":
            return self._as_held()
        is_narrow = self.facts.is_narrow or "float32" in (str(held.dtype), self.facts.dtype)
        return Reading("numeric", self._numbers().astype("float32" if is_narrow else "float64"))

    def possible(self) -> Iterator[Reading]:
        """Yield the readings of a column that goes through a user's own code, or to CatBoost."""
        first = self._as_held()
        coded = self.facts.later_coded
        if coded and not first.is_category:
            as_coded = replace(self, facts=ColumnFacts(self.name, known=coded, is_coded=True))
            reading = as_coded.as_known()
            if reading.cells.count() > first.cells.count() / 2:  # The user's code passes it on.
                yield replace(reading, is_open=True)
                first = replace(first, standing="guess")
        yield first
        if first.is_category:
            return
        if first.kind == "numeric" and first.cells.dtype.kind != "m":
            yield from self._other_numbers(first)
        elif first.is_text:
            yield from self._other_than_text(first)
        elif first.kind != "date" and not self.table.is_typed:
            yield self._words()

    def with_known_gap(self, reading: Reading) -> Reading:
        """Give a gap the form that the model's encoders know, or that the user's frame has."""
        known = [*self.facts.known, *self.facts.later_known]
        if None in known:
            return reading.with_gap("none")
        takes_text_only = self.facts.dtype == "object" and not reading.cells.hasnans
        if not self.facts.knows_nan and ("" in known or takes_text_only):
            return reading.with_gap("blank")
        return reading

    def _as_held(self) -> Reading:
        cells = self.table.series(self.name)
        held = self.held
        inferred = pd.api.types.infer_dtype(held)
        stated: Standing = "stated" if self.table.states_type(self.name) else "plain"
        if inferred == "boolean":
            return Reading("boolean", cells, standing=stated)
        if cells.dtype.kind == "M":
            zone = zone_name(getattr(cells.dtype, "tz", None))
            return Reading("date", cells, zone=zone, standing=stated)
        if cells.dtype.kind == "m":
            return Reading("numeric", cells, standing=stated)
        if inferred == "date" and cells.dtype != "category":
            return Reading("date", pd.to_datetime(cells))
        if inferred in ("integer", "floating", "mixed-integer-float"):
            is_long = inferred == "integer" and held.dropna().abs().max() >= EXACT_INTEGERS
            standing: Standing = stated if self._is_spelled_as_read(held) else "guess"
            if cells.dtype == object and not is_long:
                cells = cells.astype(float)
            if self.facts.is_narrow and cells.dtype == "float64":
                cells = cells.astype("float32")
            return Reading("words" if is_long else "numeric", cells, standing=standing)

        self._require_plain(held.dropna().unique().tolist())
        if cells.dtype == "category":
            return Reading("words", cells, standing=stated)
        if not self.table.is_typed:
            is_numbers = self.table.typer.holds_numbers(self.name)
            return replace(self._words(), standing="guess" if is_numbers else "plain")
        has_blanks = not cells.hasnans and bool(cells.eq("").any())
        has_none = cells.dtype == object and any(cell is None for cell in cells)
        gap: Gap = "none" if has_none else "nan"
        return Reading("words", cells, "blank" if has_blanks else gap, standing=stated)

    def _is_spelled_as_read(self, numbers: Any) -> bool:
        """Return False if pandas respells a file's codes, as 7.0 for 7, or 7 for 007."""
        if self.table.is_typed:
            return self.table.states_type(self.name)
        if not is_whole(numbers):
            return True
        filled = numbers.dropna()
        return bool(filled.map(str).tolist() == self.table.texts(self.name)[filled.index].tolist())

    def _other_numbers(self, first: Reading) -> Iterator[Reading]:
        cells = first.cells
        whole = is_whole(cells) and cells.abs().max() < EXACT_INTEGERS
        if whole and cells.dtype.kind == "f":
            yield Reading("numeric", cells.astype("Int64" if cells.hasnans else "int64"))
        elif whole:
            yield Reading("numeric", cells.astype("float64"))
        takes_text = self.facts.dtype == "object" or self.table.is_forced(self.name, "categorical")
        if (takes_text or not self.table.is_typed) and may_be_codes(cells):
            yield from _in_each_spelling(self._words())
        if whole and self._is_called_categorical():
            yield from _in_both_orders(Reading("numeric", cells.astype("Int64")))

    def _other_than_text(self, text: Reading) -> Iterator[Reading]:
        typer = self.table.typer
        known = [cell for cell in self.facts.later_known if isinstance(cell, date | pd.Interval)]
        if known and text.cells.isin([str(category) for category in known]).any():
            self._require_plain(known)
            yield self._known_words(list(dict.fromkeys(known)))
        if typer.holds_numbers(self.name) and text.standing != "stated":
            yield Reading("numeric", self._numbers())
        elif typer.holds_dates(self.name):
            yield from self._dates(text)
        given = self.table.given_categories(self.name)
        if given is not None:
            yield replace(text.as_category(given), standing="stated")
        elif pd.api.types.infer_dtype(text.cells) == "string":
            yield from _in_both_orders(text)

    def _is_called_categorical(self) -> bool:
        is_declared = self.table.table.declared.get(self.name) == "categorical"
        return is_declared or self.table.is_forced(self.name, "categorical")

    def _dates(self, text: Reading) -> Iterator[Reading]:
        """Yield written dates as text in a known layout, and then as times in each usual unit."""
        try:
            typed = self.table.typer.dates(self.name)
        except InputError:  # The order of day and month is not known, so the cells stay text.
            return
        column = typed.column
        if not isinstance(column, DateColumn) or column.time_only or column.zoned is None:
            return
        texts = self.table.texts(self.name).where(~np.isnan(typed.values), None)
        zone = None
        offset = None
        times = times_of(typed.values, None, "datetime64[us]")
        if column.zoned:  # Such text goes as it was sent, since rewriting it would move its clock.
            zone, offset = find_zone(texts, times)
        else:
            layout = find_layout(texts, times, day_first=bool(column.day_first))
            if layout is not None and texts.count() == text.cells.replace("", None).count():
                yield replace(text, kind="date", layout=layout)
        # If no zone fits, a model whose answers turn on the zone will disagree between these two.
        zones = ["UTC", ODD_ZONE] if column.zoned and zone is None else [zone]
        for name in zones:
            for dtype in ("datetime64[us]", "datetime64[ns]"):
                yield Reading("date", times_of(typed.values, name, dtype), zone=name, offset=offset)

    def _numbers(self) -> Any:
        held = self.held
        if held.dtype.kind in "biuf":
            return held.astype("float64")
        try:
            return pd.Series(self.table.typer.numbers(self.name).values)
        except InputError as error:
            statement = f"Member {self.member!r} takes numbers in {quoted(self.name)}."
            cause = error.cause
            raise InputError(f"{statement} {cause.place}{cause.statement}") from None

    def _known_numbers(self, known: list[Any]) -> Reading:
        """Read numeric categories, in float32 if the model's own were rounded to that."""
        if pd.api.types.infer_dtype(self.held) == "boolean":
            return self._booleans()
        narrow = np.array(known, np.float32)
        was_narrow = narrow.tolist() == known and [float(str(cell)) for cell in narrow] != known
        is_narrow = was_narrow or self.held.dtype == "float32"
        return Reading("numeric", self._numbers().astype("float32" if is_narrow else "float64"))

    def _booleans(self) -> Reading:
        by_word = {"true": True, "1": True, "1.0": True, "false": False, "0": False, "0.0": False}
        texts = self.table.texts(self.name)
        for text in texts.dropna().unique():
            is_gap = text in PANDAS_GAPS or is_number_gap(text)
            if not is_gap and text.strip().lower() not in by_word:
                raise InputError(
                    f"Member {self.member!r} takes booleans in {quoted(self.name)}, but the table "
                    f"has {quoted(text)}. Write them as true and false, or as 1 and 0."
                )
        cells = [by_word.get(str(text).strip().lower(), np.nan) for text in texts]
        return Reading("boolean", pd.Series(cells))

    def _words(self) -> Reading:
        """Read a file's cells as text, where pandas' words for a gap are gaps unless known."""
        given = self.table.given_categories(self.name) or ()
        known = {*self.facts.known, *self.facts.later_known, *self.facts.words, *given}
        gap_words = PANDAS_GAPS - known
        texts = self.table.texts(self.name)
        is_gap = texts.isna() | texts.isin(gap_words)
        return Reading("words", texts.mask(is_gap, np.nan).astype(TEXT_DTYPE))

    def _known_words(self, known: list[Any]) -> Reading:
        cells = self.held if self.table.is_typed else self._words().cells
        vocabulary = Vocabulary([cell_text(category) for category in known])
        holds_codes = are_codes(known)
        own = {}
        for cell in cells.dropna().unique().tolist():
            written = str(cell) if isinstance(cell, pd.Interval) else cell
            index = vocabulary.find_verbatim(written, codes=holds_codes)
            own[cell] = _new_category(cell, known) if index is None else known[index]
        self._require_some_known(own, known, vocabulary)
        spelled = pd.Series([own.get(cell, np.nan) for cell in cells.astype(object)], dtype=object)
        if all(isinstance(category, str) for category in known):
            return Reading("words", spelled.astype(TEXT_DTYPE))
        is_integers = pd.api.types.infer_dtype(spelled, skipna=False) == "integer"
        return Reading(
            "words", spelled.infer_objects() if is_integers else spelled, known=tuple(known)
        )

    def _require_some_known(
        self, own: dict[Any, Any], known: list[Any], vocabulary: Vocabulary
    ) -> None:
        if set(own.values()) & set(known):
            return
        is_misspelled = any(vocabulary.find(cell_text(cell)) is not None for cell in own)
        if is_misspelled or not isinstance(known[0], str):
            raise InputError(
                f"Member {self.member!r} knows {listed(known, most=5)} in {quoted(self.name)}, "
                f"but the table has {listed(own, most=5)}. Spell them as the model does."
            )

    def _require_plain(self, cells: list[Any]) -> None:
        for cell in cells:
            if isinstance(cell, datetime) or not isinstance(cell, _PLAIN_TYPES):
                raise InputError(
                    f"Member {self.member!r} takes categories of the type {type(cell).__name__} "
                    f"in {quoted(self.name)}, which a request cannot send. Fit it on their text."
                )


def _in_both_orders(reading: Reading) -> Iterator[Reading]:
    """Yield a column as a `category` twice. A model that goes by the codes tells them apart."""
    categories = sorted(reading.cells.dropna().unique().tolist())
    for order in (categories, categories[::-1]):
        yield replace(reading.as_category(order), is_open=True)


def _in_each_spelling(text: Reading) -> Iterator[Reading]:
    """Yield codes as they are written, and then as 7 and as 7.0, which files put for each other."""
    yield text
    if text.cells.str.contains(r"^0[0-9]|\.0*[1-9]", na=False).any():  # Nothing respelled these.
        return
    for ending in WHOLE_ENDINGS:
        cells = text.cells.map(partial(with_ending, ending=ending), na_action="ignore")
        if not cells.equals(text.cells) and cells.nunique() == text.cells.nunique():
            yield replace(text, cells=cells)


def _new_category(cell: Any, known: list[Any]) -> Any:
    text = cell_text(cell)
    is_integer = type(known[0]) is int and re.fullmatch(r"-?\d+", text)
    return int(text) if is_integer else text


def _fits_a_float(category: object) -> bool:
    """Return whether a category can be read as a number without running into its neighbours."""
    if isinstance(category, bool) or not isinstance(category, int | float):
        return False
    return isinstance(category, float) or abs(category) < EXACT_INTEGERS
