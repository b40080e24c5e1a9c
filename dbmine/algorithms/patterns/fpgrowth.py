"""The driver of `fpgrowth`: threads take runs of first items, and each grows their patterns."""

import numpy as np

from dbmine.algorithms.patterns import FpGrowth
from dbmine.algorithms.patterns.baskets import Baskets, read_baskets
from dbmine.algorithms.patterns.itemsets import Itemsets, SetPage, TooMany, result_pages, within_limit
from dbmine.engine.plan import Pages
from dbmine.engine.work import Work
from dbmine.kernels import growth
from dbmine.kernels.jit import Int32s

_KINDS = {"all": growth.ALL, "closed": growth.CLOSED, "maximal": growth.MAXIMAL}


def run(options: FpGrowth, work: Work) -> Pages:
    baskets = read_baskets(options, work)

    def mine(items: range) -> tuple[list[SetPage], int]:
        itemsets = grow_itemsets(baskets, items, options.kind, options.max_size, options.max_results, work)
        if itemsets.count > options.max_results:
            advice = ["ask for kind := 'closed'"] if options.kind == "all" else []
            raise TooMany("itemsets", options.max_results, *advice)
        return itemsets.pages(work), itemsets.count

    return result_pages(within_limit(baskets, work, options.max_results, mine), baskets)


def grow_itemsets(baskets: Baskets, items: range, kind: str, max_size: int | None, limit: int, work: Work) -> Itemsets:
    """The sets of these items. If their count is past the limit, the search was given up and they are not all there."""
    found = np.zeros(1, np.int64)
    size = baskets.size_limit(max_size)

    def grow(task: range) -> Int32s:
        return growth.grow(
            baskets.database,
            baskets.supports,
            baskets.min_counts,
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
