"""The rows of a call, sorted into baskets."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dbmine.engine.encoder import pair_codes
from dbmine.engine.plan import GROUP
from dbmine.engine.threads import Threads
from dbmine.engine.work import Blocks, Work
from dbmine.kernels import baskets as kernels
from dbmine.kernels.jit import Int32s, Int64s

_ROWS_PER_TASK = 1 << 15


class Rows(NamedTuple):
    """Basket b has the rows from starts[b] on, and at least one. Group g has the baskets from group_starts[g] on."""

    starts: Int64s
    items: Int32s
    """With repeats, and with -1 for NULL."""
    group_starts: Int64s
    codes: NDArray[Any]
    """Each basket's own code."""
    more: list[NDArray[Any]]

    @property
    def totals(self) -> Int64s:
        return np.diff(self.group_starts)

    def tasks(self, threads: Threads) -> list[slice]:
        """The baskets cut into runs of about equally many rows."""
        count = min(4 * threads.count, len(self.items) // _ROWS_PER_TASK + 1)
        cuts = np.searchsorted(self.starts, np.linspace(0, self.starts[-1], count + 1)).tolist()
        return list(map(slice, cuts[:-1], cuts[1:], strict=True))


class Grouped(NamedTuple):
    """The group and the code of each item, where an item of one group is not that of another."""

    groups: Int32s
    codes: Int32s


def gather(work: Work, *more: str) -> Rows:
    """Sort the input `baskets`, and free its blocks. `more` names further fields."""
    baskets, count = work.take("baskets", "basket"), len(work.values[work.domain("baskets", "basket")])
    groups = work.take("baskets", GROUP) if work.group_count > 1 else []
    fields = [work.take("baskets", field) for field in ("item", *more)]
    return sort_rows(baskets, count, groups, work.group_count, fields, work.threads)


def sort_rows(
    baskets: Blocks, count: int, groups: Blocks, group_count: int, fields: Sequence[Blocks], threads: Threads
) -> Rows:
    """The baskets' codes are below `count`, and the first field has the items. Empties the lists of blocks."""
    if group_count > 1:
        baskets[:], owners, codes = pair_codes(groups, baskets, count, threads)
        count = len(codes)
        groups.clear()
    starts, placed = sorted_by(baskets, count, fields, threads)
    baskets.clear()
    if group_count > 1:
        group_starts = np.searchsorted(owners, np.arange(group_count + 1, dtype=np.int32))
        return Rows(starts, placed[0], group_starts, codes, placed[1:])
    # Without groups, basket codes may have gaps.
    used = np.flatnonzero(starts[1:] > starts[:-1])
    return Rows(np.append(starts[used], starts[-1]), placed[0], np.array([0, len(used)]), used, placed[1:])


def gather_apart(work: Work, *more: str) -> tuple[Rows, Grouped]:
    """The same, with the items numbered anew so that no two groups share one."""
    rows, count = gather(work, *more), len(work.values[work.domain("baskets", "item")])
    if work.group_count <= 1:
        return rows, Grouped(np.zeros(count, np.int32), np.arange(count, dtype=np.int32))
    found = np.empty((2, min(len(rows.items), count * work.group_count) + 1), np.int32)
    size = kernels.number_apart(rows.starts[rows.group_starts], rows.items, np.full(count, -1, np.int32), *found)
    return rows, Grouped(*found[:, :size])


def sorted_by(
    keys: Blocks, count: int, fields: Sequence[Blocks], threads: Threads
) -> tuple[Int64s, list[NDArray[Any]]]:
    """Where each key below `count` starts, and each field in the keys' order. Empties the fields' lists of blocks."""
    starts = np.zeros(count + 1, np.int64)
    for block in keys:
        kernels.count_rows(block, starts[1:])
    np.cumsum(starts, out=starts)

    def place(blocks: Blocks) -> NDArray[Any]:
        placed, cursors = np.empty(starts[-1], blocks[0].dtype if blocks else np.int32), starts.copy()
        for block in keys:
            threads.check()
            kernels.place_rows(block, blocks.pop(0), cursors, placed)
        return placed

    return starts, threads.map(place, fields) if starts[-1] > _ROWS_PER_TASK else list(map(place, fields))


def numbers_of(kept: NDArray[Any], code_count: int) -> Int32s:
    """Each code's place among the kept ones, or -1; and then -1 for NULL."""
    numbers = np.full(code_count + 1, -1, np.int32)
    numbers[kept] = np.arange(len(kept), dtype=np.int32)
    return numbers


def count_holders(rows: Rows, item_count: int, amounts: Int64s | None = None) -> tuple[Int64s, Int64s]:
    """For each item, the number of baskets that hold it, and the sum of those baskets' amounts."""
    tallies = np.zeros((item_count, 3), np.int64)
    kernels.count_holders(rows.starts, rows.items, np.zeros(0, np.int64) if amounts is None else amounts, tallies)
    return tallies[:, 0], tallies[:, 1]
