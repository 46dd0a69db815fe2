"""Numbers with a unit, such as 47.3 bhp, and durations, such as 1h 25m or 26:40:00."""

import re
from typing import Literal, NamedTuple, TypeAlias

from votary.schema.dates import SECONDS_PER_DAY
from votary.schema.spelling import fold_text

# "m:ss" if training saw the likes of 24:30, which could as well be hours and minutes.
DurationNotation: TypeAlias = Literal["explicit", "m:ss"]

# Polars reads this pattern too.
WITH_UNIT = (
    r"^\s*(?P<number>[-+\u2212]?[$€£₹]?[.,]?[0-9](?:[0-9.,' \u00a0\u202f]*[0-9])?"
    r"(?:[eE][-+]?[0-9]+)?)\s*"
    r'(?P<unit>(?:[^\W\d_]|[°/"\u2030\u2103\u2109])(?:[^\s\d]|100){0,15}'
    r"(?: [^\s\d]{1,10})?[23]?)\s*$"
)
_WITH_UNIT = re.compile(WITH_UNIT)

_AMOUNT = r"([0-9]{1,15}(?:\.[0-9]{1,15})?)"
# Each unit's pattern and its seconds, from the longest unit to the shortest.
_UNITS = {
    "w(?:ks?|eeks?)?": 604_800,
    "d(?:ays?)?": SECONDS_PER_DAY,
    "h(?:rs?|ours?)?": 3_600,
    "m(?:ins?|inutes?)?": 60,
    "s(?:ecs?|econds?)?": 1,
    "ms": 0.001,
}
_WORDS = re.compile("".join(f"(?:{_AMOUNT} ?{unit}[, ]*(?:and )?)?" for unit in _UNITS))
_ISO = re.compile(
    rf"p(?=.*\d)(?:{_AMOUNT}w)?(?:{_AMOUNT}d)?(?:t(?:{_AMOUNT}h)?(?:{_AMOUNT}m)?(?:{_AMOUNT}s)?)?"
)
_CLOCK = re.compile(
    r"(?:(?P<days>[0-9]{1,9}) ?d(?:ays?)?,? \+?)?"
    r"(?:(?P<hours>[0-9]{1,9}):(?=[0-5][0-9]:))?(?P<minutes>[0-9]{1,9}):"
    r"(?P<seconds>[0-5][0-9](?:\.[0-9]{1,9})?)"
)
_CASED = re.compile(r"mWh?|mPa|[MG]b(?:/s)?")  # In capitals, these are other units.
_MAX_LENGTH = 80


class Duration(NamedTuple):
    """A length of time, and the notation in which it was written."""

    seconds: float
    notation: DurationNotation = "explicit"


def split_unit(text: str) -> tuple[str, str]:
    """Return the number and the unit after it; or the whole text and no unit."""
    if len(text) <= _MAX_LENGTH:
        parts = _WITH_UNIT.match(text)
        if parts:
            return parts["number"], parts["unit"]
    return text, ""


def fold_unit(unit: str) -> str:
    """Return the form in which units are compared: 'Lbs.' is 'lb', but 'ms' is not 'm'."""
    if _CASED.fullmatch(unit):
        return unit
    unit = fold_text(unit).replace(".", "").replace(" ", "")
    return unit.removesuffix("s") if len(unit) > 2 else unit


def parse_duration(text: str) -> Duration | None:
    """Return the duration in a text, or None if the text is not a duration."""
    if len(text) > _MAX_LENGTH:
        return None
    text = fold_text(text)
    sign = -1 if text.startswith("-") else 1
    text = text.removeprefix("-")
    if not text:
        return None
    clock = _CLOCK.fullmatch(text)
    if clock:
        return _clock_duration(clock, sign)
    parts = _WORDS.fullmatch(text) or _ISO.fullmatch(text)
    if not parts:
        return None
    amounts = zip(parts.groups("0"), _UNITS.values(), strict=False)  # ISO has no milliseconds.
    seconds = sum(float(amount) * unit_seconds for amount, unit_seconds in amounts)
    return Duration(sign * seconds)


def _clock_duration(clock: re.Match[str], sign: int) -> Duration:
    """Return the duration in a match of `_CLOCK`, such as 26:40:00 or "1 day, 2:40"."""
    days, hours, minutes, seconds = map(float, clock.groups("0"))
    clock_seconds = 3_600 * hours + 60 * minutes + seconds
    if not clock["days"]:
        return Duration(sign * clock_seconds, "explicit" if clock["hours"] else "m:ss")
    if not clock["hours"]:  # After days, two parts are hours and minutes.
        clock_seconds *= 60
    # Only the days have the sign: Python and pandas write minus an hour as -1 day, 23:00:00.
    return Duration(sign * SECONDS_PER_DAY * days + clock_seconds)
