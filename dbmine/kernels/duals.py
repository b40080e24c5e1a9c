"""The one problem that every support vector machine solves, and when it is solved.

Minimise b'Kb / 2 - targets . b + epsilon |b|, over duals b that lie within their bounds and have a given sum. A row's
residual is its target less (Kb). At the optimum, no dual that can rise would gain more than one that can fall.
"""

import numpy as np

from dbmine.kernels.jit import Floats, helper, kernel

GOING, SOLVED, SPENT = range(3)
"""How a solver's call ends: with more to do, at the optimum, or out of its allowance."""


@helper
def rising(dual: float, high: float, epsilon: float) -> float:
    """What to add to a residual, for the gain of raising its dual."""
    return -np.inf if dual >= high else (epsilon if dual < 0 else -epsilon)


@helper
def falling(dual: float, low: float, epsilon: float) -> float:
    """The same, for the loss of lowering it."""
    return np.inf if dual <= low else (-epsilon if dual > 0 else epsilon)


@kernel
def intercept(residuals: Floats, duals: Floats, lows: Floats, highs: Floats, epsilon: float) -> float:
    """The middle of the range that the duals allow. One that only rounding keeps from a bound is taken to be there."""
    top, bottom, slack = -np.inf, np.inf, 0.0
    for dual in duals:
        slack = max(slack, 1e-9 * abs(dual))
    for row in range(len(duals)):
        top = max(top, residuals[row] + rising(duals[row] + slack, highs[row], epsilon))
        bottom = min(bottom, residuals[row] + falling(duals[row] - slack, lows[row], epsilon))
    return bottom if top == -np.inf else (top if bottom == np.inf else (top + bottom) / 2)
