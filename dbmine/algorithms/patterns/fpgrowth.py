"""The driver of `fpgrowth`: threads take runs of first items, and each grows their patterns."""

import dataclasses
import functools

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbmine.algorithms.patterns import DEFAULT_MAX_RESULTS, BasketMiner, ItemsetMiner
from dbmine.algorithms.patterns.baskets import Baskets, HeldBaskets, hold_baskets
from dbmine.algorithms.patterns.growing import Growth
from dbmine.algorithms.patterns.itemsets import (
    Itemsets,
    SetPage,
    Sets,
    kept_pages,
    random_keys,
    result_pages,
    set_table,
    unabsorbed,
)
from dbmine.algorithms.patterns.limits import SMALLER_SEARCH, TooMany
from dbmine.algorithms.patterns.shards import grow_in_shards
from dbmine.algorithms.patterns.spread import SpreadBaskets, spread_baskets
from dbmine.engine.plan import Pages
from dbmine.engine.work import Work
from dbmine.kernels.growth import BYTES, SETS
from dbmine.kernels.jit import Bools, Int32s, Int64s

# Beside its record, a set is spelled out twice, and one of those is copied into Arrow's hash table as that grows.
_COMPARED_SET_BYTES, _COMPARED_ITEM_BYTES = 128, 16


def run(options: ItemsetMiner, work: Work) -> Pages:
    baskets = read_baskets(options, work)

    def mine(items: range) -> tuple[list[SetPage], int]:
        if options.kind != "all" and (baskets.has_taxonomy or not baskets.is_whole):
            pages, count = (_sift if baskets.has_taxonomy else _sift_shards)(options, baskets, items, work)
            if count > options.max_results:
                raise TooMany("itemsets", options.max_results)
            return pages, count
        itemsets = grow_itemsets(baskets, items, options.kind, options.max_size, options.max_results, work)
        if itemsets.count > options.max_results:
            advice = ["ask fpgrowth for kind := 'closed'"] if options.kind == "all" else []
            raise TooMany("itemsets", options.max_results, *advice)
        return itemsets.pages(work), itemsets.count

    return result_pages(baskets.within_limit(work, options.max_results, mine), baskets)


def read_baskets(options: BasketMiner, work: Work) -> Baskets:
    return hold_baskets(options, work) if work.parts("baskets").is_resident else spread_baskets(options, work)


def grow_itemsets(baskets: Baskets, items: range, kind: str, max_size: int | None, limit: int, work: Work) -> Itemsets:
    """The sets of these items. If their count is past the limit, the search was given up and they are not all there."""
    size, found = baskets.size_limit(max_size), np.zeros(2, np.int64)
    growth = Growth.of(baskets, kind, size, limit, work.threads)
    if isinstance(baskets, SpreadBaskets):
        parts = grow_in_shards(baskets, items, growth, found)
    else:
        assert isinstance(baskets, HeldBaskets)
        grow = functools.partial(growth.run, baskets.database, found=found)
        parts = work.threads.map(grow, baskets.tasks(items, work.threads.count))
    if found[SETS] <= limit:
        work.threads.memory.require(int(found[BYTES]), "the itemsets", SMALLER_SEARCH, at_least=True)
    return Itemsets(baskets, parts, int(found[SETS]), size)


def _candidates(options: ItemsetMiner, baskets: Baskets, items: range, kind: str, work: Work) -> Itemsets:
    """Sets of up to one item more than is asked for, since those show which of the others are closed or maximal."""
    limit = max(options.max_results, DEFAULT_MAX_RESULTS)
    itemsets = grow_itemsets(baskets, items, kind, baskets.size_limit(options.max_size) + 1, limit, work)
    if itemsets.count > limit:
        raise TooMany("frequent itemsets", limit)
    return itemsets


def _sift(options: ItemsetMiner, baskets: Baskets, items: range, work: Work) -> tuple[list[SetPage], int]:
    """Closed or maximal sets, out of all the frequent ones. With a taxonomy a set has no single closure to grow."""
    size, above = baskets.size_limit(options.max_size), _candidates(options, baskets, items, "all", work).pages(work)

    def short(page: SetPage) -> Sets:
        sets = page()
        return sets.where(np.diff(sets.offsets) <= size)

    pages: list[SetPage] = [functools.partial(short, page) for page in above]
    count = sum(work.threads.map(lambda page: len(page().counts), pages))
    return unabsorbed(pages, set_table(pages, count, baskets, work), above, options.kind, work)


def _sift_shards(options: ItemsetMiner, baskets: Baskets, items: range, work: Work) -> tuple[list[SetPage], int]:
    """A shard's sets are closed or maximal only among those with the same rarest item.

    If rarer items extend one of them, then with the commonest of those it is another such set. So a set is dropped
    just if it is what another leaves without its rarest item.
    """
    itemsets = _candidates(options, baskets, items, options.kind, work)
    rarest_first = dataclasses.replace(baskets, labels=np.arange(len(baskets.labels), dtype=np.int32))
    pages = dataclasses.replace(itemsets, baskets=rarest_first).pages(work)
    if not pages:
        return [], 0
    lengths = work.threads.map(lambda page: np.diff(page().offsets).astype(np.int32), pages)
    size = _COMPARED_SET_BYTES * itemsets.count + _COMPARED_ITEM_BYTES * sum(int(own.sum()) for own in lengths)
    # Equal sets have equal keys, so those that do not fit in memory together are compared a share at a time.
    shares, item_keys = 2 * size // work.threads.memory.limit + 1, random_keys(len(baskets.labels), 0)
    keep, sizes = np.concatenate(lengths) <= baskets.size_limit(options.max_size), list(map(len, lengths))
    del lengths

    def spell(share: int, page: SetPage) -> tuple[Bools, pa.Array, pa.Array]:
        sets = page()
        sets, keys = sets._replace(counts=sets.counts * (options.kind == "closed")), sets.keys(item_keys)
        is_own = keys % shares == share
        offsets, members, marks = sets.where(is_own)
        wholes = _as_bytes(offsets + np.arange(len(offsets)), np.insert(members, offsets[:-1], marks))
        offsets, members, marks = sets.where((keys ^ item_keys[sets.labels[sets.offsets[:-1]]]) % shares == share)
        members[offsets[:-1]] = marks
        return is_own, wholes, _as_bytes(offsets, members)

    for share in range(shares):
        are_own, wholes, remainders = zip(*work.threads.map(functools.partial(spell, share), pages), strict=True)
        is_absorbed = np.asarray(pc.is_in(pa.chunked_array(wholes), value_set=pa.chunked_array(remainders)))
        keep[np.concatenate(are_own)] &= ~is_absorbed
        del are_own, wholes, remainders
    return kept_pages(itemsets.pages(work), sizes, keep)


def _as_bytes(offsets: Int64s, members: Int32s) -> pa.Array:
    buffers = [None, pa.py_buffer(offsets * members.itemsize), pa.py_buffer(members)]
    return pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)
