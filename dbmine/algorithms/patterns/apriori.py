"""The driver of `apriori`: each level of frequent sets is complete before the next begins."""

import itertools
from collections.abc import Iterator

import numpy as np

from dbmine.algorithms.patterns import DEFAULT_MAX_RESULTS, Apriori
from dbmine.algorithms.patterns.baskets import Baskets, read_baskets
from dbmine.algorithms.patterns.itemsets import Itemsets, Sets, TooMany, set_table, within_limit
from dbmine.engine.plan import Page
from dbmine.engine.work import Work
from dbmine.kernels import levels, subsets
from dbmine.kernels.jit import Bools, Int32s, Int64s

_ADVICE = "Raise min_support or min_count, set max_size, ask fpgrowth for kind := 'closed'"


def run(options: Apriori, work: Work) -> Iterator[Page]:
    baskets = read_baskets(options, work)
    found = within_limit(baskets, work, options.max_results, lambda items: _mine(options, baskets, items, work))
    return (sets.page(baskets) for sets in found)


def _mine(options: Apriori, baskets: Baskets, items: range, work: Work) -> tuple[Iterator[Sets], int]:
    max_size = baskets.size_limit(options.max_size)
    if options.kind == "all":
        every = [level for level, _ in _levels(baskets, items, max_size, options.max_results, work)]
        parts, count = [part for level in every for part in level.parts], sum(level.count for level in every)
        return iter(Itemsets(baskets, parts, count, max_size)), count

    # Whether a set is closed or maximal shows in the level above, so one more level is needed than is returned.
    limit = max(options.max_results, DEFAULT_MAX_RESULTS)
    pairs = itertools.pairwise(itertools.chain(_levels(baskets, items, max_size + 1, limit, work), [([], None)]))
    kept: list[Sets] = []
    count = 0
    for (level, table), (above, _) in itertools.islice(pairs, max_size):
        assert table is not None
        absorbed, first = _absorbed(table, above, options.kind == "maximal", work), 0
        for sets in level:
            kept.append(sets.where(~absorbed[first : first + len(sets.counts)]))
            first += len(sets.counts)
            count += len(kept[-1].counts)
        if count > options.max_results:
            raise TooMany("itemsets", options.max_results, "Raise min_support or min_count, set max_size")
    return iter(kept), count


def _absorbed(table: subsets.SetTable, above: Itemsets, any_count: bool, work: Work) -> Bools:
    item_keys, _, counts = table
    absorbed = np.zeros(len(counts), np.bool_)
    for sets in above:
        work.threads.check()
        subsets.mark_absorbed(*sets, sets.keys(item_keys), table, any_count, absorbed)
    return absorbed


def _levels(
    baskets: Baskets, items: range, max_size: int, limit: int, work: Work
) -> Iterator[tuple[Itemsets, subsets.SetTable]]:
    """The frequent sets of each size in turn, each with its table."""
    parts = [_singles(baskets, task) for task in baskets.tasks(items, work.threads.count)]
    found, before, to_come = np.array([len(items)]), 0, 0.0
    for size in range(1, max_size + 1):
        if max(found[0], before + to_come) > limit:
            raise TooMany("frequent itemsets", limit, _ADVICE)
        level = Itemsets(baskets, parts, int(found[0]) - before, size)
        if not level.count:
            return
        table = set_table(level, work)
        yield level, table
        if size < max_size:
            before = int(found[0])
            parts, to_come = _next_level(level, table, max_size - size, limit, found, work)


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
        start = (baskets.database, baskets.min_counts, part)
        end = (spare, limit, found, work.threads.stop, baskets.scratch())
        if level.max_size == 1:
            return levels.count_pairs(*start, *end)
        return levels.count_candidates(*start, level.max_size, (item_keys, buckets), *end)

    results = work.threads.map(extend, level.parts)
    return [part for part, _ in results if len(part)], sum(to_come for _, to_come in results)
