"""What a table shows by itself, with no model: which columns tell most, and reasons for doubt."""

import hashlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from votary.impurity.ranking import rank_columns
from votary.schema import NumericColumn, Schema
from votary.support.arrays import Floats
from votary.training.data import TrainingData
from votary.training.encoding.base import EncodingRows
from votary.training.encoding.folds import open_ended_in
from votary.training.encoding.target_means import fit_target_means
from votary.training.encoding.text import fit_text
from votary.training.fits import on_one_thread
from votary.training.scoring.caveats import score_caveats
from votary.training.scoring.leaks import leak_warnings

_SCORED_ROWS = 10_000


@dataclass(frozen=True)
class Findings:
    ranking: list[dict[str, Any]]
    warnings: list[str]
    data_hash: str


def examine(data: TrainingData) -> Findings:
    job = data.job
    rows = EncodingRows.of(job, job.all_folds[-1].fitted)
    if any(column.type == "text" for column in job.schema.columns):
        rows = rows.head(_SCORED_ROWS)
    with on_one_thread():
        schema, numbers = _with_scores(job.schema, rows)
    targets = job.targets[rows.rows]
    ranking = [{"name": c.name, "gain": c.gain} for c in rank_columns(schema, numbers, targets)]
    digest = hashlib.sha256(np.ascontiguousarray(job.values.numbers).data)
    digest.update(np.ascontiguousarray(job.targets).data)
    warnings = [*leak_warnings(schema, numbers, targets), *score_caveats(data)]
    return Findings(ranking, warnings, digest.hexdigest())


def _with_scores(schema: Schema, rows: EncodingRows) -> tuple[Schema, Floats]:
    """A text cannot be split, and a branch for each of many categories would explain anything.

    So such a column stands as its score for the target, learned from other rows.
    """
    columns, numbers = list(schema.columns), rows.values.numbers.copy()
    for place, column in enumerate(schema.columns):
        if column.type == "text":
            scores = fit_text(schema, rows, place).cross_fitted
        elif place in open_ended_in(schema):
            scores = fit_target_means(rows, [(place, place)], with_counts=False).cross_fitted
        else:
            continue
        columns[place], numbers[:, place] = NumericColumn(name=column.name), np.nan
        numbers[: len(scores), place] = scores[:, 0]
    return replace(schema, columns=tuple(columns)), numbers
