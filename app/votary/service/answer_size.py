"""The size of an answer, known before a row is scored."""

from collections.abc import Collection, Sequence

from votary.ensemble.ensemble import Ensemble
from votary.errors import TooLargeError
from votary.schema import Label

_NUMBER_BYTES = 22  # A float in JSON, with its comma.


def check_answer_size(ensemble: Ensemble, rows: int, detail: Collection[str], limit: int) -> None:
    opinions = 1
    if "members" in detail:
        opinions += len(ensemble.pipelines)
    if "combiners" in detail:
        opinions += len(ensemble.combiners)
    check_size(ensemble.schema.target.classes, rows, limit, opinions)


def check_size(classes: Sequence[Label], rows: int, limit: int, opinions: int = 1) -> None:
    label = max((len(str(label).encode()) + 3 for label in classes), default=0)
    row_bytes = opinions * (label + (len(classes) or 1) * _NUMBER_BYTES)
    if rows * row_bytes > limit:
        raise TooLargeError(
            f"The answer would take about {rows * row_bytes / 2**20:,.0f} MB; the limit on an "
            f"answer's size is {limit / 2**20:,.0f} MB. Send at most {limit // row_bytes:,} rows "
            f"at a time{', or ask for less detail' if opinions > 1 else ''}."
        )
