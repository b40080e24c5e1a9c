"""Distances in float64 from many rows at once."""

import numpy as np

from dbmine.kernels.jit import Floats, Int32s, Int64s, helper, index, kernel
from dbmine.kernels.lanes import DOUBLES, Lanes, add, at, fill, fma, load, root, store, subtract


@helper
def write_tiles(points: Floats, tiles: Floats) -> None:
    """The rows by tile, column and lane."""
    for row in range(len(points)):
        for column in range(points.shape[1]):
            tiles[index(row // DOUBLES), column, row & (DOUBLES - 1)] = points[row, column]


@helper
def four_distances(tiles: Floats, tile: int, centres: Floats, first: int) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """The squared distances from a tile's rows to four centres in a row."""
    width = tiles.shape[1]
    a = b = c = d = fill(tiles, 0)
    for column in range(width):
        x, entry = load(tiles, (tile * width + column) * DOUBLES), first * width + column
        a, b = _plus_square(a, x, at(centres, entry)), _plus_square(b, x, at(centres, entry + width))
        c, d = _plus_square(c, x, at(centres, entry + 2 * width)), _plus_square(d, x, at(centres, entry + 3 * width))
    return a, b, c, d


@helper
def _plus_square(so_far: Lanes, x: Lanes, centre: float) -> Lanes:
    deviation = subtract(x, centre)
    return fma(deviation, deviation, so_far)


@kernel
def silhouette(points: Floats, labels: Int32s, count: int, stop: Int64s) -> float:
    """Rousseeuw's mean silhouette width. A row that is alone in its cluster scores 0."""
    rows, width = points.shape
    # Distances are taken in fours, and those to the spare rows go to a spare cluster.
    tiles, padded = np.zeros((-(-rows // DOUBLES), width, DOUBLES)), np.zeros((rows + 3, width))
    write_tiles(points, tiles)
    owners = np.zeros(rows + 3, np.int64)
    sizes, sums, whole = np.zeros(count + 1), np.empty((count + 1, DOUBLES)), 0.0
    for row in range(rows + 3):
        owners[row] = labels[row] if row < rows else count
        sizes[owners[row]] += 1
        for column in range(width if row < rows else 0):
            padded[row, column] = points[row, column]
    for tile in range(len(tiles)):
        if not stop[0]:
            _sum_distances(tiles, tile, padded, owners, sums)
            whole += _widths(labels[tile * DOUBLES : (tile + 1) * DOUBLES], sizes, sums)
    return float(whole / rows)


@helper
def _sum_distances(tiles: Floats, tile: int, padded: Floats, owners: Int64s, sums: Floats) -> None:
    for cluster in range(len(sums)):
        store(sums, cluster * DOUBLES, fill(sums, 0))
    for first in range(0, len(padded) - 3, 4):
        a, b, c, d = four_distances(tiles, tile, padded, first)
        _add_root(sums, owners[first], a)
        _add_root(sums, owners[first + 1], b)
        _add_root(sums, owners[first + 2], c)
        _add_root(sums, owners[first + 3], d)


@helper
def _add_root(sums: Floats, cluster: int, squares: Lanes) -> None:
    store(sums, cluster * DOUBLES, add(load(sums, cluster * DOUBLES), root(squares)))


@helper
def _widths(labels: Int32s, sizes: Floats, sums: Floats) -> float:
    whole = 0.0
    for lane in range(len(labels)):
        own, outside = labels[lane], np.inf
        for cluster in range(len(sums) - 1):
            if cluster != own and sizes[cluster]:
                outside = min(outside, sums[cluster, lane] / sizes[cluster])
        inside = sums[own, lane] / (sizes[own] - 1)
        whole += (outside - inside) / max(inside, outside) if sizes[own] > 1 and 0 < outside < np.inf else 0.0
    return whole
