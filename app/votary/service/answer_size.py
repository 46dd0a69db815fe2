"""The size of an answer, known before a row is scored."""

from collections.abc import Collection

from votary.ensemble.ensemble import Ensemble
from votary.errors import TooLargeError

_NUMBER_BYTES = 22  # A float in JSON, with its comma.


def check_answer_size(ensemble: Ensemble, rows: int, detail: Collection[str], limit: int) -> None:
    target = ensemble.schema.target
    label = max((len(str(label).encode()) + 3 for label in target.classes), default=0)
    opinions = 1
    if "members" in detail:
        opinions += len(ensemble.pipelines)
    if "combiners" in detail:
        opinions += len(ensemble.combiners)
    row_bytes = opinions * (label + target.outputs * _NUMBER_BYTES)
    if rows * row_bytes > limit:
        raise TooLargeError(
            f"The answer would take about {rows * row_bytes / 2**20:,.0f} MB; the limit on an "
            f"answer's size is {limit / 2**20:,.0f} MB. Send at most {limit // row_bytes:,} rows "
            f"at a time{', or ask for less detail' if detail else ''}."
        )
