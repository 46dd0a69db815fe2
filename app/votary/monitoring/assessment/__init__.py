"""Filling in the monitor's report from samples of the records. This package imports Polars."""

from votary.monitoring.assessment.context import Context
from votary.monitoring.assessment.earlier import fit_earlier_rows
from votary.monitoring.assessment.groups import score_groups
from votary.monitoring.assessment.inputs import check_inputs
from votary.monitoring.assessment.outcomes import judge_outcomes
from votary.monitoring.assessment.traffic import estimate_scores, read_traffic
from votary.monitoring.report import Report
from votary.records import History
from votary.store import StoredModel


def assess(
    report: Report, history: History, model: StoredModel, periods: list[range], by: str | None
) -> None:
    """Add drift, estimates and scores to a report that has its counts and its periods."""
    context = Context(report, history, model, periods, by)
    check_inputs(context)
    report.fit_earlier = fit_earlier_rows(history, model)
    served = judge_outcomes(context)

    traffic = read_traffic(context)
    if traffic is not None:
        estimate_scores(context, traffic)
        if by is not None:
            report.groups = score_groups(context, by, traffic, served)
