"""The rows of a call as one database of frequent items.

An item of one group and the same item of another get different labels. No basket then links two groups, and the
miners handle any number of groups as a single database with a threshold for each item.
"""

import dataclasses
import itertools

import numpy as np

from dbmine.algorithms.patterns import DEFAULT_MIN_COUNT, DEFAULT_MIN_SUPPORT, BasketMiner
from dbmine.engine.encoder import inverse, pair_codes
from dbmine.engine.plan import GROUP
from dbmine.engine.work import Work
from dbmine.kernels import baskets as kernels
from dbmine.kernels.jit import Int32s, Int64s

_TASKS_PER_THREAD = 24
_ITEMS_PER_TASK = 500


@dataclasses.dataclass(frozen=True)
class Baskets:
    """Frequent items are numbered by group and then rarest first. Labels sort by group and then by value."""

    database: kernels.Database
    supports: Int32s
    min_counts: Int32s
    labels: Int32s
    """Each frequent item's label."""
    label_codes: Int32s
    label_groups: Int32s
    labels_are_codes: bool
    totals: Int64s
    """The number of baskets in each group."""
    longest: int

    def items_of(self, groups: range) -> range:
        return range(*np.searchsorted(self.label_groups[self.labels], [groups.start, groups.stop]).tolist())

    def tasks(self, items: range, threads: int) -> list[range]:
        """The items cut into runs that are in about equally many baskets."""
        bounds = self.database[3][items.start : items.stop + 1]
        count = min(_TASKS_PER_THREAD * threads, (bounds[-1] - bounds[0]) // _ITEMS_PER_TASK) if threads > 1 else 1
        cuts = items.start + np.searchsorted(bounds, np.linspace(bounds[0], bounds[-1], max(count, 1) + 1)[1:-1])
        return list(itertools.starmap(range, itertools.pairwise(sorted({items.start, *cuts.tolist(), items.stop}))))

    def size_limit(self, given: int | None) -> int:
        """A limit on a set's size, as a number that kernels can take. No set is longer than the longest basket."""
        return min(given or self.longest, self.longest)

    def scratch(self) -> Int32s:
        """Zeros for one kernel call to count in."""
        return np.zeros(4 * (len(self.supports) + 1), np.int32)

    def codes(self, labels: Int32s) -> Int32s:
        """The engine's codes for some labels."""
        return labels if self.labels_are_codes else self.label_codes.take(labels)


def read_baskets(options: BasketMiner, work: Work) -> Baskets:
    domain = work.domain("baskets", "item")
    starts, items, group_starts = _gather(work)
    # Without groups, basket codes may have gaps.
    totals = np.diff(group_starts) if work.group_count > 1 else np.array([np.count_nonzero(starts[1:] > starts[:-1])])
    min_counts = _min_counts(options, totals)

    code_count = len(work.values[domain])
    frequent = np.empty((min(len(items) // min_counts.min(), code_count * len(totals)), 3), np.int32)
    scratch = np.zeros((3, code_count + 1), np.int32)
    found = kernels.find_frequent(starts, items, group_starts, min_counts, scratch, frequent)
    groups, codes, supports = frequent[:found].T.copy()
    sort_keys = work.sort_keys(domain, codes)
    order = np.lexsort((sort_keys, supports, groups))
    labels_are_codes = work.group_count <= 1 and sort_keys is codes
    if labels_are_codes:
        labels, label_codes, label_groups = codes, np.arange(code_count, dtype=np.int32), np.zeros(code_count, np.int32)
    else:
        by_value = np.lexsort((sort_keys, groups))
        labels, label_codes, label_groups = inverse(by_value), codes[by_value], groups[by_value]

    work.threads.check()
    database = _database(starts, items, order)
    return Baskets(
        database=database,
        supports=supports[order],
        min_counts=min_counts[groups[order]].astype(np.int32),
        labels=labels[order],
        label_codes=label_codes,
        label_groups=label_groups,
        labels_are_codes=labels_are_codes,
        totals=totals,
        longest=int(np.diff(database[0]).max(initial=1)),
    )


def _database(starts: Int64s, items: Int32s, order: Int64s) -> kernels.Database:
    """Renumber the frequent items in this order and drop the others, in place, and merge identical baskets."""
    numbers = np.append(np.int32(0), inverse(order) + np.int32(1))
    everyone = np.arange(len(starts) - 1, dtype=np.int32)
    starts, weights = kernels.narrow(starts, items, np.ones_like(everyone), everyone, -1, numbers, len(order), 1, items)
    items = items[: starts[-1]]
    holders = np.empty_like(items)
    return starts, items, weights, kernels.find_holders(starts, items, len(order), holders), holders


def _gather(work: Work) -> tuple[Int64s, Int32s, Int64s]:
    """The items sorted by group and basket, as starts and items, and each group's first basket. Frees the blocks."""
    basket_blocks, item_blocks = work.take("baskets", "basket"), work.take("baskets", "item")
    group_starts = np.array([0, len(work.values[work.domain("baskets", "basket")])])
    if work.group_count > 1:
        basket_blocks, groups, _ = pair_codes(work.take("baskets", GROUP), basket_blocks, group_starts[1], work.threads)
        group_starts = np.searchsorted(groups, np.arange(work.group_count + 1, dtype=np.int32))
    cursors = np.zeros(group_starts[-1] + 2, np.int64)
    for baskets in basket_blocks:
        kernels.count_rows(baskets, cursors[2:])
    np.cumsum(cursors, out=cursors)
    placed = np.empty(cursors[-1], np.int32)
    while basket_blocks:
        work.threads.check()
        kernels.place_rows(basket_blocks.pop(0), item_blocks.pop(0), cursors[1:], placed)
    return cursors[:-1], placed, group_starts


def _min_counts(options: BasketMiner, totals: Int64s) -> Int64s:
    """For each group, the least count that meets both limits."""
    support, count = options.min_support, options.min_count
    if support is None and count is None:
        support, count = DEFAULT_MIN_SUPPORT, DEFAULT_MIN_COUNT
    # The product can round either way (0.28 * 25 > 7), so the test is the division that gives the output's support.
    least = np.floor((support or 0) * totals).astype(np.int64)
    least += least / np.maximum(totals, 1) < (support or 0)
    return np.maximum(least, min(count or 1, int(totals.max()) + 1))
