"""The small steps from sums of products to a linear model's terms. In NumPy they would be most of a group's time."""

import math

import numpy as np

from dbmine.kernels.exact import HIGH
from dbmine.kernels.jit import Bools, Floats, Int64s, helper, kernel
from dbmine.kernels.moments import LEAST, MOST, SHIFT
from dbmine.kernels.table import JITTER

_LEAST_RESIDUAL = 1e-31


@kernel
def centre(grams: Floats, facts: Floats, moves: Int64s, factors: Floats, means: Floats) -> None:
    """Find the numbers' means, and the moves that take them away, which come first among `moves`.

    The next ones name a number and the column of its gaps, and get the factors that fill those with the mean.
    """
    numbers = facts.shape[1]
    for column in range(1, numbers + 1):
        weight, own = _sum_of(grams, 0), -1
        for move in range(numbers, len(moves)):
            if moves[move, 0] == column:
                weight, own = weight - _sum_of(grams, moves[move, 1]), move
        shift = facts[SHIFT, column - 1]
        means[column] = shift + (_sum_of(grams, column) / weight if weight > 0 else 0.0)
        moves[column - 1, 0], moves[column - 1, 1], factors[column - 1] = column, 0, shift - means[column]
        if own >= 0:
            factors[own] = means[column] - shift


@helper
def _sum_of(grams: Floats, column: int) -> float:
    whole = 0.0
    for fold in range(len(grams)):
        whole += grams[fold, HIGH, column, 0]
    return whole


@kernel
def measure(
    gram: Floats, folds: Floats, facts: Floats, picks: Int64s, means: Floats, standardize: bool, figures: Floats
) -> None:
    """Clear the features that are constants, and give `figures` each column's size and scale."""
    weight = gram[HIGH, 0, 0]
    for place in range(len(picks)):
        number = picks[place] - 1
        is_feature = 0 <= number < facts.shape[1] and place < len(picks) - 1
        if is_feature and facts[MOST, number] - facts[LEAST, number] <= JITTER * abs(facts[LEAST, number]):
            _clear(gram, place)
            _clear(folds, place)
        square, mean = gram[HIGH, place, place], gram[HIGH, 0, place] / weight
        variance = square / weight - mean * mean
        figures[0, place] = square + weight * (means[place] * means[place])
        figures[1, place] = math.sqrt(variance) if standardize and is_feature and variance > 0 else 1.0


@helper
def _clear(matrices: Floats, place: int) -> None:
    for matrix in range(len(matrices)):
        for other in range(matrices.shape[1]):
            matrices[matrix, place, other] = matrices[matrix, other, place] = 0


@kernel
def find_errors(
    eliminated: Floats,
    solution: Floats,
    is_collinear: Bools,
    squares: Floats,
    means: Floats,
    order: Int64s,
    freedom: float,
    errors: Floats,
) -> float:
    """The residual deviation, from what `exact.solve` leaves. Each term that is not collinear gets its standard error.

    `squares` is the Gram matrix's diagonal. `order` has each column's place in `means` and `errors`, where 0 is the
    intercept's.
    """
    size = len(solution)
    inverse, rounding = np.zeros((size, size)), squares[size]
    for row in range(size):
        rounding += squares[row] * (solution[row] * solution[row])
    # Below this the residual is rounding, and would make terms that do nothing look certain.
    deviation = math.sqrt(max(eliminated[size, size], _LEAST_RESIDUAL * rounding) / freedom)
    _invert(eliminated, is_collinear, inverse)
    for row in range(1, size if order[0] == 0 else 0):
        _subtract(inverse[0], inverse[row], means[order[row]])
    for row in range(size):
        if not is_collinear[row]:
            variance = 0.0
            for column in range(size):
                variance += inverse[row, column] * inverse[row, column]
            errors[order[row]] = math.sqrt(variance) * deviation
    return deviation


@helper
def _invert(eliminated: Floats, is_collinear: Bools, inverse: Floats) -> None:
    """Of R, with R'R the Gram matrix. Collinear columns keep zeros."""
    for row in range(len(inverse) - 1, -1, -1):
        if not is_collinear[row]:
            pivot = eliminated[row, row]
            inverse[row, row] = 1 / math.sqrt(pivot)
            for later in range(row + 1, len(inverse)):
                _subtract(inverse[row, later:], inverse[later, later:], eliminated[row, later] / pivot)


@helper
def _subtract(target: Floats, source: Floats, factor: float) -> None:
    for place in range(len(target)):
        target[place] -= factor * source[place]
