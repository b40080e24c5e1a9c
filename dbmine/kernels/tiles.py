"""Edges sorted into tiles, so that a pass over them stays within the processor's caches.

Each group is a graph on a run of node numbers. Its nodes are cut into blocks, as destinations, and into segments, as
sources. A tile holds the edges from one segment to one block, and a block's tiles are consecutive. Sorting that
coarsely takes a single scatter, where a full adjacency list would miss the cache on every edge. An edge is then
32 bits: its target's place in the block, and below that its source's place in the segment.
"""

import numpy as np
from numpy.typing import NDArray

from dbmine.kernels.jit import Floats, Int32s, Int64s, helper, index, kernel, prefetch, read_ahead, wide

# The columns of a layout, which has a row for each group. A block is 1 << BLOCK_BITS nodes; likewise a segment.
FIRST_NODE, NODES, FIRST_TILE, BLOCKS, BLOCK_BITS, SEGMENTS, SEGMENT_BITS = range(7)
EDGE_BITS = 32
EXTREME = 1e100
"""A rank divided by a total beyond this, or below its inverse, might not fit a float. The weights are divided then."""
Edges = NDArray[np.uint32]
_SAMPLES, _HUB_SAMPLES = 16, 4


@helper
def _tile(layout: Int64s, group: int, source: int, target: int) -> int:
    row = index(group)
    block = (target - layout[row, FIRST_NODE]) >> layout[row, BLOCK_BITS]
    segment = (source - layout[row, FIRST_NODE]) >> layout[row, SEGMENT_BITS]
    return index(layout[row, FIRST_TILE] + block * layout[row, SEGMENTS] + segment)  # type: ignore[no-any-return]


@kernel
def count_edges(layout: Int64s, groups: Int32s, sources: Int32s, targets: Int32s, sizes: Int64s) -> None:
    """`groups` is empty if there is only one."""
    for row in range(len(sources)):
        read_ahead(sources, row)
        read_ahead(targets, row)
        sizes[_tile(layout, wide(groups[row]) if len(groups) else 0, sources[row], targets[row])] += 1


@kernel
def place_edges(
    layout: Int64s,
    groups: Int32s,
    sources: Int32s,
    targets: Int32s,
    weights: Floats,
    cursors: Int64s,
    edges: Edges,
    placed: Floats,
) -> None:
    """`weights` and `placed` are empty if there are no weights."""
    for row in range(len(sources)):
        read_ahead(sources, row)
        read_ahead(targets, row)
        group = wide(groups[row]) if len(groups) else 0
        tile = _tile(layout, group, sources[row], targets[row])
        place = index(cursors[tile])
        cursors[tile] += 1
        prefetch(edges, place + 16)
        first, block_bits, bits = layout[group, FIRST_NODE], layout[group, BLOCK_BITS], layout[group, SEGMENT_BITS]
        edges[place] = (targets[row] - first & (1 << block_bits) - 1) << bits | sources[row] - first & (1 << bits) - 1
        if len(weights):
            placed[place] = weights[row]


@kernel
def lead_with_hubs(starts: Int64s, chosen: Int64s, source_bits: Int64s, edges: Edges, weights: Floats) -> None:
    """In each chosen tile, put first the edges of any target that has very many. They can be added up in a register."""
    for row in range(len(chosen)):
        start, end, bits = starts[chosen[row]], starts[chosen[row] + 1], source_bits[row]
        step, hub, most = (end - start) // _SAMPLES, 0, 0
        for one in range(_SAMPLES):
            target, count = wide(edges[start + one * step]) >> bits, 0
            for other in range(_SAMPLES):
                count += wide(edges[start + other * step]) >> bits == target
            if count > most:
                hub, most = target, count
        front = start
        for place in range(start, end if most >= _HUB_SAMPLES else start):
            edge = edges[index(place)]
            edges[index(place)], edges[index(front)] = edges[index(front)], edge
            if len(weights):
                weights[index(place)], weights[index(front)] = weights[index(front)], weights[index(place)]
            front += wide(edge) >> bits == hub


@helper
def corner(layout: Int64s, group: int, block: int, segment: int) -> tuple[int, int, int]:
    """What `ends` needs to know of a tile: its first source, its first target, and the bits of a source."""
    first, bits = layout[group, FIRST_NODE], layout[group, SEGMENT_BITS]
    return first + (segment << bits), first + (block << layout[group, BLOCK_BITS]), bits


@helper
def later(tile: tuple[int, int, int], segments: int) -> tuple[int, int, int]:
    """The corner of a later tile of the same block."""
    return tile[0] + (segments << tile[2]), tile[1], tile[2]


@helper
def ends(edge: int, tile: tuple[int, int, int]) -> tuple[int, int]:
    """An edge's source and target."""
    return index(tile[0] + (wide(edge) & (1 << tile[2]) - 1)), index(tile[1] + (wide(edge) >> tile[2]))


@helper
def _weigh(edges: Edges, weights: Floats, tile: tuple[int, int, int], first: int, totals: Floats, loops: Floats) -> int:
    """Add up, from node `first` on, the weights that leave and those of self-loops.

    Returns how many more edges lead up the numbering than down.
    """
    balance = 0
    for place in range(len(edges)):
        read_ahead(edges, place)
        source, target = ends(edges[place], tile)
        weight = weights[place] if len(weights) else 1.0
        totals[index(wide(source) - first)] += weight
        balance += wide(source < target) - wide(source > target)
        if source == target:
            loops[index(wide(source) - first)] += weight
    return balance


@helper
def _is_extreme(total: float) -> bool:
    return total > EXTREME or (total > 0 and total < 1 / EXTREME)


@helper
def _divide(edges: Edges, weights: Floats, tile: tuple[int, int, int], totals: Floats) -> None:
    for place in range(len(weights)):
        total = totals[ends(edges[place], tile)[0]]
        if _is_extreme(total):
            weights[place] /= total


@helper
def _end(layout: Int64s, group: int, segment: int) -> int:
    return layout[group, FIRST_NODE] + min(segment + 1 << layout[group, SEGMENT_BITS], layout[group, NODES])  # type: ignore[no-any-return]


@kernel
def weigh_sources(
    layout: Int64s,
    segments: Int64s,
    starts: Int64s,
    edges: Edges,
    weights: Floats,
    totals: Floats,
    loops: Floats,
    forward: Int64s,
) -> None:
    """Weigh the tiles of each (group, segment) row, and divide extreme weights. Its balance goes in `forward`."""
    for row in range(len(segments)):
        group, segment = segments[row, 0], segments[row, 1]
        first, step = layout[group, FIRST_TILE] + segment, layout[group, SEGMENTS]
        for block in range(layout[group, BLOCKS]):
            start, end = starts[first + block * step], starts[first + block * step + 1]
            forward[row] += _weigh(
                edges[start:end], weights[start:end], corner(layout, group, block, segment), 0, totals, loops
            )
        is_extreme = False
        for total in totals[corner(layout, group, 0, segment)[0] : _end(layout, group, segment)]:
            is_extreme |= _is_extreme(total)
        for block in range(layout[group, BLOCKS] if is_extreme else 0):
            start, end = starts[first + block * step], starts[first + block * step + 1]
            _divide(edges[start:end], weights[start:end], corner(layout, group, block, segment), totals)


@kernel
def weigh_tiles(
    starts: Int64s, edges: Edges, weights: Floats, tile: tuple[int, int, int], first: int, totals: Floats, loops: Floats
) -> int:
    """Weigh some consecutive tiles of one block, given the corner of the first."""
    balance = 0
    for step in range(len(starts) - 1):
        start, end = starts[step], starts[step + 1]
        balance += _weigh(edges[start:end], weights[start:end], later(tile, step), first, totals, loops)
    return balance


@kernel
def divide_tiles(starts: Int64s, edges: Edges, weights: Floats, tile: tuple[int, int, int], totals: Floats) -> None:
    """Divide the weights of nodes whose total is extreme by that."""
    for step in range(len(starts) - 1):
        start, end = starts[step], starts[step + 1]
        _divide(edges[start:end], weights[start:end], later(tile, step), totals)
