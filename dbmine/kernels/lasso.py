"""Minimises a quadratic plus a weighted L1 norm: x'Gx / 2 - b'x + sum(prices * |x|).

Coordinate descent (Friedman, Hastie and Tibshirani, 2010) finds which entries are not 0. It crawls where columns are
correlated, so Newton steps on those entries take over once it has cost as much as one would.
"""

import math

import numpy as np

from dbmine.kernels.gram import dot
from dbmine.kernels.jit import Floats, Int64s, helper, index, kernel

_MAX_SWEEPS = 100_000
_MARGIN = 1e-9
"""An entry leaves 0 only if its slope passes its price by this share, so that rounding never decides."""
_SINGULAR = 1e-13


@kernel
def descend(
    gram: Floats, linear: Floats, prices: Floats, l1: Floats, l2: Floats, enough: float, path: Floats, stop: Int64s
) -> bool:
    """Solve with each factor of the prices in `l1`, and each addition to the diagonal in `l2`, into a row of `path`.

    It starts from path[0]. A solution is `enough` once no step gains more; the last is then polished by a Newton step.
    Returns whether all converged.
    """
    size = len(linear)
    scratch, factor, active = np.empty((4, size)), np.empty(size * size), np.empty(size, np.int64)
    x, slopes, own, is_converged = scratch[0], scratch[1], scratch[2], True
    for column in range(size):
        x[column], slopes[column] = 0, linear[column]
    for column in range(size):
        _move(gram, column, path[0, column], x, slopes)
    for step in range(len(path)):
        for column in range(size):
            own[column] = prices[column] * l1[step]
        is_last = step == len(path) - 1
        is_converged &= _solve(gram, own, l2[step], enough, is_last, x, slopes, scratch[3], factor, active, stop)
        for column in range(size):
            path[step, column] = x[column]
    return is_converged


@helper
def _solve(
    gram: Floats,
    prices: Floats,
    l2: float,
    enough: float,
    polishes: bool,
    x: Floats,
    slopes: Floats,
    step: Floats,
    factor: Floats,
    active: Int64s,
    stop: Int64s,
) -> bool:
    work, is_polished = 0, False
    for _ in range(_MAX_SWEEPS):
        gain, count, is_settled = 0.0, 0, True
        for column in range(len(x)):
            curvature, old = gram[column, column] + l2, x[column]
            pull = slopes[column] + gram[column, column] * old
            excess = abs(pull) - prices[column]
            is_out = excess <= prices[column] * _MARGIN * (old == 0) or curvature <= 0
            new = 0.0 if is_out else math.copysign(excess / curvature, pull)
            if new != old:
                _move(gram, column, new, x, slopes)
                gain, is_settled = max(gain, curvature * (new - old) * (new - old)), is_settled and old != 0
            active[index(count)], count = column, count + (new != 0)
        if stop[0] or (gain <= enough and ((is_polished and is_settled) or not polishes)):
            return True
        work, is_polished = work + (count + 4) * (len(x) + 64), False
        if gain <= enough or 4 * work > count * count * (count + 256):
            while not is_polished and not stop[0]:
                kept = _newton(gram, prices, l2, x, slopes, step, factor, active[:count])
                work, count, is_polished = 0, kept, kept == count
    return False


@helper
def _move(gram: Floats, column: int, new: float, x: Floats, slopes: Floats) -> None:
    change, row, x[column] = new - x[column], gram[column], new
    for other in range(len(x)):
        slopes[other] -= change * row[other]


@helper
def _newton(
    gram: Floats, prices: Floats, l2: float, x: Floats, slopes: Floats, step: Floats, factor: Floats, active: Int64s
) -> int:
    """Step towards the minimum for the present signs, until an entry meets 0. Returns how many stay `active`."""
    count = moved = len(active)
    for row in range(count):
        own, column = factor[row * count : row * count + row + 1], active[row]
        for other in range(row):
            above = factor[other * count : other * count + other + 1]
            own[other] = (gram[column, active[other]] - dot(own, above, other)) / above[other]
        curvature = gram[column, column] + l2
        left = curvature - dot(own, own, row)
        pull = slopes[column] - l2 * x[column] - math.copysign(prices[column], x[column]) - dot(own, step, row)
        own[row] = math.sqrt(max(left, _SINGULAR * curvature))
        step[row] = pull / own[row]
        if left <= _SINGULAR * curvature:
            # The step follows this flat direction until an entry meets 0. With no pull, that is the later one.
            if abs(pull) < _MARGIN * prices[column]:
                step[row] = -1.001 * x[column] * own[row]
            moved = row + 1
            break
    reach, blocker = 1.0, -1
    for row in range(moved - 1, -1, -1):
        own, column = factor[row * count : row * count + row + 1], active[row]
        step[row] /= own[row]
        change = step[row]
        for other in range(row):
            step[other] -= change * own[other]
        if prices[column] and x[column] * change < 0 and -x[column] / change < reach:
            reach, blocker = -x[column] / change, row
    kept = 0
    for row in range(count):
        column = active[row]
        if row < moved:
            _move(gram, column, 0.0 if row == blocker else x[column] + reach * step[row], x, slopes)
        active[index(kept)], kept = column, kept + (row != blocker)
    return kept
