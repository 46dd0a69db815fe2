"""Measures of what a model does with rows: which it flags, and which it sends to review."""

from votary.evaluation.measures import Estimate, mean_among, mean_of
from votary.support.arrays import Booleans, Floats


def measure_flags(
    deserved: Booleans, raised: Booleans, weights: Floats | None
) -> dict[str, Estimate | None]:
    return {
        "precision": mean_among(deserved, raised, weights),
        "recall": mean_among(raised, deserved, weights),
    }


def measure_review(
    review: Booleans | None, wrong: Booleans, paid: Floats, weights: Floats | None
) -> dict[str, Estimate | None]:
    """`review` is None for a baseline, which marks no rows."""
    if review is None:
        return dict.fromkeys(("reviewed", "kept_error", "kept_cost"))
    return {
        "reviewed": mean_of(review),  # Of rows, as is the policy's share.
        "kept_error": mean_among(wrong, ~review, weights),
        "kept_cost": mean_among(paid, ~review, weights),
    }
