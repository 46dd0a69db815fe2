"""Scoring the answers that were really given, against what their versions' validation promised."""

from votary.errors import counted
from votary.evaluation.breakdown import score_rows
from votary.evaluation.evidence import shortfall
from votary.evaluation.formatting import Score
from votary.evaluation.outcomes import Outcomes
from votary.monitoring.assessment.context import Context
from votary.monitoring.assessment.samples import Sample
from votary.monitoring.assessment.selection import UNFAIR, Selection, choose_fairly, is_lopsided
from votary.monitoring.scores import has_lost_its_skill, is_total_off, is_worse


def score_served(context: Context, pairs: Sample) -> tuple[Sample, Outcomes] | None:
    """Fill in `served` and the verdict on it. Return the records that were scored."""
    report = context.report
    pairs = pairs[pairs.has_answer]
    if not pairs.labels.has_target.any():
        return None
    pairs, selection = choose_fairly(context, pairs)
    sample, outcomes = context.reader.counted(pairs)
    _judge(context, sample, outcomes, selection)
    if (report.worse or report.total_off) and context.share_to_score(report.labelled) < 1:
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
    report.worse = False
    report.total_off = False
    report.too_few = UNFAIR if selection is Selection.UNKNOWN else shortfall(outcomes)
    if not len(outcomes):
        report.served = None
        report.promised = None
        return
    served = _score(context, sample, outcomes)
    promised = _promised(context, sample, outcomes, selection)
    report.served = served
    report.promised = promised
    if selection is Selection.FAIR and is_lopsided(sample, outcomes):
        # These outcomes can earn no all-clear, but they can show that the answers are wrong.
        report.worse = is_worse(served, outcomes, promised, context.validation, "error")
        if report.worse:
            report.too_few = None
        return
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
