"""Drift in how columns go together, as when a faulty join shuffles some against the rest.

Each column gives a few standard scores. Two columns' relation has changed if the correlation of
two of their scores has.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from votary.errors import quoted
from votary.evaluation.evidence import MIN_RARER_ROWS, MIN_ROWS, Gain
from votary.monitoring.bins import category_bins, number_bins
from votary.monitoring.drift.comparison import Comparison, Sample
from votary.monitoring.drift.findings import DriftFinding
from votary.schema import Column
from votary.support.arrays import Floats, Integers, shares_below

_MAX_COLUMNS = 60
_RANGES = 20
_CATEGORIES = 6
_PRIOR_ROWS = 5  # The mean answer of a category with fewer rows says little.
_MIN_SHARE = 0.04  # The products of rarer indicators are too skewed to test.
_MIN_CHANGE = 0.2  # Of a correlation.
_MAX_CANDIDATES = 200
_TRIES = 16  # For each pair of scores, so that under one unchanged window in 300 has a finding.


@dataclass(frozen=True)
class _Change:
    """A correlation between two columns that has changed."""

    names: tuple[str, str]
    observed: float
    usual: float

    @property
    def size(self) -> float:
        return abs(self.observed - self.usual)


def relations(comparison: Comparison, columns: dict[int, Column]) -> Iterator[DriftFinding]:
    """Report the fewest columns that account for the changed relations among some columns.

    The columns are given by place, the most important first.
    """
    changes = _changes(comparison, dict(list(columns.items())[:_MAX_COLUMNS]))
    while changes:
        totals = {column.name: 0.0 for column in columns.values()}
        for change in changes:
            for name in change.names:
                totals[name] += change.size
        name = max(totals, key=lambda name: totals[name])
        own_changes = [change for change in changes if name in change.names]
        yield _finding(name, max(own_changes, key=lambda change: change.size))
        changes = [change for change in changes if name not in change.names]


def _finding(name: str, change: _Change) -> DriftFinding:
    [other] = set(change.names) - {name}
    message = (
        f"It goes with {quoted(other)} in another way: a correlation between them is "
        f"{change.observed:.2f}, against {change.usual:.2f} in training."
    )
    share = (1 + change.observed) / 2
    expected = (1 + change.usual) / 2
    return DriftFinding("relation", name, share, expected, message)


def _changes(comparison: Comparison, columns: dict[int, Column]) -> list[_Change]:
    """Return the greatest change of each pair of columns that has one."""
    rows = len(comparison.new)
    if min(rows, len(comparison.training)) < MIN_ROWS:
        return []
    names = []
    scores = []
    for place, column in columns.items():
        cells = np.concatenate([comparison.new.cells(place), comparison.training.cells(place)])
        for score in _scores(column, cells, comparison.training):
            if all(_varies(part) for part in np.split(score, [rows])):
                names.append(column.name)
                scores.append(score)
    if len(set(names)) < 2:
        return []

    new, training = map(_standardised, np.split(np.column_stack(scores), [rows]))
    observed = new.T @ new / len(new)
    usual = training.T @ training / len(training)
    is_pair = np.triu(np.not_equal.outer(names, names))
    tries = _TRIES * int(is_pair.sum())
    sizes = np.where(is_pair, np.abs(observed - usual), 0.0)

    changes: dict[tuple[str, str], _Change] = {}
    for first, second in _largest(sizes):
        pair = names[first], names[second]
        new_products = new[:, first] * new[:, second]
        usual_products = training[:, first] * training[:, second]
        if pair not in changes and _differ(comparison, new_products, usual_products, tries):
            changes[pair] = _Change(pair, float(new_products.mean()), float(usual_products.mean()))
    return list(changes.values())


def _scores(column: Column, cells: Floats, training: Sample) -> Iterator[Floats]:
    """Yield a number's rank and its distance from the middle, or a category's indicators.

    The cells are those of the new rows, and then those of the training sample.
    """
    is_gap = np.isnan(cells)
    yield is_gap.astype(np.float64)
    if is_gap.all() or column.type == "text":
        return
    if column.levels:
        for category in category_bins(cells, _CATEGORIES).common[: _indicators(column)]:
            yield (cells == category).astype(np.float64)
        if column.levels > _CATEGORIES:
            yield from _category_orders(cells, training)
        return
    ranks = np.full(len(cells), 0.5)
    ranks[~is_gap] = shares_below(number_bins(cells, _RANGES)(cells[~is_gap]))
    yield ranks
    yield np.abs(ranks - 0.5)


def _category_orders(cells: Floats, training: Sample) -> Iterator[Floats]:
    """Score many categories by their size in training, and by the model's answers to their rows.

    A training row's scores leave out its own customer, so that they are like a new row's.
    """
    codes = np.unique(cells, return_inverse=True)[1]
    training_codes = codes[-len(training) :]
    customers = training.recurrence.widest(len(training))
    own = np.unique_inverse(customers * (codes.max() + 1) + training_codes).inverse_indices

    def total_of_others(amounts: Floats) -> Floats:
        totals = np.bincount(training_codes, amounts, codes.max() + 1)[codes]
        totals[-len(training) :] -= np.bincount(own, amounts)[own]
        return np.asarray(totals, np.float64)

    answers = shares_below(training.outputs[:, training.outputs.var(axis=0).argmax()])
    sizes = total_of_others(np.ones(len(training)))
    yield np.log1p(sizes)
    mean_answers = total_of_others(answers - 0.5) / (sizes + _PRIOR_ROWS)
    # If the categories' answers are alike, leaving a row out only mirrors that row's own answer.
    if mean_answers[-len(training) :] @ (answers - answers.mean()) > 0:
        yield mean_answers


def _indicators(column: Column) -> int:
    """Return how many categories get an indicator. Of two, one settles the other."""
    return 1 if column.levels == 2 else _CATEGORIES


def _varies(score: Floats) -> bool:
    """Say whether enough rows have another score than the commonest."""
    others = len(score) - np.unique_counts(score).counts.max()
    return bool(others >= max(_MIN_SHARE * len(score), MIN_RARER_ROWS))


def _standardised(scores: Floats) -> Floats:
    return np.asarray((scores - scores.mean(axis=0)) / scores.std(axis=0))


def _largest(sizes: Floats) -> Integers:
    """Return the (first, second) scores of the largest changes that matter, largest first."""
    places = np.argwhere(sizes >= _MIN_CHANGE)
    order = np.argsort(-sizes[sizes >= _MIN_CHANGE], kind="stable")
    return places[order[:_MAX_CANDIDATES]]


def _differ(comparison: Comparison, new: Floats, training: Floats, tries: int) -> bool:
    """Say whether two samples' products of scores have other means, beyond noise."""
    new_rows = _worth(comparison.new, new)
    training_rows = _worth(comparison.training, training)
    # The smaller sample may lack the long tail by chance, so both take the greater variance.
    variance = max(new.var(), training.var())
    change = Gain(
        value=abs(float(new.mean() - training.mean())),
        standard_error=math.sqrt(variance * (1 / new_rows + 1 / training_rows)),
        degrees_of_freedom=max(min(new_rows, training_rows) - 1, 1),
    )
    return change.surely_exceeds(tries=tries)


def _worth(sample: Sample, products: Floats) -> float:
    """Return how many independent rows would tell as much about the mean of some products."""
    return len(products) / sample.recurrence.design_effect(products, len(products))
