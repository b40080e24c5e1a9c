"""Runs a search of `kernels.stacks` on every thread, and gives it room as it asks."""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dbmine.engine.threads import Threads
from dbmine.kernels.jit import Int32s, Int64s
from dbmine.kernels.records import HEADER
from dbmine.kernels.stacks import BOTTOM, FOUND, FULL, NEED, RECORDS, SHARED, SIZE, STATE, TOP, TRAILER, Search, Trail

Step = Callable[[Search, Trail], None]
"""Searches until the next pause."""


class Part(NamedTuple):
    """Records that need no earlier ones, and a number for each if the miner gives one."""

    records: Int32s
    values: Int64s


class Roots(NamedTuple):
    """Where a search starts: each item's list."""

    starts: Int64s
    holders: NDArray[Any]
    longest: int
    """The most items in a pattern."""
    most_children: int
    has_values: bool = False


def search(
    roots: Roots,
    first_items: Int64s,
    limit: int,
    new_step: Callable[[], Step],
    threads: Threads,
) -> tuple[list[Part], int]:
    """The patterns that begin with these items, and their number. If that is past the limit, there are none.

    `new_step` is called once on each thread.
    """
    shared = np.zeros(FOUND + 1, np.int64)
    task = Search(first_items, roots.starts, roots.holders, roots.longest, limit, shared, threads.stop)
    lengths = roots.starts[first_items + 1] - roots.starts[first_items]

    def run(_thread: int) -> list[Part]:
        state, step, parts = np.zeros(STATE, np.int64), new_step(), []
        state[TOP] = BOTTOM
        room = FULL + (HEADER + 1) * (roots.most_children + 2) + roots.longest
        stack = np.empty(BOTTOM + lengths.max(initial=0) + TRAILER, roots.holders.dtype)
        path = np.empty(roots.longest + 1, np.int32)
        values = np.empty(room // (HEADER + 1) * roots.has_values, np.int64)
        trail = Trail(state, stack, path, np.empty(room, np.int32), values)
        while True:
            step(task, trail)
            threads.check()
            if state[SIZE] >= FULL or (state[SIZE] and not state[NEED]):
                parts.append(Part(trail.records[: state[SIZE]].copy(), trail.values[: state[RECORDS]].copy()))
                state[SIZE] = state[RECORDS] = state[SHARED] = 0
            if not state[NEED]:
                return parts
            if state[NEED] > len(trail.stack):
                stack = np.empty(3 * state[NEED] // 2, stack.dtype)
                stack[: state[TOP]] = trail.stack[: state[TOP]]
                trail = trail._replace(stack=stack)

    found = threads.map(run, range(max(min(threads.count, len(first_items)), 1)))
    return list(itertools.chain.from_iterable(found)) if shared[FOUND] <= limit else [], int(shared[FOUND])
