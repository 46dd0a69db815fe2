"""The signs that outcomes have gone to the wrong predictions, in words."""

from votary.support.text import percent

MOST_MISTIMED = 0.1  # An event's own time falls on a day of scoring only now and then.

RETIME = "Send them again with the prediction's date, or a time after it."
FIT_EARLIER = (
    "The outcomes fit their ids' earlier rows better than the latest ones, to which they went. If "
    "they are about earlier predictions, send them again with those predictions' times, and "
    "withdraw=true. If they are not, send them again with the latest ones' times."
)


def mistimed_reason(share: float) -> str:
    """Say that a share of the outcomes just miss their predictions."""
    return (
        f"{percent(share)} of the outcomes give a time just before a prediction of their id, so "
        "they belong to an older one or to none"
    )
