"""Exporters of the encoders that look values up, or calculate with two of them."""

import operator
from math import inf, nan

import numpy as np

from votary.ensemble.encoders.arithmetic import SIGNS, Arithmetic
from votary.ensemble.encoders.lookups import Lookups
from votary.onnx_export.arithmetic import by_group, index_in
from votary.onnx_export.builder import Tensor
from votary.onnx_export.columns import Rows
from votary.support.arrays import FLOAT32_MAX, Integers

_CALCULATIONS = {"-": operator.sub, "*": operator.mul, "/": operator.truediv}
_MANTISSA = 2**52
# The scale of a float64 with each exponent field from 1 up. Subnormal numbers share the first.
_SCALES = np.append(np.ldexp(1.0, np.arange(-1022, 1024)), inf)
_INFINITY_BITS = int(np.float64(inf).view(np.int64))
_SIGN_BIT = np.iinfo(np.int64).min
# SplitMix64's factors. Products are taken in int64, which more runtimes have, and wrap alike.
_FIRST_FACTOR = 0xBF58476D1CE4E5B9 - 2**64
_SECOND_FACTOR = 0x94D049BB133111EB - 2**64


def arithmetic(encoder: Arithmetic, rows: Rows) -> Tensor:
    def calculate(sign: int, places: Integers) -> Tensor:
        left = rows.numbers.take(encoder.terms[places, 0])
        right = rows.numbers.take(encoder.terms[places, 2])
        result: Tensor = _CALCULATIONS[SIGNS[sign]](left, right)
        return result

    results = by_group(encoder.terms[:, 1], calculate)
    return (abs(results) <= FLOAT32_MAX).where(results, nan)


def lookups(encoder: Lookups, rows: Rows) -> Tensor:
    entries = look_up(rows, encoder.columns, encoder.keys).pick(encoder.entries)
    return entries.apply("Flatten")


def look_up(rows: Rows, columns: Integers, keys: Integers) -> Tensor:
    """Return the index of each pair of columns' key, or the number of keys: (rows, pairs).

    A model holds only the keys' hashes, so the graph must hash each row as `make_keys` does.
    """
    used, places = np.unique_inverse(columns)
    bits = bits_of(rows.numbers.take(used))
    key = bits.like(0)
    for side in range(2):
        key = _scramble(key + (columns[:, side] + 1))
        key = _scramble(key ^ bits.take(places[:, side]))
    return index_in(key, keys, len(keys))


def bits_of(values: Tensor) -> Tensor:
    """Return each float's bits, with one form for zero, and infinity's for a gap."""
    is_gap = values.is_nan()
    size = is_gap.where(0.0, abs(values))
    # The logarithm may be rounded either way, so its guess is set low and then corrected.
    guess = (size.at_least(_SCALES[0]).log() / np.log(2) + 1021.5).at_least(0).astype(np.int64)
    exponent = guess + (size >= (guess + 1).pick(_SCALES)).astype(np.int64)
    # A normal number's leading 1 lands in the exponent field, and completes it.
    mantissa = (size / exponent.pick(_SCALES) * _MANTISSA).astype(np.int64)
    sign = (values < 0).astype(np.int64) * _SIGN_BIT
    return is_gap.where(_INFINITY_BITS, exponent * _MANTISSA + mantissa + sign)


def _scramble(bits: Tensor) -> Tensor:
    bits = (bits ^ _shifted(bits, 30)) * _FIRST_FACTOR
    bits = (bits ^ _shifted(bits, 27)) * _SECOND_FACTOR
    return bits ^ _shifted(bits, 31)


def _shifted(bits: Tensor, count: int) -> Tensor:
    unsigned = bits.astype(np.uint64)
    return unsigned.apply("BitShift", np.uint64(count), direction="RIGHT").astype(np.int64)
