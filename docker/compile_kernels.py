"""Call every kernel once, so that Numba's cache holds them all."""

import numpy as np
import polars as pl
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

import votary
from votary.api.json_reading import PIECE_BYTES, check_containers
from votary.training.roster.rosters import CLASSIC, MEMBERS

random = np.random.default_rng(0)
table = pl.DataFrame(
    {
        "number": random.normal(size=200),
        "value": random.lognormal(size=200),
        "category": random.choice(list("abcd"), 200),
        "note": [" ".join(random.choice(list("pqrs"), 9)) for _ in range(200)],
        "gaps": np.where(random.random(200) < 0.3, np.nan, random.normal(size=200)),
        "label": random.choice(list("xyz"), 200),
    }
)
for target, members in (("label", MEMBERS), ("value", MEMBERS.keys() - CLASSIC.keys())):
    model = votary.train(table, target, members=sorted(members), jobs=1)
    model.predict(table, detail="combiners")
    model.explain(table.head(1))
    for splits in ("multiway", "binary"):
        votary.impurity.grow_tree(table, target, splits=splits, prune="cv").predict(table)
# Trees are scored in three ways, by their size, and each with and without gaps.
numbers = table.select("number", "gaps", "value")
for leaves in (32, 64, 128):
    for columns in (["number"], ["number", "gaps"]):
        rows = numbers.select(columns).to_numpy()
        tree = make_pipeline(StandardScaler(), DecisionTreeRegressor(max_leaf_nodes=leaves))
        tree.fit(rows, table["number"])
        votary.from_fitted(tree, numbers.select(*columns, "value"), "value").predict(rows)
check_containers(b" " * (PIECE_BYTES + 1), max_rows=1)
