"""The driver of `apriori`: each level of frequent sets is complete before the next begins."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dbmine.algorithms.patterns import DEFAULT_MAX_RESULTS, Apriori
from dbmine.algorithms.patterns.baskets import Baskets, read_baskets
from dbmine.algorithms.patterns.itemsets import Itemsets, SetPage, result_pages, set_table, unabsorbed
from dbmine.algorithms.patterns.limits import TooMany
from dbmine.engine.plan import Pages
from dbmine.engine.work import Work
from dbmine.kernels import levels, subsets
from dbmine.kernels.jit import Int32s, Int64s


def run(options: Apriori, work: Work) -> Pages:
    baskets = read_baskets(options, work)
    found = baskets.within_limit(work, options.max_results, lambda items: _mine(options, baskets, items, work))
    return result_pages(found, baskets)


class _Level(NamedTuple):
    sets: Itemsets
    pages: list[SetPage]
    table: subsets.SetTable


def _mine(options: Apriori, baskets: Baskets, items: range, work: Work) -> tuple[list[SetPage], int]:
    max_size = baskets.size_limit(options.max_size)
    pages: list[SetPage] = []
    count = 0
    if options.kind == "all":
        for level in _levels(baskets, items, max_size, options.max_results, work):
            pages += level.pages
            count += level.sets.count
        return pages, count

    # Whether a set is closed or maximal shows in the level above, so one more level is needed than is returned.
    limit = max(options.max_results, DEFAULT_MAX_RESULTS)
    pairs = itertools.pairwise(itertools.chain(_levels(baskets, items, max_size + 1, limit, work), [None]))
    for below, above in itertools.islice(pairs, max_size):
        assert below is not None
        kept, kept_count = unabsorbed(below.pages, below.table, above.pages if above else [], options.kind, work)
        pages += kept
        count += kept_count
        if count > options.max_results:
            raise TooMany("itemsets", options.max_results)
    return pages, count


def _levels(baskets: Baskets, items: range, max_size: int, limit: int, work: Work) -> Iterator[_Level]:
    """The frequent sets of each size in turn."""
    parts = [_singles(baskets, task) for task in baskets.tasks(items, work.threads.count)]
    found, before, to_come = np.array([len(items)]), 0, 0.0
    for size in range(1, max_size + 1):
        if max(found[0], before + to_come) > limit:
            raise TooMany("frequent itemsets", limit, "ask fpgrowth for kind := 'closed'")
        sets = Itemsets(baskets, parts, int(found[0]) - before, size)
        if not sets.count:
            return
        pages = sets.pages(work)
        table = set_table(pages, sets.count, baskets, work)
        yield _Level(sets, pages, table)
        if size < max_size:
            before = int(found[0])
            parts, to_come = _next_level(sets, table, max_size - size, limit, found, work)


def _singles(baskets: Baskets, items: range) -> Int32s:
    columns = np.broadcast_arrays(0, 1, baskets.supports[items.start : items.stop], np.arange(items.start, items.stop))
    return np.stack(columns, axis=1).astype(np.int32).ravel()


def _next_level(
    level: Itemsets, table: subsets.SetTable, spare: int, limit: int, found: Int64s, work: Work
) -> tuple[list[Int32s], float]:
    baskets = level.baskets
    label_keys, buckets, _ = table
    item_keys = label_keys[baskets.labels]

    def extend(part: Int32s) -> tuple[Int32s, float]:
        database, min_counts, size = baskets.database, baskets.min_counts, level.max_size
        rest = (spare, limit, found, work.threads.stop, baskets.scratch())
        if size == 1:
            return levels.count_pairs(database, min_counts, baskets.kin, part, *rest)
        return levels.count_candidates(database, min_counts, baskets.kin, part, size, (item_keys, buckets), *rest)

    results = work.threads.map(extend, level.parts)
    return [part for part, _ in results if len(part)], sum(to_come for _, to_come in results)
