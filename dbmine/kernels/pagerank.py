"""PageRank (Brin and Page, 1998) by block Gauss-Seidel sweeps, with reduced-rank extrapolation (Sidi, 2008).

A sweep updates each block from the newest ranks, and solves for self-loops exactly. What jumps is held at its
value from before the sweep, so ranks need no rescaling until the end. If a sweep changes them by c in sum, a plain
step from its result changes them by at most c: the sweep's change is a safe test of convergence.
"""

from typing import NamedTuple

import numpy as np

from dbmine.kernels.jit import Bools, Floats, Int64s, helper, index, kernel, summing_helper
from dbmine.kernels.tiles import BLOCK_BITS, BLOCKS, FIRST_NODE, FIRST_TILE, NODES, SEGMENTS, ends

WINDOW = 6
"""The number of sweeps whose changes go into one extrapolation."""
# What is summed over each block: its ranks, their change, and the part of them that jumps.
_TOTAL, _CHANGE, _JUMPING = range(3)
SUMS = 3
# Sweeps that shrink the change this much over a window do as well alone.
_QUICK = 1e-3


class Walk(NamedTuple):
    """A tiled graph, and the state of the walk on it."""

    layout: Int64s
    starts: Int64s
    edges: Int64s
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
    changes: np.ndarray
    """The last WINDOW sweeps' changes, a row each. Single precision is enough to steer by."""


@helper
def block_nodes(layout: Int64s, group: int, block: int) -> tuple[int, int]:
    first, size = layout[group, FIRST_NODE], layout[group, NODES]
    return first + min(block << layout[group, BLOCK_BITS], size), first + min(block + 1 << layout[group, BLOCK_BITS], size)


@kernel
def update_block(walk: Walk, group: int, step: int, damping: float, jumping: float, sums: Floats, block: int) -> None:
    """New ranks for one block, from what the nodes last published."""
    start, end = block_nodes(walk.layout, group, block)
    segments = walk.layout[group, SEGMENTS]
    tile = walk.layout[group, FIRST_TILE] + block * segments
    _gather(walk.edges, walk.shares, walk.starts[tile], walk.starts[tile + segments], walk.sent, walk.received)
    sums[block, _TOTAL], sums[block, _CHANGE], sums[block, _JUMPING] = _settle(
        walk, start, end, step % WINDOW, damping, jumping / walk.target_counts[group]
    )


@helper
def _gather(edges: Int64s, shares: Floats, start: int, end: int, sent: Floats, received: Floats) -> None:
    if len(shares):
        for place in range(start, end):
            source, target = ends(edges[index(place)])
            received[target] += sent[source] * shares[index(place)]
    else:
        for place in range(start, end):
            source, target = ends(edges[index(place)])
            received[target] += sent[source]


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
def conclude(walk: Walk, group: int, step: int, damping: float, tolerance: float, sums: Floats) -> tuple[float, float]:
    """After a sweep: its change relative to the ranks' sum, and how much jumps in the next. May extrapolate."""
    total = change = jumping = 0.0
    for block in range(walk.layout[group, BLOCKS]):
        total, change, jumping = total + sums[block, _TOTAL], change + sums[block, _CHANGE], jumping + sums[block, _JUMPING]
    start = walk.layout[group, FIRST_NODE]
    if step % WINDOW == WINDOW - 1 and change > tolerance * total > 0:  # noqa: SIM102
        if _extrapolate(walk.ranks, walk.changes, start, start + walk.layout[group, NODES], change, np.empty((WINDOW, WINDOW + 1))):
            jumping = restart(walk, group, damping)
    return change / total, jumping


@summing_helper
def _extrapolate(ranks: Floats, changes: np.ndarray, start: int, end: int, last_change: float, system: Floats) -> bool:
    """Move to the blend of the window's ranks whose change is least, if it is less than the last sweep's."""
    first_change = 0.0
    for node in range(start, end):
        first_change += abs(changes[0, index(node)])
    if last_change < _QUICK * first_change:
        return False
    for row in range(WINDOW):
        for column in range(row + 1):
            product = 0.0
            for node in range(start, end):
                product += np.float64(changes[row, index(node)]) * changes[column, index(node)]
            system[row, column] = system[column, row] = product
        system[row, row] *= 1 + 1e-12
        system[row, WINDOW] = 1.0
    # Gauss-Jordan elimination, which needs no pivoting on a positive definite matrix.
    for pivot in range(WINDOW):
        if system[pivot, pivot] <= 0:
            return False
        for row in range(WINDOW):
            factor = system[row, pivot] / system[pivot, pivot] if row != pivot else 0.0
            for column in range(WINDOW + 1):
                system[row, column] -= factor * system[pivot, column]
    total = 0.0
    for row in range(WINDOW):
        system[row, WINDOW] /= system[row, row]
        total += system[row, WINDOW]
    # Row 0 becomes the blend's weights, and row 1 the part of each change that the blend takes back.
    earlier = 0.0
    for row in range(WINDOW):
        system[0, row], system[1, row] = system[row, WINDOW] / total, earlier
        earlier += system[0, row]
    predicted = 0.0
    for node in range(start, end):
        blended = 0.0
        for row in range(WINDOW):
            blended += system[0, row] * changes[row, index(node)]
        predicted += abs(blended)
    if not predicted < last_change:
        return False
    for node in range(start, end):
        undone = 0.0
        for row in range(WINDOW):
            undone += system[1, row] * changes[row, index(node)]
        ranks[index(node)] -= undone
    return True


@kernel
def solve(
    walk: Walk, groups: Int64s, damping: float, tolerance: float, steps: int, plain: bool, stop: Int64s, residuals: Floats
) -> None:
    """Sweep each of these groups on this thread, until it converges or has had `steps` sweeps.

    With `plain`, blocks publish only between sweeps, which makes each one a step of the power method.
    """
    for group in groups:
        blocks = walk.layout[group, BLOCKS]
        sums = np.empty((blocks, SUMS))
        jumping = restart(walk, group, damping)
        for step in range(steps):
            for turn in range(blocks):
                block = blocks - 1 - turn if walk.backward[group] else turn
                update_block(walk, group, step, damping, jumping, sums, block)
                if not plain:
                    publish(walk, group, block, block)
            if plain:
                jumping = restart(walk, group, damping)
            else:
                residuals[group], jumping = conclude(walk, group, step, damping, tolerance, sums)
            if stop[0] or (not plain and residuals[group] <= tolerance):
                break
