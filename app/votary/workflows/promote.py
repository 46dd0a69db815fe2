"""Making a version current only if it beats the current one on rows that neither has seen."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, partial

import numpy as np

from votary.batch.screening import ScreenedChunk, screen
from votary.errors import InputError, VotaryError, counted
from votary.evaluation.baselines import baseline_for
from votary.evaluation.formatting import HEADINGS, format_score
from votary.evaluation.measures import LOSSES, auc
from votary.evaluation.metrics import as_loss
from votary.inspection.changes import ChangeWatch
from votary.monitoring.overlap import overlap_warnings, rows_seen
from votary.monitoring.scores import MIN_ROWS_FOR_VERDICT
from votary.schema import Schema, Values
from votary.store import Score, Store, StoredModel
from votary.tables import ReadOptions, Table
from votary.workflows.compare import Comparison, compare_tables
from votary.workflows.labelled import read_whole

_SURE = 3.0  # Standard errors by which a version must beat chance on its validation rows.


@dataclass(frozen=True, kw_only=True)
class Promotion:
    promoted: bool
    against: int | None  # The version that was current.
    reason: str
    judged_by: str | None = None
    scores: list[Score] | None = None  # That version's and the new one's, on the test rows.
    warnings: list[str] = field(default_factory=list)


def check_comparable(store: Store, name: str, test: object, options: ReadOptions) -> None:
    """Fail now, not after minutes of training, if the current version cannot be scored."""
    if (version := store.current(name)) is None:
        return
    schema = store.load(name, version).ensemble.schema
    try:
        table = read_whole(test, options, schema)
        table.column(schema.target.name)
        screen(table, schema, first_row=0)
    except InputError as error:
        raise InputError(
            f"--promote-if-better must score the current version, {version}, on the test table. "
            f"{error}"
        ) from None


def promote_if_better(
    store: Store, name: str, version: int, test: object, options: ReadOptions
) -> Promotion:
    """If another version is promoted meanwhile, this one must beat that."""
    model, read = store.load(name, version), cache(partial(read_whole, test, options))
    while True:
        current, watch = store.current(name), ChangeWatch(store, name)
        promotion = _judge(store, current, model, read)
        if not promotion.promoted:
            return promotion
        if store.promote_over(name, version, current):
            return replace(promotion, warnings=promotion.warnings + watch.warnings(version))


def _judge(
    store: Store, current: int | None, new: StoredModel, read: Callable[[Schema], Table]
) -> Promotion:
    if current in (None, new.version):
        return Promotion(promoted=True, against=None, reason="There was no other version to beat.")
    try:
        pair = store.load(new.name, current), new
        result = compare_tables(pair, lambda schema: iter([read(schema)]), new_classes=True)
    except VotaryError as error:
        reason = f"It cannot be compared with version {current}. {error}"
        return Promotion(promoted=False, against=current, reason=reason)
    before, after = (screen(read(m.ensemble.schema), m.ensemble.schema, first_row=0) for m in pair)
    promoted, reason = _verdict(result)
    if promoted and (objection := _objection(result, pair, before, after)):
        promoted, reason = False, f"{reason} But {objection}"
    warnings = overlap_warnings(pair[0], before.values) + overlap_warnings(new, after.values)
    warnings += [str(warning) for warning in result.warnings if warning.code == "unweighted"]
    if result.rejected:
        rows = counted(result.rejected, "test row")
        warnings.append(f"Left out {rows} that one of the versions cannot read. {result.faults[0]}")
    return Promotion(
        promoted=promoted,
        against=current,
        reason=reason,
        judged_by=result.judged_by,
        scores=result.scores,
        warnings=warnings,
    )


def _verdict(result: Comparison) -> tuple[bool, str]:
    """A lead within noise is enough, or a night's worth of new rows could never win."""
    if result.scores is None:
        return False, "No test row that both versions can read has a target."
    (old, new), measure = result.scores, result.judged_by
    if new[measure] is None:
        return False, f"{HEADINGS[measure]} cannot be measured on the classes of the test rows."
    before, after = (as_loss(measure, score[measure]) for score in (old, new))
    noise = "within noise" if result.better is None else "beyond noise"
    is_tie = math.isclose(before, after)
    outcome = "a tie" if is_tie else f"{'better' if after < before else 'worse'}, {noise}"
    return after < before and not is_tie, (
        f"{HEADINGS[measure]} on {counted(result.labelled, 'test row')} is "
        f"{format_score(new, measure)}, against version {old['version']}'s "
        f"{format_score(old, measure)}: {outcome}."
    )


def _objection(
    result: Comparison,
    pair: tuple[StoredModel, StoredModel],
    old: ScreenedChunk,
    new: ScreenedChunk,
) -> str | None:
    """Why a better score is not to be trusted. The chunks are the test rows as each reads them."""
    if result.labelled < MIN_ROWS_FOR_VERDICT:
        return f"a verdict needs {MIN_ROWS_FOR_VERDICT} rows."
    if lost := set(np.flatnonzero(old.sound & ~new.sound).tolist()):
        fault = next(fault for fault in new.faults if fault.row in lost)
        return f"it refuses {counted(len(lost), 'test row')} that the other answers. {fault}"
    if _learned_from(pair[1], new.values) and not _learned_from(pair[0], old.values):
        return "it was trained on test rows, and the other was not. Keep them out of training."
    if not _has_learned(pair[1]):
        return "in validation it did no better than chance, beyond noise."
    return None


def _learned_from(model: StoredModel, values: Values) -> bool:
    """Its members learned from the validation rows that it keeps, unless those were given."""
    record = model.record
    were_learned = record["rows"]["training"] and "validation" not in record["options"]
    return bool(were_learned and rows_seen(model, values))


def _has_learned(model: StoredModel) -> bool:
    """A model of shuffled labels can lead by luck, or because the target's level has moved.

    On their validation rows, its members neither beat the baseline nor rank the rows well. Their
    plain mean is judged, which no fitted combiner flatters.
    """
    seen, target = model.ensemble.validation, model.ensemble.schema.target
    outputs, loss = seen.opinions.mean(axis=1), LOSSES[seen.task]
    baseline = baseline_for(replace(target, metric=None), seen.targets, seen.weights)
    constant = np.broadcast_to(baseline, outputs.shape)
    gain = loss(constant, seen.targets, seen.weights) - loss(outputs, seen.targets, seen.weights)
    if gain.value > _SURE * gain.standard_error():
        return True
    classes = seen.targets
    if seen.task == "regression":  # As scores for two classes: below the mean, and above it.
        outputs, classes = np.hstack([-outputs, outputs]), (classes > baseline).astype(np.int64)
    area = auc(outputs, classes, seen.weights)
    return area is not None and area.value - 0.5 > _SURE * area.standard_error()
