"""Two versions of a model on the same rows: which predictions change, and which is better."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from votary.batch.scoring import MAX_SHOWN_FAULTS, Progress, read_tables
from votary.errors import (
    InputError,
    NotFoundError,
    Notice,
    Remedy,
    Wording,
    as_keywords,
    counted,
    listed,
)
from votary.evaluation.evidence import Gain
from votary.evaluation.fair_sample import Sampling, unfair_sample_reason
from votary.evaluation.formatting import Score
from votary.evaluation.metrics import loss_of
from votary.evaluation.missing_outcomes import Coverage, could_be_overturned, overturned_reason
from votary.evaluation.outcomes import Labels, Outcomes, unweighted_warning
from votary.evaluation.remembering import ImportedLead, Retest, too_good_reason
from votary.evaluation.repeats import joined_groups, with_found_groups
from votary.evaluation.scorer import Answers, Scorer, as_score
from votary.evaluation.wild_targets import find_wild_outcomes, may_be_real, wild_outcomes_remark
from votary.options import ReadOptions
from votary.schema import Target
from votary.store import StoredModel
from votary.support.arrays import Booleans, Integers
from votary.workflows.own_validation import gain_in_validation
from votary.workflows.pairs import Pair, TableReader, VersionAnswers

if TYPE_CHECKING:
    from votary.records import Window


@dataclass(frozen=True)
class FormerResult:
    """What the first version's own costs, metric and weights make of a contest."""

    gain: Gain | None = None  # Of the second version. None if it cannot be measured.
    first_loss: float = 0.0


@dataclass(frozen=True, kw_only=True)
class Contest:
    """How two versions score on the labelled rows that are new to both."""

    rows: int
    effective_size: float  # How many independent rows of equal weight they are worth.
    scores: list[Score]  # One for each version, shaped like a line of the leaderboard.
    gain: Gain | None  # Of the second version. None if the rows do not allow the measure.
    first_loss: float  # How far the first version is from a perfect score.
    doubt: str | None  # Why the scores decide nothing, if they do not.
    quantile_gain: Gain | None = None  # In the pinball loss of the quantiles that both have.
    by_former_yardstick: FormerResult | None = None  # None if the versions are judged alike.

    @property
    def winner(self) -> int | None:
        """The place of the version that leads beyond noise, if either does."""
        return self._leader(self.gain)

    @property
    def quantile_winner(self) -> int | None:
        """The place of the version whose quantiles lead beyond noise, if either's do."""
        return self._leader(self.quantile_gain)

    def _leader(self, gain: Gain | None) -> int | None:
        if gain is None or self.doubt:
            return None
        if gain.surely_exceeds():
            return 1
        if (-gain).surely_exceeds():
            return 0
        return None


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """The difference between two versions' answers, and between their scores."""

    model: str
    versions: list[int]
    combiners: list[str]
    target: str
    rows: int  # The rows that both versions can read.
    rejected: int
    changed: int
    changes: list[dict[str, Any]] | None  # Counts of rows by class, `from` and `to`.
    mean_change: float  # Of the predicted value, or of the probability that moved most in a row.
    largest_change: float
    seen: list[int]  # For each version, the labelled rows that it learned from.
    judged_by: str
    contest: Contest | None  # None if no row has a target.
    refused_by_second: int  # The rows that only the first version can read.
    first_refusal: Notice | None
    faults: list[Notice]  # The first few.
    warnings: list[Notice]

    @property
    def better(self) -> int | None:
        """The version that leads beyond noise, if either does."""
        if self.contest is None or self.contest.winner is None:
            return None
        return self.versions[self.contest.winner]

    @property
    def better_quantiles(self) -> int | None:
        """The version whose quantiles lead beyond noise, if either's do."""
        if self.contest is None or self.contest.quantile_winner is None:
            return None
        return self.versions[self.contest.quantile_winner]

    @property
    def warnings_on_scores(self) -> list[Notice]:
        codes = ("unweighted", "seen_rows", "changed_yardstick", "wild_target")
        return [warning for warning in self.warnings if warning.code in codes]

    def to_json(self, wording: Wording = as_keywords) -> dict[str, Any]:
        internal = ("target", "contest", "refused_by_second", "first_refusal")
        document = {key: value for key, value in vars(self).items() if key not in internal}
        contest = self.contest
        return document | {
            "labelled": contest.rows if contest else 0,
            "scores": contest.scores if contest else None,
            "better": self.better,
            "better_quantiles": self.better_quantiles,
            "undecided": contest.doubt if contest else None,
            "faults": [fault.to_json(wording) for fault in self.faults],
            "warnings": [warning.to_json(wording) for warning in self.warnings],
        }


def compare_on_file(
    pair: Pair, path: Path, options: ReadOptions, progress: Progress = lambda _: None
) -> Comparison:
    """Compare two versions on a file of any length."""
    return compare(pair, partial(read_tables, path, options), progress)


def compare_on_records(
    pair: Pair, database: str, window: "Window", progress: Progress = lambda _: None
) -> Comparison:
    """Compare two versions on the recorded rows."""
    # SQLAlchemy is loaded only when a database is named.
    from votary.workflows.new_records import Visits, with_new_records
    from votary.workflows.recorded import open_history, recorded_tables

    with open_history(database, pair.first.name, window) as history:
        if history.span is None:
            raise NotFoundError(f"Model {history.model!r} has no records to replay.")
        both = _answer_both(pair, partial(recorded_tables, history), progress)
        if any(model.imported_members for model in pair.models):
            visits = Visits()
            visits.add(record for records in history.chunks() for record in records)
            both = with_new_records(history, pair, both, visits)
    return compare_answers(pair, *both, are_records=True)


def compare(pair: Pair, read: TableReader, progress: Progress = lambda _: None) -> Comparison:
    """Compare two versions on the rows of a table that both can read."""
    return compare_answers(pair, *_answer_both(pair, read, progress), are_records=False)


def _answer_both(
    pair: Pair, read: TableReader, progress: Progress
) -> tuple[VersionAnswers, VersionAnswers]:
    first = pair.answer(pair.first, read, lambda done: progress(done / 2))
    second = pair.answer(pair.second, read, lambda done: progress(0.5 + done / 2))
    return first, second


def compare_answers(
    pair: Pair,
    first: VersionAnswers,
    second: VersionAnswers,
    *,
    are_records: bool,
    unlabelled_weight: float = 1.0,
    owners: Integers | None = None,
) -> Comparison:
    """Compare two versions' answers to the same rows.

    Records are in time order, and a file's rows may be in any. Each unlabelled row stands for
    `unlabelled_weight` others. Rows that have the same number in `owners` count as one piece of
    evidence, as do those that a column or their values group.
    """
    if len(first.sound) != len(second.sound):
        raise InputError(
            "The versions find different rows in the file.",
            remedy=Remedy("header", (True, False)),
        )
    faults = sorted(dict.fromkeys(first.faults + second.faults), key=lambda fault: fault.row or 0)
    sound = first.sound & second.sound
    if not sound.any():
        raise InputError(faults[0].prefixed("No row can be read by both versions. "))

    moves = np.abs(second.answers.outputs - first.answers.outputs)[sound].max(axis=1)
    changes = None
    changed = int(np.sum(moves > 0))
    if pair.target.classes:
        changes = list(_class_changes(first, second, sound, pair.target))
        changed = sum(change["rows"] for change in changes)

    # Records are replayed with a version's own columns, so only one version may have met weights.
    labels = Labels.merged(first.labels, second.labels)[sound]
    wild, gain_with_wild = _blank_wild_outcomes(
        pair, (first, second), labels, are_records=are_records
    )
    counts, outcomes = labels.known(pair.target)
    labelled = np.flatnonzero(sound)[counts]
    seen = [
        model.learned.recognise(answers.hashes[labelled])
        for model, answers in zip(pair.models, (first, second), strict=True)
    ]
    warnings = first.warnings + second.warnings + wild
    contest = None
    if len(labelled):
        warnings += unweighted_warning(outcomes, pair.labelling.weight)
        coverage = Coverage(counts, unlabelled_weight, is_in_time_order=are_records)
        contest = _contest(pair, (first, second), coverage, outcomes, seen, owners)
        contest = _doubted_if_reversed(contest, gain_with_wild)
        if contest.rows < len(labelled):
            left_out = len(labelled) - contest.rows
            remark = f"The scores leave out {counted(left_out, 'row')} that a version learned from."
            warnings.append(Notice.general(remark, "seen_rows"))
        warnings += _yardstick_warning(pair, contest)

    refused = first.sound & ~second.sound
    refusals = (fault for fault in second.faults if refused[fault.row or 0])
    return Comparison(
        model=pair.first.name,
        versions=[model.version for model in pair.models],
        combiners=[model.ensemble.combiner_name(pair.combiner) for model in pair.models],
        target=pair.target.name,
        rows=int(sound.sum()),
        rejected=int(np.sum(~sound)),
        changed=changed,
        changes=changes,
        mean_change=float(moves.mean()),
        largest_change=float(moves.max()),
        seen=[int(is_seen.sum()) for is_seen in seen],
        judged_by=pair.scorer.judged_by,
        contest=contest,
        refused_by_second=int(refused.sum()),
        first_refusal=next(refusals, None),
        faults=faults[:MAX_SHOWN_FAULTS],
        warnings=list(dict.fromkeys(warnings)),
    )


def _blank_wild_outcomes(
    pair: Pair, both: tuple[VersionAnswers, VersionAnswers], labels: Labels, *, are_records: bool
) -> tuple[list[Notice], Gain | None]:
    """Blank the outcomes by which whichever version answered higher would win, and say so.

    If some of them may be real, the second version's gain with those left in is returned too.
    """
    sound = np.flatnonzero(both[0].sound & both[1].sound)
    counts, outcomes = labels.known(pair.target)
    is_wild = find_wild_outcomes(
        outcomes,
        *(version.answers.outputs[sound] for version in both),
        *(model.ensemble.validation.targets for model in pair.models),
    )
    wild = np.flatnonzero(counts)[is_wild]
    if not len(wild):
        return [], None
    is_possible = may_be_real(outcomes, is_wild)
    gain = None
    if is_possible.any():
        kept = is_possible | ~is_wild
        gain = _gain_on(pair, both, sound[counts][kept], outcomes[kept])
    labels.targets[wild] = np.nan
    where = "" if are_records else f"The rows, counting from 0: {listed(sound[wild].tolist())}."
    return [Notice.general(wild_outcomes_remark(len(wild), where), "wild_target")], gain


def _gain_on(
    pair: Pair, both: tuple[VersionAnswers, VersionAnswers], rows: Integers, outcomes: Outcomes
) -> Gain | None:
    before, after = (pair.scorer.judge(version.answers[rows], outcomes) for version in both)
    if before is None or after is None:
        return None
    return pair.scorer.gain(after, before, outcomes)


def _doubted_if_reversed(contest: Contest, gain_with_wild: Gain | None) -> Contest:
    """Decide nothing if the wild outcomes are enough to show the other version to be better."""
    if gain_with_wild is None or contest.gain is None or contest.doubt:
        return contest
    reversal = -gain_with_wild if contest.gain.value > 0 else gain_with_wild
    if not reversal.surely_exceeds():
        return contest
    doubt = "If the outcomes that are left out are real, the other version is the better one."
    return replace(contest, doubt=doubt)


def _contest(
    pair: Pair,
    both: tuple[VersionAnswers, VersionAnswers],
    coverage: Coverage,
    outcomes: Outcomes,
    seen: list[Booleans],
    owners: Integers | None,
) -> Contest:
    """Score both versions on the labelled rows that neither learned from, if there are enough."""
    sound = np.flatnonzero(both[0].sound & both[1].sound)
    rows = sound[coverage.is_labelled]
    to_all = (both[0].answers[sound], both[1].answers[sound])
    sampling = Sampling(
        to_all[0].outputs, coverage.is_labelled, coverage.unlabelled_weight, outcomes.targets
    )
    if both[0].exposures is not None:
        sampling = sampling.per_unit(both[0].exposures[sound])
    doubt = None if sampling.is_fair() else unfair_sample_reason(len(rows))
    is_new = ~(seen[0] | seen[1])
    learners = [model for model, is_seen in zip(pair.models, seen, strict=True) if is_seen.any()]
    if learners:
        if all(model.learned.can_leave_out(~is_new) for model in learners):
            rows = rows[is_new]
            outcomes = outcomes[is_new]
        else:
            doubt = _seen_reason(learners, int(np.sum(~is_new)))
    values = both[1].values
    if values is not None:
        outcomes = with_found_groups(pair.second.ensemble.schema, values[rows], outcomes)
    if owners is not None:
        outcomes = replace(outcomes, groups=joined_groups(owners[rows], outcomes.groups))
    size = outcomes.effective_size()

    scorer = pair.scorer
    answers = [version.answers[rows] for version in both]
    scores = [
        {"version": model.version} | score
        for model, score in zip(
            pair.models, _defined_scores(scorer, answers, outcomes), strict=True
        )
    ]
    before, after = (scorer.judge(given, outcomes) for given in answers)
    if before is None or after is None:
        doubt = doubt or f"The {scorer.metric.wording} cannot be measured on the rows' classes."
        return Contest(
            rows=len(rows),
            effective_size=size,
            scores=scores,
            gain=None,
            first_loss=0.0,
            doubt=doubt,
        )
    gain = scorer.gain(after, before, outcomes)
    if gain.shortfall and not doubt:
        doubt = f"The rows are too few to judge by: {gain.shortfall}."
    loss = scorer.loss_of(before)
    doubt = doubt or _renamed_reason(pair)
    if gain.value and not doubt:
        leader = int(gain.value > 0)
        lead = _imported_lead(pair, both, rows, outcomes, gain)
        doubt = _remembered_reason(pair, scores, leader, lead, pair.tolerance * loss)
    scored = np.searchsorted(sound, rows)
    usual_miss = max(model.stated_score.get("rmse") or 0.0 for model in pair.models)
    if not doubt and could_be_overturned(scorer, to_all, coverage, scored, outcomes, usual_miss):
        doubt = overturned_reason(coverage)
    old, new = (scorer.judge_quantiles(given, outcomes) for given in answers)
    return Contest(
        rows=len(rows),
        effective_size=size,
        scores=scores,
        gain=gain,
        first_loss=loss,
        doubt=doubt,
        quantile_gain=scorer.gain(new, old, outcomes) if old and new else None,
        by_former_yardstick=_by_former_yardstick(pair, answers, outcomes),
    )


def _by_former_yardstick(
    pair: Pair, answers: list[Answers], outcomes: Outcomes
) -> FormerResult | None:
    if not pair.has_new_yardstick:
        return None
    if not pair.weighs_alike:
        if pair.first.ensemble.schema.weight:  # Only the second version's weights were read.
            return FormerResult()
        outcomes = replace(outcomes, weights=None)
    scorer = pair.former_scorer
    before, after = (scorer.judge(given, outcomes) for given in answers)
    if before is None or after is None:
        return FormerResult()
    return FormerResult(scorer.gain(after, before, outcomes), scorer.loss_of(before))


def _yardstick_warning(pair: Pair, contest: Contest) -> list[Notice]:
    former = contest.by_former_yardstick
    if former is None:
        return []
    first, second = map(_called, pair.models)
    statement = f"The versions differ in costs, metric or weights, and those of {second} judge."
    if former.gain and not contest.doubt and (-former.gain).surely_exceeds():
        statement += f" By its own, {first} is better beyond noise."
    return [Notice.general(statement, "changed_yardstick")]


def _renamed_reason(pair: Pair) -> str | None:
    if pair.shared_classes != 1:
        return None
    return "The versions have only one class in common. Give the classes the same names in both."


def _imported_lead(
    pair: Pair,
    both: tuple[VersionAnswers, VersionAnswers],
    rows: Integers,
    outcomes: Outcomes,
    gain: Gain,
) -> ImportedLead | None:
    """If the version that leads is imported, measure its lead on the rows that are new to it."""
    leader = int(gain.value > 0)
    if not pair.models[leader].imported_members:
        return None
    lead = ImportedLead(gain if leader else -gain, gain_in_validation(pair, leader))
    is_new = both[leader].is_new
    if is_new is None or not is_new[rows].any():
        return lead
    if is_new[rows].all():
        return replace(lead, on_new_records=lead.on_all)
    new_rows = rows[is_new[rows]]
    outcomes = outcomes[is_new[rows]]
    on_new = _gain_on(pair, (both[1 - leader], both[leader]), new_rows, outcomes)
    if on_new is None:
        return lead
    return replace(lead, on_new_records=on_new, new_size=outcomes.effective_size())


def _remembered_reason(
    pair: Pair, scores: list[Score], leader: int, lead: ImportedLead | None, tolerated: float
) -> str | None:
    """Say so if the version that leads seems to know the rows, or as an import may."""
    who = _called(pair.models[leader]).capitalize()
    retests = [
        Retest(version.stated_score, score)
        for version, score in zip(pair.models, scores, strict=True)
    ]
    if lead is not None and lead.is_shown_in_validation(tolerated):
        lead = None  # It is then judged as a trained version is.
    loss = loss_of(pair.target).name
    if retests[leader].is_too_good(retests[1 - leader], loss, is_imported=lead is not None):
        return too_good_reason(who)
    if lead is not None and not lead.is_shown_by_records():
        return lead.doubt(who)
    return None


def _called(model: StoredModel) -> str:
    return f"version {model.version}" if model.version else "the new version"


def _seen_reason(learners: list[StoredModel], seen: int) -> str:
    who = "Both versions were" if len(learners) == 2 else f"Version {learners[0].version} was"
    if not learners[0].version:  # It is not stored yet.
        who = "It was"
    has_validation = any(len(model.learned.by_combiners) for model in learners)
    verb = "trained or validated" if has_validation else "trained"
    return (
        f"{who} {verb} on at least {seen:,} of the rows, so the scores are too good. "
        "Give rows that neither version has seen."
    )


def _defined_scores(scorer: Scorer, answers: list[Answers], outcomes: Outcomes) -> list[Score]:
    """Score the measures that the rows allow for either version, and the one that decides."""
    first, second = (scorer.measure(given, outcomes) for given in answers)
    names = [name for name in first if first[name] or second[name] or name == scorer.judged_by]
    return [as_score({name: own[name] for name in names}, outcomes) for own in (first, second)]


def _class_changes(
    first: VersionAnswers, second: VersionAnswers, sound: Booleans, target: Target
) -> Iterator[dict[str, Any]]:
    """Count the rows that move from one class to another, the commonest move first."""
    choices = np.column_stack([first.answers.choices, second.answers.choices])[sound]
    moved = choices[choices[:, 0] != choices[:, 1]]
    moves, counts = np.unique(moved, axis=0, return_counts=True)
    for index in np.argsort(-counts, kind="stable"):
        before, after = moves[index]
        yield {
            "from": target.classes[before],
            "to": target.classes[after],
            "rows": int(counts[index]),
        }
