"""One execution of a call. DuckDB's threads feed it and collect its pages; its own thread does the work."""

import collections
import threading
from collections.abc import Sequence
from concurrent import futures
from typing import Any

import pyarrow as pa

from dbmine.engine.call import Call
from dbmine.engine.intake import Intake, check_rows
from dbmine.engine.memory import Memory
from dbmine.engine.pages import arrow_columns
from dbmine.engine.plan import NUMBERS, Input, Pages
from dbmine.engine.query import WAITING
from dbmine.engine.spellings import check_ids
from dbmine.engine.threads import Threads
from dbmine.engine.work import Work
from dbmine.errors import DbmineError

BLOCK_ROWS = 1 << 17
# Rows of many numbers come in smaller blocks, which stay in the processor's cache.
_BLOCK_NUMBERS = 1 << 18
# Texts and lists may be of any length.
_BLOCK_BYTES = 1 << 23
_FIXED_SIZE = (NUMBERS, "INTEGER", "BIGINT", "UBIGINT", "DOUBLE", "BOOLEAN")
_POLL_SECONDS = 0.05
CORRELATED = (
    "the source changes within the query, as it does in a correlated subquery or a recursive CTE. "
    "To run once for each value of a column, use group_by"
)


class Job:
    def __init__(self, call: Call, threads: int, memory: Memory, client: Any) -> None:
        self.call = call
        self.threads = Threads(threads, call.function.name, memory)
        self.rows = 0
        self._names = list(call.inputs)
        self._intake = Intake(call, self.threads, client)
        self._lock = threading.Lock()
        self._vectors: dict[int, list[Sequence[pa.ChunkedArray]]] = collections.defaultdict(list)
        self._unflushed = self._unflushed_bytes = 0
        self._varying = [
            [at for at, kind in enumerate(call.sent(name).values()) if kind not in _FIXED_SIZE] for name in self._names
        ]
        width = max(spec.width for spec in call.inputs.values() if isinstance(spec, Input))
        self._block_rows = _BLOCK_NUMBERS // width if width else BLOCK_ROWS
        self._sealed = False
        self._worker = futures.ThreadPoolExecutor(1, thread_name_prefix="dbmine-job")
        # With a thread to spare, blocks are encoded while DuckDB reads on.
        self._ahead = 2 if threads > 1 else 0
        self._encoding: collections.deque[futures.Future[None]] = collections.deque()
        self._reading: futures.Future[None] | None = None
        self._result: futures.Future[tuple[Work, Pages]] | None = None
        self._open_pages: dict[int, dict[int, pa.Array]] = {}
        self._unread: int | None = None

    @property
    def name(self) -> str:
        return self.call.function.name

    @property
    def delivered(self) -> bool:
        return self._unread == 0

    @property
    def is_costly_to_keep(self) -> bool:
        return self.rows > 0 and not self._sealed

    def feed(self, position: int, columns: Sequence[pa.ChunkedArray], rows: int) -> bool:
        """Returns whether this vector completes a block."""
        with self._lock:
            if self._sealed:
                raise DbmineError(CORRELATED)
            self._vectors[position].append(columns)
            self.rows += rows
            self._unflushed += rows
            for column in self._varying[position]:
                self._unflushed_bytes += columns[column].get_total_buffer_size()
            if self._unflushed >= self._block_rows or self._unflushed_bytes >= _BLOCK_BYTES:
                self._flush(self._ahead)
                self.threads.progress.show(self.rows, is_reading=True)
            return not self._unflushed

    def read(self) -> bool:
        """Have a cluster read the files that were fed. Returns whether that ends soon."""
        with self._lock:
            if self._reading is None:
                self._flush(0)
                self._reading = self._worker.submit(self._intake.complete)
            reading = self._reading
        if not futures.wait([reading], _POLL_SECONDS).done:
            self.threads.progress.show(self.rows, is_reading=True)
            return False
        reading.result()
        return True

    def distinct(self, domain: int) -> pa.Array:
        with self._lock:
            self._flush(0)
            return self._intake.distinct(self.call.domains[domain])

    def seal(self, rows: int) -> None:
        """End the feeding. SQL's own count of the rows proves that they all belong to this one execution."""
        with self._lock:
            if self._sealed or rows != self.rows:
                raise DbmineError(CORRELATED)
            self._sealed = True
            self._flush(None)

    def wait(self) -> int:
        """Start the run if need be, and return its number of pages, or WAITING if it does not end soon."""
        if self._result is None:
            self._result = self._worker.submit(self._run)
        if not futures.wait([self._result], _POLL_SECONDS).done:
            self.threads.progress.show(self.rows, is_reading=False)
            return WAITING
        self.threads.progress.clear()
        self._unread = len(self._result.result()[1])
        return self._unread

    def take_column(self, page: int, position: int) -> pa.Array:
        """Each column of each page is taken once. The thread that asks first makes the page."""
        assert self._result is not None
        assert self._unread is not None
        if page not in self._open_pages:
            work, pages = self._result.result()
            self._open_pages[page] = dict(enumerate(arrow_columns(self.call, work, pages[page]())))
        column = self._open_pages[page].pop(position)
        if not self._open_pages[page]:
            with self._lock:
                del self._open_pages[page]
                self._unread -= 1
        return column

    def close(self) -> None:
        self.threads.cancel()
        self.threads.progress.clear()
        self._worker.shutdown(wait=False, cancel_futures=True)
        # A failure's traceback refers to this job, and the cycle would keep its arrays until a garbage collection.
        self._result = self._reading = None

    def _flush(self, ahead: int | None) -> None:
        """Encode the gathered vectors, or hand them to the job's thread and wait until it is `ahead` blocks behind."""
        check_rows(self.rows)
        while self._vectors:
            position, vectors = self._vectors.popitem()
            if ahead is None or self._encoding or self._intake.is_laborious:
                self._encoding.append(self._worker.submit(self._intake.add, self._names[position], vectors))
            else:
                # Less work than it takes to share Python's lock with another thread.
                self._intake.add(self._names[position], vectors)
        self._unflushed = self._unflushed_bytes = 0
        while ahead is not None and len(self._encoding) > ahead:
            self._encoding.popleft().result()

    def _run(self) -> tuple[Work, Pages]:
        while self._encoding:
            self._encoding.popleft().result()
        work = self._intake.finish()
        check_ids(self.call, work)
        pages = self.call.function.run(work)
        work.warn_of_skipped_groups()
        return work, pages
