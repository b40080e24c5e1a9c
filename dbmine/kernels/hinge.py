"""The problem in duals.py for a linear kernel, solved for the slopes by the method of multipliers.

Each stage rounds the loss's corners about the current duals, and minimises it by Newton's method, for which only the
rows in a corner have curvature. The corners narrow from stage to stage. A plane is the slopes and then the intercept.
"""

import math

import numpy as np

from dbmine.kernels.cholesky import eliminate
from dbmine.kernels.duals import SOLVED, SPENT, falling, rising
from dbmine.kernels.gram import add_gram, dot
from dbmine.kernels.jit import Bools, Floats, Int64s, helper, index, kernel, summing_helper
from dbmine.kernels.lanes import REGISTER
from dbmine.kernels.shares import CHUNK, STRIDE

DUALS, LOWS, HIGHS, RESIDUALS, _CURRENT, _MOVES, _SUMMED = range(7)
"""The rows of `figures`, of which the caller fills the first three, and the fourth with the targets."""
FIGURES = 7
_NARROWING = 0.3
_MAX_STEPS = 5000
_MAX_TRIALS = 60
_RELATIVE_RIDGE = 1e-14


@kernel
def heights(points: Floats, plane: Floats, found: Floats) -> None:
    _heights(points, plane, found)


@helper
def _heights(points: Floats, plane: Floats, found: Floats) -> None:
    for row in range(len(points)):
        found[row] = dot(points[row], plane, points.shape[1]) + plane[-1]


@kernel
def add_rows(points: Floats, factors: Floats, sums: Floats) -> None:
    """Add each row, with a 1 after it, times its factor."""
    _add_rows(points, factors, sums)


@helper
def _add_rows(points: Floats, factors: Floats, sums: Floats) -> None:
    whole = 0.0
    for row in range(len(points)):
        factor = factors[row]
        if factor != 0:
            whole += factor
            for column in range(points.shape[1]):
                sums[column] += factor * points[row, column]
    sums[-1] += whole


@kernel
def hold(
    residuals: Floats, lows: Floats, highs: Floats, epsilon: float, reach: float, is_free: Bools, duals: Floats
) -> None:
    """Free the rows within `reach` of a corner, and give the others the duals of their sides. Free rows get 0."""
    for row in range(len(residuals)):
        beyond = abs(residuals[row]) - epsilon
        is_free[row] |= abs(beyond) <= reach
        low, high = lows[row], highs[row]
        side = high if residuals[row] > 0 else low
        duals[row] = side if (beyond > 0) & (not is_free[row]) else 0.0


@kernel
def misplaced(
    found: Floats,
    targets: Floats,
    lows: Floats,
    highs: Floats,
    epsilon: float,
    duals: Floats,
    tolerance: float,
    is_wrong: Bools,
) -> None:
    """Whether each row's dual should change, at these heights."""
    for row in range(len(found)):
        residual, dual = targets[row] - found[row], duals[row]
        gain, loss = residual + rising(dual, highs[row], epsilon), residual + falling(dual, lows[row], epsilon)
        is_wrong[row] = (gain > tolerance) | (loss < -tolerance)


@kernel
def solve(
    points: Floats,
    figures: Floats,
    epsilon: float,
    pull: Floats,
    plane: Floats,
    corner: float,
    tolerance: float,
    stop: Int64s,
) -> int:
    """Improve the plane and the duals, until no residual is off by `tolerance`.

    `pull` is what `add_rows` gives for the duals of any other rows, less the sum that all duals must have.
    """
    size = (len(plane) + 3) // 4 * 4
    series, hessian, step = np.zeros((size, STRIDE)), np.empty((size, size)), np.empty(len(plane))
    return _solve(points, figures, epsilon, pull, plane, corner, tolerance, stop, series, hessian, step, pull.copy())


@helper
def _solve(
    points: Floats,
    figures: Floats,
    epsilon: float,
    pull: Floats,
    plane: Floats,
    corner: float,
    tolerance: float,
    stop: Int64s,
    series: Floats,
    hessian: Floats,
    step: Floats,
    sums: Floats,
) -> int:
    residuals, moves, width = figures[RESIDUALS], figures[_MOVES], points.shape[1]
    _heights(points, plane, moves)
    length, reach = 1.0, np.inf
    for row in range(len(points)):
        figures[_CURRENT, row] = 0
    for _ in range(_MAX_STEPS):
        if stop[0]:
            break
        for row in range(len(points)):
            residuals[row] -= length * moves[row]
        off = _settle(points, figures, epsilon, corner, sums)
        if reach <= 0.1 * max(off, tolerance):
            for row in range(len(points)):
                figures[DUALS, row] = figures[_CURRENT, row]
            if off <= tolerance:
                return SOLVED
            corner = max(corner * _NARROWING, tolerance)
            _settle(points, figures, epsilon, corner, sums)
        _write_hessian(points, figures, corner, series, hessian)
        for column in range(width + 1):
            step[column] = sums[column] - (plane[column] if column < width else 0.0)
        _divide(hessian, step)
        _heights(points, step, moves)
        slope, bend = dot(plane, step, width) - dot(pull, step, width + 1), dot(step, step, width)
        length, is_exact = _search(figures, epsilon, corner, slope, bend)
        for column in range(width + 1):
            plane[column] += length * step[column]
        reach = 0.0
        for row in range(0 if is_exact else len(points)):
            reach = max(reach, abs(moves[row]) * max(length, 1.0))
    return SPENT


@helper
def _dual(figures: Floats, row: int, residual: float, epsilon: float, sharpness: float) -> float:
    """The slope of a row's rounded loss."""
    low, high = figures[LOWS, row], figures[HIGHS, row]
    rate = (high - low) * sharpness
    raised, lowered = (
        figures[DUALS, row] + rate * (residual - epsilon),
        figures[DUALS, row] + rate * (residual + epsilon),
    )
    return min(max(raised, 0.0), high) + max(min(lowered, 0.0), low)


@helper
def _is_in_corner(figures: Floats, row: int, dual: float) -> bool:
    return (figures[LOWS, row] < dual) & (dual < figures[HIGHS, row]) & (dual != 0)  # type: ignore[no-any-return]


@helper
def _settle(points: Floats, figures: Floats, epsilon: float, corner: float, sums: Floats) -> float:
    """Bring the current duals and their sums up to date. Returns how far a residual may be from suiting its dual."""
    off, sharpness = 0.0, 1 / corner
    for row in range(len(points)):
        dual = _dual(figures, row, figures[RESIDUALS, row], epsilon, sharpness)
        figures[_SUMMED, row], figures[_CURRENT, row] = dual - figures[_CURRENT, row], dual
    for row in range(len(points)):
        change = figures[_CURRENT, row] - figures[DUALS, row]
        if change != 0:
            off = max(off, abs(change) / (figures[HIGHS, row] - figures[LOWS, row]))
    _add_rows(points, figures[_SUMMED], sums)
    return off * corner


@helper
def _write_hessian(points: Floats, figures: Floats, corner: float, series: Floats, hessian: Floats) -> None:
    width, count, least = points.shape[1], 0, np.inf
    for line in range(len(hessian)):
        for column in range(len(hessian)):
            hessian[line, column] = line == column < width
    for row in range(len(points)):
        if _is_in_corner(figures, row, figures[_CURRENT, row]):
            series[width, count] = scale = math.sqrt((figures[HIGHS, row] - figures[LOWS, row]) / corner)
            for column in range(width):
                series[column, index(count)] = scale * points[row, column]
            count += 1
        if count == CHUNK or row == len(points) - 1:
            for column in range(width + 1):
                for spare in range(count, (count + REGISTER - 1) // REGISTER * REGISTER):
                    series[column, spare] = 0
            add_gram(series, count, hessian)
            count = 0
    if hessian[width, width] == 0:
        for row in range(len(points)):
            least = min(least, figures[HIGHS, row] - figures[LOWS, row])
        hessian[width, width] = least


@helper
def _divide(matrix: Floats, vector: Floats) -> None:
    """Solve in place by Cholesky's method. A pivot that rounding has eaten is raised, which only shortens the step."""
    for row in range(len(vector)):
        line = matrix[row]
        line[row] = 1 / math.sqrt(max(line[row] - eliminate(line, matrix, row), line[row] * _RELATIVE_RIDGE))
        vector[row] = (vector[row] - dot(line, vector, row)) * line[row]
    for row in range(len(vector) - 1, -1, -1):
        vector[row] = solved = vector[row] * matrix[row, row]
        for column in range(row):
            vector[column] -= solved * matrix[row, column]


@helper
def _search(figures: Floats, epsilon: float, corner: float, slope: float, bend: float) -> tuple[float, bool]:
    """How far to go along the step, and whether no row enters or leaves a corner on the way to its end.

    `slope` and `bend` are the derivatives of all but the rows' losses.
    """
    low, high, length = 0.0, np.inf, 1.0
    for trial in range(_MAX_TRIALS):
        first, second, crossings = _derivatives(figures, epsilon, 1 / corner, length)
        if trial == 0 and crossings == 0 and second > 0:
            return 1.0, True
        first, second = first + slope + length * bend, second + bend
        low, high = (length, high) if first < 0 else (low, length)
        guess = length - first / second
        if first == 0 or abs(guess - length) <= 1e-3 * length:
            break
        length = guess if low < guess < high else (4 * length if high == np.inf else low + (high - low) / 3)
    return length, False


@summing_helper
def _derivatives(figures: Floats, epsilon: float, sharpness: float, length: float) -> tuple[float, float, int]:
    first, second, crossings = 0.0, 0.0, 0
    for row in range(figures.shape[1]):
        move, before = figures[_MOVES, row], figures[_CURRENT, row]
        dual = _dual(figures, row, figures[RESIDUALS, row] - length * move, epsilon, sharpness)
        is_in_corner = _is_in_corner(figures, row, dual)
        first -= dual * move
        second += is_in_corner * (figures[HIGHS, row] - figures[LOWS, row]) * move * move
        stays = is_in_corner & _is_in_corner(figures, row, before) & (dual * before > 0)
        crossings += (dual != before) & (not stays)
    return first, second * sharpness, crossings
