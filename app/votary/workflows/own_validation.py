"""Two versions on the validation rows of one of them, which are surely new to that one."""

from collections.abc import Iterator
from math import isnan

import numpy as np

from votary.errors import InputError, MemberError
from votary.evaluation.evidence import Gain
from votary.evaluation.metrics import loss_of
from votary.evaluation.outcomes import Outcomes
from votary.evaluation.remembering import Retest
from votary.evaluation.scorer import Answers
from votary.schema import Schema, TextColumn
from votary.schema.spelling import as_text
from votary.store import StoredModel
from votary.tables import Table, read_table
from votary.workflows.pairs import Pair


def gain_in_validation(pair: Pair, leader: int) -> Gain | None:
    """Estimate a version's gain over the other on its own stored sample of validation rows.

    Return None if the other cannot read those rows, or seems to know them.
    """
    scored = answer_sample(pair, leader)
    if scored is None:
        return None
    answers, outcomes = scored
    scorer = pair.scorer
    ahead = scorer.judge(answers[leader], outcomes)
    behind = scorer.judge(answers[1 - leader], outcomes)
    if ahead is None or behind is None:
        return None

    other = pair.models[1 - leader]
    retest = Retest(other.stated_score, scorer.score(answers[1 - leader], outcomes))
    if other.imported_members and retest.fall(loss_of(pair.target).name).surely_exceeds():
        return None
    gain = scorer.gain(ahead, behind, outcomes)
    return None if gain.shortfall else gain


def answer_sample(pair: Pair, leader: int) -> tuple[list[Answers], Outcomes] | None:
    """Return both versions' answers to the sampled rows that the other has not learned from."""
    model = pair.models[leader]
    other = pair.models[1 - leader]
    rows = _as_sent(model)
    if not rows:
        return None

    def read(schema: Schema) -> Iterator[Table]:
        yield read_table(rows, schema=schema)

    try:
        both = [pair.answer(version, read, lambda _: None) for version in pair.models]
    except (InputError, MemberError):  # The other version needs other columns, or fails on a row.
        return None
    is_new = ~other.learned.recognise(both[1 - leader].hashes, members_only=True)
    kept = np.flatnonzero(both[0].sound & both[1].sound & is_new)
    if not len(kept):
        return None
    known = model.validation_outcomes[kept]
    targets = both[leader].labels.targets[kept].astype(known.targets.dtype)
    outcomes = Outcomes(targets, known.weights, known.groups)
    return [version.answers[kept] for version in both], outcomes


def _as_sent(model: StoredModel) -> list[dict[str, object]]:
    """Write a version's sample as rows with their targets. Its texts are not kept as written."""
    schema = model.ensemble.schema
    if any(isinstance(column, TextColumn) for column in schema.columns):
        return []
    classes = schema.target.classes
    targets = model.ensemble.validation.targets.tolist()
    rows = []
    for values, target in zip(model.sample.numbers.tolist(), targets, strict=False):
        row: dict[str, object] = {
            column.name: None if isnan(value) else column.as_sent(value)
            for column, value in zip(schema.columns, values, strict=True)
        }
        rows.append(row | {schema.target.name: as_text(classes[target]) if classes else target})
    return rows
