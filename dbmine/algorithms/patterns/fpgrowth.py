"""The driver of `fpgrowth`: threads take runs of first items, and each grows their patterns."""

import functools

import numpy as np

from dbmine.algorithms.patterns import DEFAULT_MAX_RESULTS, FpGrowth
from dbmine.algorithms.patterns.baskets import Baskets, read_baskets
from dbmine.algorithms.patterns.itemsets import Itemsets, SetPage, Sets, result_pages, set_table, unabsorbed
from dbmine.algorithms.patterns.limits import TooMany
from dbmine.engine.plan import Pages
from dbmine.engine.work import Work
from dbmine.kernels import growth
from dbmine.kernels.jit import Int32s

_KINDS = {"all": growth.ALL, "closed": growth.CLOSED, "maximal": growth.MAXIMAL}


def run(options: FpGrowth, work: Work) -> Pages:
    baskets = read_baskets(options, work)

    def mine(items: range) -> tuple[list[SetPage], int]:
        if baskets.has_taxonomy and options.kind != "all":
            return _sift(options, baskets, items, work)
        itemsets = grow_itemsets(baskets, items, options.kind, options.max_size, options.max_results, work)
        if itemsets.count > options.max_results:
            advice = ["ask for kind := 'closed'"] if options.kind == "all" else []
            raise TooMany("itemsets", options.max_results, *advice)
        return itemsets.pages(work), itemsets.count

    return result_pages(baskets.within_limit(work, options.max_results, mine), baskets)


def _sift(options: FpGrowth, baskets: Baskets, items: range, work: Work) -> tuple[list[SetPage], int]:
    """Closed or maximal sets, out of all the frequent ones. With a taxonomy a set has no single closure to grow."""
    size, limit = baskets.size_limit(options.max_size), max(options.max_results, DEFAULT_MAX_RESULTS)
    itemsets = grow_itemsets(baskets, items, "all", size + 1, limit, work)
    if itemsets.count > limit:
        raise TooMany("frequent itemsets", limit)

    def short(page: SetPage) -> Sets:
        sets = page()
        return sets.where(np.diff(sets.offsets) <= size)

    above = itemsets.pages(work)
    pages: list[SetPage] = [functools.partial(short, page) for page in above]
    count = sum(work.threads.map(lambda page: len(page().counts), pages))
    pages, count = unabsorbed(pages, set_table(pages, count, baskets, work), above, options.kind, work)
    if count > options.max_results:
        raise TooMany("itemsets", options.max_results)
    return pages, count


def grow_itemsets(baskets: Baskets, items: range, kind: str, max_size: int | None, limit: int, work: Work) -> Itemsets:
    """The sets of these items. If their count is past the limit, the search was given up and they are not all there."""
    found = np.zeros(1, np.int64)
    size = baskets.size_limit(max_size)

    def grow(task: range) -> Int32s:
        return growth.grow(
            baskets.database,
            baskets.supports,
            baskets.min_counts,
            baskets.kin,
            task.start,
            task.stop if found[0] <= limit else task.start,
            _KINDS[kind],
            size,
            baskets.longest,
            limit,
            found,
            work.threads.stop,
            baskets.scratch(),
        )

    parts = work.threads.map(grow, baskets.tasks(items, work.threads.count))
    return Itemsets(baskets, parts, int(found[0]), size)
