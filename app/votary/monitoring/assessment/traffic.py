"""What all the answers show, with an outcome or without: their versions and estimated scores."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from votary.monitoring.assessment.context import Context
from votary.monitoring.assessment.samples import Sample
from votary.monitoring.scores import are_alike
from votary.records import Record

_SURVEYED_ROWS = 300  # Of each chunk, to find the columns that have few values.
_MAX_GROUPS_OFFERED = 30
_MAX_COLUMNS_OFFERED = 100


def read_traffic(context: Context) -> Sample | None:
    """Read a sample of the answers, and fill in `group_columns` and each period's `versions`."""
    report = context.report
    cells: dict[str, set[str]] = defaultdict(set)

    def surveyed() -> Iterator[list[Record]]:
        for records in context.history.chunks(context.share_to_sample(report.rows)):
            for record in records[-_SURVEYED_ROWS:]:
                for name, cell in record.row.items():
                    if len(cells[name]) <= _MAX_GROUPS_OFFERED:
                        cells[name].add(str(cell))
            yield records

    # Only an estimate of values looks at the rows.
    read = context.reader.read if context.schema.target.classes else context.reader.replay
    traffic = read(surveyed())
    if traffic is None:
        return None
    coarse = [name for name, values in cells.items() if 1 < len(values) <= _MAX_GROUPS_OFFERED]
    report.group_columns = coarse[:_MAX_COLUMNS_OFFERED]
    for period, rows in context.split(traffic):
        period.versions = list(dict.fromkeys(traffic.versions[rows].tolist()))
    return traffic[traffic.has_answer]


def estimate_scores(context: Context, traffic: Sample) -> None:
    """Fill in `estimated`, for the whole window and for each period.

    Where no outcome has been scored, `promised` is filled in too, to set the estimate beside.
    """
    if not len(traffic):
        return
    report = context.report
    report.promised = report.promised or context.promised(traffic)
    for period, part in context.split(traffic):
        period.promised = period.promised or context.promised(traffic[part])

    if not context.schema.target.classes:
        # An estimate of values borrows this version's misses, which suit only a like version.
        own = context.expected(report.combiner)
        measure = context.scorer.judged_by
        is_like = [are_alike(line or own, own, measure) for line in traffic.promises]
        traffic = traffic[np.array(is_like, np.bool_) | traffic.is_own]
    traffic, rows = context.reader.weighed(traffic)
    if not len(rows):
        return
    report.estimated = context.estimated(traffic, rows)
    for period, part in context.split(traffic):
        period.estimated = context.estimated(traffic[part], rows[part])
