"""The rows of a call as tiled graphs, one for each group, on nodes numbered group by group."""

import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dbmine.algorithms.graphs import PageRank
from dbmine.engine.encoder import MAX_IDS, close_gaps, pair_codes, present
from dbmine.engine.plan import GROUP
from dbmine.engine.work import Blocks, Work
from dbmine.errors import DbmineError
from dbmine.kernels import tiles
from dbmine.kernels.jit import Bools, Floats, Int32s, Int64s

_MOST_BLOCKS = 32
_LEAST_BLOCK_BITS = 4
_SEGMENT_BITS = 16
_NO_GROUPS, _NO_WEIGHTS = np.zeros(0, np.int32), np.zeros(0)


class _Rows(NamedTuple):
    groups: Int32s
    sources: Int32s
    targets: Int32s
    weights: Floats


@dataclasses.dataclass(frozen=True)
class Graph:
    node_codes: Int32s
    node_groups: Int32s
    layout: Int64s
    starts: Int64s
    edges: tiles.Edges
    shares: Floats
    """Each edge's share of the weight that leaves its source. Empty if there are no weights."""
    totals: Floats
    loops: Floats
    backward: Bools
    faults: dict[int, DbmineError]
    """The groups that have a bad weight."""

    @property
    def edge_counts(self) -> Int64s:
        return np.diff(self.starts.take(self.layout[:, tiles.FIRST_TILE]), append=len(self.edges))


def read_graph(options: PageRank, work: Work) -> Graph:
    sources, targets = work.take("edges", "src"), work.take("edges", "dst")
    groups = work.take("edges", GROUP) if work.group_count > 1 else [_NO_GROUPS] * len(sources)
    weights = work.take("edges", "weight") if work.has("edges", "weight") else [_NO_WEIGHTS] * len(sources)
    faults = dict(_weight_faults(list(map(_Rows, groups, sources, targets, weights)), work))
    node_codes, node_groups = _number_nodes(options, groups, sources, targets, work)
    layout = _lay_out(np.diff(np.searchsorted(node_groups, np.arange(work.group_count + 1, dtype=np.int32))))
    rows = list(map(_Rows, groups, sources, targets, weights))
    del groups, sources, targets, weights
    starts, edges, shares = _tile(rows, layout, options.directed, work)

    totals, loops = np.zeros((2, len(node_codes)))
    counts = layout[:, tiles.SEGMENTS]
    owners = np.repeat(np.arange(len(layout)), counts)
    segments = np.stack([owners, np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]], axis=1)
    forward = np.zeros(len(segments), np.int64)
    work.threads.map(
        lambda part: tiles.weigh_sources(layout, segments[part], starts, edges, shares, totals, loops, forward[part]),
        work.threads.slices(len(segments)),
    )
    for group in np.unique(node_groups[np.isinf(totals)]).tolist():
        faults.setdefault(
            group, DbmineError("weight: a node's weights add up to more than a DOUBLE holds. Scale them down")
        )
    backward = np.bincount(owners, forward, len(layout)) < 0
    return Graph(node_codes, node_groups, layout, starts, edges, shares, totals, loops, backward, faults)


def _weight_faults(blocks: list[_Rows], work: Work) -> Iterator[tuple[int, DbmineError]]:
    for rows in blocks:
        # NULL arrives as NaN, which fails every comparison.
        if not len(rows.weights) or (rows.weights.min() >= 0 and rows.weights.max() < np.inf):
            continue
        bad = np.flatnonzero(~((rows.weights >= 0) & (rows.weights < np.inf)))
        groups, firsts = np.unique(rows.groups[bad] if len(rows.groups) else [0], return_index=True)
        for group, row in zip(groups.tolist(), bad[firsts], strict=True):
            source, target = (work.spell(work.domain("edges", "src"), end[row]) for end in (rows.sources, rows.targets))
            weight = "NULL or NaN" if np.isnan(rows.weights[row]) else rows.weights[row]
            message = (
                f"weight must be a finite number of at least 0, but the edge from {source} to {target} has {weight}. "
                "Filter or replace such weights, or pass weight := false"
            )
            yield group, DbmineError(message)


def _number_nodes(
    options: PageRank, groups: Blocks, sources: Blocks, targets: Blocks, work: Work
) -> tuple[Int32s, Int32s]:
    """Replace the ends' codes by node numbers. Returns each node's code and group."""
    count = len(work.values[work.domain("edges", "src")])
    listed = work.take("nodes", "node") if options.nodes else []
    if work.group_count > 1:
        if work.has("nodes", GROUP):
            listed_groups = work.take("nodes", GROUP)
        else:
            listed, listed_groups = _in_every_group(listed, work.group_count)
        pairs = pair_codes([*groups, *groups, *listed_groups], [*sources, *targets, *listed], count, work.threads)
        sources[:], targets[:] = pairs.blocks[: len(groups)], pairs.blocks[len(groups) : 2 * len(groups)]
        return pairs.second, pairs.first
    codes = np.arange(count if work.group_count else 0, dtype=np.int32)
    if options.personalize and work.group_count:
        # A node that only the argument names has a code too, but is not in the graph.
        occurs = present([*sources, *targets, *listed], count, work.threads)
        close_gaps([*sources, *targets], occurs, work.threads)
        codes = codes[occurs]
    return codes, np.zeros_like(codes)


def _in_every_group(listed: Blocks, group_count: int) -> tuple[Blocks, Blocks]:
    if sum(map(len, listed)) * group_count > MAX_IDS:
        raise DbmineError(f"nodes: in every group, they make over {MAX_IDS:_}. Give that table the group_by columns")
    groups = np.arange(group_count, dtype=np.int32)
    return [np.tile(block, group_count) for block in listed], [groups.repeat(len(block)) for block in listed]


def _lay_out(sizes: Int64s) -> Int64s:
    """A group's tiling depends on its own size alone, so its ranks do not depend on other groups, or on threads."""
    block_bits = np.ceil(np.log2(np.maximum(sizes / _MOST_BLOCKS, 1 << _LEAST_BLOCK_BITS))).astype(np.int64)
    segment_bits = np.minimum(tiles.EDGE_BITS - block_bits, _SEGMENT_BITS)
    blocks, segments = -(-sizes >> block_bits), -(-sizes >> segment_bits)
    first_tiles = np.cumsum(blocks * segments) - blocks * segments
    return np.stack([np.cumsum(sizes) - sizes, sizes, first_tiles, blocks, block_bits, segments, segment_bits], axis=1)


def _tile(blocks: list[_Rows], layout: Int64s, directed: bool, work: Work) -> tuple[Int64s, tiles.Edges, Floats]:
    """Each thread sorts a run of blocks, freeing them as it goes. Within a tile, edges keep the rows' order."""
    weighted = any(len(rows.weights) for rows in blocks)
    runs = [blocks[part] for part in work.threads.slices(len(blocks), per_thread=1)]
    blocks.clear()
    cursors = np.zeros((len(runs), layout[:, tiles.BLOCKS] @ layout[:, tiles.SEGMENTS]), np.int64)

    def directions(rows: _Rows) -> list[_Rows]:
        work.threads.check()
        return [rows] if directed else [rows, rows._replace(sources=rows.targets, targets=rows.sources)]

    def count(run: int) -> None:
        for block in runs[run]:
            for rows in directions(block):
                tiles.count_edges(layout, rows.groups, rows.sources, rows.targets, cursors[run])

    def place(run: int) -> None:
        while runs[run]:
            for rows in directions(runs[run].pop(0)):
                tiles.place_edges(layout, *rows, cursors[run], edges, shares)

    work.threads.map(count, range(len(runs)))
    starts = np.append(0, np.cumsum(cursors.sum(axis=0)))
    cursors[:] = starts[:-1] + np.cumsum(cursors, axis=0) - cursors
    edges, shares = np.empty(starts[-1], np.uint32), np.empty(starts[-1] * weighted)
    work.threads.map(place, range(len(runs)))
    return starts, edges, shares
