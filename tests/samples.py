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


def policies(rows=200, seed=0):
    """Counts of claims in proportion to `years`, at a rate of exp(power - 1.5), or twice that."""
    random = np.random.default_rng(seed)
    power = random.uniform(0, 2, rows).round(2)
    town = random.choice(["city", "village"], rows)
    years = random.uniform(0.05, 2, rows).round(3)
    rate = np.exp(power - 1.5) * np.where(town == "city", 2, 1)
    claims = random.poisson(rate * years)
    return pl.DataFrame({"power": power, "years": years, "town": town, "claims": claims})


PRAISE = ["great", "lovely", "works well", "superb"]
BLAME = ["broken", "awful", "fell apart", "refund"]
FILLER = ["the", "kettle", "lamp", "came", "today", "and", "it", "was", "quite", "for", "my"]


def reviews(rows=300, seed=0, praise=PRAISE, blame=BLAME, filler=FILLER, space=" "):
    """Free text that gives `happy` away, with a number that helps a little and a shop of 90."""
    random = np.random.default_rng(seed)
    happy = random.random(rows) < 0.5
    texts = [
        space.join(random.permutation([*random.choice(filler, 8), random.choice(words)]))
        for words in (praise if one else blame for one in happy)
    ]
    return pl.DataFrame(
        {
            "review": texts,
            "days": (random.normal(6, 2, rows) - happy).round(1),
            "shop": [f"Shop no. {number}" for number in random.integers(0, 90, rows)],
            "happy": np.where(happy, "yes", "no"),
        }
    )


def tickets(rows=200, seed=0):
    """A number, a date, a category and free text."""
    random = np.random.default_rng(seed)
    words = [f"{stem}{ending}" for stem in ("print", "mail", "load", "pay") for ending in "aeiouy"]
    broken = random.random(rows) < 0.4
    notes = [
        " ".join([*random.choice(words, 8), "broken" if fault else "fine"]) for fault in broken
    ]
    hours, days = random.uniform(0, 40, rows).round(1), random.integers(0, 700, rows)
    return pl.DataFrame(
        {
            "hours": hours,
            "opened": np.datetime64("2023-01-01") + days,
            "team": random.choice(["desk", "field", "cloud"], rows),
            "note": notes,
            "urgent": np.where(broken + hours / 40 + days / 700 > 1.4, "yes", "no"),
        }
    )
