"""Small made-up tables."""

import numpy as np
import polars as pl


def customers(rows=200, seed=0):
    """Numbers, categories, blanks and the text labels "no" and "yes"."""
    random = np.random.default_rng(seed)
    months = random.integers(1, 72, rows)
    plan = random.choice(["basic", "plus", "premium"], rows)
    spend = random.normal(60, 15, rows).round(2)
    risk = 1.5 * (plan == "basic") - months / 18 + (spend - 60) / 15 + random.normal(0.7, 0.6, rows)
    return pl.DataFrame(
        {
            "months": months,
            "plan": plan,
            "spend": pl.Series(
                np.where(random.random(rows) < 0.05, np.nan, spend), nan_to_null=True
            ),
            "region": random.choice(["north", "south", None], rows).tolist(),
            "churn": np.where(risk > 0, "yes", "no"),
        }
    )


def houses(rows=200, seed=0):
    """A regression table."""
    random = np.random.default_rng(seed)
    area = random.uniform(30, 200, rows).round(1)
    kind = random.choice(["flat", "terrace", "villa"], rows)
    price = 2000 * area + 80_000 * (kind == "villa") + random.normal(0, 20_000, rows)
    age = random.integers(0, 90, rows)
    return pl.DataFrame({"area": area, "kind": kind, "age": age, "price": price.round(-1)})
