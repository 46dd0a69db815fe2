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
from votary.training.encoding.text import out_of_fold_scores, read_corpus
from votary.training.fits import on_one_thread
from votary.training.scoring.caveats import score_caveats
from votary.training.scoring.leaks import leak_warnings
from votary.training.shuffles import Shuffles, plan_shuffles

_SCORED_ROWS = 5000


@dataclass(frozen=True)
class Findings:
    ranking: list[dict[str, Any]]
    warnings: list[str]
    data_hash: str
    shuffles: Shuffles


def examine(data: TrainingData) -> Findings:
    job = data.job
    learned = job.all_folds[-1].fitted
    rows = EncodingRows.of(job, learned if len(learned) else job.held_out)
    texts = [place for place, column in enumerate(job.schema.columns) if column.type == "text"]
    rows = rows.head(_SCORED_ROWS) if texts else rows
    schema, numbers, targets = job.schema, rows.values.numbers.copy(), job.targets[rows.rows]
    # A text cannot be split, so it stands as its score for the target, learned from other rows.
    for place in texts:
        corpus = read_corpus(job.schema, rows, place)
        with on_one_thread():
            scores = out_of_fold_scores(corpus, corpus.rows.centred[:, :1])
        schema = _stand_in(schema, numbers, place, scores)
    leaks = list(leak_warnings(schema, numbers, targets))
    # So does a column of many categories, where a branch for each would explain anything.
    for place in open_ended_in(schema):
        means = fit_target_means(rows, [(place, place)], with_counts=False)
        schema = _stand_in(schema, numbers, place, means.cross_fitted)
    ranking: list[dict[str, Any]] = [
        {"name": c.name, "gain": c.gain} for c in rank_columns(schema, numbers, targets)
    ]
    digest = hashlib.sha256(np.ascontiguousarray(job.values.numbers).data)
    digest.update(np.ascontiguousarray(job.targets).data)
    if job.weights is not None:
        digest.update(job.weights.data)
    shuffles = plan_shuffles(job, [column["name"] for column in ranking])
    return Findings(ranking, [*leaks, *score_caveats(data)], digest.hexdigest(), shuffles)


def _stand_in(schema: Schema, numbers: Floats, place: int, scores: Floats) -> Schema:
    """Write the first rows' scores over a column, and give the schema that says so."""
    numbers[:, place] = np.nan
    numbers[: len(scores), place] = scores[:, 0]
    columns = list(schema.columns)
    columns[place] = NumericColumn(name=columns[place].name)
    return replace(schema, columns=tuple(columns))
