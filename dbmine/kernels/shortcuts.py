"""All the steps from a vector of numbers to its scores, for one model that imputes. Python's lock is given up once.

Each returns False if a number or a result is out of range. The steps taken one by one then find the cause.
"""

import math

import numpy as np

from dbmine.kernels.gaussians import Mixture, posteriors
from dbmine.kernels.jit import Floats, Int32s, Int64s, array_helper, kernel
from dbmine.kernels.mapped import Room, read_columns, read_rows, write
from dbmine.kernels.nearest import nearest_in_runs
from dbmine.kernels.planes import Planes, combine
from dbmine.kernels.shares import decide, soften
from dbmine.kernels.table import scale


@kernel
def regress(planes: Planes, vector: Int64s, limit: float, start: int, room: Room) -> bool:
    totals, is_sound = _totals(planes, vector, limit)
    return is_sound and _write(np.zeros(vector[0, 0], np.int32), totals[0], np.empty((0, 0)), start, room)


@kernel
def classify(
    planes: Planes,
    factors: Floats,
    are_odds: bool,
    positives: Int64s,
    threshold: float,
    vector: Int64s,
    limit: float,
    start: int,
    room: Room,
) -> bool:
    (totals, is_sound), (cuts, owners), rows = _totals(planes, vector, limit), _one_run(vector), vector[0, 0]
    shares, codes, values = np.empty((rows, max(len(totals), 2))), np.empty(rows, np.int32), np.empty(rows)
    soften(totals, cuts, owners, factors, are_odds, shares)
    decide(shares, cuts, owners, positives, threshold, codes, values)
    return is_sound and _write(codes, values, shares, start, room)


@kernel
def by_distance(
    means: Floats,
    scales: Floats,
    centres: Floats,
    numbers: Int32s,
    threshold: float,
    vector: Int64s,
    limit: float,
    start: int,
    room: Room,
) -> bool:
    """A row's code is its cluster; or if the threshold is a number, whether the row is further than that."""
    (points, is_sound), (cuts, owners) = _points(means, scales, vector, limit), _one_run(vector)
    if not is_sound:
        return False
    codes, distances = np.empty(len(points), np.int32), np.empty(len(points))
    nearest_in_runs(points, cuts, owners, centres, numbers, codes, distances)
    for row in range(0 if math.isnan(threshold) else len(codes)):
        codes[row] = distances[row] > threshold
    return _write(codes, distances, np.empty((0, 0)), start, room)


@kernel
def by_density(
    means: Floats,
    scales: Floats,
    mixtures: Mixture,
    numbers: Int32s,
    log_scale: float,
    threshold: float,
    vector: Int64s,
    limit: float,
    start: int,
    room: Room,
) -> bool:
    (points, is_sound), (cuts, owners) = _points(means, scales, vector, limit), _one_run(vector)
    codes, scores = np.empty(len(points), np.int32), np.empty(len(points))
    posteriors(points, cuts, owners, mixtures, numbers, np.empty((len(points), numbers.shape[1])), scores)
    for row in range(len(codes)):
        scores[row] = log_scale - scores[row]
        codes[row] = scores[row] > threshold
    return is_sound and _write(codes, scores, np.empty((0, 0)), start, room)


@array_helper
def _one_run(vector: Int64s) -> tuple[Int64s, Int64s]:
    cuts = np.zeros(2, np.int64)
    cuts[1] = vector[0, 0]
    return cuts, cuts[:1]


@array_helper
def _totals(planes: Planes, vector: Int64s, limit: float) -> tuple[Floats, bool]:
    places, (cuts, owners) = np.zeros(len(planes.is_category), np.int64), _one_run(vector)
    for place in range(len(places)):
        places[place] = place
    columns, totals = np.empty((len(places), cuts[1])), np.empty((planes.effects.shape[1], cuts[1]))
    is_within = read_columns(vector, places, limit, columns)
    return totals, combine(columns, cuts, owners, planes, totals) and is_within


@array_helper
def _points(means: Floats, scales: Floats, vector: Int64s, limit: float) -> tuple[Floats, bool]:
    points, (cuts, owners) = np.empty((vector[0, 0], means.shape[1])), _one_run(vector)
    is_within = read_rows(vector, limit, points)
    scale(points, cuts, owners, means, scales, np.zeros(means.shape[1], np.bool_))
    return points, is_within


@array_helper
def _write(codes: Int32s, values: Floats, shares: Floats, start: int, room: Room) -> bool:
    return write(codes, values, shares, codes[:0], codes[:0], codes[:0], start, room)
