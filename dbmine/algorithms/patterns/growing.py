"""One search for itemsets, which threads or workers run on some first items each."""

import dataclasses

import numpy as np

from dbmine.algorithms.patterns.baskets import Baskets, new_scratch
from dbmine.engine.threads import Threads
from dbmine.kernels import growth
from dbmine.kernels.baskets import Database
from dbmine.kernels.jit import Int32s, Int64s
from dbmine.kernels.kin import Kin

_KINDS = {"all": growth.ALL, "closed": growth.CLOSED, "maximal": growth.MAXIMAL}
_NO_ROWS = np.zeros(0, np.int64), np.zeros(0, np.int64), 0


@dataclasses.dataclass(frozen=True)
class Growth:
    supports: Int32s
    min_counts: Int32s
    kin: Kin
    kind: int
    looks_back: bool
    max_size: int
    longest: int
    limit: int
    most_bytes: int
    threads: Threads

    @classmethod
    def of(cls, baskets: Baskets, kind: str, max_size: int, limit: int, threads: Threads) -> Growth:
        looks_back = kind != "all" and baskets.is_whole
        limits = max_size, baskets.longest, limit, threads.memory.limit
        return cls(baskets.supports, baskets.min_counts, baskets.kin, _KINDS[kind], looks_back, *limits, threads)

    def has_given_up(self, found: Int64s) -> bool:
        return bool(found[growth.SETS] > self.limit or found[growth.BYTES] > self.most_bytes)

    def run(self, root: Database, items: range, found: Int64s, rows: growth.BitRows = _NO_ROWS) -> Int32s:
        """The records of the sets that begin with these items. They are incomplete if the search has given up."""
        return growth.grow(
            root,
            rows,
            self.supports,
            self.min_counts,
            self.kin,
            items.start,
            items.start if self.has_given_up(found) else items.stop,
            self.kind,
            self.looks_back,
            self.max_size,
            self.longest,
            self.limit,
            self.most_bytes,
            found,
            self.threads.stop,
            new_scratch(len(self.supports)),
        )
