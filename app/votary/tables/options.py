"""What a user can say about a table when the reader cannot tell."""

import codecs
from dataclasses import dataclass

from votary.errors import InputError, quoted
from votary.schema.numbers import DecimalMark

_ESCAPES = {"idna", "punycode", "raw-unicode-escape", "unicode-escape"}


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """None leaves a choice to the reader. Each comment gives the flag that messages name."""

    ignore: tuple[str, ...] = ()  # --ignore
    categorical: tuple[str, ...] = ()  # --categorical
    numeric: tuple[str, ...] = ()  # --numeric
    text: tuple[str, ...] = ()  # --text
    separator: str | None = None  # --separator: one character, or "tab"
    encoding: str | None = None  # --encoding
    header: bool | None = None  # --header, --no-header
    decimal: DecimalMark | None = None  # --decimal
    day_first: bool | None = None  # --day-first, --month-first
    sheet: str | None = None  # --sheet

    def __post_init__(self) -> None:
        for option in "ignore", "categorical", "numeric", "text":  # Take a list, or one bare name.
            names = getattr(self, option)
            object.__setattr__(self, option, (names,) if isinstance(names, str) else tuple(names))
        if self.separator in ("tab", "\\t"):
            object.__setattr__(self, "separator", "\t")
        if (mark := self.separator) is not None and (
            len(mark) != 1 or not mark.isascii() or mark in '"\r\n'
        ):
            raise InputError(f"--separator must be one character or 'tab', not {quoted(mark)}.")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal must be '.' or ',', not {quoted(self.decimal)}.")
        if self.encoding is not None and not _is_encoding(self.encoding):
            raise InputError(
                f"--encoding {quoted(self.encoding)} is unknown. Try utf-8, utf-16 or cp1252."
            )


def _is_encoding(name: str) -> bool:
    """Python's codecs include ciphers and escapes, in which no table is saved."""
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        return False
    return codecs.lookup(name).name not in _ESCAPES


DEFAULT_OPTIONS = ReadOptions()
