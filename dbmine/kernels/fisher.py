"""Fisher's exact test, one-sided."""

import math

import numpy as np

from dbmine.kernels.jit import Floats, helper, kernel

# x! / (x / e) ** x, exactly for small x. Beyond the table, Stirling's series is right to 1e-12.
_FACTORS = np.array([math.factorial(x) / x**x * math.exp(x) for x in range(64)])
_NEGLIGIBLE = 1e-14


@helper
def _factor(x: float) -> float:
    if x < len(_FACTORS):
        return _FACTORS[int(x)]  # type: ignore[no-any-return]
    r = 1 / x
    return math.sqrt(2 * math.pi * x) * (1 + r * (1 / 12 + r * (1 / 288 - r * (139 / 51840 + r * 571 / 2488320))))


@helper
def _deviance(observed: float, expected: float, excess: float) -> float:
    return observed * math.log1p(excess / expected) if observed > 0 else 0.0


@helper
def _tail(a: float, b: float, c: float, d: float) -> float:
    """The chance of the table [[a, b], [c, d]], or of one with the same margins and a larger a.

    Its own chance comes from each cell's distance to its expectation, as in Loader (2000), because differences of
    log-factorials lose digits as the counts grow.
    """
    n = a + b + c + d
    excess = (a * d - b * c) / n
    deviance = (
        _deviance(a, (a + b) * (a + c) / n, excess)
        + _deviance(b, (a + b) * (b + d) / n, -excess)
        + _deviance(c, (c + d) * (a + c) / n, -excess)
        + _deviance(d, (c + d) * (b + d) / n, excess)
    )
    if deviance > 800:
        return 0.0
    margins = _factor(a + b) * _factor(c + d) * _factor(a + c) * _factor(b + d)
    cells = _factor(n) * _factor(a) * _factor(b) * _factor(c) * _factor(d)
    total = term = 1.0
    while term > _NEGLIGIBLE:
        a, d = a + 1, d + 1
        term *= b * c / (a * d)
        b, c = b - 1, c - 1
        total += term
    return math.exp(-deviance) * total * margins / cells


@kernel
def fisher(both: Floats, first: Floats, second: Floats, totals: Floats, p_values: Floats) -> None:
    """The chance that two independent events, of these counts, meet at least as often as they did."""
    for row in range(len(both)):
        a, b, c = both[row], first[row] - both[row], second[row] - both[row]
        d = totals[row] - a - b - c
        if a == 0 or d == 0:
            p_values[row] = 1.0
        elif a * d > b * c:
            p_values[row] = _tail(a, b, c, d)
        else:
            # Below the expectation, the other tail is the one whose terms shrink.
            p_values[row] = 1.0 - _tail(b + 1, a - 1, d - 1, c + 1)
