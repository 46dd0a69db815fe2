"""The model's answers for the validation rows, and the report's tables about those answers."""

from dataclasses import asdict, dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from votary.inspection.bands import actual_against_expected, has_bands
from votary.objectives import MEDIAN, objective_of
from votary.report.labels import shorten_apart
from votary.report.model_tables import (
    ReportTable,
    TableCell,
    TableRow,
    default_score,
    percent,
    score_cell,
    score_text,
)
from votary.schema import Target
from votary.store import StoredModel
from votary.support.arrays import Booleans, Floats, Integers
from votary.support.text import figure, spelled

MAX_CLASSES = 20  # As many as fit the width of a page, in the confusion matrix.
_HEADING_WIDTH = 32


def row_weights(model: StoredModel) -> Floats:
    """Return the validation rows' weights, scaled to a mean of 1."""
    validation = model.ensemble.validation
    weights = np.ones(len(validation)) if validation.weights is None else validation.weights
    return np.asarray(weights / weights.mean())


@dataclass(frozen=True)
class ValidationResults:
    """The default combiner's results, from opinions on rows that the members had not seen."""

    model: StoredModel
    outputs: Floats
    predictions: NDArray[Any]  # Class indices, or values.
    targets: NDArray[Any]
    weights: Floats  # 1 on average.

    @classmethod
    def of(cls, model: StoredModel) -> "ValidationResults":
        """Combine a model's stored opinions on its validation rows."""
        ensemble = model.ensemble
        outputs = ensemble.combiner(None).combine(ensemble.validation.opinions)
        predictions = ensemble.choose(outputs) if ensemble.schema.target.classes else outputs[:, 0]
        return cls(model, outputs, predictions, ensemble.validation.targets, row_weights(model))

    @property
    def classes(self) -> list[str]:
        """The target's classes as text. A regression has none."""
        return [spelled(label) for label in self.model.ensemble.schema.target.classes]

    def error(self, rows: Booleans | slice = slice(None)) -> float:
        """Return the weighted share of wrong classes among some rows, or their RMSE."""
        misses = self.predictions[rows] - self.targets[rows]
        weights = self.weights[rows]
        if self.classes:
            return float(np.average(misses != 0, weights=weights))
        return float(np.sqrt(np.average(misses**2, weights=weights)))

    def provenance(self) -> str:
        """Say which rows these are, and how their error compares with the leaderboard's."""
        name = self.model.ensemble.default_combiner
        measure = "error" if self.classes else "rmse"
        measure_name = "error" if self.classes else "RMSE"
        here = score_text({measure: self.error(), f"{measure}_se": 0}, measure)
        on_leaderboard = score_text(default_score(self.model), measure)
        opening = (
            f"This is {name} on all {len(self.targets):,} validation rows, each answered by "
            f"members that were not fitted on it. Its {measure_name} here is {here}"
        )
        if here == on_leaderboard:
            return f"{opening}, as on the leaderboard."
        return (
            f"{opening}, against the leaderboard's {on_leaderboard}. They differ because the "
            "combiner here is the one that is served, which was fitted on these rows, while the "
            "leaderboard refits it without the rows that it scores, and so is the fairer."
        )


def confusion(results: ValidationResults) -> ReportTable:
    """Make the confusion matrix, with a row for each actual class and a column for each answer."""
    names = results.classes
    size = len(names)
    pair_codes = results.targets * size + results.predictions
    counts = np.bincount(pair_codes, results.weights, minlength=size**2).reshape(size, size)
    totals = counts.sum(axis=1)
    commonest_first = np.argsort(-totals, kind="stable")
    shown = np.sort(commonest_first[:MAX_CLASSES])
    shown_names = [names[index] for index in shown]

    headings = shorten_apart(shown_names, _HEADING_WIDTH)
    notes = []
    table = counts[np.ix_(shown, shown)]
    if len(shown) < size:
        given_another_class = totals[shown] - table.sum(axis=1)
        table = np.column_stack([table, given_another_class])
        headings.append("any other")
        notes.append(
            f"The {len(shown)} commonest of {size:,} classes, which hold {table.sum():,.0f} rows."
        )
    if results.model.ensemble.schema.weight:
        notes.append("Counts are weighted, with a row of average weight as 1, and then rounded.")

    rows = [_confusion_row(name, table[place], place) for place, name in enumerate(shown_names)]
    return ReportTable(
        ["Actual ↓  Predicted →", *headings, "Recall %"], rows, "Confusion matrix", notes
    )


def _confusion_row(name: str, counts: Floats, right_column: int) -> TableRow:
    """Make one actual class's row of the confusion matrix, which ends with its recall."""
    shares = counts / (counts.sum() or 1)
    cells = []
    for column, count in enumerate(counts):
        is_right = column == right_column
        cells.append(
            TableCell(f"{count:,.0f}", shade=shares[column], tone="right" if is_right else "wrong")
        )
    recall = percent(shares[right_column]) if counts.any() else "-"
    return TableRow(name, [*cells, TableCell(recall)])


def bands(model: StoredModel) -> ReportTable | None:
    """Make the table of actual against expected, unless there are more than two classes."""
    target = model.ensemble.schema.target
    if not has_bands(target):
        return None
    rows = []
    for number, band in enumerate(actual_against_expected(model), start=1):
        ratio = TableCell("-")
        if band.actual_to_expected is not None:
            ratio = score_cell(asdict(band), "actual_to_expected")
        means = [TableCell(figure(mean, 4)) for mean in (band.expected, band.actual)]
        rows.append(TableRow(str(number), [TableCell(f"{band.rows:,}"), *means, ratio]))
    headings = ["Band", "Rows", "Expected", "Actual", "Actual / expected"]
    return ReportTable(headings, rows, notes=[_bands_note(target)])


def _bands_note(target: Target) -> str:
    if target.positive is not None:
        return f"Figures are the share of rows that are {spelled(target.classes[target.positive])}."
    if target.exposure is not None:
        return (
            f"Figures are for one unit of {target.exposure}, of which each band has an equal share."
        )
    if objective_of(target) == MEDIAN:
        return "The model predicts medians, so Actual is Expected plus the median miss."
    return "Figures are means."


def agreement(results: ValidationResults) -> ReportTable:
    """Make the table of how closely each member agrees with each other member."""
    ensemble = results.model.ensemble
    opinions = ensemble.validation.opinions
    mean_over_rows = partial(np.average, axis=1, weights=results.weights)
    if results.classes:
        title = "Rows on which two members vote alike, %"
        votes = opinions.argmax(axis=2).T
        closeness = np.array([mean_over_rows(votes == member_votes) for member_votes in votes])
        places = 1 if closeness.min() > 0.9 else 0
        texts = np.vectorize(percent)(closeness, places)
    else:
        title = "Mean gap between two members' values"
        values = opinions[:, :, 0].T
        gaps = np.array([mean_over_rows(abs(values - member_values)) for member_values in values])
        closeness = -gaps
        texts = np.vectorize(figure)(gaps, 3)
    shades = 0.05 + 0.5 * (closeness - closeness.min()) / (np.ptp(closeness) or 1)

    names = list(ensemble.pipelines)
    rows = []
    for place, name in enumerate(names):
        pairs = zip(texts[place], shades[place], strict=True)
        cells = [TableCell(text, shade=shade) for text, shade in pairs]
        cells[place] = TableCell()  # A member is not compared with itself.
        rows.append(TableRow(name, cells))
    return ReportTable(["", *names], rows, title)


def error_by_agreement(results: ValidationResults) -> ReportTable:
    """Make the table of the model's error, in groups of rows by how far the members agree."""
    opinions = results.model.ensemble.validation.opinions
    if results.classes:
        groups = _by_majority(opinions.argmax(axis=2))
        headings = ["Voting alike", "Rows", "", "Error %"]
    else:
        groups = _by_quarter(opinions[:, :, 0].std(axis=1))
        headings = ["Their std. deviation", "Rows", "", "RMSE"]
    rows = []
    for name, group in groups.items():
        error = results.error(group)
        error_text = percent(error) if results.classes else figure(error, 3)
        cells = [TableCell(f"{group.sum():,}"), TableCell(bar=group.mean()), TableCell(error_text)]
        rows.append(TableRow(name, cells))
    return ReportTable(headings, rows, "The model's error, by members' agreement")


def _by_majority(votes: Integers) -> dict[str, Booleans]:
    """Group rows by how many members back the commonest vote. `votes` is (rows, members)."""
    members = votes.shape[1]
    backers = [(votes == member_votes[:, None]).sum(axis=1) for member_votes in votes.T]
    majorities = np.max(backers, axis=0)
    largest_first = np.unique(majorities)[::-1]
    return {f"{size} of {members}": majorities == size for size in largest_first}


def _by_quarter(values: Floats) -> dict[str, Booleans]:
    """Group rows by the quarter of the values in which each lies."""
    tops = np.unique(np.quantile(values, [0.25, 0.5, 0.75, 1], method="higher"))
    groups: dict[str, Booleans] = {}
    for low, high in pairwise([-np.inf, *tops]):
        name = f"up to {figure(high, 3)}"  # Quarters that round alike become one.
        in_quarter = (values > low) & (values <= high)
        groups[name] = groups.get(name, False) | in_quarter
    return groups
