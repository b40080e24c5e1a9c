"""PageRank (Brin and Page, 1998) by block Gauss-Seidel sweeps, with reduced-rank extrapolation (Sidi, 2008).

A sweep updates each block from the newest ranks, and solves for self-loops exactly. What jumps is held at its
value from before the sweep, so ranks need no rescaling until the end. If a sweep changes them by c in sum, a plain
step from its result changes them by at most c: the sweep's change is a safe test of convergence.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dbmine.kernels.jit import (
    Bools,
    Floats,
    Int64s,
    Singles,
    array_helper,
    helper,
    index,
    kernel,
    prefetch,
    read_ahead,
    summing_helper,
    weight_of,
)
from dbmine.kernels.tiles import BLOCK_BITS, BLOCKS, FIRST_NODE, FIRST_TILE, NODES, SEGMENTS, Edges, corner, ends, later

WINDOW = 6
"""The number of sweeps whose changes go into one extrapolation."""
# Sweeps that shrink the change this much each time do as well alone.
_QUICK = 0.27
_RIDGE = 1e-12
CACHED_NODES = 1 << 17
_AHEAD = 96
_CACHED_CHANGES = 1 << 11


class Walk(NamedTuple):
    """Tiled graphs, and the state of the walk on them."""

    layout: Int64s
    starts: Int64s
    edges: Edges
    weights: Floats
    scales: Floats
    """What turns a node's rank into what each edge carries, times its weight. 0 for a dead end."""
    loops: Floats
    """The share of a node's rank that its self-loops return."""
    is_target: Bools
    target_counts: Int64s
    backward: Bools
    """For each group, whether most edges lead down the numbering, so that sweeps should too."""
    ranks: Floats
    sent: Floats
    changes: Singles
    """The last WINDOW sweeps' changes, a row each. Single precision is enough to steer by."""


@kernel
def gather(
    starts: Int64s,
    edges: Edges,
    weights: Floats,
    first: tuple[int, int, int],
    far: bool,
    sent: Floats,
    received: Floats,
) -> None:
    """Carry what is sent along some consecutive tiles of one block, given the corner of the first.

    If the ranks are `far`, beyond the cache, they are fetched ahead. Nearer ones are quicker without that.
    """
    _gather(starts, edges, weights, first, far, sent, received)


@helper
def _gather(
    starts: Int64s,
    edges: Edges,
    weights: Floats,
    first: tuple[int, int, int],
    far: bool,
    sent: Floats,
    received: Floats,
) -> None:
    for step in range(len(starts) - 1):
        start, end, tile = starts[step], starts[step + 1], later(first, step)
        start = _carry_run(edges, weights, start, end, tile, sent, received)
        split = max(start, end - _AHEAD) if far else start
        for place in range(start, split):
            read_ahead(edges, place)
            source, target = ends(edges[index(place + _AHEAD)], tile)
            prefetch(sent, source)
            prefetch(received, target)
            _carry(edges, weights, place, tile, sent, received)
        for place in range(split, end):
            _carry(edges, weights, place, tile, sent, received)


@helper
def _carry_run(
    edges: Edges, weights: Floats, start: int, end: int, tile: tuple[int, int, int], sent: Floats, received: Floats
) -> int:
    """Carry along a tile's first edges, while they have one target. Returns the next edge."""
    if start == end:
        return start
    hub, total = ends(edges[index(start)], tile)[1], 0.0
    while start < end:
        source, target = ends(edges[index(start)], tile)
        if target != hub:
            break
        total += sent[source] * weight_of(weights, start)
        start += 1
    received[hub] += total
    return start


@helper
def _carry(
    edges: Edges, weights: Floats, place: int, tile: tuple[int, int, int], sent: Floats, received: Floats
) -> None:
    source, target = ends(edges[index(place)], tile)
    if len(weights):
        read_ahead(weights, place)
        received[target] += sent[source] * weights[index(place)]
    else:
        received[target] += sent[source]


@summing_helper
def _settle(
    ranks: Floats,
    scales: Floats,
    loops: Floats,
    is_target: Bools,
    changes: Singles,
    received: Floats,
    damping: float,
    jump: float,
) -> tuple[float, float, float]:
    total = change = stuck = 0.0
    for node in range(len(ranks)):
        old = ranks[node]
        difference = (damping * received[node] + jump * is_target[node] - old) / (1 - damping * loops[node])
        ranks[node], changes[node], received[node] = old + difference, difference, 0.0
        total += old + difference
        change += abs(difference)
        stuck += old + difference if scales[node] == 0 else 0.0
    return total, change, (1 - damping) * total + damping * stuck


@kernel
def settle(
    ranks: Floats,
    scales: Floats,
    loops: Floats,
    is_target: Bools,
    changes: Singles,
    received: Floats,
    damping: float,
    jump: float,
) -> tuple[float, float, float]:
    """New ranks from what some nodes received. Returns the sums of the ranks, of their change, and of what jumps."""
    return _settle(ranks, scales, loops, is_target, changes, received, damping, jump)


@summing_helper
def _publish(ranks: Floats, scales: Floats, sent: Floats, damping: float) -> float:
    jumping = 0.0
    for node in range(len(ranks)):
        sent[node] = ranks[node] * scales[node]
        jumping += ranks[node] * (1 - damping * (scales[node] != 0))
    return jumping


@kernel
def publish(ranks: Floats, scales: Floats, sent: Floats, damping: float) -> float:
    """Let other nodes see these ranks, and return how much of them jumps."""
    return _publish(ranks, scales, sent, damping)


@summing_helper
def _multiply_changes(changes: Singles, start: int, end: int, products: Floats) -> None:
    for row in range(WINDOW):
        for column in range(row + 1):
            product = 0.0
            for node in range(start, end):
                product += np.float64(changes[row, index(node)]) * changes[column, index(node)]
            products[row, column] = products[column, row] = products[row, column] + product


@kernel
def multiply_changes(changes: Singles, start: int, end: int) -> Floats:
    products = np.zeros((WINDOW, WINDOW))
    for first in range(start, end, _CACHED_CHANGES):
        _multiply_changes(changes, first, min(first + _CACHED_CHANGES, end), products)
    return products


@summing_helper
def _blended_size(changes: Singles, start: int, end: int, weights: Floats) -> float:
    size = 0.0
    for node in range(start, end):
        blended = 0.0
        for row in range(WINDOW):
            blended += weights[row] * changes[row, index(node)]
        size += abs(blended)
    return size


@kernel
def blended_size(changes: Singles, start: int, end: int, weights: Floats) -> float:
    return _blended_size(changes, start, end, weights)


@kernel
def blend(ranks: Floats, changes: Singles, start: int, end: int, weights: Floats) -> None:
    """The ranks after a sweep are today's less the later changes, so each change is undone by the weights before it."""
    for first in range(start, end, _CACHED_CHANGES):
        undone = 0.0
        for row in range(1, WINDOW):
            undone += weights[row - 1]
            for node in range(first, min(first + _CACHED_CHANGES, end)):
                ranks[index(node)] -= undone * changes[row, index(node)]


@kernel
def _least_blend(products: Floats, weights: Floats) -> bool:
    """The weights, summing to 1, that minimise the quadratic form, by Gauss-Jordan elimination. False if none do."""
    for row in range(WINDOW):
        products[row, row] *= 1 + _RIDGE
        weights[row] = 1.0
    for pivot in range(WINDOW):
        if products[pivot, pivot] <= 0:
            return False
        for row in range(WINDOW):
            factor = products[row, pivot] / products[pivot, pivot] if row != pivot else 0.0
            weights[row] -= factor * weights[pivot]
            for column in range(WINDOW):
                products[row, column] -= factor * products[pivot, column]
    total = 0.0
    for row in range(WINDOW):
        weights[row] /= products[row, row]
        total += weights[row]
    for row in range(WINDOW):
        weights[row] /= total
    return True


def converging(
    sweep: Callable[[Any, int, float, float, bool], tuple[float, float, float]],
    restart: Callable[[Any, float], float],
    products: Callable[[Any], Floats],
    size: Callable[[Any, Floats], float],
    move: Callable[[Any, Floats], None],
) -> Callable[[Any, float, float, int, bool, Int64s], float]:
    """The loop of sweeps over a whole graph's `settle`, `publish`, `multiply_changes`, `blended_size` and `blend`.

    It is compiled for small graphs, and runs in Python for those that threads or workers share.
    """

    def converge(graph: Any, damping: float, tolerance: float, steps: int, plain: bool, stop: Int64s) -> float:
        """Returns the last change, or 0 if `plain`. Such sweeps publish nothing, so are steps of the power method."""
        jumping, residual, row, weights = restart(graph, damping), 0.0, 0, np.empty(WINDOW)
        for _ in range(steps):
            total, change, jumping = sweep(graph, row, damping, jumping, plain)
            is_stale = plain
            if not plain:
                row = 0 if change / total <= _QUICK * residual else row + 1
                residual = change / total
                if residual <= tolerance:
                    break
            if row == WINDOW:
                # Move to the blend of the window's ranks whose change is least, if that is less than the last one.
                row, is_stale = 0, _least_blend(products(graph), weights) and size(graph, weights) < change
                if is_stale:
                    move(graph, weights)
            if is_stale:
                jumping = restart(graph, damping)
            if stop[0]:
                break
        return residual

    return converge


class _Group(NamedTuple):
    walk: Walk
    number: int
    start: int
    end: int
    received: Floats
    """Zeros, for one block at a time."""


@helper
def _sweep(group: _Group, row: int, damping: float, jumping: float, plain: bool) -> tuple[float, float, float]:
    walk, number = group.walk, group.number
    blocks, bits, segments = walk.layout[number, BLOCKS], walk.layout[number, BLOCK_BITS], walk.layout[number, SEGMENTS]
    jump, far = jumping / walk.target_counts[number], group.end - group.start > CACHED_NODES
    total = change = jumping = 0.0
    for turn in range(blocks):
        block = blocks - 1 - turn if walk.backward[number] else turn
        first, tile = walk.layout[number, FIRST_TILE] + block * segments, corner(walk.layout, number, block, 0)
        starts = walk.starts[first : first + segments + 1]
        _gather(starts, walk.edges, walk.weights, (tile[0], 0, tile[2]), far, walk.sent, group.received)
        start, end = tile[1], min(tile[1] + (1 << bits), group.end)
        ranks, scales, changes = walk.ranks[start:end], walk.scales[start:end], walk.changes[row][start:end]
        loops, is_target = walk.loops[start:end], walk.is_target[start:end]
        sums = _settle(ranks, scales, loops, is_target, changes, group.received, damping, jump)
        total, change, jumping = total + sums[0], change + sums[1], jumping + sums[2]
        if not plain:
            _publish(ranks, scales, walk.sent[start:end], damping)
    return total, change, jumping


@helper
def _restart(group: _Group, damping: float) -> float:
    walk, _, start, end, _ = group
    return _publish(walk.ranks[start:end], walk.scales[start:end], walk.sent[start:end], damping)


@array_helper
def _products(group: _Group) -> Floats:
    return multiply_changes(group.walk.changes, group.start, group.end)


@helper
def _size(group: _Group, weights: Floats) -> float:
    return _blended_size(group.walk.changes, group.start, group.end, weights)


@array_helper
def _move(group: _Group, weights: Floats) -> None:
    blend(group.walk.ranks, group.walk.changes, group.start, group.end, weights)


_converge = array_helper(converging(_sweep, _restart, _products, _size, _move))


@kernel
def solve(
    walk: Walk,
    groups: Int64s,
    damping: float,
    tolerance: float,
    steps: int,
    plain: bool,
    stop: Int64s,
    residuals: Floats,
) -> None:
    """Sweep each of these groups on this thread, until it converges or has had `steps` sweeps."""
    for number in groups:
        start = walk.layout[number, FIRST_NODE]
        received = np.zeros(1 << walk.layout[number, BLOCK_BITS])
        group = _Group(walk, number, start, start + walk.layout[number, NODES], received)
        residuals[number] = _converge(group, damping, tolerance, steps, plain, stop)
