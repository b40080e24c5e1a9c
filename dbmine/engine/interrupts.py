"""Ctrl-C. DuckDB sees the signal at once, but then waits for its threads, which would go on stepping through a job."""

import signal
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any

count = 0
"""How many times Ctrl-C has stopped the main thread. A job that the main thread waits for ends when this changes."""


class _Counting:
    """Passes the signal to the handler that was there before, and counts it if that one raises."""

    def __init__(self, previous: Callable[[int, FrameType | None], Any]) -> None:
        self._previous = previous

    def __call__(self, number: int, frame: FrameType | None) -> None:
        global count
        try:
            self._previous(number, frame)
        except BaseException:
            count += 1
            raise


def watch() -> None:
    """Start counting, if this is the main thread. Notebooks reset the handler for every cell."""
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is threading.main_thread() and callable(handler) and type(handler) is not _Counting:
        signal.signal(signal.SIGINT, _Counting(handler))
