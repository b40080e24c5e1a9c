"""Puts a source's rows in an order that depends only on what they hold.

SQL sends rows in any order. In this one, every sum, draw and tie of every trainer comes out the same to the last bit.
"""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dbmine.engine.threads import Threads
from dbmine.kernels import table
from dbmine.kernels.ids import hash_texts
from dbmine.kernels.jit import Bools, Floats, Int32s, Int64s

_NO_GROUPS = np.zeros(0, np.int32)
_SORT_ALONE = 1 << 16


def salts(count: int) -> Int64s:
    """Odd numbers that tell columns apart in a hash."""
    return np.arange(1, 2 * count + 1, 2) * np.int64(-7046029254386353131)


def text_hashes(texts: pa.Array) -> Int64s:
    """A hash of each text, and then one for NULL, whose code is -1. Codes themselves depend on other groups' rows."""
    texts = pa.concat_arrays([texts.cast(pa.large_string()), pa.array(["\0"], pa.large_string())])
    offsets, data = (
        np.frombuffer(texts.buffers()[1], np.int64, len(texts) + 1),
        np.frombuffer(texts.buffers()[2], np.uint8),
    )
    offsets.flags.writeable = data.flags.writeable = False
    hashes = np.empty(len(texts), np.int64)
    hash_texts(offsets, data, hashes)
    return hashes


class Ordering:
    """Takes the blocks of a table: first to hash them, and then to move each row to its place."""

    def __init__(self, sizes: Sequence[int], threads: Threads) -> None:
        self._threads = threads
        self.spans = [slice(*ends) for ends in itertools.pairwise(itertools.accumulate(sizes, initial=0))]
        self.hashes = np.zeros(sum(sizes), np.int64)
        """What is known of each row. Add to it before `hash_block`."""
        self._places = np.zeros(0, np.int32)

    def hash_block(self, block: int, values: Floats, is_number: Bools) -> None:
        table.hash_rows(values.view(np.int64), salts(len(is_number)) * is_number, self.hashes[self.spans[block]])

    def settle(self, groups: Sequence[Int32s] | None, group_count: int) -> None:
        """Order by group, and then by hash."""
        keys, row_bits, group_bits = np.empty_like(self.hashes), len(self.hashes).bit_length(), group_count.bit_length()

        def write(block: int) -> None:
            span, own = self.spans[block], groups[block] if groups else _NO_GROUPS
            table.sort_keys(self.hashes[span], own, span.start, group_bits, row_bits, keys[span])

        self._threads.map_batches(write, range(len(self.spans)))
        self._sort(keys, self._threads.count)
        self._places = np.empty(len(keys), np.int32)
        # No cut may fall among keys that are alike.
        starts = [some.start for some in self._threads.slices(len(keys), 1 if len(keys) > _SORT_ALONE else 0)]
        cuts = [0, *np.searchsorted(keys, keys[starts[1:]] >> row_bits << row_bits).tolist(), len(keys)]
        self._threads.map(
            lambda ends: table.settle(keys[slice(*ends)], self.hashes, row_bits, ends[0], self._places),
            list(itertools.pairwise(cuts)),
        )
        del self.hashes

    def arranged(self, blocks: list[Any]) -> NDArray[Any]:
        """The blocks as one array in that order. They are freed on the way."""
        whole = np.empty((len(self._places), *blocks[0].shape[1:]), blocks[0].dtype)

        def place(block: int) -> None:
            rows, blocks[block] = blocks[block], None
            if rows.ndim == 2:
                table.place_rows(rows, self._places[self.spans[block]], whole)
            else:
                whole[self._places[self.spans[block]]] = rows

        self._threads.map_batches(place, range(len(blocks)))
        return whole

    def _sort(self, keys: Int64s, threads: int) -> None:
        if threads == 1 or len(keys) < _SORT_ALONE:
            keys.sort()
        else:
            keys.partition(len(keys) // 2)
            self._threads.map(lambda half: self._sort(half, (threads + 1) // 2), np.split(keys, [len(keys) // 2]))
