"""Ranks graphs whose rows are in the spool or on a cluster. Each that fits in memory is brought together."""

import functools
import itertools
from collections.abc import Iterator, Mapping

import numpy as np

from dbmine.algorithms.graphs import faults, large, resident
from dbmine.algorithms.graphs.graph import Rows, rows_of
from dbmine.algorithms.graphs.packing import Packing, pack
from dbmine.algorithms.graphs.resident import Ranks
from dbmine.algorithms.graphs.scope import Scope
from dbmine.engine.parts import NUMBER, Block, LocalParts, Parts
from dbmine.engine.plan import GROUP
from dbmine.engine.threads import Threads
from dbmine.errors import DbmineError
from dbmine.kernels.jit import Bools, Int32s, Int64s

# The memory of one hand, in blocks.
_HAND = 8
_BYTES_PER_GROUP = 80


def rank(edges: Parts, scope: Scope, threads: Threads, fail: faults.Fail) -> Iterator[Ranks]:
    what = f"the {scope.group_count:,} groups"
    threads.memory.require(_BYTES_PER_GROUP * scope.group_count, what, "use fewer groups")
    is_local = isinstance(edges, LocalParts)
    runs = edges.evened() if is_local else edges
    count = functools.partial(_count_rows, scope.group_count)
    rows = runs.total(count) if scope.is_grouped else np.array([sum(runs.measure()[0])])
    listed, hand = scope.listed_counts(), _HAND * runs.capacity
    needs = scope.need(rows, listed)
    is_alone = needs > hand // 2
    is_large = is_alone & (needs > ((threads.memory.limit - scope.id_bytes) // 2 if is_local else hand))
    if not scope.is_grouped and is_large[0]:
        yield from large.rank(runs, scope, 0, threads, fail)
        return

    breaks = is_alone | np.roll(is_alone, 1)
    packing = pack(rows + listed, runs.capacity // scope.row_bytes, breaks, is_large)
    groups = packing.ranges()
    blocks = runs.shuffle(functools.partial(_route, packing), len(groups))
    whole = [block for block, own in enumerate(groups) if not is_large[own.start]]
    # On one machine, a graph that takes more than one hand's memory gets all of the threads.
    for is_single, some in itertools.groupby(whole, lambda block: is_local and is_alone[groups[block].start]):
        while batch := list(itertools.islice(some, 1 if is_single else blocks.hands)):
            bundles = {block: _bundles(scope, groups[block], needs, hand // 2) for block in batch}
            for results, found in blocks.hand_over(batch).map(functools.partial(_rank_block, bundles, threads)):
                for group, error in found:
                    fail(group, error)
                yield from results
    for group in np.flatnonzero(is_large).tolist():
        own = blocks.hand_over(range(packing.firsts[group], packing.firsts[group] + packing.spreads[group]))
        yield from large.rank(own, scope.within(group, group + 1), group, threads, fail)


def _count_rows(count: int, block: Block) -> Int64s:
    return np.bincount(block[GROUP], minlength=count)


def _route(packing: Packing, block: Block) -> Int32s:
    return packing.route(block[GROUP]) if GROUP in block else np.zeros(len(block["src"]), np.int32)


def _bundles(scope: Scope, groups: range, needs: Int64s, most: int) -> dict[int, Scope]:
    """Runs of these groups that fit in memory even if every end is a new node, by their first."""
    runs = pack(needs[groups.start : groups.stop], most, np.zeros(len(groups), np.bool_), False).ranges()
    return {groups[own.start]: scope.within(groups[own.start], groups.start + own.stop) for own in runs}


def _rank_block(
    bundles: Mapping[int, Mapping[int, Scope]], threads: Threads, block: Block
) -> tuple[list[Ranks], list[tuple[int, DbmineError]]]:
    results: list[Ranks] = []
    found: list[tuple[int, DbmineError]] = []

    def fail(first: int, group: int, error: DbmineError) -> None:
        found.append((first + group, error))

    for first, scope in bundles[block[NUMBER]].items():
        rows = [_own_rows(rows_of(block, scope.is_grouped), first, scope)]
        for ranks in resident.rank(rows, scope, threads, functools.partial(fail, first)):
            results.append(ranks._replace(groups=ranks.groups + np.int32(first)))
    return results, found


def _own_rows(rows: Rows, first: int, scope: Scope) -> Rows:
    """A copy, since ranking writes to the ends."""
    if not scope.is_grouped:
        return rows._replace(sources=rows.sources.copy(), targets=rows.targets.copy())
    is_own: Bools = (rows.groups >= first) & (rows.groups < first + scope.group_count)
    places = np.flatnonzero(is_own)
    own = Rows._make(array.take(places) if len(array) else array for array in rows)
    return own._replace(groups=own.groups - np.int32(first))
