"""How noisy a series is, from the differences between neighbours, which a change of its mean barely touches."""

import numpy as np

from dbmine.kernels.jit import Floats, Int64s, helper, kernel

BLOCK = 4
"""The differences that go into one measure of roughness."""
_ROUGHEST = 4.0
_CLIP = 16.0
_MAX_CLIPS = 50
_FEW_TIMES = 8
_RESOLUTION = 1e-14


@helper
def _square(masses: Floats, means: Floats, time: int) -> float:
    """The squared difference to the next time, scaled so that its mean is a row's variance."""
    a, b = masses[time], masses[time + 1]
    return (means[time + 1] - means[time]) ** 2 * (a * b / (a + b))  # type: ignore[no-any-return]


@helper
def _variance(masses: Floats, means: Floats, scatters: Floats) -> float:
    """Differences over four times the usual size are left out."""
    within, rows = 0.0, 0.0
    for time in range(len(means) if len(means) < _FEW_TIMES else 0):
        within, rows = within + scatters[time], rows + masses[time]
    if within > 0:
        return within / (rows - len(means))
    variance = np.inf
    for _ in range(_MAX_CLIPS):
        whole, count = 0.0, 0
        for time in range(len(means) - 1):
            square = _square(masses, means, time)
            if square <= _CLIP * variance:
                whole, count = whole + square, count + 1
        if whole == 0 or whole / count > 0.999 * variance:
            break
        variance = whole / count
    return variance if variance < np.inf else 0.0


@kernel
def measure(masses: Floats, means: Floats, scatters: Floats, bounds: Int64s, found: Floats) -> None:
    """A row of `found` for the times between each two bounds: their rows, a row's variance, and its rebound.

    The variance is at least the values' rounding. The rebound is how far a difference undoes the one before: a
    rougher measure of the variance, but one to which even frequent steps add nothing.
    """
    for run in range(len(found)):
        first, last = bounds[run], bounds[run + 1]
        rows = reach = rebound = 0.0
        for time in range(first, last):
            rows, reach = rows + masses[time], max(reach, abs(means[time]))
        for time in range(first + 1, last - 1):
            rebound += (means[time] - means[time - 1]) * (means[time] - means[time + 1]) * masses[time]
        variance = max(
            _variance(masses[first:last], means[first:last], scatters[first:last]), (_RESOLUTION * reach) ** 2
        )
        found[run, 0], found[run, 1], found[run, 2] = rows, variance, rebound / max(last - first - 2, 1)


@kernel
def roughen(
    masses: Floats, means: Floats, bounds: Int64s, variances: Floats, block_bounds: Int64s, roughness: Floats
) -> None:
    """Each block's mean squared difference, in its series' variance. Each is capped, so a step or spike adds little."""
    for series in range(len(variances)):
        for block in range(block_bounds[series], block_bounds[series + 1]):
            first, total = bounds[series] + BLOCK * (block - block_bounds[series]), 0.0
            for time in range(first, first + BLOCK):
                total += min(_square(masses, means, time) / variances[series], _ROUGHEST)
            roughness[block] = total / BLOCK
