"""Two versions on the validation rows of one of them, which are surely new to that one."""

from dataclasses import replace
from math import isnan

import numpy as np

from votary.errors import InputError, VotaryError
from votary.evaluation.evidence import Gain
from votary.evaluation.metrics import loss_of
from votary.evaluation.outcomes import Labels, Outcomes
from votary.evaluation.remembering import Retest
from votary.evaluation.repeats import with_found_groups
from votary.evaluation.scorer import Answers
from votary.options import ReadOptions
from votary.schema import TextColumn
from votary.schema.spelling import as_text
from votary.store import StoredModel
from votary.tables import read_table
from votary.workflows.labelled import read_whole
from votary.workflows.pairs import Pair, TableReader

_MAX_LEFT_OUT_SHARE = 0.8  # If the rival learned from more of the rows, all of them are scored.
_AMPLE_FREEDOM = 1e9  # JSON has no infinity.


def with_validation_lead(model: StoredModel, rival: StoredModel, table: object) -> StoredModel:
    """Record an import's gain over a rival, while its whole validation table is at hand.

    Its stored sample has fewer rows, no texts, and none of the columns that only the rival needs.
    """
    try:
        pair = Pair(rival, model, new_classes=True)
    except InputError:  # The two predict different things.
        return model
    options = ReadOptions(**model.record["options"]["read"])
    gain = _gain_on(pair, 1, lambda schema: iter([read_whole(table, options, schema)]))
    if gain is None:
        return model
    record = model.record.copy()
    record["validation_lead"] = {
        "rival": _identity(rival),
        "gain": [gain.value, gain.standard_error, min(gain.degrees_of_freedom, _AMPLE_FREEDOM)],
    }
    return replace(model, record=record)


def gain_in_validation(pair: Pair, leader: int) -> Gain | None:
    """Estimate a version's gain over the other on its own validation rows.

    Return None if the other cannot read those rows, or seems to know them.
    """
    model = pair.models[leader]
    if "reweighted_from" in model.record:  # Its combiners were fitted on rows of any origin.
        return None
    recorded = model.record.get("validation_lead")
    is_judged_alike = pair.combiner is None and (leader == 1 or not pair.has_new_yardstick)
    if recorded and is_judged_alike and recorded["rival"] == _identity(pair.models[1 - leader]):
        return Gain(*recorded["gain"])
    rows = _as_sent(model)
    if not rows:
        return None
    return _gain_on(
        pair, leader, lambda schema: iter([read_table(rows, schema=schema)]), is_sample=True
    )


def _identity(model: StoredModel) -> list[object]:
    return [model.version, model.record["created"], model.record["data_hash"]]


def _gain_on(pair: Pair, leader: int, read: TableReader, *, is_sample: bool = False) -> Gain | None:
    scored = _answer_validation(pair, leader, read, is_sample=is_sample)
    if scored is None:
        return None
    answers, outcomes, are_known = scored
    scorer = pair.scorer
    ahead = scorer.judge(answers[leader], outcomes)
    behind = scorer.judge(answers[1 - leader], outcomes)
    if ahead is None or behind is None:
        return None
    gain = scorer.gain(ahead, behind, outcomes)

    # A rival that knows the rows does better on them than it deserves, so a lead over it stands.
    other = pair.models[1 - leader]
    retest = Retest(other.stated_score, scorer.score(answers[1 - leader], outcomes))
    seems_to_know = retest.fall(loss_of(pair.target).name).surely_exceeds()
    may_know = are_known or (other.imported_members and seems_to_know)
    if gain.shortfall or (may_know and not gain.surely_exceeds()):
        return None
    return gain


def _answer_validation(
    pair: Pair, leader: int, read: TableReader, *, is_sample: bool
) -> tuple[list[Answers], Outcomes, bool] | None:
    """Return both versions' answers to the validation rows, and whether the other knows those.

    Rows that it learned from are left out, unless they are most of the rows.
    """
    model = pair.models[leader]
    other = pair.models[1 - leader]
    try:
        both = [pair.answer(version, read, lambda _: None) for version in pair.models]
    except (VotaryError, OSError):  # The table has gone or lacks a column, or a member fails.
        return None
    own = both[leader]
    if len(both[0].sound) != len(both[1].sound):
        return None
    is_kept = both[0].sound & both[1].sound & own.labels.has_target
    is_known = other.learned.recognise(both[1 - leader].hashes, members_only=True)
    are_known = bool(is_known.mean() > _MAX_LEFT_OUT_SHARE)
    if not are_known:
        is_kept &= ~is_known
    if not is_sample:  # The table may have changed since the import checked it.
        is_kept &= np.isin(own.hashes, model.learned.by_combiners)
    kept = np.flatnonzero(is_kept)
    if not len(kept):
        return None
    counts, outcomes = Labels.merged(both[0].labels, both[1].labels)[kept].known(pair.target)
    kept = kept[counts]
    if is_sample:
        stored = model.validation_outcomes[kept]
        outcomes = Outcomes(outcomes.targets, stored.weights, stored.groups)
    elif own.values is not None:
        outcomes = with_found_groups(model.ensemble.schema, own.values[kept], outcomes)
    return [version.answers[kept] for version in both], outcomes, are_known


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
