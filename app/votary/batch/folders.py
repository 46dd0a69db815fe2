"""Scoring many files, here or on a cluster. A file that fails does not stop the others."""

from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Self

from votary.batch.paths import BatchPaths
from votary.batch.scoring import FileResult, Progress, ScoreOptions, blank_answers, score_file
from votary.errors import InputError, NotFoundError, StoreError, VotaryError
from votary.store import Store, StoredModel
from votary.support.parallel import open_executor

_SAME_PATHS_ADVICE = (
    "Dask workers need the store, the input and the output at the same paths as here."
)


@dataclass(frozen=True)
class _VersionAddress:
    """What a worker needs to load the very version that this process has."""

    root: Path | str
    trusts_code: bool
    name: str
    version: int
    checksums: str  # These differ between any two versions with different files.

    @classmethod
    def of(cls, store: Store, model: StoredModel) -> Self:
        root = store.root.absolute() if isinstance(store.root, Path) else store.root
        checksums = str(store.manifest(model.name, model.version)["checksums"])
        return cls(root, store.trusts_code, model.name, model.version, checksums)


def score_folder(
    model: StoredModel, plan: Sequence[BatchPaths], options: ScoreOptions, progress: Progress
) -> list[FileResult]:
    """Score some files one after another."""
    blank_answers(model, options)  # A bad option is one mistake, not one for each file.

    def advance(files_done: int, share: float) -> None:
        progress((files_done + share) / len(plan))

    return [
        _score_or_fail(model, paths, options, partial(advance, index))
        for index, paths in enumerate(plan)
    ]


def score_on_cluster(
    model: StoredModel,
    store: Store,
    plan: Sequence[BatchPaths],
    options: ScoreOptions,
    progress: Progress,
    address: str,
) -> list[FileResult]:
    """Score some files on a Dask cluster, with one task for each file.

    Writing is atomic, so a task that dies with its worker can run again.
    """
    blank_answers(model, options)  # A bad option is one mistake, not one for each file.
    score = partial(_score_on_worker, _VersionAddress.of(store, model), replace(options, jobs=1))
    tasks = (partial(score, paths.absolute()) for paths in plan)
    stamps_before = [_output_stamp(paths) for paths in plan]
    results = []
    with open_executor(dask=address) as executor:
        for index, result in enumerate(executor.run(tasks)):
            paths = plan[index]
            if not result.error and _output_stamp(paths) == stamps_before[index]:
                result = _not_shared(paths, "A worker wrote the output, but it is not here.")
            results.append(replace(result, paths=paths))
            progress(len(results) / len(plan))
    return results


def _score_or_fail(
    model: StoredModel, paths: BatchPaths, options: ScoreOptions, progress: Progress
) -> FileResult:
    """Score a file, and return any error as its result."""
    try:
        return score_file(model, paths, options, progress)
    except VotaryError as error:
        # A copy has no traceback, which would keep the file's chunks in memory.
        return FileResult(paths, copy(error))


def _score_on_worker(
    address: _VersionAddress, options: ScoreOptions, paths: BatchPaths
) -> FileResult:
    """Score a file on a Dask worker, which loads the version from the store."""
    model = _load(address)
    if not paths.source.exists():
        return _not_shared(paths, f"A worker cannot see {str(paths.source)!r}.")
    return _score_or_fail(model, paths, options, lambda _: None)


def _not_shared(paths: BatchPaths, symptom: str) -> FileResult:
    """Make the result for a file that a worker and this machine do not both see."""
    return FileResult(paths, InputError(f"{symptom} {_SAME_PATHS_ADVICE}"))


@lru_cache(maxsize=1)
def _load(address: _VersionAddress) -> StoredModel:
    """Load a version once for all of a worker's tasks, provided that it is the expected one."""
    store = Store(address.root, address.trusts_code)
    with suppress(NotFoundError):
        model = store.load(address.name, address.version)
        if _VersionAddress.of(store, model) == address:
            return model
    raise StoreError(
        f"A worker does not have the same model at {str(address.root)!r}. {_SAME_PATHS_ADVICE}"
    )


def _output_stamp(paths: BatchPaths) -> tuple[int, int] | None:
    """Return a value that changes whenever the output is replaced."""
    if paths.output is None or not paths.output.exists():
        return None
    status = paths.output.stat()
    return status.st_ino, status.st_mtime_ns
