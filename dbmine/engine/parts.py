"""Rows in blocks, which may lie in memory, in the spool or on a cluster. Drivers send functions to them.

A function that is to run on a cluster must pickle, as a `functools.partial` of a module's function does. It may run
twice, if a worker is lost, and must then give the same.
"""

import abc
import bisect
import functools
import itertools
import operator
from collections.abc import Callable, Collection, Iterable, Iterator, MutableMapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dbmine.engine.spool import Stored, concatenated
from dbmine.engine.threads import Threads

Block = MutableMapping[str, Any]
"""Arrays by name, and any small facts. To be cut or shuffled, its arrays must have a row for each row."""
Piece = tuple[int, int, int]
"""A block's position, and the start and end of some of its rows."""

START = "start"
"""In a block that `cut` made: the number of rows before it in its series."""
NUMBER = "number"
"""In a block that `cut` or `shuffle` made: its position."""
BESIDE = "beside"
FAN_IN = 16
"""Results are merged so many at a time, wherever the blocks lie, and so sums come out the same to the last bit."""
_ARRAYS = np.ndarray, pa.Array, Stored
_LEAST_BLOCK, _LARGEST_BLOCK = 1 << 18, 1 << 25


def added(results: Sequence[Any]) -> Any:
    """The sum of numbers or arrays, or of tuples of them, field by field."""
    if isinstance(results[0], tuple):
        return tuple(map(added, zip(*results, strict=True)))
    # sum() corrects its rounding, so its result would depend on how many are merged at a time.
    return functools.reduce(operator.add, results)


class Parts(abc.ABC):
    is_resident = False
    """Whether the rows were all kept in this process's memory, which leaves room to work on them at once."""
    hands: int
    """How many blocks can be worked on at a time."""
    capacity: int
    """The bytes of a block that leave each hand room for a few copies."""

    @abc.abstractmethod
    def __len__(self) -> int: ...

    @abc.abstractmethod
    def map[Result](self, function: Callable[[Block], Result], writes: Collection[str] | None = None) -> list[Result]:
        """The function's result for each block. Results come to this process, so they should be small.

        Unless `writes` is None, the function may set and delete fields, and change those that it names in place.
        """

    @abc.abstractmethod
    def reduce[Result](
        self,
        function: Callable[[Block], Result],
        merge: Callable[[Sequence[Result]], Result] = added,
        writes: Collection[str] | None = None,
    ) -> Result:
        """The same, with the results merged from left to right, in any number of calls. There must be a block."""

    def total[Result](
        self, function: Callable[[Block], Result], merge: Callable[[Sequence[Result]], Result] = added
    ) -> Result:
        """`reduce`, for results so large that this process should hold only one for each hand."""
        return self.reduce(function, merge)

    @abc.abstractmethod
    def collect(self, function: Callable[[Block], Block]) -> Parts:
        """One block, of the rows that the function makes from each. They do not come to this process."""

    @abc.abstractmethod
    def beside(self, single: Parts) -> Parts:
        """These blocks, for reading, each with the other's one block as its field BESIDE."""

    @abc.abstractmethod
    def only(self, positions: Iterable[int]) -> Parts:
        """Some of the blocks. Once one of the two has changed an array in place, the other must not be used."""

    @abc.abstractmethod
    def hand_over(self, positions: Sequence[int]) -> Parts:
        """The same, but this one lets them go, and may not be asked for them again."""

    @abc.abstractmethod
    def clear(self) -> None:
        """Let the blocks go."""

    @abc.abstractmethod
    def _assemble(self, blocks: Sequence[tuple[Sequence[Piece], Block]]) -> Parts:
        """New blocks, each of some pieces of these and some facts."""

    def measure(self) -> tuple[list[int], int]:
        """Each block's rows, and the bytes of them all."""
        found = self._measure_each()
        return [rows for rows, _ in found], sum(size for _, size in found)

    def _measure_each(self) -> list[tuple[int, int]]:
        return self.map(_measure)

    def cut(self, *series: Sequence[int]) -> Parts:
        """A block for the rows between each two bounds of each series. It shares them with this, as `only` does."""
        starts = list(itertools.accumulate(self.measure()[0], initial=0))

        def pieces(first: int, last: int) -> list[Piece]:
            holders = range(bisect.bisect_right(starts, first) - 1, bisect.bisect_left(starts, last))
            found = [(at, max(first - starts[at], 0), min(last, starts[at + 1]) - starts[at]) for at in holders]
            return found or [(0, 0, 0)]

        spans = enumerate((*span, bounds[0]) for bounds in series for span in itertools.pairwise(bounds))
        return self._assemble([(pieces(a, b), {NUMBER: n, START: a - origin}) for n, (a, b, origin) in spans])

    def evened(self) -> Parts:
        """The rows in blocks of the usual size. This one is left empty."""
        rows, size = self.measure()
        evened = self.cut(even_bounds(sum(rows), self.count_for(size)))
        self.clear()
        return evened

    def _for_routing(self) -> Parts:
        return self.evened()

    def count_for(self, size: int) -> int:
        """Into how many blocks to put so many bytes."""
        return max(-(-size // self.capacity), self.hands)

    def shuffle(self, route: Callable[[Block], NDArray[Any]], count: int) -> Parts:
        """`count` blocks, with each row in the one that `route` gives it, or dropped for -1. This one is left empty.

        Rows keep their order. `route` may set and delete fields.
        """
        return self._for_routing().deal(functools.partial(_sort_by_route, route, count), count)

    def deal(self, split: Callable[[Block], Sequence[int]], count: int) -> Parts:
        """The same, where `split` itself leaves a block with the rows for each in turn, and returns their bounds."""
        ends = self.map(split, writes=())
        pieces = [
            [(at, own[n], own[n + 1]) for at, own in enumerate(ends) if own[n] < own[n + 1]] for n in range(count)
        ]
        dealt = self._assemble([(own or [(0, 0, 0)], {NUMBER: n}) for n, own in enumerate(pieces)])
        self.clear()
        return dealt


def even_bounds(rows: int, count: int) -> list[int]:
    return [rows * part // count for part in range(count + 1)]


def arrays_of(block: Block) -> dict[str, Any]:
    return {name: value for name, value in block.items() if isinstance(value, _ARRAYS)}


def _measure(block: Block) -> tuple[int, int]:
    arrays = arrays_of(block).values()
    return len(next(iter(arrays), ())), sum(array.nbytes for array in arrays)


def join(blocks: Sequence[Block]) -> Block:
    return {name: concatenated([block[name] for block in blocks]) for name in arrays_of(blocks[0])}


def keep_rows(block: Block, rows: NDArray[Any]) -> None:
    """Leave a block with the rows at these positions."""
    for name in list(block):
        if isinstance(value := block[name], pa.Array):
            block[name] = value.take(rows)
        elif isinstance(value, np.ndarray):
            block[name] = value.take(rows, axis=0)


def _sort_by_route(route: Callable[[Block], NDArray[Any]], count: int, block: Block) -> list[int]:
    # NumPy sorts short integers by radix.
    places = route(block).astype(np.int16 if count < 1 << 15 else np.int32)
    order = np.argsort(places, kind="stable")
    ends = np.searchsorted(places, np.arange(count + 1, dtype=places.dtype), sorter=order)
    keep_rows(block, order[ends[0] :])
    return (ends - ends[0]).tolist()  # type: ignore[no-any-return]


class _Joined(Stored):
    def __init__(self, pieces: list[Any]) -> None:
        self._pieces, self.nbytes = pieces, sum(piece.nbytes for piece in pieces)

    def __len__(self) -> int:
        return sum(map(len, self._pieces))

    def __getitem__(self, rows: slice) -> Any:
        own, starts = range(len(self))[rows], itertools.accumulate(map(len, self._pieces), initial=0)
        pairs = zip(self._pieces, starts, strict=False)
        pieces = [piece[max(own.start - start, 0) : max(own.stop - start, 0)] for piece, start in pairs]
        return _joined([piece for piece in pieces if len(piece)] or pieces[:1])

    def load(self) -> Any:
        return concatenated(self._pieces)


def _joined(pieces: list[Any]) -> Any:
    return pieces[0] if len(pieces) == 1 else _Joined(pieces)


class _Opened(MutableMapping[str, Any]):
    """A block whose fields are loaded as they are asked for."""

    def __init__(self, block: Block) -> None:
        self.fields = dict(block)
        self.loaded: dict[int, tuple[Any, Stored]] = {}
        """Each array that was loaded and what it came from, by the array's identity."""

    def __getitem__(self, name: str) -> Any:
        if isinstance(stored := self.fields[name], Stored):
            self.fields[name] = array = stored.load()
            self.loaded[id(array)] = array, stored
        return self.fields[name]

    def __setitem__(self, name: str, value: Any) -> None:
        self.fields[name] = value

    def __delitem__(self, name: str) -> None:
        del self.fields[name]

    def __contains__(self, name: object) -> bool:
        return name in self.fields

    def __iter__(self) -> Iterator[str]:
        return iter(self.fields)

    def __len__(self) -> int:
        return len(self.fields)


class LocalParts(Parts):
    """Blocks in this process's memory, and in its spool once that is full."""

    def __init__(self, blocks: list[Block], threads: Threads, is_resident: bool = True) -> None:
        self.blocks, self.is_resident, self._threads = blocks, is_resident, threads
        self.hands = threads.count
        self.capacity = min(max(threads.memory.limit // (16 * threads.count), _LEAST_BLOCK), _LARGEST_BLOCK)

    def __len__(self) -> int:
        return len(self.blocks)

    def map[Result](self, function: Callable[[Block], Result], writes: Collection[str] | None = None) -> list[Result]:
        return self._threads.map(functools.partial(self._apply, function, writes), self.blocks)

    def reduce[Result](
        self,
        function: Callable[[Block], Result],
        merge: Callable[[Sequence[Result]], Result] = added,
        writes: Collection[str] | None = None,
    ) -> Result:
        apply = functools.partial(self._apply, function, writes)
        if len(self.blocks) == 1:
            return self._threads.map(apply, self.blocks)[0]
        span = next(FAN_IN**n for n in itertools.count() if FAN_IN ** (n + 1) >= len(self.blocks))
        return self._merged(apply, merge, self.blocks, span)

    def total[Result](
        self, function: Callable[[Block], Result], merge: Callable[[Sequence[Result]], Result] = added
    ) -> Result:
        batches = itertools.batched(range(len(self)), self.hands, strict=False)
        sums = (self.only(some).reduce(function, merge) for some in batches)
        return functools.reduce(lambda *both: merge(both), sums)

    def _merged[Result](
        self,
        apply: Callable[[Block], Result],
        merge: Callable[[Sequence[Result]], Result],
        blocks: list[Block],
        span: int,
    ) -> Result:
        """Depth first, so that few results are held."""
        if span == 1:
            merged, step = list[Result](), FAN_IN if self.is_resident else 2 * self.hands
            for at in range(0, len(blocks), step):
                merged = [merge([*merged, *self._threads.map(apply, blocks[at : at + step])])]
            return merged[0]
        starts = range(0, len(blocks), span)
        return merge([self._merged(apply, merge, blocks[at : at + span], span // FAN_IN) for at in starts])

    def collect(self, function: Callable[[Block], Block]) -> Parts:
        # Copies, since a view would keep its file mapped.
        return LocalParts([join(self.map(lambda block: join([function(block)])))], self._threads)

    def beside(self, single: Parts) -> Parts:
        [other] = single.map(dict)
        return LocalParts([{**block, BESIDE: other} for block in self.blocks], self._threads, self.is_resident)

    def only(self, positions: Iterable[int]) -> Parts:
        return LocalParts([dict(self.blocks[at]) for at in positions], self._threads, self.is_resident)

    def hand_over(self, positions: Sequence[int]) -> Parts:
        parts = self.only(positions)
        for position in positions:
            self.blocks[position] = {}
        return parts

    def clear(self) -> None:
        self.blocks = []

    def _measure_each(self) -> list[tuple[int, int]]:
        """Without loading them."""
        return list(map(_measure, self.blocks))

    def _assemble(self, blocks: Sequence[tuple[Sequence[Piece], Block]]) -> Parts:
        names = list(arrays_of(self.blocks[0]))
        assembled: list[Block] = [
            {name: _joined([self.blocks[at][name][start:end] for at, start, end in pieces]) for name in names}
            | dict(facts)
            for pieces, facts in blocks
        ]
        return LocalParts(assembled, self._threads, self.is_resident)

    def _apply[Result](
        self, function: Callable[[Block], Result], writes: Collection[str] | None, block: Block
    ) -> Result:
        opened = _Opened(block)
        result = function(opened)
        if writes is not None:
            # What was joined from pieces is a copy of them, so a change to it must be stowed.
            changed = [block[name] for name in writes if isinstance(block.get(name), _Joined)]
            known = {id(value): value for value in block.values()}
            known |= {key: stored for key, (_, stored) in opened.loaded.items() if stored not in changed}
            block.clear()
            for name, value in opened.fields.items():
                block[name] = known[id(value)] if id(value) in known else self._stow(value)
        return result

    def _stow(self, value: Any) -> Any:
        # A view of a loaded array would keep all of that in memory, or its file mapped.
        is_borrowed = isinstance(value, np.ndarray) and value.base is not None and not self.is_resident
        return self._threads.memory.stow(value, copy=is_borrowed)

    def take(self, field: str) -> list[Any]:
        """Hand over a field, in memory."""
        values = [block.pop(field) for block in self.blocks]
        return [concatenated([value]) if isinstance(value, Stored) else value for value in values]
