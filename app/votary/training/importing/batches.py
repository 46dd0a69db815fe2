"""Checking that a model's answer to a row does not depend on the rows that are sent with it."""

from dataclasses import replace

import numpy as np

from votary.errors import InputError, quoted
from votary.support.arrays import Floats, Integers
from votary.training.importing.settled import Settled, are_same

_LONE_ROWS = 4
_NEIGHBOURS = 20
_ADVICE = (
    "Its steps must be free of chance, and learn means, codes and the like when they are fitted, "
    "not from each batch."
)


def check_rows_stand_alone(settled: Settled, rows: Integers) -> None:
    """Refuse a model whose answer to a row depends on the rows that are sent with it."""
    answers = settled.answers(rows)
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
                f"themselves. {_ADVICE}"
            )


def check_gaps_stand_alone(settled: Settled, index: int, rows: Integers, answers: Floats) -> None:
    """Refuse a model that fills a column's gaps from the batch, though the table may have none."""
    reading = settled.readings[index]
    lone_rows = rows[:_NEIGHBOURS][: len(rows) // 2]
    cells = reading.cells.mask(np.isin(np.arange(len(reading.cells)), lone_rows))
    with_gaps = replace(reading, cells=cells, gap="nan").with_gap(reading.gap)
    trial = settled.with_reading(index, with_gaps)

    others = reading.cells.reset_index(drop=True).iloc[rows[len(lone_rows) :]].dropna()
    ranked = others.sort_values(key=lambda cells: cells.factorize(sort=True)[0]).index.to_numpy()
    count = min(_NEIGHBOURS, len(ranked) // 2 + 1)
    found = []
    for neighbours in (ranked[:0], ranked[:count], ranked[-count:]):
        batch = trial.answers_or_none(np.concatenate([neighbours, lone_rows, neighbours]))
        if batch is not None:
            # The table's answers are there to set the scale of a difference.
            found.append(np.vstack([batch[len(neighbours) :][: len(lone_rows)], answers]))
    if not all(are_same(other, found[0]) for other in found[1:]):
        name = settled.inputs.columns[index].name
        raise InputError(
            f"Member {settled.inputs.model.name!r} gives other answers to a row with a gap in "
            f"{quoted(name)} when it is sent with other rows. {_ADVICE}"
        )
