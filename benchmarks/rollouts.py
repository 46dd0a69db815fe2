"""How often `votary rollout --decide` is wrong, in seeded simulations whose truth is known.

    python -m benchmarks.rollouts [DATA] [--only equal selective imported unequal]

DATA is as for judgements.py. Each run is a rollout that is judged after every 200 records, by the
function that the command uses, until it is decided. The tests do the same with fewer runs.
"""

import argparse
from collections import Counter
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, ndtri

from benchmarks.judgements import GATE_TABLES, find_rivals, made_up, public_tables, train
from votary.evaluation.evidence import Gain
from votary.evaluation.late_outcomes import count_settled
from votary.evaluation.measures import log_loss
from votary.evaluation.outcomes import Labels, Outcomes
from votary.evaluation.scorer import Answers, as_score
from votary.schema import Values
from votary.store import StoredModel
from votary.support.arrays import Booleans, Floats, Integers
from votary.workflows.pairs import Pair, VersionAnswers
from votary.workflows.rollout.race import Lead, Standing, find_standing
from votary.workflows.rollout.replay import Replay

LOOKS = 30
RECORDS_A_LOOK = 200
RECORDS = LOOKS * RECORDS_A_LOOK
# A verdict needs over 3 standard errors. To save time, a look that shows under 2.5 when every row
# is taken to be independent is called undecided at once.
_WORTH_JUDGING = 2.5
_OWN_ERROR = 0.5  # The standard deviation of each equal version's error, in log odds.
_HIGH_BIAS = 0.3


@cache
def pair_of(task: str) -> Pair:
    """Return two versions that lend a simulation their columns and their scorer."""
    stored = train(made_up(200, task, seed=1), "y", members="linear")._stored
    return Pair(replace(stored, version=1), replace(stored, version=2))


@dataclass(frozen=True)
class Traffic:
    """A rollout's records, one in each unit of time, and two versions' outputs for them."""

    task: str
    current: Floats
    challenger: Floats
    targets: Floats
    delays: Floats
    owners: Integers
    values: Floats | None = None
    pair: Pair | None = None  # The versions, if their scores in validation matter.
    # For an imported challenger, its gain on its validation rows, and the records that seem new.
    validation: Gain | None = None
    is_new: Booleans | None = None

    @property
    def true_gain(self) -> float:
        """By how much the challenger's log loss is the lower, with every outcome known."""
        targets = self.targets.astype(np.int64)
        return log_loss(self.current, targets).value - log_loss(self.challenger, targets).value

    def verdict(self) -> tuple[Lead, int]:
        """Return the first verdict, and the number of outcomes by then."""
        for now in range(RECORDS_A_LOOK, len(self.targets) + 1, RECORDS_A_LOOK):
            replay = self._as_of(now)
            outcomes = int(replay.current.labels.has_target.sum())
            if self._is_worth_judging(replay):
                lead = self.standing(now).lead
                if lead != "undecided":
                    return lead, outcomes
        return "undecided", outcomes

    def standing(self, now: int) -> Standing:
        with patch("votary.workflows.compare.gain_in_validation", return_value=self.validation):
            return find_standing(self.pair or pair_of(self.task), self._as_of(now))

    def _as_of(self, now: int) -> Replay:
        times = np.arange(now)
        delays = np.where(times + self.delays[:now] <= now, self.delays[:now], np.nan)
        labels = Labels.blank(now)
        labels.targets[:] = np.where(np.isnan(delays), np.nan, self.targets[:now])
        values = None if self.values is None else Values(self.values[:now])
        sound = np.ones(now, np.bool_)
        hashes = times.astype(np.uint64)
        current, challenger = (
            VersionAnswers(
                sound, Answers(own, own.argmax(axis=1)), labels, hashes, values, None, [], []
            )
            for own in (self.current[:now], self.challenger[:now])
        )
        if self.is_new is not None:
            challenger = replace(challenger, is_new=self.is_new[:now])
        return Replay(current, challenger, times, delays, self.owners[:now], now)

    def _is_worth_judging(self, replay: Replay) -> bool:
        pair = pair_of(self.task)
        targets = replay.current.labels.targets
        are_classes = bool(pair.target.classes)
        settled = count_settled(
            replay.times, replay.delays, targets, replay.now, are_classes=are_classes
        )
        rows = np.flatnonzero(~np.isnan(targets[:settled]))
        if len(rows) < 2:
            return False
        outcomes = Outcomes(targets[rows].astype(np.int64 if are_classes else np.float64))
        old = pair.scorer.judge(replay.current.answers[rows], outcomes)
        new = pair.scorer.judge(replay.challenger.answers[rows], outcomes)
        difference = new - old
        return abs(difference.value) > _WORTH_JUDGING * difference.standard_error()


# Versions that are truly equal, of which the challenger expects more positives.


def _log_odds(columns: Floats) -> Floats:
    return columns[:, 0] + columns[:, 1] - 1


def _outputs(columns: Floats, own_column: int, bias: float) -> Floats:
    """Return the probabilities of a version that leans on a column which bears on nothing."""
    chances = expit(_log_odds(columns) + _OWN_ERROR * columns[:, own_column] + bias)
    return np.column_stack([1 - chances, chances])


@cache
def _low_bias() -> float:
    """Find the bias below 0 that costs as much log loss as `_HIGH_BIAS` does."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(30)
    columns = np.stack(np.meshgrid(nodes, nodes, nodes), axis=-1).reshape(-1, 3)
    masses = np.einsum("i,j,k", weights, weights, weights).ravel()
    chances = expit(_log_odds(columns))
    truth = np.column_stack([1 - chances, chances])

    def loss(bias: float) -> float:
        return -masses @ np.sum(truth * np.log(_outputs(columns, 2, bias)), axis=1)

    return brentq(lambda bias: loss(bias) - loss(_HIGH_BIAS), -1, 0)


@dataclass(frozen=True)
class Tie:
    """The traffic on which two equal versions race."""

    visits: int = 1  # Each customer's rows, which are nearly alike and share one outcome.
    has_ids: bool = True  # Whether a customer's rows have one id.
    delays: tuple[float, float] = (0, 0)  # The longest of a negative and of a positive, in looks.
    lost: float = 0.0  # The share of outcomes that never come.
    advantage: float = 0.0  # The share of its error that the challenger lacks, if it is no tie.

    def draw(self, random: np.random.Generator) -> Traffic:
        # A customer's visits lie within a few looks of each other.
        customers = np.repeat(np.arange(RECORDS // self.visits), self.visits)
        customers = customers[np.argsort(np.arange(RECORDS) + random.normal(0, 300, RECORDS))]
        traits = random.normal(size=(RECORDS, 8))
        is_positive = random.random(RECORDS) < expit(_log_odds(traits))
        targets = is_positive[customers]
        columns = traits[customers]

        longest = RECORDS_A_LOOK * np.array(self.delays)[targets.astype(np.int64)]
        delays = longest * random.uniform(0.5, 1, RECORDS)
        delays[random.random(RECORDS) < self.lost] = np.inf
        kept = 1 - self.advantage
        challenger = _outputs(columns * [1, 1, 1, kept, 1, 1, 1, 1], 3, kept * _HIGH_BIAS)
        return Traffic(
            "classification",
            _outputs(columns, 2, _low_bias()),
            challenger,
            targets.astype(np.float64),
            delays,
            owners=customers if self.has_ids else np.arange(RECORDS),
            values=None if self.has_ids else columns + random.normal(0, 0.01, columns.shape),
        )

    def verdicts(self, runs: int) -> Counter[Lead]:
        random = np.random.default_rng(0)
        return Counter(self.draw(random).verdict()[0] for _ in range(runs))


TIES = {
    "Every row is new": (Tie(), 1000),
    "Customers come 5 times, under one id": (Tie(visits=5), 400),
    "Customers come 5 times, and nothing names them": (Tie(visits=5, has_ids=False), 200),
    "Outcomes take up to 8 looks, and half never come": (Tie(delays=(8, 8), lost=0.5), 400),
    "Positives take up to 1 look, and negatives 8": (Tie(delays=(8, 1)), 400),
    "Negatives take up to 1 look, and positives 8": (Tie(delays=(1, 8)), 400),
}


def show_equal(_: Path | None) -> None:
    print(f"| Equal versions, over {LOOKS} looks | Runs | Promoted | Stopped |")
    for name, (tie, runs) in TIES.items():
        verdicts = tie.verdicts(runs)
        promoted = verdicts["better"] / runs
        print(
            f"| {name} | {runs:,} | {promoted:.1%} | {verdicts['worse'] / runs:.1%} |", flush=True
        )


# Outcomes that come for only some of the rows.


@dataclass(frozen=True)
class Lending:
    """Loans, of which only some get an outcome, and two versions that differ in what they know.

    The wise version knows who is hopeless, and its level is right for all applicants. The naive one
    has learned from approved loans alone. Neither knows the bureau's score.
    """

    hopeless: float = 0.0  # The share of applicants who nearly all default, and are declined.
    bureau: float = 0.0  # What the bureau's score adds to the log odds, for each deviation.
    declined: float = 0.0  # The share that a rule declines by that score.
    lost: float = 0.0  # The share of outcomes that go missing by chance.
    own_error: float = 0.0  # The standard deviation of the wise version's error, in log odds.
    stale: float = 0.0  # By how much its log odds are too high.
    challenger: str = "naive"

    def draw(self, random: np.random.Generator) -> Traffic:
        risk, score, error = random.normal(size=(3, RECORDS))
        is_hopeless = random.random(RECORDS) < self.hopeless
        chances = np.where(is_hopeless, 0.95, expit(risk - 2 + self.bureau * score))
        targets = (random.random(RECORDS) < chances).astype(np.float64)
        is_declined = is_hopeless | (score > ndtri(1 - self.declined))
        delays = np.where(is_declined | (random.random(RECORDS) < self.lost), np.inf, 0)

        naive = self._mean_chances(risk, 1 - self.declined)
        wise = self._mean_chances(risk + self.own_error * error + self.stale, 1)
        wise[is_hopeless] = 0.95
        versions = (wise, naive) if self.challenger == "naive" else (naive, wise)
        outputs = (np.column_stack([1 - own, own]) for own in versions)
        return Traffic("classification", *outputs, targets, delays, np.arange(RECORDS))

    def _mean_chances(self, risk: Floats, best_share: float) -> Floats:
        """Return each risk's chance of default among the applicants with the best scores."""
        scores = ndtri(best_share * (np.arange(20) + 0.5) / 20)
        return expit(risk[:, None] - 2 + self.bureau * scores).mean(axis=1)

    def verdicts(self, runs: int) -> Counter[str]:
        """Count the verdicts that are right and wrong by the loss on all rows, and the rest."""
        random = np.random.default_rng(0)
        races = [self.draw(random) for _ in range(runs)]
        truth = "better" if sum(race.true_gain for race in races) > 0 else "worse"
        names = {truth: "right", "undecided": "undecided"}
        return Counter(names.get(race.verdict()[0], "wrong") for race in races)


MISLEADING = {
    "The current version declines 2.5 %, whom the challenger would approve": Lending(
        hopeless=0.025, own_error=0.7
    ),
    "The challenger declines them, and the current version would not": Lending(
        hopeless=0.025, own_error=0.7, challenger="wise"
    ),
    "A rule declines half, and the challenger learned from the rest": Lending(
        bureau=1.5, declined=0.5
    ),
    "A rule declines a fifth": Lending(bureau=1.5, declined=0.2),
    "A rule declines half, and the current version learned from the rest": Lending(
        bureau=1.5, declined=0.5, challenger="wise"
    ),
}
HARMLESS = {
    "Half are lost by chance, and the challenger ranks better": Lending(lost=0.5, own_error=0.7),
    "A tenth are lost by chance, and the risk has risen": Lending(lost=0.1, stale=-0.7),
    "A fiftieth are lost by chance, and the risk has fallen": Lending(lost=0.02, stale=0.7),
}
# No record tells this from a rule that declines half.
AMBIGUOUS = {"Half are lost by chance, and the risk has fallen": Lending(lost=0.5, stale=0.7)}


def show_selective(_: Path | None) -> None:
    print("| Outcomes | Right | Undecided | Wrong |")
    for name, lending in (MISLEADING | HARMLESS | AMBIGUOUS).items():
        verdicts = lending.verdicts(runs=20)
        counts = " | ".join(str(verdicts[kind]) for kind in ("right", "undecided", "wrong"))
        print(f"| {name} | {counts} |", flush=True)


# An imported challenger, which may have been fitted on some of the live rows.


@dataclass(frozen=True)
class Import:
    """A challenger that was validated on new rows, and is nearly sure of those it knows."""

    known: float  # The share of the live rows that it was fitted on.
    errors: tuple[float, float]  # The standard deviations of the two versions', in log odds.
    validation_rows: int = 1000
    were_recorded: bool = True  # Whether the rows that it knows were recorded before its import.
    rival_knows_validation: bool = False

    def verdicts(self, runs: int) -> Counter[Lead]:
        random = np.random.default_rng(0)
        return Counter(self.draw(random).verdict()[0] for _ in range(runs))

    def draw(self, random: np.random.Generator) -> Traffic:
        lent = pair_of("classification")
        stated_targets, stated = self._answers(1000, random)
        current = _validated(lent.first, stated[0], stated_targets, rows=1000)
        stated_targets, stated = self._answers(self.validation_rows, random)
        outcomes = Outcomes(stated_targets)
        old, new = (lent.scorer.judge(Answers(own, own.argmax(axis=1)), outcomes) for own in stated)
        imported = _validated(lent.second, stated[1], stated_targets, rows=None)

        targets, outputs = self._answers(RECORDS, random)
        is_known = random.random(RECORDS) < self.known
        outputs[1][is_known] = 0.1 + 0.8 * np.eye(2)[targets[is_known]]
        return Traffic(
            "classification",
            *outputs,
            targets.astype(np.float64),
            np.zeros(RECORDS),
            np.arange(RECORDS),
            pair=Pair(current, imported),
            validation=None
            if self.rival_knows_validation
            else lent.scorer.gain(new, old, outcomes),
            is_new=~(is_known & self.were_recorded),
        )

    def _answers(self, rows: int, random: np.random.Generator) -> tuple[Integers, list[Floats]]:
        odds = _log_odds(random.normal(size=(rows, 2)))
        targets = (random.random(rows) < expit(odds)).astype(np.int64)
        chances = (expit(random.normal(odds, error)) for error in self.errors)
        return targets, [np.column_stack([1 - own, own]) for own in chances]


def _validated(
    model: StoredModel, outputs: Floats, targets: Integers, rows: int | None
) -> StoredModel:
    """Give a version the score of some outputs, and a member that was fitted on `rows` rows."""
    score = as_score({"log_loss": log_loss(outputs, targets)}, Outcomes(targets))
    stated = {"leaderboard": [model.stated_score | score], "members": {"linear": {"rows": rows}}}
    return replace(model, record=model.record | stated)


_WORSE = Import(0.1, (0, 0.55))
IMPORTS = {
    "5 % worse, and fitted on half of the live rows": replace(_WORSE, known=0.5),
    "5 % worse, and fitted on a tenth": _WORSE,
    "2 % worse, and fitted on a tenth": replace(_WORSE, errors=(0, 0.35)),
    "5 % worse, and fitted on a tenth that were never recorded": replace(
        _WORSE, were_recorded=False
    ),
    "5 % better, and fitted on none": Import(0, (0.55, 0)),
}
VALIDATIONS = {
    "1,000 validation rows": {},
    "200": {"validation_rows": 200},
    "Rows that the current version knows": {"rival_knows_validation": True},
}


def show_imported(_: Path | None) -> None:
    print(f"| Promoted, of 40 imports that are | {' | '.join(VALIDATIONS)} |")
    for name, imported in IMPORTS.items():
        cases = (replace(imported, **validation) for validation in VALIDATIONS.values())
        counts = " | ".join(str(case.verdicts(runs=40)["better"]) for case in cases)
        print(f"| {name} | {counts} |", flush=True)


# Trained versions, of which one has at least 5 % more loss than the other.


@dataclass(frozen=True)
class Gap:
    """Two versions' outputs for a pool of rows, which stands for all the rows to come."""

    task: str
    current: Floats
    challenger: Floats
    targets: Floats

    def reversed(self) -> "Gap":
        return replace(self, current=self.challenger, challenger=self.current)

    def verdicts(self, runs: int, records: int = 5000) -> list[tuple[Lead, int]]:
        random = np.random.default_rng(0)
        return [
            self._draw(random.choice(len(self.targets), records)).verdict() for _ in range(runs)
        ]

    def _draw(self, rows: Integers) -> Traffic:
        outputs = (self.current[rows], self.challenger[rows])
        at_once = np.zeros(len(rows))
        return Traffic(self.task, *outputs, self.targets[rows], at_once, np.arange(len(rows)))


def show_unequal(data: Path | None) -> None:
    tables = {
        f"Made-up {task}": (made_up(24_000, task, seed=0), "y", task)
        for task in ("classification", "regression")
    }
    tables |= {name: rest for name, *rest in public_tables(data) if name in GATE_TABLES}
    print(
        "| Table | True gap | Better promoted, by 5,000 | Outcomes: median, 9 in 10 "
        "| Worse stopped, by 5,000 | Wrong verdicts |"
    )
    for name, (table, target, task) in tables.items():
        rivals = find_rivals(table, target, task)
        targets = rivals.outcomes.targets.astype(np.float64)
        gap = Gap(task, rivals.worse.outputs, rivals.better.outputs, targets)
        of_better = gap.verdicts(runs=200)
        needed = [outcomes if lead == "better" else np.inf for lead, outcomes in of_better]
        median, most = np.quantile(needed, [0.5, 0.9], method="higher")
        better = Counter(lead for lead, _ in of_better)
        worse = Counter(lead for lead, _ in gap.reversed().verdicts(runs=200))
        print(
            f"| {name} | {rivals.gap:.1%} | {better['better'] / 200:.1%} "
            f"| {median:,.0f}, {most:,.0f} | {worse['worse'] / 200:.1%} "
            f"| {better['worse'] + worse['better']} of 400 |",
            flush=True,
        )


def main() -> None:
    parts = {
        "equal": show_equal,
        "selective": show_selective,
        "imported": show_imported,
        "unequal": show_unequal,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    arguments = parser.parse_args()
    for part in arguments.only:
        parts[part](arguments.data)


if __name__ == "__main__":
    main()
