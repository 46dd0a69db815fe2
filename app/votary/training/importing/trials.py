"""Settling how a model takes its columns, by asking the model about each possible reading."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from votary.ensemble.frames import Form, in_form
from votary.ensemble.onnx_model import OnnxModel
from votary.ensemble.own_process import AnswerError, describe_failure
from votary.errors import InputError, Remedy, quoted
from votary.support.arrays import Floats, Integers
from votary.training.importing.candidates import readings_of
from votary.training.importing.cells import TableCells
from votary.training.importing.inputs import Inputs
from votary.training.importing.reading import Gap, Reading

_TRIAL_ROWS = 1000
_LONE_ROWS = 4
_SAME = 1e-5  # As a share of the answers' range.
_FLOAT32_NOISE = 1e-6  # As a share of the largest answer.
_GAPS: tuple[Gap, ...] = ("nan", "none", "blank")

# Habits of preparing a frame, which a model's owner is likely to have applied to every column.
_HABITS: list[Callable[[Reading], bool]] = [
    lambda reading: reading.kind == "date" and reading.layout is None,
    lambda reading: reading.is_category,
    lambda reading: reading.kind == "numeric" and reading.cells.dtype.kind == "f",
    lambda reading: reading.cells.dtype.kind == "i",
    lambda reading: reading.is_text,
]


@dataclass(frozen=True)
class Settled:
    """A model, with one reading of each of its columns and the form in which it takes them."""

    inputs: Inputs
    readings: dict[int, Reading]  # By the model's own columns, less those that it drops.
    form: Form

    def rows(self, rows: Integers) -> Any:
        """Return some of the table's rows as the model takes them."""
        columns = {}
        for index in range(len(self.inputs.columns)):
            cells = pd.Series(np.full(len(rows), np.nan))
            if index in self.readings:
                cells = self.readings[index].cells.iloc[rows].reset_index(drop=True)
            columns[self.inputs.key(index)] = cells
        return in_form(columns, self.form)

    def answers(self, rows: Integers) -> Floats:
        """Return the model's own answers to some of the table's rows."""
        return self.inputs.model.call(self.rows(rows))

    def answers_or_none(self, rows: Integers) -> Floats | None:
        """Return the model's answers, or None if it fails."""
        try:
            return self.answers(rows)
        except Exception:  # The user's code can fail in any way.
            return None

    def with_reading(self, index: int, reading: Reading) -> "Settled":
        """Return the same, but for the reading of one column."""
        return replace(self, readings=self.readings | {index: reading})


def settle(inputs: Inputs, table: TableCells, rows: Integers) -> Settled:
    """Find the one way in which a model takes these rows, or refuse the model."""
    rows = rows[:_TRIAL_ROWS]
    choices = {
        index: readings_of(inputs.model.name, facts, table)
        for index, facts in enumerate(inputs.columns)
        if facts.name is not None
    }
    settled = _first_accepted(inputs, choices, rows)
    answers = settled.answers(rows)
    _check_rows_stand_alone(settled, rows, answers)
    for index, readings in choices.items():
        if len(readings) > 1:
            settled, answers = _choose(settled, index, readings, rows, answers)
    for index in choices:
        settled = _with_accepted_gap(settled, index, rows)
        settled = _loosened(settled, index, rows, answers)
    return settled


def are_same(answers: Floats | None, expected: Floats) -> bool:
    """Return whether two sets of answers differ by no more than rounding."""
    if answers is None or answers.shape != expected.shape:
        return False
    tolerance = _SAME * np.ptp(expected) + _FLOAT32_NOISE * np.abs(expected).max()
    return bool(np.abs(answers - expected).max() <= tolerance)


def _first_accepted(inputs: Inputs, choices: dict[int, list[Reading]], rows: Integers) -> Settled:
    errors = []
    for readings in _combinations(choices):
        for form in _forms(inputs, readings):
            settled = Settled(inputs, readings, form)
            try:
                settled.answers(rows)
            except Exception as error:  # The user's code can fail in any way.
                errors.append(error)
            else:
                return settled
    model = inputs.model
    for failure in errors:
        if isinstance(failure, AnswerError):
            raise InputError(
                f"Member {model.name!r} cannot be served, since {failure}. Give a model of one "
                "value, or of the probabilities of one target's classes."
            )
    statement = (
        f"Member {model.name!r} fails on the table's rows with {describe_failure(errors[0])}."
    )
    if model.version_remark:
        raise InputError(statement + model.version_remark) from errors[0]
    remedy = Remedy("categorical", advice="If it takes some numbers as codes, name them with {}.")
    raise InputError(statement, remedy=remedy) from errors[0]


def _combinations(choices: dict[int, list[Reading]]) -> Iterator[dict[int, Reading]]:
    """Yield a reading for every column: the likeliest, then by habits, then one change each."""
    likeliest = {index: readings[0] for index, readings in choices.items()}
    combinations = {}
    for habits in sorted(product((False, True), repeat=len(_HABITS)), key=sum):
        chosen = [habit for habit, is_kept in zip(_HABITS, habits, strict=True) if is_kept]
        combination = {index: _by_habit(readings, chosen) for index, readings in choices.items()}
        combinations[tuple(combination.values())] = combination
    for index, readings in choices.items():
        for reading in readings[1:]:
            combination = likeliest | {index: reading}
            combinations[tuple(combination.values())] = combination

    for combination in combinations.values():
        yield combination
        with_gaps = [index for index, reading in combination.items() if _has_gaps(reading)]
        for gap in _GAPS[1:] if with_gaps else ():
            yield combination | {index: combination[index].with_gap(gap) for index in with_gaps}


def _by_habit(readings: list[Reading], habits: list[Callable[[Reading], bool]]) -> Reading:
    suited = (reading for habit in habits for reading in readings if habit(reading))
    return next(suited, readings[0])


def _has_gaps(reading: Reading) -> bool:
    return reading.is_text and bool(reading.cells.hasnans)


def _forms(inputs: Inputs, readings: dict[int, Reading]) -> list[Form]:
    has_categories = any(reading.is_category for reading in readings.values())
    model = inputs.model
    if model.columns is not None or has_categories or isinstance(model.estimator, OnnxModel):
        return ["frame"]
    # A user's own class may go by names without saying so.
    if len(inputs.columns) > 1:
        return ["array", "frame"]
    if readings[0].is_text and model.width is None:  # A vectoriser would read a frame's header.
        return ["vector", "series", "array", "frame"]
    return ["array", "vector", "frame", "series"]


def _check_rows_stand_alone(settled: Settled, rows: Integers, answers: Floats) -> None:
    """Refuse a model whose answer to a row depends on the rows that are sent with it."""
    has_gaps = [reading.cells.iloc[rows].isna() for reading in settled.readings.values()]
    lone_rows = {int(np.argmax(gaps)) for gaps in has_gaps if gaps.any()}
    lone_rows.update(range(min(_LONE_ROWS, len(rows))))
    batches = [np.array([row]) for row in sorted(lone_rows)]
    batches.append(np.argsort(answers[:, -1])[: len(rows) // 2 + 1])
    for batch in batches:
        found = settled.answers_or_none(rows[batch])
        with_batch = answers.copy()
        if found is not None and found.shape[1] == answers.shape[1]:
            with_batch[batch] = found
        is_lone_gap = len(batch) == 1 and any(gaps.iloc[batch[0]] for gaps in has_gaps)
        fails_alone = found is None and not is_lone_gap
        if fails_alone or not are_same(with_batch, answers):
            fault = "fails on" if fails_alone else "gives other answers to"
            raise InputError(
                f"Member {settled.inputs.model.name!r} {fault} some rows when they are sent by "
                "themselves. Its steps must be free of chance, and learn means, codes and the "
                "like when they are fitted, not from each batch."
            )


def _choose(
    settled: Settled, index: int, readings: list[Reading], rows: Integers, answers: Floats
) -> tuple[Settled, Floats]:
    """Choose among the readings of one column that the model accepts.

    A wrong reading that is accepted mostly makes every cell a new category, so that the model
    ignores the column. Where two readings both count and disagree, only the source can decide.
    """
    current = settled.readings[index]
    rivals = [(settled, answers)]
    for reading in readings:
        reading = reading.with_gap(current.gap) if current.gap != "nan" else reading
        if reading is current:
            continue
        rival = settled.with_reading(index, reading)
        found = rival.answers_or_none(rows)
        if found is None:
            continue
        if not any(are_same(found, known) for _, known in rivals):
            rivals.append((rival, found))
        elif reading.layout and current.kind == "words":  # Then a request may spell it any way.
            rivals[0] = (rival, answers)
    if len(rivals) == 1:
        return rivals[0]

    heeded = [rival for rival in rivals if _is_heeded(rival[0], index, rows, rival[1])]
    if not heeded or (heeded[0] is rivals[0] and current.standing != "guess"):
        return rivals[0]
    if len(heeded) == 1 and current.standing != "stated":
        return heeded[0]
    raise _in_doubt(settled, index, [rival.readings[index] for rival, _ in rivals])


def _is_heeded(settled: Settled, index: int, rows: Integers, answers: Floats) -> bool:
    """Return whether the model's answers change when a column's filled cells change places."""
    reading = settled.readings[index]
    filled = rows[reading.cells.iloc[rows].notna().to_numpy()]
    order = np.arange(len(reading.cells))
    order[filled] = np.roll(filled, 1)
    moved = replace(reading, cells=reading.cells.iloc[order])
    return not are_same(settled.with_reading(index, moved).answers_or_none(rows), answers)


def _in_doubt(settled: Settled, index: int, readings: list[Reading]) -> InputError:
    name = settled.inputs.columns[index].name
    opening = f"Member {settled.inputs.model.name!r} answers differently"
    give_a_frame = "Give a pandas frame or a Parquet file that has the types it was fitted on"
    if sum(reading.is_category for reading in readings) > 1:
        return InputError(
            f"{opening} for each order of the categories of {quoted(name)}.",
            remedy=Remedy("categories", advice="List them all, in its order, with {}."),
        )
    wordings = " or as ".join(dict.fromkeys(reading.wording for reading in readings))
    statement = (
        f"{opening} with {quoted(name)} as {wordings}, and the table does not show which is "
        f"right. {give_a_frame}."
    )
    if not any(reading.is_text for reading in readings):
        return InputError(statement)
    return InputError(statement, remedy=Remedy("categorical", advice="For text, {} will do."))


def _with_accepted_gap(settled: Settled, index: int, rows: Integers) -> Settled:
    """Give a gap as "" or None where the model fails on NaN, as a vectoriser does."""
    reading = settled.readings[index]
    if not reading.is_text or reading.gap != "nan" or reading.cells.iloc[rows].hasnans:
        return settled
    cells = reading.cells.copy()
    cells.iloc[rows[0]] = np.nan
    for gap in ("nan", "blank", "none"):
        with_gap = settled.with_reading(index, replace(reading, cells=cells).with_gap(gap))
        if with_gap.answers_or_none(rows[:1]) is not None:
            return settled.with_reading(index, reading.with_gap(gap))
    return settled


def _loosened(settled: Settled, index: int, rows: Integers, answers: Floats) -> Settled:
    """Let a column hold more than the table's type does, if the model cannot tell the difference.

    Integers become floats, which hold gaps, and a frame's `category` takes new categories.
    """
    reading = settled.readings[index]
    facts = settled.inputs.columns[index]
    if reading.kind == "numeric" and reading.cells.dtype.kind in "iu":
        looser = replace(reading, cells=reading.cells.astype("float64"))
        trial = looser
    elif reading.is_category and not facts.is_coded:
        categories = reading.cells.cat.categories.tolist()
        new_category = max(categories) + 1 if reading.kind == "numeric" else "\0"
        looser = replace(reading, is_open=True)
        trial = reading.as_category([new_category, *categories[::-1]])
        settled = settled.with_reading(index, replace(reading, is_open=False))
    else:
        return settled
    if are_same(settled.with_reading(index, trial).answers_or_none(rows), answers):
        return settled.with_reading(index, looser)
    return settled
