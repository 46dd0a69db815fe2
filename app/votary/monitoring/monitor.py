"""How a model is doing, from its records. Counts are exact; drift and scores use even samples."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from votary.ensemble.ensemble import Ensemble
from votary.errors import InputError, counted, quoted
from votary.evaluation.formatting import find_score
from votary.monitoring.drift import DriftDetector, DriftFinding, unseen_categories
from votary.monitoring.outcomes import Outcomes, known_outcomes
from votary.monitoring.scores import Criterion, is_worse, leaderboards
from votary.records import Database, History, PeriodCount, Record
from votary.schema import Label, Target
from votary.schema.spelling import as_text
from votary.store import Score, StoredModel
from votary.support.arrays import Booleans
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
        judged_by=Criterion.of(model.ensemble).name,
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
            predictions = model.ensemble.predict(values).predictions
            detector.add(values, unseen_categories(matched, sound), predictions)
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


def _score(report: Report, history: History, model: StoredModel, counts: list[PeriodCount]) -> None:
    ensemble, fresh = model.ensemble, sum(count.fresh for count in counts)
    if learned := report.labelled - fresh:
        report.notes.append(
            f"Scores leave out {counted(learned, 'row')} that version {model.version} may have "
            "learned from: another version answered them, and their outcomes are older than it."
        )
    most = min(SCORED_ROWS, _MAX_OPINIONS // ensemble.validation.opinions[0].size)
    if not fresh or not (parts := list(_opinions(history, model, most / fresh))):
        return
    times, opinions, labels = map(np.concatenate, zip(*parts, strict=True))
    if unknown := int(np.isnan(labels[:, 0]).sum()):
        report.notes.append(
            f"Scores leave out {counted(unknown, 'row')} with an outcome that version "
            f"{model.version} cannot predict."
        )
    known, truth = known_outcomes(labels, ensemble.schema.target)
    if not len(truth):
        return
    times, opinions = times[known], opinions[known]
    if ensemble.schema.weight and truth.weights is None:
        _expect_unweighted(report, ensemble)
    if most < fresh:
        report.notes.append(f"Scores are on an even sample of {counted(len(truth), 'row')}.")

    edges = [*np.searchsorted(times, [count.start for count in counts]).tolist(), len(times)]
    for period, (first, end) in zip(report.periods, pairwise(edges), strict=True):
        period.scored = end - first
    slices = [slice(None), *(slice(a, b) for a, b in pairwise(edges) if b > a)]
    report.scored = len(truth)
    report.leaderboard, *boards = leaderboards(ensemble, opinions, truth, slices)
    for period, board in zip((one for one in report.periods if one.scored), boards, strict=True):
        period.leaderboard = board
    live = find_score(report.leaderboard, "combiner", report.combiner)
    promised = find_score(report.expected, "combiner", report.combiner)
    if live and promised:
        rows = model.record["rows"]["validation"]
        report.worse = is_worse(live, report.scored, promised, rows, report.judged_by)


def _expect_unweighted(report: Report, ensemble: Ensemble) -> None:
    """Scores with weights and without are not comparable."""
    seen = ensemble.validation
    [report.expected] = leaderboards(ensemble, seen.opinions, Outcomes(seen.targets), [slice(None)])
    report.notes.append(
        f"Not every record has a weight in {quoted(ensemble.schema.weight)}, so all rows count "
        "alike, here and in validation's scores."
    )


def _opinions(history: History, model: StoredModel, share: float) -> Iterator[tuple[Any, ...]]:
    """The times, the members' opinions and the targets and weights of labelled rows, by chunk."""
    from votary.monitoring.replay import recorded_weights

    ensemble, schema = model.ensemble, model.ensemble.schema
    for records in history.chunks(labelled=True, fresh_for=freshness(model), share=share):
        matched, sound = _replay(records, model)
        if sound.any():
            times = np.array([record.time for record in records])
            labels = np.array([(_as_value(one.target, schema.target), np.nan) for one in records])
            if schema.weight:
                labels[:, 1] = recorded_weights([one.row for one in records], schema.weight)
            yield times[sound], ensemble.opinions(matched.values[sound]), labels[sound]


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
