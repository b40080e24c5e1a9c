"""High-utility itemsets: Zida and others' EFIM (2015), with bounds that also use a limit on size.

A set grows by higher items. A node lists the baskets that hold its last item, in its parent's database.
"""

from dbmine.kernels.jit import Int32s, Int64s, helper, index, kernel, mix, prefetch, wide
from dbmine.kernels.stacks import RECORDS, TOP, TRAILER, Search, Trail, give_up, next_node, push, report
from dbmine.kernels.utilities import HEAD, LENGTH, MOST_UNITS, PREFIX, WEIGHT, certain_sets

TALLIES = 4
_COUNT, _UTILITY, _LOCAL, _SUBTREE = range(TALLIES)
"""For the set with one more item: its baskets and utility, and bounds on the utility of all its supersets under this
node, and of those under its own node."""
_KEY, _CURSOR = _LOCAL, _UTILITY
"""What those become while a database is built."""
SLOTS = 1 << 15
_DATABASE = -1
"""In place of a node's item: the list is a database, whose nodes are done."""
_AHEAD = 8


@kernel
def grow(
    root: Int64s,
    thresholds: Int64s,
    min_count: int,
    longest: int,
    scratch: tuple[Int64s, Int32s, Int64s],
    search: Search,
    trail: Trail,
) -> None:
    """Search until the next pause. `scratch` is a row of TALLIES zeros for each item, room for one more, and SLOTS."""
    _grow(root, thresholds, min_count, longest, scratch, search, trail)


@helper
def _grow(
    root: Int64s,
    thresholds: Int64s,
    min_count: int,
    longest: int,
    scratch: tuple[Int64s, Int32s, Int64s],
    search: Search,
    trail: Trail,
) -> None:
    (tallies, met, slots), stack = scratch, trail.stack
    # An item takes two numbers in a basket, one in a list, and at most a trailer.
    room_each, most_room = HEAD + TRAILER + (3 + TRAILER) * longest, 3 * len(root) + 2 * TRAILER
    while True:
        start, end, item, depth = next_node(search, trail, room_each, most_room)
        if depth == 0:
            return
        trail.state[TOP] = start
        if item == _DATABASE:
            continue
        trail.path[index(depth - 1)] = item
        source, holders = root if depth == 1 else stack, stack[start:end]
        threshold, spare = thresholds[trail.path[0]], search.max_size - depth
        others, own_count, own_utility = _tally(source, holders, item, spare, tallies, met)
        if depth == 1 and own_utility >= threshold:
            _report(trail, depth, item, own_count, own_utility)

        useful = extensible = 0
        for position in range(others):
            other = wide(met[index(position)])
            row = tallies[index(other)]
            if row[_COUNT] >= min_count and row[_UTILITY] >= threshold:
                _report(trail, depth + 1, other, row[_COUNT], row[_UTILITY])
            is_useful = (row[_COUNT] >= min_count) & (row[_LOCAL] >= threshold)
            extensible += is_useful & (row[_SUBTREE] >= threshold)
            row[_KEY] = (mix(other) | 1) * is_useful
            row[_COUNT] = row[_UTILITY] = row[_SUBTREE] = 0
            met[index(useful)] = other
            useful += is_useful
        is_hopeless = False
        if extensible and useful > 1 and spare > 1:
            size = _project(source, holders, item, tallies, slots, stack, end)
            is_hopeless = _bound(stack, end, size, spare, threshold, min_count, tallies) > search.limit
            top = push(stack, size, size - start, _DATABASE, depth + 1)
            trail.state[TOP] = _deliver(stack, end, size, top, depth + 1, threshold, tallies, met[:useful])
        for position in range(useful):
            for field in range(TALLIES):
                tallies[index(met[index(position)]), field] = 0
        if is_hopeless:
            give_up(search, trail)
            return


@helper
def _report(trail: Trail, length: int, item: int, count: int, utility: int) -> None:
    trail.values[index(trail.state[RECORDS])] = utility
    report(trail, length, item, count)


@helper
def _best_of(count: int, total: int, largest: int, overflow: int) -> int:
    """A bound on the utility of `count` items, out of some with this total and largest. See _overflow."""
    return min(total, min(largest, overflow) * count)


@helper
def _overflow(spare: int) -> int:
    """A cap that keeps products with `spare` or less from overflowing, and yet is never what makes a bound."""
    return 3 * MOST_UNITS // max(spare, 1)


@helper
def _tally(
    source: Int64s, holders: Int64s, item: int, spare: int, tallies: Int64s, met: Int32s
) -> tuple[int, int, int]:
    """Tally the items above `item`, and list them in `met`. Returns how many, and the node's own count and utility."""
    others = count = utility = 0
    overflow = _overflow(spare)
    for at in range(len(holders)):
        if at + _AHEAD < len(holders):
            prefetch(source, holders[index(at + _AHEAD)])
            prefetch(source, holders[index(at + _AHEAD)] + 8)
        basket = holders[index(at)]
        own, total, largest = basket + HEAD, 0, 0
        while source[index(own)] != item:
            total, largest = total + source[index(own + 1)], max(largest, source[index(own + 1)])
            own += 2
        prefix, weight = source[index(basket + PREFIX)] + source[index(own + 1)], source[index(basket + WEIGHT)]
        count, utility = count + weight, utility + prefix
        rest, after = _best_of(spare - 1, total, largest, overflow), 0
        for cell in range(basket + HEAD, own if spare else 0, 2):
            other, value = index(source[index(cell)]), source[index(cell + 1)]
            met[index(others)] = other
            others += tallies[other, _COUNT] == 0
            tallies[other, _COUNT] += weight
            tallies[other, _UTILITY] += prefix + value
            tallies[other, _LOCAL] += prefix + min(total, value + rest)
            tallies[other, _SUBTREE] += (prefix + value + min(after, rest)) * (cell > basket + HEAD)
            after += value
    return others, count, utility


@helper
def _project(
    source: Int64s, holders: Int64s, item: int, tallies: Int64s, slots: Int64s, stack: Int64s, size: int
) -> int:
    """Write the node's database to the stack from `size` on, with the items that have a key. Returns its end.

    Baskets with the same items merge. Each slot recalls the last that hashed to it; a missed twin costs only time.
    """
    mask = 1
    while mask < min(2 * len(holders), SLOTS - 1):
        mask = 2 * mask + 1
    for slot in range(mask + 1):
        slots[slot] = 0
    for at in range(len(holders)):
        basket = holders[index(at)]
        cell, end, signature = basket + HEAD, size + HEAD, 0
        while source[index(cell)] != item:
            key = tallies[index(source[index(cell)]), _KEY]
            stack[index(end)], stack[index(end + 1)] = source[index(cell)], source[index(cell + 1)]
            end, signature, cell = end + 2 * (key & 1), signature + key, cell + 2
        length = (end - size - HEAD) >> 1
        # Sets with one more item are already reported.
        if length < 2:
            continue
        prefix, weight = source[index(basket + PREFIX)] + source[index(cell + 1)], source[index(basket + WEIGHT)]
        twin = slots[index(signature >> 8 & mask)]
        offset = HEAD if twin and stack[index(twin + LENGTH)] == length else -1
        while 0 < offset < end - size and stack[index(twin + offset)] == stack[index(size + offset)]:
            offset += 2
        if offset == end - size:
            stack[index(twin + PREFIX)] += prefix
            stack[index(twin + WEIGHT)] += weight
            for offset in range(HEAD + 1, end - size, 2):
                stack[index(twin + offset)] += stack[index(size + offset)]
        else:
            stack[index(size + PREFIX)], stack[index(size + WEIGHT)] = prefix, weight
            stack[index(size + LENGTH)], slots[index(signature >> 8 & mask)] = length, size
            size = end
    return size


@helper
def _bound(stack: Int64s, basket: int, size: int, spare: int, threshold: int, min_count: int, tallies: Int64s) -> float:
    """Tally each item's baskets that have a higher item, and its subtree bound, which is now tighter.

    Returns a number of results that are certain.
    """
    certain, overflow = 0.0, _overflow(spare)
    while basket < size:
        prefix, length = stack[index(basket + PREFIX)], stack[index(basket + LENGTH)]
        after = largest = stack[index(basket + HEAD + 1)]
        for cell in range(basket + HEAD + 2, basket + HEAD + 2 * length, 2):
            other, value = index(stack[index(cell)]), stack[index(cell + 1)]
            tallies[other, _COUNT] += 1
            tallies[other, _SUBTREE] += prefix + value + _best_of(spare - 1, after, largest, overflow)
            after, largest = after + value, max(largest, value)
        if prefix + after >= threshold and stack[index(basket + WEIGHT)] >= min_count:
            certain = max(certain, certain_sets(stack, basket, spare, threshold))
        basket += HEAD + 2 * length
    return certain


@helper
def _deliver(
    stack: Int64s, basket: int, size: int, top: int, depth: int, threshold: int, tallies: Int64s, items: Int32s
) -> int:
    """Push a node for each item whose subtree may hold a result. Returns the stack's top."""
    # Lower items come later in `items` as a rule, and so are searched first. An explosion then shows soon.
    for position in range(len(items)):
        row = tallies[index(items[index(position)])]
        row[_KEY] = row[_COUNT] > 0 and row[_SUBTREE] >= threshold
        if row[_KEY]:
            row[_CURSOR] = top
            top = push(stack, top + row[_COUNT], row[_COUNT], wide(items[index(position)]), depth)
    while basket < size:
        end = basket + HEAD + 2 * stack[index(basket + LENGTH)]
        for cell in range(basket + HEAD + 2, end, 2):
            other = index(stack[index(cell)])
            stack[index(tallies[other, _CURSOR])] = basket
            tallies[other, _CURSOR] += tallies[other, _KEY]
        basket = end
    return top
