"""Basket databases: built from rows, narrowed to some baskets and items, and turned into bit rows.

Basket b holds `items[starts[b]:starts[b + 1]]`, without repeats, and stands for `weights[b]` identical baskets.
In a Database they descend, and item i is in the baskets `holders[holder_starts[i]:holder_starts[i + 1]]`.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dbmine.kernels.jit import LANES, Int32s, Int64s, array_helper, helper, index, kernel, mix, prefetch

Database = tuple[Int64s, Int32s, Int32s, Int64s, Int32s]
"""starts, items, weights, holder_starts, holders."""

_AHEAD = 6
_WEIGHT_BITS = 31
_MOST_SLOTS = 1 << 15


@kernel
def count_rows(baskets: Int32s, sizes: Int64s) -> None:
    for basket in baskets:
        sizes[index(basket)] += 1


@kernel
def place_rows(baskets: Int32s, items: NDArray[Any], cursors: Int64s, placed: NDArray[Any]) -> None:
    for row in range(len(baskets)):
        basket = index(baskets[row])
        placed[index(cursors[basket])] = items[row]
        cursors[basket] += 1


@kernel
def number_apart(group_starts: Int64s, items: Int32s, numbers: Int32s, groups: Int32s, codes: Int32s) -> int:
    """Renumber items in place, anew in each group, and list each one's group and old number. Returns how many.

    `numbers` has -1 for each old number, and the lists have a spare element.
    """
    size = 0
    for group in range(len(group_starts) - 1):
        first = size
        for row in range(group_starts[group], group_starts[group + 1]):
            code = items[index(row)]
            if code >= 0:
                is_new = numbers[index(code)] < first
                items[index(row)] = numbers[index(code)] = size if is_new else numbers[index(code)]
                groups[index(size)], codes[index(size)] = group, code
                size += is_new
    return size


@kernel
def count_holders(starts: Int64s, items: Int32s, amounts: Int64s, tallies: Int64s) -> None:
    """Fill a row of `tallies` for each item: its baskets, the sum of their `amounts` if there are any, and scratch."""
    for basket in range(len(starts) - 1):
        amount = amounts[basket] if len(amounts) else 0
        for position in range(starts[basket], starts[basket + 1]):
            if items[index(position)] >= 0:
                item = index(items[index(position)])
                is_new = tallies[item, 2] != basket + 1
                tallies[item, 0] += is_new
                tallies[item, 1] += is_new * amount
                tallies[item, 2] = basket + 1


@kernel
def find_frequent(
    starts: Int64s, items: Int32s, group_starts: Int64s, min_counts: Int64s, scratch: Int32s, frequent: Int32s
) -> int:
    """List each group's frequent items in `frequent`, as rows of group, item and support, and return how many.

    In place, NULLs and repeats are dropped, and each item becomes its row plus one, or 0 if it is not frequent.
    Group g has the baskets from group_starts[g] on. `scratch` is three rows of zeros, one longer than the items.
    """
    last_holder, counts, met = scratch[0], scratch[1], scratch[2]
    size = start = found = 0
    for group in range(len(min_counts)):
        first, distinct = size, 0
        for basket in range(group_starts[group] + 1, group_starts[group + 1] + 1):
            end = starts[basket]
            for position in range(start, end):
                item = items[index(position)]
                if item >= 0 and last_holder[index(item)] != basket:
                    last_holder[index(item)] = basket
                    items[index(size)] = met[index(distinct)] = item
                    size += 1
                    distinct += counts[index(item)] == 0
                    counts[index(item)] += 1
            starts[basket], start = size, end
        for position in range(distinct):
            item = met[position]
            is_frequent = counts[item] >= min_counts[group]
            if is_frequent:
                frequent[found, 0], frequent[found, 1], frequent[found, 2] = group, item, counts[item]
                found += 1
            counts[item] = found if is_frequent else 0
        for position in range(first, size):
            items[index(position)] = counts[index(items[index(position)])]
        for position in range(distinct):
            counts[met[position]] = 0
    return found


@helper
def have_same_holders(database: Database, first: int, second: int) -> bool:
    holder_starts, holders = database[3], database[4]
    size = holder_starts[first + 1] - holder_starts[first]
    same = size == holder_starts[second + 1] - holder_starts[second]
    while same and size > 0:
        size -= 1
        same = holders[holder_starts[first] + size] == holders[holder_starts[second] + size]
    return bool(same)


@helper
def tally(database: Database, item: int, floor: int, counts: Int32s, met: Int32s) -> int:
    """Count the items above `floor` in the baskets that hold `item`. Lists them in `met`, and returns how many."""
    starts, items, weights, holder_starts, holders = database
    size = 0
    end = holder_starts[item + 1]
    for at in range(holder_starts[item], end):
        if at + 2 * _AHEAD < end:
            prefetch(starts, holders[index(at + 2 * _AHEAD)])
            prefetch(weights, holders[index(at + _AHEAD)])
            prefetch(items, starts[index(holders[index(at + _AHEAD)])])
        basket = holders[index(at)]
        weight = weights[index(basket)]
        for position in range(starts[index(basket)], starts[index(basket + 1)]):
            other = items[index(position)]
            if other <= floor:
                break
            count = counts[index(other)]
            met[index(size)] = other
            size += count == 0
            counts[index(other)] = count + weight
    return size


@kernel
def narrow(
    starts: Int64s,
    items: Int32s,
    weights: Int32s,
    chosen: Int32s,
    floor: int,
    numbers: Int32s,
    item_count: int,
    shortest: int,
    new_items: Int32s,
) -> tuple[Int64s, Int32s]:
    """The chosen baskets, with item i renumbered to numbers[i] - 1 or dropped if that is -1.

    A basket is read up to its first item at or below `floor`. Baskets left with under `shortest` items go, and
    identical ones merge. `new_items` has a spare element, or is `items` itself. Returns the new starts and weights.
    """
    new_starts = np.empty(len(chosen) + 1, np.int64)
    new_weights = np.empty(len(chosen), np.int32)
    # Each slot recalls the last basket that hashed to it. A twin that is missed costs only time.
    slot_count = 2
    while slot_count < min(2 * len(chosen), _MOST_SLOTS):
        slot_count *= 2
    slots = np.zeros((slot_count, 2), np.int64)
    # With at most 64 items, a basket's signature is its bit mask, and equal signatures need no second look.
    keys = np.zeros(item_count + 1, np.int64)
    for number in range(item_count):
        keys[number + 1] = 1 << number if item_count <= 64 else mix(number + 1)
    seen_in = np.zeros(item_count, np.int32)
    new_starts[0] = count = size = 0
    for at in range(len(chosen)):
        if at + 2 * _AHEAD < len(chosen):
            prefetch(starts, chosen[index(at + 2 * _AHEAD)])
            prefetch(items, starts[index(chosen[index(at + _AHEAD)])])
        basket = chosen[at]
        end, signature = size, 0
        for position in range(starts[index(basket)], starts[index(basket + 1)]):
            if items[index(position)] <= floor:
                break
            number = numbers[index(items[index(position)])]
            new_items[index(end)] = number - 1
            end += number > 0
            signature ^= keys[index(number)]
        if end - size < shortest:
            continue
        slot = index(mix(signature) & (slot_count - 1))
        twin = slots[slot, 1] - 1
        identical = slots[slot, 0] == signature and twin >= 0 and new_starts[twin + 1] - new_starts[twin] == end - size
        if identical and item_count > 64:
            for position in range(size, end):
                seen_in[index(new_items[index(position)])] = at
            for position in range(new_starts[twin], new_starts[twin + 1]):
                identical &= seen_in[index(new_items[index(position)])] == at
        if identical:
            new_weights[index(twin)] += weights[index(basket)]
        else:
            new_weights[index(count)] = weights[index(basket)]
            count += 1
            slots[slot, 0], slots[slot, 1] = signature, count
            new_starts[index(count)] = size = end
    return new_starts[: count + 1], new_weights[:count]


@array_helper
def project(
    database: Database, item: int, floor: int, numbers: Int32s, item_count: int, shortest: int, most_items: int
) -> tuple[Int64s, Int32s, Int32s]:
    """An item's conditional database, as starts, items and weights. `most_items` bounds the items' total."""
    starts, items, weights, holder_starts, holders = database
    chosen = holders[holder_starts[item] : holder_starts[item + 1]]
    new_items = np.empty(min(most_items, len(items), len(chosen) * item_count) + 1, np.int32)
    new_starts, new_weights = narrow(starts, items, weights, chosen, floor, numbers, item_count, shortest, new_items)
    return new_starts, new_items[: new_starts[-1]], new_weights


@kernel
def find_holders(starts: Int64s, items: Int32s, item_count: int, holders: Int32s) -> Int64s:
    """Fill `holders`, which is as long as `items`, and return its starts. Reading them back sorts each basket."""
    cursors = np.zeros(item_count + 2, np.int64)
    for item in items:
        cursors[index(item + 2)] += 1
    for item in range(item_count):
        cursors[item + 2] += cursors[item + 1]
    for basket in range(len(starts) - 1):
        for position in range(starts[basket], starts[basket + 1]):
            cursor = index(items[index(position)] + 1)
            holders[index(cursors[cursor])] = basket
            cursors[cursor] += 1
    ends = np.empty(len(starts) - 1, np.int64)
    for basket in range(len(ends)):
        ends[basket] = starts[basket + 1]
    for item in range(item_count):
        for at in range(cursors[item], cursors[item + 1]):
            if at + 2 * _AHEAD < len(holders):
                prefetch(ends, holders[index(at + 2 * _AHEAD)])
                prefetch(items, ends[index(holders[index(at + _AHEAD)])] - 1)
            basket = holders[index(at)]
            ends[index(basket)] -= 1
            items[index(ends[index(basket)])] = item
    return cursors[:-1]


@array_helper
def lay_out_bits(weights: Int32s) -> tuple[Int64s, Int64s]:
    """Plan a bit row: a basket gets one bit for each power of two in its weight, and each power gets whole words.

    Returns each power's first bit, and each word's power. Counts then stay sums of shifted popcounts.
    """
    firsts = np.zeros(_WEIGHT_BITS + 1, np.int64)
    for weight in weights:
        power = 0
        while weight >> power:
            firsts[index(power + 1)] += (weight >> power) & 1
            power += 1
    for power in range(_WEIGHT_BITS):
        firsts[power + 1] = firsts[power] + (firsts[power + 1] + 63) // 64 * 64
    powers = np.zeros((firsts[-1] // 64 + LANES - 1) // LANES * LANES, np.int64)
    for power in range(_WEIGHT_BITS):
        for word in range(firsts[power] // 64, firsts[power + 1] // 64):
            powers[word] = power
    return firsts, powers


@helper
def fill_bits(
    starts: Int64s, items: Int32s, weights: Int32s, firsts: Int64s, item_count: int, width: int, bits: Int64s
) -> None:
    """Write row i of `bits`, `width` words long, for the baskets that hold item i. Uses up `firsts`."""
    for word in range(item_count * width):
        bits[word] = 0
    for basket in range(len(weights)):
        power = 0
        while weights[basket] >> power:
            if (weights[basket] >> power) & 1:
                word, bit = firsts[power] >> 6, 1 << (firsts[power] & 63)
                firsts[power] += 1
                for position in range(starts[basket], starts[basket + 1]):
                    bits[index(items[index(position)] * width + word)] |= bit
            power += 1
