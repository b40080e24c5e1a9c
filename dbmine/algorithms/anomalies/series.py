"""Many series end to end, and their best cuts."""

from typing import NamedTuple

import numpy as np

from dbmine.engine.threads import Threads
from dbmine.kernels import segments
from dbmine.kernels.jit import Floats, Int64s

MAX_STEPS, MAX_STEPS_PER_TIME = 1e9, 10_000
"""A series is refused once its pieces have been visited more often than both allow. Noise needs about 15 a time."""


class Series(NamedTuple):
    """Series s has the times from bounds[s] on, each with the mass and the mean of its rows."""

    masses: Floats
    means: Floats
    bounds: Int64s

    def segment(self, penalties: Floats, min_size: int, threads: Threads) -> Floats:
        """The mass and the mean of each segment, at its first time. A series with no cut may have no segment."""
        found, limits = np.zeros((2, len(self.means))), (min_size, MAX_STEPS, MAX_STEPS_PER_TIME)

        def some_series(some: slice) -> None:
            own = self.bounds[some.start : some.stop + 1]
            segments.segment(self.masses, self.means, own, penalties[some], *limits, found, threads.stop)

        threads.map(some_series, threads.slices(len(penalties)))
        return found

    def owners(self, times: Int64s) -> Int64s:
        return np.searchsorted(self.bounds, times, "right") - 1

    def sums(self, values: Floats, starts: Int64s) -> Floats:
        """From each start to the next, or to the end of its series."""
        edges = np.union1d(starts, self.bounds[self.bounds < len(values)])
        return np.add.reduceat(values, edges)[np.searchsorted(edges, starts)]
