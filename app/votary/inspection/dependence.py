"""Partial dependence (Friedman, 2001): the mean answer when every row is given the same cell."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from votary.errors import InputError, quoted
from votary.schema import Column, Label, TextColumn
from votary.schema.spelling import CellError
from votary.store import StoredModel
from votary.support.arrays import Floats

_POINTS = 20


@dataclass(frozen=True, eq=False)
class Dependence:
    """How a model's answer follows one column, on average over real rows."""

    column: str
    values: list[Any]  # The column's cells, as a user would send them.
    # (values,) The mean prediction, for one unit of any exposure. For classes, (values, classes).
    means: Floats
    classes: tuple[Label, ...] | None


def partial_dependence(
    model: StoredModel,
    column: str,
    cells: Sequence[object] | None = None,
    combiner: str | None = None,
) -> Dependence:
    """Average the answers over the version's sample of rows, at each of some cells of a column."""
    ensemble = model.ensemble
    schema = ensemble.schema
    place = schema.index(column)
    chosen = schema.columns[place]
    if isinstance(chosen, TextColumn):
        raise InputError(f"{quoted(chosen.name)} is free text, which has no values to follow.")
    rows = model.sample[np.arange(len(model.sample))]  # This is a copy, to write in.
    points = _usual(chosen, rows.numbers[:, place]) if cells is None else _read(chosen, cells)

    weights = ensemble.validation.row_weights[: len(rows)]
    exposures = schema.exposures(rows)
    total = weights.sum()
    if exposures is not None and place != schema.exposure_place:
        total = weights @ exposures
    means = np.empty((len(points), schema.target.outputs))
    for index, point in enumerate(points):
        rows.numbers[:, place] = point
        means[index] = weights @ ensemble.outputs(rows, combiner) / total

    values = [None if np.isnan(point) else chosen.show(point) for point in points]
    classes = schema.target.classes
    return Dependence(chosen.name, values, means if classes else means[:, 0], classes or None)


def _usual(column: Column, sample: Floats) -> list[float]:
    """Return the commonest categories, or numbers at even steps through the sample."""
    known = sample[~np.isnan(sample)]
    points, counts = np.unique_counts(known if len(known) else [column.typical])
    if column.levels:
        points = points[np.argsort(-counts, kind="stable")[:_POINTS]]
    elif len(points) > _POINTS:
        points = np.quantile(known, (np.arange(_POINTS) + 0.5) / _POINTS, method="inverted_cdf")
    return [float(point) for point in np.unique(points)]


def _read(column: Column, cells: Sequence[object]) -> list[float]:
    if isinstance(cells, str) or not isinstance(cells, Iterable):
        raise InputError(f"The values of {quoted(column.name)} must be a list, even of one.")
    try:
        return [_read_cell(column, cell) for cell in cells]
    except CellError as error:
        raise InputError(replace(error.at(0, column.name), row=None)) from None


def _read_cell(column: Column, cell: object) -> float:
    """Read one cell. A category that the model never met has no effect of its own to show."""
    if cell is None and column.takes_gaps:
        return np.nan
    value, warning = column.read(cell)
    if warning is not None and column.levels and not value >= 0:
        raise CellError(f"The model has no category {quoted(cell)}.")
    return value
