"""Noticing outcomes that came after their ids were scored again, and did not say so.

Such an outcome goes to its id's latest prediction. If it is about that one, an older row of the id
can hardly foretell it better.
"""

from dataclasses import replace

import numpy as np

from votary.evaluation.evidence import MIN_ROWS, paired_gain
from votary.evaluation.measures import mean_of
from votary.monitoring.assessment.samples import Sample, SampleReader
from votary.monitoring.scores import LOOKS
from votary.records import History, Record
from votary.store import StoredModel
from votary.support.arrays import Floats

_CHECKED_ROWS = 2000
_STEPS_BACK = (1, 4, 16, 64)  # An id that is scored nightly changes little in one step.
_HARMLESS_GAIN = 0.01  # As a share of the loss.


def fit_earlier_rows(history: History, model: StoredModel) -> bool:
    """Say whether a window's outcomes fit earlier rows of their ids better, beyond noise."""
    share = _CHECKED_ROWS / max(history.count_labelled(), 1)
    for back in _STEPS_BACK:
        pairs = history.untimed_with_earlier(back, share)
        if len(pairs) < MIN_ROWS:
            return False
        if _are_earlier_better(pairs, model):
            return True
    return False


def _are_earlier_better(pairs: list[tuple[Record, Record]], model: StoredModel) -> bool:
    """Replay both rows of each pair, since two versions may have answered them."""
    reader = SampleReader(model)
    own = [later for later, _ in pairs]
    # The older row takes the newer one's place, so that both meet the same outcome.
    older = [later._replace(row=earlier.row) for later, earlier in pairs]
    own_rows = reader.replay([own])
    older_rows = reader.replay([older])
    if own_rows is None or older_rows is None:
        return False

    is_fair = own_rows.is_readable & older_rows.is_readable
    # A version remembers the outcomes of rows that it learned from, and an id's often stay alike.
    is_fair &= ~reader.is_learned(own_rows) & ~reader.is_learned(older_rows)
    older_rows.labels.cells[:] = own_rows.labels.cells
    own_rows, outcomes = reader.counted(own_rows[is_fair])
    older_rows, _ = reader.counted(older_rows[is_fair])
    if len(outcomes) < MIN_ROWS:
        return False
    own_loss = mean_of(_squared_misses(own_rows, model), outcomes.weights)
    older_loss = mean_of(_squared_misses(older_rows, model), outcomes.weights)
    gain = paired_gain(own_loss, older_loss, outcomes)
    return gain.surely_exceeds(_HARMLESS_GAIN * own_loss.value, tries=LOOKS * len(_STEPS_BACK))


def _squared_misses(records: Sample, model: StoredModel) -> Floats:
    outputs = model.ensemble.outputs(records.values)
    return np.asarray(np.sum(replace(records, outputs=outputs).misses ** 2, axis=1))
