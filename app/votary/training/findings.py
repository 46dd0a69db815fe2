"""What a table shows by itself, with no model: which columns tell most, and reasons for doubt."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from votary.errors import Notice, listed
from votary.evaluation.leaks import Leak, leaking_columns
from votary.evaluation.repeats import Repeats, Use
from votary.impurity.ranking import rank_columns
from votary.schema import NumericColumn, Schema
from votary.support.arrays import Floats
from votary.training.encoding.base import EncodingRows
from votary.training.encoding.folds import open_ended_in
from votary.training.encoding.target_means import fit_target_means
from votary.training.encoding.text import out_of_fold_scores, read_corpus
from votary.training.fits import on_one_thread
from votary.training.job import FitJob
from votary.training.shuffles import Shuffles, plan_shuffles

_SCORED_ROWS = 5000


@dataclass(frozen=True)
class Findings:
    """What is known of a table before any member is fitted."""

    ranking: list[dict[str, Any]]
    leaks: list[Leak]
    warnings: list[Notice]
    data_hash: str
    shuffles: Shuffles


def examine(job: FitJob, repeats: Repeats | None = None) -> Findings:
    """Rank a table's columns, and look for leaks."""
    rates = job.of_rates()
    rows = EncodingRows.of(rates, job.learned if len(job.learned) else job.held_out)
    schema = job.schema
    texts = [place for place, column in enumerate(schema.columns) if column.type == "text"]
    if texts:
        rows = rows.head(_SCORED_ROWS)
    numbers = rows.values.numbers.copy()
    targets = rates.targets[rows.rows]
    if schema.exposure_place is not None:  # Rates follow it by their very making.
        numbers[:, schema.exposure_place] = 1

    # A text cannot be split, so it stands as its score for the target, learned from other rows.
    for place in texts:
        is_blank = np.isnan(numbers[:, place])
        corpus = read_corpus(job.schema, rows, place)
        with on_one_thread():
            scores = out_of_fold_scores(corpus, corpus.rows.centred[:, :1])
        schema = _stand_in(schema, numbers, place, scores)
        numbers[is_blank, place] = np.nan
    groups = job.groups if repeats is None else repeats.groups
    people = None if groups is None else groups[rows.rows]
    leaks = list(leaking_columns(schema, numbers, targets, people))
    if repeats is not None and repeats.use is not Use.NEW:
        # The column that parts the rows may be no id at all, but a code of the outcome.
        among_rows = leaking_columns(schema, numbers, targets)
        of_column = [leak for leak in among_rows if leak.columns == (repeats.column,)]
        leaks += [leak for leak in of_column if leak not in leaks]

    # So does a column of many categories, where a branch for each would explain anything.
    for place in open_ended_in(schema):
        means = fit_target_means(rows, [(place, place)], with_counts=False)
        schema = _stand_in(schema, numbers, place, means.cross_fitted)
    ranked = rank_columns(schema, numbers, targets)
    return Findings(
        ranking=[{"name": column.name, "gain": column.gain} for column in ranked],
        leaks=leaks,
        warnings=[*(leak.warning() for leak in leaks), *_unscored_classes(job)],
        data_hash=_hash_table(job),
        shuffles=plan_shuffles(job, [column.name for column in ranked]),
    )


def _stand_in(schema: Schema, numbers: Floats, place: int, scores: Floats) -> Schema:
    """Write the first rows' scores over a column, and return the schema that says so."""
    numbers[:, place] = np.nan
    numbers[: len(scores), place] = scores[:, 0]
    columns = list(schema.columns)
    columns[place] = NumericColumn(name=columns[place].name)
    return replace(schema, columns=tuple(columns))


def _unscored_classes(job: FitJob) -> Iterator[Notice]:
    classes = job.schema.target.classes
    absent = np.setdiff1d(np.arange(len(classes)), job.targets[job.held_out])
    if len(absent):
        labels = [classes[index] for index in absent]
        statement = (
            f"No validation row is of class {listed(labels, most=10)}. The scores say nothing "
            "about it, and a learned combiner may never predict it."
        )
        yield Notice.general(statement, "unscored_class")


def _hash_table(job: FitJob) -> str:
    digest = hashlib.sha256(np.ascontiguousarray(job.values.numbers).data)
    digest.update(np.ascontiguousarray(job.targets).data)
    if job.weights is not None:
        digest.update(job.weights.data)
    return digest.hexdigest()
