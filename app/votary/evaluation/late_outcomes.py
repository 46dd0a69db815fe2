"""Which records are old enough to be judged, when some kinds of outcome take longer than others.

If defaults are known in a week and repayments in a year, the last year's labelled records are all
defaults. They would favour whichever version expects more of them.
"""

from dataclasses import dataclass

import numpy as np

from votary.evaluation.evidence import Gain
from votary.support.arrays import Booleans, Floats, Integers, shares_below
from votary.support.times import DAY, HOUR

_MAX_CLASSES = 20  # The commonest are looked at.
_BANDS = 4  # Of a quantity's values, each of which counts as a kind of outcome.
_STRAGGLERS = 0.01  # This share of each kind may come too late to be waited for.
# No delay can yet be longer than the oldest record's age. So the longest one is believed only once
# the records go back this many times as far.
_PATIENCE = 1.25
_COHORTS = 20  # Delays are compared within these, since only short ones are known of young records.
_HARMLESS_CORRELATION = 0.02
# Only a kind's latest arrivals count, or one upload of old outcomes would set the wait for ever.
_RECENT = 90 * DAY
# One upload may be sorted by outcome. Its parts come within this time, and this share of the delay.
_ONE_UPLOAD = HOUR
_ONE_UPLOAD_SHARE = 0.05


@dataclass(frozen=True, eq=False)
class Arrivals:
    """Some outcomes, with the times of their predictions and of their arrival. Oldest first."""

    made: Integers
    arrived: Integers
    targets: Floats
    are_classes: bool

    def __len__(self) -> int:
        return len(self.made)

    def __getitem__(self, rows: Booleans) -> "Arrivals":
        return Arrivals(self.made[rows], self.arrived[rows], self.targets[rows], self.are_classes)

    def depend_on_outcome(self) -> bool:
        """Say whether some kind of outcome comes sooner than others of records of the same age."""
        cohorts = _cohorts(self.made)
        delays = self.arrived - self.made
        ranks = _centred(shares_below(delays), cohorts)
        kinds = _kinds(self.targets, are_classes=self.are_classes)
        if _come_together(delays.astype(np.float64), kinds, cohorts):
            return False
        for kind in kinds:
            contrast = _centred(kind.astype(np.float64), cohorts)
            products = ranks * contrast
            scale = float(np.linalg.norm(ranks) * np.linalg.norm(contrast))
            link = Gain(abs(products.sum()), float(np.linalg.norm(products)))
            if link.surely_exceeds(_HARMLESS_CORRELATION * scale, tries=2 * len(kinds)):
                return True
        return False

    def longest_delay(self) -> int:
        """Return the time in which the slowest kind of outcome has lately come, but for a few."""
        delays = []
        for kind in _kinds(self.targets, are_classes=self.are_classes):
            own = self[kind]
            recent = own[own.arrived >= own.arrived.max() - _RECENT]
            delays.append(np.quantile(recent.arrived - recent.made, 1 - _STRAGGLERS))
        return max(int(max(delays)), 0)

    def have_levelled_off(self, moment: int) -> bool:
        """Say whether the oldest records have gone for a while with hardly a new outcome."""
        return bool(moment - self.made[0] >= _PATIENCE * self.longest_delay())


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
    if _come_together(known_delays, kinds, _cohorts(times[is_labelled])):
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


def _cohorts(made: Integers) -> Integers:
    return np.floor(_COHORTS * shares_below(made)).astype(np.int64)


def _centred(values: Floats, cohorts: Integers) -> Floats:
    means = np.bincount(cohorts, values) / np.maximum(np.bincount(cohorts), 1)
    return np.asarray(values - means[cohorts])


def _come_together(delays: Floats, kinds: list[Booleans], cohorts: Integers) -> bool:
    """Say whether the kinds' mean delays differ by no more than one upload takes."""
    beyond_usual = _centred(delays, cohorts)
    spread = np.ptp([beyond_usual[kind].mean() for kind in kinds])
    return bool(spread < min(_ONE_UPLOAD, _ONE_UPLOAD_SHARE * np.median(delays)))


def _differ_in_delay(delays: Floats, kinds: list[Booleans]) -> bool:
    """Say whether the delays' ranks go with any kind of outcome, beyond noise."""
    ranks = shares_below(delays)
    if len(kinds) < 2 or not np.ptp(ranks):
        return False
    strongest = max(abs(np.corrcoef(ranks, kind)[0, 1]) for kind in kinds)
    return Gain(strongest, len(delays) ** -0.5).surely_exceeds(tries=2 * len(kinds))
