"""Two versions of a model on the same rows: which predictions change, and which is better."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from votary.batch.scoring import MAX_SHOWN_FAULTS, Progress, read_tables, screen_chunks
from votary.batch.screening import ScreenedChunk
from votary.errors import InputError, NotFoundError, Notice, quoted
from votary.evaluation.measures import Estimate
from votary.evaluation.metrics import as_score, metric_of
from votary.monitoring.outcomes import known_outcomes, unweighted_warning
from votary.monitoring.replay import as_table
from votary.monitoring.scores import MIN_ROWS_FOR_VERDICT, Criterion
from votary.schema import Label, Schema, Target, merge_warnings
from votary.schema.spelling import as_text, fold_text
from votary.store import Score, StoredModel
from votary.support.arrays import Booleans, Floats, Integers
from votary.tables import ReadOptions, Table
from votary.workflows.labelled import sound_labels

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
    better: int | None  # The version that leads in that measure beyond noise, if either does.
    faults: list[Notice]  # The first few.
    warnings: list[Notice]


@dataclass(frozen=True)
class _VersionPredictions:
    """One version's answers for every row of the file. Those of unsound rows mean nothing."""

    sound: Booleans
    outputs: Floats  # (rows, outputs), over the classes of both versions.
    choices: Integers
    labels: Floats  # (rows, 2) Targets and weights; NaN where there is none.
    faults: list[Notice]
    warnings: list[Notice]


def compare(
    models: tuple[StoredModel, StoredModel],
    path: Path,
    combiner: str | None,
    options: ReadOptions,
    progress: Progress,
) -> Comparison:
    return compare_tables(models, partial(read_tables, path, options), combiner, progress)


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
            done += len(records)
            table = as_table([(record.row, record.target) for record in records], schema)
            yield replace(table, progress=done / total)

    result = compare_tables(models, read, combiner, progress)
    newer = max(models, key=lambda model: model.version)
    counts = history.count(span[0], span[1] - span[0] + 1, freshness(newer))
    if learned := sum(count.labelled - count.fresh for count in counts):
        message = (
            f"{learned:,} of the outcomes are older than version {newer.version}. If it learned "
            "from them, its scores are too good: --since leaves them out."
        )
        result.warnings.append(Notice(None, None, message, "seen_outcomes"))
    return result


def compare_tables(
    models: tuple[StoredModel, StoredModel],
    read: _Reader,
    combiner: str | None = None,
    progress: Progress = lambda _: None,
    *,
    new_classes: bool = False,
) -> Comparison:
    """With `new_classes`, a class that neither version has counts as an error, and is no fault."""
    target = _common_target(*models)
    for model in models:
        model.ensemble.combiner(combiner)
    weight = models[1].ensemble.schema.weight or models[0].ensemble.schema.weight
    labels_of = partial(sound_labels, target=target, weight=weight, new_classes=new_classes)
    answer = partial(_answer, target, read, labels_of, combiner)
    old = answer(models[0], lambda done: progress(done / 2))
    new = answer(models[1], lambda done: progress(0.5 + done / 2))
    if len(old.sound) != len(new.sound):
        raise InputError(
            "The versions find different rows in the file. Give --header or --no-header."
        )
    faults = sorted(dict.fromkeys(old.faults + new.faults), key=lambda fault: fault.row or 0)
    if not (sound := old.sound & new.sound).any():
        raise InputError(f"No row can be read by both versions. {faults[0]}")

    moves = np.abs(new.outputs - old.outputs)[sound].max(axis=1)
    changed = (old.choices != new.choices)[sound] if target.classes else moves > 0
    # Records are replayed with a version's own columns, so only one version may have met weights.
    counts, outcomes = known_outcomes(np.fmax(old.labels, new.labels)[sound], target)
    labelled, warnings = np.flatnonzero(sound)[counts], old.warnings + new.warnings
    criterion = Criterion(metric_of(target), _costs(models, target))
    scores = better = None
    if len(labelled):
        warnings += unweighted_warning(outcomes, weight)
        both = [
            criterion.measure(one.outputs[labelled], one.choices[labelled], outcomes)
            for one in (old, new)
        ]
        scores = [
            {"version": model.version} | as_score(_defined(estimates, criterion.name))
            for model, estimates in zip(models, both, strict=True)
        ]
        before, after = (estimates[criterion.name] for estimates in both)
        if before and after and len(labelled) >= MIN_ROWS_FOR_VERDICT:
            gain = criterion.gain(after, before)
            if abs(gain.value) > 2 * gain.standard_error():
                better = models[int(gain.value > 0)].version
    return Comparison(
        rows=int(sound.sum()),
        rejected=int((~sound).sum()),
        changed=int(changed.sum()),
        changes=list(_changes(old, new, sound, target)) if target.classes else None,
        mean_change=float(moves.mean()),
        largest_change=float(moves.max()),
        labelled=len(labelled),
        scores=scores,
        judged_by=criterion.name,
        better=better,
        faults=faults[:MAX_SHOWN_FAULTS],
        warnings=list(dict.fromkeys(warnings)),
    )


def _common_target(old: StoredModel, new: StoredModel) -> Target:
    """The target with the classes of both versions, since a class may have come or gone.

    Its metric and its positive class are the second version's, unless only the first chose one.
    """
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
    chooser = one if one.metric and not other.metric else other
    common = replace(one, classes=tuple(sorted(classes)), metric=chooser.metric, positive=None)
    if chooser.positive is None:
        return common
    return replace(common, positive=common.index(as_text(chooser.classes[chooser.positive])))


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
    target: Target,
    read: _Reader,
    labels_of: Callable[[ScreenedChunk], Floats],
    combiner: str | None,
    model: StoredModel,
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
        labels = np.full((size, 2), np.nan)
        if len(rows):
            said = ensemble.outputs(chunk.values, combiner)
            outputs[np.ix_(rows, places)], choices[rows] = said, places[ensemble.choose(said)]
            labels[rows] = labels_of(chunk)
        parts.append((chunk.sound, outputs, choices, labels))
        faults = (faults + chunk.faults)[:MAX_SHOWN_FAULTS]
        warnings = merge_warnings(warnings + chunk.warnings)
        progress(chunk.table.progress)
    sound, outputs, choices, labels = map(np.concatenate, zip(*parts, strict=True))
    return _VersionPredictions(sound, outputs, choices, labels, faults, warnings)


def _defined(estimates: dict[str, Estimate | None], judged_by: str) -> dict[str, Estimate | None]:
    return {name: one for name, one in estimates.items() if one or name == judged_by}


def _changes(
    old: _VersionPredictions, new: _VersionPredictions, sound: Booleans, target: Target
) -> Iterator[dict[str, Any]]:
    """The commonest first."""
    pairs = np.column_stack([old.choices, new.choices])[sound & (old.choices != new.choices)]
    kinds, counts = np.unique(pairs, axis=0, return_counts=True)
    for index in np.argsort(-counts, kind="stable"):
        before, after = (target.classes[choice] for choice in kinds[index])
        yield {"from": before, "to": after, "rows": int(counts[index])}
