"""Stopping at targets that look like a slipped unit, or like a code for unknown.

Fitted as they are, they spoil every answer. Left out, they would lower the totals if they are real.
The table cannot show which they are, so the user must say.
"""

from collections.abc import Iterable

from votary.errors import MAX_FAULTS, InputError, Notice, Remedy, listed
from votary.evaluation.outcomes import LabelledRows
from votary.evaluation.wild_targets import find_codes, find_wild_targets
from votary.options import TrainOptions
from votary.schema import Target
from votary.support.arrays import Integers
from votary.support.text import figure

_COUNTING = "Rows count from 0, after the header."


def refuse_wild_targets(
    rows: LabelledRows, places: Integers, target: Target, options: TrainOptions
) -> None:
    """Raise InputError if some targets are wild. `places` are the rows' places in their table."""
    real = options.inherited.real_targets
    # What was said of an earlier table's outliers does not cover far larger ones.
    if options.keep_outliers and not real:
        return
    remedy = Remedy("keep_outliers", (True,), "If it is real, give {}.")
    faults = _faults(rows, places, target, real, remedy)
    if faults:
        raise InputError(faults[0], faults[:MAX_FAULTS], _ending(faults))


def wild_target_warnings(
    rows: LabelledRows, places: Integers, target: Target, real: Iterable[float] = ()
) -> list[Notice]:
    """Warn of wild targets among rows that are only scored, as the scores then say little."""
    faults = _faults(rows, places, target, tuple(real), None)
    if not faults:
        return []
    first = faults[0]
    return [Notice(first.row, first.column, first.statement + _ending(faults), first.code)]


def _faults(
    rows: LabelledRows,
    places: Integers,
    target: Target,
    real: tuple[float, ...],
    remedy: Remedy | None,
) -> list[Notice]:
    if target.classes:
        return []
    targets = rows.outcomes.targets
    is_code = find_codes(targets, real)
    is_wild = is_code.copy()
    is_wild[~is_code] = find_wild_targets(targets[~is_code], rows.values.numbers[~is_code], real)
    others = targets[~is_wild]
    span = f"run from {figure(others.min())} to {figure(others.max())}"
    faults = []
    for row in is_wild.nonzero()[0]:
        finding = f"is far beyond the other targets, which {span}, and outweighs them all"
        if is_code[row]:
            finding = f"looks like a code for unknown, as the other targets {span}"
        statement = f"{figure(targets[row])} {finding}. Mend it, or leave it blank."
        faults.append(
            Notice(int(places[row]), target.name, statement, "wild_target", remedy=remedy)
        )
    return faults


def _ending(faults: list[Notice]) -> str:
    others = [fault.row for fault in faults[1:]]
    if not others:
        return f" {_COUNTING}"
    if len(others) == 1:
        return f" The same goes for row {others[0]}. {_COUNTING}"
    return (
        f" The same goes for {len(others):,} more rows: {listed(others, MAX_FAULTS)}. {_COUNTING}"
    )
