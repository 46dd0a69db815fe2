"""Filling in the monitor's report from samples of the records. This module imports Polars."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from votary.errors import Notice, counted, quoted
from votary.evaluation.breakdown import score_rows
from votary.evaluation.evidence import shortfall
from votary.evaluation.fair_sample import Sampling
from votary.evaluation.formatting import Score, find_score
from votary.evaluation.learned_rows import hash_rows
from votary.evaluation.outcomes import Outcomes
from votary.evaluation.repeats import with_found_groups
from votary.evaluation.scorer import Answers, Scorer
from votary.monitoring.drift import DriftDetector, unseen_categories
from votary.monitoring.estimate import ScoreEstimator
from votary.monitoring.groups import score_groups
from votary.monitoring.report import Delay, Period, Report
from votary.monitoring.samples import Sample, SampleReader
from votary.monitoring.scores import (
    are_alike,
    has_lost_its_skill,
    is_worse,
    leaderboards,
    mix_scores,
)
from votary.monitoring.selection import Selection, find_selection
from votary.records import History
from votary.store import StoredModel
from votary.support.arrays import Booleans
from votary.support.times import SECOND
from votary.tables import MatchedTable

DRIFT_ROWS = 10_000  # Ten times the sample of training rows that they are compared with.
SCORED_ROWS = 20_000

_MAX_OPINIONS = 4_000_000  # Numbers held at once, for a model of many members and classes.
_UNFAIR = (
    "the outcomes so far are no fair sample, since their predictions differ from those of the "
    "other records of their age"
)


class Assessment:
    """One run of the monitor, which fills in a report that has its counts."""

    def __init__(
        self,
        report: Report,
        history: History,
        model: StoredModel,
        period_starts: list[int],
        by: str | None,
    ) -> None:
        self._report = report
        self._history = history
        self._model = model
        self._schema = model.ensemble.schema
        self._period_starts = period_starts
        self._by = by
        self._scorer = Scorer.of(model.ensemble)
        self._reader = SampleReader(model, by)
        self._most_scored = min(
            SCORED_ROWS, _MAX_OPINIONS // model.ensemble.validation.opinions[0].size
        )
        self._is_unweighted = False  # Whether the model has weights, and some records lack them.

    def run(self) -> None:
        """Find drift, estimate the scores, and then score whatever has an outcome."""
        report = self._report
        self._check_inputs()
        # Only an estimate of values looks at the rows.
        needs_rows = not self._schema.target.classes
        share = DRIFT_ROWS / report.rows
        traffic = self._reader.read(self._history.chunks(share), replay=needs_rows)
        if traffic is not None:
            self._note_versions(traffic)
            traffic = traffic[traffic.has_answer]
            self._estimate(traffic)
        served = self._score_outcomes() if report.labelled else None
        if self._by is not None and traffic is not None:
            weighed = self._reader.weighed(traffic)
            report.groups = score_groups(self._scorer, self._by, weighed, served)
            if share < 1:
                self._note(
                    f"Groups are counted in an even sample of {counted(len(traffic), 'row')}."
                )

    # Without outcomes.

    def _check_inputs(self) -> None:
        """Replay each id's latest row, to find drift and to foresee the version's score."""
        report = self._report
        ensemble = self._model.ensemble
        # Steady traffic brings a new category sooner or later, so one alone is no drift.
        detector = DriftDetector(self._model, None, any_unseen=False)
        first_faults: list[Notice] = []

        def inspect(matched: MatchedTable, sound: Booleans) -> None:
            first_faults.extend(matched.faults[:1])
            values = matched.values[sound]
            if len(values):
                outputs = ensemble.outputs(values)
                detector.add(values, unseen_categories(matched, sound), outputs=outputs)

        # Ids are counted, since a share of all records may hold none if a few ids fill them.
        share = 1.0
        if report.rows > DRIFT_ROWS:
            share = DRIFT_ROWS / max(self._history.count_ids(), 1)
        chunks = self._history.latest_of_each_id(share)
        latest = self._reader.read(chunks, replay=True, inspect=inspect)
        if latest is None:
            return
        report.drift = detector.findings()
        report.read = int(latest.is_readable.sum())
        report.unreadable = len(latest) - report.read
        if share < 1:
            self._note(f"Drift is judged on an even sample of {counted(report.read, 'row')}.")
        if first_faults:
            self._note(
                f"Version {report.version} cannot read {report.unreadable:,} of {len(latest):,} "
                f"rows, which its replay leaves out. {replace(first_faults[0], row=None)}"
            )

        # Another version's answers, or a caller's threshold, would differ from validation's anyway.
        latest, rows = self._reader.weighed(latest[latest.is_readable])
        if len(rows):
            outputs = ensemble.outputs(latest.values)
            answers = Answers(outputs, ensemble.choose(outputs))
            estimate = self._estimator.estimate(
                answers, latest.values, weights=rows.weights, groups=rows.groups
            )
            report.estimated_worse = estimate.worse

    def _note_versions(self, traffic: Sample) -> None:
        for period, rows in self._split(traffic):
            period.versions = list(dict.fromkeys(traffic.versions[rows].tolist()))

    def _estimate(self, traffic: Sample) -> None:
        if not self._schema.target.classes:
            # An estimate of values borrows this version's misses, which suit only a like version.
            own = self._expected(self._report.combiner)
            measure = self._scorer.judged_by
            is_like = [are_alike(line or own, own, measure) for line in traffic.promises]
            traffic = traffic[np.array(is_like, np.bool_) | traffic.is_own]
        traffic, rows = self._reader.weighed(traffic)
        if not len(rows):
            return
        self._report.estimated = self._estimated(traffic, rows)
        for period, part in self._split(traffic):
            period.estimated = self._estimated(traffic[part], rows[part])

    def _estimated(self, sample: Sample, rows: Outcomes) -> Score:
        values = sample.values if sample.is_readable.all() else None
        estimate = self._estimator.estimate(
            sample.answers, values, weights=rows.weights, groups=rows.groups
        )
        return {"rows": len(rows)} | estimate.score

    @cached_property
    def _estimator(self) -> ScoreEstimator:
        return ScoreEstimator(self._model)

    # With outcomes.

    def _score_outcomes(self) -> tuple[Sample, Outcomes] | None:
        """Score the answers and the replay. Return the records that the answers are scored on."""
        report = self._report
        share = min(self._most_scored / report.labelled, 1.0)
        pairs = self._reader.read(self._history.labelled(share), replay=True)
        if pairs is None:
            return None
        if share < 1:
            self._note(f"Scores are on an even sample of {counted(len(pairs), 'row')}.")
        seconds = np.maximum(pairs.arrivals - pairs.times, 0) / SECOND
        report.delay = Delay(*np.quantile(seconds, [0.5, 0.9]).tolist())
        unknown = int(np.sum(~(pairs.labels.has_target & pairs.has_answer)))
        if unknown:
            self._note(
                f"Scores leave out {counted(unknown, 'row')} with an outcome or an answer that "
                f"version {report.version} cannot give."
            )
        self._check_weights(pairs)
        served = self._score_served(pairs[pairs.has_answer], share)
        self._replay(pairs, is_sampled=share < 1)
        return served

    def _check_weights(self, pairs: Sample) -> None:
        """Score validation without weights if records lack them, since the two do not compare."""
        weight = self._schema.weight
        if not weight or not np.isnan(pairs.labels.weights).any():
            return
        self._is_unweighted = True
        pairs.labels.weights[:] = np.nan
        ensemble = self._model.ensemble
        opinions = ensemble.validation.opinions
        [self._report.expected] = leaderboards(ensemble, opinions, self._validation, [slice(None)])
        self._note(
            f"Not every record has a weight in {quoted(weight)}, so all rows count alike, here "
            "and in validation's scores."
        )

    def _score_served(self, pairs: Sample, share: float) -> tuple[Sample, Outcomes] | None:
        report = self._report
        everything, outcomes = self._counted(pairs)
        if not len(outcomes):
            return None
        selection = find_selection(self._sampling(pairs, share))
        report.fair_sample = selection is Selection.FAIR
        self._judge(everything, outcomes, selection)

        # Rows that a version learned from flatter it. They stay in only if it fails even so.
        sample = everything
        is_seen = everything.is_own & self._is_learned(everything)
        if is_seen.any() and not report.worse:
            sample = everything[~is_seen]
            outcomes = outcomes[~is_seen]
            self._judge(sample, outcomes, selection)

        for period, rows in self._split(sample):
            period.served = self._served(sample[rows], outcomes[rows])
            period.promised = self._promised(sample[rows])
        overridden = int(sample.is_overridden.sum())
        if overridden:
            self._note(
                f"Callers' own thresholds or weights shaped {overridden:,} of the "
                f"{counted(len(sample), 'scored answer')}."
            )
        if selection is Selection.BY_ANSWER:
            self._note(
                "Outcomes come only for some answers, so these are held to their own estimated "
                "score, and not to validation's."
            )
        elif selection is Selection.UNKNOWN:
            self._note(f"The scores decide nothing: {_UNFAIR}.")
        return sample, outcomes

    def _judge(self, sample: Sample, outcomes: Outcomes, selection: Selection) -> None:
        """Set the served score beside what was promised, and say whether it is worse."""
        report = self._report
        report.too_few = _UNFAIR if selection is Selection.UNKNOWN else shortfall(outcomes)
        if not len(outcomes):
            report.served = None
            report.promised = None
            return
        served = self._served(sample, outcomes)
        if selection is Selection.BY_ANSWER:
            promised = self._estimated(sample, outcomes)
        else:
            promised = self._promised(sample)
        report.served = served
        report.promised = promised
        if report.too_few:
            return
        validation = self._validation
        report.worse = is_worse(served, outcomes, promised, validation, report.judged_by)
        if sample.is_overridden.any() and selection is Selection.FAIR:
            report.worse |= has_lost_its_skill(served, outcomes, promised, validation)

    def _served(self, sample: Sample, outcomes: Outcomes) -> Score:
        return {"rows": len(outcomes)} | score_rows(self._scorer, sample.answers, outcomes)

    def _promised(self, sample: Sample) -> Score:
        """Average the validation scores of the versions and combiners that gave some answers."""
        lines = {}
        rows: Counter[int] = Counter()
        for promise, combiner in zip(sample.promises, sample.combiners, strict=True):
            line = promise
            if line is None or self._is_unweighted:
                line = self._expected(combiner)
            lines[id(line)] = line
            rows[id(line)] += 1
        return mix_scores(list(lines.values()), [rows[key] for key in lines])

    def _sampling(self, pairs: Sample, share: float) -> Sampling:
        """Set the labelled records among a sample of the other records of their age."""
        history = self._history
        same_age = replace(history, since=int(pairs.times[0]), until=int(pairs.times[-1]) + 1)
        made = same_age.count_made()
        others = None
        other_share = min(DRIFT_ROWS / made, 1.0)
        if made > self._report.labelled or share < 1:
            chunks = (
                [record for record in chunk if not history.has_pair(record)]
                for chunk in same_age.made(other_share)
            )
            others = self._reader.read(filter(None, chunks), replay=False)
        if others is None:
            return Sampling(pairs.outputs, np.ones(len(pairs), np.bool_))
        others = others[others.has_answer]
        serials = np.concatenate([pairs.serials, others.serials])
        order = np.lexsort([serials, np.concatenate([pairs.times, others.times])])
        outputs = np.concatenate([pairs.outputs, others.outputs])
        return Sampling(outputs[order], order < len(pairs), share / other_share)

    def _replay(self, pairs: Sample, *, is_sampled: bool) -> None:
        """Fill the leaderboards, from the labelled rows that the version cannot have learned."""
        report = self._report
        is_fresh = self._is_fresh(pairs)
        if not is_fresh.all():
            self._note(
                f"The replay leaves out {counted(int(np.sum(~is_fresh)), 'row')} that version "
                f"{report.version} may have learned from: another version answered them, and "
                "their outcomes are older than it."
            )
        if is_sampled and is_fresh.mean() < 0.5:  # A young version needs a sample of its own.
            recent = replace(self._history, since=max(self._history.since, self._reader.created))
            share = self._most_scored / max(recent.count_labelled(), 1)
            pairs = self._reader.read(recent.labelled(share), replay=True) or pairs
            is_fresh = self._is_fresh(pairs)
        pairs = pairs[is_fresh & pairs.is_readable]

        is_seen = self._is_learned(pairs)
        if is_seen.any():
            seen = counted(int(is_seen.sum()), "row")
            self._note(f"Scores leave out {seen} that version {report.version} learned from.")
        sample, outcomes = self._counted(pairs[~is_seen])
        if not len(outcomes):
            return
        if self._is_unweighted:
            outcomes = replace(outcomes, weights=None)
        ensemble = self._model.ensemble
        periods = list(self._split(sample))
        parts = [slice(None), *(rows for _, rows in periods)]
        opinions = ensemble.opinions(sample.values)
        report.scored = len(outcomes)
        report.leaderboard, *boards = leaderboards(ensemble, opinions, outcomes, parts)
        for (period, rows), board in zip(periods, boards, strict=True):
            period.scored = rows.stop - rows.start
            period.leaderboard = board

    def _is_fresh(self, pairs: Sample) -> Booleans:
        """Mark the records that the version answered itself, or whose outcomes came after it."""
        return pairs.is_own | (pairs.arrivals > self._reader.created + SECOND)

    def _is_learned(self, sample: Sample) -> Booleans:
        is_learned = np.zeros(len(sample), np.bool_)
        hashes = hash_rows(self._schema, sample.values[sample.is_readable])
        is_learned[sample.is_readable] = self._model.learned.recognise(hashes)
        return is_learned

    # What the steps share.

    def _counted(self, pairs: Sample) -> tuple[Sample, Outcomes]:
        sample, outcomes = self._reader.counted(pairs)
        if sample.is_readable.all():
            outcomes = with_found_groups(self._schema, sample.values, outcomes)
        return sample, outcomes

    @property
    def _validation(self) -> Outcomes:
        outcomes = self._model.validation_outcomes
        return replace(outcomes, weights=None) if self._is_unweighted else outcomes

    def _expected(self, combiner: str) -> Score:
        """Return a combiner's line in the version's validation, or else the default's."""
        expected = self._report.expected
        line = find_score(expected, "combiner", combiner)
        return line or find_score(expected, "combiner", self._report.combiner) or {}

    def _split(self, sample: Sample) -> Iterator[tuple[Period, slice]]:
        """Yield each period that has some of a sample's records, with their places."""
        edges = [*np.searchsorted(sample.times, self._period_starts).tolist(), len(sample)]
        for period, (first, end) in zip(self._report.periods, pairwise(edges), strict=True):
            if end > first:
                yield period, slice(first, end)

    def _note(self, note: str) -> None:
        self._report.notes.append(note)
