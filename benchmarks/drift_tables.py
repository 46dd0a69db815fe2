"""Count drift's findings in business tables' unseen rows: as they are, repeated, and shuffled.

python benchmarks/drift_tables.py TABLES --store FOLDER [--windows 10]
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from business_tables import Case, cases
from drift import ROWS, count, shuffled


def on_table(case: Case, windows: int) -> dict[str, int]:
    """Count the windows with a finding. The two most important columns are the shuffled ones."""
    model = case.model
    random = np.random.default_rng(0)
    important = [entry["name"] for entry in model.record["importance"][:2]]

    def draw(rows: int) -> pd.DataFrame:
        return case.unseen.sample(min(rows, len(case.unseen)), random_state=random)

    counts = {
        "unchanged": count(model, lambda _: draw(random.choice([100, 500, ROWS])), random, windows),
        "repeated": count(model, lambda _: pd.concat([draw(100)] * 10), random, windows),
    }
    if len(model.ensemble.schema.columns) > 2:
        counts["shuffled"] = count(
            model, lambda _: shuffled(draw(ROWS), important, random), random, windows
        )
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path)
    parser.add_argument("--store", type=Path, default=Path("models"), help="for the tables' models")
    parser.add_argument("--windows", type=int, default=10, help="of each kind")
    options = parser.parse_args()
    results = {
        case.name: on_table(case, options.windows) for case in cases(options.tables, options.store)
    }
    table = pd.DataFrame(results).T
    print(table.to_string(), table.sum().to_string(), sep="\n\n")


if __name__ == "__main__":
    main()
