"""Loops over a table of features: putting its rows in an order of their own, describing it and encoding it."""

import numpy as np

from dbmine.kernels.jit import (
    Bools,
    Floats,
    Int32s,
    Int64s,
    helper,
    index,
    kernel,
    mix,
    prefetch,
    shift_right,
    weight_of,
)

FIGURES = 7
MASS, MEAN, SCATTER, MISSING, LOW, HIGH, WHOLE = range(FIGURES)
"""What `describe` gives for each column. SCATTER sums the squared deviations, MASS the weights of the values that are
there, and WHOLE those of all rows."""
_AHEAD = 16


@kernel
def hash_rows(bits: Int64s, salts: Int64s, hashes: Int64s) -> None:
    """Add to each row's hash those of its columns, less the ones whose salt is 0. Hashes end up not negative."""
    for row in range(len(bits)):
        state = hashes[row]
        for column in range(len(salts)):
            state += mix(bits[row, column] + salts[column]) * salts[column]
        hashes[row] = shift_right(mix(state), 1)


@kernel
def sort_keys(hashes: Int64s, groups: Int32s, first: int, group_bits: int, row_bits: int, keys: Int64s) -> None:
    """Keys that hold a row's group, the leading bits of its hash, and its number."""
    for row in range(len(keys)):
        group = np.int64(groups[row]) << (63 - group_bits) if len(groups) else 0
        keys[row] = group | (hashes[row] >> (group_bits + row_bits) << row_bits) | (first + row)


@kernel
def settle(keys: Int64s, hashes: Int64s, row_bits: int, places: Int32s) -> None:
    """Give each row its place among the sorted keys, after ordering those with like keys by their whole hash."""
    mask, start = (1 << row_bits) - 1, 0
    while start < len(keys):
        end, ordered = start + 1, True
        while end < len(keys) and keys[end] ^ keys[start] <= mask:
            ordered &= hashes[keys[end - 1] & mask] <= hashes[keys[end] & mask]
            end += 1
        if not ordered:
            _shell_sort(keys[start:end], hashes, mask)
        prefetch(places, keys[min(start + 2 * _AHEAD, len(keys) - 1)] & mask)
        for place in range(start, end):
            places[index(keys[place] & mask)] = place
        start = end


@helper
def _shell_sort(keys: Int64s, hashes: Int64s, mask: int) -> None:
    gap = len(keys)
    while gap > 1:
        gap = max(gap * 3 // 7, 1)
        for position in range(gap, len(keys)):
            key = keys[position]
            while position >= gap and hashes[keys[position - gap] & mask] > hashes[key & mask]:
                keys[position] = keys[position - gap]
                position -= gap
            keys[position] = key


@kernel
def place_rows(block: Floats, places: Int32s, table: Floats) -> None:
    width = block.shape[1]
    for row in range(len(block)):
        ahead = places[min(row + _AHEAD, len(block) - 1)] * width
        for column in range(0, width, 8):
            prefetch(table, ahead + column)
        place = index(places[row])
        for column in range(width):
            table[place, column] = block[row, column]


@kernel
def describe(values: Floats, weights: Floats, cuts: Int64s, summaries: Floats) -> None:
    """A summary of the rows between each two cuts, which are few enough to read twice from the cache."""
    for part in range(len(cuts) - 1):
        _describe(values, weights, cuts[part], cuts[part + 1], summaries[part])


@helper
def _describe(values: Floats, weights: Floats, first: int, last: int, summary: Floats) -> None:
    whole = 0.0
    for row in range(first, last):
        whole += weight_of(weights, row)
    # A column at a time keeps the sums in registers.
    for column in range(values.shape[1]):
        mass = weighted = missing = 0.0
        low, high = np.inf, -np.inf
        for row in range(first, last):
            value, weight = values[index(row), column], weight_of(weights, row)
            there = value == value
            mass += weight if there else 0.0
            weighted += weight * value if there else 0.0
            missing += not there
            low, high = value if value < low else low, value if value > high else high
        mean = low if low == high else weighted / mass if mass else 0.0
        off = scatter = 0.0
        for row in range(first, last):
            deviation = values[index(row), column] - mean
            deviation = deviation if deviation == deviation else 0.0
            off += weight_of(weights, row) * deviation
            scatter += weight_of(weights, row) * deviation * deviation
        off = off / mass if mass else 0.0
        summary[MASS, column], summary[MEAN, column], summary[SCATTER, column] = (
            mass,
            mean + off,
            scatter - mass * off**2,
        )
        summary[MISSING, column], summary[LOW, column], summary[HIGH, column] = missing, low, high
        summary[WHOLE, column] = whole


@kernel
def merge_summaries(parts: Floats, owners: Int64s, wholes: Floats) -> None:
    """Fold each part into its owner's summary, which starts as that of no rows (Chan, Golub and LeVeque)."""
    for part in range(len(parts)):
        _merge(parts[part], wholes[owners[part]])


@helper
def _merge(part: Floats, whole: Floats) -> None:
    for column in range(part.shape[1]):
        if part[MASS, column]:
            share = part[MASS, column] / (part[MASS, column] + whole[MASS, column])
            step = part[MEAN, column] - whole[MEAN, column]
            whole[SCATTER, column] += part[SCATTER, column] + step * step * share * whole[MASS, column]
            whole[MEAN, column] += step * share
            whole[MASS, column] += part[MASS, column]
        whole[WHOLE, column] += part[WHOLE, column]
        whole[MISSING, column] += part[MISSING, column]
        whole[LOW, column] = min(whole[LOW, column], part[LOW, column])
        whole[HIGH, column] = max(whole[HIGH, column], part[HIGH, column])


@kernel
def choose_scales(summary: Floats, is_category: Bools, standardize: bool, means: Floats, scales: Floats) -> None:
    """Standard deviations are those of the imputed column, and 1 for a constant one."""
    mass = summary[WHOLE, 0]
    for slot in range(len(means)):
        is_scaled = standardize and not is_category[slot] and summary[SCATTER, slot] / mass > 0
        means[slot] = 0 if is_category[slot] else summary[MEAN, slot]
        scales[slot] = np.sqrt(summary[SCATTER, slot] / mass) if is_scaled else 1


@kernel
def scale(values: Floats, cuts: Int64s, owners: Int64s, means: Floats, scales: Floats, is_category: Bools) -> None:
    """Centre and scale the numbers in place, each run of rows by its owner's figures. A missing one becomes 0."""
    for run in range(len(owners)):
        _scale(values[cuts[run] : cuts[run + 1]], means[owners[run]], scales[owners[run]], is_category)


@helper
def _scale(values: Floats, means: Floats, scales: Floats, is_category: Bools) -> None:
    for row in range(len(values)):
        for slot in range(len(means)):
            value = values[row, slot]
            scaled = (value - means[slot]) / scales[slot] if value == value else 0.0
            values[row, slot] = value if is_category[slot] else scaled


@kernel
def spread_levels(
    values: Floats, cuts: Int64s, owners: Int64s, starts: Int64s, columns: Int32s, is_category: Bools, design: Floats
) -> None:
    """Write each slot to its column of a zeroed design matrix, a category as a 1 in its level's column, if any.

    columns[starts[owner, slot]] is the column of a number, or of a missing category; those of the levels follow.
    """
    for run in range(len(owners)):
        for row in range(cuts[run], cuts[run + 1]):
            for slot in range(len(is_category)):
                value, entry = values[row, slot], starts[owners[run], slot]
                if is_category[slot]:
                    value, entry = 1.0, entry + (int(value) + 1 if value == value else 0)
                if columns[entry] >= 0:
                    design[row, columns[entry]] = value


@kernel
def first_fault(values: Floats, limit: float) -> int:
    """The flat position of the first value whose size is above the limit, or -1."""
    flat = values.reshape(-1)
    if _any_above(flat, limit):
        for position in range(len(flat)):
            if abs(flat[position]) > limit:
                return position
    return -1


@helper
def _any_above(flat: Floats, limit: float) -> bool:
    above = 0
    for position in range(len(flat)):
        above += abs(flat[position]) > limit
    return above > 0


@kernel
def count_distinct(points: Floats, enough: int) -> int:
    """The number of distinct rows, up to `enough`. It is quickest if equal rows are neighbours."""
    found, count = np.empty(min(enough, len(points)), np.int64), 0
    for row in range(len(points)):
        known = count - 1
        while known >= 0 and not _equal(points, row, found[known]):
            known -= 1
        if known < 0:
            found[count] = row
            count += 1
            if count == enough:
                break
        else:
            found[known], found[count - 1] = found[count - 1], found[known]
    return count


@helper
def _equal(points: Floats, row: int, other: int) -> bool:
    column = 0
    while column < points.shape[1] and points[row, column] == points[other, column]:
        column += 1
    return bool(column == points.shape[1])
