"""The characters of texts, which ONNX has no operator to read.

A regular expression can test the character at one fixed position. So each text is shifted by pads
of every length, which brings each of its characters to that position in turn. There, one
expression for each bit gives the character's place in an alphabet.
"""

from collections.abc import Mapping
from functools import reduce
from operator import or_
from typing import Literal, NamedTuple, Self, TypeAlias

import numpy as np

from votary.ensemble.encoders import terms
from votary.errors import quoted
from votary.onnx_export.alphabet import Alphabet, joining_patterns
from votary.onnx_export.arithmetic import fail_where, index_in, marked_places, rolled
from votary.onnx_export.builder import Tensor
from votary.schema.columns.categorical import MAX_NAME

EMPTY_HASH = terms.EMPTY_HASH.view(np.int64)
PRIME = terms.PRIME.view(np.int64)

Form: TypeAlias = Literal["tidy", "folded", "normal"]

# A text's first block of characters is tested at a nearer position than the rest, which is quicker.
# A pad's first character says which position it shifts to.
_BLOCK = 100
_BLOCKS = MAX_NAME // _BLOCK
_BLOCK_PADS = ["n", *("f" + " " * _BLOCK * later for later in reversed(range(_BLOCKS - 1)))]
_PADS = [" " * later for later in reversed(range(_BLOCK))]
_TO_POSITION = f"(?s)(?:n.{{{_BLOCK - 1}}}|f.{{{MAX_NAME - 1}}})"


class Spelled(NamedTuple):
    """Some texts end to end, each in one form and between two spaces."""

    codes: Tensor  # (characters,) Indices into `code_points`.
    owners: Tensor  # (characters,) The row that each is of.
    opens: Tensor  # (characters,) Whether each is the space before a text.
    code_points: list[int]

    def hashes(self, starts: Tensor) -> Tensor:
        """Return, at each character, the hash of those since the last start."""
        builder = starts.builder
        so_far, code, last, hashes = (builder.new_tensor(np.int64) for _ in range(4))
        restarts = builder.new_tensor(np.bool_)
        with builder.subgraph() as body:
            longer = (restarts.where(EMPTY_HASH, so_far) ^ code) * PRIME
            results = [longer, longer.apply("Identity")]
        builder.node(
            "Scan",
            [EMPTY_HASH, self.codes.pick(self.code_points), starts],
            [last, hashes],
            body=body.between([so_far, code, restarts], results, []),
            num_scan_inputs=2,
        )
        return hashes


class Letters(NamedTuple):
    """Some rows' texts end to end, each between two spaces. A blank text is one space."""

    alphabet: Alphabet
    places: Tensor  # (letters,) In the alphabet.
    rows: Tensor  # (letters,)
    opens: Tensor  # (letters,) Whether each is the space before a text.

    @property
    def lengths(self) -> Tensor:
        """What each letter adds to its text's length. The two spaces about a text cancel."""
        lengths = self.places.pick([float(len(letter.tidy)) for letter in self.alphabet.letters])
        return self.opens.where(-1, lengths)

    def only(self, is_kept: Tensor) -> Self:
        """Return the letters that are marked."""
        return type(self)(self.alphabet, *(part.only(is_kept) for part in self[1:]))

    def of_rows(self, is_kept: Tensor) -> Self:
        """Return the letters of the rows that are marked."""
        return self.only(self.rows.pick(is_kept))

    def spelled(self, form: Form) -> Spelled:
        """Return the texts in a form, in which a letter may be several characters."""
        texts = [getattr(letter, form) for letter in self.alphabet.letters]
        code_points = sorted(map(ord, set("".join(texts))))
        table = np.full((len(texts), max(map(len, texts))), -1)
        for row, text in zip(table, texts, strict=True):
            row[: len(text)] = np.searchsorted(code_points, list(map(ord, text)))
        is_used = self.places.pick(table >= 0)
        letters, slots = marked_places(is_used)
        codes = (letters.pick(self.places) * table.shape[1] + slots).pick(table.ravel())
        return Spelled(codes, letters.pick(self.rows), letters.pick(self.opens), code_points)

    def look_up(self, form: Form, known: Mapping[str, float], otherwise: Tensor) -> Tensor:
        """Return the value of each text whose form is known, and for the rest `otherwise`."""
        if not known:
            return otherwise
        places = self.places_among(form, list(known))
        return (places >= 0).where(places.pick(list(known.values())), otherwise)

    def places_among(self, form: Form, words: list[str]) -> Tensor:
        """Return the place of each text's form among some words, or -1."""
        spelled = self.spelled(form)
        hashes = spelled.hashes(spelled.opens).only(rolled(spelled.opens, 1))
        keys = [_hash(f" {word} " if word else " ") for word in words]
        return index_in(hashes, np.array(keys, np.uint64).view(np.int64), -1)


def fail_if_joining(cells: Tensor, is_wanted: Tensor, column: str) -> Tensor:
    """Return zeros, or stop the run if a wanted cell cannot be read a character at a time."""
    fault = (
        f"A new name in column {quoted(column)} has an accent or a mark apart from its letter. "
        "Send Unicode's form NFKC."
    )
    joins = [
        cells.apply("RegexFullMatch", pattern=f"(?s).*(?:{pair}).*") for pair in joining_patterns()
    ]
    return fail_where(is_wanted & reduce(or_, joins), fault)


def read_letters(cells: Tensor, is_wanted: Tensor, alphabet: Alphabet, column: str = "") -> Letters:
    """Read some cells, and tidy them as the reader does. At least one must be wanted."""
    texts = cells.only(is_wanted)
    lengths = _lengths(texts)
    if alphabet.verbatim:  # The reader cuts only other names short.
        fault = f"A new name in column {quoted(column)} has {MAX_NAME:,} characters or more."
        lengths += fail_where(lengths >= MAX_NAME, fault).astype(np.int64)

    owners, slots = marked_places(lengths.new_axis(1) + 2 > np.arange(MAX_NAME + 2))
    opens = slots.equals(0)
    is_edge = opens | (slots > owners.pick(lengths))
    shifted = _shifted(owners.pick(texts), is_edge.where(0, slots - 1))
    places = cells.builder.constant(0)
    for bit, pattern in enumerate(alphabet.bit_patterns()):
        places += _has(shifted, pattern) * 2**bit
    space = int(alphabet.places[ord(" ")])
    rows, _ = marked_places(is_wanted.new_axis(1))
    letters = Letters(alphabet, is_edge.where(space, places), owners.pick(rows), opens)
    if alphabet.verbatim:
        return letters
    letters = letters.only(letters.places.pick([bool(one.tidy) for one in alphabet.letters]))
    is_space = letters.places.equals(space)
    return letters.only(letters.opens | ~(is_space & rolled(is_space, -1)))


def _lengths(texts: Tensor) -> Tensor:
    """Count each text's characters, up to the most that are read: by blocks, and then singly."""
    column = texts.new_axis(1)
    block_ends = texts.builder.constant(np.arange(_BLOCK - 1, MAX_NAME - 1, _BLOCK))
    whole = _has(_shifted(column, block_ends), ".").sum(1) * _BLOCK
    return whole + _has(_shifted(column, whole.new_axis(1) + np.arange(_BLOCK)), ".").sum(1)


def _shifted(texts: Tensor, positions: Tensor) -> Tensor:
    """Pad texts, so that the character at each position is the one that `_has` tests."""
    blocks = (positions // _BLOCK).pick(texts.like(_BLOCK_PADS))
    pads = blocks.apply("StringConcat", (positions % _BLOCK).pick(texts.like(_PADS)))
    return pads.apply("StringConcat", texts)


def _has(shifted: Tensor, pattern: str) -> Tensor:
    return shifted.apply("RegexFullMatch", pattern=f"{_TO_POSITION}{pattern}.*").astype(np.int64)


def _hash(text: str) -> int:
    value = int(terms.EMPTY_HASH)
    for character in text:
        value = (value ^ ord(character)) * int(terms.PRIME) % 2**64
    return value
