"""The parts of a Votary model's preprocessing that both of its scikit-learn peers need."""

import numpy as np


def interpolate(column, points, levels):
    """np.interp rounds otherwise than training did, which moves rows that lie on a tree's split."""
    low = np.clip(np.searchsorted(points, column, side="right") - 1, 0, len(points) - 2)
    share = (column - points[low]) / np.diff(points)[low]
    between = levels[low] + share * np.diff(levels)[low]
    return np.clip(between, levels[0], levels[-1])


def with_encodings(values, encoders):
    """`encoders` holds the fields of each table of encodings, or set of arithmetic crosses."""
    return np.hstack([values, *(_encode(values, encoder) for encoder in encoders)])


def _encode(values, encoder):
    if "terms" in encoder:
        left, sign, right = encoder["terms"].T
        a, b = values[:, left], values[:, right]
        return np.choose(sign, [a - b, a * b, a / np.where(b == 0, np.nan, b)])
    bits, keys = np.where(np.isnan(values), np.inf, values + 0.0).view(np.uint64), np.uint64(0)
    for columns in encoder["columns"].T:
        keys = _scramble(_scramble(keys + (columns + 1).astype(np.uint64)) ^ bits[:, columns])
    known, keys = encoder["keys"], keys.astype(np.int64)
    places = np.searchsorted(known, keys) % len(known)
    return encoder["entries"][np.where(known[places] == keys, places, -1)].reshape(len(values), -1)


def _scramble(bits):
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB
    return bits ^ (bits >> 31)
