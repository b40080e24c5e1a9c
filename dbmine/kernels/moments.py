"""Folds rows into Gram matrices of twice a double's precision, one for each fold of a cross-validation."""

import numpy as np

from dbmine.kernels.cholesky import eliminate
from dbmine.kernels.exact import HIGH, LOW, plus, plus_product
from dbmine.kernels.gram import Four, add_gram, four
from dbmine.kernels.jit import Floats, Int32s, Int64s, array_helper, helper, index, kernel, mix, shift_right
from dbmine.kernels.lanes import (
    DOUBLES,
    REGISTER,
    Lanes,
    add,
    fill,
    fused,
    greater,
    lesser,
    load,
    load_narrow,
    minimum,
    store,
    subtract,
    times,
    total,
)

LEAST, MOST, SHIFT, MISSING = range(4)
"""What `survey` knows of each column."""
BUCKETS = 60
"""Rows are dealt into these by their hashes, and these into folds."""
_CHUNK, _CACHED_NUMBERS = 768, 1 << 16
_TIGHT = 1024
_LEAST_EIGENVALUE = 1e-3


@kernel
def survey(columns: Floats, facts: Floats, gaps: Int64s) -> None:
    """Update the facts, and count these rows' missing values in `gaps`.

    A column's first values fix its SHIFT. That is 0 unless they lie far from it, since a subtraction can round.
    """
    for column in range(len(columns)):
        low, high, gaps[column] = _span(columns[column])
        if facts[LEAST, column] > facts[MOST, column] and 0 <= (high - low) * _TIGHT <= abs(low):
            facts[SHIFT, column] = low
        facts[LEAST, column], facts[MOST, column] = min(facts[LEAST, column], low), max(facts[MOST, column], high)
        facts[MISSING, column] += gaps[column]


@helper
def _span(values: Floats) -> tuple[float, float, int]:
    lows, highs, gaps = fill(values, np.inf), fill(values, -np.inf), 0
    whole = len(values) // DOUBLES * DOUBLES
    for row in range(0, whole, DOUBLES):
        lows, highs = lesser(load(values, row), lows), greater(load(values, row), highs)
    low, high = minimum(lows), -minimum(times(highs, -1))
    for value in values[whole:]:
        low, high = value if value < low else low, value if value > high else high
    for row in range(len(values)):
        gaps += values[row] != values[row]
    return low, high, gaps


@kernel
def deal(hashes: Int64s, folds: int, counts: Int64s, order: Int32s, ends: Int64s) -> None:
    """List the rows fold by fold, by their hashes. Counts each bucket's."""
    for row in range(len(hashes)):
        bucket = shift_right(mix(hashes[row]), 32) * BUCKETS >> 32
        counts[index(bucket)] += 1
        hashes[row] = bucket * folds // BUCKETS
        ends[index(hashes[row] + 1)] += 1
    places = np.zeros(folds, np.int64)
    for fold in range(folds):
        places[fold] = ends[fold]
        ends[fold + 1] += ends[fold]
    for row in range(len(hashes)):
        order[index(places[index(hashes[row])])] = row
        places[index(hashes[row])] += 1


@kernel
def add_grams(grams: Floats, others: Floats, places: Int64s) -> None:
    """`places` has the column of `grams` for each of the others'."""
    for fold in range(len(grams)):
        gram, other = grams[fold], others[fold]
        for row in range(len(places)):
            for column in range(row + 1):
                a, b = max(places[row], places[column]), min(places[row], places[column])
                gram[HIGH, a, b], gram[LOW, a, b] = plus(
                    gram[HIGH, a, b], gram[LOW, a, b], other[HIGH, row, column], other[LOW, row, column]
                )


@kernel
def fold_rows(
    columns: Floats,
    shifts: Floats,
    roots: Floats,
    ids: Int32s,
    order: Int32s,
    ends: Int64s,
    hand: int,
    hands: int,
    grams: Floats,
) -> None:
    """Add each fold's rows, times the roots of their weights, to the lower triangle of its Gram matrix.

    A row is a 1, then its shifted numbers with 0 for NaN, and a 1 at each of its `ids` that is not negative. With no
    `order`, rows are taken as they come. Each of several hands does its own part of the matrix.
    """
    (series, peaks), held = _workspace(len(columns), ends[-1]), np.empty(len(ids), np.int32)
    for fold in range(len(grams)):
        count = ends[fold + 1] - ends[fold]
        chunks = (count + _CHUNK - 1) // _CHUNK
        for chunk in range(chunks):
            first, last = ends[fold] + count * chunk // chunks, ends[fold] + count * (chunk + 1) // chunks
            _stage(columns, shifts, roots, order, first, last - first, series, peaks)
            for top in range(2 * hand, len(columns) + 1, 2 * hands):
                for left in range(0, top + 2, 4):
                    _add_products(series, last - first, peaks, top, left, len(columns) + 1, grams[fold])
            if len(ids) and hand == 0:
                own = series[: len(columns) + 1]
                _add_levels(own, ids, order, first, last - first, held, len(roots) > 0, grams[fold])


@kernel
def fold_plainly(columns: Floats, shifts: Floats, roots: Floats, order: Int32s, ends: Int64s, grams: Floats) -> bool:
    """The same for rows with no ids, in plain doubles, which is four times less work. Returns whether that was safe.

    It is if these rows' own columns are far from collinear. Their rounding is then tiny in every direction beside
    what they add in that direction, whatever other rows there are. If not, nothing is added.
    """
    size = len(columns) + 1
    chunk = min(max(_CACHED_NUMBERS // size // 32 * 32, 256), _CHUNK)
    series, peaks = _workspace(len(columns), chunk)
    sums, factor = np.zeros((len(grams), len(series), len(series))), np.empty((size, size))
    for fold in range(len(grams)):
        for first in range(ends[fold], ends[fold + 1], chunk):
            count = min(chunk, ends[fold + 1] - first)
            _stage(columns, shifts, roots, order, first, count, series, peaks)
            add_gram(series, count, sums[fold])
        if not _is_well_conditioned(sums[fold], factor):
            return False
    for fold in range(len(grams)):
        gram = grams[fold]
        for row in range(size):
            for column in range(row + 1):
                gram[HIGH, row, column], gram[LOW, row, column] = plus(
                    gram[HIGH, row, column], gram[LOW, row, column], sums[fold, row, column], 0.0
                )
    return True


@helper
def _is_well_conditioned(gram: Floats, factor: Floats) -> bool:
    """Whether it has a Cholesky factor with a share of its diagonal taken away. Columns of zeros do not count."""
    for row in range(len(factor)):
        rest = gram[row, row] * (1 - _LEAST_EIGENVALUE) - eliminate(gram[row], factor, row)
        if gram[row, row] != 0 and not rest > 0:
            return False
        factor[row, row] = 1 / np.sqrt(rest) if rest > 0 else 0.0
    return True


@array_helper
def _workspace(columns: int, rows: int) -> tuple[Floats, Floats]:
    width = (columns + 4) // 4 * 4
    return np.zeros((width, min(_CHUNK, rows) // 16 * 16 + DOUBLES + 24)), np.zeros(width)


@helper
def _stage(
    columns: Floats, shifts: Floats, roots: Floats, order: Int32s, first: int, count: int, series: Floats, peaks: Floats
) -> None:
    ones, rows = series[0], order[first : first + count]
    for place in range(count):
        ones[place] = roots[index(rows[place] if len(order) else first + place)] if len(roots) else 1.0
    for column in range(len(columns) + 1):
        own = series[column]
        if column:
            values, shift = columns[column - 1], shifts[column - 1]
            for place in range(len(rows)):
                value = values[index(rows[place])]
                own[place] = (value - shift) * ones[place] if value == value else 0.0
            for place in range(count - len(rows)):
                value = values[index(first + place)]
                own[place] = (value - shift) * ones[place] if value == value else 0.0
        peak = fill(own, 0)
        store(own, count, peak)
        for place in range(0, count, DOUBLES):
            peak = lesser(lesser(load(own, place), times(load(own, place), -1)), peak)
        peaks[column] = -minimum(peak)


@helper
def _add_products(series: Floats, count: int, peaks: Floats, top: int, left: int, width: int, gram: Floats) -> None:
    """Those of two series with four.

    Each sum starts from a bias that dwarfs it, so that what a step adds is exactly the difference of two doubles, and
    one more fused operation finds what the step lost.
    """
    stride, zero = series.shape[1], fill(load_narrow(series, 0), 0)
    upper_bias, lower_bias = 4 * count * peaks[top], 4 * count * peaks[top + 1]
    upper, lower = _biases(zero, upper_bias, peaks, left), _biases(zero, lower_bias, peaks, left)
    upper_lost = lower_lost = zero, zero, zero, zero
    for place in range(0, count, REGISTER):
        others = four(series, left * stride + place)
        upper, upper_lost = _steps(load_narrow(series, top * stride + place), others, upper, upper_lost)
        lower, lower_lost = _steps(load_narrow(series, (top + 1) * stride + place), others, lower, lower_lost)
    _settle(upper, upper_lost, upper_bias, peaks, top, left, gram)
    if top + 1 < width:
        _settle(lower, lower_lost, lower_bias, peaks, top + 1, left, gram)


@helper
def _biases(zero: Lanes, bias: float, peaks: Floats, left: int) -> Four:
    return (
        fill(zero, bias * peaks[left]),
        fill(zero, bias * peaks[left + 1]),
        fill(zero, bias * peaks[left + 2]),
        fill(zero, bias * peaks[left + 3]),
    )


@helper
def _steps(x: Lanes, others: Four, sums: Four, lost: Four) -> tuple[Four, Four]:
    a, b = fused(x, others[0], sums[0]), fused(x, others[1], sums[1])
    c, d = fused(x, others[2], sums[2]), fused(x, others[3], sums[3])
    return (a, b, c, d), (
        add(lost[0], fused(x, others[0], subtract(sums[0], a))),
        add(lost[1], fused(x, others[1], subtract(sums[1], b))),
        add(lost[2], fused(x, others[2], subtract(sums[2], c))),
        add(lost[3], fused(x, others[3], subtract(sums[3], d))),
    )


@helper
def _settle(sums: Four, lost: Four, bias: float, peaks: Floats, row: int, left: int, gram: Floats) -> None:
    for offset in range(4):
        column = index(left + offset)
        if column <= row:
            high = total(subtract(sums[offset], bias * peaks[column]))
            gram[HIGH, row, column], gram[LOW, row, column] = plus(
                gram[HIGH, row, column], gram[LOW, row, column], high, total(lost[offset])
            )


@helper
def _add_levels(
    series: Floats, ids: Int32s, order: Int32s, first: int, count: int, held: Int32s, is_weighted: bool, gram: Floats
) -> None:
    high, low = gram[HIGH], gram[LOW]
    for place in range(count):
        row, root, size = index(order[first + place] if len(order) else first + place), series[0, place], 0
        for own in range(len(ids)):
            held[index(size)] = ids[own, row]
            size += ids[own, row] >= 0
        for own in range(size):
            level = index(held[own])
            for column in range(len(series)):
                high[level, column], low[level, column] = plus_product(
                    high[level, column], low[level, column], root, 0.0, series[column, place], 0.0
                )
            for other in range(own + 1):
                a, b = index(max(held[own], held[other])), index(min(held[own], held[other]))
                if is_weighted:
                    high[a, b], low[a, b] = plus_product(high[a, b], low[a, b], root, 0.0, root, 0.0)
                else:
                    high[a, b] += 1
