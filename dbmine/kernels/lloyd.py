"""Lloyd's iteration for k-means, which looks again only at the rows that may have changed cluster.

Each row keeps one number: the gap between its two nearest centres, plus how far centres had drifted when it was
measured. It stays put until the drift reaches that (after Hamerly, "Making k-means even faster", 2010). Sums are of
deviations from the current centres, and follow the rows that move.
"""

import math
from typing import NamedTuple

import numpy as np

from dbmine.kernels.hints import keep_apart, refer
from dbmine.kernels.jit import (
    Floats,
    Int32s,
    Int64s,
    Singles,
    helper,
    index,
    kernel,
    summing_helper,
    weight_of,
    wide,
)
from dbmine.kernels.lanes import SINGLES
from dbmine.kernels.nearest import (
    GAP,
    LABEL,
    Batch,
    find,
    new_batch,
    new_screen,
    squared_distance,
    unit_for,
    write_screen,
)
from dbmine.kernels.stopping import ADVANCE, BEGIN, GOING, READ, Rule, verdict

# A cluster's totals end with these, after a sum for each column.
_COUNT, _MASS, _INERTIA, _TRAFFIC = -4, -3, -2, -1
_UNIT, _STEPS, _PEAK = range(3)
_SCAN = 2048
_MARGIN = 2.0**-21
# A running sum that has shrunk by this much is mostly rounding, and is added up anew.
_SHRUNK = 1e-4


class State(NamedTuple):
    centres: Floats
    labels: Int32s
    expiry: Singles
    drift: Floats
    screen: Singles
    totals: Floats
    changes: Floats
    """What the rows add to the totals in this step."""
    history: Floats
    """The inertia after each number of steps."""
    notes: Floats


class Room(NamedTuple):
    """What one thread needs to READ."""

    due: Singles
    queue: Int32s
    batch: Batch


def new_state(rows: int, centres: Floats, max_steps: int) -> State:
    """It takes over the centres."""
    count, width = centres.shape
    by_row, (totals, changes) = (np.empty(rows, np.int32), np.empty(rows, np.float32)), np.zeros((2, count, width + 4))
    screen, history = new_screen(count, width), np.zeros(max_steps + 1)
    return State(centres, *by_row, np.empty(count), screen, totals, changes, history, np.zeros(3))


def new_room(count: int, width: int) -> Room:
    return Room(np.empty(count + 1, np.float32), np.empty(_SCAN + 2 * SINGLES, np.int32), new_batch(width))


def work(tasks: int, points: Floats, weights: Floats, state: State, rule: Rule, stop: Int64s) -> int:
    return _work(tasks, points, weights, state, new_room(*state.centres.shape), rule, stop)


@kernel
def _work(tasks: int, points: Floats, weights: Floats, state: State, room: Room, rule: Rule, stop: Int64s) -> int:
    return perform(tasks, points, weights, refer(state), refer(room), rule, stop)


@helper
def perform(tasks: int, points: Floats, weights: Floats, state: State, room: Room, rule: Rule, stop: Int64s) -> int:
    if tasks & BEGIN:
        state.notes[_STEPS] = 0
        _forget(state)
    outcome = GOING
    while outcome == GOING and not stop[0]:
        if tasks & READ:
            _assign(points, weights, state, room)
        if tasks & ADVANCE:
            outcome = _advance(points, weights, state, rule)
        if not (tasks & READ and tasks & ADVANCE):
            break
    return outcome


@helper
def _forget(state: State) -> None:
    keep_apart()
    labels, expiry = state.labels, state.expiry
    for row in range(len(labels)):
        labels[row], expiry[row] = len(state.centres), -np.inf
    for cluster in range(len(state.centres)):
        state.drift[cluster] = 0
        for column in range(state.totals.shape[1]):
            state.totals[cluster, column] = 0
    state.notes[_UNIT], state.notes[_PEAK] = unit_for(state.centres), 0
    write_screen(state.centres, state.notes[_UNIT], state.screen)


@helper
def _assign(points: Floats, weights: Floats, state: State, room: Room) -> None:
    """Move each row to its nearest centre."""
    due, rows, found = room.due, room.queue, room.batch.found
    centres, labels, expiry, changes = state.centres, state.labels, state.expiry, state.changes
    for cluster in range(len(centres)):
        due[cluster] = state.drift[cluster] * (1 + _MARGIN)
    due[len(centres)] = 0
    waiting, last, drift, unit = 0, len(points), state.drift, state.notes[_UNIT]
    for scan in range(0, last, _SCAN):
        for row in range(scan, min(scan + _SCAN, last)):
            rows[index(waiting)] = row
            waiting += not expiry[index(row)] > due[index(labels[index(row)])]
        # A batch stays behind, so that its rows can be fetched while the one before is worked on.
        ready = waiting if scan + _SCAN >= last else max(waiting - SINGLES, 0) & -SINGLES
        for head in range(0, ready, SINGLES):
            batch = rows[head : min(head + SINGLES, ready)]
            find(points, rows[head:waiting], centres, unit, state.screen, room.batch)
            moved = 0
            for lane in range(len(batch)):
                row, label = index(batch[lane]), int(found[LABEL, lane])
                expiry[row] = (found[GAP, lane] + drift[index(label)]) * (1 - _MARGIN)
                batch[index(moved)], found[LABEL, index(moved)] = row, label
                moved += labels[row] != label
            for lane in range(moved):
                mover, label = wide(batch[lane]), int(found[LABEL, lane])
                weight, old, labels[index(mover)] = weight_of(weights, mover), wide(labels[index(mover)]), label
                if old < len(centres):
                    _tally(points, mover, centres, old, -weight, changes)
                _tally(points, mover, centres, label, weight, changes)
        waiting -= ready
        for place in range(waiting):
            rows[place] = rows[ready + place]


@summing_helper
def _tally(points: Floats, row: int, centres: Floats, cluster: int, weight: float, totals: Floats) -> None:
    """Add a row to a cluster's totals, or with its weight negated, take it out."""
    distance, width, own = 0.0, points.shape[1], totals[index(cluster)]
    for column in range(width):
        deviation = points[index(row), column] - centres[index(cluster), column]
        own[column] += weight * deviation
        distance += deviation * deviation
    own[_COUNT] += math.copysign(1.0, weight)
    own[_MASS] += weight
    own[_INERTIA] += weight * distance
    own[_TRAFFIC] += abs(weight)


@helper
def _advance(points: Floats, weights: Floats, state: State, rule: Rule) -> int:
    """After every row is assigned: stop, or move each centre to the mean of its rows.

    Of the rows it needs only those furthest from their centres, and only if it `lacks_rows`.
    """
    totals, changes, notes = state.totals, state.changes, state.notes
    inertia, moved, any_empty, shrunk = 0.0, False, False, False
    for cluster in range(len(totals)):
        moved |= changes[cluster, _TRAFFIC] > 0
        for column in range(totals.shape[1]):
            totals[cluster, column] += changes[cluster, column]
            changes[cluster, column] = 0
        inertia += totals[cluster, _INERTIA]
        any_empty |= totals[cluster, _COUNT] == 0
        shrunk |= totals[cluster, _MASS] < _SHRUNK * totals[cluster, _TRAFFIC]
    if shrunk or inertia < _SHRUNK * notes[_PEAK]:
        _forget(state)
        return GOING
    step = int(notes[_STEPS])
    state.history[step], notes[_PEAK] = inertia, max(inertia, notes[_PEAK])
    gain = np.inf if step == 0 or any_empty else (state.history[step - 1] - inertia) / inertia if inertia else 0.0
    outcome = verdict(rule, step, gain, not moved)
    if outcome == GOING:
        notes[_STEPS] += 1
        if any_empty:
            _repair(points, weights, state)
        _move(state)
        if any_empty:
            _forget(state)
    return outcome


@helper
def _repair(points: Floats, weights: Floats, state: State) -> None:
    """Give each empty cluster the row that is furthest from its centre and not alone there."""
    centres, labels, totals, distances = state.centres, state.labels, state.totals, state.expiry
    for row in range(len(points)):
        distances[row] = math.sqrt(squared_distance(points, row, centres, wide(labels[row]))) * state.notes[_UNIT]
    for cluster in range(len(centres)):
        if totals[cluster, _COUNT] == 0:
            furthest = -1
            for row in range(len(points)):
                if (furthest < 0 or distances[row] > distances[furthest]) and totals[labels[row], _COUNT] > 1:
                    furthest = row
            if furthest >= 0:
                _tally(points, furthest, centres, wide(labels[furthest]), -weight_of(weights, furthest), totals)
                labels[furthest] = cluster
                for column in range(points.shape[1]):
                    centres[cluster, column] = points[furthest, column]


@helper
def _move(state: State) -> None:
    centres, totals = state.centres, state.totals
    furthest, longest, next_longest = 0, 0.0, 0.0
    for cluster in range(len(centres)):
        mass, length = totals[cluster, _MASS], 0.0
        for column in range(centres.shape[1] if mass > 0 else 0):
            target = centres[cluster, column] + totals[cluster, column] / mass
            shift, centres[cluster, column] = target - centres[cluster, column], target
            totals[cluster, _INERTIA] -= shift * (2 * totals[cluster, column] - mass * shift)
            totals[cluster, column] -= mass * shift
            length += shift * shift
        length = math.sqrt(length) * state.notes[_UNIT]
        state.drift[cluster] += length
        if length > longest:
            furthest, longest, next_longest = cluster, length, longest
        else:
            next_longest = max(next_longest, length)
    for cluster in range(len(centres)):
        state.drift[cluster] += next_longest if cluster == furthest else longest
    write_screen(centres, state.notes[_UNIT], state.screen)


@helper
def last_inertia(state: State) -> float:
    return float(state.history[int(state.notes[_STEPS])])


def is_fresh(state: State) -> bool:
    """Whether no row is in a cluster, so that what the rows recall is out of date."""
    return not state.totals[:, _COUNT].any()


def lacks_rows(state: State) -> bool:
    """Whether these changes leave a cluster empty."""
    return not (state.totals[:, _COUNT] + state.changes[:, _COUNT]).all()


def history(state: State) -> Floats:
    """The inertia after each step."""
    return state.history[1 : int(state.notes[_STEPS]) + 1]


def summarise(points: Floats, weights: Floats, labels: Int32s, centres: Floats) -> Floats:
    """For each cluster: its sum of squared deviations in each column, then its count and its weight."""
    summary = np.zeros((len(centres), points.shape[1] + 2))
    _summarise(points, weights, labels, centres, summary)
    return summary


@kernel
def _summarise(points: Floats, weights: Floats, labels: Int32s, centres: Floats, summary: Floats) -> None:
    width = points.shape[1]
    for row in range(len(points)):
        cluster, weight = index(labels[row]), weight_of(weights, row)
        for column in range(width):
            deviation = points[row, column] - centres[cluster, column]
            summary[cluster, column] += weight * (deviation * deviation)
        summary[cluster, width] += 1
        summary[cluster, width + 1] += weight
