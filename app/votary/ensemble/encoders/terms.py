"""The terms of a text: its words, pairs of words, and runs of three and four characters.

A term is known by a hash, whose lowest bit is 1 for a run of characters. The hashes, and where
words end, are part of the stored format.
"""

import unicodedata

import numpy as np
from numpy.typing import NDArray

from votary.support.arrays import Integers, kernel

# FNV-1a, over code points.
_START, _PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)
_SPACE = 32


def terms_of(text: str) -> Integers:
    """Sorted, and as often as they occur."""
    plain = f" {unicodedata.normalize('NFKC', text).casefold()} "
    terms = _hash_terms(np.frombuffer(plain.encode("utf-32-le"), np.uint32))
    terms.sort()
    return terms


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
