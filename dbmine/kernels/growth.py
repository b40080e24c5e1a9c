"""Pattern growth: a depth-first search in which each itemset is extended within its conditional database.

After Han, Pei and Yin's FP-growth (2000), with the array databases, merged baskets and closure test of Uno, Kiyomi
and Arimura's LCM (2004). A conditional database is kept as baskets while it is sparse, and then as bit rows.

A node lists the items that are frequent beside its set: first those already used by earlier branches (kept only
for closed and maximal sets), then its candidates, rarest first. A child takes one candidate, and draws its own
candidates from those after it. A candidate that is in all of the node's baskets joins the set without a branch;
a used item that is in all of them proves that nothing at or below the node is closed.
"""

import numpy as np

from dbmine.kernels.baskets import (
    Database,
    count_both,
    fill_bits,
    find_holders,
    keep_both,
    lay_out_bits,
    project,
    tally,
)
from dbmine.kernels.jit import Int32s, Int64s, atomic_add, helper, index, kernel, with_room
from dbmine.kernels.records import HEADER, MAX_OPTIONAL, sort_range, subsets_within, write_record

ALL, CLOSED, MAXIMAL = 0, 1, 2

# An entry of a node's list is one number, so that it sorts: candidate flag, support, and a place for its name and row.
_CANDIDATE = 1 << 62
_PLACE_BITS = 31
_FIELD = (1 << _PLACE_BITS) - 1
# The state of each depth.
_BEGIN, _CURSOR, _END, _LENGTH, _OPTIONAL = range(5)
_REPORT_EVERY = 1 << 10


@helper
def _bits_are_cheaper(item_count: int, basket_count: int, size: int, width: int) -> bool:
    """Compare rough nanoseconds for counting all pairs: by intersecting rows, and by scanning baskets."""
    by_bits = item_count * item_count * (1.5 + 0.1 * width)
    by_baskets = 2.0 * size * size / max(basket_count, 1) + 10.0 * size + 400.0 * item_count
    return by_bits <= by_baskets


@helper
def _count_all(bits: Int64s, powers: Int64s, entries: Int64s, start: int, end: int, base: int, spare: int) -> int:
    """The weight of the baskets that hold every one of some entries. They are left in the row `spare`."""
    row = (entries[start] & _FIELD) - base
    for at in range(start, end):
        keep_both(bits, len(powers), row, (entries[at] & _FIELD) - base, spare)
        row = spare
    return count_both(bits, powers, spare, spare)


@kernel
def grow(
    root: Database,
    supports: Int32s,
    min_counts: Int32s,
    first: int,
    last: int,
    kind: int,
    max_size: int,
    longest: int,
    limit: int,
    found: Int64s,
    stop: Int64s,
    scratch: Int32s,
) -> Int32s:
    """Records of the frequent sets whose rarest item is in range(first, last). Items are numbered rarest first.

    Adds their number to found[0], and gives up once that passes `limit`. `scratch` is 4 zeros for each item, plus 4.
    """
    room = len(supports) + 1
    counts, numbers, met, origins = scratch[:room], scratch[room : 2 * room], scratch[2 * room :], scratch[3 * room :]
    databases = [root]
    levels = np.zeros((longest + 2, 5), np.int64)
    path = np.empty(longest + 1, np.int32)
    entries, names = np.empty(256, np.int64), np.empty(256, np.int32)
    bits, powers = np.empty(0, np.int64), np.empty(0, np.int64)
    records = np.empty(1024, np.int32)
    size = unreported = shared = base = min_count = depth = 0
    item = first - 1
    while stop[0] == 0:
        at = levels[depth, _CURSOR]
        if at == levels[depth, _END]:
            if depth > 0:
                if depth < len(databases):
                    databases.pop()
                depth -= 1
                continue
            item += 1
            if item == last:
                break
            entries[0], names[0], min_count = np.int64(supports[item]) << _PLACE_BITS, item, min_counts[item]
            at, levels[0, _END] = 0, 1
        levels[depth, _CURSOR] = at + 1
        begin, top, length, optional = (
            levels[depth, _BEGIN],
            levels[depth, _END],
            levels[depth, _LENGTH],
            levels[depth, _OPTIONAL],
        )
        support, place = (entries[index(at)] >> _PLACE_BITS) & _FIELD, entries[index(at)] & _FIELD
        shared = min(shared, length)
        path[index(length)] = names[index(place)]
        length += 1

        # Count the other items within this node's baskets.
        as_baskets = depth < len(databases)
        own = item if depth == 0 else at - begin
        skipped = 0 if as_baskets or kind != ALL else own + 1
        if kind == ALL and length - optional == max_size:
            others = 0
        elif as_baskets:
            others = tally(databases[depth], own, counts, met)
        else:
            others = top - begin
        if top + others > len(entries):
            entries, names = with_room(entries, top + others), with_room(names, top + others)
        if not as_baskets and (top + others + 1 - base) * len(powers) > len(bits):
            bits = with_room(bits, (top + others + 1 - base) * len(powers))
        end, candidates, occurrences, closed = top, 0, 0, True
        for position in range(skipped, others):
            other = met[index(position)] if as_baskets else position
            if other == own or (other < own and kind == ALL):
                continue
            other_place = entries[index(begin + other)] & _FIELD if depth > 0 else 0
            if as_baskets:
                count = np.int64(counts[index(other)])
            else:
                count = count_both(bits, powers, place - base, other_place - base)
            if count < min_count:
                continue
            name = names[index(other_place)] if depth > 0 else other
            if count == support and other < own:
                closed = False
                break
            if count == support and (kind != ALL or optional < MAX_OPTIONAL):
                path[index(length)] = ~name if kind == ALL else name
                length += 1
                optional += kind == ALL
                continue
            entries[index(end)], names[index(end)] = (count << _PLACE_BITS) | end | (other > own) * _CANDIDATE, name
            if as_baskets:
                origins[index(end - top)] = other
            else:
                keep_both(bits, len(powers), place - base, other_place - base, end - base)
            end += 1
            candidates += other > own
            occurrences += count
        if as_baskets:
            for position in range(others):
                counts[index(met[index(position)])] = 0
        spare = max_size - (length - optional)
        if not closed or spare < 0:
            continue

        # Build the conditional database for the children, unless they have nothing to count.
        descend = candidates > 0 and spare > 0
        if descend:
            sort_range(entries, top, end)
        if descend and as_baskets:
            base, powers = top, powers[:0]
            if kind != ALL or (candidates > 1 and spare > 1):
                _renumber(entries, names, top, end, origins, numbers, met)
                starts, items, weights = project(databases[depth], own, numbers, end - top, 1 + (kind == ALL), occurrences)
                for position in range(end - top):
                    numbers[index(origins[position])] = 0
                firsts, powers = lay_out_bits(weights)
                if _bits_are_cheaper(end - top, len(weights), len(items), len(powers)):
                    if (end - top + 1) * len(powers) > len(bits):
                        bits = with_room(bits, (end - top + 1) * len(powers))
                    fill_bits(starts, items, weights, firsts, end - top, len(powers), bits)
                else:
                    holders = np.empty(len(items), np.int32)
                    databases.append((starts, items, weights, find_holders(starts, items, end - top, holders), holders))

        report = kind != MAXIMAL or end == top
        if kind == MAXIMAL and descend and depth + 1 >= len(databases):
            # If all the candidates are frequent together, no other set below this node can be maximal.
            support = _count_all(bits, powers, entries, end - candidates, end, base, end - base)
            if support >= min_count:
                descend, report = False, candidates <= spare
                for position in range(top, end):
                    place = entries[position] & _FIELD
                    if position >= end - candidates:
                        path[length] = names[place]
                        length += 1
                    elif report and count_both(bits, powers, place - base, end - base) >= min_count:
                        report = False
        if report:
            if size + HEADER + length > len(records):
                records = with_room(records, size + HEADER + length)
            size = write_record(records, size, path, shared, length, support)
            shared = length
            unreported += 1 << optional if optional <= spare else int(subsets_within(optional, spare))
            if unreported >= _REPORT_EVERY:
                if atomic_add(found, 0, unreported) > limit:
                    return records[:0]
                unreported = 0
        if descend:
            depth += 1
            levels[depth, _BEGIN], levels[depth, _CURSOR], levels[depth, _END] = top, end - candidates, end
            levels[depth, _LENGTH], levels[depth, _OPTIONAL] = length, optional
    atomic_add(found, 0, unreported)
    return records[:size]


@helper
def _renumber(entries: Int64s, names: Int32s, top: int, end: int, origins: Int32s, numbers: Int32s, spare: Int32s) -> None:
    """Number a sorted list's items from 1 in `numbers`, and give each entry the place where it now stands."""
    for at in range(top, end):
        place = entries[at] & _FIELD
        numbers[origins[place - top]] = at - top + 1
        spare[at - top] = names[place]
        entries[at] += at - place
    for at in range(top, end):
        names[at] = spare[at - top]
