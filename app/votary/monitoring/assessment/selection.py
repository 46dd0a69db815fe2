"""How the records that have an outcome were selected from all those of their age."""

from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np

from votary.evaluation.evidence import MIN_RARER_ROWS, shortfall
from votary.evaluation.fair_sample import Sampling
from votary.evaluation.outcomes import Outcomes
from votary.monitoring.assessment.context import Context
from votary.monitoring.assessment.samples import Sample
from votary.records import History
from votary.support.arrays import Floats

_LOOKS = 12  # Biased reporting lasts, so it gets a chance to pass for a decay every month.
_SURELY_SEEN = 3 * MIN_RARER_ROWS  # Where so many rows are expected, chance never leaves too few.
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


@dataclass(frozen=True, eq=False)
class Evidence:
    """A sample of some window's labelled records, and how they came to have outcomes."""

    history: History
    labelled: int  # The number that `pairs` is a sample of.
    pairs: Sample
    sampling: Sampling | None  # None if every record of their age is among them.
    selection: Selection

    @property
    def labelled_share(self) -> float:
        """Their share of all the records of their age."""
        if self.sampling is None:
            return 1.0
        labelled = self.sampling.is_labelled.sum()
        others = self.sampling.unlabelled_weight * np.sum(~self.sampling.is_labelled)
        return float(labelled / (labelled + others))

    @property
    def foreseen(self) -> Floats:
        """The mean output of all the records of their age."""
        sampling = self.sampling
        if sampling is None:
            return np.asarray(self.pairs.outputs.mean(axis=0))
        weights = np.where(sampling.is_labelled, 1, sampling.unlabelled_weight)
        return np.asarray(np.average(sampling.outputs, axis=0, weights=weights))

    def may_be_chosen_by_outcome(self) -> bool:
        """Say whether they look fair, but may only have the kinds of outcome that are told more.

        A weak model's answers hardly show that.
        """
        if self.sampling is None or self.selection is not Selection.FAIR:
            return False
        return self.sampling.may_be_chosen_by_outcome(_LOOKS)


def examine(context: Context, history: History, pairs: Sample | None) -> Evidence | None:
    """Find how a window's labelled records were selected, if any of them can be scored."""
    if pairs is None:
        return None
    scorable = pairs[pairs.has_answer & pairs.labels.has_target]
    if not len(scorable):
        return None
    labelled = history.count_labelled()
    sampling = _sampling_of(context, history, labelled, scorable)
    if sampling is None:
        return Evidence(history, labelled, pairs, None, Selection.FAIR)

    # Some teams report only the cases that went wrong, which a weak model's answers hardly show.
    is_one_sided = is_lopsided(*context.reader.counted(scorable))
    selection = find_selection(sampling if is_one_sided else replace(sampling, targets=None))
    return Evidence(history, labelled, pairs, sampling, selection)


def is_lopsided(sample: Sample, outcomes: Outcomes) -> bool:
    """Say whether next to all outcomes are of one class, though the answers foresaw many others."""
    if not (len(outcomes) and outcomes.are_classes and shortfall(outcomes)):
        return False
    commonest = np.bincount(outcomes.targets).argmax()
    foreseen_share = 1 - sample.outputs[:, commonest].mean()
    return bool(foreseen_share * outcomes.effective_size() >= _SURELY_SEEN)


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


def _sampling_of(
    context: Context, history: History, labelled: int, pairs: Sample
) -> Sampling | None:
    """Set the labelled records among the others of their age, if there are any others.

    The others include records whose outcomes arrived outside the window.
    """
    same_age = replace(history, since=int(pairs.times[0]), until=int(pairs.times[-1]) + 1)
    made = same_age.count_made()
    if made <= labelled:
        return None
    share = context.share_to_sample(made)
    chunks = (
        [record for record in chunk if not history.has_pair(record)]
        for chunk in same_age.made(share)
    )
    others = context.reader.read(filter(None, chunks))
    if others is None:
        return None
    others = others[others.has_answer]
    if not len(others):
        return None

    serials = np.concatenate([pairs.serials, others.serials])
    order = np.lexsort([serials, np.concatenate([pairs.times, others.times])])
    outputs = np.concatenate([pairs.outputs, others.outputs])
    weight = context.share_to_score(labelled) / share
    usual = (context.expected(context.report.combiner).get("rmse") or 0.0) ** 2
    return Sampling(outputs[order], order < len(pairs), weight, pairs.labels.targets, usual)
