"""Scoring many files, here or on a cluster. One that fails does not stop the others."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

from votary.batch.paths import Places
from votary.batch.scoring import Outcome, Progress, ScoreOptions, blank_answers, score_file
from votary.errors import StoreError, VotaryError
from votary.store import Store, StoredModel
from votary.store.format import read, read_manifest
from votary.support.parallel import Workers

_SHARE = "Dask workers need the store, the input and the output at the same paths as here."


def score_folder(
    model: StoredModel, plan: Sequence[Places], options: ScoreOptions, progress: Progress
) -> list[Outcome]:
    blank_answers(model, options)  # A bad option is one mistake, not one for each file.

    def advance(files_done: int, share: float) -> None:
        progress((files_done + share) / len(plan))

    return [
        _attempt(model, places, options, partial(advance, index))
        for index, places in enumerate(plan)
    ]


def score_on_cluster(
    model: StoredModel,
    store: Store,
    plan: Sequence[Places],
    options: ScoreOptions,
    progress: Progress,
    address: str,
) -> list[Outcome]:
    """One task a file. Writing is atomic, so a task that dies with its worker can run again."""
    blank_answers(model, options)
    folder = store.folder(model.name, model.version).absolute()
    score = partial(_score_there, folder, _fingerprint(folder), replace(options, jobs=1))
    tasks = (
        partial(score, Places(places.source.absolute(), places.output and places.output.absolute()))
        for places in plan
    )
    before = [_stamp(places) for places in plan]
    outcomes = []
    for index, outcome in enumerate(Workers(dask=address).run(tasks)):
        places = plan[index]
        if not outcome.error and _stamp(places) == before[index]:
            outcome = Outcome(places, f"A worker wrote the output, but it is not here. {_SHARE}")
        outcomes.append(replace(outcome, places=places))
        progress(len(outcomes) / len(plan))
    return outcomes


def _attempt(
    model: StoredModel, places: Places, options: ScoreOptions, progress: Progress
) -> Outcome:
    try:
        return score_file(model, places, options, progress)
    except VotaryError as error:
        return Outcome(places, str(error))


def _score_there(folder: Path, fingerprint: str, options: ScoreOptions, places: Places) -> Outcome:
    model = _load(folder, fingerprint)
    if not places.source.exists():
        return Outcome(places, f"A worker cannot see {str(places.source)!r}. {_SHARE}")
    return _attempt(model, places, options, lambda _: None)


@lru_cache(maxsize=1)
def _load(folder: Path, fingerprint: str) -> StoredModel:
    if not folder.is_dir() or _fingerprint(folder) != fingerprint:
        raise StoreError(f"A worker does not have the same model at {str(folder)!r}. {_SHARE}")
    return read(folder)


def _fingerprint(folder: Path) -> str:
    return str(read_manifest(folder)["checksums"])


def _stamp(places: Places) -> tuple[int, int] | None:
    """Changes when the output is replaced."""
    if places.output is None or not places.output.exists():
        return None
    status = places.output.stat()
    return status.st_ino, status.st_mtime_ns
