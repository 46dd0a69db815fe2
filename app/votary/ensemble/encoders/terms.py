"""The terms of a text: its words, pairs of words, and runs of three and four characters.

A term is known by a hash, whose lowest bit is 1 for a run of characters. The hashes, and where
words end, are part of the stored format.
"""

import math
import unicodedata
from collections.abc import Sequence

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from votary.support.arrays import Floats, Integers, kernel

# FNV-1a, over code points.
_START, _PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)
_SPACE = 32
_DIRECTORY_SHIFT = 50  # It leaves 14 bits.


def terms_of(text: str) -> Integers:
    """Sorted, and as often as they occur."""
    terms = _hash_terms(_code_points(_plain(text)))
    terms.sort()
    return terms


def directory_of(vocabulary: Integers) -> Integers:
    """Where the terms start that have each value of the highest bits. It shortens a search."""
    half = 2 ** (63 - _DIRECTORY_SHIFT)
    counts = np.bincount((vocabulary >> _DIRECTORY_SHIFT) + half, minlength=2 * half)
    return np.append(0, counts.cumsum())


def weigh_terms(
    texts: Sequence[str], vocabulary: Integers, directory: Integers, idf: Floats
) -> tuple[Floats, Integers, Integers]:
    """The texts' TF-IDF, as the arrays of `SparseRows`. A text that recurs is read once."""
    seen: dict[str, int] = {}
    first_rows = np.array([seen.setdefault(text, row) for row, text in enumerate(texts)], np.int64)
    plain = list(map(_plain, seen))
    sizes, codes = np.array(list(map(len, plain)), np.int64), _code_points("".join(plain))
    return _weigh(codes, sizes, first_rows, vocabulary, directory, idf)


def _plain(text: str) -> str:
    return f" {unicodedata.normalize('NFKC', text).casefold()} "


def _code_points(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le"), np.uint32)


@kernel
def _weigh(
    codes: NDArray[np.uint32],
    sizes: Integers,
    first_rows: Integers,
    vocabulary: Integers,
    directory: Integers,
    idf: Floats,
) -> tuple[Floats, Integers, Integers]:
    """`codes` and `sizes` are of the different texts. A row's text is first in its `first_rows`."""
    weights, places = np.empty(256), np.empty(256, np.int64)
    bounds = np.zeros(len(first_rows) + 1, np.int64)
    counts = np.empty(len(vocabulary), np.int32)
    present = np.zeros(len(vocabulary) // 64 + 1, np.int64)  # A bit for each term.
    text = start = 0
    for row, first in enumerate(first_rows):
        at, earlier = bounds[row], slice(bounds[first], bounds[first + 1])
        if first == row:
            terms = _hash_terms(codes[start : start + sizes[text]])
            text, start = text + 1, start + sizes[text]
            end = at + _count(terms, vocabulary, directory, counts, present)
        else:
            end = at + earlier.stop - earlier.start
        if end > len(places):
            weights = np.concatenate((weights[:at], np.empty(2 * end - at)))
            places = np.concatenate((places[:at], np.empty(2 * end - at, np.int64)))
        if first == row:
            _write_weights(counts, present, vocabulary, idf, weights[at:end], places[at:end])
        else:
            weights[at:end], places[at:end] = weights[earlier], places[earlier]
        bounds[row + 1] = end
    return weights[: bounds[-1]], places[: bounds[-1]], bounds


@kernel
def _write_weights(
    counts: NDArray[np.int32],
    present: Integers,
    vocabulary: Integers,
    idf: Floats,
    weights: Floats,
    places: Integers,
) -> None:
    """(1 + ln count) * idf, scaled to length 1 over the words, and again over the characters.

    Taking the bits of `present` in turn gives the places in order with no sort, and clears it.
    """
    squares, at = np.zeros(2), 0
    for word in range(len(present)):
        while present[word]:
            place = 64 * word + trailing_zeros(present[word])
            present[word] &= present[word] - 1
            weight = idf[place] * (1 + math.log(counts[place]) if counts[place] > 1 else 1.0)
            squares[vocabulary[place] & 1] += weight**2
            weights[at], places[at], at = weight, place, at + 1
    for at in range(len(places)):
        weights[at] /= math.sqrt(squares[vocabulary[places[at]] & 1])


@kernel
def _count(
    terms: Integers,
    vocabulary: Integers,
    directory: Integers,
    counts: NDArray[np.int32],
    present: Integers,
) -> int:
    """Count each known term, and set its bit in `present`. Return how many differ."""
    different = 0
    for term in terms:
        entry = (term >> _DIRECTORY_SHIFT) + len(directory) // 2
        place, end = directory[entry], directory[entry + 1]
        while place < end and vocabulary[place] != term:
            place += 1
        if place < end:
            word, bit = place >> 6, 1 << (place & 63)
            is_new = not (present[word] & bit)
            counts[place] = 1 if is_new else counts[place] + 1
            present[word] |= bit
            different += is_new
    return different


@kernel
def _hash_terms(codes: NDArray[np.uint32]) -> Integers:
    """`codes` begins and ends with a space."""
    terms, count = np.empty(4 * len(codes), dtype=np.uint64), 0
    word, previous = _START, _START
    for place in range(len(codes)):
        code = codes[place]
        if word != _START and (
            _is_separator(code) or _is_a_word(code) or _is_a_word(codes[place - 1])
        ):
            terms[count] = word << np.uint64(1)
            count += 1
            if previous != _START:
                terms[count] = ((previous * _PRIME * _PRIME) ^ word) << np.uint64(1)
                count += 1
            word, previous = _START, word
        if not _is_separator(code):
            word = (word ^ np.uint64(code)) * _PRIME

        run = _START  # It keeps punctuation, and may begin or end with a space but not hold one.
        for end in range(place, min(place + 4, len(codes))):
            run = (run ^ np.uint64(codes[end])) * _PRIME
            if end - place >= 2:
                terms[count] = (run << np.uint64(1)) | np.uint64(1)
                count += 1
            if end > place and codes[end] == _SPACE:
                break
    return terms[:count].view(np.int64)


@kernel
def _is_separator(code: int) -> bool:
    """Spaces and punctuation, by ranges that no version of Unicode will move."""
    if code < 0xC0:
        return not (48 <= code <= 57 or 97 <= code <= 122)
    arabic_or_indic = code in (0x60C, 0x61B, 0x61F, 0x964, 0x965)
    return arabic_or_indic or 0x2000 <= code < 0x2070 or 0x3000 <= code < 0x3040


@kernel
def _is_a_word(code: int) -> bool:
    """In Chinese, Japanese and emoji, one character carries as much as a word."""
    return 0x3040 <= code < 0xA000 or 0x2600 <= code < 0x27C0 or code >= 0x1F000
