"""The race between a challenger and the current version, which may be judged at any time."""

from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

import numpy as np

from votary.errors import Notice, counted
from votary.evaluation.evidence import Gain, tries_of_repeated_looks
from votary.evaluation.formatting import HEADINGS, format_score
from votary.evaluation.late_outcomes import count_settled
from votary.evaluation.outcomes import Labels
from votary.records import Database, History, LiveCounts, count_live
from votary.store import Challenger, StoredModel
from votary.support.times import read_time
from votary.workflows.compare import Contest, compare_answers
from votary.workflows.gate import Decision, Evidence, Incumbent, decide
from votary.workflows.pairs import Pair
from votary.workflows.rollout.replay import Replay, replay_records
from votary.workflows.trial import quantile_objections, yardstick_objections

Lead: TypeAlias = Literal["undecided", "better", "worse"]

_SURELY_MET_ROWS = 1000  # By the time that so many rows were its due, a challenger has met some.
_NEVER_RUN = Notice.general(
    "No server has run it on a single row. If their logs say that they cannot load it, mend that. "
    "If they are too busy for a shadow, give it a share of the requests.",
    "never_run",
)


@dataclass(frozen=True)
class Standing:
    """How a challenger scores against the current version on the outcomes so far."""

    contest: Contest | None = None  # None until a settled record that both can read has an outcome.
    tries: float = 1.0  # What the repeated looks are worth, as `Gain` takes them.
    waiting: int = 0  # The labelled records that are too young to count.
    warnings: list[Notice] = field(default_factory=list)

    @property
    def gain(self) -> Gain | None:
        """The challenger's gain, unless there is a reason to doubt it."""
        if self.contest is None or self.contest.doubt:
            return None
        return self.contest.gain

    @property
    def lead(self) -> Lead:
        if self.gain and self.gain.surely_exceeds(tries=self.tries):
            return "better"
        if self.gain and (-self.gain).surely_exceeds(tries=self.tries):
            return "worse"
        return "undecided"


@dataclass(frozen=True, kw_only=True)
class Race:
    """All that the records say of a rollout, and what the gate makes of that."""

    rows: int
    labelled: int
    live: LiveCounts
    refused: int  # The rows that the current version answers, and the challenger does not.
    changed: float | None  # The share of rows that the two answer differently.
    judged_by: str
    standing: Standing
    decision: Decision


def judge_race(
    database: Database, current: StoredModel, challenger: StoredModel, terms: Challenger
) -> Race:
    """Judge a challenger on the records that were made since its rollout began."""
    pair = Pair(current, challenger, new_classes=True)
    with database.reading() as connection:
        history = History(connection, current.name, since=read_time(terms.since, "'since'"))
        rows = history.count_made()
        labelled = history.count_made_and_labelled()
        live = count_live(history, challenger.version)
        replay = replay_records(pair, history, rows, labelled) if rows else None

    standing = find_standing(pair, replay) if replay else Standing()
    # A replay cannot see all refusals, such as those of a combiner, and a server misses some rows.
    replayed_refusals = _refusals(replay) if replay else {}
    refusals = max(live.refusals, replayed_refusals, key=lambda counts: sum(counts.values()))
    evidence = _evidence(standing, refusals, pair.scorer.judged_by, labelled)
    if not (live.answered or live.shadowed or live.refusals):
        # A replay shows only that this process can run the challenger.
        if standing.lead == "better":
            evidence = replace(evidence, objections=[*evidence.objections, _NEVER_RUN])
        elif rows * (terms.share or 1) >= _SURELY_MET_ROWS:
            standing = replace(standing, warnings=[*standing.warnings, _NEVER_RUN])
    return Race(
        rows=rows,
        labelled=labelled,
        live=live,
        refused=sum(refusals.values()),
        changed=_changed_share(pair, replay) if replay else None,
        judged_by=pair.scorer.judged_by,
        standing=standing,
        decision=decide(Incumbent.of(current), challenger, trial=lambda *_: evidence),
    )


def find_standing(pair: Pair, replay: Replay) -> Standing:
    """Score both versions on the records whose outcomes have had the time to come."""
    labels = Labels.merged(replay.current.labels, replay.challenger.labels)
    are_classes = bool(pair.target.classes)
    settled = count_settled(
        replay.times, replay.delays, labels.targets, replay.now, are_classes=are_classes
    )
    waiting = round(labels.has_target[settled:].sum() / replay.labelled_share)
    current = replay.current.head(settled)
    challenger = replay.challenger.head(settled)
    if not np.any(current.sound & challenger.sound):
        return Standing(waiting=waiting)
    comparison = compare_answers(
        pair,
        current,
        challenger,
        are_records=True,
        unlabelled_weight=replay.labelled_share / replay.unlabelled_share,
        owners=replay.owners[:settled],
    )
    contest = comparison.contest
    if contest is None:
        return Standing(waiting=waiting)
    # A sample changes as the records grow, so it pays for the looks at all of them.
    tries = tries_of_repeated_looks(contest.effective_size / replay.labelled_share)
    return Standing(contest, tries, waiting, comparison.warnings_on_scores)


def _changed_share(pair: Pair, replay: Replay) -> float | None:
    """Return the share of rows that get another class. Two values all but always differ."""
    sound = replay.current.sound & replay.challenger.sound
    if not (pair.target.classes and sound.any()):
        return None
    is_changed = replay.current.answers.choices != replay.challenger.answers.choices
    shares = np.where(np.isnan(replay.delays), replay.unlabelled_share, replay.labelled_share)
    return float(np.average(is_changed[sound], weights=1 / shares[sound]))


def _refusals(replay: Replay) -> dict[str, int]:
    """Count the replayed rows that only the challenger cannot read, under the first reason."""
    is_refused = replay.current.sound & ~replay.challenger.sound
    if not is_refused.any():
        return {}
    reasons = (fault.kind for fault in replay.challenger.faults if is_refused[fault.row or 0])
    return {next(reasons, "unreadable"): int(is_refused.sum())}


def _evidence(
    standing: Standing, refusals: dict[str, int], measure: str, labelled: int
) -> Evidence:
    """Put a standing before the gate. Its words go into the history, so they quote no cell."""
    contest = standing.contest
    objections = list(quantile_objections(contest)) if contest else []
    if contest and standing.lead == "better":
        objections += yardstick_objections(contest)
    if refusals:
        rows = counted(sum(refusals.values()), "row")
        reason = max(refusals, key=refusals.__getitem__)
        statement = f"It gives no answer to {rows} that the current version answers ({reason})."
        objections.append(Notice.general(statement, "refused_rows"))
    sentences = [_statement(standing, measure, labelled)]
    if standing.waiting:
        sentences.append(
            f"Some kinds of outcome come sooner than others, so the newest "
            f"{counted(standing.waiting, 'outcome')} must wait for the rest."
        )
    return Evidence(
        statement=" ".join(sentences),
        is_better=standing.lead == "better",
        objections=objections,
        judged_by=measure,
        scores=contest.scores if contest else None,
        warnings=standing.warnings,
    )


def _statement(standing: Standing, measure: str, labelled: int) -> str:
    contest = standing.contest
    if contest is None:
        if labelled and not standing.waiting:
            return "No record with an outcome can be scored by both versions."
        return "There are no outcomes to judge it by yet."
    current, challenger = contest.scores
    scores = (
        f"{HEADINGS[measure]} on {counted(contest.rows, 'outcome')} is "
        f"{format_score(challenger, measure)}, against version {current['version']}'s "
        f"{format_score(current, measure)}"
    )
    if contest.doubt:
        return f"{scores}: undecided. {contest.doubt}"
    if standing.lead == "undecided":
        return f"{scores}: no difference beyond noise so far."
    return f"{scores}: {standing.lead}, beyond noise."
