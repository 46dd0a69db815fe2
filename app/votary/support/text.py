"""Labels, figures and users' text, as they are shown to people."""

import re

# These characters break a line, drive a terminal, reverse nearby text or are illegal in XML.
_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_ZERO_FRACTION = re.compile(r"(0|-?[1-9][0-9]*)\.0+")
_LARGEST_IN_FULL = 1e15  # From here on, a number is written with an exponent.
_USUAL_DIGITS = 6
_ALL_DIGITS = 17  # So many tell any two floats apart.


def spelled(label: object) -> str:
    """Return a label as JSON spells it, without quotes."""
    if isinstance(label, bool):
        return str(label).lower()
    return str(label)


def figure(number: float, digits: int = _USUAL_DIGITS) -> str:
    """Write a number to some significant digits, though never fewer than its whole part has."""
    if 10 ** (digits - 1) <= abs(number) < _LARGEST_IN_FULL:
        return f"{number:,.0f}"
    return f"{number:,.{digits}g}"


def rounded_within(number: float, tolerance: float) -> float:
    """Round a number to six significant digits, or to as many as keep it within a tolerance.

    Its whole part and its first decimal always stay.
    """
    fewest = max(_USUAL_DIGITS, len(f"{abs(number):.0f}") + 1)
    for digits in range(fewest, _ALL_DIGITS):
        rounded = float(f"{number:.{digits}g}")
        if abs(rounded - number) <= tolerance:
            return rounded
    return number


def printable(text: str) -> str:
    """Return text with its control characters written as escapes."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def percent(share: float) -> str:
    """Write a share as a percentage, without rounding a few rows to none or nearly all to all."""
    if 0 < share < 0.0005:
        return "under 0.1 %"
    if 0.9995 <= share < 1:
        return "over 99.9 %"
    return f"{100 * share:.1f} %"


def without_zero_fraction(text: str) -> str:
    """Turn a whole number such as 17.0 into 17, and leave any other text as it is."""
    whole = _ZERO_FRACTION.fullmatch(text)
    return whole[1] if whole else text
