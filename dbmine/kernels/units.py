"""Deals rows into parts: one by one, or in units, such as all those of one customer."""

import numpy as np

from dbmine.kernels.jit import Bools, Floats, Int32s, Int64s, kernel, uniform


@kernel
def choose(strata: Int32s, left: Int64s, wanted: Int64s, stream: Int64s, chosen: Bools) -> None:
    """Mark at random `wanted` of each stratum's `left` rows, in one pass (selection sampling). Both are used up."""
    for row in range(len(strata)):
        stratum = strata[row]
        chosen[row] = uniform(stream) * left[stratum] < wanted[stratum]
        left[stratum] -= 1
        wanted[stratum] -= chosen[row]


@kernel
def deal(
    order: Int64s, starts: Int64s, strata: Int64s, sizes: Floats, shares: Floats, loads: Floats, parts: Int32s
) -> None:
    """Give each unit in turn to the part that has least of its share of the unit's strata, or of equals, of all.

    Unit u holds the share sizes[e] of the stratum strata[e], for e from starts[u] to starts[u + 1]. `loads` is zeros
    by stratum and part, with a last row for all strata.
    """
    for unit in order:
        best, least = 0, np.inf
        for part in range(len(shares)):
            load = 1e-9 * sizes[starts[unit]] ** 2 * loads[-1, part]
            for entry in range(starts[unit], starts[unit + 1]):
                load += sizes[entry] * (loads[strata[entry], part] + sizes[entry] / 2)
            if load / shares[part] < least:
                best, least = part, load / shares[part]
        parts[unit] = best
        for entry in range(starts[unit], starts[unit + 1]):
            loads[strata[entry], best] += sizes[entry]
            loads[-1, best] += sizes[entry]
