"""Scoring the answers that were really given, against what their versions' validation promised."""

from votary.errors import counted, listed
from votary.evaluation.breakdown import score_rows
from votary.evaluation.evidence import shortfall
from votary.evaluation.formatting import Score
from votary.evaluation.outcomes import Outcomes
from votary.evaluation.wild_targets import may_be_real, wild_outcomes_remark
from votary.monitoring.assessment.context import Context
from votary.monitoring.assessment.missing import (
    as_foreseen,
    departs_anew,
    has_too_many_of_a_class,
    is_worse_at_best,
)
from votary.monitoring.assessment.samples import Sample
from votary.monitoring.assessment.selection import Evidence, Selection, is_lopsided
from votary.monitoring.level import Answered, LevelOff, find_level_off
from votary.monitoring.scores import has_lost_its_skill, is_total_off, is_worse
from votary.support.arrays import Floats
from votary.support.text import percent


def score_served(context: Context, evidence: Evidence) -> tuple[Sample, Outcomes]:
    """Fill in `served` and the verdict on it. Return the records that were scored."""
    report = context.report
    pairs = evidence.pairs[evidence.pairs.has_answer]
    sample, outcomes = context.reader.counted(pairs)
    _judge(context, evidence, sample, outcomes)
    if report.finds_fault and len(evidence.pairs) < evidence.labelled:
        context.find_groups(pairs)  # A smaller window's have been found already.
        sample, outcomes = context.reader.counted(pairs)
        _judge(context, evidence, sample, outcomes)

    # One mistyped outcome can hide any decay. Wild ones stay in only if they are enough to alarm.
    is_wild = context.is_wild(sample, outcomes)
    report.outweighing = 0
    if is_wild.any() and not report.finds_fault:
        report.outweighing = int(may_be_real(outcomes, is_wild).sum())
        where = f"The ids: {listed(sample.ids[is_wild], most=5)}."
        remark = wild_outcomes_remark(int(is_wild.sum()), where)
        if remark not in report.notes:
            context.note(remark)
        sample = sample[~is_wild]
        outcomes = outcomes[~is_wild]
        _judge(context, evidence, sample, outcomes)

    # Rows that a version learned from flatter it. They stay in only if it fails even so.
    is_seen = sample.is_own & context.reader.is_learned(sample)
    if is_seen.any() and not report.worse:
        sample = sample[~is_seen]
        outcomes = outcomes[~is_seen]
        _judge(context, evidence, sample, outcomes)
    return sample, outcomes


def describe_served(
    context: Context, selection: Selection, sample: Sample, outcomes: Outcomes
) -> None:
    """Fill in each period's scores, and note what sets the scored records apart."""
    for period, rows in context.split(sample):
        period.served = _score(context, sample[rows], outcomes[rows])
        period.promised = _promised(context, sample[rows], outcomes[rows], selection)
    if selection is Selection.BY_ANSWER:
        context.note(
            "Outcomes come only for some answers, so these are held to their own estimated score, "
            "and not to validation's."
        )
    overridden = int(sample.is_overridden.sum())
    if overridden:
        context.note(
            f"Callers' own thresholds or weights shaped {overridden:,} of the "
            f"{counted(len(sample), 'scored answer')}."
        )


def judge_at_best(
    context: Context, sample: Sample, outcomes: Outcomes, share: float, foreseen: Floats
) -> bool:
    """Raise the alarm if a share of outcomes is too bad for the others to make up for.

    `foreseen` is the mean output of all the records, with an outcome or without.
    """
    report = context.report
    served = _score(context, sample, outcomes)
    promised = context.promised(sample)
    if has_too_many_of_a_class(context, outcomes, share, foreseen):
        is_sure = is_worse(served, outcomes, promised, context.validation, report.judged_by)
    else:
        is_sure = is_worse_at_best(context, served, outcomes, promised, share)
    if not is_sure:
        return False
    report.served = served
    report.promised = promised
    report.worse = True
    report.too_few = None
    report.fair_sample = False
    report.basis = (
        f"Only {percent(share)} of the records of their age have an outcome, but no outcomes of "
        "the others could make up for these."
    )
    return True


def _judge(context: Context, evidence: Evidence, sample: Sample, outcomes: Outcomes) -> None:
    """Set the served score beside what was promised, and say whether it is worse."""
    report = context.report
    selection = evidence.selection
    report.worse = False
    report.total_off = False
    report.level_off = None
    report.basis = None
    report.fair_sample = selection is Selection.FAIR
    report.too_few = shortfall(outcomes)
    if not len(outcomes):
        report.served = None
        report.promised = None
        return
    report.served = _score(context, sample, outcomes)
    report.promised = _promised(context, sample, outcomes, selection)
    if selection is Selection.UNKNOWN:
        report.too_few = (
            "the outcomes are no fair sample, since their predictions differ from those of the "
            f"{percent(1 - evidence.labelled_share)} of records of their age that have none"
        )
        judge_at_best(context, sample, outcomes, evidence.labelled_share, evidence.foreseen)
    elif selection is Selection.FAIR and is_lopsided(sample, outcomes):
        # These outcomes can earn no all-clear, but they can show that the answers are wrong.
        validation = context.validation
        report.worse = is_worse(report.served, outcomes, report.promised, validation, "error")
        if report.worse:
            report.too_few = None
    elif not report.too_few:
        report.worse, report.total_off = _find_faults(context, sample, outcomes, selection)
        if selection is Selection.FAIR:
            report.level_off = _find_level_off(context, sample, outcomes)
        if report.finds_fault:
            _doubt(context, evidence, sample, outcomes)


def _find_faults(
    context: Context, sample: Sample, outcomes: Outcomes, selection: Selection
) -> tuple[bool, bool]:
    """Say whether the answers score worse than was promised, and whether their total is off."""
    served = _score(context, sample, outcomes)
    promised = _promised(context, sample, outcomes, selection)
    validation = context.validation
    worse = is_worse(served, outcomes, promised, validation, context.report.judged_by)
    if selection is not Selection.FAIR:
        return worse, False
    if sample.is_overridden.any():
        worse |= has_lost_its_skill(served, outcomes, promised, validation)
    return worse, is_total_off(served, outcomes, promised, validation)


def _find_level_off(context: Context, sample: Sample, outcomes: Outcomes) -> LevelOff | None:
    """Hold the outcomes' level to the answers', unless the model's total is held already."""
    if context.scorer.has_total:
        return None
    ensemble = context.model.ensemble
    known = ensemble.combiner(None).combine(ensemble.validation.opinions)
    validation = Answered(known, context.validation)
    is_default = sample.combiners == context.report.combiner
    is_comparable = sample.is_own & is_default & ~sample.is_overridden
    if validation.is_centred:  # Other versions' answers can be held to a gap of none too.
        is_comparable |= ~sample.is_own & ~sample.is_overridden
    live = Answered(sample.outputs[is_comparable], outcomes[is_comparable])
    return find_level_off(live, validation, context.schema.target.classes)


def _doubt(context: Context, evidence: Evidence, sample: Sample, outcomes: Outcomes) -> None:
    """Withdraw an alarm that the missing outcomes could explain."""
    if not evidence.may_be_chosen_by_outcome() or departs_anew(context, evidence, sample):
        return
    assert evidence.sampling is not None
    report = context.report
    evened = as_foreseen(evidence.sampling, sample, outcomes)
    if evened is None:
        report.total_off = False
        report.level_off = None
    else:
        is_worse_even_so, is_off_even_so = _find_faults(context, sample, evened, Selection.FAIR)
        report.worse &= is_worse_even_so
        report.total_off &= is_off_even_so
        if report.level_off and not _find_level_off(context, sample, evened):
            report.level_off = None
    if report.worse and not outcomes.are_classes:  # A missing value may be like no known one.
        assert report.served is not None
        assert report.promised is not None
        report.worse = is_worse_at_best(
            context, report.served, outcomes, report.promised, evidence.labelled_share
        )
    if not report.finds_fault:
        report.fair_sample = False
        report.too_few = (
            "the outcomes look worse than expected, but may be no fair sample, since the "
            f"{percent(1 - evidence.labelled_share)} of records of their age that have none "
            "could make up for them"
        )


def _score(context: Context, sample: Sample, outcomes: Outcomes) -> Score:
    return {"rows": len(outcomes)} | score_rows(context.scorer, sample.answers, outcomes)


def _promised(context: Context, sample: Sample, outcomes: Outcomes, selection: Selection) -> Score:
    if selection is Selection.BY_ANSWER:
        return context.estimated(sample, outcomes)
    return context.promised(sample)
