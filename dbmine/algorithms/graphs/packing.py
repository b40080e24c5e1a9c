"""Deals rows into blocks of about even size by a key, such as their group or their tile."""

from typing import NamedTuple

import numpy as np

from dbmine.kernels.jit import Bools, Int32s, Int64s


class Packing(NamedTuple):
    """Each block has consecutive keys, or a share of the rows of one."""

    firsts: Int32s
    """Each key's first block."""
    spreads: Int32s
    """Each key's number of blocks."""

    def route(self, keys: Int32s) -> Int32s:
        blocks = self.firsts.take(keys)
        if self.spreads.max() > 1:
            blocks += np.arange(len(keys), dtype=np.int32) % self.spreads.take(keys)
        return blocks

    def ranges(self) -> list[range]:
        """Each block's keys."""
        blocks = np.arange(self.firsts[-1] + self.spreads[-1])
        starts, ends = (np.searchsorted(own, blocks, "right") for own in (self.firsts + self.spreads, self.firsts))
        return list(map(range, starts.tolist(), ends.tolist(), strict=True))


def pack(sizes: Int64s, most: int, breaks: Bools, may_split: Bools | bool) -> Packing:
    """A block ends with the key that fills it, and before each of `breaks`."""
    spreads = np.where(may_split & (sizes > most), -(-sizes // most), 1).astype(np.int32)
    begins = breaks | (spreads > 1) | (np.diff((np.cumsum(sizes) - sizes) // most, prepend=-1) > 0)
    return Packing(np.cumsum(begins * spreads, dtype=np.int32) - spreads, spreads)
