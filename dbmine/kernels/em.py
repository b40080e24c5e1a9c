"""Expectation maximisation for a mixture of Gaussians (Dempster, Laird and Rubin, 1977).

One pass over the rows does both steps. Its moments are of deviations from the current means, so they do not cancel.
"""

import math
from typing import NamedTuple

import numpy as np

from dbmine.kernels.gaussians import Mixture, factorise, new_mixture, new_workspace, weigh
from dbmine.kernels.gram import add_gram
from dbmine.kernels.hints import keep_apart, refer
from dbmine.kernels.jit import Floats, Int32s, Int64s, helper, index, kernel, summing_helper, weight_of
from dbmine.kernels.lanes import DOUBLES, load, root, store, subtract, times
from dbmine.kernels.shares import CHUNK, LIKELIEST, LOG_TOTAL, STRIDE, transpose
from dbmine.kernels.stopping import ADVANCE, BEGIN, GOING, READ, Rule, verdict

ROWS, MASS, LOG_LIKELIHOOD = range(3)
"""What is tallied for the rows of which each component is the likeliest."""
# Keeps a covariance of collinear columns positive definite, however large they are.
_RELATIVE_RIDGE = 1e-10
# A component with less of the weight than this keeps its mean and covariance.
_STARVED = 1e-100
_GATHER_WIDTH = 10


class State(NamedTuple):
    shares: Floats
    means: Floats
    covariances: Floats
    ridges: Floats
    """What is added to each column's variance."""
    mixture: Mixture
    moments: Floats
    """For each component, the sums of products of (deviations, 1).

    If covariances are diagonal, just the squares and then the products with 1.
    """
    tallies: Floats
    history: Floats
    """The log-likelihood after each number of steps."""
    steps: Int64s
    """-1 until there are covariances: the first pass then goes by given labels."""


class _Room(NamedTuple):
    columns: Floats
    tile: Floats
    shares: Floats
    series: Floats
    members: Int32s
    scratch: Floats


def new_state(shares: Floats, means: Floats, covariances: Floats, ridges: Floats, max_steps: int) -> State:
    """With no shares, the first pass takes labels, and `covariances` stand in for those of empty components."""
    count, width = means.shape
    size = (width + 4) // 4 * 4
    return State(
        shares.copy() if len(shares) else np.empty(count),
        means.copy(),
        covariances.copy(),
        ridges,
        new_mixture(count, width, covariances),
        np.empty((count, 2 if covariances.shape[1] == 1 else size, size)),
        np.empty((3, count)),
        np.empty(max_steps + 1),
        np.array([0 if len(shares) else -1]),
    )


def work(tasks: int, points: Floats, weights: Floats, labels: Int32s, state: State, rule: Rule, stop: Int64s) -> int:
    (count, width), series = state.means.shape, np.zeros((state.moments.shape[2], STRIDE))
    scratch = np.empty((1 if tasks == READ else state.covariances.shape[1], width))
    room = _Room(*new_workspace(count, width), series, np.empty(CHUNK + 1, np.int32), scratch)
    return _work(tasks, points, weights, labels, state, room, rule, stop)


@kernel
def _work(
    tasks: int, points: Floats, weights: Floats, labels: Int32s, state: State, room: _Room, rule: Rule, stop: Int64s
) -> int:
    own, spare, outcome = refer(state), refer(room), GOING
    if tasks & BEGIN and state.steps[0] >= 0:
        _factorise(own, spare)
    while outcome == GOING and not stop[0]:
        if tasks & READ:
            _accumulate(points, weights, labels, own, spare, stop)
        if tasks & ADVANCE and not stop[0]:
            outcome = _advance(own, spare, rule)
        if not (tasks & READ and tasks & ADVANCE):
            break
    return outcome


@helper
def _factorise(state: State, room: _Room) -> None:
    keep_apart()
    factorise(state.shares, state.means, state.covariances, state.mixture, room.scratch)


@helper
def _accumulate(points: Floats, weights: Floats, labels: Int32s, state: State, room: _Room, stop: Int64s) -> None:
    columns, shares, moments, tallies = room.columns, room.shares, state.moments, state.tallies
    _clear_all(tallies)
    for component in range(len(moments)):
        _clear_all(moments[component])
    for first in range(0, len(points), CHUNK):
        if stop[0]:
            break
        chunk, own = points[first : first + CHUNK], weights[first:]
        transpose(chunk, columns)
        if state.steps[0] < 0:
            _by_label(labels[first : first + len(chunk)], shares)
        else:
            weigh(columns, len(chunk), state.mixture, room.tile, shares)
        _tally(own, len(chunk), shares, tallies)
        _add_moments(chunk, own, columns, shares, state.means, room.series, room.members, moments)


@helper
def _clear(array: Floats) -> None:
    for position in range(len(array)):
        array[position] = 0


@helper
def _clear_all(matrix: Floats) -> None:
    keep_apart()
    for row in range(len(matrix)):
        _clear(matrix[row])


@helper
def _by_label(labels: Int32s, shares: Floats) -> None:
    _clear_all(shares)
    for row in range(len(labels)):
        shares[labels[row], row] = 1


@helper
def _tally(weights: Floats, rows: int, shares: Floats, tallies: Floats) -> None:
    for row in range(rows):
        component, weight = index(int(shares[LIKELIEST, row])), weight_of(weights, row)
        tallies[ROWS, component] += 1
        tallies[MASS, component] += weight
        tallies[LOG_LIKELIHOOD, component] += weight * shares[LOG_TOTAL, row]


@helper
def _add_moments(
    chunk: Floats,
    weights: Floats,
    columns: Floats,
    shares: Floats,
    means: Floats,
    series: Floats,
    members: Int32s,
    moments: Floats,
) -> None:
    """Each series is a column's deviations, or ones, times the root of the rows' weight in the component."""
    rows, width = chunk.shape
    for component in range(len(means)):
        share, mean, length = shares[component], means[component], 0
        for row in range(rows):
            share[row] *= weight_of(weights, row)
            length += share[row] > 0
        if length == 0:
            continue
        if width >= _GATHER_WIDTH and length * (2 if moments.shape[1] > 2 else 8) < rows:
            length = _gather(chunk, share[:rows], mean, members, series)
        else:
            length = rows
            _clear(share[rows:])
            for first in range(0, rows, DOUBLES):
                factor = root(load(share, first))
                store(series, width * STRIDE + first, factor)
                for column in range(width):
                    place = column * STRIDE + first
                    store(series, place, times(subtract(load(columns, place), mean[column]), factor))
        if moments.shape[1] > 2:
            add_gram(series, length, moments[component])
        else:
            _add_squares(series, width, length, moments[component])


@helper
def _gather(chunk: Floats, share: Floats, mean: Floats, members: Int32s, series: Floats) -> int:
    """The series of just the rows that have a share."""
    length, width = 0, len(mean)
    for row in range(len(share)):
        members[index(length)] = row
        length += share[row] > 0
    for place in range(length):
        row = index(members[place])
        series[width, place] = factor = math.sqrt(share[row])
        for column in range(width):
            series[column, place] = factor * (chunk[row, column] - mean[column])
    for column in range(width + 1):
        _clear(series[column, length : (length + 7) // 8 * 8])
    return length


@summing_helper
def _add_squares(series: Floats, width: int, length: int, moments: Floats) -> None:
    for column in range(width + 1):
        squares = products = 0.0
        for place in range(length):
            squares += series[column, place] * series[column, place]
            products += series[column, place] * series[width, place]
        moments[0, column] += squares
        moments[1, column] += products


@helper
def _advance(state: State, room: _Room, rule: Rule) -> int:
    """After every row is accumulated: stop, or move to the parameters that make those shares likeliest.

    The gain is in the log-likelihood for each unit of weight.
    """
    step, mass, likelihood = state.steps[0], 0.0, 0.0
    for component in range(len(state.means)):
        mass += state.tallies[MASS, component]
        likelihood += state.tallies[LOG_LIKELIHOOD, component]
    if step >= 0:
        state.history[step] = likelihood
        gain = (likelihood - state.history[step - 1]) / mass if step else np.inf
        outcome = verdict(rule, step, gain, False)
        if outcome != GOING:
            return outcome
    state.steps[0] += 1
    _maximise(state, mass, room.scratch[0])
    _factorise(state, room)
    return GOING


@helper
def _maximise(state: State, whole: float, shift: Floats) -> None:
    width, covariances = state.means.shape[1], state.covariances
    is_tied, is_diagonal = len(covariances) < len(state.means), covariances.shape[1] == 1
    if is_tied:
        _clear_all(covariances[0])
    for component in range(len(state.means)):
        moments, covariance = state.moments[component], covariances[0 if is_tied else component]
        sums = moments[1 if is_diagonal else width]
        mass = sums[width]
        state.shares[component] = max(mass / whole, _STARVED)
        if mass < _STARVED * whole:
            continue
        if not is_tied:
            _clear_all(covariance)
        # A pooled variance is a mean over the components, or over the columns.
        part = (mass / whole if is_tied else 1.0) * covariance.shape[1] / width
        for row in range(width):
            shift[row] = sums[row] / mass
            state.means[component, row] += shift[row]
            square = moments[0 if is_diagonal else row, row] / mass
            variance = max(square - shift[row] * shift[row], 0.0) + _RELATIVE_RIDGE * square + state.ridges[row]
            covariance[min(row, len(covariance) - 1), min(row, covariance.shape[1] - 1)] += part * variance
            for column in range(0 if is_diagonal else row):
                covariance[row, column] += part * (moments[row, column] / mass - shift[row] * shift[column])
                covariance[column, row] = covariance[row, column]
