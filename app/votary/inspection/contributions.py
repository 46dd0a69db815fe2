"""Reasons: how far each of the user's columns moved a row's output from the usual one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from votary.ensemble.graph import CHUNK_ROWS, Graph
from votary.errors import InputError, Notice, quoted
from votary.inspection import shapley
from votary.inspection.words import telling_words
from votary.schema import Label, Schema, Target, TextColumn, Values
from votary.schema.columns.text import Fingerprint
from votary.schema.values import Text, readable
from votary.store import StoredModel
from votary.support.arrays import Booleans, Floats, Integers

BACKGROUND_ROWS = 50
EXACT_COLUMNS = 7  # Where more columns differ between two rows, their orders are sampled.
PERMUTATION_PAIRS = 2  # The pairs of orders that are sampled for each background row.


@dataclass(slots=True, eq=False, kw_only=True)
class Explanation:
    """The reasons for some predictions. A row's `base` plus its `contributions` is its `output`."""

    combiner: str
    columns: tuple[str, ...]
    predictions: NDArray[Any]  # (rows,)
    output: Floats  # (rows,) The probability of the explained class, or the predicted value.
    base: Floats  # (rows,) The mean of that same output over the background rows.
    contributions: Floats  # (rows, columns)
    # For each row, by column of text: what each word that stands out adds to the output.
    words: list[dict[str, dict[str, float]]] = field(default_factory=list)
    warnings: list[Notice] = field(default_factory=list)


def explain(
    model: StoredModel,
    values: Values,
    combiner: str | None = None,
    for_class: Label | None = None,
    *,
    rows_with_words: int = 0,
    pairs: int = PERMUTATION_PAIRS,
    seed: int = 0,
) -> Explanation:
    """Return each column's Shapley value for each row.

    A column that is left out takes its cell from a background row. Each row's predicted class is
    explained, unless `for_class` names one class for all rows. The first `rows_with_words` rows
    also get the words of their texts that count most.

    The values are the mean of one game for each background row. Giving each game orders of its own
    averages out far more error than the same work spent on shared ones.
    """
    ensemble = model.ensemble
    graph = ensemble.graph(combiner)
    background = model.sample[:BACKGROUND_ROWS]
    background_outputs = graph.outputs(background)
    outputs = graph.outputs(values)

    chosen = graph.decision.choose(outputs)  # For regression, this is the only output.
    explained = chosen
    if for_class is not None:
        explained = np.full_like(chosen, find_class(ensemble.schema.target, for_class))
    explained_outputs = outputs[np.arange(len(values)), explained]

    texts = background.texts | values.trimmed().texts
    totals = np.zeros(values.numbers.shape)
    for index, row in enumerate(values.numbers):
        score = partial(_score, graph, texts, explained[index])
        starts = background_outputs[:, explained[index]]
        end = explained_outputs[index]
        # Each row has a new generator, so that its reasons do not depend on its batch.
        random = np.random.default_rng(seed)
        for background_row, start in zip(background.numbers, starts, strict=True):
            columns, game = _game(row, background_row, start, end, score)
            if game.players > EXACT_COLUMNS:
                totals[index, columns] += shapley.sampled(game, pairs, random)
            elif game.players > 0:
                totals[index, columns] += shapley.exact(game)

    words = [
        _words_of_row(graph, ensemble.schema, values[index : index + 1], output)
        for index, output in enumerate(explained[:rows_with_words])
    ]
    is_regression = not ensemble.schema.target.classes
    return Explanation(
        combiner=graph.name,
        columns=tuple(column.name for column in ensemble.schema.columns),
        predictions=explained_outputs.copy() if is_regression else ensemble.labels[chosen],
        output=explained_outputs,
        base=background_outputs.mean(axis=0)[explained],
        contributions=totals / len(background),
        words=words,
    )


def find_class(target: Target, label: Label) -> int:
    """Return the index of the class to explain, or raise InputError if there is no such class."""
    if not target.classes:
        raise InputError(
            f"There is no class {quoted(label)} to explain: {quoted(target.name)} is a quantity, "
            "and its predicted value is what is explained."
        )
    return target.index(label)


def _score(graph: Graph, texts: dict[float, Text], output: int, numbers: Floats) -> Floats:
    """Return one of the outputs, for rows that mix the cells of other rows."""
    return graph.outputs(Values(numbers, texts))[:, output]


def _words_of_row(
    graph: Graph, schema: Schema, row: Values, output: int
) -> dict[str, dict[str, float]]:
    """Return the words that count most in each of one row's texts."""
    row = row.trimmed()

    def score(place: int, altered_texts: Sequence[str]) -> Floats:
        cells = [schema.columns[place].read(text)[0] for text in altered_texts]
        numbers = row.numbers.repeat(len(cells), axis=0)
        numbers[:, place] = cells
        texts = {float(cell): cell.text for cell in cells if isinstance(cell, Fingerprint)}
        return _score(graph, row.texts | texts, output, numbers)

    words = {}
    for place, column in enumerate(schema.columns):
        if isinstance(column, TextColumn):
            text = readable(row.texts.get(row.numbers[0, place], ""))
            words[column.name] = telling_words(text, partial(score, place))
    return words


def _game(
    row: Floats, background_row: Floats, start: float, end: float, score: Callable[[Floats], Floats]
) -> tuple[Integers, shapley.Game]:
    """Return the columns in which two rows differ, and the game whose players they are.

    A coalition's worth is the score of the background row with those columns taken from `row`.
    `start` is the background row's own score, and `end` is that of `row`.
    """
    both_missing = np.isnan(row) & np.isnan(background_row)
    differing = np.flatnonzero((row != background_row) & ~both_missing)

    def worth(coalitions: Booleans) -> Floats:
        if len(coalitions) > CHUNK_ROWS:  # A wide table's mixed rows would take a lot of memory.
            return np.concatenate([worth(half) for half in np.array_split(coalitions, 2)])
        from_row = np.zeros((len(coalitions), len(row)), dtype=np.bool_)
        from_row[:, differing] = coalitions
        return score(np.where(from_row, row, background_row))

    return differing, shapley.Game(len(differing), start, end, worth)
