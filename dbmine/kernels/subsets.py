"""Itemsets by key, where a set's key is the XOR of its items' keys, and so a subset's key is one XOR away.

The sets of a table are closed under subsets and their keys are distinct, so a look-up by key alone is exact.
"""

from dbmine.kernels.jit import Bools, Int32s, Int64s, index, kernel
from dbmine.kernels.keytable import number_of

SetTable = tuple[Int64s, Int64s, Int32s]
"""Each item's key; a KeyTable's buckets; each set's count."""


@kernel
def key_sets(offsets: Int64s, items: Int32s, item_keys: Int64s, keys: Int64s) -> None:
    for row in range(len(keys)):
        key = 0
        for position in range(offsets[row], offsets[row + 1]):
            key ^= item_keys[index(items[index(position)])]
        keys[row] = key


@kernel
def mark_absorbed(
    offsets: Int64s,
    items: Int32s,
    counts: Int32s,
    set_keys: Int64s,
    smaller: SetTable,
    any_count: bool,
    absorbed: Bools,
) -> None:
    """Mark the sets one item smaller than these: those of equal count, or all if `any_count`. The empty set is none."""
    item_keys, buckets, smaller_counts = smaller
    for row in range(len(counts)):
        for position in range(offsets[row], offsets[row + 1]):
            subset = number_of(set_keys[row] ^ item_keys[items[position]], buckets)
            if subset >= 0 and (any_count or smaller_counts[subset] == counts[row]):
                absorbed[subset] = True
