"""Choosing the records to judge by: the window's own if they will do, or else settled ones."""

from dataclasses import replace

from votary.evaluation.late_outcomes import Arrivals
from votary.evaluation.outcomes import Outcomes
from votary.monitoring.assessment.context import Context
from votary.monitoring.assessment.labelled import (
    read_labelled,
    sample_pairs,
    score_replay,
    settle_weights,
)
from votary.monitoring.assessment.missing import by_age, has_too_many_of_a_class
from votary.monitoring.assessment.samples import Sample
from votary.monitoring.assessment.selection import Evidence, Selection, examine
from votary.monitoring.assessment.served import describe_served, judge_at_best, score_served
from votary.monitoring.assessment.settled import find_settled, read_arrivals
from votary.monitoring.report import Report
from votary.records import History
from votary.support.times import SECOND, show_date, show_duration

_Scored = tuple[Sample, Outcomes]


def judge_outcomes(context: Context) -> _Scored | None:
    """Fill in all that needs outcomes. Return the records that were scored."""
    report = context.report
    pairs = read_labelled(context)
    evidence = examine(context, context.history, pairs)
    is_complete = evidence is not None and evidence.sampling is None
    arrivals = None if is_complete else read_arrivals(context.history, context.model)
    must_wait = arrivals is not None and arrivals.depend_on_outcome()

    scored = None
    if evidence is not None:
        if must_wait:
            evidence = replace(evidence, selection=Selection.UNKNOWN)
        scored = score_served(context, evidence)
        must_wait |= _is_in_doubt(report, evidence)

    settled = None
    if must_wait and arrivals is not None:
        settled = find_settled(context.history, arrivals)
        older = _examine_settled(context, settled)
        if older is not None:
            evidence = older
            scored = score_served(context, older)
            _date_verdict(context, older, arrivals)
        elif evidence is not None and not report.worse:
            _wait(context, arrivals)

    if evidence is not None and scored is not None:
        describe_served(context, evidence.selection, *scored)
        score_replay(context, evidence.history, evidence.pairs)
    elif pairs is not None:
        score_replay(context, context.history, pairs)
    if must_wait and not report.finds_fault:
        _check_unsettled(context, settled, pairs)
    return scored


def _is_in_doubt(report: Report, evidence: Evidence) -> bool:
    """Say whether the outcomes that have yet to come could overturn the verdict."""
    if report.finds_fault:
        return False
    return evidence.selection is Selection.UNKNOWN or evidence.may_be_chosen_by_outcome()


def _examine_settled(context: Context, settled: History | None) -> Evidence | None:
    if settled is None:
        return None
    return examine(context, settled, sample_pairs(context, settled, settled.count_labelled()))


def _date_verdict(context: Context, settled: Evidence, arrivals: Arrivals) -> None:
    """Say which records were judged and, if even they allow no verdict, what would."""
    report = context.report
    times = settled.pairs.times
    dates = " to ".join(dict.fromkeys([show_date(times[0]), show_date(times[-1])]))
    sentences = [f"That is for the records of {dates}, as outcomes take up to {_delay(arrivals)}."]
    if report.basis:
        sentences.append(report.basis)
    elif report.too_few and not report.fair_sample:
        sentences.append("If the rest are not on their way, send those of a random sample.")
    report.basis = " ".join(sentences)


def _wait(context: Context, arrivals: Arrivals) -> None:
    report = context.report
    report.fair_sample = False
    report.too_few = "the outcomes so far may be no fair sample, as some kinds may come sooner"
    report.basis = (
        f"Outcomes have taken up to {_delay(arrivals)}, and records are judged once theirs have "
        "stopped coming."
    )


def _check_unsettled(context: Context, settled: History | None, pairs: Sample | None) -> None:
    """Let the younger records' first outcomes raise the alarm, or at least bar an all-clear."""
    report = context.report
    window = context.history
    if settled is not None:
        younger = window.made_between(settled.until, window.until)
    elif pairs is not None:
        younger = window.made_between(int(pairs.times[0]), window.until)
    else:
        return
    records = context.reader.read(younger.made(context.share_to_sample(younger.count_made())))
    if records is None:
        return
    settle_weights(context, records)
    for part in by_age(records[records.has_answer]):
        sample, outcomes = context.reader.counted(part)
        if not len(outcomes):
            continue
        share = len(sample) / len(part)
        foreseen = part.outputs.mean(axis=0)
        if judge_at_best(context, sample, outcomes, share, foreseen):
            return
        if has_too_many_of_a_class(context, outcomes, share, foreseen):
            report.fair_sample = False
            report.too_few = (
                f"the records from {show_date(part.times[0])} on already have more outcomes of "
                "one class than their answers foresaw, but the rest have yet to come"
            )
            report.basis = None


def _delay(arrivals: Arrivals) -> str:
    return show_duration(arrivals.longest_delay() / SECOND)
