"""Scoring one file, a chunk at a time."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import joblib
import polars as pl
from threadpoolctl import threadpool_limits

from votary.batch.columns import answer_columns, beside, kept_names
from votary.batch.paths import BatchPaths
from votary.batch.screening import ScreenedChunk, screen
from votary.batch.writing import writers
from votary.ensemble.combiners.own_weights import Weights
from votary.errors import InputError, Notice, VotaryError, Wording, as_keywords
from votary.inspection.contributions import explain
from votary.monitoring.drift import DriftDetector, DriftFinding
from votary.schema import Schema, Values, merge_warnings
from votary.store import StoredModel
from votary.tables import ReadOptions, Table, read_chunks

_Item = TypeVar("_Item")
Progress: TypeAlias = Callable[[float], None]  # The share done.

CHUNK_ROWS = 16_384
MAX_SHOWN_FAULTS = 10

# Threads share a chunk, so memory does not grow with their number. The pieces are the same for any
# number, and so are the last digits of the answers.
_PIECE_ROWS = 1024
_EXPLAINED_ROWS = 8  # A row costs thousands of predictions.


@dataclass(frozen=True, kw_only=True)
class ScoreOptions:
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
    """What became of one file."""

    paths: BatchPaths
    error: VotaryError | None = None  # Why a file in a folder could not be scored at all.
    scored: int = 0
    rejected: int = 0
    faults: list[Notice] = field(default_factory=list)  # The first few.
    warnings: list[Notice] = field(default_factory=list)
    mix: list[dict[str, Any]] | None = None
    drift: list[DriftFinding] = field(default_factory=list)

    def to_json(self, wording: Wording) -> dict[str, Any]:
        document = {name: value for name, value in vars(self).items() if name != "paths"}
        return {
            "file": str(self.paths.source),
            "output": None if self.error else str(self.paths.output),
            "rejects": str(self.paths.rejects) if self.rejected else None,
            **document,
            "error": self.error.worded(wording) if self.error else None,
            "faults": [fault.to_json(wording) for fault in self.faults],
            "warnings": [warning.to_json(wording) for warning in self.warnings],
        }


def score_file(
    model: StoredModel,
    paths: BatchPaths,
    options: ScoreOptions,
    progress: Progress = lambda _: None,
) -> FileResult:
    answer = partial(_answer, model, options)
    no_answers = blank_answers(model, options)
    schema = model.ensemble.schema
    tables = read_tables(paths.source, options.read, schema)
    first = next(tables)
    kept = kept_names(first, model, options.keep)
    schema = schema.expecting(kept)
    chunks = screen_chunks(chain([first], tables), schema, strict=options.strict)

    result, done = FileResult(paths), 0.0
    with writers(paths) as (output, rejects), _threads(options.jobs) as pool:
        drift = DriftDetector(
            model.adjusted(options.combiner, options.weights, options.threshold), options.combiner
        )
        started = ((chunk, pool.map(answer, _pieces(chunk.values, options))) for chunk in chunks)
        for chunk, pieces in _one_ahead(started):
            frames, step = [no_answers], (chunk.table.progress - done) / len(chunk.table)
            for piece in pieces:
                frames.append(piece)
                progress(done := done + step * len(piece))
            answers = pl.concat(frames)
            output.write(beside(chunk.cells(kept), answers))
            if chunk.faults:
                rejects.write(chunk.rejects(options.wording))
            drift.add(chunk.values, chunk.unseen, answers["prediction"].to_numpy())
            _count(result, chunk)
        progress(1.0)
    return replace(result, mix=drift.mix(), drift=drift.findings())


def blank_answers(model: StoredModel, options: ScoreOptions) -> pl.DataFrame:
    """The answers' columns with no rows. This fails if the model cannot take the options."""
    return _answer(model, options, model.sample[:1]).clear()


def read_tables(path: Path, options: ReadOptions, schema: Schema) -> Iterator[Table]:
    try:
        yield from read_chunks(path, options, schema=schema, rows=CHUNK_ROWS)
    except OSError as error:  # Such as a failing disk, or a file deleted meanwhile.
        raise InputError(f"Cannot read {str(path)!r}: {error.strerror or error}.") from error


def screen_chunks(
    tables: Iterable[Table], schema: Schema, *, strict: bool
) -> Iterator[ScreenedChunk]:
    first_row = 0
    told: list[Notice] = []
    for table in tables:
        news = [warning for warning in table.warnings if warning not in told]
        told += news
        yield screen(replace(table, warnings=news), schema, first_row, strict=strict)
        first_row += len(table)


def _answer(model: StoredModel, options: ScoreOptions, values: Values) -> pl.DataFrame:
    model = model.adjusted(options.combiner, options.weights, options.threshold)
    prediction = model.ensemble.predict(values, options.combiner, (), options.coverage)
    reasons = (
        explain(model, values, options.combiner, options.for_class) if options.explain else None
    )
    return answer_columns(prediction, reasons)


def _pieces(values: Values, options: ScoreOptions) -> list[Values]:
    rows = _EXPLAINED_ROWS if options.explain else _PIECE_ROWS
    return [values[start : start + rows] for start in range(0, len(values), rows)]


def _one_ahead(items: Iterator[_Item]) -> Iterator[_Item]:
    """So that the next chunk is read while the threads score this one."""
    current = next(items)
    for following in items:
        yield current
        current = following
    yield current


@contextmanager
def _threads(jobs: int | None) -> Iterator[ThreadPoolExecutor]:
    pool = ThreadPoolExecutor(jobs or joblib.cpu_count())
    with threadpool_limits(1):  # BLAS's own threads would fight these for the cores.
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)


def _count(result: FileResult, chunk: ScreenedChunk) -> None:
    result.scored += len(chunk.values)
    result.rejected += len(chunk.table) - len(chunk.values)
    result.faults = (result.faults + chunk.faults)[:MAX_SHOWN_FAULTS]
    result.warnings = merge_warnings(result.warnings + chunk.warnings)
