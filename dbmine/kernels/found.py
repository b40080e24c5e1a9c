"""The points that passed a search's screen: measured exactly, put in order, and weighed."""

from typing import NamedTuple

from dbmine.kernels.jit import Floats, Int32s, helper, index, summing_helper, weight_of, wide
from dbmine.kernels.lanes import at

SQUARED, MANHATTAN, CHEBYSHEV = range(3)
CROWDED = -1
"""In place of a query's count: its neighbours need more room."""
TIE = 1 + 1e-12
"""Distances within this factor are equal. Scaling the columns rounds those that were equal in the data."""
NEARLY = 1 - 1e-9
"""Masses that reach this share of k reach k."""
_FARTHEST = 1e300


class Found(NamedTuple):
    """For each query, the nearest points whose masses reach k, and all that tie with the last, nearest first."""

    counts: Int32s
    points: Int32s
    distances: Floats
    parts: Floats
    """How much of each counts: 1, but the tied last ones share what is left of k."""


@helper
def put_in_order(points: Floats, queries: Floats, metric: int, row: int, found: Found) -> None:
    """Measure the listed points, and finish their order."""
    listed, distances = found.points[row], found.distances[row]
    for last in range(found.counts[row]):
        point, place = listed[last], last
        distance = _measure(points, wide(point), queries, row, metric)
        while place and distances[index(place - 1)] > distance:
            listed[index(place)], distances[index(place)] = listed[index(place - 1)], distances[index(place - 1)]
            place -= 1
        listed[index(place)], distances[index(place)] = point, distance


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
def share(masses: Floats, k: float, most: int, row: int, found: Found) -> None:
    """Cut the list after the points that tie with the one that reaches k. Only the first `most` are sure to be all."""
    points, distances, parts = found.points[row], found.distances[row], found.parts[row]
    inside, mass = 0, 0.0
    while inside < found.counts[row] and mass < k * NEARLY:
        mass, inside = mass + weight_of(masses, wide(points[index(inside)])), inside + 1
    if inside > most or (mass < k * NEARLY and most < len(points)):
        found.counts[row] = CROWDED
        return
    radius, first, last, nearer, tied = distances[inside - 1], 0, inside, 0.0, 0.0
    while distances[index(first)] * TIE < radius:
        nearer, parts[index(first)] = nearer + weight_of(masses, wide(points[index(first)])), 1.0
        first += 1
    while last < found.counts[row] and distances[index(last)] <= radius * TIE:
        last += 1
    for place in range(first, last):
        tied += weight_of(masses, wide(points[index(place)]))
    for place in range(first, last):
        parts[index(place)] = min((k - nearer) / tied, 1.0)
    found.counts[row] = last
