"""PageRank (Brin and Page, 1998) by block Gauss-Seidel sweeps, with reduced-rank extrapolation (Sidi, 2008).

A sweep updates each block from the newest ranks, and solves for self-loops exactly. What jumps is held at its
value from before the sweep, so ranks need no rescaling until the end. If a sweep changes them by c in sum, a plain
step from its result changes them by at most c: the sweep's change is a safe test of convergence.
"""

from typing import NamedTuple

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
)
from dbmine.kernels.tiles import BLOCK_BITS, BLOCKS, FIRST_NODE, FIRST_TILE, NODES, SEGMENTS, Edges, corner, ends

WINDOW = 6
"""The number of sweeps whose changes go into one extrapolation."""
# What is summed over each block: its ranks, their change, and the part of them that jumps.
_TOTAL, _CHANGE, _JUMPING = range(3)
SUMS = 3
# Sweeps that shrink the change this much each time do as well alone.
_QUICK = 0.27
_RIDGE = 1e-12
_CACHED_NODES = 1 << 17
_AHEAD = 96


class Walk(NamedTuple):
    """A tiled graph, and the state of the walk on it."""

    layout: Int64s
    starts: Int64s
    edges: Edges
    shares: Floats
    scales: Floats
    """What turns a node's rank into what each edge carries, times its share. 0 for a dead end."""
    loops: Floats
    """The share of a node's rank that its self-loops return."""
    is_target: Bools
    target_counts: Int64s
    backward: Bools
    """For each group, whether most edges lead down the numbering, so that sweeps should too."""
    ranks: Floats
    sent: Floats
    received: Floats
    changes: Singles
    """The last WINDOW sweeps' changes, a row each. Single precision is enough to steer by."""


@helper
def block_nodes(layout: Int64s, group: int, block: int) -> tuple[int, int]:
    first, size = layout[group, FIRST_NODE], layout[group, NODES]
    return first + min(block << layout[group, BLOCK_BITS], size), first + min(
        block + 1 << layout[group, BLOCK_BITS], size
    )


@kernel
def update_block(walk: Walk, group: int, row: int, damping: float, jumping: float, sums: Floats, block: int) -> None:
    """New ranks for one block, from what the nodes last published. Their change goes in `row` of the window."""
    start, end = block_nodes(walk.layout, group, block)
    segments = walk.layout[group, SEGMENTS]
    first = walk.layout[group, FIRST_TILE] + block * segments
    far = walk.layout[group, NODES] > _CACHED_NODES
    for segment in range(segments):
        tile = corner(walk.layout, group, block, segment)
        _gather(walk, walk.starts[first + segment], walk.starts[first + segment + 1], tile, far)
    sums[block, _TOTAL], sums[block, _CHANGE], sums[block, _JUMPING] = _settle(
        walk, start, end, row, damping, jumping / walk.target_counts[group]
    )


@helper
def _gather(walk: Walk, start: int, end: int, tile: tuple[int, int, int], far: bool) -> None:
    """If the ranks are `far`, beyond the cache, they are fetched ahead. Nearer ones are quicker without that."""
    edges = walk.edges
    split = max(start, end - _AHEAD) if far else start
    for place in range(start, split):
        read_ahead(edges, place)
        source, target = ends(edges[index(place + _AHEAD)], tile)
        prefetch(walk.sent, source)
        prefetch(walk.received, target)
        _carry(walk, place, tile)
    for place in range(split, end):
        _carry(walk, place, tile)


@helper
def _carry(walk: Walk, place: int, tile: tuple[int, int, int]) -> None:
    source, target = ends(walk.edges[index(place)], tile)
    if len(walk.shares):
        read_ahead(walk.shares, place)
        walk.received[target] += walk.sent[source] * walk.shares[index(place)]
    else:
        walk.received[target] += walk.sent[source]


@summing_helper
def _settle(walk: Walk, start: int, end: int, row: int, damping: float, jump: float) -> tuple[float, float, float]:
    ranks, received, loops, scales, changes = walk.ranks, walk.received, walk.loops, walk.scales, walk.changes[row]
    total = change = stuck = 0.0
    for position in range(start, end):
        node = index(position)
        old = ranks[node]
        difference = (damping * received[node] + jump * walk.is_target[node] - old) / (1 - damping * loops[node])
        ranks[node], changes[node], received[node] = old + difference, difference, 0.0
        total += old + difference
        change += abs(difference)
        stuck += old + difference if scales[node] == 0 else 0.0
    return total, change, (1 - damping) * total + damping * stuck


@kernel
def publish(walk: Walk, group: int, first_block: int, last_block: int) -> None:
    """Let other nodes see the new ranks of these blocks, the last one included."""
    for node in range(block_nodes(walk.layout, group, first_block)[0], block_nodes(walk.layout, group, last_block)[1]):
        walk.sent[index(node)] = walk.ranks[index(node)] * walk.scales[index(node)]


@kernel
def restart(walk: Walk, group: int, damping: float) -> float:
    """Publish all of a group's ranks, and return how much of them jumps."""
    publish(walk, group, 0, walk.layout[group, BLOCKS] - 1)
    jumping = 0.0
    for node in range(walk.layout[group, FIRST_NODE], walk.layout[group, FIRST_NODE] + walk.layout[group, NODES]):
        jumping += walk.ranks[index(node)] * (1 - damping * (walk.scales[index(node)] != 0))
    return jumping


@kernel
def conclude(
    walk: Walk, group: int, row: int, damping: float, tolerance: float, last_residual: float, sums: Floats
) -> tuple[float, float, int]:
    """After a sweep: its change relative to the ranks' sum, how much jumps in the next, and the next one's row."""
    total = change = jumping = 0.0
    for block in range(walk.layout[group, BLOCKS]):
        total, change, jumping = (
            total + sums[block, _TOTAL],
            change + sums[block, _CHANGE],
            jumping + sums[block, _JUMPING],
        )
    residual, start = change / total, walk.layout[group, FIRST_NODE]
    if residual <= max(tolerance, _QUICK * last_residual):
        return residual, jumping, 0
    if row == WINDOW - 1 and _extrapolate(walk.ranks, walk.changes, start, start + walk.layout[group, NODES], change):
        jumping = restart(walk, group, damping)
    return residual, jumping, (row + 1) % WINDOW


@array_helper
def _extrapolate(ranks: Floats, changes: Singles, start: int, end: int, last_change: float) -> bool:
    """Move to the blend of the window's ranks whose change is least, if that is less than the last sweep's."""
    system, weights = np.empty((WINDOW, WINDOW)), np.empty(WINDOW)
    _multiply_changes(changes, start, end, system)
    if not (_least_blend(system, weights) and _blended_size(changes, weights, start, end) < last_change):
        return False
    # The ranks after a sweep are today's less the later changes, so each change is undone by the weights before it.
    undone = 0.0
    for row in range(WINDOW):
        for node in range(start, end):
            ranks[index(node)] -= undone * changes[row, index(node)]
        undone += weights[row]
    return True


@summing_helper
def _blended_size(changes: Singles, weights: Floats, start: int, end: int) -> float:
    size = 0.0
    for node in range(start, end):
        blended = 0.0
        for row in range(WINDOW):
            blended += weights[row] * changes[row, index(node)]
        size += abs(blended)
    return size


@summing_helper
def _multiply_changes(changes: Singles, start: int, end: int, products: Floats) -> None:
    for row in range(WINDOW):
        for column in range(row + 1):
            product = 0.0
            for node in range(start, end):
                product += np.float64(changes[row, index(node)]) * changes[column, index(node)]
            products[row, column] = products[column, row] = product


@helper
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
    """Sweep each of these groups on this thread, until it converges or has had `steps` sweeps.

    With `plain`, blocks publish only between sweeps, which makes each one a step of the power method.
    """
    for group in groups:
        blocks = walk.layout[group, BLOCKS]
        sums = np.empty((blocks, SUMS))
        jumping, row = restart(walk, group, damping), 0
        for _ in range(steps):
            for turn in range(blocks):
                block = blocks - 1 - turn if walk.backward[group] else turn
                update_block(walk, group, row, damping, jumping, sums, block)
                if not plain:
                    publish(walk, group, block, block)
            if plain:
                jumping = restart(walk, group, damping)
            else:
                residuals[group], jumping, row = conclude(walk, group, row, damping, tolerance, residuals[group], sums)
            if stop[0] or (not plain and residuals[group] <= tolerance):
                break
