"""Measure how far scores without outcomes miss the true ones, when the mix of rows changes.

    python benchmarks/estimates.py TABLES --store FOLDER [--nannyml ENV/bin/python]

A mix is some of the rows that training never saw: by a column, those of a common category or of its
lowest or highest third; or by the answer, the third with the lowest or highest value or confidence.
A table's figure is the estimates' mean miss over that of assuming validation's score.
"""

import argparse
import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from business_tables import Case, cases

from votary.evaluation.formatting import find_score
from votary.evaluation.outcomes import Outcomes
from votary.evaluation.scorer import Answers, Scorer
from votary.monitoring.estimate import ScoreEstimator
from votary.schema import Values
from votary.tables import match, match_targets, read_table

MIN_ROWS = 500
MAX_SHARE = 0.6
COLUMNS = 4  # The most important ones.
MEASURES = {"classification": ["log_loss", "error", "auc"], "regression": ["rmse", "mae"]}
PEER = Path(__file__).parent / "peers" / "nannyml_estimates.py"


def thirds(numbers: np.ndarray) -> list[np.ndarray]:
    low, high = np.nanquantile(numbers, [1 / 3, 2 / 3])
    return [numbers <= low, numbers >= high]


def by_columns(case: Case, values: Values) -> Iterator[np.ndarray]:
    schema = case.model.ensemble.schema
    for entry in case.model.record["importance"][:COLUMNS]:
        place = schema.index(entry["name"])
        cells = schema.columns[place].measure(values.numbers[:, place], values.texts)
        if schema.columns[place].levels:
            parts = [cells == category for category in pd.Series(cells).value_counts().index[:3]]
        else:
            parts = thirds(cells)
        for part in parts:
            if MIN_ROWS <= part.sum() <= MAX_SHARE * len(part):
                yield np.flatnonzero(part)


def read(case: Case) -> tuple[Values, Answers, Outcomes]:
    ensemble = case.model.ensemble
    table = read_table(case.unseen, schema=ensemble.schema)
    targets, labelled = match_targets(table, ensemble.schema.target)
    values = match(table, ensemble.schema).values[labelled]
    outputs = ensemble.outputs(values)
    return values, Answers(outputs, ensemble.choose(outputs)), Outcomes(targets)


def by_nannyml(python: Path, case: Case, values: Values, answers: Answers, parts: list) -> list:
    """Give NannyML what a version stores: all validation's answers, and the sample's columns."""
    ensemble = case.model.ensemble
    validation = ensemble.validation
    outputs = ensemble.combiner(None).combine(validation.opinions)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rows.npz"
        np.savez(
            path,
            reference_values=case.model.sample.numbers,
            reference_outputs=outputs,
            reference_targets=validation.targets,
            types=[column.type for column in ensemble.schema.columns],
            values=values.numbers,
            outputs=answers.outputs,
            rows=np.concatenate(parts),
            ends=np.cumsum([len(part) for part in parts]),
        )
        quiet = os.environ | {"NML_DISABLE_USAGE_LOGGING": "1", "PYTHONPATH": ""}
        return json.loads(subprocess.check_output([python, PEER, path], env=quiet))


def misses(case: Case, nannyml: Path | None) -> Iterator[dict]:
    """Yield each way's miss of each measure under each mix."""
    ensemble = case.model.ensemble
    values, answers, outcomes = read(case)
    mixes = [("column", rows) for rows in by_columns(case, values)]
    mixes += [("answer", np.flatnonzero(part)) for part in thirds(answers.outputs.max(axis=1))]
    parts = [rows for _, rows in mixes]
    scorer = Scorer.of(ensemble)
    estimator = ScoreEstimator(case.model)
    promised = find_score(case.model.record["leaderboard"], "combiner", ensemble.default_combiner)
    peer = by_nannyml(nannyml, case, values, answers, parts) if nannyml else [{}] * len(parts)
    for (mix, rows), theirs in zip(mixes, peer, strict=True):
        true = scorer.score(answers[rows], outcomes[rows])
        estimated = estimator.estimate(answers[rows], values[rows])
        ours = estimated.score
        for measure in MEASURES[ensemble.schema.target.task]:
            yield {
                "mix": mix,
                "measure": measure,
                "table": case.name,
                "promised": promised[measure],
                "rise": true[measure] / promised[measure] - 1,
                "alarm": estimated.worse,
                "assumed": abs(promised[measure] - true[measure]),
                "votary": abs(ours[measure] - true[measure]),
                "nannyml": abs(theirs.get(measure, np.nan) - true[measure]),
                # The true score has luck of its own, by which even a perfect estimate misses it.
                "luck": true[f"{measure}_se"] * np.sqrt(2 / np.pi),
            }


def report(results: pd.DataFrame) -> None:
    """Print each table's ratio, their mean, and the ratio of the tables' mean relative misses."""
    ways = ["votary", "nannyml", "luck"]
    means = results.groupby(["mix", "measure", "table"]).mean()
    ratios = means[ways].div(means["assumed"], axis=0)
    print(ratios.round(2).to_string())
    print("\nMean ratio", ratios.groupby(["mix", "measure"]).mean().round(2), sep="\n")
    relative = means.div(means["promised"], axis=0).groupby(["mix", "measure"]).mean()
    pooled = relative[ways].div(relative["assumed"], axis=0)
    print("\nRatio of the mean misses, each as a share of its score", pooled.round(2), sep="\n")


def report_alarms(results: pd.DataFrame) -> None:
    """Count the alarms by how far the true loss rose above validation's."""
    own = results[results["measure"].isin(["log_loss", "rmse"])]
    rises = pd.cut(own["rise"], [-np.inf, 0, 0.1, 0.3, np.inf])
    print("\nAlarms", own.groupby(rises, observed=False)["alarm"].agg(["sum", "size"]), sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path)
    parser.add_argument("--store", type=Path, default=Path("models"), help="for the tables' models")
    parser.add_argument("--nannyml", type=Path, help="the Python of NannyML's environment")
    options = parser.parse_args()
    results = []
    for case in cases(options.tables, options.store):
        results += misses(case, options.nannyml)
    report(pd.DataFrame(results))
    report_alarms(pd.DataFrame(results))


if __name__ == "__main__":
    main()
