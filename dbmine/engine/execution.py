"""The UDFs that DuckDB calls while it runs a query. sql/engine/call.sql shows their order."""

import ctypes
import threading
from typing import Any, cast

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dbmine.engine import registry
from dbmine.engine.call import parse_call
from dbmine.engine.connections import CLIENTS
from dbmine.engine.job import Job
from dbmine.engine.memory import Memory
from dbmine.engine.query import INPUT_STEP, JOB_STEP, VECTOR_SIZE
from dbmine.errors import DbmineError

_thread = threading.local()
_LONG_FEED = 8 * VECTOR_SIZE
_FED = pa.table({"fed": np.ones(VECTOR_SIZE, np.int8)})


def start(call: str, settings: dict[str, Any], database: str, connection: int, query: int, caller: int) -> int:
    memory = Memory(settings["memory"], settings["directory"], settings["disk"])
    job = Job(parse_call(call), settings["threads"], memory, CLIENTS.get(database))
    return registry.add(job, (database, connection), query, caller)


def feed(handles: pa.ChunkedArray, *columns: pa.ChunkedArray) -> pa.Table:
    handle, rows = handles[0].as_py(), len(handles)
    with _running(handle - handle % JOB_STEP) as job:
        if job.feed(handle % JOB_STEP // INPUT_STEP, columns, rows) and job.threads.memory.has_spooled:
            registry.watch_caller(handle - handle % JOB_STEP, True)
        if job.rows > _LONG_FEED:
            keep_thread_state()
    return _FED if rows == VECTOR_SIZE else _FED.slice(0, rows)


def read(number: int, _files_fed: int) -> bool:
    with _running(number) as job:
        return job.read()


def distinct(numbers: pa.ChunkedArray, domains: pa.ChunkedArray, _rows_fed: pa.ChunkedArray) -> pa.Array:
    with _running(numbers[0].as_py()) as job:
        return _lists(job.distinct(domains[0].as_py()), np.arange(len(numbers)) == 0)


def fed(number: int, rows: int) -> int:
    with _running(number) as job:
        job.seal(rows)
    registry.watch_caller(number, False)
    return number


def wait(number: int) -> int:
    with _running(number) as job:
        return job.wait()


def hold(handles: pa.ChunkedArray, needed: pa.ChunkedArray) -> pa.Array:
    """The handles, in a buffer whose life shows that the query still wants the job."""
    buffer = np.array(handles)
    for number in set((buffer - buffer % JOB_STEP).tolist()):
        registry.lease(number, buffer if needed[-1].as_py() else None)
    return pa.Array.from_buffers(pa.int64(), len(buffer), [None, pa.py_buffer(buffer)])


def column(slots: pa.ChunkedArray, positions: pa.ChunkedArray) -> pa.Array:
    """A page's column, as one list in the row of the page's first slot. The other slots are padding."""
    handles = slots.to_numpy()
    is_first = handles & (VECTOR_SIZE - 1) == 0
    if not is_first.any():
        return _lists(pa.nulls(0), is_first)
    [handle] = handles[is_first].tolist()
    with _running(handle - handle % JOB_STEP) as job:
        page = handle % JOB_STEP // VECTOR_SIZE
        if page:
            keep_thread_state()
        return _lists(job.take_column(page, positions[0].as_py()), is_first)


def _lists(array: pa.Array, holder: NDArray[np.bool_]) -> pa.Array:
    """A list for each row: the whole array in the one row that `holder` marks, and nothing in the others."""
    offsets = np.zeros(len(holder) + 1, np.int64)
    offsets[holder.argmax() + 1 :] = len(array)
    return pa.LargeListArray.from_arrays(offsets, array)


class Running[Kind: registry.Job]:
    """A job, which is dropped once its last page is out, or if anything fails, Ctrl-C included."""

    def __init__(self, number: int) -> None:
        entry = registry.find(number)
        if entry is None:
            raise DbmineError(
                "dbmine: this call has already ended. It cannot run again within a correlated subquery or a "
                "recursive CTE: use group_by, or store its result in a table"
            )
        if entry.interrupted:
            registry.drop(number)
            raise KeyboardInterrupt
        self._number, self._job = number, cast(Kind, entry.job)

    def __enter__(self) -> Kind:
        return self._job

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if error is not None or self._job.delivered:
            registry.drop(self._number)
        if isinstance(error, DbmineError):
            raise DbmineError(f"{self._job.name}: {error}") from None


def _running(number: int) -> Running[Job]:
    return Running(number)


def keep_thread_state() -> None:
    """Python builds and frees a thread state around each call from a DuckDB thread, which takes twice as long as
    feeding a vector. One reference that is never released keeps it, for a few kilobytes a thread."""
    if not hasattr(_thread, "kept"):
        _thread.kept = True
        ctypes.pythonapi.PyGILState_Ensure()
