"""The trial of `promote_if_better`: a candidate against the current version, on a test table."""

from collections.abc import Iterator
from functools import cache, partial

from votary.batch.screening import screen
from votary.errors import InputError, Notice, counted
from votary.evaluation.evidence import Gain
from votary.evaluation.formatting import HEADINGS, format_score
from votary.options import ReadOptions
from votary.store import Store, StoredModel
from votary.workflows.compare import Comparison, Contest, compare
from votary.workflows.gate import Evidence
from votary.workflows.labelled import read_whole
from votary.workflows.pairs import Pair

# A candidate must lead, and be surely no worse than by this share of the current version's loss.
# A night's small, sure gain then passes, and a lucky lead on few rows does not.
TOLERATED_LOSS = 0.02
# Honest tables share a few rows, such as a common text. More means that the test was trained on.
_MAX_SEEN_SHARE = 0.2


class TableTrial:
    """Tries a candidate on a labelled table that neither version should have seen."""

    def __init__(self, table: object, options: ReadOptions) -> None:
        self._read = cache(partial(read_whole, table, options))

    def check_readable(self, store: Store, name: str) -> None:
        """Fail now, not after minutes of training, if the current version cannot be scored."""
        version = store.current(name)
        if version is None:
            return
        schema = store.load(name, version).ensemble.schema
        try:
            table = self._read(schema)
            table.column(schema.target.name)
            screen(table, schema, first_row=0)
        except InputError as error:
            context = f"Votary must score the current version, {version}, on the test table. "
            raise error.prefixed(context) from None

    def __call__(self, current: StoredModel, candidate: StoredModel) -> Evidence:
        pair = Pair(current, candidate, new_classes=True, tolerance=TOLERATED_LOSS)
        comparison = compare(pair, lambda schema: iter([self._read(schema)]))
        contest = comparison.contest
        if contest is None:
            statement = "No test row that both versions can read has a target."
            return Evidence(statement=statement, is_better=False)
        is_better = contest.gain is not None and is_safe_gain(contest.gain, contest.first_loss)
        objections = _objections(comparison, contest)
        if is_better:
            objections += yardstick_objections(contest)
        return Evidence(
            statement=_statement(comparison, contest),
            is_better=is_better,
            objections=objections,
            judged_by=comparison.judged_by,
            scores=contest.scores,
            warnings=_warnings(comparison),
        )


def is_safe_gain(gain: Gain, current_loss: float) -> bool:
    """Say whether a candidate leads, and cannot be much worse for all that noise allows."""
    return gain.value > 0 and gain.surely_exceeds(-TOLERATED_LOSS * current_loss)


def _statement(comparison: Comparison, contest: Contest) -> str:
    measure = comparison.judged_by
    current, candidate = contest.scores
    return (
        f"{HEADINGS[measure]} on {counted(contest.rows, 'test row')} is "
        f"{format_score(candidate, measure)}, against version {current['version']}'s "
        f"{format_score(current, measure)}: {_outcome(contest)}."
    )


def _outcome(contest: Contest) -> str:
    gain = contest.gain
    if gain is None or contest.doubt:
        return "undecided"
    if gain.value == 0:
        return "a tie"
    noise = "within noise" if contest.winner is None else "beyond noise"
    if gain.value < 0:
        return f"worse, {noise}"
    if is_safe_gain(gain, contest.first_loss):
        return f"better, {noise}"
    return (
        f"better, but on so few rows it could be over {100 * TOLERATED_LOSS:g} % worse. "
        "A larger test table would settle that"
    )


def _objections(comparison: Comparison, contest: Contest) -> list[Notice]:
    objections = []
    seen = comparison.seen[1]
    if contest.doubt:
        objections.append(Notice.general(contest.doubt, "undecided"))
    elif seen > _MAX_SEEN_SHARE * (seen + contest.rows):
        statement = f"It was trained on {seen:,} of the test rows. Keep them out of training."
        objections.append(Notice.general(statement, "seen_rows"))
    objections += quantile_objections(contest)
    if comparison.refused_by_second:
        rows = counted(comparison.refused_by_second, "test row")
        statement = f"It refuses {rows} that the other answers."
        objections.append(Notice.general(statement, "refused_rows"))
        if comparison.first_refusal:
            objections.append(comparison.first_refusal)
    return objections


def quantile_objections(contest: Contest) -> Iterator[Notice]:
    """Object if the candidate's quantiles are worse, which its main score would not show."""
    if contest.quantile_winner == 0:
        current, candidate = (format_score(score, "pinball_loss") for score in contest.scores)
        statement = (
            f"Its quantiles are worse beyond noise: their pinball loss is {candidate}, against "
            f"{current}."
        )
        yield Notice.general(statement, "worse_quantiles")


def yardstick_objections(contest: Contest) -> Iterator[Notice]:
    """Object if a candidate wins only by costs, a metric or weights of its own choosing."""
    former = contest.by_former_yardstick
    if former is None or contest.doubt:
        return
    if former.gain is None or not former.gain.surely_exceeds(-TOLERATED_LOSS * former.first_loss):
        version = contest.scores[0]["version"]
        statement = (
            f"It leads by its own costs, metric or weights, but by those of version {version} it "
            f"may be over {100 * TOLERATED_LOSS:g} % worse. Give it the same ones, or, if the "
            "change is meant, use `votary promote`."
        )
        yield Notice.general(statement, "changed_yardstick")


def _warnings(comparison: Comparison) -> list[Notice]:
    warnings = comparison.warnings_on_scores
    if comparison.rejected:
        rows = counted(comparison.rejected, "test row")
        context = f"Left out {rows} that one of the versions cannot read. "
        warnings.append(comparison.faults[0].prefixed(context))
    return warnings
