"""Edges sorted into tiles, so that a pass over them stays within the processor's caches.

Each group is a graph on a run of node numbers. Its nodes are cut into blocks, as destinations, and into segments, as
sources. A tile holds the edges from one segment to one block, and a block's tiles are consecutive. Sorting that
coarsely takes a single scatter, where a full adjacency list would miss the cache on every edge.
"""

from dbmine.kernels.jit import Floats, Int32s, Int64s, helper, index, kernel, read_ahead, wide

# The columns of a layout, which has a row for each group. A block is 1 << BLOCK_BITS nodes; likewise a segment.
FIRST_NODE, NODES, FIRST_TILE, BLOCKS, BLOCK_BITS, SEGMENTS, SEGMENT_BITS = range(7)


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
    edges: Int64s,
    shares: Floats,
) -> None:
    """An edge is stored as target << 32 | source. `weights` and `shares` are empty if there are no weights."""
    for row in range(len(sources)):
        read_ahead(sources, row)
        read_ahead(targets, row)
        tile = _tile(layout, wide(groups[row]) if len(groups) else 0, sources[row], targets[row])
        place = index(cursors[tile])
        cursors[tile] += 1
        edges[place] = wide(targets[row]) << 32 | sources[row]
        if len(weights):
            shares[place] = weights[row]


@helper
def ends(edge: int) -> tuple[int, int]:
    """An edge's source and target."""
    return index(edge & 0xFFFFFFFF), index(edge >> 32)


@kernel
def weigh_sources(
    layout: Int64s,
    segments: Int64s,
    starts: Int64s,
    edges: Int64s,
    shares: Floats,
    totals: Floats,
    loops: Floats,
    forward: Int64s,
) -> None:
    """For the nodes of each (group, segment) row, add up the weights that leave, and those of self-loops.

    Weights become shares of their source's total. forward[row] is how many more edges lead up the numbering than down.
    """
    for row in range(len(segments)):
        group, segment = segments[row, 0], segments[row, 1]
        first, step = layout[group, FIRST_TILE] + segment, layout[group, SEGMENTS]
        tiles = range(first, first + layout[group, BLOCKS] * step, step)
        balance = 0
        for tile in tiles:
            for place in range(starts[tile], starts[tile + 1]):
                read_ahead(edges, place)
                source, target = ends(edges[index(place)])
                weight = shares[index(place)] if len(shares) else 1.0
                totals[source] += weight
                balance += wide(source < target) - wide(source > target)
                if source == target:
                    loops[source] += weight
        forward[row] = balance
        if len(shares):
            for tile in tiles:
                for place in range(starts[tile], starts[tile + 1]):
                    if shares[index(place)] > 0:
                        shares[index(place)] /= totals[ends(edges[index(place)])[0]]
