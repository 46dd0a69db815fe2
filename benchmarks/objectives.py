"""Models that are fitted for a metric, against peers that are fitted for the same.

    python benchmarks/objectives.py {cuts,medians,quantiles,counts} TABLES... [--rows 2500]

Each folder of TABLES has an INDEX.tsv, as for accuracy.py or business.py. A table is shuffled once.
Up to --rows of it, and at most two thirds, are trained on, and up to 5,000 others are the test.
LightGBM finds its rounds on a fifth of the training rows, and is then fitted on them all.
"""

import argparse
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import PoissonRegressor
from sklearn.metrics import f1_score, mean_pinball_loss, mean_poisson_deviance, roc_curve
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import votary
from votary.ensemble.decisions import Policy
from votary.ensemble.ensemble import Ensemble
from votary.training.scoring.cross_fitting import ValidationDesign
from votary.training.scoring.leaderboard import Leaderboard

TEST_ROWS = 5000
LEVELS = (0.1, 0.5, 0.9)
UNEVEN = ("adult", "bank_marketing", "credit_default", "credit_german", "lending_club", "sick")


@dataclass(frozen=True)
class Split:
    name: str
    target: str
    train: pd.DataFrame
    test: pd.DataFrame

    @classmethod
    def of(cls, name: str, target: str, table: pd.DataFrame, rows: int) -> "Split":
        table = table.dropna(subset=target).sample(frac=1, random_state=0)
        rows = min(rows, 2 * len(table) // 3)
        return cls(name, target, table[:rows], table[rows : rows + TEST_ROWS])

    @property
    def truth(self) -> np.ndarray:
        return self.test[self.target].to_numpy()

    def model(self, **options: object) -> votary.Model:
        return votary.train(self.train, self.target, jobs=1, **options)


def splits(arguments: argparse.Namespace, task: str) -> Iterator[Split]:
    for folder in arguments.tables:
        for entry in pd.read_csv(folder / "INDEX.tsv", sep="\t").to_dict("records"):
            name = Path(next(iter(entry.values()))).stem
            if entry["task"] == task and name in (arguments.only or [name]):
                table = pd.read_csv(folder / f"{name}.csv")
                yield Split.of(name, entry.get("target", table.columns[-1]), table, arguments.rows)


def boosted(split: Split, exposure: str | None = None, **loss: object) -> np.ndarray:
    """Return LightGBM's predictions for the test rows."""
    table = pd.concat([split.train, split.test])
    exposures = table.pop(exposure).to_numpy() if exposure else np.ones(len(table))
    rates = table.pop(split.target).to_numpy() / exposures
    table = table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category"))
    table.columns = [f"column_{place}" for place in range(table.shape[1])]
    settings = {"learning_rate": 0.05, "num_threads": 1, "verbose": -1, "seed": 0, **loss}

    def rows(start: int, end: int) -> lightgbm.Dataset:
        return lightgbm.Dataset(table[start:end], rates[start:end], weight=exposures[start:end])

    end = len(split.train)
    cut = 4 * end // 5
    stop = lightgbm.early_stopping(50, verbose=False)
    trial = lightgbm.train(settings, rows(0, cut), 2000, [rows(cut, end)], callbacks=[stop])
    booster = lightgbm.train(settings, rows(0, end), trial.best_iteration)
    return booster.predict(table[end:], num_threads=1) * exposures[end:]


def cuts(arguments: argparse.Namespace) -> Iterator[dict[str, object]]:
    """Each metric at the tuned cut, over the same at the test rows' own best cut.

    Two quick members are enough to judge a cut. One fit of them serves all three metrics.
    """
    for split in splits(arguments, "classification"):
        if split.name not in UNEVEN:
            continue
        model = split.model(members="linear,lightgbm_shallow")
        plain = model._stored.ensemble
        values = model._read(split.test, strict=False).values
        positive = plain.schema.target.positive
        is_positive = split.truth.astype(str) == str(plain.labels[positive])
        line: dict[str, object] = {"table": split.name}
        for metric in ("f1", "balanced_accuracy", "error"):
            answer = tuned(plain, metric).predict(values)
            chances = answer.probabilities[:, positive]
            own = scores_by_cut(metric, is_positive, answer.predictions == plain.labels[positive])
            every = scores_by_cut(metric, is_positive, chances)
            line[metric] = own[1] / (every.min() if metric == "error" else every.max())
            if metric == "f1":
                untuned = plain.predict(values).predictions == plain.labels[positive]
                line["tuned F1"] = own[1]
                line["untuned F1"] = f1_score(is_positive, untuned)
        yield line


def tuned(plain: Ensemble, metric: str) -> Ensemble:
    """Choose the default combiner and the cuts for a metric, as training does."""
    target = replace(plain.schema.target, metric=metric)
    policy = Policy(tuned_for=metric, positive=target.positive)
    validation = plain.validation
    design = ValidationDesign.of_one_fold(len(validation), None)
    shares = np.bincount(validation.targets) / len(validation)
    board = Leaderboard(list(plain.pipelines), validation, design, target, shares, policy)
    default = board.best("combiner").name
    return Ensemble(plain.schema, plain.pipelines, validation, default, policy=policy)


def scores_by_cut(metric: str, is_positive: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """Return a metric at every cut of some chances, from flagging no row to flagging them all."""
    false_rates, recalls, _ = roc_curve(is_positive, chances, drop_intermediate=False)
    if len(recalls) == 2 and not chances.any():
        false_rates = recalls = np.zeros(2)
    share = is_positive.mean()
    hits = recalls * share
    false_flags = false_rates * (1 - share)
    if metric == "f1":
        return 2 * hits / (hits + false_flags + share)
    if metric == "balanced_accuracy":
        return (recalls + 1 - false_rates) / 2
    return share - hits + false_flags


def medians(arguments: argparse.Namespace) -> Iterator[dict[str, object]]:
    for split in splits(arguments, "regression"):
        ours = split.model(metric="mae", task="regression").predict(split.test).predictions
        theirs = boosted(split, objective="l1")
        ratio = np.abs(ours - split.truth).mean() / np.abs(theirs - split.truth).mean()
        yield {"table": split.name, "MAE": ratio}


def quantiles(arguments: argparse.Namespace) -> Iterator[dict[str, object]]:
    """The pinball loss over LightGBM's, and the shares' misses in points."""
    for split in splits(arguments, "regression"):
        answer = split.model(quantile=LEVELS, task="regression").predict(split.test)
        truth = split.truth
        fifths = np.array_split(answer.predictions.argsort(kind="stable"), 5)
        losses = []
        overall = []
        by_fifth = []
        for level, ours in zip(LEVELS, answer.quantiles.values(), strict=True):
            theirs = boosted(split, objective="quantile", alpha=level)
            losses.append(
                [mean_pinball_loss(truth, given, alpha=level) for given in (ours, theirs)]
            )
            overall.append(miss(level, ours, truth))
            by_fifth += [miss(level, ours[rows], truth[rows]) for rows in fifths]
        our_loss, their_loss = np.sum(losses, axis=0)
        yield {
            "table": split.name,
            "test rows": len(truth),
            "pinball": our_loss / their_loss,
            "worst overall": max(overall),
            "mean fifth": np.mean(by_fifth),
            "worst fifth": max(by_fifth),
            "fifths within 3": np.mean(np.array(by_fifth) <= 3),
        }


def miss(level: float, quantile: np.ndarray, truth: np.ndarray) -> float:
    """Return the points by which a share misses. A target that ties may count on either side."""
    tie = 1e-3 * truth.std()
    below = np.mean(truth < quantile - tie)
    up_to = np.mean(truth <= quantile + tie)
    return 100 * max(below - level, level - up_to, 0)


def simulated(kind: str, rows: int) -> pd.DataFrame:
    """Return claim counts whose log rate is a GLM's, or also has bends and interactions."""
    random = np.random.default_rng(0)
    age = random.uniform(18, 85, rows)
    power = random.gamma(4, 25, rows)
    density = random.normal(size=rows)
    region = random.integers(0, 12, rows)
    log_rate = -1.6 + 0.004 * (power - 100) + 0.2 * density + random.normal(0, 0.2, 12)[region]
    log_rate -= 0.01 * (age - 50)
    if kind != "linear":
        log_rate += np.exp((18 - age) / 6) + 0.5 * (age > 72) + 0.6 * (age < 30) * (power > 110)
    if kind == "frequent":
        log_rate += 3
    exposure = random.uniform(0.05, 1, rows)
    table = pd.DataFrame({"age": age, "power": power, "density": density, "exposure": exposure})
    table["region"] = [f"region {number}" for number in region]
    table["claims"] = random.poisson(exposure * np.exp(log_rate))
    return table


def glm(split: Split, penalties: list[float]) -> np.ndarray:
    """Return the predictions of a Poisson GLM, with the best of some penalties."""
    encoder = make_column_transformer(
        (StandardScaler(), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    features = encoder.fit_transform(split.train.drop(columns=[split.target, "exposure"]))
    rates = split.train[split.target] / split.train["exposure"]
    search = GridSearchCV(PoissonRegressor(solver="newton-cholesky"), {"alpha": penalties})
    search.fit(features, rates / rates.mean(), sample_weight=split.train["exposure"])
    return search.predict(encoder.transform(split.test)) * rates.mean() * split.test["exposure"]


def counts(arguments: argparse.Namespace) -> Iterator[dict[str, object]]:
    """The Poisson deviance over each peer's. These tables are narrow, so --rows does not apply."""
    cases = []
    for kind in ("linear", "bent", "frequent"):
        table = simulated(kind, 58_000)
        cases.append(Split(f"simulated, {kind}", "claims", table[:8000], table[8000:]))
    for folder in arguments.tables:
        if (folder / "car_claims.csv").exists():
            table = pd.read_csv(folder / "car_claims.csv")
            claimed = table.assign(claimcst0=1 * (table["claimcst0"] > 0))
            cases.append(Split.of("car_claims, cost", "claimcst0", table, len(table)))
            cases.append(Split.of("car_claims, claimed", "claimcst0", claimed, len(table)))
    for split in cases:
        if split.name not in (arguments.only or [split.name]):
            continue
        model = split.model(exposure="exposure")
        answer = model.predict(split.test)
        ours = mean_poisson_deviance(split.truth, answer.predictions)
        peers = {
            "GLM": glm(split, [1e-4]),
            "tuned GLM": glm(split, list(np.geomspace(1e-4, 10, 11))),
            "LightGBM": boosted(split, "exposure", objective="poisson"),
        }
        ratios = {name: ours / mean_poisson_deviance(split.truth, peers[name]) for name in peers}
        lines = {line["name"]: line for line in model.describe()["leaderboard"]}
        total = lines[answer.combiner]["actual_to_expected"]
        yield {"table": split.name, **ratios, "actual / expected": total}


def main() -> None:
    parts = {part.__name__: part for part in (cuts, medians, quantiles, counts)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("tables", type=Path, nargs="+")
    parser.add_argument("--rows", type=int, default=2500)
    parser.add_argument("--only", nargs="+", help="The names of the tables to use.")
    arguments = parser.parse_args()
    lines = []
    for line in parts[arguments.part](arguments):
        lines.append(line)
        print(f"{line} after {time.process_time():.0f} s", flush=True)
    table = pd.DataFrame(lines).set_index("table")
    table.loc["mean"] = table.mean()
    print(table.round(4).to_string())


if __name__ == "__main__":
    main()
