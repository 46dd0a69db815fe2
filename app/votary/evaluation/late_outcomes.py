"""Which records are old enough to be judged, when some kinds of outcome take longer than others.

If defaults are known in a week and repayments in a year, the last year's labelled records are all
defaults. They would favour whichever version expects more of them.
"""

import numpy as np

from votary.evaluation.evidence import Gain
from votary.support.arrays import Booleans, Floats, Integers, shares_below

_MAX_CLASSES = 20  # The commonest are looked at.
_BANDS = 4  # Of a quantity's values, each of which counts as a kind of outcome.
_STRAGGLERS = 0.01  # This share of each kind may come too late to be waited for.
# No delay can yet be longer than the oldest record's age. So the longest one is believed only once
# the records go back this many times as far.
_PATIENCE = 1.25


def count_settled(
    times: Integers, delays: Floats, targets: Floats, now: int, *, are_classes: bool
) -> int:
    """Count the records, from the oldest on, that have had the time to get any kind of outcome.

    A record with no outcome has NaN as its target. All count if no kind comes sooner than another.
    """
    is_labelled = ~np.isnan(targets)
    if is_labelled.all() or not is_labelled.any():
        return len(times)
    known_delays = delays[is_labelled]
    kinds = _kinds(targets[is_labelled], are_classes=are_classes)
    if not _differ_in_delay(known_delays, kinds):
        return len(times)

    complete = int(np.argmin(is_labelled))
    longest_delay = max(np.quantile(known_delays[kind], 1 - _STRAGGLERS) for kind in kinds)
    if now - times[0] < _PATIENCE * longest_delay:
        return complete
    old_enough = int(np.searchsorted(times, now - longest_delay, side="right"))
    return max(old_enough, complete)


def _kinds(targets: Floats, *, are_classes: bool) -> list[Booleans]:
    """Mark the outcomes of each class, or of each band of values."""
    keys = targets if are_classes else np.floor(_BANDS * shares_below(targets))
    distinct, counts = np.unique_counts(keys)
    commonest = distinct[np.argsort(-counts)][:_MAX_CLASSES]
    return [keys == key for key in commonest]


def _differ_in_delay(delays: Floats, kinds: list[Booleans]) -> bool:
    """Say whether the delays' ranks go with any kind of outcome, beyond noise."""
    ranks = shares_below(delays)
    if len(kinds) < 2 or not np.ptp(ranks):
        return False
    strongest = max(abs(np.corrcoef(ranks, kind)[0, 1]) for kind in kinds)
    return Gain(strongest, len(delays) ** -0.5).surely_exceeds(tries=2 * len(kinds))
