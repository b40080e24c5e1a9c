"""Baskets that lie in the spool or on a cluster: brought together, counted and narrowed, a block at a time."""

import dataclasses
import itertools
from functools import partial

import numpy as np
import pyarrow as pa

from dbmine.algorithms.patterns import BasketMiner
from dbmine.algorithms.patterns.baskets import Baskets, find_frequent, new_database, number_items
from dbmine.algorithms.patterns.labels import least_counts
from dbmine.algorithms.patterns.rows import sort_rows, sorted_by
from dbmine.algorithms.patterns.taxonomy import Taxonomy, read_taxonomy
from dbmine.engine.encoder import KeyEncoder, encode, hash_texts, sortable
from dbmine.engine.ids import Domain
from dbmine.engine.parts import Block, LocalParts, Parts
from dbmine.engine.plan import GROUP
from dbmine.engine.threads import Threads
from dbmine.engine.work import Work, joined
from dbmine.kernels import baskets as kernels
from dbmine.kernels import streams
from dbmine.kernels.jit import Int32s, Int64s
from dbmine.kernels.keytable import KeyTable

STREAM = "stream"
"""A block's one field, once it is narrowed. See `kernels.streams`."""
# An item's key is its group, and then its code.
_CODE_BITS = 31
_COPIES_WHILE_SORTING = 4
_BYTES_PER_TALLY, _BYTES_PER_FREQUENT_ITEM = 32, 160


@dataclasses.dataclass(frozen=True)
class SpreadBaskets(Baskets):
    parts: Parts
    spans: Int64s
    """For each block, its least item, and one more than its greatest."""
    sizes: Int64s
    """For each item, what `streams.weigh` counts."""

    @property
    def is_whole(self) -> bool:
        """Whether they came down to one block, which every task can read."""
        return len(self.parts) == 1 and int(self.sizes[:, 1].sum()) * 4 <= self.parts.capacity


def spread_baskets(options: BasketMiner, work: Work) -> SpreadBaskets:
    taxonomy, parts, threads = read_taxonomy(work), _whole_baskets(work), work.threads
    code_count = len(work.values[work.domain("baskets", "item")])
    count = partial(_count, work.domain("baskets", "basket"), work.group_count, code_count, taxonomy, threads)
    totals, tallies = parts.reduce(count, writes=())
    min_counts = least_counts(options.min_support, options.min_count, totals)

    keys, supports = _frequent(parts, tallies, min_counts, threads)
    frequent = np.array([*np.divmod(keys, 1 << _CODE_BITS), supports], np.int32)
    baskets, numbers = number_items(work, frequent, totals, min_counts, taxonomy)
    baskets = dataclasses.replace(baskets, longest=max(parts.map(partial(_narrow, keys, numbers), writes=["items"])))
    parts = _compacted(parts, len(keys))
    sizes, spans = parts.total(partial(_weigh, len(keys))), np.array(parts.map(_span))
    return SpreadBaskets(**vars(baskets), parts=parts, spans=spans, sizes=sizes)


def read_stream(stream: Int32s) -> tuple[Int64s, Int32s]:
    """The baskets' starts and weights."""
    ends = np.flatnonzero(stream < 0)
    return np.append(0, ends + 1), -stream.take(ends)


def narrowed(stream: Int32s, first: int, last: int) -> tuple[Int64s, Int32s, Int32s]:
    """Starts, items and weights, with identical baskets merged, and range(first, last) numbered from 0."""
    starts, weights = read_stream(stream)
    numbers, items = np.empty(last, np.int32), np.empty_like(stream)
    numbers[first:] = np.arange(1, last - first + 1)
    everyone = np.arange(len(weights), dtype=np.int32)
    starts, weights = kernels.narrow(starts, stream, weights, everyone, -1, numbers, last - first, 1, items)
    return starts, items[: starts[-1]], weights


def _whole_baskets(work: Work) -> Parts:
    """The rows, with all of a basket's in one block. A group lies in few blocks, so that its items do too."""
    parts = work.parts("baskets")
    rows, size = parts.measure()
    sizes = parts.reduce(partial(_group_sizes, work.group_count)) if work.group_count > 1 else [sum(rows)]
    count = parts.count_for(size)
    parts = parts.shuffle(partial(_route, np.append(0, np.cumsum(sizes)), count), count)
    if isinstance(parts, LocalParts):
        largest = _COPIES_WHILE_SORTING * size * max(parts.measure()[0]) / sum(rows)
        work.threads.memory.require(largest, "the largest baskets", "check that basket names the right column")
    return parts


def _group_sizes(group_count: int, block: Block) -> Int64s:
    return np.bincount(block[GROUP], minlength=group_count)


def _route(group_starts: Int64s, count: int, block: Block) -> Int32s:
    if isinstance(ids := block["basket"], pa.Array) and pa.types.is_primitive(ids.type):
        values = np.asarray(ids)
        block["basket"] = ids = sortable(values) if values.dtype.kind == "f" else values.astype(np.int64)
    keys = hash_texts(ids) if isinstance(ids, pa.Array) else ids.astype(np.int64, copy=False)
    places = np.empty(len(keys), np.int32)
    streams.route(keys, block[GROUP] if GROUP in block else places[:0], group_starts, count, places)
    return places


def _count(
    domain: Domain, group_count: int, code_count: int, taxonomy: Taxonomy | None, threads: Threads, block: Block
) -> tuple[Int64s, int]:
    """Sort a block into baskets, and tally its items. Returns each group's baskets, and the number of tallies."""
    if isinstance(ids := block.pop("basket"), pa.Array):
        baskets, distinct = encode([ids], domain, threads)
    else:
        encoder = KeyEncoder()
        baskets, distinct = [encoder.add(ids)], encoder.finish(threads, loose=True)
    groups = [block.pop(GROUP)] if GROUP in block else []
    rows = sort_rows(baskets, len(distinct), groups, group_count, [[block.pop("item")]], threads)
    anything = np.ones(len(rows.totals), np.int64)
    block["starts"], block["items"], (owners, codes, counts) = find_frequent(rows, taxonomy, anything, code_count)
    block["keys"], block["counts"] = owners.astype(np.int64) << _CODE_BITS | codes, counts.copy()
    return rows.totals, len(counts)


def _frequent(parts: Parts, tallies: int, min_counts: Int64s, threads: Threads) -> tuple[Int64s, Int64s]:
    """The frequent items' keys, ascending, and supports. With groups, even the tallies may be too many to hold."""
    count = _BYTES_PER_TALLY * tallies // parts.capacity + 1
    sums = parts.only(range(len(parts))).deal(partial(_split_tallies, count), count)
    found = sums.reduce(partial(_add_tallies, min_counts), writes=())
    what = f"the {found:,} frequent items"
    threads.memory.require(_BYTES_PER_FREQUENT_ITEM * found, what, "raise min_support or min_count")
    keys, supports = (joined(list(blocks), np.int64) for blocks in zip(*sums.map(_tallies), strict=True))
    order = np.argsort(keys)
    return keys[order], supports[order]


def _split_tallies(count: int, block: Block) -> list[int]:
    keys, places = np.array(block["keys"]), np.empty(len(block["keys"]), np.int32)
    streams.route(keys, places[:0], np.array([0, 1 << _CODE_BITS]), count, places)
    starts, (block["keys"], block["counts"]) = sorted_by([places], count, [[keys], [block["counts"]]], Threads(1))
    del block["starts"], block["items"]
    return starts.tolist()  # type: ignore[no-any-return]


def _add_tallies(min_counts: Int64s, block: Block) -> int:
    table = KeyTable()
    sums = np.bincount(table.add(block["keys"]), block["counts"]).astype(np.int32)
    is_frequent = sums >= min_counts.take(table.keys >> _CODE_BITS)
    block["keys"], block["counts"] = table.keys[is_frequent], sums[is_frequent]
    return int(is_frequent.sum())


def _tallies(block: Block) -> tuple[Int64s, Int32s]:
    return np.array(block["keys"]), np.array(block["counts"])


def _narrow(keys: Int64s, numbers: Int32s, block: Block) -> int:
    """Turn a block into a stream of the items with these keys. Returns the length of its longest basket."""
    places = np.searchsorted(keys, block["keys"])
    own = np.where(np.append(keys, -1)[places] == block["keys"], np.append(numbers, np.int32(-1))[places], -1)
    starts, items, weights, _, _ = new_database(block["starts"], block["items"], own, len(numbers))
    for name in ("starts", "items", "keys", "counts"):
        del block[name]
    block[STREAM] = np.insert(items, starts[1:], -weights)
    return int(np.diff(starts).max(initial=1))


def _compacted(parts: Parts, item_count: int) -> Parts:
    """Neighbouring blocks joined while they are small, so that identical baskets meet and merge."""
    while len(parts) > 1:
        lengths, _ = parts.measure()
        if (step := parts.capacity // (4 * max(*lengths, 1))) < 2:
            break
        starts = list(itertools.accumulate(lengths, initial=0))
        parts, earlier = parts.cut([*starts[:-1:step], starts[-1]]), parts
        earlier.clear()
        parts.map(partial(_merge, item_count), writes=())
    return parts


def _merge(item_count: int, block: Block) -> None:
    starts, items, weights = narrowed(block[STREAM], 0, item_count)
    block[STREAM] = np.insert(items, starts[1:], -weights)


def _weigh(item_count: int, block: Block) -> Int64s:
    sizes = np.zeros((item_count, 2), np.int64)
    streams.weigh(block[STREAM], sizes)
    return sizes


def _span(block: Block) -> tuple[int, int]:
    stream = block[STREAM]
    return (int(stream.view(np.uint32).min()), int(stream.max()) + 1) if len(stream) else (0, 0)
