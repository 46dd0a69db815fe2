"""Two versions of a model on one file: which predictions change, and which version is better."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from votary.batch.scoring import MAX_SHOWN_FAULTS, Progress, read_tables, screen_chunks
from votary.errors import InputError, Notice, quoted
from votary.evaluation.measures import MEASURES, Estimate, mean_of
from votary.schema import Label, Target, merge_warnings
from votary.schema.spelling import as_text, fold_text
from votary.store import Score, StoredModel
from votary.support.arrays import Booleans, Floats, Integers
from votary.tables import ReadOptions, Table, match_targets

# These judge the class that was chosen, which costs may move away from the most probable.
_DECISION_MEASURES = ("error", "balanced_accuracy")
_MIN_ROWS_FOR_VERDICT = 30  # With fewer rows, the standard error is itself mostly noise.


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
    target = _common_target(*models)
    for model in models:
        model.ensemble.combiner(combiner)
    old = _answer(models[0], target, path, combiner, options, lambda done: progress(done / 2))
    new = _answer(models[1], target, path, combiner, options, lambda done: progress(0.5 + done / 2))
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
        both = [_measure(answers, labelled, truth, target, costs) for answers in (old, new)]
        scores = [_score(model, estimates) for model, estimates in zip(models, both, strict=True)]
        before, after = (estimates[judged_by] for estimates in both)
        gain = before - after
        if len(truth) >= _MIN_ROWS_FOR_VERDICT and abs(gain.value) > 2 * gain.standard_error():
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
    path: Path,
    combiner: str | None,
    options: ReadOptions,
    progress: Progress,
) -> _VersionPredictions:
    ensemble, schema = model.ensemble, model.ensemble.schema
    places = _places(model, target)
    parts: list[tuple[NDArray[Any], ...]] = []
    faults: list[Notice] = []
    warnings: list[Notice] = []
    tables = read_tables(path, options, schema)
    for chunk in screen_chunks(tables, schema, strict=False):
        rows, size = np.flatnonzero(chunk.sound), len(chunk.table)
        outputs, choices = np.zeros((size, target.outputs)), np.zeros(size, np.int64)
        targets = np.full(size, np.nan)
        if len(rows):
            said = ensemble.outputs(chunk.values, combiner)
            outputs[np.ix_(rows, places)], choices[rows] = said, places[ensemble.choose(said)]
            targets[rows] = _targets(chunk.table, rows, chunk.first_row, target)
        parts.append((chunk.sound, outputs, choices, targets))
        faults = (faults + chunk.faults)[:MAX_SHOWN_FAULTS]
        warnings = merge_warnings(warnings + chunk.warnings)
        progress(chunk.table.progress)
    sound, outputs, choices, targets = map(np.concatenate, zip(*parts, strict=True))
    return _VersionPredictions(sound, outputs, choices, targets, faults, warnings)


def _targets(table: Table, rows: Integers, first_row: int, target: Target) -> Floats:
    targets = np.full(len(rows), np.nan)
    try:
        found = match_targets(replace(table, frame=table.frame[rows], faults=[]), target)
    except InputError as error:
        if not error.errors:
            raise
        fault = error.errors[0]
        raise InputError(str(replace(fault, row=first_row + int(rows[fault.row or 0])))) from None
    if found is not None:
        targets[found[1]] = found[0]
    return targets


def _measure(
    answers: _VersionPredictions,
    rows: Booleans,
    truth: NDArray[Any],
    target: Target,
    costs: Floats | None,
) -> dict[str, Estimate]:
    """The measures that these rows allow: an AUC, for one, needs two classes."""
    outputs, choices = answers.outputs[rows], answers.choices[rows]
    certain = np.eye(target.outputs)[choices]
    estimates = {
        name: estimate
        for name, measure in MEASURES[target.task].items()
        if (estimate := measure(certain if name in _DECISION_MEASURES else outputs, truth))
    }
    if costs is not None:
        estimates["cost"] = mean_of((choices != truth) * costs[truth])
    return estimates


def _score(model: StoredModel, estimates: dict[str, Estimate]) -> Score:
    score: Score = {"version": model.version}
    for name, estimate in estimates.items():
        score |= {name: float(estimate.value), f"{name}_se": estimate.standard_error()}
    return score


def _changes(
    old: _VersionPredictions, new: _VersionPredictions, sound: Booleans, target: Target
) -> Iterator[dict[str, Any]]:
    """The commonest first."""
    pairs = np.column_stack([old.choices, new.choices])[sound & (old.choices != new.choices)]
    kinds, counts = np.unique(pairs, axis=0, return_counts=True)
    for index in np.argsort(-counts, kind="stable"):
        before, after = (target.classes[choice] for choice in kinds[index])
        yield {"from": before, "to": after, "rows": int(counts[index])}
