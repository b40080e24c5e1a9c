"""Loops over columns of ids and of their codes."""

from dbmine.kernels.jit import (
    Bools,
    Bytes,
    Int32s,
    Int64s,
    helper,
    index,
    kernel,
    load_word,
    mix,
    prefetch,
    read_ahead,
    shift_right,
    wide,
)

_AHEAD = 32


@kernel
def mark(codes: Int32s, present: Bools) -> None:
    """Set present[code] for every code. NULL, as -1, marks the last element."""
    for row in range(len(codes)):
        code = codes[row]
        read_ahead(codes, row)
        # Reading first keeps threads from fighting over cache lines that are already set.
        if not present[code]:
            present[code] = True


@kernel
def recode(codes: Int32s, mapping: Int32s) -> None:
    for row in range(len(codes)):
        read_ahead(codes, row)
        prefetch(mapping, codes[index(min(row + 3 * _AHEAD, len(codes) - 1))])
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
        word |= wide(data[index(end - length + position)]) << 8 * position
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
def keep_texts(offsets: Int64s, data: Bytes, codes: Int32s, known: int, kept_offsets: Int64s, kept: Bytes) -> None:
    """Store the first text of each code from `known` on."""
    for row in range(len(codes)):
        if codes[row] == known:
            start, stored = offsets[row], kept_offsets[known]
            for position in range(offsets[row + 1] - start):
                kept[index(stored + position)] = data[index(start + position)]
            known += 1
            kept_offsets[known] = stored + offsets[row + 1] - start


@kernel
def compare_texts(
    offsets: Int64s, data: Bytes, codes: Int32s, hashes: Int64s, kept_offsets: Int64s, kept: Bytes
) -> int:
    """Count the rows that differ from the text stored for their code, and change their hashes for another try."""
    collisions = 0
    for row in range(len(codes)):
        if row + 2 * _AHEAD < len(codes):
            prefetch(kept_offsets, codes[index(row + 2 * _AHEAD)])
            prefetch(kept, kept_offsets[index(max(codes[index(row + _AHEAD)], 0))])
        code = codes[row]
        if code < 0:
            continue
        start, end, stored = offsets[row], offsets[index(row + 1)], kept_offsets[index(code)]
        same = kept_offsets[index(code + 1)] - stored == end - start
        same = same and _last_word(data, start, end) == _last_word(kept, stored, stored + end - start)
        while same and start < end - 8:
            same = load_word(data, start) == load_word(kept, stored)
            start, stored = start + 8, stored + 8
        if not same:
            hashes[row] = mix(~hashes[row])
            collisions += 1
    return collisions
