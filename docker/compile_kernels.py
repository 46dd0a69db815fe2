"""Call every kernel once, so that Numba's cache holds them all."""

import numpy as np
import polars as pl

import votary
from votary.api.json_reading import PIECE_BYTES, check_containers
from votary.training.roster.rosters import CLASSIC, MEMBERS

random = np.random.default_rng(0)
table = pl.DataFrame(
    {
        "number": random.normal(size=60),
        "value": random.lognormal(size=60),
        "category": random.choice(list("abcd"), 60),
        "note": [" ".join(random.choice(list("pqrs"), 9)) for _ in range(60)],
        "gaps": np.where(random.random(60) < 0.3, np.nan, random.normal(size=60)),
        "label": random.choice(list("xyz"), 60),
    }
)
for target, members in (("label", MEMBERS), ("value", MEMBERS.keys() - CLASSIC.keys())):
    model = votary.train(table, target, members=sorted(members), jobs=1)
    model.predict(table, detail="combiners")
    model.explain(table.head(1))
    for splits in ("multiway", "binary"):
        votary.impurity.grow_tree(table, target, splits=splits)
check_containers(b" " * (PIECE_BYTES + 1), max_rows=1)
