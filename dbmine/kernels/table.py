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
from dbmine.kernels.lanes import (
    DOUBLES,
    Lanes,
    add,
    fill,
    fma,
    greater,
    if_less,
    lesser,
    load,
    minimum,
    store,
    subtract,
    times,
    total,
)

FIGURES = 7
MASS, MEAN, SCATTER, MISSING, LOW, HIGH, WHOLE = range(FIGURES)
"""What `describe` gives for each column. SCATTER sums the squared deviations, MASS the weights of the values that are
there, and WHOLE those of all rows."""
JITTER = 1e-15
"""Values that differ by no more than this share, as 0.1 + 0.2 and 0.3 do, are a constant and its rounding."""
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
def add_hashes(columns: Floats, salts: Int64s, hashes: Int64s) -> None:
    """Add to each row's hash those of its numbers, given by column. A missing one adds nothing."""
    bits = columns.view(np.int64)
    for column in range(len(columns)):
        numbers, own, salt = columns[column], bits[column], salts[column]
        for row in range(len(hashes)):
            hashes[row] += mix(own[row] + salt) if numbers[row] == numbers[row] else 0


@kernel
def find_ranges(keys: Int64s, splitters: Int64s) -> None:
    """Replace each key by its place among the splitters. Keys equal to some take the places around them in turn."""
    for row in range(len(keys) if len(splitters) else 0):
        key, first, size = keys[row], 0, len(splitters)
        while size > 1:
            first += (size >> 1) * (splitters[index(first + (size >> 1))] < key)
            size -= size >> 1
        last = first = first + (splitters[index(first)] < key)
        while last < len(splitters) and splitters[index(last)] == key:
            last += 1
        keys[row] = first + row % (last - first + 1) if last > first else first
    for row in range(0 if len(splitters) else len(keys)):
        keys[row] = 0


@kernel
def sort_keys(hashes: Int64s, groups: Int32s, first: int, group_bits: int, row_bits: int, keys: Int64s) -> None:
    """Keys that hold a row's group, the leading bits of its hash, and its number."""
    for row in range(len(keys)):
        group = np.int64(groups[row]) << (63 - group_bits) if len(groups) else 0
        keys[row] = group | (hashes[row] >> (group_bits + row_bits) << row_bits) | (first + row)


@kernel
def settle(keys: Int64s, hashes: Int64s, row_bits: int, first: int, places: Int32s) -> None:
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
            places[index(keys[place] & mask)] = first + place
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
def describe(values: Floats, weights: Floats, cuts: Int64s, longest: int, summaries: Floats) -> None:
    """A summary of the rows between each two cuts, which are few enough to stay in the cache."""
    scratch = np.empty((2, longest + DOUBLES))
    for part in range(len(cuts) - 1):
        first, last = cuts[part], cuts[part + 1]
        _describe(values[first:last], weights[first:last], scratch[0], scratch[1], summaries[part])


@helper
def _describe(values: Floats, weights: Floats, numbers: Floats, masses: Floats, summary: Floats) -> None:
    rows, zero = len(values), fill(numbers, 0)
    for row in range(rows):
        masses[row] = weight_of(weights, row)
    store(numbers, rows, fill(numbers, np.nan))
    store(masses, rows, zero)
    for column in range(values.shape[1]):
        for row in range(rows):
            numbers[row] = values[row, column]
        low, high, whole, mass, weighted, count = fill(zero, np.inf), fill(zero, -np.inf), zero, zero, zero, zero
        for row in range(0, rows, DOUBLES):
            number, weight = load(numbers, row), load(masses, row)
            low, high, whole = lesser(number, low), greater(number, high), add(whole, weight)
            mass, count = add(mass, _if_there(number, weight)), add(count, _if_there(number, 1))
            weighted = add(weighted, _if_there(number, times(number, weight)))
        least, greatest = minimum(low), -minimum(times(high, -1))
        mean = least if least == greatest else total(weighted) / max(total(mass), 1e-300)
        off = scatter = zero
        for row in range(0, rows, DOUBLES):
            deviation = _if_there(load(numbers, row), subtract(load(numbers, row), mean))
            weighted = times(deviation, load(masses, row))
            off, scatter = add(off, weighted), fma(weighted, deviation, scatter)
        shift = total(off) / max(total(mass), 1e-300)
        summary[MEAN, column], summary[SCATTER, column] = mean + shift, total(scatter) - shift * total(off)
        summary[MASS, column], summary[WHOLE, column] = total(mass), total(whole)
        summary[MISSING, column], summary[LOW, column], summary[HIGH, column] = rows - total(count), least, greatest


@helper
def _if_there(number: Lanes, value: Lanes) -> Lanes:
    """The value, or 0 where the number is NaN or infinite."""
    return if_less(times(number, 0), 1, value, 0)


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
        is_varied = summary[HIGH, slot] - summary[LOW, slot] > JITTER * abs(summary[LOW, slot])
        is_scaled = standardize and not is_category[slot] and is_varied and summary[SCATTER, slot] / mass > 0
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
def distinct_rows(points: Floats, enough: int) -> Int64s:
    """One of each set of equal rows, up to `enough`. It is quickest if equal rows are neighbours."""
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
    return found[:count]


@helper
def _equal(points: Floats, row: int, other: int) -> bool:
    column = 0
    while column < points.shape[1] and points[row, column] == points[other, column]:
        column += 1
    return bool(column == points.shape[1])
