"""One level of Apriori (Agrawal and Srikant, 1994): join, prune and count.

A level is the records of all frequent sets of one size, in lexicographic order, with items numbered rarest first.
Each kernel also returns a lower bound on the frequent sets still to come: a set that p later items extend without
losing a basket has a frequent superset for every subset of those p.
"""

import numpy as np

from dbmine.kernels.baskets import Database, count_both, fill_bits, keep_both, lay_out_bits, project, tally
from dbmine.kernels.jit import Int32s, Int64s, atomic_add, helper, index, kernel, with_room
from dbmine.kernels.keytable import find
from dbmine.kernels.records import HEADER, read_record, sort_range, subsets_within, write_record


@kernel
def count_pairs(
    database: Database,
    min_counts: Int32s,
    singles: Int32s,
    spare: int,
    limit: int,
    found: Int64s,
    stop: Int64s,
    scratch: Int32s,
) -> tuple[Int32s, float]:
    """Level 2. Every pair of frequent items is a candidate, so pairs are counted as the baskets show them."""
    counts, met = scratch[: len(min_counts)], scratch[len(min_counts) :]
    partners = np.empty(len(min_counts), np.int64)
    path = np.empty(2, np.int32)
    records = np.empty(64, np.int32)
    size, to_come = 0, 0.0
    for at in range(0, len(singles), HEADER + 1):
        support, item = singles[at + 2], singles[at + HEADER]
        others = tally(database, item, counts, met)
        frequent = perfect = 0
        for other in met[:others]:
            if other > item and counts[other] >= min_counts[item]:
                partners[frequent] = other
                frequent += 1
                perfect += counts[other] == support
        sort_range(partners, 0, frequent)
        if size + frequent * (HEADER + 2) > len(records):
            records = with_room(records, size + frequent * (HEADER + 2))
        for position in range(frequent):
            path[0], path[1] = item, partners[position]
            size = write_record(records, size, path, min(position, 1), len(path), np.int64(counts[path[1]]))
        for other in met[:others]:
            counts[other] = 0
        to_come += subsets_within(perfect, spare) - 1
        if atomic_add(found, 0, frequent) > limit or stop[0]:
            break
    return records[:size], to_come


@helper
def _subsets_are_frequent(key: int, prefix: Int32s, length: int, item_keys: Int64s, slots: Int32s, keys: Int64s) -> bool:
    """Whether a candidate stays in the level without each item of its prefix. Its two parents are known to be."""
    for position in range(length):  # noqa: SIM110
        if slots[index(find(key ^ item_keys[index(prefix[position])], slots, keys))] == 0:
            return False
    return True


@kernel
def count_candidates(
    database: Database,
    min_counts: Int32s,
    level: Int32s,
    length: int,
    item_keys: Int64s,
    slots: Int32s,
    keys: Int64s,
    spare: int,
    limit: int,
    found: Int64s,
    stop: Int64s,
    scratch: Int32s,
) -> tuple[Int32s, float]:
    """The level after one of sets of `length` items, whose keys are in the table (`slots`, `keys`).

    Candidates with the same first item are counted in bit rows over the baskets that hold it.
    """
    room = len(min_counts)
    numbers, used, siblings, supports = scratch[:room], scratch[room:], scratch[2 * room :], scratch[3 * room :]
    path = np.empty(length + 1, np.int32)
    records = np.empty(64, np.int32)
    size = at = 0
    to_come = 0.0
    while at < len(level):
        item, end, item_count, joinable = level[at + HEADER], at, 0, False
        while end < len(level) and (end == at or level[end] > 0):
            joinable |= level[end] == length - 1
            for other in level[end + HEADER + (end == at) : end + HEADER + level[end + 1]]:
                if numbers[other] == 0:
                    used[item_count] = other
                    item_count += 1
                    numbers[other] = item_count
            end += HEADER + level[end + 1]
        if joinable:
            starts, items, weights = project(database, np.int64(item), numbers, item_count, length, len(database[1]))
            firsts, powers = lay_out_bits(weights)
            width = len(powers)
            # Row item_count + d holds the baskets with path[1], ..., path[d]; the first of them is all baskets.
            bits = np.empty((item_count + length) * width, np.int64)
            fill_bits(starts, items, weights, firsts, item_count, width, bits)
            for word in range(width):
                bits[item_count * width + word] = -1
            shared = ready = 0
            while at < end:
                shared, ready = min(shared, level[at]), min(ready, level[at])
                family = 0
                while at < end and (family == 0 or level[at] == length - 1):
                    read_record(level, at, path)
                    siblings[family], supports[family] = path[length - 1], level[at + 2]
                    family += 1
                    at += HEADER + level[at + 1]
                prefix_key = 0
                for depth in range(length - 1):
                    prefix_key ^= item_keys[path[depth]]
                for elder in range(family - 1):
                    path[length - 1] = siblings[elder]
                    shared, ready = min(shared, length - 1), min(ready, length - 1)
                    if size + family * (HEADER + 1) + length > len(records):
                        records = with_room(records, size + family * (HEADER + 1) + length)
                    frequent = perfect = 0
                    for younger in siblings[elder + 1 : family]:
                        key = prefix_key ^ item_keys[siblings[elder]] ^ item_keys[younger]
                        if not _subsets_are_frequent(key, path, length - 1, item_keys, slots, keys):
                            continue
                        for depth in range(max(ready, 1), length):
                            keep_both(bits, width, item_count + depth - 1, numbers[path[depth]] - 1, item_count + depth)
                        ready = length
                        count = count_both(bits, powers, item_count + length - 1, numbers[younger] - 1)
                        if count >= min_counts[item]:
                            path[length] = younger
                            size = write_record(records, size, path, shared, length + 1, count)
                            shared = length
                            frequent += 1
                            perfect += count == supports[elder]
                    to_come += subsets_within(perfect, spare) - 1
                    if (frequent and atomic_add(found, 0, frequent) > limit) or stop[0]:
                        return records[:0], to_come
        for other in used[:item_count]:
            numbers[other] = 0
        at = end
    return records[:size], to_come
