"""Linear equations of many rows at once. Each is added up slot by slot, with every product rounded, as SQL does it."""

import math
from typing import NamedTuple

import numpy as np

from dbmine.kernels.jit import Bools, Floats, Int32s, Int64s, helper, index, kernel
from dbmine.kernels.lanes import DOUBLES, Lanes, add, at, fill, load, store, times

CHUNK = 64


class Planes(NamedTuple):
    """Several models."""

    is_category: Bools
    starts: Int64s
    """By model and slot: its first entry, which is that of a number or a missing category. The levels' follow."""
    terms: Int32s
    """By entry: which of the model's effects it has."""
    means: Floats
    effects: Floats
    """By model, equation and term, with the intercept last. A number's is for each unit above its mean."""


@kernel
def combine(columns: Floats, cuts: Int64s, owners: Int64s, planes: Planes, totals: Floats) -> bool:
    """totals[equation, row - cuts[0]], for each run of rows by its owner. Returns whether all are finite."""
    room, terms, overflows = np.zeros((len(columns) + 5) * CHUNK), np.zeros((len(columns), CHUNK), np.int32), 0
    # Loads that straddle two lines of the cache would take twice as long.
    start = -np.int64(room.ctypes.data) // 8 % 8
    amounts = room[start : start + len(room) - CHUNK].reshape(-1, CHUNK)
    for run in range(len(owners)):
        owner = owners[run]
        for first in range(cuts[run], cuts[run + 1], CHUNK):
            rows, place = min(CHUNK, cuts[run + 1] - first), first - cuts[0]
            _read(columns, first, rows, planes, owner, amounts, terms)
            overflows += _add_up(amounts, terms, rows, planes.is_category, planes.effects[owner], totals, place)
    return not overflows


@helper
def _read(columns: Floats, first: int, rows: int, planes: Planes, owner: int, amounts: Floats, terms: Int32s) -> None:
    """Each number's distance from its mean and its one term, and each category's term by row."""
    for slot in range(len(columns)):
        values, entry, mean = columns[slot, first:], planes.starts[owner, slot], planes.means[owner, slot]
        if planes.is_category[slot]:
            for row in range(rows):
                level = int(values[row]) + 1 if values[row] == values[row] else 0
                terms[slot, row] = planes.terms[index(entry + level)]
        else:
            terms[slot, 0] = planes.terms[entry]
            for row in range(rows):
                amounts[slot, row] = values[row] - mean if values[row] == values[row] else 0.0


@helper
def _add_up(
    amounts: Floats, terms: Int32s, rows: int, is_category: Bools, effects: Floats, totals: Floats, place: int
) -> int:
    """Four equations at a time, which share their loads. The last four lines of `amounts` are for their sums."""
    overflows, last, slots, width = 0, len(effects) - 1, len(terms), effects.shape[1]
    for equation in range(0, len(effects), 4):
        i, j = equation * width, min(equation + 1, last) * width
        k, m = min(equation + 2, last) * width, min(equation + 3, last) * width
        for first in range(0, rows, DOUBLES):
            a, b = fill(amounts, at(effects, i + width - 1)), fill(amounts, at(effects, j + width - 1))
            c, d = fill(amounts, at(effects, k + width - 1)), fill(amounts, at(effects, m + width - 1))
            for slot in range(slots):
                start, lanes = slot * CHUNK + first, min(DOUBLES, rows - first)
                if is_category[slot]:
                    a = add(a, _by_level(effects, i, terms, start, lanes, amounts))
                    if equation < last:
                        b = add(b, _by_level(effects, j, terms, start, lanes, amounts))
                        c = add(c, _by_level(effects, k, terms, start, lanes, amounts))
                        d = add(d, _by_level(effects, m, terms, start, lanes, amounts))
                else:
                    x, term = load(amounts, start), at(terms, slot * CHUNK)
                    a = add(a, times(x, at(effects, i + term)))
                    if equation < last:
                        b = add(b, times(x, at(effects, j + term)))
                        c, d = add(c, times(x, at(effects, k + term))), add(d, times(x, at(effects, m + term)))
            store(amounts, slots * CHUNK + first, a)
            store(amounts, (slots + 1) * CHUNK + first, b)
            store(amounts, (slots + 2) * CHUNK + first, c)
            store(amounts, (slots + 3) * CHUNK + first, d)
        for own in range(min(4, len(effects) - equation)):
            sums, line = amounts[slots + own], totals[equation + own, place:]
            for row in range(rows):
                line[row] = sums[row]
                overflows += not abs(sums[row]) < math.inf
    return overflows


@helper
def _by_level(effects: Floats, origin: int, terms: Int32s, start: int, lanes: int, scratch: Floats) -> Lanes:
    line = scratch[start // CHUNK, start % CHUNK :]
    for lane in range(lanes):
        line[lane] = at(effects, origin + at(terms, start + lane))
    return load(scratch, start)
