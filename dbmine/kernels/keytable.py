"""A hash table that numbers int64 keys in order of arrival."""

import numpy as np

from dbmine.kernels.jit import Bools, Int32s, Int64s, helper, index, kernel, mix, prefetch

_AHEAD = 16
_NO_NULLS = np.zeros(0, np.bool_)


class KeyTable:
    """Open addressing, at most half full. A slot holds a key's number plus one, or 0 when empty."""

    def __init__(self, capacity: int = 1 << 10) -> None:
        self.slots = np.zeros(1 << (2 * max(capacity, 1) - 1).bit_length(), np.int32)
        self._keys = np.empty(len(self.slots) // 2, np.int64)
        self._count = 0

    def __len__(self) -> int:
        return self._count

    @property
    def keys(self) -> Int64s:
        return self._keys[: self._count]

    def add(self, keys: Int64s, nulls: Bools = _NO_NULLS) -> Int32s:
        """Each key's number, or -1 where `nulls`, which may be empty, is set."""
        # One array type, and so one compiled kernel, whether or not the keys are Arrow's read-only memory.
        keys = keys.view()
        keys.flags.writeable = False
        codes = np.empty(len(keys), np.int32)
        row = 0
        while True:
            row, self._count = _add(keys, nulls, row, self.slots, self._keys, self._count, codes)
            if row == len(keys):
                return codes
            known = self.keys
            self.slots = np.zeros(len(self.slots) * (4 if self._count < 1 << 20 else 2), np.int32)
            self._keys = np.empty(len(self.slots) // 2, np.int64)
            self._count = 0
            self.add(known)


@helper
def find(key: int, slots: Int32s, keys: Int64s) -> int:
    """The slot that holds the key, or the empty one where it belongs."""
    mask = len(slots) - 1
    slot = mix(key) & mask
    while slots[index(slot)] != 0 and keys[index(slots[index(slot)] - 1)] != key:
        slot = (slot + 1) & mask
    return slot


@kernel
def _add(
    new: Int64s, nulls: Bools, first: int, slots: Int32s, keys: Int64s, count: int, codes: Int32s
) -> tuple[int, int]:
    """Number the keys from row `first` on, until the table is half full. Returns the row reached and the count."""
    mask = len(slots) - 1
    large = len(slots) > 1 << 16
    for row in range(first, len(new)):
        if large and row + 2 * _AHEAD < len(new):
            prefetch(slots, mix(new[index(row + 2 * _AHEAD)]) & mask)
            prefetch(keys, slots[index(mix(new[index(row + _AHEAD)]) & mask)] - 1)
        if len(nulls) and nulls[index(row)]:
            codes[index(row)] = -1
            continue
        key = new[index(row)]
        slot = index(find(key, slots, keys))
        if slots[slot] == 0:
            if count == len(keys):
                return row, count
            keys[index(count)] = key
            count += 1
            slots[slot] = count
        codes[index(row)] = slots[slot] - 1
    return len(new), count
