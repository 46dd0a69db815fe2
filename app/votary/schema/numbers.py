"""Numbers as people write them: 1,234.5 or 1.234,5 or ($12.50) or 45%."""

import re
from typing import Literal, NamedTuple, TypeAlias

from votary.schema.spelling import FULL_WIDTH

DecimalMark: TypeAlias = Literal[".", ","]

_UNIT = r"(?:US|[ACR])?\$|[%€£¥₹₩₽₺₪¢]|USD|EUR|GBP|CHF|JPY|INR|CAD|AUD"
_FORMATTED = re.compile(
    rf"(?P<sign>[-+]?) ?(?P<before>{_UNIT})? ?(?P<inner>[-+]?)"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?\.?)(?P<exponent>[eE][-+]?[0-9]+)?"
    rf" ?(?P<after>{_UNIT})?(?P<trailing>-?)"
)
_TYPOGRAPHY = FULL_WIDTH | str.maketrans("\u2212\u2013\u2019\u00a0\u202f\u2009", "--'   ")
_MAX_LENGTH = 500


def _grammar(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9][0-9]{{0,2}}([{thousands}' ])(?:[0-9]{{3}}\1)*[0-9]{{3}}"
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
        return None not in self[:2] and self.with_point != self.with_comma

    def value(self, decimal: DecimalMark) -> float:
        """The reading under the given mark if there is one, and otherwise the only reading."""
        readings = self[:2] if decimal == "." else self[1::-1]
        return next(reading for reading in readings if reading is not None)


def parse_number(text: str) -> ParsedNumber | None:
    text = text.translate(_TYPOGRAPHY).strip()
    bracketed = text.startswith("(") and text.endswith(")")  # An accountant's minus sign.
    parts = len(text) <= _MAX_LENGTH and _FORMATTED.fullmatch(text[1:-1] if bracketed else text)
    if not parts:
        return None
    sign = "-" * bracketed + parts["sign"] + parts["inner"] + parts["trailing"]
    if len(sign) > 1:
        return None
    digits, exponent = parts["digits"], parts["exponent"] or ""
    point, comma = (
        float(sign + digits.translate(_TO_PLAIN[mark]) + exponent)
        if _GRAMMARS[mark].fullmatch(digits) and not (exponent and other in digits)
        else None
        for mark, other in ((".", ","), (",", "."))
    )
    if point is None and comma is None:
        return None
    return ParsedNumber(point, comma, parts["after"] or parts["before"] or "")
