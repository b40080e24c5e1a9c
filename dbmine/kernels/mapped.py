"""Takes a vector's numbers from Arrow, and gives its scores back. Each way is one call, to spare Python's lock."""

import math
from typing import NamedTuple

from dbmine.kernels.jit import Bytes, Floats, Int32s, Int64s, helper, index, kernel
from dbmine.kernels.vectors import copy_columns, copy_rows


class Room(NamedTuple):
    """The buffers of Arrow's arrays. Those not wanted are empty. The offsets begin as those of the longest lists."""

    validity: Bytes
    codes: Int32s
    parts: Int32s
    values: Floats
    offsets: Int32s
    shares: Floats


@kernel
def read_rows(vectors: Int64s, limit: float, matrix: Floats) -> bool:
    """Returns whether no number's size is above the limit."""
    copy_rows(vectors, matrix)
    return not count_above(matrix.reshape(-1), limit)


@kernel
def read_columns(vectors: Int64s, places: Int64s, limit: float, matrix: Floats) -> bool:
    """The same, for a matrix with a row for each column."""
    copy_columns(vectors, places, matrix)
    above = 0
    for place in places:
        above += count_above(matrix[place], limit)
    return not above


@kernel
def write_levels(codes: Int32s, column: Floats) -> None:
    for row in range(len(codes)):
        column[row] = codes[row] if codes[row] >= 0 else math.nan


@kernel
def count_above(numbers: Floats, limit: float) -> int:
    above = 0
    for position in range(len(numbers)):
        above += abs(numbers[position]) > limit
    return above


@kernel
def write(
    codes: Int32s,
    values: Floats,
    shares: Floats,
    owners: Int32s,
    first_codes: Int32s,
    widths: Int32s,
    start: int,
    room: Room,
) -> bool:
    """Put the rows in the room from `start`, a multiple of 8. Returns whether all that is predicted is finite.

    A row whose code is negative is NULL. If there are owners, each has its own first code and number of shares.
    """
    rows = len(codes)
    _copy(values, room.values[start:])
    if len(room.codes):
        _copy(codes, room.codes[start:])
        for row in range(len(owners)):
            room.codes[index(start + row)] += first_codes[owners[row]]
    if len(room.parts):
        _copy(owners, room.parts[start:])
    _mark_valid(codes, room.validity[start >> 3 :])
    if len(room.offsets):
        if len(owners):
            _write_lists(shares, owners, widths, room.offsets[start:], room.shares)
        else:
            _copy(shares.reshape(-1), room.shares[room.offsets[start] :])
    if not (_count_unbounded(values) or _count_unbounded(shares.reshape(-1))):
        return True
    for row in range(rows):
        if codes[row] >= 0 and (not math.isfinite(values[row]) or (len(shares) and _count_unbounded(shares[row]))):
            return False
    return True


@helper
def _copy(source: Floats | Int32s, target: Floats | Int32s) -> None:
    for position in range(len(source)):
        target[position] = source[position]


@helper
def _mark_valid(codes: Int32s, validity: Bytes) -> None:
    signs = 0
    for row in range(len(codes)):
        signs |= codes[row]
    for byte in range((len(codes) + 7) >> 3):
        validity[byte] = 255
    for row in range(len(codes) if signs < 0 else 0):
        validity[row >> 3] ^= (codes[row] < 0) << (row & 7)


@helper
def _write_lists(shares: Floats, owners: Int32s, widths: Int32s, offsets: Int32s, items: Floats) -> None:
    end = offsets[0]
    for row in range(len(shares)):
        own = widths[owners[row]]
        for choice in range(own):
            items[index(end + choice)] = shares[row, choice]
        offsets[row + 1] = end = end + own


@helper
def _count_unbounded(numbers: Floats) -> int:
    count = 0
    for position in range(len(numbers)):
        count += not abs(numbers[position]) < math.inf
    return count
