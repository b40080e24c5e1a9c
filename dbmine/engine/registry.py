"""The jobs under way, and the sweeping of those whose query has gone.

DuckDB tells a UDF nothing when its query fails, is interrupted or meets a LIMIT. So the query holds leases: Arrow
buffers that DuckDB keeps while it waits for the job or reads its pages, and frees when it stops. At other times, as
while a job is fed, a slow source or a reader's pause may be all that keeps it idle. It then goes:

- at once, when its connection makes another call;
- after half a minute, if it holds much, and the calling thread has ended or made a call on another connection;
- after three seconds, if it has spooled rows, and that thread has returned from DuckDB. This is only a strong sign,
  since a query can hand over its first rows while it still runs, but the disk is not its user's alone;
- otherwise after an hour.
"""

import dataclasses
import itertools
import sys
import threading
import time
import weakref
from collections.abc import Callable
from typing import Protocol

from dbmine.engine import interrupts, udfs
from dbmine.engine.query import JOB_STEP

_TICK_SECONDS = 0.1
# Idleness is counted in ticks, which stand still while the process is suspended.
_TICKS_AFTER_LEASE = 5
_TICKS_AFTER_RETURN = 30
_TICKS_AFTER_CALLER = 300
_TICKS_OTHERWISE = 36_000


class Job(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def delivered(self) -> bool: ...
    @property
    def is_costly_to_keep(self) -> bool: ...
    def close(self) -> None: ...


@dataclasses.dataclass
class Entry:
    job: Job
    connection: tuple[str, int]
    query: int
    caller: int
    """The thread that bound the query."""
    interrupts: int
    """The count of Ctrl-Cs when the job began."""
    caller_moved_on: bool = False
    position: tuple[int, int] | None = None
    """Where that thread waits for DuckDB, if it is watched."""
    idle_ticks: int = 0
    leases: list[Callable[[], object]] = dataclasses.field(default_factory=list)

    @property
    def interrupted(self) -> bool:
        return self.interrupts != interrupts.count and self.caller == threading.main_thread().ident

    @property
    def patience(self) -> int:
        if self.leases or self.interrupted:
            return _TICKS_AFTER_LEASE
        if self.position is not None and self.position not in _positions(self.caller):
            return _TICKS_AFTER_RETURN
        gone = self.caller_moved_on or all(thread.ident != self.caller for thread in threading.enumerate())
        return _TICKS_AFTER_CALLER if gone and self.job.is_costly_to_keep else _TICKS_OTHERWISE


_entries: dict[int, Entry] = {}
_numbers = (serial * JOB_STEP % (1 << 63) for serial in itertools.count())
_lock = threading.Lock()
_sweeper: threading.Thread | None = None


def add(job: Job, connection: tuple[str, int], query: int, caller: int) -> int:
    global _sweeper
    for number, entry in _entries.copy().items():
        if entry.connection == connection and entry.query != query:
            drop(number)
        elif entry.caller == caller and entry.connection != connection:
            entry.caller_moved_on = True
    with _lock:
        number = next(number for number in _numbers if number not in _entries)
        _entries[number] = Entry(job, connection, query, caller, interrupts.count)
        if _sweeper is None or not _sweeper.is_alive():
            _sweeper = threading.Thread(target=_sweep, name="dbmine-sweeper", daemon=True)
            _sweeper.start()
    return number


def find(number: int) -> Entry | None:
    entry = _entries.get(number)
    if entry is not None:
        entry.idle_ticks = 0
    return entry


def watch_caller(number: int, is_feeding: bool) -> None:
    """Call this from the job's query, so that the thread is known to be waiting for it."""
    if (entry := find(number)) is not None:
        entry.position = next(iter(_positions(entry.caller)), None) if is_feeding else None


def _positions(thread: int) -> list[tuple[int, int]]:
    """The frame and instruction of each call that a thread is in, from the innermost that is not within a UDF."""
    positions: list[tuple[int, int]] = []
    frame = sys._current_frames().get(thread)
    while frame is not None:
        is_udf = frame.f_globals.get("__name__") == udfs.__name__
        positions, frame = [] if is_udf else [*positions, (id(frame), frame.f_lasti)], frame.f_back
    return positions


def lease(number: int, buffer: object | None) -> None:
    """Keep the job while the buffer lives. None ends the leases, as other work may come before the pages are read."""
    if (entry := find(number)) is not None:
        with _lock:
            living = [held for held in entry.leases if held() is not None]
            entry.leases = [] if buffer is None else [*living, weakref.ref(buffer)]


def drop(number: int) -> None:
    entry = _entries.pop(number, None)
    if entry is not None:
        entry.job.close()


def _sweep() -> None:
    global _sweeper
    while True:
        time.sleep(_TICK_SECONDS)
        _tick()
        with _lock:
            if not _entries:
                _sweeper = None
                return


def _tick() -> None:
    for number, entry in _entries.copy().items():
        if all(held() is None for held in entry.leases):
            entry.idle_ticks += 1
        if entry.idle_ticks > entry.patience:
            drop(number)
