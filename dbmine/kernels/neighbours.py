"""The nearest neighbours of many queries, exactly.

A batch of queries goes through the cells together. Each leaf is met by those that its box cannot rule out, four at a
time: in few dimensions that is a tree search, and in many a blocked scan of all points. Float32 only screens, with a
bound on its error. Every point that passes is measured in float64.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types

from dbmine.kernels.cells import BRANCH, LEAF, POINT, TOP, Cells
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
    summing_helper,
    wide,
)
from dbmine.kernels.lanes import SINGLES, Lanes, add, at, fill, fma, greater, if_less, load, minimum, store, subtract

SQUARED, MANHATTAN, CHEBYSHEV = range(3)
CROWDED = -1
"""In place of a query's count: its neighbours need more room."""
TIE = 1 + 1e-12
"""Distances within this factor are equal. Scaling the columns rounds those that were equal in the data."""
NEARLY = 1 - 1e-9
"""Masses that reach this share of k reach k."""
SLACK, RADIUS, MASS = range(3)
INSIDE, HOME, SEED = range(3)
_OPEN, _FARTHEST = 1e37, 1e300
_SEEDING, _AT_HOME, _ABROAD = range(3)


class Found(NamedTuple):
    """For each query, the nearest points whose masses reach k, and all that tie with the last, nearest first."""

    counts: Int32s
    points: Int32s
    distances: Floats
    parts: Floats
    """How much of each counts: 1, but the tied last ones share what is left of k."""


class Batch(NamedTuple):
    """The room in which some queries are searched."""

    scaled: Singles
    limits: Singles
    """A point that screens above its query's limit is no neighbour."""
    reals: Floats
    wholes: Int32s
    waiting: Int32s
    """For each branch, the number of queries that are to visit it, and then those."""
    queues: Int32s
    """The same for each leaf of one branch."""
    gaps: Singles
    """How far each of those is from the leaf's box."""
    screened: Singles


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
    queries: Floats,
    cuts: Int64s,
    owners: Int64s,
    batch: Batch,
    found: Found,
    stop: Int64s,
) -> None:
    """The queries between two cuts search one owner's points."""
    for run in range(len(owners)):
        owner = owners[run]
        firsts, frame = cells.firsts[owner], cells.frames[owner]
        branches = cells.firsts[owner + 1, BRANCH] - firsts[BRANCH]
        tops = cells.branches[firsts[TOP] : cells.firsts[owner + 1, TOP]]
        for first in range(cuts[run], cuts[run + 1], len(batch.limits)):
            size = min(len(batch.limits), cuts[run + 1] - first)
            _begin(queries[first : first + size], frame, metric, batch, found.counts[first:])
            for stage in range(_AT_HOME + 1 + (branches > 1)):
                if stage != _AT_HOME:
                    _choose_branches(tops, branches, metric, stage, size, batch)
                for branch in range(branches):
                    if stop[0]:
                        return
                    leaves = _choose_leaves(cells.leaves[firsts[BRANCH] + branch], metric, stage, branch, batch)
                    while leaves:
                        lane, leaves = lowest_bit(leaves), leaves & leaves - 1
                        leaf = branch * SINGLES + lane
                        tile, start = cells.tiles[firsts[LEAF] + leaf], firsts[POINT] + leaf * SINGLES
                        _visit(cells, metric, k, frame[-1], tile, start, lane, queries, first, batch, found)
            for query in range(size):
                _share(cells.masses, k, batch.wholes[query, INSIDE], first + query, found)


@helper
def _begin(queries: Floats, frame: Floats, metric: int, batch: Batch, counts: Int32s) -> None:
    """Rounding moves a query and a point near it by at most 2^-23 of the query's length, which is its slack."""
    for query in range(len(queries)):
        length = 0.0
        for column in range(queries.shape[1]):
            # A far query moves towards the points, which screens out none of them.
            value = max(min((queries[query, column] - frame[column]) * frame[-1], 1e9), -1e9)
            batch.scaled[query, column] = value
            length += value * value if metric == SQUARED else abs(value)
        batch.reals[query, SLACK] = (math.sqrt(length) if metric == SQUARED else length) * 2.0**-22 + 1e-15
        batch.reals[query, RADIUS], batch.reals[query, MASS], batch.limits[query] = np.inf, 0.0, _OPEN
        batch.wholes[query, INSIDE] = counts[query] = 0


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
def _screen(tile: Singles, metric: int, scaled: Singles, queue: Int32s) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """The distances from a leaf's points to the first four queries."""
    width = len(tile)
    p, q, r, s = queue[0] * width, queue[1] * width, queue[2] * width, queue[3] * width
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
    cells: Cells,
    metric: int,
    k: float,
    unit: float,
    tile: Singles,
    start: int,
    lane: int,
    queries: Floats,
    first: int,
    batch: Batch,
    found: Found,
) -> None:
    """Offer a leaf's points, from `start` on, to the queries in its queue, which is emptied."""
    queue, limits, count = batch.queues[lane], batch.limits, 0
    for place in range(1, queue[0] + 1):
        query = queue[index(count)] = queue[place]
        count += batch.gaps[index(lane), place] <= limits[index(query)]
    for spare in range(3):
        queue[count + spare] = queue[0]
    for place in range(0, count, 4):
        four = queue[place:]
        # With a constant metric, the usual loop has no test in it.
        if metric == SQUARED:
            a, b, c, d = _screen(tile, SQUARED, batch.scaled, four)
        else:
            a, b, c, d = _screen(tile, metric, batch.scaled, four)
        passed = _passes(a, limits, four[0]) | _passes(b, limits, four[1]) << 1
        passed = (passed | _passes(c, limits, four[2]) << 2 | _passes(d, limits, four[3]) << 3) & (
            (1 << min(count - place, 4)) - 1
        )
        if passed:
            store(batch.screened, 0, a)
            store(batch.screened, SINGLES, b)
            store(batch.screened, 2 * SINGLES, c)
            store(batch.screened, 3 * SINGLES, d)
        while passed:
            which, passed = lowest_bit(passed), passed & passed - 1
            query, distances = wide(four[which]), load(batch.screened, which * SINGLES)
            # The nearest go first, and soon bring the limit below the rest.
            while _passes(distances, limits, query):
                least = minimum(distances)
                equal = _at_most(distances, fill(distances, least))
                distances = if_less(fill(distances, least), distances, distances, np.inf)
                while equal:
                    point, equal = start + lowest_bit(equal), equal & equal - 1
                    distance = _measure(cells.points, point, queries, first + query, metric)
                    if distance <= batch.reals[index(query), RADIUS]:
                        radius = _insert(cells.masses, k, point, distance, query, first + query, batch, found)
                        limits[index(query)] = _limit(radius, metric, unit, len(tile), batch.reals[query, SLACK])
    queue[0] = 0


@helper
def _passes(distances: Lanes, limits: Singles, query: int) -> int:
    return wide(_at_most(distances, fill(distances, at(limits, query))) != 0)


@summing_helper
def _measure(points: Floats, point: int, queries: Floats, query: int, metric: int) -> float:
    distance, width = 0.0, points.shape[1]
    if metric == SQUARED:
        for column in range(width):
            gap = at(points, point * width + column) - at(queries, query * width + column)
            distance += gap * gap
    else:
        for column in range(width):
            gap = abs(at(points, point * width + column) - at(queries, query * width + column))
            distance = distance + gap if metric == MANHATTAN else max(distance, gap)
    return min(distance, _FARTHEST)


@helper
def _limit(radius: float, metric: int, unit: float, width: int, slack: float) -> float:
    """The most that a point within the radius can screen at."""
    if radius < 0:
        return -1.0
    reach = ((math.sqrt(radius) if metric == SQUARED else radius) * unit + slack) * (1 + (width + 8) * 2.0**-23)
    return min(reach * reach if metric == SQUARED else reach, _OPEN) if radius < _FARTHEST else _OPEN


@helper
def _insert(
    masses: Floats, k: float, point: int, distance: float, query: int, row: int, batch: Batch, found: Found
) -> float:
    """Returns the new radius. The first INSIDE points of a list are the fewest that reach k, and weigh MASS."""
    points, distances, reals = found.points[index(row)], found.distances[index(row)], batch.reals[index(query)]
    count = place = wide(found.counts[index(row)])
    if count == len(points):
        found.counts[row], reals[RADIUS] = CROWDED, -1.0
        return -1.0
    while place and distances[index(place - 1)] > distance:
        points[index(place)], distances[index(place)] = points[index(place - 1)], distances[index(place - 1)]
        place -= 1
    points[index(place)], distances[index(place)] = point, distance
    count, inside, mass, enough = count + 1, wide(batch.wholes[index(query), INSIDE]), reals[MASS], k * NEARLY
    if mass < enough or place < inside:
        # A huge mass would leave nothing of the others in the sum.
        mass, inside = mass + min(at(masses, point), k), inside + 1
    if mass >= enough:
        while mass - min(masses[index(points[index(inside - 1)])], k) >= enough:
            inside -= 1
            mass -= min(masses[index(points[index(inside)])], k)
        reals[RADIUS] = distances[index(inside - 1)] * TIE
        while distances[index(count - 1)] > reals[RADIUS]:
            count -= 1
    found.counts[index(row)], batch.wholes[index(query), INSIDE], reals[MASS] = count, inside, mass
    return float(reals[RADIUS])


@helper
def _share(masses: Floats, k: float, inside: int, row: int, found: Found) -> None:
    count, nearer, tied = found.counts[row], 0.0, 0.0
    points, distances, parts = found.points[row], found.distances[row], found.parts[row]
    for place in range(count):
        is_nearer = distances[place] * TIE < distances[inside - 1]
        nearer, tied = nearer + masses[points[place]] * is_nearer, tied + masses[points[place]] * (not is_nearer)
        parts[place] = is_nearer
    for place in range(count):
        parts[place] = max(parts[place], min((k - nearer) / tied, 1.0))
