"""Linear algebra on sums of products, to twice a double's precision (Dekker, 1971).

Squaring a matrix squares its condition number, so at this precision the normal equations are as accurate as a QR
factorisation in doubles. A matrix is two arrays, the HIGH parts and the LOW ones that they leave out.
"""

import numpy as np

from dbmine.kernels.jit import Bools, Floats, Int64s, helper, kernel
from dbmine.kernels.lanes import fused

HIGH, LOW = range(2)
Pair = tuple[float, float]
_NOTHING_LEFT, _SUSPICIOUS = 1e-22, 1e-6
ROUNDING = 1e-24
"""The share of the data's sums of squares that may be rounding, with a margin that keeps the rest accurate."""


@helper
def plus(high: float, low: float, other_high: float, other_low: float) -> Pair:
    rounded = high + other_high
    moved = rounded - high
    lost = (high - (rounded - moved)) + (other_high - moved) + (low + other_low)
    whole = rounded + lost
    return whole, lost - (whole - rounded)


@helper
def plus_product(high: float, low: float, a: float, a_low: float, b: float, b_low: float) -> Pair:
    product = a * b
    return plus(high, low, product, fused(a, b, -product) + (a * b_low + a_low * b))


@helper
def _over(high: float, low: float, by: float, by_low: float) -> Pair:
    quotient = high / by
    return quotient, plus_product(high, low, -quotient, 0.0, by, by_low)[0] / by


@helper
def _add_row(matrix: Floats, target: int, source: int, first: int, last: int, factor: float, factor_low: float) -> None:
    high, low = matrix[HIGH, target, first:last], matrix[LOW, target, first:last]
    other_high, other_low = matrix[HIGH, source, first:last], matrix[LOW, source, first:last]
    for place in range(len(high)):
        high[place], low[place] = plus_product(
            high[place], low[place], factor, factor_low, other_high[place], other_low[place]
        )


@kernel
def rearrange(
    grams: Floats, size: int, moves: Int64s, factors: Floats, picks: Int64s, parts: Floats, whole: Floats
) -> None:
    """Change the columns that some Gram matrices stand for, and pick some. Only lower triangles are read.

    Each move adds a factor times its second column to its first. `whole`, all zeros, gets the sum of the picks, and
    any `parts` the HIGH part of each.
    """
    for part in range(len(grams)):
        _move(grams[part], size, moves, factors)
        _pick(grams[part], picks, parts[part : part + 1], whole)


@helper
def _move(gram: Floats, size: int, moves: Int64s, factors: Floats) -> None:
    for half in range(2):
        for row in range(size):
            for column in range(row):
                gram[half, column, row] = gram[half, row, column]
    for move in range(len(moves)):
        _add_row(gram, moves[move, 0], moves[move, 1], 0, size, factors[move], 0.0)
    for row in range(size):
        high, low = gram[HIGH, row], gram[LOW, row]
        for move in range(len(moves)):
            target, source = moves[move, 0], moves[move, 1]
            high[target], low[target] = plus_product(
                high[target], low[target], factors[move], 0.0, high[source], low[source]
            )


@helper
def _pick(gram: Floats, picks: Int64s, parts: Floats, whole: Floats) -> None:
    for row in range(len(picks)):
        for column in range(len(picks)):
            high, low = gram[HIGH, picks[row], picks[column]], gram[LOW, picks[row], picks[column]]
            whole[HIGH, row, column], whole[LOW, row, column] = plus(
                whole[HIGH, row, column], whole[LOW, row, column], high, low
            )
            if len(parts):
                parts[0, row, column] = high


@kernel
def solve(gram: Floats, penalties: Floats, sizes: Floats, is_collinear: Bools, stop: Int64s) -> Floats:
    """The least-squares coefficients of the last column on the others, with penalties on their squares.

    Elimination leaves U in the upper triangle, with gram = U' diag(U)^-1 U. A column is collinear, and left out, if
    those before it explain it to within the rounding of the data, whose sums of squares are `sizes`.
    """
    solution = np.zeros((2, len(penalties)))
    _eliminate(gram, penalties, sizes, is_collinear, solution, stop)
    _substitute(gram, len(penalties), is_collinear, solution)
    return solution[HIGH]  # type: ignore[no-any-return]


@helper
def _eliminate(
    gram: Floats, penalties: Floats, sizes: Floats, is_collinear: Bools, solution: Floats, stop: Int64s
) -> None:
    size = len(penalties) + 1
    for row in range(size):
        if row < len(penalties):
            gram[HIGH, row, row], gram[LOW, row, row] = plus(
                gram[HIGH, row, row], gram[LOW, row, row], penalties[row], 0.0
            )
        before = gram[HIGH, row, row]
        for pivot in range(row):
            if not is_collinear[pivot] and gram[HIGH, pivot, row] and not stop[0]:
                high, low = _over(
                    gram[HIGH, pivot, row], gram[LOW, pivot, row], gram[HIGH, pivot, pivot], gram[LOW, pivot, pivot]
                )
                _add_row(gram, row, pivot, row, size, -high, -low)
        if row < len(penalties):
            left, noise = gram[HIGH, row, row], _NOTHING_LEFT * before
            if noise < left < _SUSPICIOUS * before and not penalties[row]:
                _substitute(gram, row, is_collinear, solution)
                noise = ROUNDING * sizes[row]
                for pivot in range(row):
                    noise += ROUNDING * sizes[pivot] * solution[HIGH, pivot] * solution[HIGH, pivot]
            is_collinear[row] = not left > noise


@helper
def _substitute(gram: Floats, target: int, is_collinear: Bools, solution: Floats) -> None:
    """The coefficients of a column on all before it."""
    for row in range(target - 1, -1, -1):
        high = low = 0.0
        if not is_collinear[row]:
            high, low = gram[HIGH, row, target], gram[LOW, row, target]
            for column in range(row + 1, target):
                known, known_low = -solution[HIGH, column], -solution[LOW, column]
                high, low = plus_product(high, low, gram[HIGH, row, column], gram[LOW, row, column], known, known_low)
            high, low = _over(high, low, gram[HIGH, row, row], gram[LOW, row, row])
        solution[HIGH, row], solution[LOW, row] = plus(high, 0.0, low, 0.0)
