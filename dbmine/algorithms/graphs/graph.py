"""Rows in memory as tiled graphs, one for each group, on nodes numbered group by group."""

import dataclasses
from typing import NamedTuple

import numpy as np

from dbmine.algorithms.graphs.scope import Scope
from dbmine.algorithms.graphs.sweeps import SHARED_EDGES
from dbmine.engine.encoder import close_gaps, pair_codes, present
from dbmine.engine.parts import Block
from dbmine.engine.plan import GROUP
from dbmine.engine.threads import Threads
from dbmine.kernels import tiles
from dbmine.kernels.jit import Bools, Floats, Int32s, Int64s

_MOST_BLOCKS = 32
_LEAST_BLOCK_BITS = 4
_SEGMENT_BITS = 16
_LONG_TILE = 1 << 10
NO_GROUPS, NO_WEIGHTS = np.zeros(0, np.int32), np.zeros(0)


class Rows(NamedTuple):
    groups: Int32s
    sources: Int32s
    targets: Int32s
    weights: Floats


class Tiled(NamedTuple):
    starts: Int64s
    edges: tiles.Edges
    weights: Floats
    """Each edge's weight, or empty if there are none."""


@dataclasses.dataclass(frozen=True)
class Graph:
    node_codes: Int32s
    node_groups: Int32s
    layout: Int64s
    tiled: Tiled
    totals: Floats
    loops: Floats
    backward: Bools

    @property
    def edge_counts(self) -> Int64s:
        return np.diff(self.tiled.starts.take(self.layout[:, tiles.FIRST_TILE]), append=len(self.tiled.edges))


def rows_of(block: Block, is_grouped: bool) -> Rows:
    return Rows(block[GROUP] if is_grouped else NO_GROUPS, block["src"], block["dst"], block.get("weight", NO_WEIGHTS))


def read_graph(rows: list[Rows], scope: Scope, threads: Threads) -> Graph:
    """The list is left empty."""
    node_codes, node_groups = _number_nodes(rows, scope, threads)
    layout = lay_out(np.diff(np.searchsorted(node_groups, np.arange(scope.group_count + 1, dtype=np.int32))))
    counts = layout[:, tiles.SEGMENTS]
    tiled = tile(rows, layout, int(layout[:, tiles.BLOCKS] @ counts), scope.options.directed, threads)

    totals, loops = np.zeros((2, len(node_codes)))
    owners = np.repeat(np.arange(len(layout)), counts)
    segments = np.stack([owners, np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]], axis=1)
    forward = np.zeros(len(segments), np.int64)
    threads.map(
        lambda part: tiles.weigh_sources(layout, segments[part], *tiled, totals, loops, forward[part]),
        threads.slices(len(segments)),
    )
    return Graph(node_codes, node_groups, layout, tiled, totals, loops, np.bincount(owners, forward, len(layout)) < 0)


def _number_nodes(rows: list[Rows], scope: Scope, threads: Threads) -> tuple[Int32s, Int32s]:
    """Replace the ends' codes by node numbers. Returns each node's code and group."""
    ends = [own.sources for own in rows] + [own.targets for own in rows]
    if scope.is_grouped:
        listed, listed_groups = scope.listed_by_group()
        groups = [own.groups for own in rows] * 2
        pairs = pair_codes([*groups, listed_groups], [*ends, listed], scope.code_count, threads)
        numbered = zip(rows, pairs.blocks, pairs.blocks[len(rows) :], strict=False)
        rows[:] = [own._replace(sources=sources, targets=targets) for own, sources, targets in numbered]
        return pairs.second, pairs.first
    codes = np.arange(scope.code_count, dtype=np.int32)
    if len(scope.wanted):
        # A node that only the argument names has a code too, but is not in the graph.
        occurs = present([*ends, scope.listed], scope.code_count, threads)
        close_gaps(ends, occurs, threads)
        codes = codes[occurs]
    return codes, np.zeros_like(codes)


def lay_out(sizes: Int64s) -> Int64s:
    """A group's tiling depends on its own size alone, so its ranks do not depend on other groups, or on threads."""
    block_bits = np.ceil(np.log2(np.maximum(sizes / _MOST_BLOCKS, 1 << _LEAST_BLOCK_BITS))).astype(np.int64)
    segment_bits = np.minimum(tiles.EDGE_BITS - block_bits, _SEGMENT_BITS)
    blocks, segments = -(-sizes >> block_bits), -(-sizes >> segment_bits)
    first_tiles = np.cumsum(blocks * segments) - blocks * segments
    return np.stack([np.cumsum(sizes) - sizes, sizes, first_tiles, blocks, block_bits, segments, segment_bits], axis=1)


def tile(blocks: list[Rows], layout: Int64s, count: int, directed: bool, threads: Threads) -> Tiled:
    """Into `count` tiles. Each thread sorts a run of blocks, freeing them as it goes."""
    weighted = any(len(rows.weights) for rows in blocks)
    runs = [blocks[part] for part in threads.slices(len(blocks), per_thread=1)]
    blocks.clear()
    cursors = np.zeros((len(runs), count), np.int64)

    def directions(rows: Rows) -> list[Rows]:
        threads.check()
        return [rows] if directed else [rows, rows._replace(sources=rows.targets, targets=rows.sources)]

    def measure(run: int) -> None:
        for block in runs[run]:
            for rows in directions(block):
                tiles.count_edges(layout, rows.groups, rows.sources, rows.targets, cursors[run])

    def place(run: int) -> None:
        while runs[run]:
            for rows in directions(runs[run].pop(0)):
                tiles.place_edges(layout, *rows, cursors[run], edges, weights)

    threads.map(measure, range(len(runs)))
    starts = np.append(0, np.cumsum(cursors.sum(axis=0)))
    cursors[:] = starts[:-1] + np.cumsum(cursors, axis=0) - cursors
    edges, weights = np.empty(starts[-1], np.uint32), np.empty(starts[-1] * weighted)
    threads.map(place, range(len(runs)))
    long = np.flatnonzero(np.diff(starts) >= _LONG_TILE)
    bits = layout[np.searchsorted(layout[:, tiles.FIRST_TILE], long, "right") - 1, tiles.SEGMENT_BITS]
    parts = threads.slices(len(long)) if len(edges) >= SHARED_EDGES else [slice(None)]
    threads.map(lambda part: tiles.lead_with_hubs(starts, long[part], bits[part], edges, weights), parts)
    return Tiled(starts, edges, weights)
