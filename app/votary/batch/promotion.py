"""Making a version current only if it beats the current one on rows that neither has seen."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, partial

import numpy as np

from votary.batch.comparison import Comparison, compare_tables
from votary.batch.labelled import read_whole
from votary.batch.screening import screen
from votary.errors import InputError, VotaryError, counted
from votary.evaluation.formatting import HEADINGS, format_score
from votary.evaluation.measures import auc
from votary.inspection.changes import ChangeWatch
from votary.monitoring.overlap import overlap_warnings
from votary.monitoring.scores import MIN_ROWS_FOR_VERDICT, as_loss
from votary.schema import Schema
from votary.store import Score, Store, StoredModel
from votary.tables import ReadOptions, Table

_SURE = 3.0  # Standard errors by which a version must rank its validation rows above chance.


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
    promoted, reason = _verdict(result, new)
    warnings = [warning for model in pair for warning in _overlap(model, read)]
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


def _verdict(result: Comparison, model: StoredModel) -> tuple[bool, str]:
    """A lead within noise is enough, or a night's worth of new rows could never win."""
    if result.scores is None:
        return False, "No test row that both versions can read has a target."
    (old, new), measure = result.scores, result.judged_by
    scores = (
        f"{HEADINGS[measure]} on {counted(result.labelled, 'test row')} is "
        f"{format_score(new, measure)}, against version {old['version']}'s "
        f"{format_score(old, measure)}"
    )
    before, after = (as_loss(measure, score[measure]) for score in (old, new))
    noise = "within noise" if result.better is None else "beyond noise"
    if new[measure] is None:
        return False, f"{HEADINGS[measure]} cannot be measured on the classes of the test rows."
    if math.isclose(before, after):
        return False, f"{scores}: a tie."
    if after > before:
        return False, f"{scores}: worse, {noise}."
    if result.labelled < MIN_ROWS_FOR_VERDICT:
        return False, f"{scores}, but a verdict needs {MIN_ROWS_FOR_VERDICT} rows."
    if not _has_learned(model):
        return False, f"{scores}, but in validation it did no better than chance, beyond noise."
    return True, f"{scores}: better, {noise}."


def _has_learned(model: StoredModel) -> bool:
    """A model of shuffled labels can lead by luck, or because the target's level has moved.

    Its members cannot rank their own validation rows. No fitted combiner flatters this measure.
    """
    seen = model.ensemble.validation
    outputs, classes = seen.opinions.mean(axis=1), seen.targets
    if seen.task == "regression":
        outputs, classes = outputs * [-1, 1], (classes > classes.mean()).astype(np.int64)
    area = auc(outputs, classes)
    return area is not None and area.value - _SURE * area.standard_error() > 0.5


def _overlap(model: StoredModel, read: Callable[[Schema], Table]) -> list[str]:
    schema = model.ensemble.schema
    return overlap_warnings(model, screen(read(schema), schema, first_row=0).values)
