"""One level of Apriori (Agrawal and Srikant, 1994): join, prune and count.

A level is the records of all frequent sets of one size, in lexicographic order, with items numbered rarest first.
Each kernel also returns a lower bound on the frequent sets still to come: a set that p later items extend without
losing a basket has a frequent superset for every subset of those p, if none is a category.
"""

import numpy as np

from dbmine.kernels.baskets import Database, fill_bits, lay_out_bits, project, tally
from dbmine.kernels.jit import Int32s, Int64s, atomic_add, helper, index, intersect, kernel, wide, with_room
from dbmine.kernels.keytable import number_of
from dbmine.kernels.kin import CATEGORY, Kin, are_kin, place_of
from dbmine.kernels.records import HEADER, read_record, sort_range, subsets_within, write_record

_SETS_AT_A_TIME = 256


@kernel
def count_pairs(
    database: Database,
    min_counts: Int32s,
    kin: Kin,
    singles: Int32s,
    spare: int,
    limit: int,
    found: Int64s,
    stop: Int64s,
    scratch: Int32s,
) -> tuple[Int32s, float]:
    """Level 2. Every pair of frequent items is a candidate, so pairs are counted as the baskets show them.

    Pairs that are `kin` are left out, and pruning then keeps them from every later level.
    """
    counts, met = scratch[: len(min_counts)], scratch[len(min_counts) :]
    partners = np.empty(len(min_counts), np.int64)
    path = np.empty(2, np.int32)
    records = np.empty(64, np.int32)
    size, to_come = 0, 0.0
    for at in range(0, len(singles), HEADER + 1):
        support, item = singles[at + 2], wide(singles[at + HEADER])
        others = tally(database, item, item, counts, met)
        frequent = perfect = 0
        for other in met[:others]:
            if counts[other] >= min_counts[item] and not are_kin(kin, item, wide(other)):
                partners[frequent] = other
                frequent += 1
                perfect += counts[other] == support and place_of(kin, wide(other)) != CATEGORY
        sort_range(partners, 0, frequent)
        if size + frequent * (HEADER + 2) > len(records):
            records = with_room(records, size + frequent * (HEADER + 2))
        for position in range(frequent):
            path[0], path[1] = item, partners[position]
            size = write_record(records, size, path, min(position, 1), len(path), wide(counts[path[1]]))
        for other in met[:others]:
            counts[other] = 0
        to_come += subsets_within(perfect, spare) - 1
        if atomic_add(found, 0, frequent) > limit or stop[0]:
            break
    return records[:size], to_come


@kernel
def count_candidates(
    database: Database,
    min_counts: Int32s,
    kin: Kin,
    level: Int32s,
    length: int,
    table: tuple[Int64s, Int64s],
    spare: int,
    limit: int,
    found: Int64s,
    stop: Int64s,
    scratch: Int32s,
) -> tuple[Int32s, float]:
    """The level after one of sets of `length` items. `table` is each item's key, and a KeyTable of those sets' keys.

    Candidates with the same first item are counted in bit rows over the baskets that hold it.
    """
    numbers, used = scratch[: len(min_counts)], scratch[len(min_counts) :]
    path = np.empty(length + 1, np.int32)
    records = np.empty(64, np.int32)
    size = at = 0
    to_come = 0.0
    while at < len(level):
        item = wide(level[at + HEADER])
        end, item_count, joinable = _number_items(level, at, length, numbers, used)
        if joinable:
            starts, items, weights = project(database, item, item, numbers, item_count, length, len(database[1]))
            firsts, powers = lay_out_bits(weights)
            # After the items' rows comes one of all baskets, one for each longer prefix of `path`, and a spare.
            bits = np.empty((item_count + length + 1) * len(powers), np.int64)
            fill_bits(starts, items, weights, firsts, item_count, len(powers), bits)
            for word in range(len(powers)):
                bits[item_count * len(powers) + word] = -1
            rows = (bits, powers, numbers, item_count)
            shared = ready = 0
            while at < end:
                if size + item_count * (HEADER + 1) + length > len(records):
                    records = with_room(records, size + item_count * (HEADER + 1) + length)
                at, size, shared, ready, frequent, bound = _join(
                    level, at, end, path, rows, table, kin, records, size, shared, ready, wide(min_counts[item]), spare
                )
                to_come += bound
                if atomic_add(found, 0, frequent) > limit or stop[0]:
                    return records[:0], to_come
        for position in range(item_count):
            numbers[used[position]] = 0
        at = end
    return records[:size], to_come


@helper
def _number_items(level: Int32s, start: int, length: int, numbers: Int32s, used: Int32s) -> tuple[int, int, bool]:
    """Number from 1 the items that follow one first item. Returns where its records end, the count, and if any join."""
    end, item_count, joinable = start, 0, False
    while end < len(level) and (end == start or level[end] > 0):
        joinable |= level[end] == length - 1
        for position in range(end + HEADER + (end == start), end + HEADER + level[end + 1]):
            if numbers[level[position]] == 0:
                used[item_count] = level[position]
                item_count += 1
                numbers[level[position]] = item_count
        end += HEADER + level[end + 1]
    return end, item_count, joinable


@helper
def _join(
    level: Int32s,
    at: int,
    end: int,
    path: Int32s,
    rows: tuple[Int64s, Int64s, Int32s, int],
    table: tuple[Int64s, Int64s],
    kin: Kin,
    records: Int32s,
    size: int,
    shared: int,
    ready: int,
    min_count: int,
    spare: int,
) -> tuple[int, int, int, int, int, float]:
    """Join some sets, each with those after it that differ only in the last item, while `records` has room.

    `shared` and `ready` say how much of `path` the last record written, and the prefix rows, still hold.
    """
    bits, powers, numbers, item_count = rows
    item_keys, buckets = table
    length = len(path) - 1
    frequent, to_come = 0, 0.0
    for _ in range(_SETS_AT_A_TIME):
        if at == end or size + item_count * (HEADER + 1) + length > len(records):
            break
        shared, ready, support = min(shared, level[at]), min(ready, level[at]), level[at + 2]
        read_record(level, at, path)
        at += HEADER + level[at + 1]
        key = perfect = 0
        for depth in range(length):
            key ^= item_keys[index(path[depth])]
        for sibling in range(at, end, HEADER + 1):
            if level[index(sibling)] < length - 1:
                break
            last = level[index(sibling + HEADER)]
            # Prune: the two sets joined are frequent, and so must the candidate's other subsets be.
            for depth in range(length - 1):
                if number_of(key ^ item_keys[index(last)] ^ item_keys[index(path[depth])], buckets) < 0:
                    break
            else:
                for depth in range(max(ready, 1), length):
                    intersect(bits, powers, item_count + depth - 1, numbers[path[depth]] - 1, item_count + depth)
                ready = length
                count = intersect(bits, powers, item_count + length - 1, numbers[index(last)] - 1, item_count + length)
                if count >= min_count:
                    path[length] = last
                    size = write_record(records, size, path, shared, length + 1, count)
                    shared = length
                    frequent += 1
                    perfect += count == support and place_of(kin, wide(last)) != CATEGORY
        to_come += subsets_within(perfect, spare) - 1
    return at, size, shared, ready, frequent, to_come
