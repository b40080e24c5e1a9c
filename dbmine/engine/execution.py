"""The UDFs that DuckDB calls while it runs a query. sql/engine/call.sql shows their order."""

import ctypes
import threading

import numpy as np
import pyarrow as pa

from dbmine.engine import registry
from dbmine.engine.call import parse_call
from dbmine.engine.job import Job
from dbmine.engine.pages import as_one_list
from dbmine.engine.query import INPUT_STEP, JOB_STEP
from dbmine.errors import DbmineError

_thread = threading.local()
_NO_ROWS = as_one_list(pa.nulls(0))
_VECTOR_SIZE = 2048
_LONG_FEED = 8 * _VECTOR_SIZE
_FED = pa.table({"fed": np.ones(_VECTOR_SIZE, np.int8)})


def start(call: str, threads: int, database: str, connection: int, query: int, on_main_thread: bool) -> int:
    return registry.add(Job(parse_call(call), threads), (database, connection), query, on_main_thread)


def feed(handles: pa.ChunkedArray, *columns: pa.ChunkedArray) -> pa.Table:
    handle, rows = handles[0].as_py(), len(handles)
    with _Running(handle - handle % JOB_STEP) as job:
        job.feed(handle % JOB_STEP // INPUT_STEP, columns, rows)
        if job.rows > _LONG_FEED:
            _keep_thread_state()
    return _FED if rows == _VECTOR_SIZE else _FED.slice(0, rows)


def distinct(numbers: pa.ChunkedArray, domains: pa.ChunkedArray, _rows_fed: pa.ChunkedArray) -> pa.Array:
    with _Running(numbers[0].as_py()) as job:
        return pa.concat_arrays([as_one_list(job.distinct(domains[0].as_py()))] * len(numbers))


def fed(number: int, rows: int) -> int:
    with _Running(number) as job:
        job.seal(rows)
    return number


def next_page(number: int) -> int:
    with _Running(number) as job:
        return job.next_page()


def hold(numbers: pa.ChunkedArray) -> pa.ChunkedArray:
    return pa.chunked_array([registry.lease(number) for number in numbers.to_pylist()])


def column(numbers: pa.ChunkedArray, pages: pa.ChunkedArray, positions: pa.ChunkedArray) -> pa.Array:
    if len(pages) == 1:
        return _column(numbers[0].as_py(), pages[0].as_py(), positions[0].as_py())
    # Some plans gather several steps into one vector. Their lists must then be of one Arrow type.
    lists = list(map(_column, numbers.to_pylist(), pages.to_pylist(), positions.to_pylist()))
    kind = next((_without_dictionary(array.type) for array in lists if array is not _NO_ROWS), _NO_ROWS.type)
    return pa.concat_arrays([pa.array([[]], kind) if array is _NO_ROWS else array.cast(kind) for array in lists])


def _column(number: int, page: int, position: int) -> pa.Array:
    if page < 0:
        return _NO_ROWS
    with _Running(number) as job:
        return job.take_column(page, position)


def _without_dictionary(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_large_list(kind):
        return pa.large_list(_without_dictionary(kind.value_type))
    return kind.value_type if pa.types.is_dictionary(kind) else kind


class _Running:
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
        self._number, self._job = number, entry.job

    def __enter__(self) -> Job:
        return self._job

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if error is not None or self._job.delivered:
            registry.drop(self._number)
        if isinstance(error, DbmineError):
            raise DbmineError(f"{self._job.call.function.name}: {error}") from None


def _keep_thread_state() -> None:
    """Python builds and frees a thread state around each call from a DuckDB thread, which takes twice as long as
    feeding a vector. One reference that is never released keeps it, for a few kilobytes a thread."""
    if not hasattr(_thread, "kept"):
        _thread.kept = True
        ctypes.pythonapi.PyGILState_Ensure()
