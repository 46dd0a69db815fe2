"""Noticing a count that was read as classes, for which the commonest class is 0 in every row."""

import numpy as np

from votary.errors import Notice, Remedy, quoted
from votary.schema import Schema
from votary.training.scoring.leaderboard import Leaderboard

COUNT_VERDICT = "The target looks like a count. With an exposure, a model gives each row's rate."
_MIN_ZEROS = 0.5


def count_warning(board: Leaderboard, schema: Schema) -> Notice | None:
    """Advise an exposure if the classes are 0, 1 and so on, and the model seldom leaves 0."""
    classes = schema.target.classes
    if not classes or classes[0] != 0 or any(type(label) not in (int, float) for label in classes):
        return None
    sizes = np.bincount(board.outcomes.targets, minlength=len(classes))
    is_falling = sizes[0] > _MIN_ZEROS * sizes.sum() and sizes[1] == sizes[1:].max()
    flagged = np.count_nonzero(board.best("combiner").answers.choices)
    if not is_falling or 2 * flagged > sizes[1:].sum():
        return None

    names = [schema.weight or "", *(column.name for column in schema.columns)]
    exposure = next((name for name in names if "exposure" in name.lower()), None)
    # Two classes are far more often a no and a yes.
    if len(classes) == 2 and exposure is None:
        return None
    exposure = exposure or schema.weight
    statement = (
        f"The target {quoted(schema.target.name)} looks like a count, but was read as classes, so "
        "most rows are given 0."
    )
    advice = "For each row's expected count, name the time or size that it covers with {}."
    return Notice.general(
        statement, "count", Remedy("exposure", (exposure,) if exposure else (), advice)
    )
