"""The model's answers for the validation rows, and the report's tables about those answers."""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from votary.report.model_tables import (
    ReportTable,
    TableCell,
    TableRow,
    default_score,
    percent,
    score_text,
)
from votary.report.plots.style import shorten_apart
from votary.store import StoredModel
from votary.support.arrays import Booleans, Floats
from votary.support.text import figure, spelled

MAX_CLASSES = 20  # In the confusion matrix: what fits the width of a page.


def row_weights(model: StoredModel) -> Floats:
    """Of the validation rows."""
    validation = model.ensemble.validation
    weights = np.ones(len(validation)) if validation.weights is None else validation.weights
    return np.asarray(weights / weights.mean())


@dataclass(frozen=True)
class ValidationResults:
    """The served default combiner, on the members' answers for rows that they had not seen."""

    model: StoredModel
    outputs: Floats
    predictions: NDArray[Any]  # Class indices, or values.
    targets: NDArray[Any]
    weights: Floats  # 1 on average.

    @classmethod
    def of(cls, model: StoredModel) -> "ValidationResults":
        ensemble = model.ensemble
        outputs = ensemble.combiner(None).combine(ensemble.validation.opinions)
        predictions = ensemble.choose(outputs) if ensemble.schema.target.classes else outputs[:, 0]
        return cls(model, outputs, predictions, ensemble.validation.targets, row_weights(model))

    @property
    def classes(self) -> list[str]:
        return [spelled(label) for label in self.model.ensemble.schema.target.classes]

    def error(self, rows: Booleans | slice = slice(None)) -> float:
        """The share of wrong classes, or the RMSE."""
        misses = self.predictions[rows] - self.targets[rows]
        mean = np.average(misses != 0 if self.classes else misses**2, weights=self.weights[rows])
        return float(mean if self.classes else np.sqrt(mean))

    def provenance(self) -> str:
        """Which rows these are, and how their error stands to the leaderboard's."""
        name = self.model.ensemble.default_combiner
        measure, words = ("error", "error") if self.classes else ("rmse", "RMSE")
        here = score_text({measure: self.error(), f"{measure}_se": 0}, measure)
        there = score_text(default_score(self.model), measure)
        opening = (
            f"This is {name} on all {len(self.targets):,} validation rows, each answered by "
            f"members that were not fitted on it. Its {words} here is {here}"
        )
        if here == there:
            return f"{opening}, as on the leaderboard."
        return (
            f"{opening}, against the leaderboard's {there}. They differ because the combiner "
            "here is the one that is served, which was fitted on these rows, while the "
            "leaderboard refits it without the rows that it scores, and so is the fairer."
        )


def confusion(held: ValidationResults) -> ReportTable:
    """Rows are actual classes, and columns predicted ones."""
    names, size = held.classes, len(held.classes)
    counts = np.bincount(held.targets * size + held.predictions, held.weights, minlength=size**2)
    counts = counts.reshape(size, size)
    shown = np.sort(np.argsort(-counts.sum(axis=1), kind="stable")[:MAX_CLASSES])
    headings, notes = shorten_apart([names[index] for index in shown], 22), []
    table = counts[np.ix_(shown, shown)]
    if len(shown) < size:
        table = np.column_stack([table, counts[shown].sum(axis=1) - table.sum(axis=1)])
        headings.append("any other")
        notes.append(
            f"The {len(shown)} commonest of {size:,} classes, which hold {table.sum():,.0f} rows."
        )
    if held.model.ensemble.schema.weight:
        notes.append("Counts are weighted, with a row of average weight as 1, and then rounded.")
    rows = []
    for place, (index, line) in enumerate(zip(shown, table, strict=True)):
        shares = line / (line.sum() or 1)
        cells = [
            TableCell(f"{count:,.0f}", shade=share, tone="right" if other == place else "wrong")
            for other, (count, share) in enumerate(zip(line, shares, strict=True))
        ]
        rows.append(
            TableRow(
                names[index], [*cells, TableCell(percent(shares[place]) if line.any() else "-")]
            )
        )
    return ReportTable(
        ["Actual ↓  Predicted →", *headings, "Recall %"], rows, "Confusion matrix", notes
    )


def agreement(held: ValidationResults) -> ReportTable:
    """Each member against each other one."""
    ensemble = held.model.ensemble
    opinions, names = ensemble.validation.opinions, list(ensemble.pipelines)
    mean = partial(np.average, axis=1, weights=held.weights)
    if held.classes:
        votes = opinions.argmax(axis=2).T
        table = np.array([mean(votes == own) for own in votes])
        title = "Rows on which two members vote alike, %"
        texts = np.vectorize(percent)(table, 1 if table.min() > 0.9 else 0)
    else:
        values = opinions[:, :, 0].T
        gaps = np.array([mean(np.abs(values - own)) for own in values])
        title, texts = "Mean gap between two members' values", np.vectorize(figure)(gaps, 3)
        table = -gaps
    shades = 0.05 + 0.5 * (table - table.min()) / (np.ptp(table) or 1)
    rows = [
        TableRow(
            name,
            [
                TableCell() if i == j else TableCell(texts[i, j], shade=shades[i, j])
                for j in range(len(names))
            ],
        )
        for i, name in enumerate(names)
    ]
    return ReportTable(["", *names], rows, title)


def error_by_agreement(held: ValidationResults) -> ReportTable:
    opinions = held.model.ensemble.validation.opinions
    if held.classes:
        votes = opinions.argmax(axis=2)
        backers = np.max([(votes == own[:, None]).sum(axis=1) for own in votes.T], axis=0)
        groups = {f"{n} of {votes.shape[1]}": backers == n for n in np.unique(backers)[::-1]}
        headings = ["Voting alike", "Rows", "", "Error %"]
    else:
        groups = _quarters(opinions[:, :, 0].std(axis=1))
        headings = ["Their std. deviation", "Rows", "", "RMSE"]
    rows = []
    for name, group in groups.items():
        error = percent(held.error(group)) if held.classes else figure(held.error(group), 3)
        rows.append(
            TableRow(
                name, [TableCell(f"{group.sum():,}"), TableCell(bar=group.mean()), TableCell(error)]
            )
        )
    return ReportTable(headings, rows, "The model's error, by members' agreement")


def _quarters(values: Floats) -> dict[str, Booleans]:
    tops = np.unique(np.quantile(values, [0.25, 0.5, 0.75, 1], method="higher"))
    groups: dict[str, Booleans] = {}
    for low, high in pairwise([-np.inf, *tops]):
        name = f"up to {figure(high, 3)}"  # Quarters that round alike become one.
        groups[name] = groups.get(name, False) | ((values > low) & (values <= high))
    return groups
