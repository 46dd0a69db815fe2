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

from votary.schema.values import HashedText, Text
from votary.support.arrays import Floats, Integers, kernel

# The hash is FNV-1a, over code points.
EMPTY_HASH = np.uint64(0xCBF29CE484222325)
PRIME = np.uint64(0x100000001B3)

_SPACE = ord(" ")
SHORTEST_RUN = 3
LONGEST_RUN = 4
_TERMS_A_CHARACTER = 4  # At most: a word, a pair of words, and a run of each length.
_DIRECTORY_SHIFT = 50  # The shift leaves a hash's highest 14 bits.
_FIRST_CAPACITY = 256  # Entries. The arrays of weights grow from this size as they must.
_OPENING_CHARACTERS = 500  # The start of a text shows its vocabulary well enough.
_NO_TERMS = np.empty(0, np.int64)


def terms_of(text: Text) -> Integers:
    """Return the hashes of a text's terms, sorted, and each as often as it occurs."""
    if isinstance(text, HashedText):
        return text.terms.repeat(text.counts)
    terms = _hash_terms(_code_points(normalise(text)))
    terms.sort()
    return terms


def opening_terms(text: Text) -> Integers:
    """Return the sorted hashes of the terms at a text's start. A hash may occur several times."""
    if isinstance(text, HashedText):
        return text.terms[text.opens]
    return terms_of(text[:_OPENING_CHARACTERS])


def hash_text(text: str, stand_in: str) -> HashedText:
    """Return a text's terms without their spelling or their order."""
    whole = terms_of(text)
    opening = opening_terms(text)
    terms = np.union1d(whole, opening)  # The opening may end within a word.
    counts = whole.searchsorted(terms, "right") - whole.searchsorted(terms, "left")
    return HashedText(
        terms=terms,
        counts=counts.astype(np.int32),
        opens=np.isin(terms, opening),
        length=len(text),
        stand_in=stand_in,
    )


def directory_of(vocabulary: Integers) -> Integers:
    """Return where the terms with each value of the highest bits start, to shorten a search."""
    half = 2 ** (63 - _DIRECTORY_SHIFT)
    buckets = (vocabulary >> _DIRECTORY_SHIFT) + half  # Hashes are signed.
    counts = np.bincount(buckets, minlength=2 * half)
    return np.append(0, counts.cumsum())


def weigh_terms(
    texts: Sequence[Text], vocabulary: Integers, directory: Integers, idf: Floats
) -> tuple[Floats, Integers, Integers]:
    """Return the texts' TF-IDF, as the arrays of `SparseRows`. A text that recurs is read once."""
    first_row_of_text: dict[Text, int] = {}
    first_rows = [first_row_of_text.setdefault(text, row) for row, text in enumerate(texts)]
    written = []
    hashed = []
    sizes = []
    for text in first_row_of_text:
        if isinstance(text, str):
            written.append(normalise(text))
            sizes.append(len(written[-1]))
        else:
            hashed.append(terms_of(text))
            sizes.append(-len(hashed[-1]))
    return _weigh(
        _code_points("".join(written)),
        np.concatenate(hashed) if hashed else _NO_TERMS,
        np.array(sizes, np.int64),
        np.array(first_rows, np.int64),
        vocabulary,
        directory,
        idf,
    )


def normalise(text: str) -> str:
    """Return the text in one form and case, between two spaces."""
    return f" {unicodedata.normalize('NFKC', text).casefold()} "


def _code_points(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le"), np.uint32)


@kernel
def _weigh(
    codes: NDArray[np.uint32],
    hashes: Integers,
    sizes: Integers,
    first_rows: Integers,
    vocabulary: Integers,
    directory: Integers,
    idf: Floats,
) -> tuple[Floats, Integers, Integers]:
    """Return the arrays of `SparseRows` for all rows.

    `codes` holds the distinct texts end to end, and `hashes` the terms of those that are already
    hashed. `sizes` holds each text's length, or minus the number of its hashes. `first_rows` gives,
    for each row, the first row that has the same text.
    """
    weights = np.empty(_FIRST_CAPACITY)
    places = np.empty(_FIRST_CAPACITY, np.int64)
    bounds = np.zeros(len(first_rows) + 1, np.int64)
    counts = np.empty(len(vocabulary), np.int32)
    present = np.zeros(len(vocabulary) // 64 + 1, np.int64)  # A bit for each term.
    text = 0
    text_start = 0
    hashes_start = 0
    for row, first_row in enumerate(first_rows):
        is_new_text = first_row == row
        start = bounds[row]
        earlier = slice(bounds[first_row], bounds[first_row + 1])
        if is_new_text:
            if sizes[text] > 0:
                terms = _hash_terms(codes[text_start : text_start + sizes[text]])
                text_start += sizes[text]
            else:
                terms = hashes[hashes_start : hashes_start - sizes[text]]
                hashes_start -= sizes[text]
            text += 1
            end = start + _count_terms(terms, vocabulary, directory, counts, present)
        else:
            end = start + earlier.stop - earlier.start

        if end > len(places):
            room = 2 * end - start
            weights = np.concatenate((weights[:start], np.empty(room)))
            places = np.concatenate((places[:start], np.empty(room, np.int64)))

        if is_new_text:
            _write_weights(counts, present, vocabulary, idf, weights[start:end], places[start:end])
        else:
            weights[start:end] = weights[earlier]
            places[start:end] = places[earlier]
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
    """Write (1 + ln count) * idf, scaled to length 1 over the words, and again over the runs.

    Taking the bits of `present` in turn gives the places in order with no sort, and clears
    `present` for the next text.
    """
    squares = np.zeros(2)  # Indexed by a hash's lowest bit: for the words, and for the runs.
    entry = 0
    for block in range(len(present)):
        while present[block]:
            place = 64 * block + trailing_zeros(present[block])
            present[block] &= present[block] - 1  # This clears the lowest bit that is set.
            frequency = 1 + math.log(counts[place]) if counts[place] > 1 else 1.0
            weight = idf[place] * frequency
            squares[vocabulary[place] & 1] += weight**2
            weights[entry] = weight
            places[entry] = place
            entry += 1
    for entry in range(len(places)):
        is_run = vocabulary[places[entry]] & 1
        weights[entry] /= math.sqrt(squares[is_run])


@kernel
def _count_terms(
    terms: Integers,
    vocabulary: Integers,
    directory: Integers,
    counts: NDArray[np.int32],
    present: Integers,
) -> int:
    """Count each known term, and set its bit in `present`. Return how many are distinct."""
    distinct = 0
    for term in terms:
        bucket = (term >> _DIRECTORY_SHIFT) + len(directory) // 2
        place = directory[bucket]
        end = directory[bucket + 1]
        while place < end and vocabulary[place] != term:
            place += 1
        if place < end:
            block = place >> 6
            bit = 1 << (place & 63)
            is_new = not (present[block] & bit)
            counts[place] = 1 if is_new else counts[place] + 1
            present[block] |= bit
            distinct += is_new
    return distinct


@kernel
def _hash_terms(codes: NDArray[np.uint32]) -> Integers:
    """Return the hashes of the terms of a text that begins and ends with a space."""
    terms = np.empty(_TERMS_A_CHARACTER * len(codes), dtype=np.uint64)
    count = 0
    word = EMPTY_HASH
    previous_word = EMPTY_HASH
    for position in range(len(codes)):
        code = codes[position]
        ends_word = word != EMPTY_HASH and (
            separates_words(code) or is_a_word(code) or is_a_word(codes[position - 1])
        )
        if ends_word:
            terms[count] = word << np.uint64(1)
            count += 1
            if previous_word != EMPTY_HASH:
                pair = (previous_word * PRIME * PRIME) ^ word
                terms[count] = pair << np.uint64(1)
                count += 1
            previous_word = word
            word = EMPTY_HASH
        if not separates_words(code):
            word = (word ^ np.uint64(code)) * PRIME

        # A run keeps punctuation. It may begin or end with a space, but has none inside.
        run = EMPTY_HASH
        for last in range(position, min(position + LONGEST_RUN, len(codes))):
            run = (run ^ np.uint64(codes[last])) * PRIME
            if last - position >= SHORTEST_RUN - 1:
                terms[count] = (run << np.uint64(1)) | np.uint64(1)
                count += 1
            if last > position and codes[last] == _SPACE:
                break
    return terms[:count].view(np.int64)


@kernel
def separates_words(code: int) -> bool:
    """Return whether a character is a space or punctuation, by ranges that Unicode cannot move."""
    if code < 0xC0:
        is_digit = 0x30 <= code <= 0x39
        is_small_letter = 0x61 <= code <= 0x7A
        return not (is_digit or is_small_letter)
    is_arabic_or_indic = code in (0x60C, 0x61B, 0x61F, 0x964, 0x965)
    is_general = 0x2000 <= code < 0x2070
    is_east_asian = 0x3000 <= code < 0x3040
    return is_arabic_or_indic or is_general or is_east_asian


@kernel
def is_a_word(code: int) -> bool:
    """Return whether one character says as much as a word, as in Chinese, Japanese and emoji."""
    is_chinese_or_japanese = 0x3040 <= code < 0xA000
    is_emoji = 0x2600 <= code < 0x27C0 or code >= 0x1F000
    return is_chinese_or_japanese or is_emoji
