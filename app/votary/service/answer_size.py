"""Refusing an answer that would be too large, before any row is scored."""

from collections.abc import Collection, Sequence

from votary.ensemble.ensemble import Ensemble
from votary.errors import TooLargeError
from votary.schema import Label
from votary.service.settings import MEGABYTE

_NUMBER_BYTES = 22  # A float in JSON, with its comma.
_LABEL_PUNCTUATION_BYTES = 3  # Two quotes and a comma.


def check_answer_size(ensemble: Ensemble, rows: int, detail: Collection[str], limit: int) -> None:
    """Refuse rows whose answer, with the detail asked for, would be over `limit` bytes."""
    opinions = 1 + len(ensemble.schema.target.quantiles)
    if "members" in detail:
        opinions += len(ensemble.pipelines)
    if "combiners" in detail:
        opinions += len(ensemble.combiners)
    check_size(ensemble.schema.target.classes, rows, limit, opinions)


def check_size(classes: Sequence[Label], rows: int, limit: int, opinions: int = 1) -> None:
    """Refuse an answer that gives so many opinions on each row, if it is over `limit` bytes."""
    row_bytes = opinions * _opinion_bytes(classes)
    answer_bytes = rows * row_bytes
    if answer_bytes <= limit:
        return
    advice = f"Send at most {limit // row_bytes:,} rows at a time"
    if opinions > 1:
        advice += ", or ask for less detail"
    raise TooLargeError(
        f"The answer would take about {answer_bytes / MEGABYTE:,.0f} MB; the limit on an "
        f"answer's size is {limit / MEGABYTE:,.0f} MB. {advice}."
    )


def _opinion_bytes(classes: Sequence[Label]) -> int:
    """Estimate the JSON of one opinion on one row: a value, or a label and its probabilities."""
    if not classes:
        return _NUMBER_BYTES
    longest_label = max(len(str(label).encode()) for label in classes)
    return longest_label + _LABEL_PUNCTUATION_BYTES + len(classes) * _NUMBER_BYTES
