"""Labels, figures and users' text, as they are shown to people."""

import re

# What would break a line, drive a terminal, reverse the text around it or be illegal in XML.
_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def spelled(label: object) -> str:
    """A label as JSON spells it, without quotes."""
    return str(label).lower() if isinstance(label, bool) else str(label)


def figure(number: float, digits: int = 6) -> str:
    """A number to some significant digits, though never fewer than its whole part has."""
    if 10 ** (digits - 1) <= abs(number) < 1e15:
        return f"{number:,.0f}"
    return f"{number:,.{digits}g}"


def printable(text: str) -> str:
    """Text with its control characters written as escapes."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def percent(share: float) -> str:
    """Never rounds a few rows to none, or nearly all to all."""
    if 0 < share < 0.0005:
        return "under 0.1 %"
    return "over 99.9 %" if 0.9995 <= share < 1 else f"{100 * share:.1f} %"
