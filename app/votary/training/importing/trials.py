"""Settling how a model takes its columns, by asking the model about each possible reading."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from votary.ensemble.frames import Form
from votary.ensemble.onnx_model import OnnxModel
from votary.ensemble.own_process import AnswerError, describe_failure
from votary.errors import InputError, Remedy, listed, quoted
from votary.support.arrays import Floats, Integers
from votary.training.importing.batches import check_gaps_stand_alone, check_rows_stand_alone
from votary.training.importing.candidates import readings_of
from votary.training.importing.cells import TableCells
from votary.training.importing.inputs import Inputs
from votary.training.importing.limits import with_limits
from votary.training.importing.reading import GAPS, Reading
from votary.training.importing.settled import Settled, are_same
from votary.training.importing.words import doubtful_words, is_word, knows_words

_TRIAL_ROWS = 1000
_WORD_TRIAL_ROWS = 200

# Habits of preparing a frame, which a model's owner is likely to have applied to every column.
_HABITS: list[Callable[[Reading], bool]] = [
    lambda reading: reading.kind == "date" and reading.layout is None,
    lambda reading: reading.is_category,
    lambda reading: reading.kind == "numeric" and reading.cells.dtype.kind == "f",
    lambda reading: reading.cells.dtype.kind == "i",
    lambda reading: reading.is_text,
]


def settle(inputs: Inputs, table: TableCells, rows: Integers) -> Settled:
    """Find the one way in which a model takes these rows, or refuse the model."""
    rows = rows[:_TRIAL_ROWS]
    inputs = _with_gap_words(inputs, table, rows[:_WORD_TRIAL_ROWS])
    choices = _choices(inputs, table)
    for index, readings in choices.items():
        if inputs.columns[index].words:  # Numbers and dates have no place for such a word.
            choices[index] = [each for each in readings if each.kind == "words"] or readings
    settled = _first_accepted(inputs, choices, rows)
    try:
        check_rows_stand_alone(settled, rows)
    except InputError as error:
        choices = {index: _only_times(readings) for index, readings in choices.items()}
        settled = _with_parsed_dates(settled, choices, rows, error)
    answers = settled.answers(rows)
    for index, readings in choices.items():
        if len(readings) > 1:
            settled, answers = _choose(settled, index, readings, rows, answers)
    for index in choices:
        settled = _with_accepted_gap(settled, index, rows)
        settled = _loosened(settled, index, rows, answers)
        settled = with_limits(settled, index, table, rows, answers)
        if inputs.has_unknown_code:
            check_gaps_stand_alone(settled, index, rows, answers)
    return settled


def _choices(inputs: Inputs, table: TableCells) -> dict[int, list[Reading]]:
    return {
        index: readings_of(inputs.model.name, facts, table)
        for index, facts in enumerate(inputs.columns)
        if facts.name is not None
    }


def _with_gap_words(inputs: Inputs, table: TableCells, rows: Integers) -> Inputs:
    """Add to each column's facts which of pandas' words for a gap the model takes as words."""
    doubts = [doubtful_words(facts, table) for facts in inputs.columns]
    if not any(doubts):
        return inputs
    try:
        settled = _first_accepted(inputs, _choices(inputs, table), rows)
    except InputError:  # The model may take no gaps.
        settled = _first_accepted(inputs, _choices(inputs.with_words(doubts), table), rows)
    words = [
        frozenset(word for word in sorted(doubtful) if is_word(word, settled, index, table, rows))
        for index, doubtful in enumerate(doubts)
    ]
    return inputs.with_words(words)


def _only_times(readings: list[Reading]) -> list[Reading]:
    """Return the readings of a column as times and not as text, or all if there are none."""
    return [reading for reading in readings if reading.cells.dtype.kind == "M"] or readings


def _with_parsed_dates(
    settled: Settled, choices: dict[int, list[Reading]], rows: Integers, refusal: InputError
) -> Settled:
    """Give written dates as times, since pandas guesses their layout anew for each batch."""
    parsed = {
        index: readings[0]
        for index, readings in choices.items()
        if settled.readings[index] not in readings
    }
    if not parsed:
        raise refusal
    settled = replace(settled, readings=settled.readings | parsed)
    if settled.answers_or_none(rows) is None:
        names = [settled.inputs.columns[index].name for index in parsed]
        raise InputError(
            f"{refusal} If it guesses the layout of the dates in {listed(names)}, write them as "
            "they were when it was fitted."
        )
    check_rows_stand_alone(settled, rows)
    return settled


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
    for index, (reading, *_) in choices.items():
        words = reading.cells.dropna().unique() if reading.is_text else ()
        if any(repr(word) in str(errors[0]) for word in words):
            name = inputs.columns[index].name
            advice = f"That cell is in {quoted(name)}. Write the column as it was fitted."
            raise InputError(f"{statement} {advice}") from errors[0]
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
        for gap in GAPS[1:] if with_gaps else ():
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
    """Return whether the model's answers change with a column's filled cells."""
    reading = settled.readings[index]
    filled = rows[reading.cells.iloc[rows].notna().to_numpy()]
    order = np.arange(len(reading.cells))
    order[filled] = np.roll(filled, 1)
    moved = replace(reading, cells=reading.cells.iloc[order])
    if not are_same(settled.with_reading(index, moved).answers_or_none(rows), answers):
        return True
    # The table may hold only categories that the model treats alike.
    return reading.is_text and knows_words(settled, index, rows, answers)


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
