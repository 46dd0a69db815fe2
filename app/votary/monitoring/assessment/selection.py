"""How the records that have an outcome were selected from all those of their age."""

from dataclasses import replace
from enum import Enum, auto

import numpy as np

from votary.evaluation.evidence import MIN_RARER_ROWS, shortfall
from votary.evaluation.fair_sample import Sampling
from votary.evaluation.outcomes import Outcomes
from votary.monitoring.assessment.context import Context
from votary.monitoring.assessment.labelled import settle_weights
from votary.monitoring.assessment.samples import Sample
from votary.monitoring.report import Period
from votary.records import History
from votary.support.times import read_time

UNFAIR = (
    "the outcomes so far are no fair sample, since their predictions differ from those of the "
    "other records of their age"
)

_MOST_MISSING = 0.02  # A period's outcomes are complete if it lacks no more than this share.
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


def choose_fairly(context: Context, pairs: Sample) -> tuple[Sample, Selection]:
    """Find how the labelled records were selected, and return those that can be judged, if any."""
    sampling = _sampling_of(context, pairs)
    selection = Selection.FAIR if sampling is None else find_selection(sampling)
    context.report.fair_sample = selection is Selection.FAIR

    if selection is Selection.BY_ANSWER:
        context.note(
            "Outcomes come only for some answers, so these are held to their own estimated score, "
            "and not to validation's."
        )
    elif selection is Selection.UNKNOWN:
        complete = _read_completed_periods(context)
        if complete is not None:
            context.note(
                f"Scores are those of the periods whose outcomes became complete: {UNFAIR}."
            )
            return complete, Selection.FAIR
        context.note(f"The scores decide nothing: {UNFAIR}.")
    return pairs, selection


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


def _sampling_of(context: Context, pairs: Sample) -> Sampling | None:
    """Set the labelled records among the others of their age, if there are any others.

    The others include records whose outcomes arrived outside the window.
    """
    history = context.history
    labelled = context.report.labelled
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

    # Some teams report only the cases that went wrong, which a weak model's answers hardly show.
    targets = None
    sample, outcomes = context.reader.counted(pairs)
    if is_lopsided(sample, outcomes):
        pairs = sample
        targets = outcomes.targets

    serials = np.concatenate([pairs.serials, others.serials])
    order = np.lexsort([serials, np.concatenate([pairs.times, others.times])])
    outputs = np.concatenate([pairs.outputs, others.outputs])
    weight = context.share_to_score(labelled) / share
    return Sampling(outputs[order], order < len(pairs), weight, targets)


def _read_completed_periods(context: Context) -> Sample | None:
    """Read the periods whose outcomes became complete in the window, if they are enough to judge.

    Their outcomes that came before the window are read too, or only the slow ones would count.
    """
    history = context.history
    periods = [_history_of(history, period) for period in context.report.periods]
    completed = [period for period in periods if _became_complete(period, history)]
    share = context.share_to_score(sum(period.count_made() for period in completed))
    pairs = context.reader.replay(chunk for period in completed for chunk in period.made(share))
    if pairs is None:
        return None
    pairs = pairs[pairs.has_answer & (pairs.arrivals < history.until)]
    sample, outcomes = context.reader.counted(pairs)
    if shortfall(outcomes) and not is_lopsided(sample, outcomes):
        return None
    settle_weights(context, pairs)
    context.find_groups(pairs)
    return pairs


def _history_of(window: History, period: Period) -> History:
    end = min(read_time(period.end, "A period"), window.until)
    return replace(window, since=read_time(period.start, "A period"), until=end)


def _became_complete(period: History, window: History) -> bool:
    enough = (1 - _MOST_MISSING) * period.count_made()
    return period.count_known(window.since) < enough <= period.count_known(window.until)
