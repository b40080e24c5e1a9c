"""Baskets with utilities, which are whole numbers of a small unit, so that sums are exact in any order.

A basket is its prefix's utility, how many identical baskets it stands for, its number of items, and then each item with
its utility, in descending order.
"""

import numpy as np

from dbmine.kernels.jit import Floats, Int32s, Int64s, helper, index, kernel, wide
from dbmine.kernels.records import sort_range, subsets_within

MOST_UNITS = 1 << 61
"""In all the baskets of a group."""
HEAD = 3
PREFIX, WEIGHT, LENGTH = range(HEAD)
_DIGITS = 1e15
# The subsets of fewer items are soon listed.
_LONG = 20


@kernel
def to_units(starts: Int64s, scales: Floats, values: Floats, units: Int64s, rounded: Floats) -> None:
    """Scale each group's values to whole numbers of up to 15 digits, which undoes the rounding of decimals to binary.

    Notes for each group the most that rounding took from a value, as a share of it.
    """
    for group in range(len(scales)):
        worst = 0.0
        for row in range(starts[group], starts[group + 1]):
            scaled, step = values[index(row)] * scales[group], 1
            while scaled >= _DIGITS * step:
                step *= 10
            whole = np.rint(scaled / step)
            units[index(row)] = wide(whole) * step
            worst = max(worst, abs(whole * step - scaled) / max(scaled, 1e-300))
        rounded[group] = worst


@kernel
def lay_out(
    starts: Int64s,
    codes: Int32s,
    numbers: Int32s,
    units: Int64s,
    size: int,
    root: Int64s,
    items: Int32s,
    owners: Int64s,
    limits: tuple[Int64s, int],
    certain: Floats,
) -> tuple[int, int]:
    """Write baskets to `root` from `size` on, adding up repeats. `numbers` has each code's item, or -1, and then -1.

    Lists each item with its basket's place, in `items` and `owners`. Returns how many, and the most in a basket.
    `limits` are each item's threshold and the most items in a set. Some items get their basket's `certain` sets.
    """
    rows = np.empty(len(items), np.int64)
    listed = longest = 0
    for basket in range(len(starts) - 1):
        kept = 0
        for row in range(starts[basket], starts[basket + 1]):
            item = wide(numbers[codes[index(row)]])
            rows[index(kept)] = item << 32 | row
            kept += item >= 0
        sort_range(rows, 0, kept)
        end, last = size + HEAD, -1
        for position in range(kept - 1, -1, -1):
            item, utility = rows[index(position)] >> 32, units[index(rows[index(position)] & 0xFFFFFFFF)]
            if item == last:
                root[index(end - 1)] += utility
            else:
                root[index(end)], root[index(end + 1)] = item, utility
                items[index(listed)], owners[index(listed)] = item, size
                end, listed, last = end + 2, listed + 1, item
        if kept:
            length = (end - size - HEAD) // 2
            root[index(size + PREFIX)], root[index(size + WEIGHT)], root[index(size + LENGTH)] = 0, 1, length
            certain[last] = max(certain[last], certain_sets(root, size, limits[1], limits[0][last]))
            size, longest = end, max(longest, length)
    return listed, longest


@helper
def certain_sets(baskets: Int64s, basket: int, spare: int, threshold: int) -> float:
    """At least how many sets, with up to `spare` of its items, meet the threshold in this one basket."""
    prefix, length = baskets[index(basket + PREFIX)], baskets[index(basket + LENGTH)]
    if length <= _LONG:
        return 0.0
    if prefix >= threshold:
        return subsets_within(length, min(spare, _LONG)) - 1
    total = 0
    for cell in range(basket + HEAD, basket + HEAD + 2 * length, 2):
        total += baskets[index(cell + 1)]
    if spare < length or prefix + total < threshold:
        return 0.0
    # The whole basket can do without any few of its lesser items.
    slack = prefix + total - threshold
    few, lesser = max(min(slack // (total // length + 1), _LONG), 1), 0
    for cell in range(basket + HEAD, basket + HEAD + 2 * length, 2):
        lesser += baskets[index(cell + 1)] <= slack // few
    return subsets_within(lesser, few)
