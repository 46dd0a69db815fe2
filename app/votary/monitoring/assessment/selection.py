"""How the records that have an outcome were selected from all those of their age."""

from enum import Enum, auto

import numpy as np

from votary.evaluation.fair_sample import Sampling

_TAILS = (0.02, 0.98)  # A few rows get past any cut-off, by a person's decision.
_LEAST_CUT_OFF = 0.15  # The share of the other rows that a cut-off must account for.


class Selection(Enum):
    """What decides whether a record has an outcome."""

    FAIR = auto()
    # A cut-off on the answer, as when only approved loans are ever repaid. A sound model's
    # probabilities still hold among such rows.
    BY_ANSWER = auto()
    # Something else, such as the outcome itself. Even a sound model may then look bad.
    UNKNOWN = auto()


def find_selection(sampling: Sampling) -> Selection:
    """Tell from the predictions how the labelled rows were selected."""
    if sampling.is_fair():
        return Selection.FAIR
    is_labelled = sampling.is_labelled
    output = sampling.outputs[:, sampling.outputs.var(axis=0).argmax()]
    low, high = np.quantile(output[is_labelled], _TAILS)
    is_inside = (output >= low) & (output <= high)
    if np.mean(~is_inside[~is_labelled]) < _LEAST_CUT_OFF:
        return Selection.UNKNOWN
    inside = Sampling(
        sampling.outputs[is_inside], is_labelled[is_inside], sampling.unlabelled_weight
    )
    return Selection.BY_ANSWER if inside.is_fair() else Selection.UNKNOWN
