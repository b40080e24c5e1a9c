"""The search for good starting centres, on rows few enough to pass over many times.

Greedy k-means++ (Arthur and Vassilvitskii, 2007) makes a first guess. It is then improved by adding a few centres,
settling, and dropping as many of the least useful, as in Fritzke's breathing k-means.
"""

from typing import NamedTuple

import numpy as np

from dbmine.kernels.distances import four_distances, write_tiles
from dbmine.kernels.hints import keep_apart, refer
from dbmine.kernels.jit import Floats, Int32s, Int64s, helper, index, kernel, uniform, weight_of
from dbmine.kernels.lanes import DOUBLES, fill, fma, lesser, load, store, times, total
from dbmine.kernels.lloyd import Room, State, last_inertia, new_room, new_state, perform
from dbmine.kernels.nearest import rank, squared_distance
from dbmine.kernels.stopping import ADVANCE, BEGIN, READ, Rule

_WEIGHT, _NEAREST, _LABEL, _SECOND = range(4)
_SWOLLEN = Rule(4, 3e-3)
_SETTLED = Rule(30, 3e-4)
_WORTHWHILE = 0.998
_SPARE = 3
_MOST_TRIES = 8


class Found(NamedTuple):
    centres: Floats
    inertia: float
    labels: Int32s


class _Search(NamedTuple):
    tiles: Floats
    facts: Floats
    """By row. Those that fill the last tile have no weight."""
    trial: Floats
    """The centres that are being tried. Distances are taken in fours, so there are spare rows."""
    best: Floats
    """Those of the start at hand."""
    candidates: Floats
    outcomes: Floats
    shares: Floats
    """These three are for adding a centre."""
    costs: Floats
    winner: Floats
    labels: Int32s


def search(points: Floats, weights: Floats, count: int, patience: int, streams: Int64s, stop: Int64s) -> Found:
    """The best of a start for each random stream. A start ends once `patience` tries at improving it have failed."""
    (rows, width), tiles = points.shape, -(-len(points) // DOUBLES)
    most = count + min(1 + count // 6, rows - count, count - 1)
    trial, best, winner = np.zeros((3, most + _SPARE, width))
    adding = np.empty((_MOST_TRIES, width)), np.empty((_MOST_TRIES, tiles * DOUBLES)), np.empty(tiles)
    by_tile, labels = (np.zeros((tiles, width, DOUBLES)), np.zeros((4, tiles * DOUBLES))), np.zeros(rows, np.int32)
    own = _Search(*by_tile, trial, best[:count], *adding, np.empty((2, most)), winner[:count], labels)
    state = new_state(rows, trial[:most], _SETTLED.max_steps)
    return Found(
        own.winner, _search(points, weights, own, state, new_room(most, width), patience, streams, stop), labels
    )


@kernel
def _search(
    points: Floats,
    weights: Floats,
    own: _Search,
    state: State,
    room: Room,
    patience: int,
    streams: Int64s,
    stop: Int64s,
) -> float:
    return _try_starts(points, weights, refer(own), refer(state), refer(room), patience, streams, stop)


@helper
def _try_starts(
    points: Floats,
    weights: Floats,
    own: _Search,
    state: State,
    room: Room,
    patience: int,
    streams: Int64s,
    stop: Int64s,
) -> float:
    write_tiles(points, own.tiles)
    for row in range(len(points)):
        own.facts[_WEIGHT, row] = weight_of(weights, row)
    count, lowest = len(own.best), np.inf
    for attempt in range(len(streams)):
        stream, extra, left, least = streams[attempt:], len(state.centres) - count, patience, np.inf
        _grow(points, own, 0, count, stream, stop)
        while not stop[0]:
            inertia = _settle(points, weights, state, room, count, _SETTLED, stop)
            if inertia > _WORTHWHILE * least:
                left, extra = left - 1, (extra + 1) // 2
            if inertia < least:
                least = inertia
                _copy(own.trial, own.best)
            if inertia < lowest:
                lowest = inertia
                _copy(own.trial, own.winner)
                for row in range(len(points)):
                    own.labels[row] = state.labels[row]
            if not (left and extra and least > 0):
                break
            _measure(own.tiles, own.facts, own.best, own.trial)
            _grow(points, own, count, count + extra, stream, stop)
            _settle(points, weights, state, room, count + extra, _SWOLLEN, stop)
            swollen = own.trial[: count + extra]
            _measure(own.tiles, own.facts, swollen, own.trial)
            # The new centres tend to be the ones that go, so every other try makes them stay.
            _shrink(own.facts, swollen, count, len(swollen) - extra * (left & 1), own.costs)
    return lowest


@helper
def _copy(source: Floats, target: Floats) -> None:
    keep_apart()
    for centre in range(len(target)):
        for column in range(target.shape[1]):
            target[centre, column] = source[centre, column]


@helper
def _settle(points: Floats, weights: Floats, state: State, room: Room, count: int, rule: Rule, stop: Int64s) -> float:
    """Move the first so many centres by Lloyd's steps, and return their inertia."""
    keep_apart()
    own = refer(
        State(
            state.centres[:count],
            state.labels,
            state.expiry,
            state.drift,
            state.screen[: (count + 3) & -4],
            state.totals[:count],
            state.changes,
            state.history,
            state.notes,
        )
    )
    perform(BEGIN | READ | ADVANCE, points, weights, own, room, rule, stop)
    return last_inertia(own)


@helper
def _measure(tiles: Floats, facts: Floats, centres: Floats, padded: Floats) -> None:
    """Note each row's two nearest centres, and leave a copy of the centres at the head of `padded`."""
    keep_apart()
    for centre in range(len(centres) + _SPARE):
        for column in range(centres.shape[1]):
            padded[centre, column] = centres[centre, column] if centre < len(centres) else np.inf
    rows = facts.shape[1]
    for tile in range(len(tiles)):
        ranking = fill(tiles, np.inf), fill(tiles, 0), fill(tiles, np.inf)
        for first in range(0, len(centres), 4):
            a, b, c, d = four_distances(tiles, tile, padded, first)
            ranking = rank(d, first + 3, rank(c, first + 2, rank(b, first + 1, rank(a, first, ranking))))
        store(facts, _NEAREST * rows + tile * DOUBLES, ranking[0])
        store(facts, _LABEL * rows + tile * DOUBLES, ranking[1])
        store(facts, _SECOND * rows + tile * DOUBLES, ranking[2])


@helper
def _grow(points: Floats, own: _Search, known: int, count: int, stream: Int64s, stop: Int64s) -> None:
    """Add centres up to `count`. Each is the best of a few rows, drawn by their share of the inertia."""
    keep_apart()
    for centre in range(known, count):
        if not stop[0]:
            _add_centre(points, own, centre, own.candidates[: 4 if count < 16 else _MOST_TRIES], stream)


@helper
def _add_centre(points: Floats, own: _Search, centre: int, candidates: Floats, stream: Int64s) -> None:
    tiles, facts, centres, outcomes, shares = own.tiles, own.facts, own.trial, own.outcomes, own.shares
    rows, whole = facts.shape[1], 0.0
    for tile in range(len(tiles)):
        if centre == 0:
            store(facts, _NEAREST * rows + tile * DOUBLES, fill(tiles, 1))
        whole += total(times(load(facts, tile * DOUBLES), load(facts, _NEAREST * rows + tile * DOUBLES)))
        shares[tile] = whole
    for candidate in range(len(candidates)):
        # The first centre is any row, or every start would begin near the mean.
        row = _draw(facts, shares, uniform(stream) * whole, len(points))
        for column in range(points.shape[1]):
            candidates[candidate, column] = candidates[0, column] if candidate and not centre else points[row, column]
    for first in range(0, len(candidates), 4):
        for tile in range(len(tiles)):
            limit = load(facts, _NEAREST * rows + tile * DOUBLES) if centre else fill(tiles, np.inf)
            a, b, c, d = four_distances(tiles, tile, candidates, first)
            store(outcomes, first * rows + tile * DOUBLES, lesser(a, limit))
            store(outcomes, (first + 1) * rows + tile * DOUBLES, lesser(b, limit))
            store(outcomes, (first + 2) * rows + tile * DOUBLES, lesser(c, limit))
            store(outcomes, (first + 3) * rows + tile * DOUBLES, lesser(d, limit))
    chosen, least = 0, np.inf
    for candidate in range(len(candidates)):
        inertia = fill(tiles, 0)
        for row in range(0, rows, DOUBLES):
            inertia = fma(load(facts, row), load(outcomes, candidate * rows + row), inertia)
        if total(inertia) < least:
            chosen, least = candidate, total(inertia)
    for row in range(0, rows, DOUBLES):
        store(facts, _NEAREST * rows + row, load(outcomes, chosen * rows + row))
    for column in range(points.shape[1]):
        centres[centre, column] = candidates[chosen, column]


@helper
def _draw(facts: Floats, shares: Floats, target: float, rows: int) -> int:
    """The row at which the running inertia passes the target. `shares` holds it at the end of each tile."""
    tile, end = 0, len(shares) - 1
    while tile < end:
        middle = (tile + end) // 2
        tile, end = (tile, middle) if shares[middle] > target else (middle + 1, end)
    row, reached = tile * DOUBLES, shares[tile - 1] if tile else 0.0
    while row < min(rows, (tile + 1) * DOUBLES) - 1:
        reached += facts[_WEIGHT, row] * facts[_NEAREST, row]
        if reached > target:
            break
        row += 1
    return row


@helper
def _shrink(facts: Floats, centres: Floats, kept: int, removable: int, scratch: Floats) -> None:
    """Put first the centres whose loss would cost most. The neighbour of one that goes becomes useful, and stays."""
    cost, gone = scratch[0], scratch[1]
    for centre in range(len(centres)):
        cost[centre] = gone[centre] = 0
    for row in range(facts.shape[1]):
        cost[int(facts[_LABEL, row])] += facts[_WEIGHT, row] * (facts[_SECOND, row] - facts[_NEAREST, row])
    for _ in range(len(centres) - kept):
        cheapest, neighbour, least = -1, 0, np.inf
        for centre in range(removable):
            if not gone[centre] and (cheapest < 0 or cost[centre] < cost[cheapest]):
                cheapest = centre
        gone[cheapest] = 1
        for centre in range(len(centres)):
            distance = squared_distance(centres, cheapest, centres, centre)
            if distance < least and not gone[centre]:
                neighbour, least = centre, distance
        cost[neighbour] = np.inf
    count = 0
    for centre in range(len(centres)):
        if not gone[centre]:
            for column in range(centres.shape[1]):
                centres[count, column] = centres[centre, column]
            count += 1


def draw(weights: Floats, labels: Int32s, distances: Floats, rates: Floats, due: float) -> tuple[Int64s, Floats]:
    """Rows at even steps of their summed chances, which treats repeated rows fairly, and what each stands for.

    `rates` has the draws for each unit of weight in each cluster, and last those for each unit of inertia.
    """
    rows, kept = np.empty(len(labels), np.int64), np.empty(len(labels))
    found = _draw_rows(weights, labels, distances, rates, due, rows, kept)
    return rows[:found], kept[:found].copy()


@kernel
def _draw_rows(
    weights: Floats, labels: Int32s, distances: Floats, rates: Floats, due: float, rows: Int64s, kept: Floats
) -> int:
    found = 0
    for row in range(len(labels)):
        weight = weight_of(weights, row)
        chance = min(weight * (rates[index(labels[row])] + rates[-1] * distances[row]), 1.0)
        due -= chance
        if due < 0:
            rows[found], kept[found], found, due = row, weight / chance, found + 1, due + 1
    return found


@kernel
def split_inertia(weights: Floats, distances: Floats, rate: float) -> tuple[int, float]:
    """At so many draws for each unit of inertia: the rows that are sure to be drawn, and the inertia of the rest."""
    certain, rest = 0, 0.0
    for row in range(len(distances)):
        share = weight_of(weights, row) * distances[row]
        certain += share * rate >= 1
        rest += share if share * rate < 1 else 0.0
    return certain, rest
