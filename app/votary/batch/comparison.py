"""Two versions of a model on the same rows: which predictions change, and which is better."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from votary.batch.labelled import sound_targets
from votary.batch.scoring import MAX_SHOWN_FAULTS, Progress, read_tables, screen_chunks
from votary.errors import InputError, NotFoundError, Notice, quoted
from votary.evaluation.measures import Estimate
from votary.monitoring.replay import as_table
from votary.monitoring.scores import MIN_ROWS_FOR_VERDICT, as_score, measure
from votary.schema import Label, Schema, Target, merge_warnings
from votary.schema.spelling import as_text, fold_text
from votary.store import Score, StoredModel
from votary.support.arrays import Booleans, Floats, Integers
from votary.tables import ReadOptions, Table

if TYPE_CHECKING:
    from votary.records import History

_Reader: TypeAlias = Callable[[Schema], Iterator[Table]]  # Gives the same rows for each version.


@dataclass(frozen=True, kw_only=True)
class Comparison:
    rows: int  # That both versions can read.
    rejected: int
    changed: int
    changes: list[dict[str, Any]] | None  # Counts of rows by class, `from` and `to`.
    mean_change: float  # Of the predicted value, or of the probability that moved most in a row.
    largest_change: float
    labelled: int
    scores: list[Score] | None  # One for each version, shaped like a line of the leaderboard.
    judged_by: str
    better: int | None  # The version that has less of that measure beyond noise, if either has.
    faults: list[Notice]  # The first few.
    warnings: list[Notice]


@dataclass(frozen=True)
class _VersionPredictions:
    """One version's answers for every row of the file. Those of unsound rows mean nothing."""

    sound: Booleans
    outputs: Floats  # (rows, outputs), over the classes of both versions.
    choices: Integers
    targets: Floats  # NaN where there is none.
    faults: list[Notice]
    warnings: list[Notice]


def compare(
    models: tuple[StoredModel, StoredModel],
    path: Path,
    combiner: str | None,
    options: ReadOptions,
    progress: Progress,
) -> Comparison:
    return _compare(models, partial(read_tables, path, options), combiner, progress)


def compare_records(
    models: tuple[StoredModel, StoredModel],
    history: "History",
    combiner: str | None,
    progress: Progress,
) -> Comparison:
    """Replay each id's latest row through both versions."""
    from votary.monitoring.monitor import freshness

    if (span := history.span()) is None:
        raise NotFoundError(f"Model {history.model!r} has no records to replay.")
    total = history.count_ids()

    def read(schema: Schema) -> Iterator[Table]:
        done = 0
        for records in history.chunks():
            rows, targets = zip(*((record.row, record.target) for record in records), strict=True)
            done += len(records)
            yield replace(as_table(rows, schema, targets), progress=done / total)

    result = _compare(models, read, combiner, progress)
    newer = max(models, key=lambda model: model.version)
    counts = history.count(span[0], span[1] - span[0] + 1, freshness(newer))
    if learned := sum(count.labelled - count.fresh for count in counts):
        message = (
            f"{learned:,} of the outcomes are older than version {newer.version}. If it learned "
            "from them, its scores are too good: --since leaves them out."
        )
        result.warnings.append(Notice(None, None, message, "seen_outcomes"))
    return result


def _compare(
    models: tuple[StoredModel, StoredModel],
    read: _Reader,
    combiner: str | None,
    progress: Progress,
) -> Comparison:
    target = _common_target(*models)
    for model in models:
        model.ensemble.combiner(combiner)
    old = _answer(models[0], target, read, combiner, lambda done: progress(done / 2))
    new = _answer(models[1], target, read, combiner, lambda done: progress(0.5 + done / 2))
    if len(old.sound) != len(new.sound):
        raise InputError(
            "The versions find different rows in the file. Give --header or --no-header."
        )
    faults = sorted(dict.fromkeys(old.faults + new.faults), key=lambda fault: fault.row or 0)
    if not (sound := old.sound & new.sound).any():
        raise InputError(f"No row can be read by both versions. {faults[0]}")

    moves = np.abs(new.outputs - old.outputs)[sound].max(axis=1)
    changed = (old.choices != new.choices)[sound] if target.classes else moves > 0
    labelled = sound & ~np.isnan(old.targets)
    costs = _costs(models, target)
    judged_by = "cost" if costs is not None else "log_loss" if target.classes else "rmse"
    scores = better = None
    if labelled.any():
        truth = old.targets[labelled].astype(np.int64 if target.classes else np.float64)
        both = [_measure(answers, labelled, truth, costs) for answers in (old, new)]
        scores = [
            {"version": model.version} | as_score(estimates)
            for model, estimates in zip(models, both, strict=True)
        ]
        before, after = (estimates[judged_by] for estimates in both)
        gain = before - after
        if len(truth) >= MIN_ROWS_FOR_VERDICT and abs(gain.value) > 2 * gain.standard_error():
            better = models[gain.value > 0].version
    return Comparison(
        rows=int(sound.sum()),
        rejected=int((~sound).sum()),
        changed=int(changed.sum()),
        changes=list(_changes(old, new, sound, target)) if target.classes else None,
        mean_change=float(moves.mean()),
        largest_change=float(moves.max()),
        labelled=int(labelled.sum()),
        scores=scores,
        judged_by=judged_by,
        better=better,
        faults=faults[:MAX_SHOWN_FAULTS],
        warnings=list(dict.fromkeys(old.warnings + new.warnings)),
    )


def _common_target(old: StoredModel, new: StoredModel) -> Target:
    """The target with the classes of both versions, since a class may have come or gone."""
    one, other = old.ensemble.schema.target, new.ensemble.schema.target
    if (one.task, fold_text(one.name)) != (other.task, fold_text(other.name)):
        raise InputError(
            f"Version {old.version} is a {one.task} of {quoted(one.name)} and version "
            f"{new.version} a {other.task} of {quoted(other.name)}, so they cannot be compared."
        )
    added = [label for label in other.classes if one.vocabulary.find(as_text(label)) is None]
    classes: list[Label] = [*one.classes, *added]
    if {type(label) for label in classes} not in ({bool}, {int}, {float}, {int, float}):
        classes = list(map(as_text, classes))
    return replace(one, classes=tuple(sorted(classes)))


def _costs(models: tuple[StoredModel, StoredModel], target: Target) -> Floats | None:
    """One price list for both: the second version's, or else the first's."""
    for model in reversed(models):
        policy = model.ensemble.policy
        if policy is not None and policy.costs is not None:
            costs = np.ones(target.outputs)
            costs[_places(model, target)] = policy.costs
            return costs
    return None


def _places(model: StoredModel, target: Target) -> Integers:
    """Where a version's outputs lie among the common ones."""
    classes = model.ensemble.schema.target.classes
    return np.array([target.index(as_text(label)) for label in classes] or [0])


def _answer(
    model: StoredModel,
    target: Target,
    read: _Reader,
    combiner: str | None,
    progress: Progress,
) -> _VersionPredictions:
    ensemble, schema = model.ensemble, model.ensemble.schema
    places = _places(model, target)
    parts: list[tuple[NDArray[Any], ...]] = []
    faults: list[Notice] = []
    warnings: list[Notice] = []
    for chunk in screen_chunks(read(schema), schema, strict=False):
        rows, size = np.flatnonzero(chunk.sound), len(chunk.table)
        outputs, choices = np.zeros((size, target.outputs)), np.zeros(size, np.int64)
        targets = np.full(size, np.nan)
        if len(rows):
            said = ensemble.outputs(chunk.values, combiner)
            outputs[np.ix_(rows, places)], choices[rows] = said, places[ensemble.choose(said)]
            targets[rows] = sound_targets(chunk, target)
        parts.append((chunk.sound, outputs, choices, targets))
        faults = (faults + chunk.faults)[:MAX_SHOWN_FAULTS]
        warnings = merge_warnings(warnings + chunk.warnings)
        progress(chunk.table.progress)
    sound, outputs, choices, targets = map(np.concatenate, zip(*parts, strict=True))
    return _VersionPredictions(sound, outputs, choices, targets, faults, warnings)


def _measure(
    answers: _VersionPredictions, rows: Booleans, truth: NDArray[Any], costs: Floats | None
) -> dict[str, Estimate]:
    estimates = measure(answers.outputs[rows], answers.choices[rows], truth, costs)
    return {name: estimate for name, estimate in estimates.items() if estimate}


def _changes(
    old: _VersionPredictions, new: _VersionPredictions, sound: Booleans, target: Target
) -> Iterator[dict[str, Any]]:
    """The commonest first."""
    pairs = np.column_stack([old.choices, new.choices])[sound & (old.choices != new.choices)]
    kinds, counts = np.unique(pairs, axis=0, return_counts=True)
    for index in np.argsort(-counts, kind="stable"):
        before, after = (target.classes[choice] for choice in kinds[index])
        yield {"from": before, "to": after, "rows": int(counts[index])}
