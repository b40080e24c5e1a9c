"""Numbers as the codes of bins of about equal weight."""

import numpy as np
from numpy.typing import NDArray

from dbmine.kernels.jit import Floats, Int32s, Int64s, helper, index, kernel
from dbmine.kernels.lanes import at

Codes = NDArray[np.uint16]
BINS = 256
"""The codes of one column of numbers. Code 0 is for missing values."""
EDGE, LOW, HIGH, DISTINCT = range(4)
"""What is known of each bin: the greatest value that it may hold, the least and greatest that it does, and how many."""
_BLOCK = 512


@kernel
def choose_ends(reached: Floats, bins: int, ends: Int64s) -> int:
    """Given the running weight of ascending values, the last value of each bin but the last. Returns their number.

    Each bin takes its share of what is left, so a common value costs one bin.
    """
    first = count = 0
    while count < bins - 1 and first < len(reached) - 1:
        left, before = bins - count, reached[first - 1] if first else 0.0
        target, end = before + (reached[-1] - before) / left, first
        while end < len(reached) - 1 and reached[end] < target:
            end += 1
        end -= end > first and target - reached[end - 1] <= reached[end] - target
        ends[count] = max(min(end, len(reached) - left), first)
        first, count = ends[count] + 1, count + 1
    return count


@kernel
def choose_edges(samples: Floats, bins: Floats) -> None:
    """From each column's sorted sample, which is overwritten."""
    reached, ends = np.empty(samples.shape[1]), np.empty(BINS, np.int64)
    for column in range(len(samples)):
        _choose_edges(samples[column], reached, ends, bins[column])


@helper
def _choose_edges(sample: Floats, reached: Floats, ends: Int64s, bins: Floats) -> None:
    distinct, previous = 0, np.nan
    for position in range(len(sample)):
        value = sample[position]
        if value != value:
            break
        distinct += value != previous
        sample[index(distinct - 1)], reached[index(distinct - 1)], previous = value, position + 1, value
    count = choose_ends(reached[:distinct], BINS - 1, ends)
    for code in range(BINS):
        bins[EDGE, code], bins[LOW, code], bins[HIGH, code] = np.inf, np.inf, -np.inf
    bins[EDGE, 0], ends[count] = -np.inf, distinct - 1
    for code in range(1, count + 2):
        bins[DISTINCT, code] = ends[code - 1] - (ends[code - 2] if code > 1 else -1)
        if code <= count:
            bins[EDGE, code] = sample[ends[code - 1]]


@kernel
def encode(values: Floats, first: int, levels: Int32s, bins: Floats, codes: Codes) -> None:
    """The codes of some slots from `first` on. A category's are its levels, from 1."""
    for start in range(0, len(values), _BLOCK):
        block = values[start : start + _BLOCK]
        for slot in range(len(codes)):
            _encode(block, first + slot, levels[slot] > 0, bins[slot], codes[slot, start : start + _BLOCK])


@helper
def _encode(values: Floats, slot: int, is_category: bool, bins: Floats, codes: Codes) -> None:
    if is_category:
        for row in range(len(values)):
            codes[row] = int(values[row, slot]) + 1 if values[row, slot] == values[row, slot] else 0
        return
    for row in range(len(values)):
        value, code = at(values, row * values.shape[1] + slot), 0
        for step in (128, 64, 32, 16, 8, 4, 2, 1):
            code += step * (at(bins, code + step - 1) < value)
        codes[row], own = code, index(code)
        bins[LOW, own], bins[HIGH, own] = min(bins[LOW, own], value), max(bins[HIGH, own], value)
