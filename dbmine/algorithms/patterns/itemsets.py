"""What the miners share: sets spelled out from records, and look-up by subset."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from dbmine.algorithms.patterns.baskets import Baskets
from dbmine.algorithms.patterns.labels import Labels
from dbmine.algorithms.patterns.limits import SMALLER_SEARCH
from dbmine.engine.plan import GROUP, PAGE_ROWS, Lists, Page, Pages
from dbmine.engine.work import Work, joined
from dbmine.kernels import records, subsets
from dbmine.kernels.jit import Bools, Int32s, Int64s
from dbmine.kernels.keytable import KeyTable

_PAGE_ITEMS = 1 << 19
TABLE_BYTES = 72
"""For each set, at the peak: its record, and its share of a `set_table`."""


class Sets(NamedTuple):
    """A page of itemsets, as sorted lists of labels."""

    offsets: Int64s
    labels: Int32s
    counts: Int32s

    def where(self, keep: Bools) -> Sets:
        lengths = np.diff(self.offsets)
        return Sets(np.append(0, np.cumsum(lengths[keep])), self.labels[np.repeat(keep, lengths)], self.counts[keep])

    def groups(self, baskets: Labels) -> Int32s:
        if len(baskets.totals) == 1:
            return np.zeros(len(self.counts), np.int32)
        return baskets.label_groups[self.labels[self.offsets[:-1]]]

    def keys(self, item_keys: Int64s) -> Int64s:
        keys = np.empty(len(self.counts), np.int64)
        subsets.key_sets(self.offsets, self.labels, item_keys, keys)
        return keys

    def page(self, baskets: Labels) -> Page:
        groups = self.groups(baskets)
        return {
            GROUP: groups,
            "items": Lists(self.offsets, baskets.codes(self.labels)),
            "count": self.counts.astype(np.int64),
            "support": self.counts / (baskets.totals.take(groups) if len(baskets.totals) > 1 else baskets.totals[0]),
        }


SetPage = Callable[[], Sets]
"""Spells out a page of itemsets, anew on each call."""


class Cut(NamedTuple):
    """About a page's worth of records."""

    records: Int32s
    shared: Int32s
    """What the first record keeps of the one before."""
    sets: int
    items: int
    """A bound on the items of all the sets."""

    def path(self, longest: int) -> Int32s:
        path = np.empty(longest + 1, np.int32)
        path[: len(self.shared)] = self.shared
        return path

    def expand(self, labels: Labels, max_size: int) -> Sets:
        items = np.empty(self.items + records.SPARE_ITEMS, np.int32)
        sets = Sets(np.empty(self.sets + 1, np.int64), items, np.empty(self.sets, np.int32))
        records.expand(self.records, self.path(labels.longest), labels.labels, max_size, *sets)
        return sets._replace(labels=sets.labels[: sets.offsets[-1]])


def cut_records(part: Int32s, longest: int, max_size: int) -> list[Cut]:
    path = np.empty(longest + 1, np.int32)
    cuts = []
    start = 0
    while start < len(part):
        shared = path[: part[start]].copy()
        end, sets, items = records.measure(part, start, path, max_size, PAGE_ROWS, _PAGE_ITEMS)
        cuts.append(Cut(part[start:end], shared, sets, items))
        start = end
    return cuts


@dataclasses.dataclass(frozen=True)
class Itemsets:
    """Itemsets as a miner's records."""

    baskets: Baskets
    parts: list[Int32s]
    count: int
    max_size: int

    def pages(self, work: Work) -> list[SetPage]:
        cut = functools.partial(cut_records, longest=self.baskets.longest, max_size=self.max_size)
        cuts = itertools.chain.from_iterable(work.threads.map(cut, list(_coalesced(self.parts))))
        return [functools.partial(one.expand, self.baskets, self.max_size) for one in cuts]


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

    work.threads.memory.require(TABLE_BYTES * count, f"the table of {count:,} frequent itemsets", SMALLER_SEARCH)
    seeds = itertools.count()
    while True:
        item_keys = random_keys(len(baskets.label_codes), next(seeds))
        table, columns = KeyTable(count), work.threads.map(functools.partial(keyed, item_keys), pages)
        for keys, _ in columns:
            work.threads.check()
            table.add(keys)
        if len(table) == count:
            return item_keys, table.buckets, joined([counts for _, counts in columns], np.int32)


def random_keys(count: int, seed: int) -> Int64s:
    return np.random.PCG64(seed).random_raw(count).view(np.int64)


def unabsorbed(
    pages: list[SetPage], table: subsets.SetTable, above: list[SetPage], kind: str, work: Work
) -> tuple[list[SetPage], int]:
    """The closed or maximal sets of some pages, and how many, given their table and the sets one item larger."""
    item_keys, _, counts = table
    absorbed = np.zeros(len(counts), np.bool_)

    def mark(page: SetPage) -> None:
        sets = page()
        subsets.mark_absorbed(*sets, sets.keys(item_keys), table, kind == "maximal", absorbed)

    work.threads.map(mark, above)
    return kept_pages(pages, work.threads.map(lambda page: len(page().counts), pages), ~absorbed)


def kept_pages(pages: list[SetPage], sizes: list[int], keep: Bools) -> tuple[list[SetPage], int]:
    """Pages of these sizes with only the sets to keep, and how many those are."""
    kept = zip(pages, np.split(keep, np.cumsum(sizes, dtype=np.int64)), strict=False)
    return [functools.partial(_kept, page, own) for page, own in kept], int(keep.sum())


def _kept(page: SetPage, keep: Bools) -> Sets:
    return page().where(keep)
