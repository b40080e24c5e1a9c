"""Items and their ancestors, for Srikant and Agrawal's generalised association rules (1995)."""

import numpy as np

from dbmine.kernels.jit import Bytes, Int32s, Int64s, helper, index, kernel, wide
from dbmine.kernels.keytable import KeyTable, number_of

Kin = tuple[Bytes, Int64s]
"""Each item's place, and a KeyTable's buckets with every pair of an item and an ancestor."""
ALONE, LEAF, CATEGORY = range(3)
"""An item has no kin, only ancestors, or descendants. So two items that are not categories are never kin."""

NO_KIN: Kin = np.zeros(0, np.uint8), np.zeros(0, np.int64)


def kin_of(below: Int64s, above: Int64s, item_count: int) -> Kin:
    if not len(below):
        return NO_KIN
    places, pairs = np.zeros(item_count, np.uint8), KeyTable(len(below))
    places[below], places[above] = LEAF, CATEGORY
    pairs.add(np.minimum(below, above) << 32 | np.maximum(below, above))
    return places, pairs.buckets


@helper
def place_of(kin: Kin, item: int) -> int:
    return wide(kin[0][index(item)]) if len(kin[0]) else ALONE


@helper
def are_kin(kin: Kin, first: int, second: int) -> bool:
    """Whether one item is an ancestor of the other."""
    return place_of(kin, first) != ALONE and number_of(min(first, second) << 32 | max(first, second), kin[1]) >= 0


@kernel
def add_ancestors(
    starts: Int64s,
    items: Int32s,
    parent_starts: Int64s,
    parents: Int32s,
    keep: bool,
    limit: int,
    stop: Int64s,
    seen: Int32s,
    new_starts: Int64s,
    extended: Int32s,
) -> int:
    """Write each basket's distinct items and then their ancestors, and return how many, up to just past `limit`.

    Unless `keep` is set, each basket overwrites the last. `seen` has a zero for each item.
    """
    size = 0
    for basket in range(len(starts) - 1):
        first = at = size if keep else 0
        end = _add_unseen(items, starts[basket], starts[basket + 1], basket + 1, seen, extended, first)
        # What is written is also the queue of items whose parents are still to come.
        while at < end:
            item = extended[index(at)]
            end = _add_unseen(parents, parent_starts[item], parent_starts[item + 1], basket + 1, seen, extended, end)
            at += 1
        new_starts[basket + 1] = size = size + end - first
        if size > limit or stop[0]:
            break
    return size


@helper
def _add_unseen(items: Int32s, start: int, end: int, basket: int, seen: Int32s, extended: Int32s, size: int) -> int:
    for position in range(start, end):
        item = items[index(position)]
        if item >= 0 and seen[index(item)] != basket:
            seen[index(item)], extended[index(size)] = basket, item
            size += 1
    return size
