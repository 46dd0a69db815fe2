"""Tables of numbers by a column's value, or by two columns' values: target encodings, counts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from votary.ensemble.encoders.base import Cache, Encoder
from votary.schema import Values
from votary.support.arrays import (
    Floats,
    Integers,
    kernel,
    kernel_part,
    require_indices,
    require_shape,
)


@dataclass(frozen=True, eq=False)
class Lookups(Encoder):
    """An encoder that finds each row's entry in several tables, by a hash of the row's cells."""

    columns: Integers  # (tables, 2) A table of one column names that column twice.
    keys: Integers  # (entries,) Sorted, for all tables together.
    entries: Floats  # (entries + 1, width) The last is for a key that is not there.
    meanings: list[str]  # (width,)

    def encode(self, values: Values, cache: Cache) -> Floats:
        key_indices = look_up(values.numbers, self.columns, self.keys)
        # An unknown key's index is -1, which takes the last entry.
        return self.entries.take(key_indices, axis=0).reshape(len(key_indices), -1)

    def labels(self, names: Sequence[str]) -> list[str]:
        labels = []
        for first, second in self.columns:
            table = names[first]
            if names[second] != table:
                table += f" and {names[second]}"
            labels += [f"{meaning} by {table}" for meaning in self.meanings]
        return labels

    def check(self, columns: int) -> None:
        require_shape(self.columns, len(self.columns), 2, dtype=np.int64)
        require_indices(self.columns, columns)
        require_shape(self.keys, len(self.keys), dtype=np.int64)
        require_shape(self.entries, len(self.keys) + 1, len(self.meanings))


@kernel
def look_up(numbers: Floats, columns: Integers, known: Integers) -> Integers:
    """Return the index among the known keys of each row's key, or -1: (rows, pairs)."""
    indices = np.empty((len(numbers), len(columns)), np.int64)
    for row in range(len(numbers)):
        for pair in range(len(columns)):
            indices[row, pair] = _find_key(_make_key(numbers, row, columns, pair), known)
    return indices


@kernel
def make_keys(numbers: Floats, columns: Integers) -> Integers:
    """Return a 64-bit hash of each pair of columns and its two values: (rows, pairs)."""
    keys = np.empty((len(numbers), len(columns)), np.int64)
    for row in range(len(numbers)):
        for pair in range(len(columns)):
            keys[row, pair] = _make_key(numbers, row, columns, pair)
    return keys


@kernel_part
def _make_key(numbers: Floats, row: int, columns: Integers, pair: int) -> np.int64:
    key = np.uint64(0)
    for side in range(columns.shape[1]):
        column = columns[pair, side]
        value = numbers[row, column]
        # Equal values must have equal bits, which NaN and the zeros do not.
        canonical = np.inf if value != value else value + 0.0
        bits = np.float64(canonical).view(np.uint64)
        key = _scramble(key + np.uint64(column + 1))
        key = _scramble(key ^ bits)
    return np.int64(key)


@kernel_part
def _find_key(key: np.int64, known: Integers) -> int:
    """Return a key's index among the sorted known keys, or -1.

    Numba's `searchsorted` takes a second to compile, and makes a server import SciPy.
    """
    low = 0
    count = len(known)
    while count > 1:
        half = count // 2
        low += half * (known[low + half] <= key)
        count -= half
    return low if count and known[low] == key else -1


@kernel_part
def _scramble(bits: np.uint64) -> np.uint64:
    """Apply SplitMix64's finaliser (Steele et al., 2014), which is part of the stored format."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
