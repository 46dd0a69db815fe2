"""Moments as whole microseconds since 1970 in UTC, and as people write them."""

import re
from datetime import UTC, datetime, timedelta

from votary.errors import InputError, quoted

SECOND = 1_000_000
MINUTE, HOUR, DAY = 60 * SECOND, 3600 * SECOND, 86_400 * SECOND

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_AGE = re.compile(r"([0-9]{1,5})([hd])")
_LOST_PLUS = re.compile(r"(:[0-9.]+) (?=[0-9]{2}:?[0-9]{2}$)")  # A query string makes it a space.


def read_time(text: str, role: str) -> int:
    """An ISO 8601 date or time, in UTC unless it has a zone; or an age, such as 7d or 12h."""
    if age := _AGE.fullmatch(text):
        return _since_epoch(datetime.now(UTC)) - int(age[1]) * (DAY if age[2] == "d" else HOUR)
    try:
        moment = datetime.fromisoformat(_LOST_PLUS.sub(r"\1+", text))
    except ValueError:
        raise InputError(
            f"{role} must be a date such as 2026-03-31, a time such as 2026-03-31T09:00:00Z, or "
            f"an age such as 7d or 12h, not {quoted(text)}."
        ) from None
    return _since_epoch(moment if moment.tzinfo else moment.replace(tzinfo=UTC))


def show_time(moment: int) -> str:
    return (_EPOCH + timedelta(microseconds=moment)).isoformat().replace("+00:00", "Z")


def _since_epoch(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(microseconds=1)
