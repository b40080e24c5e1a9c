"""The one neighbour search: equal rows are merged, put in cells, and searched in batches."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from dbmine.engine.threads import Threads
from dbmine.kernels import cells, neighbours, votes
from dbmine.kernels.jit import Floats, Int32s, Int64s, Singles
from dbmine.kernels.lanes import SINGLES
from dbmine.kernels.neighbours import CROWDED, SQUARED, Batch, Found
from dbmine.kernels.votes import Ballots

_ONLY_OWNER = np.zeros(1, np.int64)
_ROWS_ALONE = 1 << 13
_TASK_QUERIES, _QUERIES_ALONE = 1 << 13, 1 << 7
# These keep a batch's queries in the processor's cache, and its queues and lists small.
_BATCH_QUERIES, _BATCH_NUMBERS, _BATCH_WAITING, _LISTED = 2048, 1 << 16, 1 << 21, 1 << 20
_SPARE_ROOM, _MORE_ROOM = 8, 8


class Distinct(NamedTuple):
    points: Floats
    """In the order of their cells."""
    codes: Int32s
    """Each row's point."""

    def masses(self, weights: Floats | None = None) -> Floats:
        return np.bincount(self.codes, weights).astype(np.float64, copy=False)

    def ballots(self, labels: Int32s, weights: Floats | None = None) -> Ballots:
        """The weight of each class at each point."""
        amounts = np.ones(len(labels)) if weights is None else weights
        if len(self.points) == len(labels):
            rows = np.empty(len(labels), np.int64)
            rows[self.codes] = np.arange(len(labels))
            return Ballots(np.arange(len(labels) + 1), labels[rows], amounts[rows])
        classes = np.int64(labels.max() + 1)
        pairs, entries = np.unique(self.codes * classes + labels, return_inverse=True)
        starts = np.cumsum(np.bincount(pairs // classes + 1))
        return Ballots(starts, (pairs % classes).astype(np.int32), np.bincount(entries, amounts))


def distinct(points: Floats, threads: Threads) -> Distinct:
    codes, firsts = np.empty((2, len(points)), np.int32)
    slots = np.zeros(min(2 << len(points).bit_length(), 1 << 31), np.int32)
    keys = firsts[: cells.number_distinct(points.view(np.int64), slots, codes, firsts)].astype(np.int64)

    def split(largest: int, least: int) -> None:
        threads.map(
            lambda start: cells.split(
                points, keys[start : start + 2 * largest], largest, least, np.empty((2, points.shape[1]))
            ),
            range(0, len(keys), 2 * largest),
        )

    half = 1 << len(keys).bit_length() - 1
    while half > max(len(keys) // (4 * threads.count), _ROWS_ALONE):
        split(half, half)
        half //= 2
    split(half, SINGLES)
    keys &= 0xFFFFFFFF
    places = np.empty(len(keys), np.int32)
    places[codes[keys]] = np.arange(len(keys), dtype=np.int32)
    return Distinct(points.take(keys, axis=0), places[codes])


class Search:
    """Among points, of which each owner in turn has one of `sizes`, if there are several."""

    def __init__(self, points: Floats, masses: Floats, sizes: Sequence[int] = (), metric: int = SQUARED) -> None:
        self.masses, self._metric = masses, metric
        width, sizes = points.shape[1], sizes or [len(points)]
        counts = -(-np.array([0, *sizes])[:, None] // SINGLES ** np.arange(4))
        firsts, self._branches = counts.cumsum(axis=0), int(counts[:, cells.BRANCH].max())
        self._cells = cells.Cells(
            points,
            masses,
            firsts,
            np.empty((len(sizes), width + 1)),
            _aligned(firsts[-1, cells.LEAF], width),
            _aligned(firsts[-1, cells.BRANCH], 2 * width),
            _aligned(firsts[-1, cells.TOP], 2 * width),
        )
        self._cells.leaves[:] = self._cells.branches[:] = np.inf
        cells.lay_out(self._cells)

    def each(
        self,
        queries: Floats,
        k: int,
        use: Callable[[Found, Int64s], object],
        threads: Threads,
        runs: tuple[Int64s, Int64s] | None = None,
    ) -> None:
        """Call `use` with the neighbours of some queries and their rows. Those that are crowded come again."""
        cuts, owners = runs or (np.array([0, len(queries)]), _ONLY_OWNER)

        def search(rows: Int64s, room: int) -> None:
            step = max(_LISTED // room, 1)
            for some in np.split(rows, range(step, len(rows), step)) if len(rows) > step else [rows]:
                is_whole = some[-1] - some[0] < len(some)
                own = queries[some[0] : some[-1] + 1] if is_whole else queries[some]
                found = self._search(own, k, np.searchsorted(some, cuts), owners, room, threads)
                use(found, some)
                if found.counts.min() == CROWDED:
                    search(some[found.counts == CROWDED], room * _MORE_ROOM)

        shares = threads.count if len(queries) > _QUERIES_ALONE else 1
        tasks = min(shares * -(-len(queries) // (shares * _TASK_QUERIES)), len(queries))
        threads.map(
            lambda n: search(np.arange(len(queries) * n // tasks, len(queries) * (n + 1) // tasks), 2 * k + _SPARE_ROOM),
            range(tasks),
        )

    def tally(
        self,
        queries: Floats,
        k: int,
        ballots: Ballots,
        choices: int,
        threads: Threads,
        weighting: int = votes.UNIFORM,
        runs: tuple[Int64s, Int64s] | None = None,
    ) -> Floats:
        """For each query, the mean of its neighbours' ballots."""
        totals = np.zeros((len(queries), choices))
        self.each(
            queries, k, lambda found, rows: votes.tally(found, rows, self.masses, ballots, weighting, totals), threads, runs
        )
        return totals

    def _search(self, queries: Floats, k: int, cuts: Int64s, owners: Int64s, room: int, threads: Threads) -> Found:
        rows, width = queries.shape
        size = min(max(min(_BATCH_NUMBERS // width, _BATCH_WAITING // self._branches), 64), _BATCH_QUERIES, rows)
        queues = np.empty((SINGLES, size + 20), np.int32)
        queues[:, 0] = 0
        batch = Batch(
            np.empty((size, width), np.float32),
            np.empty(size, np.float32),
            np.empty((size, 4)),
            np.empty((size, 4), np.int32),
            np.empty((self._branches, size + 20), np.int32),
            queues,
            np.empty(queues.shape, np.float32),
            _aligned(1, 4),
        )
        found = Found(np.empty(rows, np.int32), np.empty((rows, room), np.int32), *np.empty((2, rows, room)))
        neighbours.search(self._cells, self._metric, float(k), queries, cuts, owners, batch, found, threads.stop)
        threads.check()
        return found


def _aligned(count: int, lines: int) -> Singles:
    """Wide vectors that start on a line of the cache."""
    room = np.empty(count * lines * SINGLES + 16, np.float32)
    start = -room.ctypes.data // 4 % 16
    return room[start : start + len(room) - 16].reshape(count, lines, SINGLES)
