"""All the steps from a vector of numbers to its scores, for one model that imputes. Python's lock is given up once.

Each returns False if a number or a result is out of range. The steps taken one by one then find the cause.
"""

import math

import numpy as np

from dbmine.kernels.duels import trail_in_duels
from dbmine.kernels.gaussians import Mixture, new_workspace, weigh_runs
from dbmine.kernels.jit import Floats, Int32s, Int64s, array_helper, index, kernel
from dbmine.kernels.mapped import Room, read_columns, read_rows, write
from dbmine.kernels.nearest import label_runs, new_batch, new_screen
from dbmine.kernels.planes import CHUNK, Planes, combine
from dbmine.kernels.shares import decide, soften
from dbmine.kernels.table import scale

_new_batch, _new_screen, _new_workspace = array_helper(new_batch), array_helper(new_screen), array_helper(new_workspace)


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
    totals, is_sound = _totals(planes, vector, limit)
    return is_sound and _choose(totals, factors, are_odds, positives, threshold, vector, start, room)


@kernel
def duel(
    planes: Planes, sharpness: Floats, positives: Int64s, vector: Int64s, limit: float, start: int, room: Room
) -> bool:
    """For a plane between each pair of classes. Their values are made a few rows at a time, to stay in the cache."""
    (columns, is_sound), pairs, cuts = _columns(planes, vector, limit), planes.effects.shape[1], np.zeros(2, np.int64)
    count, owners = int(math.sqrt(2 * pairs)) + 1, np.zeros(1, np.int64)
    values, some, trails = np.zeros((pairs, CHUNK)), np.empty((count, CHUNK)), np.empty((count, vector[0, 0]))
    for first in range(0, vector[0, 0], CHUNK):
        cuts[0], cuts[1] = first, min(first + CHUNK, vector[0, 0])
        is_sound &= combine(columns, cuts, owners, planes, values)
        trail_in_duels(values, some)
        for own in range(count):
            for row in range(cuts[1] - first):
                trails[own, index(first + row)] = some[own, row]
    return is_sound and _choose(trails, sharpness, False, positives, 0.0, vector, start, room)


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
    screen, batch = _new_screen(centres.shape[1], centres.shape[2]), _new_batch(centres.shape[2])
    label_runs(points, cuts, owners, centres, numbers, screen, batch, codes, distances)
    for row in range(len(distances)):
        distances[row] = math.sqrt(distances[row])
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
    workspace, shares = _new_workspace(numbers.shape[1], points.shape[1]), np.empty((len(points), numbers.shape[1]))
    weigh_runs(points, cuts, owners, mixtures, numbers, workspace, shares, scores)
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
def _columns(planes: Planes, vector: Int64s, limit: float) -> tuple[Floats, bool]:
    places = np.zeros(len(planes.is_category), np.int64)
    for place in range(len(places)):
        places[place] = place
    columns = np.empty((len(places), vector[0, 0]))
    return columns, read_columns(vector, places, limit, columns)


@array_helper
def _totals(planes: Planes, vector: Int64s, limit: float) -> tuple[Floats, bool]:
    (columns, is_within), (cuts, owners) = _columns(planes, vector, limit), _one_run(vector)
    totals = np.empty((planes.effects.shape[1], cuts[1]))
    return totals, combine(columns, cuts, owners, planes, totals) and is_within


@array_helper
def _choose(
    scores: Floats,
    factors: Floats,
    are_odds: bool,
    positives: Int64s,
    threshold: float,
    vector: Int64s,
    start: int,
    room: Room,
) -> bool:
    (cuts, owners), rows = _one_run(vector), vector[0, 0]
    shares, codes, values = np.empty((rows, max(len(scores), 2))), np.empty(rows, np.int32), np.empty(rows)
    soften(scores, cuts, owners, factors, are_odds, shares)
    decide(shares, cuts, owners, positives, threshold, codes, values)
    return _write(codes, values, shares, start, room)


@array_helper
def _points(means: Floats, scales: Floats, vector: Int64s, limit: float) -> tuple[Floats, bool]:
    points, (cuts, owners) = np.empty((vector[0, 0], means.shape[1])), _one_run(vector)
    is_within = read_rows(vector, limit, points)
    scale(points, cuts, owners, means, scales, np.zeros(means.shape[1], np.bool_))
    return points, is_within


@array_helper
def _write(codes: Int32s, values: Floats, shares: Floats, start: int, room: Room) -> bool:
    return write(codes, values, shares, codes[:0], codes[:0], codes[:0], start, room)
