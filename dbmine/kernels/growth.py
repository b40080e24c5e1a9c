"""Pattern growth: a depth-first search in which each itemset is extended within its conditional database.

After Han, Pei and Yin's FP-growth (2000), with the array databases, merged baskets and closure test of Uno, Kiyomi
and Arimura's LCM (2004). A conditional database is kept as baskets while it is sparse, and then as bit rows.

A node lists the items that are frequent beside its set: first those already used by earlier branches (kept only
for closed and maximal sets), then its candidates, rarest first. A child takes one candidate, and draws its own
candidates from those after it. A candidate that is in all of the node's baskets joins the set without a branch;
a used item that is in all of them proves that nothing at or below the node is closed.
"""

import numpy as np

from dbmine.kernels.baskets import Database, fill_bits, find_holders, have_same_holders, lay_out_bits, project, tally
from dbmine.kernels.jit import Int32s, Int64s, atomic_add, helper, index, intersect, kernel, wide, with_room
from dbmine.kernels.kin import ALONE, CATEGORY, Kin, are_kin, place_of
from dbmine.kernels.records import HEADER, MAX_OPTIONAL, sets_in_record, sort_range, subsets_within, write_record

ALL, CLOSED, MAXIMAL = 0, 1, 2
SETS, BYTES = 0, 1
"""What searches count together: the sets found, and the memory of their records."""

BitRows = tuple[Int64s, Int64s, int]
"""The words of some rows, with room for more; each column's power; and the number of rows."""

Stack = tuple[Int64s, Int64s, Int32s, Int32s]
"""What each depth keeps; the entries of their lists; the items' names, by place; and the set so far."""
Tallies = tuple[Int32s, Int32s, Int32s]
"""Each item's count; the items that were counted; and each new entry's item in its parent's database."""

# An entry of a node's list is one number, so that it sorts: candidate flag, support, and a place for its name and row.
_CANDIDATE = 1 << 62
_PLACE_BITS = 31
_FIELD = (1 << _PLACE_BITS) - 1
# What each depth keeps: where its list begins, its next entry, where its branches and its list end, and its set's
# length and optional items.
_BEGIN, _CURSOR, _STOP, _END, _LENGTH, _OPTIONAL = range(6)
# What the search keeps while it waits for `grow`. BASE is the place of bit row 0, and NEED the room that it asks for.
_DEPTH, _SIZE, _SHARED, _BASE, _NEED = range(5)
# What it asks for.
_ROOM, _DATABASE, _PARENT, _NOTHING, _GIVE_UP = range(5)
_REPORT_EVERY = 1 << 10


@kernel
def grow(
    root: Database,
    rows: BitRows,
    supports: Int32s,
    min_counts: Int32s,
    kin: Kin,
    first: int,
    last: int,
    kind: int,
    looks_back: bool,
    max_size: int,
    longest: int,
    limit: int,
    most_bytes: int,
    found: Int64s,
    stop: Int64s,
    scratch: Int32s,
) -> Int32s:
    """Records of the frequent sets whose rarest item is in range(first, last). Items are numbered rarest first.

    Adds to `found`, and gives up once that passes `limit` or `most_bytes`. `scratch` is 4 zeros for each item, plus 4.
    No set holds two items that are `kin`, and if any are, `kind` must be ALL. Unless the search `looks_back`, sets are
    closed or maximal only among those with the same rarest item.

    `rows`, if there are any, stand in for `root`: the baskets that hold `first`, for it and each item after it.
    """
    room = len(supports) + 1
    counts, numbers, met, origins = scratch[:room], scratch[room:], scratch[2 * room :], scratch[3 * room :]
    databases = [root]
    levels, state = np.zeros((longest + 3, 6), np.int64), np.zeros(5, np.int64)
    path = np.empty(longest + 1, np.int32)
    bits, powers, row_count = rows
    entries, names = np.empty(256 + row_count, np.int64), np.empty(256 + row_count, np.int32)
    records = np.empty(1024, np.int32)
    for item in range(first, last):
        if looks_back and item > 0 and have_same_holders(root, item - 1, item):
            continue
        state[_DEPTH] = depth = min(row_count, 1)
        levels[depth, _CURSOR], levels[depth, _STOP], levels[depth, _END] = 0, 1, max(row_count, 1)
        for at in range(levels[depth, _END]):
            entries[at], names[at] = wide(supports[item + at]) << _PLACE_BITS | at, item + at
        request = _ROOM
        while request != _NOTHING:
            limits = (wide(min_counts[item]), kind, looks_back, max_size, limit)
            stack, tallies = (levels, entries, names, path), (counts, met, origins)
            request = _search(
                databases[-1], len(databases), kin, bits, powers, stack, tallies, records, state, limits, found, stop
            )
            if request == _GIVE_UP:
                return records[:0]
            if request == _PARENT:
                databases.pop()
            elif request == _DATABASE:
                depth = state[_DEPTH]
                begin, end = levels[depth, _BEGIN], levels[depth, _END]
                own = item if depth == 1 else levels[depth - 1, _CURSOR] - 1 - levels[depth - 1, _BEGIN]
                most_items = _renumber(entries, names, begin, end, origins, numbers, met)
                floor, shortest = (own, 2) if kind == ALL else (-1, 1)
                starts, items, weights = project(databases[-1], own, floor, numbers, end - begin, shortest, most_items)
                for position in range(end - begin):
                    numbers[origins[position]] = 0
                firsts, powers = lay_out_bits(weights)
                if _bits_are_cheaper(end - begin, len(weights), len(items), len(powers)):
                    if (end - begin + 1) * len(powers) > len(bits):
                        bits = np.empty(2 * (end - begin + 1) * len(powers), np.int64)
                    fill_bits(starts, items, weights, firsts, end - begin, len(powers), bits)
                else:
                    holders = np.empty(len(items), np.int32)
                    databases.append(
                        (starts, items, weights, find_holders(starts, items, end - begin, holders), holders)
                    )
            elif request == _ROOM:
                if state[_NEED] > len(entries):
                    entries, names = with_room(entries, state[_NEED]), with_room(names, state[_NEED])
                elif state[_SIZE] + HEADER + len(path) > len(records):
                    size = state[_SIZE] + HEADER + len(path)
                    if atomic_add(found, BYTES, 4 * (2 * size - len(records))) > most_bytes:
                        return records[:0]
                    records = with_room(records, size)
                else:
                    bits = with_room(bits, (state[_NEED] - state[_BASE]) * len(powers))
    return records[: state[_SIZE]]


@helper
def _search(
    database: Database,
    basket_depths: int,
    kin: Kin,
    bits: Int64s,
    powers: Int64s,
    stack: Stack,
    tallies: Tallies,
    records: Int32s,
    state: Int64s,
    limits: tuple[int, int, bool, int, int],
    found: Int64s,
    stop: Int64s,
) -> int:
    """Visit nodes until the first item is done, or something is needed that takes new arrays. Returns what.

    The first `basket_depths` depths keep their databases as baskets, and `database` is the deepest one's.
    """
    levels, entries, names, path = stack
    min_count, kind, _, max_size, limit = limits
    depth, size, shared, base = state[_DEPTH], state[_SIZE], state[_SHARED], state[_BASE]
    unreported, request = 0, _GIVE_UP
    while stop[0] == 0:
        level = index(depth)
        begin, at, top = levels[level, _BEGIN], levels[level, _CURSOR], levels[level, _END]
        as_baskets = depth < basket_depths
        if at == levels[level, _STOP]:
            depth = max(depth - 1, 0)
            if as_baskets:
                request = _PARENT if level else _NOTHING
                break
            continue
        need = top + 1 + (top - begin if depth else len(tallies[0]))
        lacks_bits = not as_baskets and (need - base) * len(powers) > len(bits)
        if need > len(entries) or size + HEADER + len(path) > len(records) or lacks_bits:
            state[_NEED], request = need, _ROOM
            break
        shared, rows = min(shared, levels[level, _LENGTH]), (bits, powers, base)
        support, row = (entries[index(at)] >> _PLACE_BITS) & _FIELD, (entries[index(at)] & _FIELD) - base
        length, optional, end, candidates, inseparable = _open_child(
            database, as_baskets, rows, kin, stack, depth, tallies, limits
        )
        levels[level, _CURSOR], spare = at + 1, max_size - (length - optional)
        if not length or spare < 0:
            continue
        if inseparable and subsets_within(length + inseparable, max_size) - 1 > limit:
            # This set's subsets alone are too many, and the search would need much memory to count them.
            atomic_add(found, SETS, limit + 1)
            return _GIVE_UP

        report, descend, split = kind != MAXIMAL or end == top, candidates > 0 and spare > 0, end - candidates
        if kind == MAXIMAL and descend and not as_baskets:
            # If all the candidates are frequent together, no other set below this node can be maximal.
            support, is_maximal = _take_all(bits, powers, row, top - base, split - base, end - base, min_count)
            if support >= min_count:
                report, descend = is_maximal and candidates <= spare, False
                for position in range(split, end):
                    path[length] = names[position]
                    length += 1
        if report:
            size, shared = write_record(records, size, path, shared, length, support), length
            unreported += sets_in_record(optional, spare)
            if unreported >= _REPORT_EVERY:
                if atomic_add(found, SETS, unreported) > limit:
                    return _GIVE_UP
                unreported = 0
        if descend:
            sort_range(entries, top if as_baskets else split, end)
            depth += 1
            level = index(depth)
            levels[level, _BEGIN], levels[level, _CURSOR], levels[level, _END] = top, split, end
            levels[level, _STOP], levels[level, _LENGTH], levels[level, _OPTIONAL] = end, length, optional
            if as_baskets:
                base = top
                # Children that have nothing to count need no database.
                if kind != ALL or (candidates > 1 and spare > 1):
                    request = _DATABASE
                    break
    state[_DEPTH], state[_SIZE], state[_SHARED], state[_BASE] = depth, size, shared, base
    return _GIVE_UP if unreported and atomic_add(found, SETS, unreported) > limit else request


@helper
def _open_child(
    database: Database,
    as_baskets: bool,
    rows: tuple[Int64s, Int64s, int],
    kin: Kin,
    stack: Stack,
    depth: int,
    tallies: Tallies,
    limits: tuple[int, int, bool, int, int],
) -> tuple[int, int, int, int, int]:
    """Add this depth's next candidate to the set. Count the others in its baskets, and sort them into set and list.

    Returns the set's length, or 0 if it is not closed; its optional items; the list's end; the candidates in that;
    and how many of its entries are in all of the baskets.
    """
    (levels, entries, names, path), (counts, met, origins), (bits, powers, base) = stack, tallies, rows
    min_count, kind, looks_back, max_size, _ = limits
    level = index(depth)
    begin, at, top = levels[level, _BEGIN], levels[level, _CURSOR], levels[level, _END]
    length, optional = levels[level, _LENGTH] + 1, levels[level, _OPTIONAL]
    support, place = (entries[index(at)] >> _PLACE_BITS) & _FIELD, entries[index(at)] & _FIELD
    path[index(length - 1)] = names[index(place)]
    own, others = at - begin if depth else wide(names[0]), top - begin
    if kind == ALL and length - optional == max_size:
        others = 0
    elif as_baskets:
        others = tally(database, own, -1 if looks_back or (depth and kind != ALL) else own, counts, met)
    end, candidates, inseparable = top, 0, 0
    for position in range(0 if as_baskets or kind != ALL else own + 1, others):
        other = wide(met[index(position)]) if as_baskets else position
        if other == own:
            continue
        other_place = entries[index(begin + other)] & _FIELD if depth else 0
        if as_baskets:
            count = wide(counts[index(other)])
        else:
            count = intersect(bits, powers, place - base, other_place - base, end - base)
        if count < min_count:
            continue
        name = wide(names[index(other_place)]) if depth else other
        is_alone = place_of(kin, name) == ALONE
        if not is_alone and are_kin(kin, name, wide(names[index(place)])):
            continue
        if count == support and other < own:
            length = 0
            break
        if count == support and is_alone and (kind != ALL or optional < MAX_OPTIONAL):
            path[index(length)] = ~name if kind == ALL else name
            length += 1
            optional += kind == ALL
            continue
        entries[index(end)], names[index(end)] = (count << _PLACE_BITS) | end | (other > own) * _CANDIDATE, name
        if as_baskets:
            origins[index(end - top)] = other
        end += 1
        candidates += other > own
        inseparable += count == support and place_of(kin, name) != CATEGORY
    for position in range(others if as_baskets else 0):
        counts[index(met[index(position)])] = 0
    return length, optional, end, candidates, inseparable


@helper
def _take_all(
    bits: Int64s, powers: Int64s, row: int, first: int, split: int, end: int, min_count: int
) -> tuple[int, bool]:
    """The support of a row with all those from `split` to `end`, and whether none from `first` can join them."""
    support = 0
    for other in range(split, end):
        support, row = intersect(bits, powers, row, other, end), end
        if support < min_count:
            return support, False
    for other in range(first, split):
        if intersect(bits, powers, other, row, other) >= min_count:
            return support, False
    return support, True


@helper
def _renumber(
    entries: Int64s, names: Int32s, begin: int, end: int, origins: Int32s, numbers: Int32s, spare: Int32s
) -> int:
    """Number a sorted list's items from 1, and move each name to its entry. Returns their summed support."""
    total = 0
    for at in range(begin, end):
        place = entries[at] & _FIELD
        numbers[origins[place - begin]] = at - begin + 1
        spare[at - begin] = names[place]
        entries[at] += at - place
        total += (entries[at] >> _PLACE_BITS) & _FIELD
    for at in range(begin, end):
        names[at] = spare[at - begin]
    return total


@helper
def _bits_are_cheaper(item_count: int, basket_count: int, size: int, width: int) -> bool:
    """Compare rough nanoseconds for counting all pairs: by intersecting rows, and by scanning baskets."""
    by_bits = item_count * item_count * (1.5 + 0.1 * width)
    by_baskets = 2.0 * size * size / max(basket_count, 1) + 10.0 * size + 400.0 * item_count
    return by_bits <= by_baskets
