"""Numbers as people write them: 1,234.5 or 1.234,5 or ($12.50) or 45%."""

import re
from typing import Literal, NamedTuple, TypeAlias

from votary.schema.spelling import FULL_WIDTH

DecimalMark: TypeAlias = Literal[".", ","]
OTHER_MARK: dict[DecimalMark, DecimalMark] = {".": ",", ",": "."}

_UNIT = r"(?:US|[ACR])?\$|[%€£¥₹₩₽₺₪¢]|USD|EUR|GBP|CHF|JPY|INR|CAD|AUD"
_FORMATTED = re.compile(
    rf"(?P<sign>[-+]?) ?(?P<before>{_UNIT})? ?(?P<inner>[-+]?)"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?\.?)(?P<exponent>[eE][-+]?[0-9]+)?"
    rf" ?(?P<after>{_UNIT})?(?P<trailing>-?)"
)
# Typeset minus signs, apostrophes and spaces become their ASCII forms.
_TYPOGRAPHY = FULL_WIDTH | str.maketrans("\u2212\u2013\u2019\u00a0\u202f\u2009", "--'   ")
_MAX_LENGTH = 500
# Eurostat's flags, such as p for provisional, after a number or a gap. Polars reads this too.
FLAGGED = r"^\s*(-?[0-9][0-9.,]*|:) ([bcdefnprsuz]{1,3})\s*$"
_SAME_CURRENCIES = [
    *({"$", "US$", "USD"}, {"C$", "CAD"}, {"A$", "AUD"}),
    *({"€", "EUR"}, {"£", "GBP"}, {"¥", "JPY"}, {"₹", "INR"}),
]


def _grammar(decimal: str, thousands: str) -> re.Pattern[str]:
    """Return the pattern of a number's digits and marks, under one decimal mark."""
    grouped = rf"[1-9][0-9]{{0,2}}([{thousands}' ])(?:[0-9]{{3}}\1)*[0-9]{{3}}"
    # India groups digits as in 12,34,567.
    lakhs = r"[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}|" if decimal == "." else ""
    return re.compile(rf"(?:{grouped}|{lakhs}[0-9]*)(?:[{decimal}][0-9]*)?")


_GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}
_TO_PLAIN = {".": str.maketrans("", "", ",' "), ",": str.maketrans(",", ".", ".' ")}


class ParsedNumber(NamedTuple):
    """What a text means under each decimal mark; None where the mark makes no sense of it."""

    with_point: float | None
    with_comma: float | None
    unit: str  # A currency or percent sign. It never scales the number: 45% is 45.

    @property
    def ambiguous(self) -> bool:
        """Whether the text is a different number under each mark, as 1,234 is."""
        if self.with_point is None or self.with_comma is None:
            return False
        return self.with_point != self.with_comma

    @property
    def required_mark(self) -> DecimalMark | None:
        """The decimal mark that the text cannot be read without, if there is one."""
        if self.with_comma is None:
            return "."
        if self.with_point is None:
            return ","
        return None

    def value(self, decimal: DecimalMark) -> float:
        """Return the reading under the given mark if there is one, or else the only reading."""
        mark = self.required_mark or decimal
        reading = self.with_point if mark == "." else self.with_comma
        assert reading is not None
        return reading


def parse_number(text: str) -> ParsedNumber | None:
    """Return the readings of a text as a number, or None if the text is not a number."""
    text = text.translate(_TYPOGRAPHY).strip()
    if len(text) > _MAX_LENGTH:
        return None
    sign = ""
    if text.startswith("(") and text.endswith(")"):  # Brackets are an accountant's minus sign.
        sign = "-"
        text = text[1:-1]
    parts = _FORMATTED.fullmatch(text)
    if not parts:
        return None
    sign += parts["sign"] + parts["inner"] + parts["trailing"]
    if len(sign) > 1:
        return None
    digits = parts["digits"]
    exponent = parts["exponent"] or ""
    with_point = _read_with(".", sign, digits, exponent)
    with_comma = _read_with(",", sign, digits, exponent)
    if with_point is None and with_comma is None:
        return None
    unit = parts["after"] or parts["before"] or ""
    return ParsedNumber(with_point, with_comma, unit)


def without_flags(text: str) -> str:
    """Return a cell without the flags that follow its number."""
    return re.sub(FLAGGED, r"\1", text)


def is_same_sign(first: str, second: str) -> bool:
    """Return whether two signs are one, or name one currency, as € and EUR do."""
    return first == second or any({first, second} <= signs for signs in _SAME_CURRENCIES)


def _read_with(decimal: DecimalMark, sign: str, digits: str, exponent: str) -> float | None:
    """Return a number's value under one decimal mark, or None if its digits do not suit it."""
    if not _GRAMMARS[decimal].fullmatch(digits):
        return None
    if exponent and OTHER_MARK[decimal] in digits:  # Scientific notation never groups thousands.
        return None
    return float(sign + digits.translate(_TO_PLAIN[decimal]) + exponent)
