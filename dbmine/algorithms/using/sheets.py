"""Gives scores to DuckDB. Making Arrow's arrays takes longer than most scoring, so one table serves many vectors."""

import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dbmine.kernels import mapped
from dbmine.kernels.jit import Int32s
from dbmine.models.scoring import Scores, overflow

_SHEET_NUMBERS = 1 << 17
_NO_SHARES, _NONE = np.zeros((0, 0)), np.zeros(0, np.int32)
_SOME_NULL = 0b01010101


class Sheets:
    """Each vector gets the next rows of a table. None is written twice, since DuckDB may still be reading it."""

    def __init__(self, fields: Sequence[str], first_codes: Int32s, widths: Int32s) -> None:
        """`fields` are those of MAPPED to give beside `value`. DuckDB makes the others NULL. The rest is by model."""
        self._fields, self._first_codes, self._widths = {*fields, "value"}, first_codes, widths
        self._lock, self._used, self._size = threading.Lock(), 0, 0

    def write(self, scores: Scores, owners: Int32s | None) -> pa.Table:
        given = scores["code"], scores["value"], scores.get("shares", _NO_SHARES), _NONE if owners is None else owners
        if (table := self.fill(len(scores["code"]), mapped.write, *given, self._first_codes, self._widths)) is None:
            raise overflow()
        return table

    def fill(self, rows: int, write: Callable[..., bool], *given: Any) -> pa.Table | None:
        """The rows that `write(*given, start, room)` makes, if it succeeds."""
        # A vector has whole bytes of validity, and an offset to end its last list, to itself.
        padded = rows + 8 & -8
        with self._lock:
            if self._used + padded > self._size:
                self._renew(padded)
            table, start, room = self._table, self._used, self._room
            self._used += padded
        # A slice counts its NULLs as it is made, so it must come after the writing.
        return table.slice(start, rows) if write(*given, start, room) else None

    def _renew(self, rows: int) -> None:
        width = int(self._widths.max()) * ("values" in self._fields)
        size = max(min(4 * self._size, _SHEET_NUMBERS // (width + 2)) // rows, 1) * rows
        # Arrow counts the NULLs of a slice anew only if the whole had both kinds of row.
        bits, validity = _blank(np.uint8, size // 8)
        validity[:] = _SOME_NULL
        arrays = {}
        room: dict[str, NDArray[Any]] = dict.fromkeys(["code", "part", "offsets"], _NONE)
        for name, dtype in (("code", np.int32), ("part", np.int32), ("value", np.float64)):
            if name in self._fields:
                arrays[name], room[name] = _blank(dtype, size)
        items, shares = _blank(np.float64, size * width)
        if "values" in self._fields:
            offsets, room["offsets"] = _blank(np.int32, size + 1)
            np.multiply(np.arange(size + 1, dtype=np.int32), width, out=room["offsets"])
            arrays["values"] = pa.Array.from_buffers(
                pa.list_(items.type), size, [None, offsets.buffers()[1]], children=[items]
            )
        kind = pa.struct([(name, array.type) for name, array in arrays.items()])
        whole = pa.Array.from_buffers(kind, size, bits.buffers()[1:], children=list(arrays.values()))
        self._table, self._used, self._size = pa.Table.from_arrays([whole], ["mapped"]), 0, size
        self._room = mapped.Room(validity, room["code"], room["part"], room["value"], room["offsets"], shares)


def _blank(dtype: type, size: int) -> tuple[pa.Array, NDArray[Any]]:
    """Two views of memory that is Arrow's own, so that DuckDB needs no lock of Python's to let go of it."""
    kind = pa.from_numpy_dtype(dtype)
    buffer = pa.allocate_buffer(size * kind.byte_width)
    return pa.Array.from_buffers(kind, size, [None, buffer]), np.ndarray(size, dtype, buffer)
