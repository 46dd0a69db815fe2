"""The monitor's status, and the headline that says it in plain words."""

import math

from votary.errors import counted, listed, quoted
from votary.evaluation.evidence import MIN_ROWS, Gain
from votary.evaluation.formatting import HEADINGS, Score, find_score, format_score, format_value
from votary.monitoring.level import LevelOff
from votary.monitoring.pairing import FIT_EARLIER, MOST_MISTIMED, RETIME, mistimed_reason
from votary.monitoring.report import Report, Status
from votary.support.text import percent

_NAMED_COLUMNS = 3


def give_verdict(report: Report) -> None:
    """Set a report's status and headline from its findings. There is no all-clear without rows."""
    if report.mistimed > MOST_MISTIMED:
        _set_outcomes_aside(report)
    elif report.fit_earlier:
        # Rows that have lately gone bad look the same, so an alarm stands.
        report.basis = FIT_EARLIER
    report.status, report.headline = _alarm(report) or _lack_of_evidence(report) or _ok(report)


def _set_outcomes_aside(report: Report) -> None:
    """Draw no conclusion from outcomes that seem to be paired with the wrong predictions."""
    report.worse = False
    report.total_off = False
    report.level_off = None
    report.quantiles_worse = False
    report.fair_sample = False
    report.too_few = mistimed_reason(report.mistimed)
    report.basis = RETIME


def _alarm(report: Report) -> tuple[Status, str] | None:
    name = report.model
    if _is_due_to_drift(report):
        return "alarm", (
            f"Alarm: {name} is getting harder cases, which differ from training's in "
            f"{_drifted_columns(report)}. It misses by no more than such cases lead one to expect."
        )
    if report.worse:
        return "alarm", f"Alarm: {name} scores worse than in validation. {_grounds(report)}"
    if report.total_off:
        return "alarm", f"Alarm: {name} gets the total wrong. {_grounds(report)}"
    if report.quantiles_off:
        furthest = max(report.quantiles_off, key=lambda off: abs(off.share - off.expected))
        way = "high" if furthest.share > furthest.expected else "low"
        side = "at or below" if furthest.with_ties else "below"
        return "alarm", (
            f"Alarm: the {furthest.level} quantile of {name} is too {way}. "
            f"{percent(furthest.share)} of the outcomes are {side} it, against "
            f"{percent(furthest.expected)} expected."
        )
    if report.level_off:
        return "alarm", _with_basis(report, _level_alarm(name, report.level_off))
    if report.quantiles_worse:
        live, usual = (
            format_score(find_score(lines, "combiner", report.combiner) or {}, "pinball_loss")
            for lines in (report.leaderboard, report.expected)
        )
        return "alarm", (
            f"Alarm: the quantiles of {name} score worse than in validation. Their pinball loss "
            f"is {live}, against {usual} expected."
        )
    if report.estimated_worse:
        return "alarm", (
            f"Alarm: {name} is getting harder cases than it was validated on, and will probably "
            "make more mistakes."
        )
    if report.drift:
        columns = _drifted_columns(report)
        return "alarm", f"Alarm: the rows that {name} gets differ from training's, in {columns}."
    return None


def _level_alarm(name: str, level: LevelOff) -> str:
    way = "high" if level.expected > level.actual else "low"
    if level.label is None:
        size = max(abs(level.actual), abs(level.expected))
        actual = format_value("mae", level.actual, like=size)
        expected = format_value("mae", level.expected, like=size)
        return (
            f"Alarm: {name} predicts too {way}. The mean outcome is {actual}, against {expected} "
            "expected."
        )
    return (
        f"Alarm: the chance that {name} gives {quoted(level.label)} is too {way}. "
        f"{percent(level.actual)} of the outcomes are that, against {percent(level.expected)} "
        "expected."
    )


def _is_due_to_drift(report: Report) -> bool:
    """Say whether a quantity's scores are worse only because its rows have changed.

    Longer exposures and busier shops have larger misses, even under a model that is right. The
    estimate allows for that, but not closely enough for a deviance, so the misses are compared.
    """
    if not (report.drift and (report.worse or report.quantiles_worse)):
        return False
    served = report.served or {}
    estimated = report.estimated or {}
    if report.total_off or report.level_off or report.quantiles_off:
        return False
    if "mae" not in served.keys() & estimated.keys():
        return False
    for measure in ("mae", "rmse", "pinball_loss"):
        if served.get(measure) is not None and estimated.get(measure) is not None:
            noise = math.hypot(served[f"{measure}_se"] or 0, estimated[f"{measure}_se"] or 0)
            if Gain(served[measure] - estimated[measure], noise).surely_exceeds():
                return False
    return True


def _drifted_columns(report: Report) -> str:
    """Name the columns that have drifted. The predictions are not one of them."""
    columns = [finding.column for finding in report.drift if finding.kind != "predictions"]
    if not columns:
        return "the predictions that they get"
    return listed(dict.fromkeys(columns), _NAMED_COLUMNS)


def _lack_of_evidence(report: Report) -> tuple[Status, str] | None:
    if report.read < min(MIN_ROWS, report.unreadable):
        rows = counted(report.read + report.unreadable, "row")
        return "unreadable", (
            f"No verdict: version {report.version} of {report.model} cannot read "
            f"{report.unreadable:,} of {rows}, so their drift is unknown."
        )
    if report.mistimed > MOST_MISTIMED:
        return _unusable(report.labelled + report.unmatched), _no_verdict(report)
    if report.fit_earlier:
        return "unreadable", f"No verdict. {FIT_EARLIER}"
    if report.mostly_unmatched:
        return _unusable(report.unmatched), (
            f"No verdict: {counted(report.unmatched, 'outcome')} matched no record, which is most "
            "of those that were sent. Check their ids and times."
        )
    if _is_judged(report) and report.outweighing:
        return "too_few", (
            f"No verdict: the scores leave out {counted(report.outweighing, 'outcome')} far beyond "
            f"all the others, which may be mistyped or real. On the others, {report.model} "
            f"scores no worse than expected. {_grounds(report)}"
        )
    if _is_judged(report):
        return None
    if not report.fair_sample and report.too_few:
        return "too_few", _no_verdict(report)
    if not report.rows:
        return "too_few", f"No verdict: {report.model} has no records in this time."
    if report.read < MIN_ROWS:
        return "too_few", (
            f"No verdict yet: {report.model} has new rows of {counted(report.read, 'id')}, "
            f"and a verdict needs {MIN_ROWS}."
        )
    return None


def _unusable(outcomes: int) -> Status:
    """Tell a fault in how outcomes are sent, which no waiting mends, from a few strays."""
    return "unreadable" if outcomes >= MIN_ROWS else "too_few"


def _no_verdict(report: Report) -> str:
    return _with_basis(report, f"No verdict: {report.too_few}.")


def _ok(report: Report) -> tuple[Status, str]:
    name = report.model
    if _is_judged(report):
        return "ok", f"OK: {name} scores no worse than expected. {_grounds(report)}"
    outcomes = "There are too few outcomes" if report.labelled else "There are no outcomes"
    return "ok", (
        f"OK so far: the rows that {name} gets look like training's. {outcomes} to show how often "
        "it is right."
    )


def _is_judged(report: Report) -> bool:
    return report.served is not None and report.too_few is None


def _grounds(report: Report) -> str:
    return _with_basis(report, _how_it_did(report))


def _with_basis(report: Report, sentence: str) -> str:
    return f"{sentence} {report.basis}" if report.basis else sentence


def _how_it_did(report: Report) -> str:
    """Set a measure that needs no training to understand beside its expected value."""
    served = report.served
    promised = report.promised
    assert served is not None
    assert promised is not None
    total = served.get("actual_to_expected")
    if total is not None and (report.total_off or not report.worse):
        return f"The actual total is {percent(total)} of the predicted total."
    measure = _plainest_measure(report, served, promised)
    if measure == "error":
        claim = f"It was wrong in {percent(served[measure])} of {counted(served['rows'], 'case')}"
    elif measure == "recall":
        claim = f"It caught {percent(served[measure])} of the cases of {listed(report.flagged)}"
    elif measure == "mae":
        claim = f"It was off by {format_value(measure, served[measure])} on average"
    else:
        heading = HEADINGS[measure].removesuffix(" %")
        claim = f"{heading} is {format_value(measure, served[measure])}"
    if measure in ("error", "recall"):
        return f"{claim}, against {percent(promised[measure])} expected."
    return f"{claim}, against {format_value(measure, promised[measure])} expected."


def _plainest_measure(report: Report, served: Score, promised: Score) -> str:
    """Choose a plain measure, unless it would seem to contradict an alarm."""
    for measure, sign in (("error", 1), ("recall", -1), ("mae", 1)):
        if served.get(measure) is None or promised.get(measure) is None:
            continue
        has_worsened = sign * (served[measure] - promised[measure]) > served[f"{measure}_se"]
        if has_worsened or not report.worse:
            return measure
    return report.judged_by
