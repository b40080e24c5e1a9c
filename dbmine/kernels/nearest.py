"""The nearest centre of each row, exactly: found in float32, and again in float64 if rounding could have changed it."""

import math
from typing import NamedTuple

import numpy as np

from dbmine.kernels.jit import (
    Floats,
    Int32s,
    Int64s,
    Singles,
    helper,
    index,
    kernel,
    prefetch,
    summing_helper,
    wide,
)
from dbmine.kernels.lanes import (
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
    root,
    store,
    subtract,
    turn,
)

LABEL, GAP = 0, 1
"""The rows of what `find` writes."""
_EPSILON = 2.0**-24
_SMALLEST, _LARGEST = 1e-30, 1e30


class Batch(NamedTuple):
    """Room for `find`."""

    tile: Singles
    found: Singles


def new_batch(width: int) -> Batch:
    return Batch(np.zeros((width, SINGLES), np.float32), np.empty((2, SINGLES), np.float32))


@summing_helper
def squared_distance(points: Floats, row: int, centres: Floats, centre: int) -> float:
    distance = 0.0
    for column in range(points.shape[1]):
        deviation = points[index(row), column] - centres[index(centre), column]
        distance += deviation * deviation
    return distance


@helper
def unit_for(centres: Floats) -> float:
    """A factor that brings the centres within the range of float32."""
    reach = 0.0
    for centre in range(len(centres)):
        for column in range(centres.shape[1]):
            reach = max(reach, abs(centres[centre, column]))
    return 1 / reach if reach > 1e-300 else 1.0


def new_screen(count: int, width: int) -> Singles:
    return np.empty(((count + 3) // 4 * 4, width + 1), np.float32)


@helper
def write_screen(centres: Floats, unit: float, screen: Singles) -> None:
    """For each centre c, -2c and then |c|^2, in fours. The spare rows are infinitely far."""
    width = centres.shape[1]
    for centre in range(len(screen)):
        norm = 0.0
        for column in range(width):
            value = centres[centre, column] * unit if centre < len(centres) else 0.0
            screen[centre, column] = -2 * value
            norm += value * value
        screen[centre, width] = norm if centre < len(centres) else np.inf


@helper
def rank(distance: Lanes, centre: int, ranking: tuple[Lanes, Lanes, Lanes]) -> tuple[Lanes, Lanes, Lanes]:
    """The least distance so far, its centre, and the second least."""
    best, label, second = ranking
    return lesser(distance, best), if_less(distance, best, centre, label), lesser(greater(distance, best), second)


@helper
def find(points: Floats, queue: Int32s, centres: Floats, unit: float, screen: Singles, batch: Batch) -> None:
    """For the first SINGLES rows in the queue: the nearest centre, or the first of equals, and a lower bound on how
    much further the next is."""
    width, rows, (tile, found) = points.shape[1], queue[:SINGLES], batch
    turned = len(rows) & -8 if width >= 8 else 0
    for lane in range(0, turned, 8):
        ahead = lane + (SINGLES if width <= 32 else 16)
        for column in range(0, width, 8):
            for place in range(ahead, min(ahead + 8, len(queue))):
                prefetch(points, at(queue, place) * width + column)
            turn(points, rows, lane, min(column, width - 8), unit, tile)
    for column in range(width if turned < len(rows) else 0):
        for lane in range(turned, len(rows)):
            tile[column, index(lane)] = at(points, rows[index(lane)] * width + column) * unit
    _screen(tile, screen, found)
    for lane in range(len(rows)):
        if not found[GAP, lane] > 0:
            best, label, second = np.inf, 0, np.inf
            for centre in range(len(centres)):
                distance = squared_distance(points, wide(rows[lane]), centres, centre)
                if distance < best:
                    best, label, second = distance, centre, best
                elif distance < second:
                    second = distance
            found[LABEL, lane], found[GAP, lane] = label, (math.sqrt(second) * (1 - 1e-6) - math.sqrt(best)) * unit


@helper
def _screen(tile: Singles, screen: Singles, found: Singles) -> None:
    """A distance D computed this way is off by at most g (|x| + |c|)^2 <= g (8 |x|^2 + 2 D), for g as below."""
    width, stride = len(tile), len(tile) + 1
    ranking = fill(tile, np.inf), fill(tile, 0), fill(tile, np.inf)
    for centre in range(0, len(screen), 4):
        start = centre * stride
        a, b = fill(tile, screen[centre, width]), fill(tile, screen[centre + 1, width])
        c, d = fill(tile, screen[centre + 2, width]), fill(tile, screen[centre + 3, width])
        for column in range(width):
            x, entry = load(tile, column * SINGLES), start + column
            a, b = fma(x, at(screen, entry), a), fma(x, at(screen, entry + stride), b)
            c, d = fma(x, at(screen, entry + 2 * stride), c), fma(x, at(screen, entry + 3 * stride), d)
        ranking = rank(d, centre + 3, rank(c, centre + 2, rank(b, centre + 1, rank(a, centre, ranking))))
    norm = fill(tile, 0)
    for column in range(width):
        x = load(tile, column * SINGLES)
        norm = fma(x, x, norm)
    g = (width + 8) * _EPSILON
    slack = fma(norm, 8 * g, _SMALLEST)
    upper = root(fma(add(ranking[0], norm), 1 + 3 * g, slack))
    lower = root(greater(subtract(fma(add(ranking[2], norm), 1 - 3 * g, 0), slack), 0))
    store(found, LABEL * SINGLES, ranking[1])
    store(found, GAP * SINGLES, if_less(norm, _LARGEST, subtract(lower, upper), 0))


def nearest(points: Floats, centres: Floats, labels: Int32s, distances: Floats) -> None:
    """Each row's nearest centre, and its squared distance."""
    run, numbers = (np.array([0, len(points)]), np.zeros(1, np.int64)), np.arange(len(centres), dtype=np.int32)
    nearest_in_runs(points, *run, centres[None], numbers[None], labels, distances, is_squared=True)


def nearest_in_runs(
    points: Floats,
    cuts: Int64s,
    owners: Int64s,
    centres: Floats,
    numbers: Int32s,
    labels: Int32s,
    distances: Floats,
    is_squared: bool = False,
) -> None:
    """The number of each row's nearest centre among those of its run's owner, and the distance."""
    room = new_screen(*centres.shape[1:]), new_batch(points.shape[1])
    label_runs(points, cuts, owners, centres, numbers, *room, labels, distances)
    if not is_squared:
        np.sqrt(distances, out=distances)


@kernel
def label_runs(
    points: Floats,
    cuts: Int64s,
    owners: Int64s,
    centres: Floats,
    numbers: Int32s,
    screen: Singles,
    batch: Batch,
    labels: Int32s,
    distances: Floats,
) -> None:
    for run in range(len(owners)):
        own = owners[run]
        _label(points, cuts[run], centres[own], numbers[own], screen, batch, labels[: cuts[run + 1]], distances)


@helper
def _label(
    points: Floats,
    start: int,
    centres: Floats,
    numbers: Int32s,
    screen: Singles,
    batch: Batch,
    labels: Int32s,
    distances: Floats,
) -> None:
    unit = unit_for(centres)
    write_screen(centres, unit, screen)
    for row in range(start, len(labels)):
        labels[index(row)] = row
    for first in range(start, len(labels), SINGLES):
        find(points, labels[first:], centres, unit, screen, batch)
        for row in range(first, min(first + SINGLES, len(labels))):
            label = int(batch.found[LABEL, index(row - first)])
            labels[index(row)] = numbers[index(label)]
            distances[index(row)] = squared_distance(points, row, centres, label)
