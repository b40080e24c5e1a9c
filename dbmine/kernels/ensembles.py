"""Weighing rows anew for each tree of an ensemble."""

import itertools
import math

from dbmine.kernels.jit import Floats, Int32s, Int64s, index, kernel, uniform

_POISSON = tuple(itertools.accumulate(math.exp(-1) / math.factorial(count) for count in range(8)))


@kernel
def bootstrap(weights: Floats, stream: Int64s, rows: Int32s, drawn: Floats, counts: Int32s) -> int:
    """Draw each row a Poisson number of times, with a mean of 1. Returns how many different rows were drawn."""
    size = 0
    for row in range(len(weights)):
        chance, count = uniform(stream), 0
        for limit in _POISSON:
            count += chance >= limit
        rows[index(size)], drawn[index(size)], counts[row] = row, weights[row] * count, count
        size += count > 0
    return size
