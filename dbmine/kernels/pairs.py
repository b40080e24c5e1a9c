"""Squared distances between points that are rounded to 16-bit integers, two to a lane.

Sums of integer products are exact, so nothing cancels, and x86 takes them twice as fast as those of float32.
"""

import math
from typing import Any

import llvmlite.binding
import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils

from dbmine.kernels.jit import Floats, Int32s, Int64s, Singles, helper, kernel, operation
from dbmine.kernels.lanes import SINGLES, Lanes, at, greater, load, subtract, times

_FEATURES = (numba.config.CPU_FEATURES or llvmlite.binding.get_host_cpu_features().flatten()).split(",")
_PRODUCTS = {"+avx512bw": ("avx512.pmaddw.d.512", 16), "+avx2": ("avx2.pmadd.wd", 8)}
_INSTRUCTION = next((found for feature, found in _PRODUCTS.items() if feature in _FEATURES), None)
ARE_FAST = _INSTRUCTION is not None
# Twice a point's coordinate fits 16 bits, and the square of these lengths' sum fits 32.
_LONGEST_POINT, _LONGEST_QUERY = 15_800, 29_800


def _repeated(builder: Any, word: Any, count: int) -> Any:
    words = ir.Constant(ir.VectorType(word.type, count), None)
    return builder.shuffle_vector(builder.insert_element(words, word, word.type(0)), words, words)


@operation
def _add_products(_typing: Any, sums: Any, pairs: Any, pair: Any) -> Any:
    """The vectors hold integers' bits. Add to each lane the products of its pair with the one pair."""

    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        if _INSTRUCTION is None:
            return values[0]
        (name, count), word = _INSTRUCTION, ir.IntType(32)
        halves, words = ir.VectorType(ir.IntType(16), 2 * count), ir.VectorType(word, sums.count)
        declared = ir.FunctionType(ir.VectorType(word, count), [halves, halves])
        multiply = cgutils.get_or_insert_function(builder.module, declared, f"llvm.x86.{name}")
        own, other = builder.bitcast(values[1], words), builder.bitcast(_repeated(builder, values[2], count), halves)

        def lanes(first: Any, second: Any, start: int, size: int) -> Any:
            mask = ir.Constant(ir.VectorType(word, size), list(range(start, start + size)))
            return builder.shuffle_vector(first, second, mask)

        parts = [
            builder.call(multiply, [builder.bitcast(lanes(own, own, start, count), halves), other])
            for start in range(0, sums.count, count)
        ]
        while len(parts) > 1:
            parts = [lanes(a, b, 0, 2 * a.type.count) for a, b in zip(parts[::2], parts[1::2], strict=True)]
        return builder.bitcast(builder.add(builder.bitcast(values[0], words), parts[0]), sums.llvm)

    return sums(sums, pairs, pair), generate


@operation
def _plus_as_floats(_typing: Any, sums: Any, word: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        more = _repeated(builder, values[1], sums.count)
        return builder.sitofp(builder.add(builder.bitcast(values[0], more.type), more), sums.llvm)

    return sums(sums, word), generate


@kernel
def round_points(tiles: Singles, firsts: Int64s, factors: Floats, rounded: Int32s) -> None:
    """For each leaf, lines of pairs of -2x, and then one of |x|^2. Each owner's leaves get a factor of their own."""
    for owner in range(len(factors)):
        factors[owner] = _LONGEST_POINT / _longest(tiles[firsts[owner] : firsts[owner + 1]], rounded[firsts[owner], 0])
        for leaf in range(firsts[owner], firsts[owner + 1]):
            _round_leaf(tiles[leaf], np.float32(factors[owner]), rounded[leaf])


@helper
def _longest(tiles: Singles, sums: Int32s) -> float:
    """Or somewhat more: squares are summed in steps of 2^-13, rounded up."""
    most = 1
    for leaf in range(len(tiles)):
        for lane in range(SINGLES):
            sums[lane] = 0
        for column in range(tiles.shape[1]):
            for lane in range(SINGLES):
                value = tiles[leaf, column, lane]
                sums[lane] += np.int32(value * value * np.float32(2.0**13) + np.float32(1) if value < 2 else 0)
        for lane in range(SINGLES):
            most = max(most, sums[lane])
    return math.sqrt(most / 2.0**13)


@helper
def _round_leaf(tile: Singles, factor: np.float32, rounded: Int32s) -> None:
    last = len(rounded) - 1
    for line in range(len(rounded)):
        for lane in range(SINGLES):
            rounded[line, lane] = 0
    for column in range(len(tile)):
        for lane in range(SINGLES):
            whole = np.int32(np.rint(tile[column, lane] * factor) if tile[column, lane] < 2 else 0)
            rounded[column >> 1, lane] |= (-2 * whole & 0xFFFF) << 16 * (column & 1)
            rounded[last, lane] += whole * whole


@helper
def round_query(scaled: Singles, length: float, factor: float, rounded: Int32s) -> bool:
    """Its pairs, and then its squared length. Returns whether it is near enough for that."""
    is_near = length * factor < _LONGEST_QUERY
    for line in range(len(rounded)):
        rounded[line] = 0
    for column in range(len(scaled) if is_near else 0):
        whole = np.int32(np.rint(scaled[column] * factor))
        rounded[column >> 1] |= (whole & 0xFFFF) << 16 * (column & 1)
        rounded[len(rounded) - 1] += whole * whole
    return is_near


@helper
def screen_rounded(
    pairs: Singles, tile: Singles, factor: float, rounded: Int32s, queue: Int32s, place: int
) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """The squared distances from a leaf's points to four queries. Its `tile` shows which lanes are spare."""
    size, last = len(pairs), len(pairs) - 1
    p, q = at(queue, place) * size, at(queue, place + 1) * size
    r, s = at(queue, place + 2) * size, at(queue, place + 3) * size
    a = b = c = d = load(pairs, last * SINGLES)
    for line in range(last):
        x = load(pairs, line * SINGLES)
        a, b = _add_products(a, x, at(rounded, p + line)), _add_products(b, x, at(rounded, q + line))
        c, d = _add_products(c, x, at(rounded, r + line)), _add_products(d, x, at(rounded, s + line))
    spare, unit = subtract(load(tile, 0), 2), 1 / (factor * factor)
    return (
        greater(times(_plus_as_floats(a, at(rounded, p + last)), unit), spare),
        greater(times(_plus_as_floats(b, at(rounded, q + last)), unit), spare),
        greater(times(_plus_as_floats(c, at(rounded, r + last)), unit), spare),
        greater(times(_plus_as_floats(d, at(rounded, s + last)), unit), spare),
    )
