"""Reading the records that have an outcome, and scoring their replay through the version."""

from dataclasses import replace

import numpy as np

from votary.ensemble.combiners import Validation
from votary.ensemble.ensemble import Ensemble
from votary.errors import counted, quoted
from votary.evaluation.evidence import shortfall
from votary.evaluation.formatting import find_score
from votary.evaluation.outcomes import Outcomes
from votary.evaluation.scorer import Answers
from votary.monitoring.assessment.context import Context
from votary.monitoring.assessment.samples import Sample
from votary.monitoring.quantile_shares import find_shares_off
from votary.monitoring.report import Delay
from votary.monitoring.scores import is_worse, leaderboards
from votary.records import History
from votary.support.arrays import Booleans
from votary.support.times import SECOND


def read_labelled(context: Context) -> Sample | None:
    """Read a sample of the labelled records, if there are any, and fill in `delay`."""
    report = context.report
    if not report.labelled:
        return None
    pairs = sample_pairs(context, context.history, report.labelled)
    if pairs is None:
        return None
    if len(pairs) < report.labelled:
        context.note(f"Scores are on an even sample of {counted(len(pairs), 'row')}.")
    seconds = np.maximum(pairs.arrivals - pairs.times, 0) / SECOND
    report.delay = Delay(*np.quantile(seconds, [0.5, 0.9]).tolist())
    unknown = int(np.sum(~(pairs.labels.has_target & pairs.has_answer)))
    if unknown:
        context.note(
            f"Scores leave out {counted(unknown, 'row')} with an outcome or an answer that "
            f"version {report.version} cannot give."
        )
    return pairs


def score_replay(context: Context, history: History, pairs: Sample) -> None:
    """Fill in the leaderboards, from the labelled rows that the version cannot have learned."""
    report = context.report
    pairs = _fresh_pairs(context, history, pairs)
    is_seen = context.reader.is_learned(pairs)
    if is_seen.any():
        seen = counted(int(is_seen.sum()), "row")
        context.note(f"Scores leave out {seen} that version {report.version} learned from.")
    sample, outcomes = context.reader.counted(pairs[pairs.is_readable & ~is_seen])
    if not len(outcomes):
        return
    is_wild = context.is_wild(sample, outcomes)
    sample = sample[~is_wild]
    outcomes = outcomes[~is_wild]

    ensemble = context.model.ensemble
    periods = list(context.split(sample))
    parts = [slice(None), *(rows for _, rows in periods)]
    replayed = ensemble.validation_on(sample.values, outcomes.targets, outcomes.weights)
    report.scored = len(outcomes)
    report.leaderboard, *boards = leaderboards(ensemble, replayed, outcomes, parts)
    for (period, rows), board in zip(periods, boards, strict=True):
        period.scored = rows.stop - rows.start
        period.leaderboard = board
    _judge_quantiles(context, replayed, outcomes)


def _judge_quantiles(context: Context, replayed: Validation, outcomes: Outcomes) -> None:
    """Judge any quantiles by the replay, since other versions may have served other levels."""
    report = context.report
    if not context.schema.target.quantiles or not report.fair_sample or shortfall(outcomes):
        return
    live = find_score(report.leaderboard, "combiner", report.combiner)
    promised = find_score(report.expected, "combiner", report.combiner)
    if live and promised:
        validation = context.validation
        report.quantiles_worse = is_worse(live, outcomes, promised, validation, "pinball_loss")

    ensemble = context.model.ensemble
    answers = _answers(ensemble, replayed)
    known = _answers(ensemble, ensemble.validation)
    report.quantiles_off = find_shares_off(
        replayed.levels, answers, outcomes, known, context.validation
    )


def _answers(ensemble: Ensemble, rows: Validation) -> Answers:
    assert rows.quantile_opinions is not None
    outputs = ensemble.combiner(None).combine(rows.opinions)
    stack = ensemble.combiners.stacks[ensemble.default_combiner]
    quantiles = stack(outputs, rows.quantile_opinions)
    return Answers(outputs, ensemble.choose(outputs), quantiles=quantiles)


def sample_pairs(context: Context, history: History, labelled: int) -> Sample | None:
    """Read a sample of a window's labelled records, and settle their weights and groups."""
    pairs = context.reader.replay(history.labelled(context.share_to_score(labelled)))
    if pairs is None:
        return None
    settle_weights(context, pairs)
    # The search is slow for many rows. Groups only widen errors, so it can wait for an alarm.
    if len(pairs) == labelled:
        context.find_groups(pairs)
    return pairs


def settle_weights(context: Context, pairs: Sample) -> None:
    """Keep some records' weights only if every record so far has one."""
    weights = pairs.labels.weights
    if context.schema.weight and np.isnan(weights).any() and not context.is_unweighted:
        _drop_weights(context)
    if context.is_unweighted:
        weights[:] = np.nan


def _drop_weights(context: Context) -> None:
    """Score validation without weights too, since scores with and without do not compare."""
    context.is_unweighted = True
    ensemble = context.model.ensemble
    rows = ensemble.validation
    [context.report.expected] = leaderboards(ensemble, rows, context.validation, [slice(None)])
    context.note(
        f"Not every record has a weight in {quoted(context.schema.weight)}, so all rows count "
        "alike, here and in validation's scores."
    )


def _fresh_pairs(context: Context, history: History, pairs: Sample) -> Sample:
    """Keep the records that the version answered itself, or whose outcomes came after it."""
    report = context.report
    created = context.reader.created

    def is_fresh(sample: Sample) -> Booleans:
        return sample.is_own | (sample.arrivals > created + SECOND)

    fresh = pairs[is_fresh(pairs)]
    if len(fresh) < len(pairs):
        context.note(
            f"The replay leaves out {counted(len(pairs) - len(fresh), 'row')} that version "
            f"{report.version} may have learned from: another version answered them, and their "
            "outcomes are older than it."
        )
    # A young version has few rows in a sample of a long window, so it gets a sample of its own.
    is_young = 2 * len(fresh) < len(pairs) and history.since < created < history.until
    if is_young and len(pairs) < history.count_labelled():
        recent = replace(history, since=created)
        again = sample_pairs(context, recent, recent.count_labelled())
        if again is not None:
            return again[is_fresh(again)]
    return fresh
