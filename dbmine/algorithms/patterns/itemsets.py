"""What the miners share: sets spelled out from records, look-up by subset, and the limit on results."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np

from dbmine.algorithms.patterns.baskets import Baskets
from dbmine.engine.plan import GROUP, PAGE_ROWS, Lists, Page, Pages
from dbmine.engine.work import Work, joined
from dbmine.errors import DbmineError
from dbmine.kernels import records, subsets
from dbmine.kernels.jit import Bools, Int32s, Int64s
from dbmine.kernels.keytable import KeyTable

Found = TypeVar("Found")
_PAGE_ITEMS = 1 << 19
_RUNS = 100


class TooMany(DbmineError):
    def __init__(self, what: str, limit: int, *more_advice: str) -> None:
        advice = ", ".join(["Raise min_support or min_count", "set max_size", *more_advice])
        super().__init__(f"the number of {what} is past the limit of {limit:,}. {advice}, or raise max_results")


class Sets(NamedTuple):
    """A page of itemsets, as sorted lists of labels."""

    offsets: Int64s
    labels: Int32s
    counts: Int32s

    def where(self, keep: Bools) -> "Sets":
        lengths = np.diff(self.offsets)
        return Sets(np.append(0, np.cumsum(lengths[keep])), self.labels[np.repeat(keep, lengths)], self.counts[keep])

    def groups(self, baskets: Baskets) -> Int32s:
        if len(baskets.totals) == 1:
            return np.zeros(len(self.counts), np.int32)
        return baskets.label_groups[self.labels[self.offsets[:-1]]]

    def keys(self, item_keys: Int64s) -> Int64s:
        keys = np.empty(len(self.counts), np.int64)
        subsets.key_sets(self.offsets, self.labels, item_keys, keys)
        return keys

    def page(self, baskets: Baskets) -> Page:
        groups = self.groups(baskets)
        return {
            GROUP: groups,
            "items": Lists(self.offsets, baskets.codes(self.labels)),
            "count": self.counts.astype(np.int64),
            "support": self.counts / (baskets.totals.take(groups) if len(baskets.totals) > 1 else baskets.totals[0]),
        }


SetPage = Callable[[], Sets]
"""Spells out a page of itemsets, anew on each call."""


@dataclasses.dataclass(frozen=True)
class Itemsets:
    """Itemsets as a miner's records."""

    baskets: Baskets
    parts: list[Int32s]
    count: int
    max_size: int

    def pages(self, work: Work) -> list[SetPage]:
        return list(itertools.chain.from_iterable(work.threads.map(self._cut, list(_coalesced(self.parts)))))

    def _cut(self, part: Int32s) -> list[SetPage]:
        path = np.empty(self.baskets.longest + 1, np.int32)
        pages: list[SetPage] = []
        start = 0
        while start < len(part):
            shared = path[: part[start]].copy()
            end, sets, items = records.measure(part, start, path, self.max_size, PAGE_ROWS, _PAGE_ITEMS)
            pages.append(functools.partial(_expand, part[start:end], shared, sets, items, self.baskets, self.max_size))
            start = end
        return pages


def _expand(part: Int32s, shared: Int32s, count: int, items: int, baskets: Baskets, max_size: int) -> Sets:
    path = np.empty(baskets.longest + 1, np.int32)
    path[: len(shared)] = shared
    offsets, labels, counts = np.empty(count + 1, np.int64), np.empty(items, np.int32), np.empty(count, np.int32)
    records.expand(part, path, baskets.labels, max_size, offsets, labels, counts)
    return Sets(offsets, labels[: offsets[-1]], counts)


def result_pages(pages: list[SetPage], baskets: Baskets) -> Pages:
    return [functools.partial(lambda page: page().page(baskets), page) for page in pages]


def _coalesced(parts: list[Int32s]) -> Iterator[Int32s]:
    """Small parts joined up, so that they do not each make a small page."""
    for is_small, run in itertools.groupby(parts, lambda part: len(part) < PAGE_ROWS):
        alike = list(run)
        yield from [joined(alike, np.int32)] if is_small else alike


def set_table(pages: list[SetPage], count: int, baskets: Baskets, work: Work) -> subsets.SetTable:
    """A table of the sets, numbered in order. In the rare case that two share a key, other keys are drawn."""

    def keyed(item_keys: Int64s, page: SetPage) -> tuple[Int64s, Int32s]:
        sets = page()
        return sets.keys(item_keys), sets.counts

    seeds = itertools.count()
    while True:
        item_keys = _random_keys(len(baskets.label_codes), next(seeds))
        table, columns = KeyTable(count), work.threads.map(functools.partial(keyed, item_keys), pages)
        for keys, _ in columns:
            work.threads.check()
            table.add(keys)
        if len(table) == count:
            return item_keys, table.buckets, joined([counts for _, counts in columns], np.int32)


def _random_keys(count: int, seed: int) -> Int64s:
    return np.random.PCG64(seed).random_raw(count).view(np.int64)


def within_limit(
    baskets: Baskets, work: Work, limit: int, mine: Callable[[range], tuple[list[Found], int]]
) -> list[Found]:
    """Mine all groups at once. If that finds too much, mine smaller runs of them, to learn which are to blame.

    `mine` takes the items of some groups, and returns what it found and how many rows that makes.
    """
    results: list[Found] = []
    total = 0
    runs = [range(len(baskets.totals))]
    while runs:
        groups = runs.pop()
        items = baskets.items_of(groups)
        try:
            found, count = mine(items)
        except TooMany as error:
            if len(groups) == 1:
                total_baskets, least = baskets.totals[groups[0]], baskets.min_counts[items.start]
                context = f"for sets in at least {least:,} of {total_baskets:,} baskets"
                work.fail_group(groups[0], DbmineError(f"{context}, {error}"))
            else:
                step = math.ceil(len(groups) / _RUNS)
                runs += [groups[start : start + step] for start in reversed(range(0, len(groups), step))]
            continue
        results += found
        total += count
        if total > limit:
            raise TooMany("results in all groups together", limit)
    return results
