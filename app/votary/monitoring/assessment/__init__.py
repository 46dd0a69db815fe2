"""Filling in the monitor's report from samples of the records. This package imports Polars."""

from votary.monitoring.assessment.context import Context
from votary.monitoring.assessment.groups import score_groups
from votary.monitoring.assessment.inputs import check_inputs
from votary.monitoring.assessment.labelled import read_labelled, score_replay
from votary.monitoring.assessment.served import score_served
from votary.monitoring.assessment.traffic import estimate_scores, read_traffic
from votary.monitoring.report import Report
from votary.records import History
from votary.store import StoredModel


def assess(
    report: Report, history: History, model: StoredModel, period_starts: list[int], by: str | None
) -> None:
    """Add drift, estimates and scores to a report that has its counts and its periods."""
    context = Context(report, history, model, period_starts, by)
    check_inputs(context)

    served = None
    pairs = read_labelled(context)
    if pairs is not None:
        served = score_served(context, pairs)
        score_replay(context, pairs)

    traffic = read_traffic(context)
    if traffic is not None:
        estimate_scores(context, traffic)
        if by is not None:
            report.groups = score_groups(context, by, traffic, served)
