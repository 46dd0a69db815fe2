"""Reasons: how far each of the user's columns moved a row's output from the usual one."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from votary.ensemble.ensemble import CHUNK_ROWS
from votary.errors import InputError, Notice, quoted
from votary.inspection import shapley
from votary.schema import Label, Target, Values
from votary.store import StoredModel
from votary.support.arrays import Booleans, Floats, Integers

BACKGROUND_ROWS = 50
EXACT_COLUMNS = 7
PERMUTATION_PAIRS = 2  # Of orders, for each background row, when there are more columns than that.


@dataclass(slots=True, eq=False, kw_only=True)
class Explanation:
    """For each row, `base` plus the `contributions` equals `output`."""

    combiner: str
    columns: tuple[str, ...]
    predictions: NDArray[Any]  # (rows,)
    output: Floats  # (rows,) The probability of the explained class, or the predicted value.
    base: Floats  # (rows,) The mean of that same output over the background rows.
    contributions: Floats  # (rows, columns)
    warnings: list[Notice] = field(default_factory=list)


def explain(
    model: StoredModel,
    values: Values,
    combiner: str | None = None,
    for_class: Label | None = None,
    *,
    pairs: int = PERMUTATION_PAIRS,
    seed: int = 0,
) -> Explanation:
    """Shapley values, where a column that is left out takes its cell from a background row.

    Each row's predicted class is explained, unless `for_class` names one for them all.

    The values are the mean of one game for each background row. Giving each game orders of its own
    averages out far more error than the same work spent on shared ones.
    """
    ensemble, background = model.ensemble, model.sample[:BACKGROUND_ROWS]
    usual, outputs = ensemble.outputs(background, combiner), ensemble.outputs(values, combiner)
    chosen = explained = ensemble.choose(outputs)  # For regression, the only output.
    if for_class is not None:
        explained = np.full_like(chosen, find_class(ensemble.schema.target, for_class))
    output = outputs[np.arange(len(values)), explained]

    contributions = np.zeros(values.numbers.shape)
    texts = values.trimmed().texts | background.texts
    for row, index, end, shares in zip(
        values.numbers, explained, output, contributions, strict=True
    ):

        def score(mixed: Floats, index: int = index) -> Floats:
            return ensemble.outputs(Values(mixed, texts), combiner)[:, index]

        random = np.random.default_rng(seed)  # Anew for each row, so that its batch has no say.
        for other, start in zip(background.numbers, usual[:, index], strict=True):
            differing, game = _game(row, other, start, end, score)
            if game.players > EXACT_COLUMNS:
                shares[differing] += shapley.sampled(game, pairs, random)
            elif game.players:
                shares[differing] += shapley.exact(game)
    return Explanation(
        combiner=combiner or ensemble.default_combiner,
        columns=tuple(column.name for column in ensemble.schema.columns),
        predictions=ensemble.labels[chosen] if ensemble.labels.size else output.copy(),
        output=output,
        base=usual.mean(axis=0)[explained],
        contributions=contributions / len(background),
    )


def find_class(target: Target, label: Label) -> int:
    if not target.classes:
        raise InputError(
            f"There is no class {quoted(label)} to explain: {quoted(target.name)} is a quantity, "
            "and its predicted value is what is explained."
        )
    return target.index(label)


def _game(
    row: Floats, other: Floats, start: float, end: float, score: Callable[[Floats], Floats]
) -> tuple[Integers, shapley.Game]:
    """Turning a background row into this one. Only the columns that differ are players."""
    differing = np.flatnonzero((row != other) & ~(np.isnan(row) & np.isnan(other)))

    def worth(coalitions: Booleans) -> Floats:
        if len(coalitions) > CHUNK_ROWS:  # A wide table's would take a lot of memory at once.
            return np.concatenate([worth(half) for half in np.array_split(coalitions, 2)])
        taken = np.zeros((len(coalitions), len(row)), dtype=np.bool_)
        taken[:, differing] = coalitions
        return score(np.where(taken, row, other))

    return differing, shapley.Game(len(differing), start, end, worth)
