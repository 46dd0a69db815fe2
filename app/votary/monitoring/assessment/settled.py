"""Which records are settled: old enough that their outcomes have stopped coming."""

from dataclasses import replace

import numpy as np

from votary.evaluation.late_outcomes import Arrivals
from votary.monitoring.assessment.context import SAMPLED_ROWS
from votary.monitoring.assessment.samples import SampleReader
from votary.records import History
from votary.store import StoredModel
from votary.support import times

_NEARLY_ALL = 0.9  # Records with this share of their outcomes need not prove that no more come.


def read_arrivals(history: History, model: StoredModel) -> Arrivals | None:
    """Read a sample of all the model's outcomes, whatever the window, if it has any."""
    everything = History(history.connection, history.model)
    sampled = everything.arrivals(SAMPLED_ROWS / max(everything.count_labelled(), 1))
    if not sampled:
        return None
    made, arrived, labels = zip(*sampled, strict=True)
    reader = SampleReader(model)
    targets = np.array([reader.as_number(label) for label in labels], np.float64)
    are_classes = bool(model.ensemble.schema.target.classes)
    arrivals = Arrivals(np.array(made), np.array(arrived), targets, are_classes)
    known = arrivals[~np.isnan(targets)]
    return known if len(known) else None


def find_settled(window: History, arrivals: Arrivals) -> History | None:
    """Return the records that became settled in a window, or were made in it and are settled now.

    Its start is the end that was found when the window began, so that no record falls between
    two windows when the delays change.
    """
    now = times.now()
    end = _settled_before(window, arrivals, now)
    if end is None:
        return None
    start = _settled_before(window, arrivals, window.since)
    if start is None:
        start = int(arrivals.made[0])
    start = min(start, window.since - arrivals.longest_delay())
    return window.made_between(start, min(end, window.until))


def _settled_before(window: History, arrivals: Arrivals, moment: int) -> int | None:
    """Return the time before which records were settled, by what was known at a moment."""
    known = arrivals[arrivals.arrived <= moment]
    if not len(known):
        return None
    end = moment - known.longest_delay() + 1
    if known.have_levelled_off(moment):
        return end
    oldest = replace(window, since=int(known.made[0]), until=end)
    if oldest.count_known(moment + 1) >= _NEARLY_ALL * oldest.count_made():
        return end
    return None
