"""When an iteration ends."""

from typing import NamedTuple

from dbmine.kernels.jit import helper

GOING, CONVERGED, OUT_OF_STEPS = range(3)
BEGIN, READ, ADVANCE = 1, 2, 4
"""An iteration's tasks, as bits: set up, pass over some rows, and stop or move on. The last two together repeat.

One kernel has them all, since a kernel for each would compile their shared steps again.
"""


class Rule(NamedTuple):
    max_steps: int
    tolerance: float
    """Stop at a step that gains no more than this. If 0, only when nothing changes."""
    easing: float = 0.0
    """What each step adds to the tolerance, so that a long crawl ends and a short run still settles fully."""


@helper
def verdict(rule: Rule, step: int, gain: float, settled: bool) -> int:
    tolerance = rule.tolerance + step * rule.easing
    if settled or (tolerance > 0 and gain <= tolerance):
        return CONVERGED
    return OUT_OF_STEPS if step >= rule.max_steps else GOING
