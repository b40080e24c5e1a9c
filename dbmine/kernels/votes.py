"""What a query's neighbours say. Queries whose search was crowded are passed over."""

import math
from typing import NamedTuple

import numpy as np

from dbmine.kernels.found import Found
from dbmine.kernels.jit import Floats, Int32s, Int64s, helper, kernel, prefetch, weight_of, wide

UNIFORM, BY_DISTANCE, BY_ROOT = range(3)
NO_STARTS = np.zeros(0, np.int64)


class Ballots(NamedTuple):
    """Point i adds amounts[e] to the choice choices[e], for each e from starts[i] to starts[i + 1].

    With no starts, e is i. No choices stand for zeros, and no amounts for ones.
    """

    starts: Int64s
    choices: Int32s
    amounts: Floats


@helper
def _entries(ballots: Ballots, point: int) -> tuple[int, int]:
    return (ballots.starts[point], ballots.starts[point + 1]) if len(ballots.starts) else (wide(point), wide(point) + 1)


@kernel
def tally(found: Found, rows: Int64s, masses: Floats, ballots: Ballots, weighting: int, totals: Floats) -> None:
    """Each row's weighted mean of the ballots. By distance, points at no distance take all the weight."""
    for query in range(len(rows)):
        own, whole = totals[rows[query]], 0.0
        ahead = min(query + 2, len(rows) - 1)
        for point in found.points[ahead, : max(found.counts[ahead], 0)]:
            prefetch(ballots.choices, point * (len(ballots.choices) > 0))
            prefetch(ballots.amounts, point * (len(ballots.amounts) > 0))
        for place in range(found.counts[query]):
            point, weight = found.points[query, place], found.parts[query, place]
            if weighting != UNIFORM and found.distances[query, place] > 0:
                ratio = found.distances[query, 0] / found.distances[query, place]
                weight *= math.sqrt(ratio) if weighting == BY_ROOT else ratio
            whole += weight * weight_of(masses, point)
            for entry in range(*_entries(ballots, point)):
                own[ballots.choices[entry] if len(ballots.choices) else 0] += weight * weight_of(ballots.amounts, entry)
        for choice in range(len(own) if found.counts[query] >= 0 else 0):
            own[choice] /= whole


@kernel
def agreement(
    found: Found, rows: Int64s, masses: Floats, ballots: Ballots, labels: Int32s, classes: int, margins: Floats
) -> None:
    """For rows that are among the points: the share of their other neighbours in their class, and in the next."""
    votes = np.zeros(classes)
    for query in range(len(rows)):
        count, label = found.counts[query], labels[rows[query]]
        if count <= 0:
            continue
        whole = votes[label] = -found.parts[query, 0]
        rival = 0.0
        for place in range(count):
            point, part = found.points[query, place], found.parts[query, place]
            whole += part * weight_of(masses, point)
            for entry in range(*_entries(ballots, point)):
                choice = ballots.choices[entry]
                votes[choice] += part * weight_of(ballots.amounts, entry)
                rival = max(rival, votes[choice] * (choice != label))
        margins[rows[query], 0], margins[rows[query], 1] = votes[label] / whole, rival / whole
        for place in range(count):
            point = found.points[query, place]
            for entry in range(*_entries(ballots, point)):
                votes[ballots.choices[entry]] = 0.0


@kernel
def pick(
    found: Found, rows: Int64s, masses: Floats, selves: Int32s, starts: Int64s, draws: Floats, picked: Int32s
) -> None:
    """For each of a row's draws from [0, 1), one of its other neighbours' points, as likely as its part of k."""
    for query in range(len(rows)):
        count, row = found.counts[query], rows[query]
        points, reached = found.points[query], found.parts[query]
        whole = 0.0
        for place in range(count):
            whole += reached[place] * (weight_of(masses, points[place]) - (points[place] == selves[row]))
            reached[place] = whole
        for draw in range(starts[row], starts[row + 1] if count > 0 else 0):
            low, size, wanted = 0, count, draws[draw] * whole
            while size > 1:
                half = size >> 1
                low, size = low + half * (reached[low + half - 1] <= wanted), size - half
            picked[draw] = points[low]
