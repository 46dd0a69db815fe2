"""How often Votary's judgements are wrong, in seeded simulations whose truth is known.

    python benchmarks/judgements.py [DATA] [--only gate equal stated harm clean]

DATA holds the folders `business`, as for business.py, and `tables`, as for accuracy.py. Without it,
only made-up tables are used. The tests run the same simulations with fewer runs.
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import votary
from votary.evaluation.fair_sample import Sampling
from votary.evaluation.formatting import find_score
from votary.evaluation.metrics import METRICS, as_loss
from votary.evaluation.outcomes import Outcomes
from votary.evaluation.repeats import with_found_groups
from votary.evaluation.scorer import Answers, Scorer
from votary.inspection.changes import Contract
from votary.schema import NumericColumn, Schema, Target, Values
from votary.workflows.gate import Incumbent, decide
from votary.workflows.trial import is_safe_gain

QUICK_MEMBERS = "linear,lightgbm"
REMEMBERING_MEMBERS = {"linear": {}, "extra_trees": {"n_estimators": 40}}
TEST_SIZES = (30, 40, 100, 300, 1000, 3000)
# The better version learns from the first number of rows, and its rivals from the others.
TRAINING_SIZES = (4000, 2000, 1400, 1000, 700, 500, 350, 250, 170, 120, 80, 50)
GATE_TABLES = ("bank_marketing", "credit_default", "california_housing", "flight_delays")
CLEAN_ROWS = 2000


def train(table: pd.DataFrame, target: str, **options: object) -> votary.Model:
    return votary.train(table, target, **{"members": QUICK_MEMBERS, "jobs": 1} | options)


def made_up(rows: int, task: str, seed: int) -> pd.DataFrame:
    """Make a table of eight numbers, of which half bear on `y`."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(rows, 8)), columns=list("abcdefgh"))
    signal = table["a"] + np.sin(2 * table["b"]) + 0.7 * table["c"] * table["d"]
    if task == "regression":
        return table.assign(y=signal + random.normal(size=rows))
    return table.assign(y=random.random(rows) < expit(1.5 * signal - 1))


# The gate, for versions that truly differ.


@dataclass(frozen=True)
class Rivals:
    """Two versions' answers to a pool of rows, which stands for all the rows to come."""

    scorer: Scorer
    better: Answers
    worse: Answers
    outcomes: Outcomes

    @property
    def gap(self) -> float:
        """By what share the worse version's loss is the higher."""
        better = self.scorer.judge(self.better, self.outcomes).value
        return self.scorer.judge(self.worse, self.outcomes).value / better - 1

    def promotions(self, rows: int, runs: int) -> tuple[float, float]:
        """Return how often the worse version replaces the better, and the better the worse."""
        random = np.random.default_rng(rows)
        wrongly = rightly = 0
        for _ in range(runs):
            test = random.choice(len(self.outcomes), rows)
            outcomes = self.outcomes[test]
            better = self.scorer.judge(self.better[test], outcomes)
            worse = self.scorer.judge(self.worse[test], outcomes)
            gain = self.scorer.gain(better, worse, outcomes)
            wrongly += is_safe_gain(-gain, better.value)
            rightly += is_safe_gain(gain, worse.value)
        return wrongly / runs, rightly / runs


def find_rivals(table: pd.DataFrame, target: str, task: str) -> Rivals:
    """Train on ever fewer rows, until a version is at least 5 % worse than the first."""
    pool = table[TRAINING_SIZES[0] :]

    def answer(rows: int) -> tuple[votary.Model, Answers]:
        model = train(table[:rows], target, task=task)
        prediction = model.predict(pool)
        outputs = prediction.probabilities
        if outputs is None:
            outputs = prediction.predictions[:, None]
        return model, Answers(outputs, outputs.argmax(axis=1))

    model, better = answer(TRAINING_SIZES[0])
    classes = model.describe()["classes"]
    targets = pool[target].to_numpy(float) if classes is None else pool[target].map(classes.index)
    scorer = Scorer(METRICS[model.describe()["metric"]])
    for rows in TRAINING_SIZES[1:]:
        rivals = Rivals(scorer, better, answer(rows)[1], Outcomes(np.asarray(targets)))
        if rivals.gap >= 0.05:
            break
    return rivals


def show_gate(data: Path | None) -> None:
    tables = {
        f"Made-up {task}": (made_up(24_000, task, seed=0), "y", task)
        for task in ("classification", "regression")
    }
    for name, table, target, task in public_tables(data):
        if name in GATE_TABLES:
            tables[name] = (table, target, task)
    print(
        f"| Table | True gap | Worse promoted, at most, of {TEST_SIZES} rows | Better, of 1,000 |"
    )
    for name, arguments in tables.items():
        rivals = find_rivals(*arguments)
        rates = {rows: rivals.promotions(rows, runs=1000) for rows in TEST_SIZES}
        wrongly = max(wrong for wrong, _ in rates.values())
        print(f"| {name} | {rivals.gap:.1%} | {wrongly:.1%} | {rates[1000][1]:.1%} |", flush=True)


# Comparisons of versions that are truly equal: each knows one of two columns that matter alike.


@dataclass(frozen=True)
class Tie:
    """The rows on which two equal versions are compared."""

    metric: str = "log_loss"
    people: int = 1000
    visits: int = 1
    is_named: bool = True  # Whether a column names the people.
    weight_spread: float = 0.0  # The standard deviation of the weights' logarithms.
    positives: int | None = None

    def is_called_different(self, random: np.random.Generator) -> bool:
        columns, targets = self._draw_people(random)
        people = np.repeat(np.arange(self.people), self.visits)
        weights = None
        if self.weight_spread:
            weights = random.lognormal(0, self.weight_spread, len(people))
        outcomes = Outcomes(targets[people], weights, people if self.is_named else None)
        values = Values(columns[people] + random.normal(0, 0.01, (len(people), 2)))
        features = (NumericColumn(name="a"), NumericColumn(name="b"))
        schema = Schema(features, Target("y", "classification", (0, 1)))
        outcomes = with_found_groups(schema, values, outcomes)

        scorer = Scorer(METRICS[self.metric])
        scores = []
        for cells in values.numbers.T:
            outputs = np.column_stack([expit(-cells), expit(cells)])
            scores.append(scorer.judge(Answers(outputs, outputs.argmax(axis=1)), outcomes))
        gain = scorer.gain(*scores, outcomes)
        return gain.surely_exceeds() or (-gain).surely_exceeds()

    def false_differences(self, runs: int) -> float:
        random = np.random.default_rng(0)
        return float(np.mean([self.is_called_different(random) for _ in range(runs)]))

    def _draw_people(self, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        targets = random.integers(0, 2, self.people)
        if self.positives is not None:
            targets = (np.arange(self.people) < self.positives).astype(np.int64)
        return random.normal(size=(self.people, 2)) + targets[:, None] - 0.5, targets


TIES = {
    "1,000 independent rows": Tie(),
    "40 customers of 25 rows": Tie(people=40, visits=25),
    "The same, with no column that names them": Tie(people=40, visits=25, is_named=False),
    "200 customers of 5 rows, with no such column": Tie(people=200, visits=5, is_named=False),
    "1,000 rows with very uneven weights": Tie(weight_spread=1.5),
    "AUC, with 5 positives in 30 rows": Tie("auc", people=30, positives=5),
    "AUC, with 10 positives in 300 rows": Tie("auc", people=300, positives=10),
    "AUC, with 30 positives in 1,000 rows": Tie("auc", positives=30),
    "Error rate, on 100 rows": Tie("error", people=100),
}


def show_equal(data: Path | None) -> None:
    print("| Equal versions, compared on | Called different |")
    for name, tie in TIES.items():
        print(
            f"| {name} | {tie.false_differences(2000 if tie.is_named else 300):.1%} |", flush=True
        )


# The stated score, against that on new people or on later rows.


def visits(
    people: int, random: np.random.Generator, *, blur: float = 0.0, flipped: float = 0.0
) -> pd.DataFrame:
    """Make six visits of each person, whose one outcome their columns tell only in part."""
    traits = random.normal(size=(people, 3))
    outcomes = random.random(people) < expit(traits[:, 0])
    person = random.permutation(np.repeat(np.arange(people), 6))
    seen = traits[person] + random.normal(0, blur, (len(person), 3))
    table = pd.DataFrame(seen.round(2), columns=["age", "income", "height"])
    is_flipped = random.random(len(person)) < flipped
    ids = random.integers(0, 10**9, people)
    names = [f"C{number}" for number in ids[person]]
    return table.assign(
        spend=random.normal(size=len(person)), customer_id=names, y=outcomes[person] ^ is_flipped
    )


def days(levels: np.ndarray, random: np.random.Generator) -> pd.DataFrame:
    """Make a row for each of some levels of the target, in time order."""
    x = random.normal(size=len(levels))
    noise = random.normal(size=len(levels))
    return pd.DataFrame({"day": np.arange(len(levels)), "x": x, "y": x + levels + noise})


@dataclass(frozen=True)
class Use:
    """A table to train on, the rows that the model will then meet, and the options of training."""

    training: pd.DataFrame
    later: pd.DataFrame
    options: dict[str, object]

    def miss(self) -> float:
        """Return by how many of its standard errors the stated score flatters the true one."""
        model = train(self.training, "y", members=REMEMBERING_MEMBERS, **self.options)
        stated = model.describe()
        line = find_score(stated["leaderboard"], "combiner", stated["default_combiner"])
        measured = model.evaluate(self.later)["leaderboard"]
        truth = find_score(measured, "combiner", stated["default_combiner"])
        metric = stated["metric"]
        flattery = as_loss(metric, truth[metric]) - as_loss(metric, line[metric])
        return flattery / line[f"{metric}_se"]


def people_use(*, is_named: bool, **noise: float) -> Callable[[np.random.Generator], Use]:
    def make(random: np.random.Generator) -> Use:
        dropped = [] if is_named else ["customer_id"]
        training = visits(120, random, **noise).drop(columns=dropped)
        return Use(training, visits(1000, random, **noise).drop(columns=dropped), {})

    return make


def time_use(level: Callable[[np.random.Generator], np.ndarray]) -> Callable[..., Use]:
    """`level` gives the levels of 1,100 days, of which the last 100 come after training."""

    def make(random: np.random.Generator) -> Use:
        levels = level(random)
        # Many rows of each later day show the true score there.
        later = days(np.tile(levels[1000:], 30), random)
        return Use(days(levels[:1000], random), later, {"time": "day", "ignore": "day"})

    return make


def chosen_use(task: str, metric: str) -> Callable[[np.random.Generator], Use]:
    """On few rows, the combiner that scores best owes the most to luck."""

    def make(random: np.random.Generator) -> Use:
        table = made_up(6250, task, int(random.integers(2**32)))
        return Use(table[:250], table[250:], {"metric": metric})

    return make


CHOSEN_USES = {
    "New rows, by log loss": chosen_use("classification", "log_loss"),
    "New rows, by F1": chosen_use("classification", "f1"),
    "New rows, by RMSE": chosen_use("regression", "rmse"),
}
USES = {
    "New people, named by a column": people_use(is_named=True),
    "New people, with no such column": people_use(is_named=False),
    "New people, whose rows are only near copies": people_use(is_named=False, blur=0.03),
    "New people, with a tenth of their outcomes flipped": people_use(is_named=True, flipped=0.1),
    "The same, as near copies with no column": people_use(is_named=False, blur=0.03, flipped=0.1),
    "Later rows, at a steady level": time_use(lambda random: np.zeros(1100)),
    "Later rows, after a jump half way": time_use(lambda random: 3.0 * (np.arange(1100) >= 500)),
    "Later rows, at a wandering level": time_use(
        lambda random: random.normal(0, 0.04, 1100).cumsum()
    ),
}


def show_stated(data: Path | None) -> None:
    print("| The true score is that on | Within two stated errors | Mean miss, in stated errors |")
    for name, make in (CHOSEN_USES | USES).items():
        runs = 100 if name in CHOSEN_USES else 20
        misses = np.array([make(np.random.default_rng(seed)).miss() for seed in range(runs)])
        within = np.sum(np.abs(misses) <= 2)
        print(f"| {name} | {within} of {runs} | {misses.mean():+.1f} |", flush=True)


# The gate without a trial, and the test of a fair sample.


def is_held_back(current: votary.Model, candidate: votary.Model) -> bool:
    incumbent = Incumbent(1, Contract.of(current._stored), current._stored)
    return not decide(incumbent, candidate._stored).passes


def with_shuffled_labels(table: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
    return table.assign(y=random.permutation(table["y"]))


def with_partial_leak(table: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
    is_filled = table["y"] & (random.random(len(table)) < 0.9)
    return table.assign(refund=np.where(is_filled, random.normal(50, 9, len(table)), np.nan))


CHANGES = {
    "Other rows of the same kind": lambda table, random: table,
    "A third as many rows": lambda table, random: table[: len(table) // 3],
    "Shuffled labels": with_shuffled_labels,
    "A column filled for 90 % of one class": with_partial_leak,
}


def held_back(change: Callable[..., pd.DataFrame], runs: int) -> int:
    current = train(made_up(600, "classification", seed=0), "y", members="linear")
    count = 0
    for seed in range(1, runs + 1):
        table = change(made_up(600, "classification", seed), np.random.default_rng(seed))
        count += is_held_back(current, train(table, "y", members="linear"))
    return count


@dataclass(frozen=True)
class Labelling:
    """Which of 2,000 records have an outcome."""

    chance: Callable[..., np.ndarray | float]  # Of a record's risk, its outcome and its age.
    spread: float = 1.2  # Of the predicted log odds, which is small for a weak model.
    shift: float = 0.0  # Of the true log odds, since training.
    is_sorted: bool = False  # The rows with no outcome have been moved to the end.

    def called_unfair(self, runs: int) -> float:
        random = np.random.default_rng(0)
        return float(np.mean([not self._draw(random).is_fair() for _ in range(runs)]))

    def _draw(self, random: np.random.Generator) -> Sampling:
        age = np.linspace(1, 0, 2000)
        odds = random.normal(-1, self.spread, len(age)) + age / 10  # The mix moves with time.
        risk = expit(odds)
        is_bad = random.random(len(age)) < expit(odds + self.shift)
        is_labelled = random.random(len(age)) < self.chance(risk, is_bad, age)
        order = np.argsort(~is_labelled & self.is_sorted, kind="stable")
        targets = is_bad[order][is_labelled[order]].astype(np.int64)
        outputs = np.column_stack([1 - risk, risk])
        return Sampling(outputs[order], is_labelled[order], targets=targets)


def bad_ones_first(risk: np.ndarray, is_bad: np.ndarray, age: np.ndarray) -> np.ndarray:
    return np.where(is_bad, 1, 0.15)


FAIR = {
    "A random third": Labelling(lambda risk, is_bad, age: 1 / 3),
    "Most old rows, and few new ones": Labelling(lambda risk, is_bad, age: age),
    "A random third, after a real rise in risk": Labelling(
        lambda risk, is_bad, age: 1 / 3, shift=1
    ),
}
UNFAIR = {
    "Every bad outcome, and 15 % of the rest": Labelling(bad_ones_first),
    "The same, with the labelled rows first": Labelling(bad_ones_first, is_sorted=True),
    "The same, for a weak model": Labelling(bad_ones_first, spread=0.2),
    "Only approved rows": Labelling(lambda risk, is_bad, age: risk < 0.5),
}


def show_harm(data: Path | None) -> None:
    print("| A plain retraining on | Held back |")
    for name, change in CHANGES.items():
        print(f"| {name} | {held_back(change, runs=30)} of 30 |", flush=True)
    print("| Of 2,000 records, those that are labelled | Called no fair sample |")
    for name, labelling in (FAIR | UNFAIR).items():
        print(f"| {name} | {labelling.called_unfair(runs=1000):.1%} |", flush=True)


# Public tables that have no leak.


def public_tables(data: Path | None) -> Iterator[tuple[str, pd.DataFrame, str, str]]:
    """Yield each table's name, its rows in random order, its target and its task."""
    for folder in [data / "business", data / "tables"] if data else []:
        for entry in pd.read_csv(folder / "INDEX.tsv", sep="\t").to_dict("records"):
            path = folder / (entry.get("file") or f"{entry['name']}.csv")
            table = pd.read_csv(path, keep_default_na=False, na_values=["", "?"])
            yield path.stem, table.sample(frac=1, random_state=0), entry["target"], entry["task"]


def show_clean(data: Path | None) -> None:
    print("| Table | Leaks | Repeats | Held back when trained twice |")
    for name, table, target, task in public_tables(data):
        first, second = (
            train(table[:CLEAN_ROWS], target, task=task, members="linear", seed=seed)
            for seed in (0, 1)
        )
        record = first._stored.record
        repeats = [note for note in record["notes"] if "like targets" in note]
        is_held = is_held_back(first, second) or is_held_back(second, first)
        print(f"| {name} | {record['leaks']} | {repeats} | {is_held} |", flush=True)


SIMULATIONS = {
    "gate": show_gate,
    "equal": show_equal,
    "stated": show_stated,
    "harm": show_harm,
    "clean": show_clean,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--only", nargs="+", choices=SIMULATIONS, default=SIMULATIONS)
    arguments = parser.parse_args()
    for name in arguments.only:
        SIMULATIONS[name](arguments.data)


if __name__ == "__main__":
    main()
