"""Blocks on a Dask cluster. Each is the result of a task, which Dask places, and runs again if it is lost."""

import contextlib
import functools
import itertools
import math
import operator
import threading
import weakref
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from typing import Any

import dask.config
import distributed
import numpy as np
from numpy.typing import NDArray

from dbmine.engine.parts import BESIDE, FAN_IN, Block, Parts, Piece, added, arrays_of, join
from dbmine.engine.threads import Threads
from dbmine.errors import ResourceError

CAPACITY = 1 << 26
_POLL_SECONDS = 0.1
_MOST_DIRECT, _LEAST_BAND = 1 << 12, 4
# Ids and ranks are sent to the workers on purpose, so Dask's advice on large graphs would mislead.
_NO_ADVICE = {"distributed.admin.large-graph-warning-threshold": "1 PB"}
# Dask's settings belong to the process: two threads that overlap would each restore the other's.
_configuring = threading.Lock()


class Cluster:
    def __init__(self, client: distributed.Client, threads: Threads) -> None:
        if client.status != "running":
            raise ResourceError(f"the Dask client is {client.status}. Connect again with one that is running")
        self._client, self._threads = client, threads
        self.hands = max(sum(client.nthreads().values()), 1)
        # A failure's traceback may keep some futures for long, and with them the workers' memory.
        self._futures: weakref.WeakValueDictionary[str, Any] = weakref.WeakValueDictionary()
        threads.on_cancel.append(functools.partial(_release, self._futures))

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Dask looks into plain arguments for tasks of its own, so pass futures, and put the rest in a partial."""
        return self.map(function, *([argument] for argument in arguments))[0]

    def each(self, function: Callable[[Any], Any], inputs: Sequence[Any]) -> list[Any]:
        """A task for each input. The function is sent once, and workers fetch it from each other."""
        shared = self.submit(functools.partial(_first, function), None)
        return self.map(operator.call, [shared] * len(inputs), inputs)

    def map(self, function: Callable[..., Any], *inputs: Sequence[Any]) -> list[Any]:
        with _reported(), _configuring, dask.config.set(_NO_ADVICE):
            self._threads.check()
            futures = list(self._client.map(function, *inputs, pure=False))
        self._futures.update({future.key: future for future in futures})
        return futures

    def merged(self, merge: Callable[[Sequence[Any]], Any], futures: Sequence[Any]) -> Any:
        while len(futures) > 1:
            futures = self.each(merge, [futures[at : at + FAN_IN] for at in range(0, len(futures), FAN_IN)])
        return futures[0]

    def results(self, futures: Sequence[Any]) -> list[Any]:
        with _reported():
            for future in futures:
                while not future.done():
                    self._threads.check()
                    with contextlib.suppress(TimeoutError):
                        future.exception(_POLL_SECONDS)
            return list(self._client.gather(list(futures)))


def _release(futures: weakref.WeakValueDictionary[str, Any]) -> None:
    for reference in futures.valuerefs():
        if (future := reference()) is not None:
            future.release()


@contextlib.contextmanager
def _reported() -> Iterator[None]:
    try:
        yield
    except (distributed.KilledWorker, CancelledError, distributed.client.ClosedClientError) as error:
        raise ResourceError(f"the cluster could not finish the work: {error}") from None


class ClusterParts(Parts):
    """Each future gives a block, and the result of the function that last wrote to it."""

    capacity = CAPACITY

    def __init__(self, cluster: Cluster, futures: list[Any]) -> None:
        self._cluster, self._futures, self.hands = cluster, futures, cluster.hands

    def __len__(self) -> int:
        return len(self._futures)

    def map[Result](self, function: Callable[[Block], Result], writes: Collection[str] | None = None) -> list[Result]:
        return self._cluster.results(self._apply(function, writes))

    def reduce[Result](
        self,
        function: Callable[[Block], Result],
        merge: Callable[[Sequence[Result]], Result] = added,
        writes: Collection[str] | None = None,
    ) -> Result:
        return self._cluster.results([self._cluster.merged(merge, self._apply(function, writes))])[0]  # type: ignore[no-any-return]

    def collect(self, function: Callable[[Block], Block]) -> Parts:
        pieces = self._apply(functools.partial(_copied, function), None)
        return ClusterParts(self._cluster, [self._cluster.submit(functools.partial(_joined, {}), *pieces)])

    def beside(self, single: Parts) -> Parts:
        assert isinstance(single, ClusterParts)
        return ClusterParts(self._cluster, self._cluster.map(_beside, self._futures, single._futures * len(self)))

    def only(self, positions: Iterable[int]) -> Parts:
        return ClusterParts(self._cluster, [self._futures[position] for position in positions])

    def hand_over(self, positions: Sequence[int]) -> Parts:
        parts = self.only(positions)
        for position in positions:
            self._futures[position] = None
        return parts

    def clear(self) -> None:
        self._futures = []

    def _for_routing(self) -> Parts:
        """Workers read blocks of about the usual size, so the rows need not travel twice."""
        return self

    def _assemble(self, blocks: Sequence[tuple[Sequence[Piece], Block]]) -> Parts:
        count = sum(len(pieces) for pieces, _ in blocks)
        band = math.isqrt(count // max(len(self), len(blocks)))
        if count < _MOST_DIRECT or band < _LEAST_BAND:
            return self._gather(blocks)
        halfway, onward = _in_two_stages([pieces for pieces, _ in blocks], band)
        return self._gather([(pieces, {}) for pieces in halfway])._gather(
            [(pieces, facts) for pieces, (_, facts) in zip(onward, blocks, strict=True)]
        )

    def _gather(self, blocks: Sequence[tuple[Sequence[Piece], Block]]) -> ClusterParts:
        """Pieces are cut where they lie, so that only the rows that are wanted travel."""
        runs = [[np.array(list(run)) for _, run in itertools.groupby(pieces, _holder)] for pieces, _ in blocks]
        flat = list(itertools.chain.from_iterable(runs))
        slices = iter(self._cluster.map(_sliced, [self._futures[run[0, 0]] for run in flat], flat))
        joins = [functools.partial(_joined, facts) for _, facts in blocks]
        futures = self._cluster.map(_spread_call, joins, [[next(slices) for _ in own] for own in runs])
        return ClusterParts(self._cluster, futures)

    def _apply(self, function: Callable[[Block], Any], writes: Collection[str] | None) -> list[Any]:
        if writes is None:
            return self._cluster.each(functools.partial(_read, function), self._futures)
        self._futures = self._cluster.each(functools.partial(_write, function, writes), self._futures)
        return self._cluster.map(_result, self._futures)


def _in_two_stages(blocks: Sequence[Sequence[Piece]], band: int) -> tuple[list[list[Piece]], list[list[Piece]]]:
    """A task for each pair of blocks would swamp the scheduler. So rows go from bands of blocks to bands, and on.

    Returns the pieces of the blocks halfway, and the pieces of those that make each final one.
    """
    halfway: list[list[Piece]] = []
    onward: list[list[Piece]] = [[] for _ in blocks]
    for first in range(0, len(blocks), band):
        bound = sorted((*piece, n) for n in range(first, min(first + band, len(blocks))) for piece in blocks[n])
        for _, together in itertools.groupby(bound, lambda piece: piece[0] // band):
            rows, pieces = 0, []
            for holder, start, end, target in together:
                pieces.append((holder, start, end))
                onward[target].append((len(halfway), rows, rows := rows + end - start))
            halfway.append(pieces)
    return halfway, onward


Held = tuple[Block, Any]
_holder = operator.itemgetter(0)


def _first[Result](value: Result, _unused: None) -> Result:
    return value


def _spread_call[Result](function: Callable[..., Result], arguments: Sequence[Any]) -> Result:
    return function(*arguments)


def _result(held: Held) -> Any:
    return held[1]


def _read[Result](function: Callable[[Block], Result], held: Held) -> Result:
    return function(dict(held[0]))


def _write(function: Callable[[Block], Any], writes: Collection[str], held: Held) -> Held:
    """A task must leave its input as it is, since Dask may need that again."""
    block = {name: np.array(value) if name in writes else value for name, value in held[0].items()}
    return block, function(block)


def _copied(function: Callable[[Block], Block], block: Block) -> Block:
    return join([function(block)])


def _beside(held: Held, other: Held) -> Held:
    return {**held[0], BESIDE: other[0]}, None


def _sliced(held: Held, pieces: NDArray[np.int64]) -> Block:
    """A copy, since a slice of an Arrow array would be sent with all of its buffers."""
    arrays = arrays_of(held[0])
    return join([{name: array[start:end] for name, array in arrays.items()} for _, start, end in pieces.tolist()])


def _joined(facts: Block, *pieces: Block) -> Held:
    return {**join(pieces), **facts}, None
