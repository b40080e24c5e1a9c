"""The UDFs that DuckDB calls while it runs a query. sql/engine/call.sql shows their order."""

import contextlib
import ctypes
import threading
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from dbmine.engine import registry
from dbmine.engine.call import parse_call
from dbmine.engine.job import BLOCK_ROWS, Job
from dbmine.engine.pages import as_one_list
from dbmine.engine.query import MAX_INPUTS
from dbmine.errors import DbmineError

_thread = threading.local()
_NO_ROWS = as_one_list(pa.nulls(0))
_VECTOR_SIZE = 2048
_FED = pa.table({"fed": np.ones(_VECTOR_SIZE, np.int8)})


def start(call: str, threads: int, database: str, connection: int, query: int, on_main_thread: bool) -> int:
    return registry.add(Job(parse_call(call), threads), (database, connection), query, on_main_thread)


def feed(handles: pa.ChunkedArray, *columns: pa.ChunkedArray) -> pa.Table:
    handle, rows = handles[0].as_py(), len(handles)
    position = handle % MAX_INPUTS
    with _job(handle - position) as job:
        job.feed(position, columns, rows)
        if job.rows > BLOCK_ROWS:
            _keep_thread_state()
    return _FED if rows == _VECTOR_SIZE else _FED.slice(0, rows)


def distinct(numbers: pa.ChunkedArray, domains: pa.ChunkedArray, _rows_fed: pa.ChunkedArray) -> pa.Array:
    with _job(numbers[0].as_py()) as job:
        return pa.concat_arrays([as_one_list(job.distinct(domains[0].as_py()))] * len(numbers))


def fed(number: int, rows: int) -> int:
    with _job(number) as job:
        job.seal(rows)
    return number


def next_page(number: int) -> int:
    with _job(number) as job:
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
    with _job(number) as job:
        return job.take_column(page, position)


def _without_dictionary(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_large_list(kind):
        return pa.large_list(_without_dictionary(kind.value_type))
    return kind.value_type if pa.types.is_dictionary(kind) else kind


def _entry(number: int) -> registry.Entry:
    entry = registry.find(number)
    if entry is None:
        raise DbmineError(
            "dbmine: this call has already ended. It cannot run again within a correlated subquery or a recursive "
            "CTE: use group_by, or store its result in a table"
        )
    return entry


@contextlib.contextmanager
def _job(number: int) -> Iterator[Job]:
    """The job, which is dropped once its last page is out, or if anything fails, Ctrl-C included."""
    entry = _entry(number)
    job = entry.job
    try:
        if entry.interrupted:
            raise KeyboardInterrupt
        yield job
    except BaseException as error:
        registry.drop(number)
        if isinstance(error, DbmineError):
            raise DbmineError(f"{job.call.function.name}: {error}") from None
        raise
    if job.delivered:
        registry.drop(number)


def _keep_thread_state() -> None:
    """Python builds and frees a thread state around each call from a DuckDB thread, which takes twice as long as
    feeding a vector. One reference that is never released keeps it, for a few kilobytes a thread."""
    if not hasattr(_thread, "kept"):
        _thread.kept = True
        ctypes.pythonapi.PyGILState_Ensure()
