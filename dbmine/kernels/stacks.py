"""A depth-first search that keeps its stack in one array, and pauses when it needs more room.

Each thread claims first items from a shared counter. A node that waits is a list of numbers, and then a TRAILER:
the list's length, the node's last item, and its depth. Patterns are written as records.
"""

from typing import Any, NamedTuple

from numpy.typing import NDArray

from dbmine.kernels.jit import Int32s, Int64s, atomic_add, helper, index, wide
from dbmine.kernels.records import write_record

TRAILER = 3
BOTTOM = 1
"""The stack begins here. Writes that are not wanted go to the place before, which spares a branch."""
STATE = 6
TOP, NEED, SIZE, RECORDS, SHARED, UNREPORTED = range(STATE)
"""The stack's end and the room that it needs; the numbers and records written; how much of the path the last record
has; and the patterns that other threads have not been told of."""
CLAIMED, FOUND = 0, 8
"""What threads share, on a cache line each."""
FULL = 1 << 17
"""The search pauses once it has written this many numbers. One node may write many more."""
_REPORT_EVERY = 1 << 10


class Search(NamedTuple):
    first_items: Int64s
    holder_starts: Int64s
    holders: NDArray[Any]
    """Each first item's list is holders[holder_starts[item]:holder_starts[item + 1]]."""
    max_size: int
    limit: int
    shared: Int64s
    stop: Int64s


class Trail(NamedTuple):
    """One thread's part in a search."""

    state: Int64s
    stack: NDArray[Any]
    path: Int32s
    records: Int32s
    values: Int64s
    """A number for each record, if the miner has one."""


@helper
def push(stack: NDArray[Any], end: int, length: int, item: int, depth: int) -> int:
    """Close a list that ends at `end`, and return the stack's new top."""
    stack[index(end)], stack[index(end + 1)], stack[index(end + 2)] = length, item, depth
    return end + TRAILER


@helper
def next_node(search: Search, trail: Trail, room_each: int, most_room: int) -> tuple[int, int, int, int]:
    """The top node's list, as its start and end, its item and its depth; or a depth of 0 if it is time to pause.

    Above the node there is then `room_each` for each of its list, or `most_room` if that is less.
    A pause with NEED at 0 is the end.
    """
    state, stack = trail.state, trail.stack
    if state[UNREPORTED] >= _REPORT_EVERY or state[TOP] == BOTTOM:
        is_past = atomic_add(search.shared, FOUND, state[UNREPORTED]) > search.limit
        state[UNREPORTED] = 0
        if is_past or search.stop[0]:
            state[NEED] = 0
            return 0, 0, 0, 0
    if state[TOP] == BOTTOM:
        claim = atomic_add(search.shared, CLAIMED, 1) - 1
        if claim >= len(search.first_items):
            state[NEED] = 0
            return 0, 0, 0, 0
        item = search.first_items[claim]
        start, length = search.holder_starts[item], search.holder_starts[item + 1] - search.holder_starts[item]
        for position in range(length):
            stack[index(BOTTOM + position)] = search.holders[index(start + position)]
        state[TOP] = push(stack, BOTTOM + length, length, item, 1)
    end = state[TOP] - TRAILER
    length, item, depth = wide(stack[index(end)]), wide(stack[index(end + 1)]), wide(stack[index(end + 2)])
    state[NEED] = state[TOP] + min(length * room_each, most_room)
    if state[NEED] > len(stack) or state[SIZE] >= FULL or search.stop[0]:
        return 0, 0, 0, 0
    state[SHARED] = min(state[SHARED], depth - 1)
    return end - length, end, item, depth


@helper
def report(trail: Trail, length: int, item: int, count: int) -> None:
    """Write the pattern that has the path's first items, and then this one."""
    state = trail.state
    trail.path[index(length - 1)] = item
    state[SIZE] = write_record(trail.records, state[SIZE], trail.path, min(state[SHARED], length - 1), length, count)
    state[SHARED] = length
    state[RECORDS] += 1
    state[UNREPORTED] += 1


@helper
def give_up(search: Search, trail: Trail) -> None:
    """End the search, on proof that it would pass the limit."""
    atomic_add(search.shared, FOUND, search.limit + 1)
    trail.state[NEED] = 0
