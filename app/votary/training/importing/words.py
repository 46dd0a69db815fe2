"""Finding out which words a model knows, and whether a file's `NA` or `None` is one of them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from votary.errors import InputError, Remedy, quoted
from votary.support.arrays import Floats, Integers
from votary.training.importing.cells import PANDAS_GAPS, TEXT_DTYPE, TableCells
from votary.training.importing.inputs import ColumnFacts
from votary.training.importing.reading import GAPS, Reading
from votary.training.importing.settled import Settled, are_same

_NEW_WORDS = ("qzx", "Jvkqw7", "zzqxjv wqk", "XQ")  # No model knows these.


def doubtful_words(facts: ColumnFacts, table: TableCells) -> frozenset[str]:
    """Return a column's words that pandas takes for gaps, and that the model may not."""
    if facts.name is None or table.is_typed or not facts.is_opaque:
        return frozenset()
    written = PANDAS_GAPS & set(table.texts(facts.name))
    return written - {*facts.known, *facts.later_known}


def is_word(word: str, settled: Settled, index: int, table: TableCells, rows: Integers) -> bool:
    """Return whether a model takes a cell as a word and not as a gap, or refuse the model.

    A model knows a word if it answers all new words alike, and that word otherwise.
    """
    facts = settled.inputs.columns[index]
    name = str(facts.name)

    def answers_to(reading: Reading) -> Floats | None:
        return settled.with_reading(index, reading).answers_or_none(rows)

    def filled_with(cell: object) -> Reading:
        return Reading("words", pd.Series([cell] * len(table.table), dtype=TEXT_DTYPE))

    as_word = answers_to(filled_with(word))
    if as_word is None:
        return False
    gaps = dict.fromkeys((settled.readings[index].gap, *GAPS))
    by_gap = (answers_to(filled_with(np.nan).with_gap(gap)) for gap in gaps)
    as_gap = next((answers for answers in by_gap if answers is not None), None)
    if as_gap is None:
        return True
    if are_same(as_gap, as_word):
        return False

    as_new = _answers_to_new_words(settled.with_reading(index, filled_with(word)), index, rows)
    if _are_alike(as_new):
        if not are_same(as_new[0], as_word):
            return True
        # Beside blanks, the word may be a category that the model happens not to use.
        if facts.known or facts.later_known or not table.texts(name).hasnans:
            return False
    if table.is_forced(name, "categorical", "text"):
        return True
    raise InputError(
        f"Member {settled.inputs.model.name!r} answers differently with {quoted(word)} in "
        f"{quoted(name)} as a word or as a gap, and the table does not show which is right. "
        "If it is a gap, leave those cells blank.",
        remedy=Remedy("categorical", (name,), "If it is a word, give {}."),
    )


def knows_words(settled: Settled, index: int, rows: Integers, answers: Floats) -> bool:
    """Return whether a model answers all new words alike, and a column's own words otherwise."""
    as_new = _answers_to_new_words(settled, index, rows)
    return _are_alike(as_new) and not are_same(as_new[0], answers)


def _answers_to_new_words(settled: Settled, index: int, rows: Integers) -> list[Floats | None]:
    reading = settled.readings[index]
    is_gap = reading.cells.isna() | reading.cells.eq("")
    trials = [replace(reading, cells=reading.cells.where(is_gap, word)) for word in _NEW_WORDS]
    return [settled.with_reading(index, trial).answers_or_none(rows) for trial in trials]


def _are_alike(trials: list[Floats | None]) -> bool:
    """Return whether some trials all gave the same answers, or all failed."""
    first, *others = trials
    return all(other is None if first is None else are_same(other, first) for other in others)
