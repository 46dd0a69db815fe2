"""Finding people or things that have several rows in a table, whether or not a column names them.

If such rows share their outcome, a member can remember it, and random folds would reward that.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from numpy.typing import NDArray

from votary.evaluation.outcomes import Outcomes
from votary.evaluation.repeats.agreement import Repeats, Targets, Use
from votary.evaluation.repeats.by_column import explains, lies_within, repeats_by_column
from votary.evaluation.repeats.linking import joined_groups
from votary.evaluation.repeats.near_copies import near_copies
from votary.schema import Schema, Values
from votary.support.arrays import Floats

__all__ = ["Repeats", "Use", "find_repeats", "joined_groups", "with_found_groups"]

_MIN_ROWS = 40
_NEARLY_ALL = 0.9


def find_repeats(
    schema: Schema,
    values: Values,
    targets: NDArray[Any],
    other_columns: Mapping[str, Floats] | None = None,
) -> Repeats | None:
    """Find the groups of rows that are one person or thing, if that bears on validation.

    `other_columns` holds a key for each cell of the columns that are not features.
    """
    if len(targets) < _MIN_ROWS:
        return None
    truth = Targets(targets, are_classes=bool(schema.target.classes))
    candidates = list(repeats_by_column(schema, values.numbers, truth, other_columns or {}))
    is_covered = any(found.use is Use.NEW and found.is_widespread for found in candidates)
    if not is_covered:
        candidates.extend(near_copies(schema, values.numbers, truth))

    # A shop's size fingerprints the shop. If the shop itself is a feature that carries signal, its
    # own verdict stands for both.
    candidates = [
        found for found in candidates if not _stands_for_a_category(found, schema, values.numbers)
    ]
    # Some of a person's rows may lie close together, and the rest must not be taken for strangers.
    candidates = [
        found for found in candidates if not any(_is_part(found, other) for other in candidates)
    ]
    best = max(candidates, key=_priority, default=None)
    if best is not None and best.use is Use.NEW and not best.is_widespread:
        # Where many rows stand alone and some repeat, the rows to come may do the same.
        return replace(best, use=Use.MOSTLY_NEW)
    return best


def with_found_groups(schema: Schema, values: Values, outcomes: Outcomes) -> Outcomes:
    """Give rows that no column has grouped the groups that they show, for their standard errors."""
    if outcomes.groups is not None:
        return outcomes
    repeats = find_repeats(schema, values, outcomes.targets)
    if repeats is None or repeats.use is Use.MOSTLY_KNOWN:
        return outcomes
    return replace(outcomes, groups=repeats.groups)


def _stands_for_a_category(found: Repeats, schema: Schema, numbers: Floats) -> bool:
    if not found.is_fingerprint:
        return False
    categories = [
        place for place, column in enumerate(schema.columns) if column.type == "categorical"
    ]
    return any(explains(numbers[:, place], found.groups) for place in categories)


def _is_part(found: Repeats, other: Repeats) -> bool:
    """Say whether near copies are only pieces of other groups, which are scored as new too.

    Copies in the steady columns are whole, even if they lie inside a wider category.
    """
    is_in_all_columns = found.column is None and not found.is_fingerprint
    if not is_in_all_columns or other.use is Use.MOSTLY_KNOWN:
        return False
    is_finer = found.groups.max() > other.groups.max()
    return bool(is_finer) and lies_within(found.groups, other.groups, share=_NEARLY_ALL)


def _priority(found: Repeats) -> tuple[bool, bool, bool, float]:
    """Prefer what stops a leak, what covers most rows, and a column that a person can recognise."""
    return found.use is Use.NEW, found.is_widespread, not found.is_fingerprint, found.share
