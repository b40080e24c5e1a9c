"""The driver of `pagerank`. Small graphs get a thread each, and all threads share a large one."""

import functools
import itertools
from collections.abc import Iterator

import numpy as np

from dbmine.algorithms.graphs import PageRank
from dbmine.algorithms.graphs.graph import Graph, read_graph
from dbmine.engine.plan import GROUP, PAGE_ROWS, Page, Pages
from dbmine.engine.sqltext import literal
from dbmine.engine.work import Work
from dbmine.errors import DbmineError
from dbmine.kernels import pagerank as kernels
from dbmine.kernels import tiles
from dbmine.kernels.jit import Bools, Floats

# Below this many edges, waking other threads takes longer than the work that they would do.
SHARED_EDGES = 2_000_000
_BLOCKS_AT_ONCE = 4


def run(options: PageRank, work: Work) -> Pages:
    graph = read_graph(options, work)
    if not len(graph.node_codes):
        return []
    is_target, unknown = _targets(options, graph, work)
    failed = np.zeros(work.group_count, np.bool_)
    for group, error in sorted((unknown | graph.faults).items()):
        work.fail_group(group, error)
        failed[group] = True

    walk = _walk(graph, is_target, plain=options.iterations is not None)
    residuals = _solve(options, walk, graph, ~failed, work)
    for group in np.flatnonzero(~(residuals <= options.tolerance)).tolist():
        message = (
            f"the ranks did not converge within max_iterations := {options.max_iterations}: the last step changed them "
            f"by {residuals[group]:.2g}. Raise max_iterations or tolerance, or take a fixed number with iterations"
        )
        work.fail_group(group, DbmineError(message))
        failed[group] = True

    # Extrapolation can leave a rank that is all but 0 just below it.
    ranks = np.maximum(walk.ranks, 0, out=walk.ranks)
    totals = np.add.reduceat(ranks, graph.layout[:, tiles.FIRST_NODE])
    kept = np.flatnonzero(~failed[graph.node_groups]) if failed.any() else slice(None)
    groups, codes, ranks = graph.node_groups[kept], graph.node_codes[kept], ranks[kept]

    def page(rows: slice) -> Page:
        return {GROUP: groups[rows], "node": codes[rows], "rank": ranks[rows] / totals.take(groups[rows])}

    return [functools.partial(page, slice(start, start + PAGE_ROWS)) for start in range(0, len(ranks), PAGE_ROWS)]


def _targets(options: PageRank, graph: Graph, work: Work) -> tuple[Bools, dict[int, DbmineError]]:
    """The nodes that the walker jumps to, and a fault for each group that lacks one of those listed."""
    if not options.personalize:
        return np.ones(len(graph.node_codes), np.bool_), {}
    wanted = work.given("personalize")
    is_target = np.isin(graph.node_codes, wanted)
    found = np.bincount(graph.node_groups[is_target], minlength=work.group_count)
    faults = {}
    for group in np.flatnonzero(found < len(np.unique(wanted))).tolist():
        first, size = graph.layout[group, [tiles.FIRST_NODE, tiles.NODES]]
        absent = options.personalize[np.isin(wanted, graph.node_codes[first : first + size]).argmin()]
        faults[group] = DbmineError(
            f"personalize lists {literal(absent)}, which is not a node of the graph. Remove it, or add it with nodes"
        )
    return is_target, faults


def _walk(graph: Graph, is_target: Bools, plain: bool) -> kernels.Walk:
    size = len(is_target)
    # A bad weight spoils the numbers of its own group only, which is left out.
    with np.errstate(all="ignore"):
        leads_on = graph.totals > 0
        loops = (
            np.zeros(size) if plain else np.divide(graph.loops, graph.totals, out=graph.loops, where=graph.loops > 0)
        )
        scales: Floats = (
            leads_on.astype(np.float64)
            if len(graph.shares)
            else np.reciprocal(graph.totals, out=graph.totals, where=leads_on)
        )
    return kernels.Walk(
        layout=graph.layout,
        starts=graph.starts,
        edges=graph.edges,
        shares=graph.shares,
        scales=scales,
        loops=loops,
        is_target=is_target,
        target_counts=np.add.reduceat(is_target, graph.layout[:, tiles.FIRST_NODE], dtype=np.int64),
        backward=graph.backward,
        # Starting at the targets keeps a node that they cannot reach at exactly 0.
        ranks=np.ones(size) if plain else is_target.astype(np.float64),
        sent=np.empty(size),
        received=np.zeros(size),
        changes=np.empty((kernels.WINDOW, size), np.float32),
    )


def _solve(options: PageRank, walk: kernels.Walk, graph: Graph, wanted: Bools, work: Work) -> Floats:
    """Run the walk in the wanted groups, and return each one's last change, or 0 if it had none to meet."""
    plain = options.iterations is not None
    steps = options.max_iterations if options.iterations is None else options.iterations
    residuals = np.zeros(len(wanted))
    is_large = graph.edge_counts >= SHARED_EDGES
    small = np.flatnonzero(wanted & ~is_large)
    settings = (options.damping, options.tolerance, steps, plain, work.threads.stop, residuals)
    work.threads.map(lambda part: kernels.solve(walk, small[part], *settings), work.threads.slices(len(small)))
    for group in np.flatnonzero(wanted & is_large).tolist():
        for residual in itertools.islice(_shared_sweeps(options, walk, group, work), steps):
            residuals[group] = residual
            if not plain and residual <= options.tolerance:
                break
    return residuals


def _shared_sweeps(options: PageRank, walk: kernels.Walk, group: int, work: Work) -> Iterator[float]:
    """Sweep as `kernels.solve` does, but a fixed number of blocks at once, whatever the number of threads."""
    plain = options.iterations is not None
    blocks = range(walk.layout[group, tiles.BLOCKS])[:: -1 if walk.backward[group] else 1]
    width = len(blocks) if plain else _BLOCKS_AT_ONCE
    sums = np.empty((len(blocks), kernels.SUMS))
    jumping, residual, row = kernels.restart(walk, group, options.damping), 0.0, 0
    while True:
        update = functools.partial(kernels.update_block, walk, group, row, options.damping, jumping, sums)
        for first in range(0, len(blocks), width):
            stage = blocks[first : first + width]
            work.threads.map(update, stage)
            kernels.publish(walk, group, min(stage), max(stage))
        # Any change is within an infinite tolerance, so plain steps are never extrapolated.
        tolerance = np.inf if plain else options.tolerance
        residual, jumping, row = kernels.conclude(walk, group, row, options.damping, tolerance, residual, sums)
        yield 0.0 if plain else residual
