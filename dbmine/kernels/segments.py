"""The exact penalised segmentation of a series' mean, by functional pruning (Maidstone and others, 2017).

The least cost so far, as a function of the last segment's mean, is kept as pieces. Each piece is a range of means in
which one start of that segment is the best, and a start with no piece left is gone for good. That drops all that PELT
drops, and most of the rest: about log n pieces remain even where nothing changes.
"""

import math

import numpy as np

from dbmine.kernels.jit import Floats, Int64s, helper, index, kernel

START, RIGHT, MASS, MEAN, COST = range(5)
"""The columns of a piece, which begins where the one before it ends."""
TOO_SMOOTH = -1
Moments = tuple[float, float, float]


@helper
def _merged(a: Moments, b: Moments) -> Moments:
    """Of two runs' mass, mean and cost. No large sums are subtracted, so no digits are lost."""
    mass, apart = a[0] + b[0], b[1] - a[1]
    share = b[0] / mass
    return mass, a[1] + apart * share, a[2] + b[2] + apart * apart * share * a[0]


@kernel
def pool(values: Floats, firsts: Int64s, masses: Floats, means: Floats, scatters: Floats) -> None:
    """The moments of each run of values."""
    for run in range(len(masses)):
        moments = 1.0, values[firsts[run]], 0.0
        for row in range(firsts[run] + 1, firsts[run + 1]):
            moments = _merged(moments, (1.0, values[row], 0.0))
        masses[run], means[run], scatters[run] = moments


@kernel
def segment(
    masses: Floats,
    means: Floats,
    bounds: Int64s,
    penalties: Floats,
    least: int,
    max_steps: float,
    max_steps_per_time: int,
    found: Floats,
    stop: Int64s,
) -> None:
    """For the series between each two bounds, found[:, t] gets the mass and mean of a segment that begins at t.

    A penalty is replaced by TOO_SMOOTH if pieces were visited more than both limits allow.
    """
    for series in range(len(penalties)):
        first, last = bounds[series], bounds[series + 1]
        own_masses, own_means = masses[first:last], means[first:last]
        whole = 0.0, 0.0, 0.0
        for time in range(first, last):
            whole = _merged(whole, (masses[time], means[time], 0.0))
        if whole[2] > penalties[series] and last - first >= 2 * least:
            starts, room = np.empty(last - first + 1, np.int64), min(4 * (last - first) + 8, 1 << 20)
            pieces, spare = np.empty((room, 5)), np.empty((room, 5))
            costs, tails = np.empty(least), np.empty((least, 3))
            penalty, allowance = penalties[series], (max_steps, max_steps_per_time)
            if _search(own_masses, own_means, penalty, allowance, pieces, spare, costs, tails, starts, stop):
                _trace(own_masses, own_means, starts, found[0, first:last], found[1, first:last])
            else:
                penalties[series] = TOO_SMOOTH


@helper
def _search(
    masses: Floats,
    means: Floats,
    penalty: float,
    allowance: tuple[float, int],
    pieces: Floats,
    spare: Floats,
    costs: Floats,
    tails: Floats,
    starts: Int64s,
    stop: Int64s,
) -> bool:
    """starts[t] is where the last segment begins in the best segmentation of the first t times.

    The pieces lag by the least length of a segment, and `costs` holds the best cost at the times between.
    """
    least, count, work = len(costs), 1, 0.0
    head, origin, phase = (0.0, 0.0, 0.0), means[0], 0
    _write(pieces, 0, 0, np.inf, head)
    for lag in range(len(means) - least + 1):
        if phase == 0:
            head = _write_tails(masses, means, lag, origin, tails)
            _rebase(pieces, count, costs, costs[0] if lag else 0.0)
        else:
            head = _merged(head, (masses[lag + least - 1], means[lag + least - 1] - origin, 0.0))
        if lag:
            point = masses[lag - 1], means[lag - 1] - origin, 0.0
            count = _extend(pieces, count, point, lag, costs[phase] + penalty if lag >= least else np.inf, spare)
            pieces, spare = spare, pieces
        window = _merged((tails[phase, 0], tails[phase, 1], tails[phase, 2]), head)
        best, start = np.inf, 0.0
        for piece in range(count):
            cost = _merged((pieces[piece, MASS], pieces[piece, MEAN], pieces[piece, COST]), window)[2]
            if cost < best or (cost == best and pieces[piece, START] < start):
                best, start = cost, pieces[piece, START]
        costs[phase], starts[lag + least] = best, int(start)
        phase, work = phase + 1 if phase + 1 < least else 0, work + count
        if stop[0] or work > max(allowance[0], allowance[1] * (lag + 1)) or 2 * count + 1 > len(pieces):
            return False
    return True


@helper
def _write_tails(masses: Floats, means: Floats, first: int, origin: float, tails: Floats) -> Moments:
    """The moments from each time of a block to its end. With those of the next block's head, they give any window's."""
    moments = 0.0, 0.0, 0.0
    for phase in range(len(tails) - 1, -1, -1):
        moments = _merged(moments, (masses[first + phase], means[first + phase] - origin, 0.0))
        tails[phase, 0], tails[phase, 1], tails[phase, 2] = moments
    return 0.0, 0.0, 0.0


@helper
def _rebase(pieces: Floats, count: int, costs: Floats, cost: float) -> None:
    """Take a cost off all, so that a large one in the past leaves the digits of later ones."""
    for piece in range(count):
        pieces[piece, COST] -= cost
    for phase in range(len(costs)):
        costs[phase] -= cost


@helper
def _extend(pieces: Floats, count: int, point: Moments, time: int, ceiling: float, kept: Floats) -> int:
    """Add a point to every piece, and give the means at which it then costs over `ceiling` to a start at `time`."""
    left, size, fresh = -np.inf, 0, (0.0, 0.0, ceiling)
    covered = left
    for piece in range(count):
        moments = _merged((pieces[piece, MASS], pieces[piece, MEAN], pieces[piece, COST]), point)
        right = pieces[piece, RIGHT]
        if moments[2] <= ceiling:
            radius = math.sqrt((ceiling - moments[2]) / moments[0])
            low, high = max(left, moments[1] - radius), min(right, moments[1] + radius)
            # A range too narrow for floats to show still counts, if it holds the piece's own mean.
            if low < high or (low == high == moments[1] and moments[2] < ceiling):
                if covered < low:
                    _write(kept, size, time, low, fresh)
                    size += 1
                _write(kept, size, pieces[piece, START], high, moments)
                size, covered = size + 1, high
        left = right
    if covered < np.inf:
        _write(kept, size, time, np.inf, fresh)
        size += 1
    return size


@helper
def _write(pieces: Floats, piece: int, start: float, right: float, moments: Moments) -> None:
    place = index(piece)
    pieces[place, START], pieces[place, RIGHT] = start, right
    pieces[place, MASS], pieces[place, MEAN], pieces[place, COST] = moments


@helper
def _trace(masses: Floats, means: Floats, starts: Int64s, sizes: Floats, levels: Floats) -> None:
    end = len(means)
    while end:
        moments = 0.0, 0.0, 0.0
        for time in range(starts[end], end):
            moments = _merged(moments, (masses[time], means[time], 0.0))
        end = starts[end]
        sizes[end], levels[end] = moments[0], moments[1]
