"""Ranks graphs in memory. Small ones get a thread each, and all threads share a large one."""

from typing import Any, NamedTuple

import numpy as np

from dbmine.algorithms.graphs import faults, sweeps
from dbmine.algorithms.graphs.graph import Graph, Rows, read_graph
from dbmine.algorithms.graphs.scope import Scope
from dbmine.engine.parts import even_bounds
from dbmine.engine.threads import Threads
from dbmine.kernels import pagerank as kernels
from dbmine.kernels import tiles
from dbmine.kernels.jit import Bools, Floats


class Ranks(NamedTuple):
    """Some rows of the result. Any of the arrays may be in the spool."""

    groups: Any
    codes: Any
    ranks: Any


def rank(rows: list[Rows], scope: Scope, threads: Threads, fail: faults.Fail) -> list[Ranks]:
    """The list is left empty."""
    graph, options, failed = read_graph(rows, scope, threads), scope.options, scope.failed.copy()
    if not len(graph.node_codes):
        return []
    firsts, sizes = graph.layout[:, tiles.FIRST_NODE], graph.layout[:, tiles.NODES]
    is_target = np.isin(graph.node_codes, scope.wanted) if len(scope.wanted) else np.ones(sizes.sum(), np.bool_)
    target_counts = np.add.reduceat(is_target, firsts, dtype=np.int64)
    overflows = np.logical_or.reduceat(np.isinf(graph.totals), firsts)
    for group in np.flatnonzero(~failed & (overflows | (target_counts < len(np.unique(scope.wanted))))).tolist():
        codes = graph.node_codes[firsts[group] :][: sizes[group]]
        fail(group, faults.overflow() if overflows[group] else faults.absent_target(scope, codes))
        failed[group] = True

    nodes = sweeps.start_walk(options, graph.totals, graph.loops, is_target)
    walk = kernels.Walk(
        graph.layout,
        *graph.tiled,
        target_counts=target_counts,
        backward=graph.backward,
        sent=np.empty(len(is_target)),
        **nodes._asdict(),
    )
    residuals = _solve(scope, walk, graph, ~failed, threads)
    for group in np.flatnonzero(~(residuals <= options.tolerance)).tolist():
        fail(group, faults.unconverged(options, residuals[group]))
        failed[group] = True

    # Extrapolation can leave a rank that is all but 0 just below it.
    ranks = np.maximum(walk.ranks, 0, out=walk.ranks)
    totals = np.where(failed, 1, np.add.reduceat(ranks, firsts))
    ranks /= totals.repeat(sizes) if scope.is_grouped else totals
    kept = np.flatnonzero(~failed[graph.node_groups]) if failed.any() else slice(None)
    return [Ranks(graph.node_groups[kept], graph.node_codes[kept], ranks[kept])]


def _solve(scope: Scope, walk: kernels.Walk, graph: Graph, wanted: Bools, threads: Threads) -> Floats:
    """Run the walk in the wanted groups, and return each one's last change, or 0 if it had none to meet."""
    residuals, counts = np.zeros(len(wanted)), graph.edge_counts
    is_large = counts >= sweeps.SHARED_EDGES
    small, settings = np.flatnonzero(wanted & ~is_large), sweeps.settings(scope.options, threads)
    threads.map(lambda part: kernels.solve(walk, small[part], *settings, residuals), threads.slices(len(small)))
    for group in np.flatnonzero(wanted & is_large).tolist():
        residuals[group] = _shared(walk, group, threads).converge(scope.options, counts[group], walk.backward[group])
    return residuals


def _shared(walk: kernels.Walk, group: int, threads: Threads) -> sweeps.Sweeps:
    first, size, first_tile, _, block_bits, segments, bits = walk.layout[group].tolist()
    sent, blocks = walk.sent[first : first + size], []
    for start in range(first, first + size, 1 << block_bits):
        own = slice(start, min(start + (1 << block_bits), first + size))
        arrays = walk.ranks[own], walk.scales[own], walk.loops[own], walk.is_target[own]
        blocks.append(sweeps.Nodes(*arrays, sweeps.new_changes(own.stop - start)))

    bounds = walk.starts[first_tile : first_tile + len(blocks) * segments + 1]

    def gather(block: int, shares: int, share: int) -> Floats:
        starts, received = bounds[block * segments :][: segments + 1], np.zeros(len(blocks[block].ranks))
        if shares > 1:
            starts = starts.clip(*np.add(starts[0], even_bounds(starts[-1] - starts[0], shares)[share : share + 2]))
        kernels.gather(starts, walk.edges, walk.weights, (0, 0, bits), size > kernels.CACHED_NODES, sent, received)
        return received

    return sweeps.Sweeps(blocks, sent, sweeps.on_threads(gather, np.diff(bounds[::segments]), threads), threads)
