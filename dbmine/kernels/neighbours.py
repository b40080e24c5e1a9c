"""The nearest neighbours of many queries, exactly.

A batch of queries goes through the cells together. Each leaf is met by those that its box cannot rule out, four at a
time: in few dimensions that is a tree search, and in many a blocked scan of all points. Float32, or in many
dimensions 16-bit integers, only screen, with a bound on the error, for a number of nearest points. Those that pass are
measured in float64, and weighed.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types

from dbmine.kernels.cells import BRANCH, LEAF, POINT, TOP, Cells
from dbmine.kernels.found import CROWDED, MANHATTAN, SQUARED, Found, put_in_order, share
from dbmine.kernels.jit import (
    Floats,
    Int32s,
    Int64s,
    Singles,
    helper,
    index,
    kernel,
    lowest_bit,
    operation,
    prefetch,
    wide,
)
from dbmine.kernels.lanes import (
    REGISTER,
    SINGLES,
    Lanes,
    add,
    at,
    fill,
    fma,
    greater,
    if_less,
    lesser,
    load,
    load_narrow,
    minimum,
    store,
    subtract,
    total,
)
from dbmine.kernels.pairs import round_query, screen_rounded

LENGTH, HOME, SEED = range(3)
_OPEN, _FARTHEST_SCALED = 1e37, 1e9
_FEW = 12
_SEEDING, _AT_HOME, _ABROAD = range(3)


class Batch(NamedTuple):
    """The room in which some queries are searched."""

    scaled: Singles
    rounded: Int32s
    """The same as pairs of integers, or empty if they are screened in float32."""
    limits: Singles
    """A point that screens above its query's limit is no neighbour."""
    slacks: Singles
    wholes: Int32s
    least: Singles
    """For each query, minus infinity and then its least screened distances, ascending."""
    passed: Int32s
    values: Singles
    """The first LENGTH of these two are the points that have passed, and their screened distances."""
    waiting: Int32s
    """For each branch, the number of queries that are to visit it, and then those."""
    queues: Int32s
    """The same for each leaf of one branch."""
    gaps: Singles
    """How far each of those is from the leaf's box."""
    screened: Singles
    starts: Int32s


@operation
def _at_most(_typing: Any, a: Any, b: Any) -> Any:
    """A bit for each lane in which the first vector is no greater than the second."""

    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(builder.fcmp_ordered("<=", *values), ir.IntType(a.count)), ir.IntType(64))

    return types.int64(a, b), generate


@kernel
def search(
    cells: Cells,
    metric: int,
    k: float,
    wanted: int,
    queries: Floats,
    cuts: Int64s,
    owners: Int64s,
    batch: Batch,
    found: Found,
    stop: Int64s,
) -> None:
    """The queries between two cuts search one owner's points. One is crowded unless `wanted` points reach k."""
    for run in range(len(owners)):
        owner = owners[run]
        firsts, branches = cells.firsts[owner], cells.firsts[owner + 1, BRANCH] - cells.firsts[owner, BRANCH]
        tops = cells.branches[firsts[TOP] : cells.firsts[owner + 1, TOP]]
        factor = cells.factors[owner] if len(batch.rounded) else 0.0
        for first in range(cuts[run], cuts[run + 1], len(batch.limits)):
            size = min(len(batch.limits), cuts[run + 1] - first)
            _begin(queries[first : first + size], cells.frames[owner], factor, metric, batch)
            for stage in range(_AT_HOME + 1 + (branches > 1)):
                if stage != _AT_HOME:
                    _choose_branches(tops, branches, metric, stage, size, batch)
                for branch in range(branches):
                    if stop[0]:
                        return
                    leaves = _choose_leaves(cells.leaves[firsts[BRANCH] + branch], metric, stage, branch, batch)
                    _fetch_leaves(cells.tiles, firsts[LEAF] + branch * SINGLES, leaves)
                    while leaves:
                        lane, leaves = lowest_bit(leaves), leaves & leaves - 1
                        leaf = branch * SINGLES + lane
                        tile, start = cells.tiles[firsts[LEAF] + leaf], firsts[POINT] + leaf * SINGLES
                        _visit(
                            tile,
                            cells.pairs[(firsts[LEAF] + leaf) * (factor > 0)],
                            factor,
                            start,
                            lane,
                            metric,
                            wanted,
                            batch,
                        )
            for query in range(size + 1):
                if query < size:
                    _shortlist(cells, query, first + query, batch, found)
                # The points of the one before have had time to arrive.
                if query and found.counts[first + query - 1] != CROWDED:
                    put_in_order(cells.points, queries, metric, first + query - 1, found)
                    most = wanted if batch.limits[query - 1] < _OPEN / 2 else found.points.shape[1]
                    share(cells.masses, k, most, first + query - 1, found)


@helper
def _begin(queries: Floats, frame: Floats, factor: float, metric: int, batch: Batch) -> None:
    """Rounding parts a query and a near point by up to 2^-23 of the query's length. Its slack is four times that."""
    for query in range(len(queries)):
        length = 0.0
        for column in range(queries.shape[1]):
            value = max(min((queries[query, column] - frame[column]) * frame[-1], _FARTHEST_SCALED), -_FARTHEST_SCALED)
            batch.scaled[query, column] = value
            length += value * value if metric == SQUARED else abs(value)
        # A query that had to be moved closer has a slack that lets every point pass.
        batch.slacks[query] = (math.sqrt(length) if metric == SQUARED else length) * 2.0**-21 + 1e-15
        batch.limits[query], batch.wholes[query, LENGTH], batch.least[query, 0] = _OPEN, 0, -np.inf
        if factor:
            # Each coordinate of a query and of a point moves by half a step, in the limit and in what passes it.
            batch.slacks[query] += 2.01 * math.sqrt(queries.shape[1]) / factor
            if not round_query(batch.scaled[query], math.sqrt(length), factor, batch.rounded[query]):
                batch.limits[query] = -1.0
        for place in range(1, batch.least.shape[1]):
            batch.least[query, place] = _OPEN


@helper
def _fetch_leaves(tiles: Singles, first: int, leaves: int) -> None:
    size = tiles.shape[1] * SINGLES
    while leaves and size <= 16 * SINGLES:
        start, leaves = (first + lowest_bit(leaves)) * size, leaves & leaves - 1
        for offset in range(0, min(size, 4 * SINGLES), 16):
            prefetch(tiles, start + offset)


@helper
def _fold(metric: int, so_far: Lanes, gap: Lanes) -> Lanes:
    if metric == SQUARED:
        return fma(gap, gap, so_far)
    size = greater(gap, subtract(fill(gap, 0), gap))
    return add(so_far, size) if metric == MANHATTAN else greater(size, so_far)


@helper
def _box_distances(boxes: Singles, metric: int, scaled: Singles, query: int) -> Lanes:
    distances, width = fill(boxes, 0), scaled.shape[1]
    for column in range(width):
        x = fill(boxes, at(scaled, query * width + column))
        low, high = load(boxes, 2 * column * SINGLES), load(boxes, (2 * column + 1) * SINGLES)
        distances = _fold(metric, distances, greater(greater(subtract(low, x), subtract(x, high)), 0))
    return distances


@helper
def _push(queues: Int32s, queue: int, query: int) -> int:
    place = queues[index(queue), 0] + 1
    queues[index(queue), 0], queues[index(queue), index(place)] = place, query
    return wide(place)


@helper
def _choose_branches(tops: Singles, branches: int, metric: int, stage: int, size: int, batch: Batch) -> None:
    """Each query waits for its nearest branch, its home; or afterwards for all others within its limit."""
    for branch in range(branches):
        batch.waiting[branch, 0] = 0
    for query in range(size):
        home, least = 0, np.inf
        for top in range(len(tops) if branches > 1 else 0):
            distances = _box_distances(tops[top], metric, batch.scaled, query)
            bound = minimum(distances) if stage == _SEEDING else batch.limits[query]
            near = _at_most(distances, fill(distances, bound))
            if stage == _SEEDING and bound < least:
                home, least = top * SINGLES + lowest_bit(near), bound
            while near and stage == _ABROAD:
                branch, near = top * SINGLES + lowest_bit(near), near & near - 1
                if branch != batch.wholes[query, HOME]:
                    _push(batch.waiting, branch, query)
        if stage == _SEEDING:
            batch.wholes[query, HOME] = home
            _push(batch.waiting, home, query)


@helper
def _choose_leaves(boxes: Singles, metric: int, stage: int, branch: int, batch: Batch) -> int:
    """Queue a branch's queries at its leaves, first at the nearest only. Returns a bit for each leaf with a queue."""
    leaves = 0
    for place in range(1, batch.waiting[branch, 0] + 1):
        query = wide(batch.waiting[branch, place])
        distances = _box_distances(boxes, metric, batch.scaled, query)
        near = _at_most(distances, fill(distances, minimum(distances) if stage == _SEEDING else batch.limits[query]))
        if stage == _SEEDING:
            near &= -near
            batch.wholes[query, SEED] = lowest_bit(near)
        elif stage == _AT_HOME:
            near &= ~(1 << wide(batch.wholes[query, SEED]))
        store(batch.screened, 0, distances)
        leaves |= near
        while near:
            lane, near = lowest_bit(near), near & near - 1
            batch.gaps[index(lane), index(_push(batch.queues, lane, query))] = at(batch.screened, lane)
    return leaves


@helper
def _screen(
    tile: Singles, metric: int, scaled: Singles, queue: Int32s, place: int
) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """The distances from a leaf's points to four queries."""
    width = len(tile)
    p, q = at(queue, place) * width, at(queue, place + 1) * width
    r, s = at(queue, place + 2) * width, at(queue, place + 3) * width
    a = b = c = d = fill(tile, 0)
    for column in range(width):
        x = load(tile, column * SINGLES)
        a = _fold(metric, a, subtract(x, at(scaled, p + column)))
        b = _fold(metric, b, subtract(x, at(scaled, q + column)))
        c = _fold(metric, c, subtract(x, at(scaled, r + column)))
        d = _fold(metric, d, subtract(x, at(scaled, s + column)))
    return a, b, c, d


@helper
def _visit(
    tile: Singles, pairs: Singles, factor: float, start: int, lane: int, metric: int, wanted: int, batch: Batch
) -> None:
    """Offer a leaf's points, from `start` on, to the queries in its queue, which is emptied."""
    queue, limits, count = batch.queues[lane], batch.limits, 0
    for place in range(1, queue[0] + 1):
        query = queue[index(count)] = queue[index(place)]
        count += batch.gaps[index(lane), index(place)] <= limits[index(query)]
    for spare in range(3):
        queue[count + spare] = queue[0]
    for place in range(0, count, 4):
        if factor:
            a, b, c, d = screen_rounded(pairs, tile, factor, batch.rounded, queue, place)
        elif metric == SQUARED:
            # With a constant metric, the usual loop has no test in it.
            a, b, c, d = _screen(tile, SQUARED, batch.scaled, queue, place)
        else:
            a, b, c, d = _screen(tile, metric, batch.scaled, queue, place)
        takers = _passes(a, limits, at(queue, place)) | _passes(b, limits, at(queue, place + 1)) << 1
        takers |= _passes(c, limits, at(queue, place + 2)) << 2 | _passes(d, limits, at(queue, place + 3)) << 3
        takers &= (1 << min(count - place, 4)) - 1
        if takers:
            store(batch.screened, 0, a)
            store(batch.screened, SINGLES, b)
            store(batch.screened, 2 * SINGLES, c)
            store(batch.screened, 3 * SINGLES, d)
        while takers:
            which, takers = lowest_bit(takers), takers & takers - 1
            _take(which * SINGLES, start, wide(at(queue, place + which)), metric, wanted, batch)
    queue[0] = 0


@helper
def _passes(distances: Lanes, limits: Singles, query: int) -> int:
    return wide(_at_most(distances, fill(distances, at(limits, query))) != 0)


@helper
def _take(offset: int, start: int, query: int, metric: int, wanted: int, batch: Batch) -> None:
    """Note the points that pass, among those whose screened distances stand from `offset` on, and lower the limit."""
    row, distances = index(query), load(batch.screened, offset)
    length, limit, least = wide(batch.wholes[row, LENGTH]), batch.limits[row], batch.least[row]
    if length == 0 and wanted <= _FEW:
        rest = distances
        for _ in range(wanted - 1):
            rest = if_less(fill(rest, minimum(rest)), rest, rest, np.inf)
        limit = _limit(minimum(rest), metric, batch.scaled.shape[1], batch.slacks[row])
    if length + SINGLES > batch.passed.shape[1]:
        length = _weed(query, batch)
        if length + SINGLES > batch.passed.shape[1]:
            batch.limits[row] = -1.0
            return
    lanes = _at_most(distances, fill(distances, limit))
    while lanes:
        lane, lanes = lowest_bit(lanes), lanes & lanes - 1
        value = at(batch.screened, offset + lane)
        batch.passed[row, index(length)], batch.values[row, index(length)] = start + lane, value
        length += 1
        # The greater distances move up one place, with no branch on where the new one goes.
        for place in range(len(least) - REGISTER, 0, -REGISTER):
            store(least, place, lesser(load_narrow(least, place), greater(load_narrow(least, place - 1), value)))
    batch.wholes[row, LENGTH] = length
    batch.limits[row] = _limit(at(least, wanted), metric, batch.scaled.shape[1], batch.slacks[row])


@helper
def _limit(screened: float, metric: int, width: int, slack: float) -> np.float32:
    """The most that a point can screen at, if it is truly no further than one that screens at this."""
    reach = ((math.sqrt(screened) if metric == SQUARED else screened) + slack) * (1 + (width + 8) * 2.0**-22)
    return np.float32(min(reach * reach if metric == SQUARED else reach, _OPEN))


@helper
def _weed(query: int, batch: Batch) -> int:
    passed, values, length = batch.passed[index(query)], batch.values[index(query)], 0
    for place in range(batch.wholes[index(query), LENGTH]):
        passed[index(length)], value = passed[place], values[place]
        values[index(length)] = value
        length += value <= batch.limits[index(query)]
    batch.wholes[index(query), LENGTH] = length
    return length


@helper
def _shortlist(cells: Cells, query: int, row: int, batch: Batch, found: Found) -> None:
    """List the points that are within the last limit, by their rank among the least screened distances."""
    count, least, width = _weed(query, batch), batch.least[query], cells.points.shape[1]
    if batch.limits[query] < 0 or count > found.points.shape[1]:
        found.counts[row] = CROWDED
        return
    found.counts[row], starts, ranks = count, batch.starts, batch.values[query]
    for rank in range(len(least) + 1):
        starts[rank] = 0
    for place in range(count):
        point, below = batch.passed[query, place], fill(load_narrow(least, 1), 0)
        prefetch(cells.points, point * width)
        prefetch(cells.points, point * width + min(width - 1, 8))
        prefetch(cells.masses, point * (len(cells.masses) > 0))
        for first in range(1, len(least), REGISTER):
            below = add(below, if_less(load_narrow(least, first), ranks[place], 1, 0))
        ranks[place] = total(below)
        starts[index(wide(ranks[place]) + 1)] += 1
    for rank in range(len(least)):
        starts[rank + 1] += starts[rank]
    for place in range(count):
        bucket = index(wide(ranks[place]))
        found.points[row, index(wide(starts[bucket]))] = batch.passed[query, place]
        starts[bucket] += 1
