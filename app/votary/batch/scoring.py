"""Scoring one file, a chunk at a time."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import joblib
import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from votary.batch.columns import answer_columns, kept_names, side_by_side
from votary.batch.paths import BatchPaths
from votary.batch.screening import ScreenedChunk, screen
from votary.batch.writing import writers
from votary.ensemble.combiners.own_weights import Weights
from votary.errors import InputError, Notice, VotaryError, Wording, as_keywords
from votary.inspection.contributions import explain
from votary.monitoring.drift import DriftDetector, DriftFinding
from votary.schema import Schema, Values, merge_warnings
from votary.store import StoredModel
from votary.support.arrays import Floats
from votary.tables import ReadOptions, Table, read_chunks

_Item = TypeVar("_Item")
Progress: TypeAlias = Callable[[float], None]  # It is given the share of the work that is done.

CHUNK_ROWS = 16_384
MAX_SHOWN_FAULTS = 10

# Threads share a chunk, a piece each, so memory does not grow with the number of threads. Nor does
# that number change the pieces, and so it cannot change the last digits of the answers.
_PIECE_ROWS = 1024
_EXPLAINED_ROWS = 8  # Explaining a row costs thousands of predictions.


@dataclass(frozen=True, kw_only=True)
class ScoreOptions:
    """How to read a file, how to score its rows, and what to write for each."""

    combiner: str | None = None
    weights: Weights = ()
    threshold: float | None = None
    keep: tuple[str, ...] = ()
    strict: bool = False
    coverage: float | None = None
    explain: bool = False
    for_class: str | None = None
    jobs: int | None = None
    read: ReadOptions = field(default_factory=ReadOptions)
    wording: Wording = as_keywords  # How the file of bad rows spells the options that it advises.


@dataclass
class FileResult:
    """The outcome of scoring one file: its counts, its notices and its drift."""

    paths: BatchPaths
    error: VotaryError | None = None  # Why a file in a folder could not be scored at all.
    scored: int = 0
    rejected: int = 0
    faults: list[Notice] = field(default_factory=list)  # The first few.
    warnings: list[Notice] = field(default_factory=list)
    mix: list[dict[str, Any]] | None = None  # Each class's share of the predictions.
    drift: list[DriftFinding] = field(default_factory=list)

    def count(self, chunk: ScreenedChunk) -> None:
        """Add a chunk's rows and notices."""
        self.scored += len(chunk.values)
        self.rejected += len(chunk.table) - len(chunk.values)
        self.faults = (self.faults + chunk.faults)[:MAX_SHOWN_FAULTS]
        self.warnings = merge_warnings(self.warnings + chunk.warnings)

    def to_json(self, wording: Wording) -> dict[str, Any]:
        """Return the result as a document, with any advised option in a front end's spelling."""
        return {
            "file": str(self.paths.source),
            "output": None if self.error else str(self.paths.output),
            "rejects": str(self.paths.rejects) if self.rejected else None,
            "error": self.error.worded(wording) if self.error else None,
            "scored": self.scored,
            "rejected": self.rejected,
            "faults": [fault.to_json(wording) for fault in self.faults],
            "warnings": [warning.to_json(wording) for warning in self.warnings],
            "mix": self.mix,
            "drift": [asdict(finding) for finding in self.drift],
        }


def score_file(
    model: StoredModel,
    paths: BatchPaths,
    options: ScoreOptions,
    progress: Progress = lambda _: None,
) -> FileResult:
    """Write the answers for a file's sound rows, set its bad rows aside, and look for drift."""
    no_answers = blank_answers(model, options)
    tables = read_tables(paths.source, options.read, model.ensemble.schema)
    first_table = next(tables)
    kept = kept_names(first_table, model, options.keep)
    schema = model.ensemble.schema.expecting(kept)
    chunks = screen_chunks(chain([first_table], tables), schema, strict=options.strict)

    adjusted = model.adjusted(options.combiner, options.weights, options.threshold)
    drift = DriftDetector(adjusted, options.combiner)
    answer = partial(_answer, model, options)
    result = FileResult(paths)
    share_done = 0.0
    with writers(paths) as (output, rejects), _threads(options.jobs) as pool:
        started = ((chunk, pool.map(answer, _pieces(chunk.values, options))) for chunk in chunks)
        for chunk, answered_pieces in _one_ahead(started):
            share_per_row = (chunk.table.progress - share_done) / len(chunk.table)
            frames = [no_answers]
            outputs = [np.empty((0, schema.target.outputs))]
            for frame, piece_outputs in answered_pieces:
                frames.append(frame)
                outputs.append(piece_outputs)
                share_done += share_per_row * len(frame)
                progress(share_done)
            answers = pl.concat(frames)
            output.write(side_by_side(chunk.cells(kept), answers))
            if chunk.faults:
                rejects.write(chunk.rejects(options.wording))
            keys = chunk.owners(schema)
            drift.add(chunk.values, chunk.unseen, outputs=np.concatenate(outputs), keys=keys)
            result.count(chunk)
        progress(1.0)
    return replace(result, mix=drift.mix(), drift=drift.findings())


def blank_answers(model: StoredModel, options: ScoreOptions) -> pl.DataFrame:
    """Return the answers' columns with no rows, or fail if the model cannot take the options."""
    frame, _ = _answer(model, options, model.sample[:1])
    return frame.clear()


def read_tables(path: Path, options: ReadOptions, schema: Schema) -> Iterator[Table]:
    """Yield a file's rows, a chunk at a time."""
    try:
        yield from read_chunks(path, options, schema=schema, rows=CHUNK_ROWS)
    except OSError as error:  # The disk may fail, or the file be deleted meanwhile.
        raise InputError(f"Cannot read {str(path)!r}: {error.strerror or error}.") from error


def screen_chunks(
    tables: Iterable[Table], schema: Schema, *, strict: bool
) -> Iterator[ScreenedChunk]:
    """Screen a file's chunks in turn. A warning about the whole file is passed on only once."""
    first_row = 0
    passed_on: list[Notice] = []
    for table in tables:
        new_warnings = [warning for warning in table.warnings if warning not in passed_on]
        passed_on += new_warnings
        yield screen(replace(table, warnings=new_warnings), schema, first_row, strict=strict)
        first_row += len(table)


def _answer(
    model: StoredModel, options: ScoreOptions, values: Values
) -> tuple[pl.DataFrame, Floats]:
    """Score some rows, and return the file's columns of answers, and the combiner's outputs."""
    model = model.adjusted(options.combiner, options.weights, options.threshold)
    prediction = model.ensemble.predict(values, options.combiner, (), options.coverage)
    explanation = None
    if options.explain:
        explanation = explain(model, values, options.combiner, options.for_class)
    outputs = prediction.probabilities
    if outputs is None:
        outputs = prediction.predictions[:, None]
    return answer_columns(prediction, explanation), outputs


def _pieces(values: Values, options: ScoreOptions) -> list[Values]:
    """Cut a chunk's rows into the pieces that threads take."""
    rows = _EXPLAINED_ROWS if options.explain else _PIECE_ROWS
    return [values[start : start + rows] for start in range(0, len(values), rows)]


def _one_ahead(items: Iterator[_Item]) -> Iterator[_Item]:
    """Yield each item only once the next is made, so that reading and scoring overlap."""
    current = next(items)
    for following in items:
        yield current
        current = following
    yield current


@contextmanager
def _threads(jobs: int | None) -> Iterator[ThreadPoolExecutor]:
    """Yield a pool of scoring threads, whose waiting work is cancelled when the block ends."""
    pool = ThreadPoolExecutor(jobs or joblib.cpu_count())
    with threadpool_limits(1):  # BLAS's own threads would fight the pool's for the cores.
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)
