"""Arrays kept in temporary files. The files have no names, so nothing is left of them however the process ends."""

import abc
import dataclasses
import math
import mmap
import shutil
import tempfile
import threading
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dbmine.engine.sqltext import literal
from dbmine.errors import ResourceError

_ALIGNMENT = 64
# A file's space comes back when the last array in it goes. Files grow with the spool, so that few are open.
_LEAST_FILE, _FILES = 1 << 24, 32
# DuckDB's default for max_temp_directory_size, which it shows in words.
_SHARE_OF_DISK = 0.9


class Stored(abc.ABC):
    """A NumPy or Arrow array that takes memory only while it is loaded."""

    nbytes: int

    @abc.abstractmethod
    def __len__(self) -> int: ...
    @abc.abstractmethod
    def __getitem__(self, rows: slice) -> Any: ...
    @abc.abstractmethod
    def load(self) -> Any: ...


def load(value: Any) -> Any:
    return value.load() if isinstance(value, Stored) else value


def concatenated(arrays: Sequence[Any]) -> Any:
    """A new array. Spooled pieces are read and not mapped, since a map of a few bytes can take megabytes."""
    first = load(arrays[0])
    if isinstance(first, pa.Array):
        return pa.concat_arrays(list(map(load, arrays)))
    whole, start = np.empty((sum(map(len, arrays)), *first.shape[1:]), first.dtype), 0
    for array in arrays:
        if isinstance(array, Spooled):
            array.read(whole[start : start + len(array)])
        else:
            whole[start : start + len(array)] = load(array)
        start += len(array)
    return whole


class _File:
    def __init__(self, directory: Path) -> None:
        self.size, self._lock = 0, threading.Lock()
        self._file = tempfile.TemporaryFile(prefix="dbmine-", dir=directory, buffering=0)  # noqa: SIM115

    def append(self, data: memoryview) -> int:
        with self._lock:
            start = self._file.seek(-(-self.size // _ALIGNMENT) * _ALIGNMENT)
            self.size = start + len(data)
            while len(data):
                data = data[self._file.write(data) :]
        return start

    def read(self, start: int, target: memoryview) -> None:
        with self._lock:
            self._file.seek(start)
            while len(target):
                target = target[self._file.readinto(target) :]

    def map(self, start: int, size: int) -> memoryview:
        skipped = start % mmap.ALLOCATIONGRANULARITY
        with self._lock:
            return memoryview(mmap.mmap(self._file.fileno(), skipped + size, offset=start - skipped))[skipped:]

    def close(self) -> None:
        with self._lock:
            self._file.close()

    def __del__(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()


class Spooled(Stored):
    """Changes to the loaded array reach the file."""

    def __init__(self, file: _File, start: int, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        self._file, self._start, self._shape, self._dtype = file, start, shape, dtype
        self.nbytes = math.prod(shape) * dtype.itemsize

    def __len__(self) -> int:
        return self._shape[0]

    def __getitem__(self, rows: slice) -> Spooled:
        own = range(len(self))[rows]
        start = self._start + own.start * (self.nbytes // max(len(self), 1))
        return Spooled(self._file, start, (len(own), *self._shape[1:]), self._dtype)

    def load(self) -> NDArray[Any]:
        buffer = self._file.map(self._start, self.nbytes) if self.nbytes else bytearray()
        return np.ndarray(self._shape, self._dtype, buffer)

    def read(self, target: NDArray[Any] | None = None) -> NDArray[Any]:
        """A copy."""
        target = np.empty(self._shape, self._dtype) if target is None else target
        self._file.read(self._start, target.reshape(-1).view(np.uint8).data)
        return target


@dataclasses.dataclass(eq=False)
class _SpooledText(Stored):
    """Text without NULLs, of which any rows can be read alone."""

    offsets: Spooled
    data: Spooled
    nbytes: int

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, rows: slice) -> _SpooledText:
        own = range(len(self))[rows]
        offsets = self.offsets[own.start : own.start + len(own) + 1]
        return _SpooledText(offsets, self.data, self.nbytes * len(own) // max(len(self), 1))

    def load(self) -> pa.Array:
        offsets = self.offsets.read()
        data = self.data[int(offsets[0]) : int(offsets[-1])].read()
        return pa.LargeStringArray.from_buffers(len(self), pa.py_buffer(offsets - offsets[0]), pa.py_buffer(data))


@dataclasses.dataclass(eq=False)
class _SpooledArrow(Stored):
    message: Spooled
    schema: pa.Schema
    rows: range
    nbytes: int

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: slice) -> _SpooledArrow:
        own = self.rows[rows]
        return dataclasses.replace(self, rows=own, nbytes=self.nbytes * len(own) // max(len(self), 1))

    def load(self) -> pa.Array:
        batch = pa.ipc.read_record_batch(pa.py_buffer(self.message.load()), self.schema)
        return batch.column(0).slice(self.rows.start, len(self.rows))


class Spool:
    def __init__(self, directory: str, limit: int | None) -> None:
        self._directory, self._limit, self._lock = directory, limit, threading.Lock()
        self._files: weakref.WeakSet[_File] = weakref.WeakSet()
        # Threads that write to one file take turns.
        self._newest: dict[int, _File] = {}
        self._is_closed = False

    def write(self, array: Any) -> Stored:
        if isinstance(array, pa.LargeStringArray) and not array.null_count:
            offsets = np.frombuffer(array.buffers()[1], np.int64, len(array) + 1, 8 * array.offset)
            data = np.frombuffer(array.buffers()[2], np.uint8)[offsets[0] : offsets[-1]]
            return _SpooledText(self._write(offsets - offsets[0]), self._write(data), array.nbytes)
        if isinstance(array, pa.Array):
            batch = pa.record_batch([array], ["values"])
            message = self._write(np.frombuffer(batch.serialize(), np.uint8))
            return _SpooledArrow(message, batch.schema, range(len(array)), message.nbytes)
        return self._write(np.ascontiguousarray(array))

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            for file in self._files:
                file.close()

    def _write(self, array: NDArray[Any]) -> Spooled:
        try:
            file = self._file_for(array.nbytes)
            return Spooled(file, file.append(array.reshape(-1).view(np.uint8).data), array.shape, array.dtype)
        except OSError as error:
            raise ResourceError(
                f"the rows do not fit in memory_limit, and cannot be written to the temporary directory "
                f"{literal(self._directory)}: {error.strerror}. Free some space, SET temp_directory to another place, "
                "or raise memory_limit"
            ) from None

    def _file_for(self, size: int) -> _File:
        with self._lock:
            if self._is_closed:
                raise ResourceError("the call has ended")
            if not self._directory:
                raise ResourceError("the rows do not fit in memory_limit, and temp_directory is empty. Set one of them")
            used = sum(file.size for file in self._files)
            if self._limit is None:
                self._limit = int(_SHARE_OF_DISK * shutil.disk_usage(self._place()).free)
            if used + size > self._limit:
                raise ResourceError(
                    f"the rows fit neither in memory_limit nor in the {spell_size(self._limit)} of "
                    "max_temp_directory_size. Raise one of them"
                )
            file = self._newest.get(threading.get_ident())
            if file is None or file.size >= max(_LEAST_FILE, used // _FILES):
                file = self._newest[threading.get_ident()] = _File(self._place())
                self._files.add(file)
            return file

    def _place(self) -> Path:
        """DuckDB makes and removes the directory as it needs. Until then, its parent is on the same disk."""
        path = Path(self._directory).absolute()
        return next(folder for folder in (path, *path.parents) if folder.exists())


def spell_size(size: float) -> str:
    """Rounded up, in units that SET takes."""
    return f"{math.ceil(size / 1e8) / 10:g} GB" if size >= 1e9 else f"{math.ceil(size / 1e6)} MB"
