"""Scoring the answers that were really given, against what their versions' validation promised."""

from dataclasses import replace

import numpy as np

from votary.errors import counted
from votary.evaluation.breakdown import score_rows
from votary.evaluation.evidence import shortfall
from votary.evaluation.fair_sample import Sampling
from votary.evaluation.formatting import Score
from votary.evaluation.outcomes import Outcomes
from votary.monitoring.assessment.context import Context
from votary.monitoring.assessment.samples import Sample
from votary.monitoring.assessment.selection import Selection, find_selection
from votary.monitoring.scores import has_lost_its_skill, is_total_off, is_worse
from votary.support.arrays import Booleans

_MOST_MISSING = 0.02  # A period's outcomes are complete if it lacks no more than this share.
_UNFAIR = (
    "the outcomes so far are no fair sample, since their predictions differ from those of the "
    "other records of their age"
)


def score_served(context: Context, pairs: Sample) -> tuple[Sample, Outcomes] | None:
    """Fill in `served` and the verdict on it. Return the records that were scored."""
    report = context.report
    pairs = pairs[pairs.has_answer]
    if not pairs.labels.has_target.any():
        return None
    pairs, selection = _choose_fairly(context, pairs)
    sample, outcomes = context.reader.counted(pairs)
    _judge(context, sample, outcomes, selection)
    if report.worse and context.share_to_score(report.labelled) < 1:
        context.find_groups(pairs)  # A smaller window's have been found already.
        sample, outcomes = context.reader.counted(pairs)
        _judge(context, sample, outcomes, selection)

    # Rows that a version learned from flatter it. They stay in only if it fails even so.
    is_seen = sample.is_own & context.is_learned(sample)
    if is_seen.any() and not report.worse:
        sample = sample[~is_seen]
        outcomes = outcomes[~is_seen]
        _judge(context, sample, outcomes, selection)

    for period, rows in context.split(sample):
        period.served = _score(context, sample[rows], outcomes[rows])
        period.promised = _promised(context, sample[rows], outcomes[rows], selection)
    overridden = int(sample.is_overridden.sum())
    if overridden:
        context.note(
            f"Callers' own thresholds or weights shaped {overridden:,} of the "
            f"{counted(len(sample), 'scored answer')}."
        )
    return sample, outcomes


def _judge(context: Context, sample: Sample, outcomes: Outcomes, selection: Selection) -> None:
    """Set the served score beside what was promised, and say whether it is worse."""
    report = context.report
    report.total_off = False
    report.too_few = _UNFAIR if selection is Selection.UNKNOWN else shortfall(outcomes)
    if not len(outcomes):
        report.served = None
        report.promised = None
        return
    served = _score(context, sample, outcomes)
    promised = _promised(context, sample, outcomes, selection)
    report.served = served
    report.promised = promised
    if report.too_few:
        return
    report.worse = is_worse(served, outcomes, promised, context.validation, report.judged_by)
    if selection is not Selection.FAIR:
        return
    report.total_off = is_total_off(served, outcomes, promised, context.validation)
    if sample.is_overridden.any():
        report.worse |= has_lost_its_skill(served, outcomes, promised, context.validation)


def _score(context: Context, sample: Sample, outcomes: Outcomes) -> Score:
    return {"rows": len(outcomes)} | score_rows(context.scorer, sample.answers, outcomes)


def _promised(context: Context, sample: Sample, outcomes: Outcomes, selection: Selection) -> Score:
    if selection is Selection.BY_ANSWER:
        return context.estimated(sample, outcomes)
    return context.promised(sample)


def _choose_fairly(context: Context, pairs: Sample) -> tuple[Sample, Selection]:
    """Find how the labelled records were selected, and keep those that can be judged, if any."""
    others, weight = _others_of_the_same_age(context, pairs)
    if others is None:
        return pairs, Selection.FAIR
    serials = np.concatenate([pairs.serials, others.serials])
    order = np.lexsort([serials, np.concatenate([pairs.times, others.times])])
    outputs = np.concatenate([pairs.outputs, others.outputs])
    selection = find_selection(Sampling(outputs[order], order < len(pairs), weight))
    context.report.fair_sample = selection is Selection.FAIR

    if selection is Selection.BY_ANSWER:
        context.note(
            "Outcomes come only for some answers, so these are held to their own estimated score, "
            "and not to validation's."
        )
    elif selection is Selection.UNKNOWN:
        complete = pairs[_in_complete_period(context, pairs, others, weight)]
        if shortfall(context.reader.counted(complete)[1]) is None:
            context.note(f"Only periods whose outcomes are complete are scored: {_UNFAIR}.")
            return complete, Selection.FAIR
        context.note(f"The scores decide nothing: {_UNFAIR}.")
    return pairs, selection


def _others_of_the_same_age(context: Context, pairs: Sample) -> tuple[Sample | None, float]:
    """Sample the records that lie among the labelled ones, and give each its weight beside those.

    They include records whose outcomes arrived outside the window.
    """
    history = context.history
    labelled = context.report.labelled
    same_age = replace(history, since=int(pairs.times[0]), until=int(pairs.times[-1]) + 1)
    made = same_age.count_made()
    if made <= labelled:
        return None, 1.0
    share = context.share_to_sample(made)
    chunks = (
        [record for record in chunk if not history.has_pair(record)]
        for chunk in same_age.made(share)
    )
    others = context.reader.read(filter(None, chunks))
    weight = context.share_to_score(labelled) / share
    return others and others[others.has_answer], weight


def _in_complete_period(context: Context, pairs: Sample, others: Sample, weight: float) -> Booleans:
    """Mark the labelled records of the periods in which next to every record is labelled."""
    missing = {period.start: rows.stop - rows.start for period, rows in context.split(others)}
    is_complete = np.zeros(len(pairs), np.bool_)
    for period, rows in context.split(pairs):
        labelled = rows.stop - rows.start
        is_complete[rows] = weight * missing.get(period.start, 0) <= _MOST_MISSING * labelled
    return is_complete
