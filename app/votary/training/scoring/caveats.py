"""Reasons to doubt the scores that lie in the rows that were scored."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from numpy.typing import NDArray

from votary.errors import listed
from votary.support.arrays import Floats
from votary.training.data import TrainingData
from votary.training.folds import Fold

_MAX_COPIED_SHARE = 0.2  # As a share of the scored rows, beyond what chance would give.


def score_caveats(data: TrainingData) -> Iterator[str]:
    job = data.job
    held_out = np.concatenate([fold.held_out for fold in job.folds])
    if classes := job.schema.target.classes:
        absent = np.setdiff1d(np.arange(len(classes)), job.targets[held_out])
        if len(absent):
            yield (
                f"No validation row is of class {listed((classes[i] for i in absent), most=10)}. "
                "The scores say nothing about it, and a learned combiner may never predict it."
            )
    yield from _copies("validation", [job.values.numbers], job.folds[0])
    if data.test and len(job.folds[0].fitted):
        seen, new = len(job.values), len(data.test.values)
        fold = Fold(np.arange(seen), seen + np.arange(new))
        yield from _copies("test", [job.values.numbers, data.test.values.numbers], fold)


def _copies(role: str, tables: list[Floats], fold: Fold) -> Iterator[str]:
    """Rows of a few coarse columns repeat by chance, as they still do with each column shuffled."""
    share = _share_seen(_fingerprints(tables, shuffle=False), fold)
    if share < _MAX_COPIED_SHARE:
        return
    if share - _share_seen(_fingerprints(tables, shuffle=True), fold) >= _MAX_COPIED_SHARE:
        yield (
            f"About {100 * share:.0f} % of the {role} rows are exact copies of rows that the model "
            "learned from. Unless new rows will be too, the scores are too good: remove the copies."
        )


def _share_seen(fingerprints: NDArray[np.uint64], fold: Fold) -> float:
    return float(np.isin(fingerprints[fold.held_out], fingerprints[fold.fitted]).mean())


def _fingerprints(tables: list[Floats], *, shuffle: bool) -> NDArray[np.uint64]:
    """A hash of each row, made a column at a time to spare memory."""
    random = np.random.default_rng(0)
    hashes = np.zeros(sum(map(len, tables)), dtype=np.uint64)
    for index in range(tables[0].shape[1]):
        cells = np.concatenate([table[:, index] for table in tables])
        if shuffle:
            random.shuffle(cells)
        hashes = pl.DataFrame({"before": hashes, "cell": cells}).hash_rows().to_numpy()
    return hashes
