"""Every character of Unicode, as one of the few letters that a column's model can tell apart.

A word or a run of characters is known only if the known names have all its characters. So one
stand-in serves for all the others, and a script that training never saw is still read exactly.
"""

import re
import sys
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from votary.ensemble.encoders.terms import is_a_word, normalise, separates_words
from votary.schema.spelling import fold_text, tidy
from votary.support.arrays import Integers

# Unicode leaves these unassigned. They stand for a part of a word, punctuation, and a whole word.
_STAND_INS = "\ufffe\u2065\U0010fffe"
_VARIED = 0x30000  # From here on, characters have one form, join no other, and are whole words.
_JOINING_PATTERNS = 4
_SPACES_AND_CONTROLS = ("Zs", "Zl", "Zp", "Cc", "Cf")


class Letter(NamedTuple):
    """What a character becomes in a tidy text, in a folded one, and in one whose terms are read."""

    tidy: str
    folded: str
    normal: str


@dataclass(frozen=True, eq=False)
class Alphabet:
    """Some letters, and the one that each character counts as."""

    letters: list[Letter]
    places: Integers  # (code points,)
    verbatim: bool  # Whether texts are read as they were sent, and not tidied.

    @classmethod
    def of(cls, names: Iterable[str], *, verbatim: bool, worded: bool) -> Self:
        """Return the alphabet that tells apart the characters of some names, in every form.

        Unless their words are read, all other characters are alike, which makes a smaller file.
        """
        written = set(" ".join([*names, "."]))
        known = {part for one in written for form in _letter(one, verbatim) for part in form}
        kinds = _kinds() if worded else np.zeros(sys.maxunicode + 1, np.int8)

        def masked(form: str) -> str:
            return "".join(one if one in known else _STAND_INS[kinds[ord(one)]] for one in form)

        letters = {Letter(one, one, one): place for place, one in enumerate(_STAND_INS)}
        places = kinds.astype(np.int64)
        for character in sorted({*_changeable(), *known}):
            letter = Letter(*map(masked, _letter(character, verbatim)))
            if not worded:
                letter = letter._replace(normal=letter.folded)
            places[ord(character)] = letters.setdefault(letter, len(letters))
        return cls(list(letters), places, verbatim)

    def bit_patterns(self) -> list[str]:
        """Return a regular expression for each bit, of the characters whose place has it."""
        bits = range((len(self.letters) - 1).bit_length())
        return [_any_of(np.flatnonzero(self.places >> bit & 1)) for bit in bits]


@cache
def joining_patterns() -> list[str]:
    """Return regular expressions of two characters that normalising may join or reorder.

    Any text without such a pair can be normalised a character at a time. One expression of them
    all would outgrow RE2's memory.
    """
    starting: dict[str, list[int]] = defaultdict(list)
    ending: dict[str, list[int]] = defaultdict(list)
    joined: dict[str, set[str]] = defaultdict(set)  # What each character may join on to.
    marks: dict[int, list[int]] = defaultdict(list)  # By their rank in Unicode's order.
    hiding = [ord(one) for one in _changeable() if not _letter(one, False).tidy]
    for character in map(chr, range(_VARIED)):
        parts = unicodedata.normalize("NFKD", character)
        if unicodedata.combining(parts[0]):
            marks[unicodedata.combining(parts[0])].append(ord(character))
        if parts == character:
            continue
        starting[parts[0]].append(ord(character))
        ending[parts[-1]].append(ord(character))
        if unicodedata.combining(parts[-1]):
            hiding.append(ord(character))
        if unicodedata.is_normalized("NFKC", character):
            for first, second in pairwise(parts):
                joined[second].add(first)

    seconds: dict[str, list[int]] = defaultdict(list)
    for second, firsts in joined.items():
        before = _any_of([code for first in firsts for code in (ord(first), *ending[first])])
        seconds[before] += [ord(second), *starting[second]]
    pairs = [before + _any_of(codes) for before, codes in seconds.items()]
    earlier: list[int] = []
    for _, codes in sorted(marks.items()):
        if earlier:
            pairs.append(_any_of(codes) + _any_of(earlier))
        earlier += codes
    # A character can reach past a mark or an invisible one, to join the letter before that.
    joining = [code for codes in seconds.values() for code in codes]
    pairs += [_any_of(earlier) + _any_of(joining), _any_of(hiding) + _any_of(earlier + joining)]
    return ["|".join(pairs[start::_JOINING_PATTERNS]) for start in range(_JOINING_PATTERNS)]


def is_spellable(text: str) -> bool:
    """Return whether a file can read the letters of a text."""
    return text.isascii() or not any(re.search(pattern, text) for pattern in joining_patterns())


@cache
def _letter(character: str, verbatim: bool) -> Letter:
    framed = f"0{character}0"  # Digits keep a space from being stripped, and no mark joins them.
    tidied = character if verbatim else tidy(framed)[1:-1]
    return Letter(tidied, fold_text(framed)[1:-1], normalise(tidied)[1:-1])


@cache
def _kinds() -> NDArray[np.int8]:
    """Return the place of each code point's stand-in."""
    kinds = np.full(sys.maxunicode + 1, 2, np.int8)
    kinds[:_VARIED] = [separates_words(code) + 2 * is_a_word(code) for code in range(_VARIED)]
    return kinds


@cache
def _changeable() -> list[str]:
    """Return the characters that tidying, folding or normalising may change."""
    return [
        character
        for character in map(chr, range(_VARIED))
        if not unicodedata.is_normalized("NFKC", character)
        or character.casefold() != character
        or unicodedata.category(character) in _SPACES_AND_CONTROLS
    ]


def _any_of(code_points: ArrayLike) -> str:
    """Return a class of characters, as both RE2 and Python read it."""
    codes = np.sort(code_points)
    is_apart = np.diff(codes) > 1
    firsts = map(_escaped, codes[np.append(True, is_apart)].tolist())
    lasts = map(_escaped, codes[np.append(is_apart, True)].tolist())
    ranges = (a if a == b else f"{a}-{b}" for a, b in zip(firsts, lasts, strict=True))
    return f"[{''.join(ranges)}]"


def _escaped(code: int) -> str:
    return rf"\x{code:02x}" if chr(code).isascii() else chr(code)
