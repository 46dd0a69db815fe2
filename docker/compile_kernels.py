"""Call every kernel once, so that Numba's cache holds them all."""

import numpy as np
import polars as pl
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

import votary
from votary.api.json_reading import PIECE_BYTES, check_containers
from votary.training.roster.rosters import CLASSIC, MEMBERS

ROWS = 200


def make_table() -> pl.DataFrame:
    """Make a random table with numbers, categories, text and gaps."""
    random = np.random.default_rng(0)
    return pl.DataFrame(
        {
            "number": random.normal(size=ROWS),
            "value": random.lognormal(size=ROWS),
            "category": random.choice(list("abcd"), ROWS),
            "note": [" ".join(random.choice(list("pqrs"), 9)) for _ in range(ROWS)],
            "gaps": np.where(random.random(ROWS) < 0.3, np.nan, random.normal(size=ROWS)),
            "label": random.choice(list("xyz"), ROWS),
        }
    )


def run_members(table: pl.DataFrame, target: str, members: list[str]) -> None:
    """Train some members, then predict with every combiner, and explain a row."""
    model = votary.train(table, target, members=members, jobs=1)
    model.predict(table, detail="combiners")
    model.explain(table.head(1))


def run_impurity_trees(table: pl.DataFrame, target: str) -> None:
    """Grow, prune and use a tree with each kind of split."""
    for splits in ("multiway", "binary"):
        tree = votary.impurity.grow_tree(table, target, splits=splits, prune="cv")
        tree.predict(table)


def run_imported_trees(table: pl.DataFrame) -> None:
    """Score trees of three sizes, with and without gaps, since each case has its own kernel."""
    for leaves in (32, 64, 128):
        for columns in (["number"], ["number", "gaps"]):
            rows = table.select(columns).to_numpy()
            tree = make_pipeline(StandardScaler(), DecisionTreeRegressor(max_leaf_nodes=leaves))
            tree.fit(rows, table["number"])
            model = votary.from_fitted(tree, table.select(*columns, "value"), "value")
            model.predict(rows)


def main() -> None:
    """Run everything that has a kernel."""
    table = make_table()
    run_members(table, "label", sorted(MEMBERS))
    run_members(table, "value", sorted(MEMBERS.keys() - CLASSIC.keys()))  # CLASSIC only classifies.
    run_impurity_trees(table, "label")
    run_impurity_trees(table, "value")
    run_imported_trees(table)
    check_containers(b" " * (PIECE_BYTES + 1), max_rows=1)  # Only a large body needs the kernel.


if __name__ == "__main__":
    main()
