"""Sweeps over one large graph, a fixed number of blocks at once, wherever its edges lie and on any threads."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from dbmine.algorithms.graphs import PageRank
from dbmine.engine.parts import added
from dbmine.engine.spool import load
from dbmine.engine.threads import Threads
from dbmine.kernels import pagerank as kernels
from dbmine.kernels.jit import Bools, Floats, Int64s
from dbmine.kernels.tiles import EXTREME

SHARED_EDGES = 2_000_000
"""Below this many edges, waking other threads takes longer than the work that they would do."""
_BLOCKS_AT_ONCE = 4
# A block with so many times the usual number of edges would keep the other threads waiting.
_CROWDED = 2.5

Inflows = Callable[[range, range], Callable[[int], Floats]]
"""From a stage's blocks, and the nodes that have published since the last stage, to what each block receives."""


class Nodes(NamedTuple):
    """What `kernels.Walk` has for each node. Any of the arrays may be in the spool."""

    ranks: Any
    scales: Any
    loops: Any
    is_target: Any
    changes: Any


def start_walk(options: PageRank, totals: Floats, loops: Floats, is_target: Bools) -> Nodes:
    """From the weights that leave each node, and those of its self-loops. Both are overwritten."""
    size, plain = len(totals), options.iterations is not None
    # A bad weight spoils the numbers of its own group only, which is left out.
    with np.errstate(all="ignore"):
        loops = np.zeros(size) if plain else np.divide(loops, totals, out=loops, where=loops > 0)
        totals[are_extreme(totals)] = 1
        scales = np.reciprocal(totals, out=totals, where=totals > 0)
    # Starting at the targets keeps a node that they cannot reach at exactly 0.
    ranks = np.ones(size) if plain else is_target.astype(np.float64)
    return Nodes(ranks, scales, loops, is_target, new_changes(size))


def are_extreme(totals: Floats) -> Bools:
    return (totals > EXTREME) | ((totals > 0) & (totals < 1 / EXTREME))


def new_changes(size: int) -> Any:
    return np.zeros((kernels.WINDOW, size), np.float32)


def settings(options: PageRank, threads: Threads) -> tuple[float, float, int, bool, Any]:
    steps = options.max_iterations if options.iterations is None else options.iterations
    return options.damping, options.tolerance, steps, options.iterations is not None, threads.stop


def on_threads(gather: Callable[[int, int, int], Floats], counts: Int64s, threads: Threads) -> Inflows:
    """`gather(block, shares, share)` is what a block receives by one share of its edges, of which it has `counts`."""
    crowded = np.flatnonzero(counts > _CROWDED * counts.mean()).tolist()

    def inflows(stage: range, _: range) -> Callable[[int], Floats]:
        shared = {
            block: added(threads.map(functools.partial(gather, block, _BLOCKS_AT_ONCE), range(_BLOCKS_AT_ONCE)))
            for block in crowded
            if block in stage
        }
        return lambda block: shared[block] if block in shared else gather(block, 1, 0)

    return inflows


class Sweeps:
    def __init__(self, blocks: Sequence[Nodes], sent: Floats, inflows: Inflows, threads: Threads) -> None:
        self._blocks, self._sent, self._inflows, self._threads = blocks, sent, inflows, threads
        self._size, self._all = len(blocks[0].ranks), range(len(blocks))
        self._fresh, self._stages = range(0), [self._all]
        self._target_count = sum(np.count_nonzero(load(nodes.is_target)) for nodes in blocks)

    def converge(self, options: PageRank, edge_count: int, is_backward: bool) -> float:
        """Returns the last change. A graph that is small enough for `kernels.solve` gets the same sweeps as there."""
        if options.iterations is None:
            width = _BLOCKS_AT_ONCE if edge_count >= SHARED_EDGES else 1
            self._stages = [self._all[first : first + width] for first in self._all[::width]]
        if is_backward:
            self._stages.reverse()
        converge = kernels.converging(Sweeps._sweep, Sweeps._restart, Sweeps._products, Sweeps._change, Sweeps._move)
        return converge(self, *settings(options, self._threads))

    def _sweep(self, row: int, damping: float, jumping: float, plain: bool) -> Any:
        def update(inflow: Callable[[int], Floats], block: int) -> tuple[float, float, float]:
            received, (ranks, scales, loops, is_target, changes) = inflow(block), map(load, self._blocks[block])
            jump = jumping / self._target_count
            return kernels.settle(ranks, scales, loops, is_target, changes[row], received, damping, jump)

        sums = []
        for stage in self._stages:
            sums += self._threads.map(functools.partial(update, self._inflows(stage, self._fresh)), stage)
            for block in () if plain else stage:
                self._publish(damping, block)
            self._fresh = range(stage.start * self._size, stage.stop * self._size)
        return added(sums)

    def _publish(self, damping: float, block: int) -> float:
        nodes = self._blocks[block]
        return kernels.publish(load(nodes.ranks), load(nodes.scales), self._sent[block * self._size :], damping)

    def _restart(self, damping: float) -> float:
        self._fresh = range(len(self._sent))
        return sum(self._threads.map(functools.partial(self._publish, damping), self._all))

    def _products(self) -> Any:
        return added(self._each(lambda _, *changes: kernels.multiply_changes(*changes)))

    def _change(self, weights: Floats) -> float:
        return sum(self._each(lambda _, changes, start, end: kernels.blended_size(changes, start, end, weights)))

    def _move(self, weights: Floats) -> None:
        self._each(lambda ranks, changes, start, end: kernels.blend(load(ranks), changes, start, end, weights))

    def _each[Result](self, function: Callable[..., Result]) -> list[Result]:
        return self._threads.map(lambda own: function(own.ranks, load(own.changes), 0, len(own.ranks)), self._blocks)
