"""The served answers' scores and flag rates, for each value of a column of the records."""

import numpy as np

from votary.errors import InputError, counted, quoted
from votary.evaluation.breakdown import flag_rate, read_breakdown, score_group, with_ratios
from votary.evaluation.formatting import Score
from votary.evaluation.outcomes import Outcomes
from votary.monitoring.assessment.context import Context
from votary.monitoring.assessment.samples import Sample
from votary.tables.formats.frames import from_columns
from votary.tables.limits import Limits


def score_groups(
    context: Context, column: str, traffic: Sample, labelled: tuple[Sample, Outcomes] | None
) -> dict[str, Score]:
    """Score each group on its labelled records. Its flag rate needs no outcomes, so takes all."""
    scorer = context.scorer
    records, rows = context.reader.weighed(traffic)
    pairs, outcomes = labelled or (records[:0], rows[:0])
    texts = [*records.by, *pairs.by]
    if not texts:
        return {}
    if all(text is None for text in texts):
        raise InputError(f"No record has the column {quoted(column)}. Send it with each row.")
    share = context.share_to_sample(context.report.rows)
    if share < 1:
        sampled = counted(len(records), "row")
        context.note(f"Groups' sizes and flag rates come from an even sample of {sampled}.")
    cells = [text or None for text in texts]
    table = from_columns(["group"], [cells], Limits(max_bytes=None), None)
    breakdown = read_breakdown(table, "group", shown_as=column)

    groups = {}
    for value, places in breakdown.split(np.arange(len(texts))):
        own_records = places[places < len(records)]
        own_pairs = places[places >= len(records)] - len(records)
        group: Score = {}
        if len(own_pairs):
            group |= score_group(scorer, pairs.answers[own_pairs], outcomes[own_pairs])
        if len(own_records):
            group |= flag_rate(scorer, records.answers[own_records], rows[own_records])
        size = max(round(len(own_records) / share), len(own_pairs))
        groups[value] = group | {"rows": size, "scored": len(own_pairs)}
    return with_ratios(groups)
