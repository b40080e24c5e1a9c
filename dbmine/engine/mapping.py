"""The UDFs of a function that maps rows: `load` prepares it once, and `map_rows` serves each vector."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any, cast

import pyarrow as pa

from dbmine.engine import registry
from dbmine.engine.call import parse_row_call
from dbmine.engine.execution import Running, keep_thread_state
from dbmine.engine.job import CORRELATED, Job
from dbmine.engine.plan import RowMap
from dbmine.engine.threads import Threads
from dbmine.errors import DbmineError

_LARGE_BYTES = 1 << 24
_KEPT_LOADS = 32
_LONG_RUN = 8


class Loaded:
    """Nothing tells it that the last row has passed, and a reader may pause: so it stays, while that costs little."""

    delivered = False
    loads = 0

    def __init__(self, name: str, row_map: RowMap, size: int, threads: Threads) -> None:
        self.name, self.row_map, self.vectors = name, row_map, itertools.count()
        self._size, self._threads = size, threads
        self._serial = Loaded.loads = Loaded.loads + 1

    @property
    def is_costly_to_keep(self) -> bool:
        return self._size > _LARGE_BYTES or Loaded.loads - self._serial > _KEPT_LOADS

    def close(self) -> None:
        self._threads.cancel()


def load(*columns: pa.ChunkedArray) -> pa.Array:
    """Its lists follow the arguments in sql/engine/load.sql."""
    text, database, connection, query, caller, count = (column[0].as_py() for column in columns[:6])
    call = parse_row_call(text)
    try:
        loaded = _loaded(call, count, columns[6:])
    except DbmineError as error:
        raise DbmineError(f"{call.function.name}: {error}") from None
    return pa.array([registry.add(loaded, (database, connection), query, caller)])


def load_for_job(jobs: pa.ChunkedArray, *columns: pa.ChunkedArray) -> pa.Array:
    """The same for a job whose query maps rows. What it loads goes when the job does."""
    running: Running[Job] = Running(number := jobs[0].as_py())
    with running as job:
        entry = cast(registry.Entry, registry.find(number))
        loaded = _loaded(job.call, job.threads.count, columns)
        handle = registry.add(loaded, entry.connection, entry.query, entry.caller)
        job.threads.on_cancel.append(functools.partial(registry.drop, handle))
    return pa.array([handle])


def _loaded(call: Any, thread_count: int, columns: Sequence[pa.ChunkedArray]) -> Loaded:
    if len(columns[0]) > 1:
        raise DbmineError(CORRELATED)
    threads, lists = Threads(thread_count), [column.chunk(0).flatten() for column in columns]
    row_map = call.function.load(call.sources, threads, *lists)
    return Loaded(call.function.name, row_map, sum(one.get_total_buffer_size() for one in lists), threads)


def row_map_of(handle: int) -> RowMap:
    running: Running[Loaded] = Running(handle)
    with running as loaded:
        return loaded.row_map


def map_rows(handles: pa.ChunkedArray, *columns: pa.ChunkedArray) -> pa.Table:
    """Threads take turns here, and one that must wait for another falls asleep: so each microsecond costs two."""
    number = handles[0].as_py()
    running: Running[Loaded] = Running(number)
    with running as loaded:
        if number != handles[-1].as_py():
            raise DbmineError(CORRELATED)
        if next(loaded.vectors) > _LONG_RUN:
            keep_thread_state()
        return loaded.row_map(*[column.chunk(0) for column in columns])
