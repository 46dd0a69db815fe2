"""The characters of texts, which ONNX has no operator to read.

A regular expression can test the character at one fixed position. So each text is shifted by pads
of every length, which brings each of its characters to that position in turn. There, one
expression for each bit gives the character's place in an alphabet.
"""

import unicodedata
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from votary.ensemble.encoders.terms import normalise
from votary.onnx_export.arithmetic import fail_where
from votary.onnx_export.builder import Tensor, concatenate
from votary.schema.spelling import tidy

# Latin, Greek and Cyrillic letters, punctuation, currencies, and the likes of ™.
_USUAL_CHARACTERS = (
    range(0x250),
    range(0x370, 0x530),
    range(0x1E00, 0x1F00),
    range(0x2010, 0x2150),
)
_FEWEST_POSITIONS = 120
_MOST_POSITIONS = 1000  # The most that RE2 counts to, and that the reader takes of a new category.
_UNTIDY = r"(?s) .*|.* |.*  .*"


class Spelled(NamedTuple):
    """Some texts end to end, each in its normal form and between two spaces."""

    codes: Tensor  # (characters,) Indices into `code_points`.
    owners: Tensor  # (characters,) The text that each is of.
    code_points: list[int]
    lengths: Tensor  # (texts,) In characters as they were sent.


def longest_spelled(known: Iterable[str]) -> int:
    """Return the most characters that a new text may have, among texts like the known ones."""
    return min(max(2 * max(map(len, known)), _FEWEST_POSITIONS), _MOST_POSITIONS)


def is_spellable(text: str) -> bool:
    """Return whether a file can read a text whose characters are usual, or in the known texts."""
    return all(map(_stands_alone, text))


def spell(texts: Tensor, known: Sequence[str], subject: str) -> Spelled:
    """Read texts, or stop the run if one is too long, untidy, or in a script unlike the known."""
    alphabet = _alphabet(known)
    limit = longest_spelled(known)
    pads = [" " * (limit - position) for position in range(limit + 1)]
    shifted = texts.like(pads).apply("StringConcat", texts.new_axis(1))
    is_there = _has_at(shifted, limit, ".")
    lengths = is_there.astype(np.float64).sum(1)
    is_bad = (lengths > limit) | texts.apply("RegexFullMatch", pattern=_UNTIDY)
    lengths += fail_where(is_bad, f"{subject} has over {limit} characters, or spare spaces.")

    # Each text's first position also brings the space before it, and its last the space after.
    flat_is_there = is_there.reshape(-1)
    letters = _letters(shifted.reshape(-1).only(flat_is_there), limit, alphabet)
    fault = f"{subject} has a character that this file cannot read."
    letters += fail_where(letters.equals(0), fault).astype(np.int64)
    positions = is_there.astype(np.int64).apply("CumSum", 1).reshape(-1).only(flat_is_there)
    is_first = positions.equals(1)
    owners = is_first.astype(np.int64).apply("CumSum", 0) - 1
    is_last = positions.astype(np.float64).equals(owners.pick(lengths))

    forms = ["", *(normalise(character)[1:-1] for character in alphabet)]
    code_points = sorted({ord(character) for form in forms for character in form})
    table = np.full((len(forms), max(map(len, forms))), -1)
    for row, form in zip(table, forms, strict=True):
        row[: len(form)] = np.searchsorted(code_points, list(map(ord, form)))
    space = code_points.index(ord(" "))
    before = is_first.where(space, -1).new_axis(1)
    after = is_last.where(space, -1).new_axis(1)
    slots = concatenate([before, letters.pick(table), after])
    is_used = (slots >= 0).reshape(-1)
    slot_owners = (owners.new_axis(1) + slots * 0).reshape(-1)
    return Spelled(slots.reshape(-1).only(is_used), slot_owners.only(is_used), code_points, lengths)


def _alphabet(known: Iterable[str]) -> list[str]:
    """Return the usual and known characters whose normal form does not depend on a neighbour."""
    candidates = {*map(chr, chain(*_USUAL_CHARACTERS)), *"".join(known)}
    return sorted(filter(_stands_alone, candidates))


def _stands_alone(character: str) -> bool:
    is_tidy = tidy(f"x{character}x") == f"x{character}x"
    first = unicodedata.normalize("NFKD", character)[0]
    # Marks join the letter before them, and so do the parts of a Korean syllable after its first.
    joins = unicodedata.category(first).startswith("M") or "\u1160" <= first <= "\u11ff"
    return is_tidy and not joins


def _letters(shifted: Tensor, position: int, alphabet: Sequence[str]) -> Tensor:
    """Return the place in the alphabet of each text's character, from 1, or 0 if it has none."""
    letters = shifted.builder.constant(0)
    for bit in range(len(alphabet).bit_length()):
        chosen = (character for place, character in enumerate(alphabet, 1) if place >> bit & 1)
        escaped = "".join(rf"\x{{{ord(character):x}}}" for character in chosen)
        letters += _has_at(shifted, position, f"[{escaped}]").astype(np.int64) * 2**bit
    return letters


def _has_at(texts: Tensor, position: int, pattern: str) -> Tensor:
    return texts.apply("RegexFullMatch", pattern=f"(?s).{{{position}}}{pattern}.*")
