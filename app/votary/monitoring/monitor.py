"""How a model is doing, from its records. Counts are exact; drift and scores use even samples."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from votary.ensemble.ensemble import Ensemble
from votary.errors import InputError, counted, quoted
from votary.evaluation.evidence import shortfall
from votary.evaluation.formatting import find_score
from votary.evaluation.learned_rows import hash_rows
from votary.evaluation.outcomes import Labels, Outcomes
from votary.evaluation.repeats import with_found_groups
from votary.evaluation.scorer import Scorer
from votary.monitoring.drift import DriftDetector, DriftFinding, unseen_categories
from votary.monitoring.scores import is_worse, leaderboards
from votary.records import Database, History, PeriodCount, Record
from votary.schema import Label, Target, Values
from votary.schema.spelling import as_text
from votary.store import Score, StoredModel
from votary.support.arrays import Booleans, Integers
from votary.support.times import DAY, HOUR, MINUTE, SECOND, read_time, show_time

if TYPE_CHECKING:
    from votary.tables import MatchedTable

DRIFT_ROWS = 10_000  # Ten times the sample of training rows that they are compared with.
SCORED_ROWS = 20_000
MAX_PERIODS = 40

_MAX_OPINIONS = 4_000_000  # Numbers held at once, for a model of many members and classes.
_LENGTHS = (MINUTE, 10 * MINUTE, HOUR, 6 * HOUR, DAY, 7 * DAY, 28 * DAY, 364 * DAY)
_MONDAY = 4 * DAY


@dataclass(kw_only=True)
class Period:
    start: str
    end: str
    rows: int
    labelled: int
    scored: int = 0
    leaderboard: list[Score] = field(default_factory=list)


@dataclass(kw_only=True)
class Report:
    model: str
    version: int
    combiner: str  # The default one, which `worse` and the drift of predictions are about.
    judged_by: str
    rows: int = 0
    labelled: int = 0
    scored: int = 0  # The labelled rows behind `leaderboard`.
    drift: list[DriftFinding] = field(default_factory=list)
    worse: bool = False
    too_few: str | None = None  # Why the scored rows are too few for `worse`, if they are.
    leaderboard: list[Score] = field(default_factory=list)
    expected: list[Score]
    periods: list[Period] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def monitor(database: Database, model: StoredModel, since: str | None, until: str | None) -> Report:
    """Replay the records through one version, whichever versions answered them."""
    window = read_window(since, until)
    report = Report(
        model=model.name,
        version=model.version,
        combiner=model.ensemble.default_combiner,
        judged_by=Scorer.of(model.ensemble).judged_by,
        expected=model.record["leaderboard"],
    )
    with database.reading() as connection:
        history = History(connection, model.name, **window)
        if span := history.span():
            start, length = _choose_periods(*span)
            counts = history.count(start, length, freshness(model))
            report.rows = sum(count.rows for count in counts)
            report.labelled = sum(count.labelled for count in counts)
            report.periods = [_as_period(count, length) for count in counts]
            _find_drift(report, history, model)
            _score(report, history, model, counts)
    return report


def read_window(since: str | None, until: str | None) -> dict[str, int]:
    given = {"since": since, "until": until}
    window = {name: read_time(text, repr(name)) for name, text in given.items() if text}
    if len(window) == 2 and window["since"] >= window["until"]:
        raise InputError("'since' must come before 'until'. A date stands for its first moment.")
    return window


def freshness(model: StoredModel) -> tuple[int, int]:
    """A version's number, and a time by which it had been made."""
    made = datetime.fromisoformat(model.record["created"]).timestamp()
    return model.version, int(made + 1) * SECOND  # It is stored to the second.


def _choose_periods(first: int, last: int) -> tuple[int, int]:
    fitting = (length for length in _LENGTHS if last - first < (MAX_PERIODS - 1) * length)
    length = next(fitting, _LENGTHS[-1])
    return first - (first - _MONDAY) % length, length


def _as_period(count: PeriodCount, length: int) -> Period:
    start, end = show_time(count.start), show_time(count.start + length)
    return Period(start=start, end=end, rows=count.rows, labelled=count.labelled)


def _find_drift(report: Report, history: History, model: StoredModel) -> None:
    # Steady traffic brings a new category sooner or later, so one alone is no drift.
    detector = DriftDetector(model, None, any_unseen=False)
    # Not `report.rows`: were a few ids sent over and over, a share of that would hold none.
    share = DRIFT_ROWS / max(history.count_ids(), 1) if report.rows > DRIFT_ROWS else 1
    read, unread, first_fault = 0, 0, ""
    for records in history.chunks(share=share):
        matched, sound = _replay(records, model)
        if len(values := matched.values[sound]):
            outputs = model.ensemble.outputs(values)
            detector.add(values, unseen_categories(matched, sound), outputs=outputs)
        if matched.faults:
            first_fault = first_fault or str(replace(matched.faults[0], row=None))
        read, unread = read + len(values), unread + len(records) - len(values)
    report.drift = detector.findings()
    if share < 1:
        report.notes.append(f"Drift is judged on an even sample of {counted(read, 'row')}.")
    if unread:
        report.notes.append(
            f"Version {model.version} cannot read {unread:,} of {read + unread:,} rows, which are "
            f"left out. {first_fault}"
        )


@dataclass(frozen=True)
class _Replayed:
    """Labelled records as one version reads them, oldest first."""

    times: Integers
    values: Values
    labels: Labels


def _score(report: Report, history: History, model: StoredModel, counts: list[PeriodCount]) -> None:
    ensemble = model.ensemble
    schema = ensemble.schema
    fresh = sum(count.fresh for count in counts)
    most = min(SCORED_ROWS, _MAX_OPINIONS // ensemble.validation.opinions[0].size)
    replayed = _replay_labelled(history, model, most / fresh) if fresh else None
    if fresh < report.labelled:
        report.notes.append(
            f"Scores leave out {counted(report.labelled - fresh, 'row')} that version "
            f"{model.version} may have learned from: another version answered them, and their "
            "outcomes are older than it."
        )
    if replayed is None:
        return

    unknown = int(np.sum(~replayed.labels.has_target))
    if unknown:
        report.notes.append(
            f"Scores leave out {counted(unknown, 'row')} with an outcome that version "
            f"{model.version} cannot predict."
        )
    is_seen = model.learned.recognise(hash_rows(schema, replayed.values))
    if is_seen.any():
        replayed.labels.targets[is_seen] = np.nan
        seen = counted(int(is_seen.sum()), "row")
        report.notes.append(f"Scores leave out {seen} that version {model.version} learned from.")
    known, outcomes = replayed.labels.known(schema.target)
    if not len(outcomes):
        return
    values = replayed.values[known]
    outcomes = with_found_groups(schema, values, outcomes)
    if most < fresh:
        report.notes.append(f"Scores are on an even sample of {counted(len(outcomes), 'row')}.")
    _fill_leaderboards(report, ensemble, values, outcomes, replayed.times[known], counts)
    _judge(report, model, outcomes)


def _fill_leaderboards(
    report: Report,
    ensemble: Ensemble,
    values: Values,
    outcomes: Outcomes,
    times: Integers,
    counts: list[PeriodCount],
) -> None:
    edges = [*np.searchsorted(times, [count.start for count in counts]).tolist(), len(times)]
    for period, (first, end) in zip(report.periods, pairwise(edges), strict=True):
        period.scored = end - first
    parts = [slice(None), *(slice(first, end) for first, end in pairwise(edges) if end > first)]
    report.scored = len(outcomes)
    report.leaderboard, *boards = leaderboards(ensemble, ensemble.opinions(values), outcomes, parts)
    scored_periods = [period for period in report.periods if period.scored]
    for period, board in zip(scored_periods, boards, strict=True):
        period.leaderboard = board


def _judge(report: Report, model: StoredModel, outcomes: Outcomes) -> None:
    ensemble = model.ensemble
    validation = model.validation_outcomes
    if ensemble.schema.weight and outcomes.weights is None:
        # Scores with weights and without are not comparable.
        validation = replace(validation, weights=None)
        opinions = ensemble.validation.opinions
        [report.expected] = leaderboards(ensemble, opinions, validation, [slice(None)])
        report.notes.append(
            f"Not every record has a weight in {quoted(ensemble.schema.weight)}, so all rows count "
            "alike, here and in validation's scores."
        )
    report.too_few = shortfall(outcomes)
    live = find_score(report.leaderboard, "combiner", report.combiner)
    promised = find_score(report.expected, "combiner", report.combiner)
    if live and promised:
        report.worse = is_worse(live, outcomes, promised, validation, report.judged_by)


def _replay_labelled(history: History, model: StoredModel, share: float) -> _Replayed | None:
    """Read a share of the labelled records that the version can read, if there are any."""
    from votary.monitoring.replay import recorded_cells, recorded_weights

    schema = model.ensemble.schema
    group_numbers: dict[str, int] = {}
    parts = []
    for records in history.chunks(labelled=True, fresh_for=freshness(model), share=share):
        matched, sound = _replay(records, model)
        rows = [record.row for record in records]
        labels = Labels.blank(len(records))
        labels.targets[:] = [_as_value(record.target, schema.target) for record in records]
        if schema.weight:
            labels.weights[:] = recorded_weights(rows, schema.weight)
        if schema.group:
            for place, group in enumerate(recorded_cells(rows, schema.group)):
                if group is not None:
                    labels.groups[place] = group_numbers.setdefault(
                        as_text(group), len(group_numbers)
                    )
        times = np.array([record.time for record in records])
        if sound.any():
            parts.append(_Replayed(times[sound], matched.values[sound], labels[sound]))
    if not parts:
        return None
    return _Replayed(
        np.concatenate([part.times for part in parts]),
        Values.concatenate([part.values for part in parts]),
        Labels.concatenate([part.labels for part in parts]),
    )


def _replay(records: list[Record], model: StoredModel) -> tuple["MatchedTable", Booleans]:
    from votary.monitoring.replay import as_table  # A server loads Polars only when it must.
    from votary.tables import match

    schema = model.ensemble.schema
    matched = match(as_table([(record.row, None) for record in records], schema), schema)
    sound = np.ones(len(records), np.bool_)
    sound[[fault.row or 0 for fault in matched.faults]] = False
    return matched, sound


def _as_value(label: Label | None, target: Target) -> float:
    if not target.classes:
        return label if type(label) is float else np.nan
    index = target.vocabulary.find_value(as_text(label))
    return np.nan if index is None else float(index)
