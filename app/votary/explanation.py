"""Reasons: how far each of the user's columns moved a row's output from the usual one."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from votary import shapley
from votary.arrays import Booleans, Floats
from votary.errors import Notice
from votary.store import StoredModel

BACKGROUND_ROWS = 50
EXACT_COLUMNS = 7
PAIRS = 2  # Of orders, for each background row, when there are more columns than that.


@dataclass(slots=True, eq=False, kw_only=True)
class Explanation:
    """For each row, `base` plus the `contributions` equals `output`."""

    combiner: str
    columns: tuple[str, ...]
    predictions: NDArray[Any]  # (rows,)
    output: Floats  # (rows,) The probability of the predicted class, or the predicted value.
    base: Floats  # (rows,) The mean of that same output over the background rows.
    contributions: Floats  # (rows, columns)
    warnings: list[Notice] = field(default_factory=list)


def explain(
    model: StoredModel, values: Floats, combiner: str | None = None, *, pairs: int = PAIRS
) -> Explanation:
    """Shapley values, where a column that is left out takes its cell from a background row."""
    ensemble, background = model.ensemble, model.sample[:BACKGROUND_ROWS]
    prediction = ensemble.predict(values, combiner)
    if prediction.probabilities is None:
        explained, output = np.zeros(len(values), dtype=np.int64), prediction.predictions.copy()
    else:
        explained = (prediction.predictions[:, None] == ensemble.labels).argmax(axis=1)
        output = prediction.probabilities[np.arange(len(values)), explained]
    usual = ensemble.outputs(background, combiner)

    contributions = np.zeros(values.shape)
    for row, index, end, shares in zip(values, explained, output, contributions, strict=True):

        def score(mixed: Floats, index: int = index) -> Floats:
            return ensemble.outputs(mixed, combiner)[:, index]

        random = np.random.default_rng(0)  # Anew for each row, so that its batch has no say.
        for other, start in zip(background, usual[:, index], strict=True):
            shares += _against(row, other, start, end, score, pairs, random) / len(background)
    return Explanation(
        combiner=prediction.combiner,
        columns=tuple(column.name for column in ensemble.schema.columns),
        predictions=prediction.predictions,
        output=output,
        base=usual.mean(axis=0)[explained],
        contributions=contributions,
    )


def _against(
    row: Floats,
    other: Floats,
    start: float,
    end: float,
    score: Callable[[Floats], Floats],
    pairs: int,
    random: np.random.Generator,
) -> Floats:
    """Share out the change from one background row. Only the cells that differ can earn any."""
    differing = np.flatnonzero((row != other) & ~(np.isnan(row) & np.isnan(other)))

    def worth(coalitions: Booleans) -> Floats:
        taken = np.zeros((len(coalitions), len(row)), dtype=np.bool_)
        taken[:, differing] = coalitions
        return score(np.where(taken, row, other))

    game = shapley.Game(len(differing), start, end, worth)
    shares = np.zeros(len(row))
    if game.players > EXACT_COLUMNS:
        shares[differing] = shapley.sampled(game, pairs, random)
    elif game.players > 1:
        shares[differing] = shapley.exact(game)
    else:
        shares[differing] = end - start
    return shares
