"""Fitting a user's words into the room that a table or a picture has for them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from unicodedata import east_asian_width

from votary.support.text import printable

_SHARED_LETTERS_SHOWN = 2  # Before the place where two long names first differ.
_BREAK_IN_PROSE = re.compile("(?<= )")
_BREAK_IN_NAME = re.compile("(?<=[ /_-])")


def width(text: str) -> int:
    """Return a text's width in Latin letters, of which a Chinese character takes two."""
    return sum(2 if east_asian_width(letter) in "WF" else 1 for letter in text)


def shorten(text: str, most: int) -> str:
    """Fit a text into a width by cutting out its middle, since names tend to differ at the ends."""
    text = printable(text)
    if width(text) <= most:
        return text
    return f"{_start(text, most // 2)}…{_end(text, (most - 1) // 2)}"


def shorten_apart(names: Sequence[str], most: int) -> list[str]:
    """Shorten names. Any that would come out alike start near their first difference instead."""
    names_by_short_form = defaultdict(list)
    for name in names:
        names_by_short_form[shorten(name, most)].append(name)

    shortened = []
    for name in names:
        short_form = shorten(name, most)
        twins = names_by_short_form[short_form]
        skipped = _shared_length(twins) - _SHARED_LETTERS_SHOWN
        if len(twins) > 1 and skipped > 0:
            short_form = shorten(f"…{name[skipped:]}", most)
        shortened.append(short_form)
    return shortened


def fold_apart(names: Sequence[str], most: int, lines: int) -> list[str]:
    """Fit each name into some lines. Only a name that needs more lines than that is shortened."""
    fitted = []
    for name, short_form in zip(names, shorten_apart(names, most), strict=True):
        folded = wrap(printable(name), most, _BREAK_IN_NAME)
        fits = len(folded) <= lines and max(map(width, folded)) <= most
        fitted.append("\n".join(folded) if fits else short_form)
    return fitted


def wrap(text: str, most: int, breaks: re.Pattern[str] = _BREAK_IN_PROSE) -> list[str]:
    """Break a text into lines. `textwrap.wrap` would count wide characters as narrow."""
    lines: list[str] = []
    for word in breaks.split(text):
        if lines and width(lines[-1] + word.rstrip()) <= most:
            lines[-1] += word
        else:
            lines.append(word)
    return [line.rstrip() for line in lines]


def _shared_length(names: Sequence[str]) -> int:
    """Count the letters with which all the names start alike."""
    for place, letters in enumerate(zip(*names, strict=False)):
        if len(set(letters)) > 1:
            return place
    return min(map(len, names))


def _start(text: str, most: int) -> str:
    """Return the longest start of a text that fits a width."""
    filled = 0
    for place, letter in enumerate(text):
        filled += width(letter)
        if filled > most:
            return text[:place]
    return text


def _end(text: str, most: int) -> str:
    """Return the longest end of a text that fits a width."""
    return _start(text[::-1], most)[::-1]
