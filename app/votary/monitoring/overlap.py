"""Telling when rows that are to judge a version are among those that it was made from."""

import math
from collections import Counter

from votary.schema import Values
from votary.store import StoredModel


def rows_seen(model: StoredModel, values: Values) -> int:
    """How many of the model's sample are among the rows; 0 if chance can explain them."""
    sample, given = ([row.tobytes() for row in v.numbers + 0.0] for v in (model.sample, values))
    copies = Counter(sample)
    unique = {row for row in copies if copies[row] == 1}
    # A row that the sample has once recurs about this often (Good-Turing).
    twice = sum(count == 2 for count in copies.values())
    by_chance = 2 * (twice + 1) * len(given) / len(sample)
    seen = len(unique.intersection(given))
    return seen if seen > by_chance + 4 * math.sqrt(by_chance) else 0


def overlap_warnings(model: StoredModel, values: Values) -> list[str]:
    if not (seen := rows_seen(model, values)):
        return []
    return [
        f"At least {seen:,} of the rows were in the training or validation table of version "
        f"{model.version}, so its scores are too good. Give rows that it has not seen."
    ]
