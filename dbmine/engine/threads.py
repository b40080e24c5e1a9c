"""The threads of one job, the flag that stops them, and the memory that they share."""

import itertools
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from dbmine.engine.memory import Memory
from dbmine.progress import Progress


class Cancelled(Exception):
    """The query that wanted this work has gone."""


class Threads:
    def __init__(self, count: int, name: str = "dbmine", memory: Memory | None = None) -> None:
        self.count, self.progress, self.memory = count, Progress(name), memory or Memory()
        self.stop = np.zeros(1, np.int64)
        """Non-zero once the job is cancelled. A kernel that can run for long reads it, and returns early."""
        self.on_cancel: list[Callable[[], None]] = [self.memory.close]
        self._helpers = ThreadPoolExecutor(max(count - 1, 1), thread_name_prefix="dbmine-helper")

    def __reduce__(self) -> tuple[type, tuple[int]]:
        """On a cluster a task has one thread, and Dask minds the memory."""
        return Threads, (1,)

    def check(self) -> None:
        if self.stop[0]:
            raise Cancelled

    def map[Task, Result](self, function: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
        """The function's result for each task, in order. The caller works too, so calls may nest."""
        if len(tasks) == 1:
            self.check()
            only = function(tasks[0])
            self.check()
            return [only]
        results: dict[int, Result] = {}
        errors: dict[int, Exception] = {}
        claims = itertools.count()

        def work() -> None:
            while not errors and not self.stop[0] and (index := next(claims)) < len(tasks):
                try:
                    results[index] = function(tasks[index])
                except Exception as error:
                    errors[index] = error

        self.check()
        # A cancelled task stays in the pool's queue while its threads are busy, and must not keep the caller's arrays.
        helpers = [self._helpers.submit(weakref.proxy(work)) for _ in range(min(self.count, len(tasks)) - 1)]
        work()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
        # A kernel that saw the flag has returned something incomplete.
        self.check()
        if errors:
            raise errors[min(errors)]
        return [results[index] for index in range(len(tasks))]

    def map_batches[Task, Result](self, function: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
        """The same, for tasks that may be too many and too small to hand out one by one."""
        batches = self.map(lambda some: [function(task) for task in tasks[some]], self.slices(len(tasks), 32))
        return [result for batch in batches for result in batch]

    def slices(self, length: int, per_thread: int = 8) -> list[slice]:
        """range(length) cut into about equal tasks."""
        count = min(length, self.count * per_thread if self.count > 1 else 1)
        return [slice(length * task // count, length * (task + 1) // count) for task in range(count)]

    def cancel(self) -> None:
        self.stop[0] = 1
        self._helpers.shutdown(wait=False)
        while self.on_cancel:
            self.on_cancel.pop()()
