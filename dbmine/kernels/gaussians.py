"""The density of a mixture of Gaussians, and each component's share of it.

Covariances have a shape for each form: full (k, d, d), tied (1, d, d), diag (k, 1, d) and spherical (k, 1, 1).
"""

import math
from typing import NamedTuple

import numpy as np

from dbmine.kernels.gram import dot
from dbmine.kernels.jit import Floats, Int32s, Int64s, helper, index, kernel
from dbmine.kernels.lanes import DOUBLES, Lanes, at, fill, fma, load, store, subtract, times
from dbmine.kernels.shares import CHUNK, LOG_TOTAL, STRIDE, normalise, transpose

# A share below e^-40 is lost in rounding, and is taken as 0.
_NEGLIGIBLE = 40.0


class Mixture(NamedTuple):
    """Ready to evaluate."""

    means: Floats
    """If tied, these are whitened."""
    factors: Floats
    """The inverse of each Cholesky factor, with zero rows up to a multiple of four; or of each standard deviation."""
    constants: Floats


def new_mixture(count: int, width: int, covariances: Floats) -> Mixture:
    height = 1 if covariances.shape[1] == 1 else (width + 3) // 4 * 4
    return Mixture(np.empty((count, width)), np.zeros((len(covariances), height, width)), np.empty(count))


def prepare(shares: Floats, means: Floats, covariances: Floats) -> Mixture:
    """If a covariance is not positive definite, a constant is not finite."""
    mixture = new_mixture(len(means), means.shape[1], covariances)
    factorise(shares, means, covariances, mixture, np.empty((covariances.shape[1], means.shape[1])))
    return mixture


@kernel
def factorise(shares: Floats, means: Floats, covariances: Floats, mixture: Mixture, scratch: Floats) -> None:
    width, log_scale = means.shape[1], 0.0
    for component in range(len(means)):
        own = min(component, len(covariances) - 1)
        factor = mixture.factors[own]
        if own == component:
            if len(factor) > 1:
                _invert_root(covariances[own], scratch, factor)
            log_scale = 0.0
            for column in range(width):
                if len(factor) == 1:
                    factor[0, column] = 1 / math.sqrt(covariances[own, 0, min(column, covariances.shape[2] - 1)])
                log_scale += math.log(factor[min(column, len(factor) - 1), column])
        mixture.constants[component] = math.log(shares[component]) + log_scale - width / 2 * math.log(2 * math.pi)
        for column in range(width):
            mean = dot(factor[column], means[component], width) if _is_shared(mixture) else means[component, column]
            mixture.means[component, column] = mean


@helper
def _is_shared(mixture: Mixture) -> bool:
    return len(mixture.factors) < len(mixture.means) and mixture.factors.shape[1] > 1


@helper
def _invert_root(covariance: Floats, lower: Floats, inverse: Floats) -> None:
    for row in range(len(covariance)):
        for column in range(row + 1):
            rest = covariance[row, column] - dot(lower[row], lower[column], column)
            lower[row, column] = rest / lower[column, column] if column < row else math.sqrt(rest)
            inverse[row, column] = 0
        for earlier in range(row):
            ratio = lower[row, earlier] / lower[row, row]
            for column in range(earlier + 1):
                inverse[row, column] -= ratio * inverse[earlier, column]
        inverse[row, row] = 1 / lower[row, row]


@helper
def weigh(columns: Floats, rows: int, mixture: Mixture, tile: Floats, shares: Floats) -> None:
    """For a chunk's rows: each component's share, the log of the density, and the likeliest component."""
    count, width = mixture.means.shape
    for first in range(0, rows, DOUBLES):
        if _is_shared(mixture):
            for column in range(width):
                store(tile, column * DOUBLES, load(columns, column * STRIDE + first))
            _whiten(tile, mixture.factors[0], True)
        for component in range(count):
            distance = _distance(columns, first, mixture, component, tile)
            store(shares, component * STRIDE + first, fma(distance, -0.5, mixture.constants[component]))
        normalise(shares, first, _NEGLIGIBLE)


@helper
def _distance(columns: Floats, first: int, mixture: Mixture, component: int, tile: Floats) -> Lanes:
    """The squared Mahalanobis distance."""
    means, distance = mixture.means[component], fill(tile, 0)
    factor = mixture.factors[min(component, len(mixture.factors) - 1)]
    if _is_shared(mixture):
        for column in range(len(means)):
            deviation = subtract(load(tile, column * DOUBLES), means[column])
            distance = fma(deviation, deviation, distance)
    elif len(factor) == 1:
        for column in range(len(means)):
            deviation = times(subtract(load(columns, column * STRIDE + first), means[column]), factor[0, column])
            distance = fma(deviation, deviation, distance)
    else:
        for column in range(len(means)):
            store(tile, column * DOUBLES, subtract(load(columns, column * STRIDE + first), means[column]))
        distance = _whiten(tile, factor, False)
    return distance


@helper
def _whiten(tile: Floats, factor: Floats, keep: bool) -> Lanes:
    """The squared length of the triangular factor times each lane of the tile. The product may replace the tile."""
    width, length = factor.shape[1], fill(tile, 0)
    for top in range(len(factor) - 4, -1, -4):
        a = b = c = d = fill(tile, 0)
        for column in range(min(top + 4, width)):
            x, entry = load(tile, column * DOUBLES), top * width + column
            a, b = fma(x, at(factor, entry), a), fma(x, at(factor, entry + width), b)
            c, d = fma(x, at(factor, entry + 2 * width), c), fma(x, at(factor, entry + 3 * width), d)
        length = fma(d, d, fma(c, c, fma(b, b, fma(a, a, length))))
        if keep:
            store(tile, top * DOUBLES, a)
            store(tile, (top + 1) * DOUBLES, b)
            store(tile, (top + 2) * DOUBLES, c)
            store(tile, (top + 3) * DOUBLES, d)
    return length


def new_workspace(count: int, width: int) -> tuple[Floats, Floats, Floats]:
    """The `columns`, `tile` and `shares` that `weigh` takes."""
    return np.zeros((width, STRIDE)), np.empty((width + 3, DOUBLES)), np.empty((count + 2, STRIDE))


def posteriors(
    points: Floats, cuts: Int64s, owners: Int64s, mixtures: Mixture, numbers: Int32s, shares: Floats, densities: Floats
) -> None:
    """Each row's shares and log density under its run's owner. `mixtures` has a leading axis of owners."""
    workspace = new_workspace(*mixtures.means.shape[1:])
    weigh_runs(points, cuts, owners, mixtures, numbers, workspace, shares, densities)


@kernel
def weigh_runs(
    points: Floats,
    cuts: Int64s,
    owners: Int64s,
    mixtures: Mixture,
    numbers: Int32s,
    workspace: tuple[Floats, Floats, Floats],
    shares: Floats,
    densities: Floats,
) -> None:
    count, (columns, tile, weighed) = mixtures.means.shape[1], workspace
    for run in range(len(owners)):
        owner = owners[run]
        mixture = Mixture(mixtures.means[owner], mixtures.factors[owner], mixtures.constants[owner])
        for first in range(cuts[run], cuts[run + 1], CHUNK):
            rows = min(CHUNK, cuts[run + 1] - first)
            transpose(points[first : first + rows], columns)
            weigh(columns, rows, mixture, tile, weighed)
            for row in range(rows):
                densities[first + row] = weighed[LOG_TOTAL, row]
                for component in range(count):
                    shares[index(first + row), index(numbers[owner, component])] = weighed[component, row]
