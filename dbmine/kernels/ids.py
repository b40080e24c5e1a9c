"""Loops over columns of ids and of their codes."""

import numpy as np

from dbmine.kernels.jit import Bools, Bytes, Int32s, Int64s, helper, index, kernel, load_word, mix, prefetch, shift_right

_AHEAD = 8


@kernel
def mark(codes: Int32s, present: Bools) -> None:
    """Set present[code] for every code. NULL, as -1, marks the last element."""
    for code in codes:
        # Reading first keeps threads from fighting over cache lines that are already set.
        if not present[code]:
            present[code] = True


@kernel
def recode(codes: Int32s, mapping: Int32s) -> None:
    for row in range(len(codes)):
        if codes[row] >= 0:
            codes[row] = mapping[index(codes[row])]


@helper
def _last_word(data: Bytes, start: int, end: int) -> int:
    """A text's last eight bytes, or all of a shorter one."""
    # Short of the array's end, one load does for any length, with no branch to mispredict.
    length = min(end - start, 8)
    if end - length + 8 <= len(data) and length:
        return load_word(data, end - length) & shift_right(-1, 64 - 8 * length)  # type: ignore[no-any-return]
    word = 0
    for position in range(length):
        word |= np.int64(data[index(end - length + position)]) << 8 * position
    return word


@kernel
def hash_texts(offsets: Int64s, data: Bytes, hashes: Int64s) -> None:
    for row in range(len(hashes)):
        start, end = offsets[row], offsets[row + 1]
        state = (end - start) * -7046029254386353131
        for position in range(start, end - 8, 8):
            state = mix(state ^ load_word(data, position))
        hashes[row] = mix(state ^ _last_word(data, start, end))


@kernel
def keep_texts(
    offsets: Int64s, data: Bytes, codes: Int32s, hashes: Int64s, known: int, kept_offsets: Int64s, kept: Bytes
) -> int:
    """Store the text of each code from `known` on, and compare every other row with the text stored for its code.

    A row that differs has met another text's hash. Its hash is changed for another try; returns how many were.
    """
    collisions = 0
    for row in range(len(codes)):
        if row + 2 * _AHEAD < len(codes) and 0 <= codes[row + _AHEAD] < known:
            prefetch(kept_offsets, codes[row + 2 * _AHEAD])
            prefetch(kept, kept_offsets[index(codes[row + _AHEAD])])
        code = codes[row]
        if code < 0:
            continue
        start, end = offsets[row], offsets[row + 1]
        stored = kept_offsets[index(code)]
        if code == known:
            for position in range(end - start):
                kept[index(stored + position)] = data[index(start + position)]
            known += 1
            kept_offsets[known] = stored + end - start
            continue
        difference = (kept_offsets[index(code + 1)] - stored) ^ (end - start)
        if difference == 0:
            difference = _last_word(data, start, end) ^ _last_word(kept, stored, stored + end - start)
            for position in range(0, end - start - 8, 8):
                difference |= load_word(data, start + position) ^ load_word(kept, stored + position)
        if difference != 0:
            hashes[row] = mix(hashes[row] + 1)
            collisions += 1
    return collisions
