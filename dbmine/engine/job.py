"""One execution of a call. DuckDB's threads feed it and collect its pages; its own thread does the work."""

import collections
import threading
from collections.abc import Iterator, Sequence
from concurrent import futures

import pyarrow as pa

from dbmine.engine.call import Call
from dbmine.engine.intake import Intake
from dbmine.engine.pages import arrow_pages
from dbmine.engine.query import FINISHED, WAITING
from dbmine.engine.threads import Threads
from dbmine.errors import DbmineError

MAX_ROWS = 2_000_000_000
BLOCK_ROWS = 1 << 17
_POLL_SECONDS = 0.05
_CORRELATED = (
    "the source changes within the query, as it does in a correlated subquery or a recursive CTE. "
    "To run once for each value of a column, use group_by"
)


class Job:
    def __init__(self, call: Call, threads: int) -> None:
        self.call = call
        self.threads = Threads(threads)
        self.rows = 0
        self._names = list(call.inputs)
        self._intake = Intake(call)
        self._lock = threading.Lock()
        self._vectors: dict[int, list[Sequence[pa.ChunkedArray]]] = collections.defaultdict(list)
        self._unflushed = 0
        self._sealed = False
        self._worker = futures.ThreadPoolExecutor(1, thread_name_prefix="dbmine-job")
        # With a thread to spare, blocks are encoded while DuckDB reads, and pages are made while it writes.
        self._ahead = 2 if threads > 1 else 0
        self._encoding: collections.deque[futures.Future[None]] = collections.deque()
        self._making: collections.deque[futures.Future[list[pa.Array] | None]] = collections.deque()
        self._results = self._run()
        self._pages: dict[int, dict[int, pa.Array]] = {}
        self._page_count = 0
        self._finished = False

    @property
    def delivered(self) -> bool:
        return self._finished and not self._pages

    def feed(self, position: int, columns: Sequence[pa.ChunkedArray], rows: int) -> None:
        with self._lock:
            if self._sealed:
                raise DbmineError(_CORRELATED)
            self._vectors[position].append(columns)
            self.rows += rows
            self._unflushed += rows
            if self._unflushed >= BLOCK_ROWS:
                self._flush(self._ahead)

    def distinct(self, domain: int) -> pa.Array:
        with self._lock:
            self._flush(0)
            return self._intake.distinct(self.call.domains[domain])

    def seal(self, rows: int) -> None:
        """End the feeding. SQL's own count of the rows proves that they all belong to this one execution."""
        with self._lock:
            if self._sealed or rows != self.rows:
                raise DbmineError(_CORRELATED)
            self._sealed = True
            self._flush(None)

    def next_page(self) -> int:
        """The number of a new page, or WAITING if none is ready soon, or FINISHED."""
        while len(self._making) < max(self._ahead, 1):
            self._making.append(self._worker.submit(next, self._results, None))
        if not futures.wait([self._making[0]], _POLL_SECONDS).done:
            return WAITING
        columns = self._making.popleft().result()
        if columns is None:
            self._finished = True
            return FINISHED
        self._page_count += 1
        self._pages[self._page_count] = dict(enumerate(columns))
        return self._page_count

    def take_column(self, page: int, position: int) -> pa.Array:
        column = self._pages[page].pop(position)
        if not self._pages[page]:
            del self._pages[page]
        return column

    def close(self) -> None:
        self.threads.cancel()
        self._worker.shutdown(wait=False, cancel_futures=True)
        # The generator refers to this job, and the cycle would keep its arrays until the next garbage collection.
        self._results = iter(())
        self._making.clear()

    def _flush(self, ahead: int | None) -> None:
        """Hand the gathered vectors to the job's thread, and wait until it is at most `ahead` blocks behind."""
        if self.rows > MAX_ROWS:
            raise DbmineError(f"the source has more than {MAX_ROWS:_} rows. Filter or sample it")
        while self._vectors:
            position, vectors = self._vectors.popitem()
            self._encoding.append(self._worker.submit(self._intake.add, self._names[position], vectors))
        self._unflushed = 0
        while ahead is not None and len(self._encoding) > ahead:
            self._encoding.popleft().result()

    def _run(self) -> Iterator[list[pa.Array]]:
        while self._encoding:
            self._encoding.popleft().result()
        yield from arrow_pages(self.call, self._intake.finish(self.threads))
