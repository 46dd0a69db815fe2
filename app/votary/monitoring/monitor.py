"""How a model is doing, from its records. Counts are exact; all else uses even samples."""

from collections.abc import Iterator
from dataclasses import replace

from votary.errors import InputError
from votary.evaluation.scorer import Scorer
from votary.monitoring.report import Period, Report
from votary.monitoring.verdict import give_verdict
from votary.records import Database, History, PeriodCount, Window
from votary.store import StoredModel
from votary.support.times import DAY, HOUR, MINUTE, SECOND, read_time, show_time

MAX_PERIODS = 40

_LENGTHS = (MINUTE, 10 * MINUTE, HOUR, 6 * HOUR, DAY, 7 * DAY, 14 * DAY, 28 * DAY, 364 * DAY)
_MONDAY = 4 * DAY
_STRETCHES = (7 * DAY, 31 * DAY, 92 * DAY, 366 * DAY)
_AMPLE_ROWS = 1000  # With so many, a stretch shows a decay, and no longer one is judged.
_FEW_OF_THOSE_DUE = 0.5


def monitor(
    database: Database,
    model: StoredModel,
    since: str | None,
    until: str | None,
    by: str | None = None,
) -> Report:
    """Judge the answers that were served in a window, and replay their rows through one version.

    A long good past would hide a bad week. So if no start is given, the latest records are also
    judged by themselves.
    """
    window = read_window(since, until)
    with database.reading() as connection:
        history = History(connection, model.name, **window)
        report = _judge(history, model, by)
        if not since and report.status != "alarm":
            _check_latest(report, history, model)
    return report


def read_window(since: str | None, until: str | None) -> Window:
    """Read whichever ends of a window of time were given."""
    window = Window()
    if since:
        window["since"] = read_time(since, "'since'")
    if until:
        window["until"] = read_time(until, "'until'")
    if since and until and window["since"] >= window["until"]:
        raise InputError("'since' must come before 'until'. A date stands for its first moment.")
    return window


def _judge(history: History, model: StoredModel, by: str | None = None) -> Report:
    scorer = Scorer.of(model.ensemble)
    classes = model.ensemble.schema.target.classes
    report = Report(
        model=model.name,
        version=model.version,
        combiner=model.ensemble.default_combiner,
        judged_by=scorer.judged_by,
        flagged=[classes[index] for index in scorer.flagged],
        expected=model.record["leaderboard"],
    )
    report.unmatched = history.count_unmatched()
    periods = _fill_periods(report, history)
    report.mistimed = history.share_mistimed(report.labelled + report.unmatched)
    # Older records may become old enough to judge in a window that has nothing of its own.
    if periods or History(history.connection, model.name).span is not None:
        # A server loads Polars only when it must.
        from votary.monitoring.assessment import assess

        assess(report, history, model, periods, by)
    report.mostly_unmatched = _are_mostly_unmatched(report, history)
    give_verdict(report)
    return report


def _are_mostly_unmatched(report: Report, history: History) -> bool:
    """Say whether most outcomes match no record, while the records go without.

    If the records get theirs, the others are only a surplus, such as outcomes of erased records.
    """
    # A file that is sent again brings its strays anew, but its other outcomes stay old.
    if report.unmatched <= report.labelled or report.unmatched <= history.count_matched():
        return False
    end = history.last_change()
    if report.delay is None or end is None:
        return True
    delay = round(report.delay.median * SECOND)
    due = history.made_between(history.since - delay, end - delay + SECOND)
    return due.count_labelled() <= _FEW_OF_THOSE_DUE * due.count_made()


def _check_latest(report: Report, history: History, model: StoredModel) -> None:
    """Give a report the verdict on its latest stretch, if that needs attention."""
    for latest in _latest_stretches(history):
        recent = _judge(latest, model)
        if recent.status not in ("ok", "too_few"):
            report.status = recent.status
            report.lately = show_time(latest.since)
            report.headline = f"{recent.headline} This is about the time since {report.lately}."
            return
        evidence = recent.labelled if report.labelled else recent.rows
        if evidence >= _AMPLE_ROWS:
            return


def _latest_stretches(history: History) -> Iterator[History]:
    """Yield ever longer stretches up to the last record or outcome, short of the whole."""
    end = history.last_change()
    if end is None or history.span is None:
        return
    for length in _STRETCHES:
        start = end - end % SECOND + SECOND - length
        if start > history.span[0]:
            yield replace(history, since=start)


def _fill_periods(report: Report, history: History) -> list[range]:
    """Fill in the counts and the periods. Return the moments in each period."""
    if history.span is None:
        return []
    start, length = _choose_periods(*history.span)
    starts = range(start, history.span[1] + 1, length)
    counts = [history.count_period(first, first + length) for first in starts]
    counts = [count for count in counts if count.rows]
    report.rows = sum(count.rows for count in counts)
    report.labelled = sum(count.labelled for count in counts)
    report.periods = [_as_period(count, length) for count in counts]
    return [range(count.start, count.start + length) for count in counts]


def _choose_periods(first: int, last: int) -> tuple[int, int]:
    """Return the start of the first period, and the shortest length that makes few enough."""
    fitting = (length for length in _LENGTHS if last - first < (MAX_PERIODS - 1) * length)
    length = next(fitting, _LENGTHS[-1])
    return first - (first - _MONDAY) % length, length


def _as_period(count: PeriodCount, length: int) -> Period:
    start = show_time(count.start)
    end = show_time(count.start + length)
    return Period(start=start, end=end, rows=count.rows, labelled=count.labelled)
