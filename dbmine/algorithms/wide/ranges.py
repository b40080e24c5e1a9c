"""Numbers cut into ranges that hold about equally many."""

import itertools
import math
from collections.abc import Callable
from decimal import ROUND_CEILING, ROUND_FLOOR, Context

import numpy as np

from dbmine.kernels.jit import Floats, Int64s

_SHORT = 10
_FEWEST_DIGITS = 4

Spell = Callable[[float, float, float], str]
"""From a value, and the two beside it that a rounder spelling must not reach."""


def range_starts(ordered: Floats, bins: int) -> Int64s:
    """Where each range starts among sorted numbers. Equal numbers share a range."""
    changes = np.flatnonzero(ordered[1:] != ordered[:-1]) + 1
    if len(changes) < bins:
        return np.append(0, changes)
    quantiles = ordered[np.arange(bins) * len(ordered) // bins]
    starts = np.searchsorted(ordered, quantiles)
    # A number that fills several quantiles gets a range to itself.
    ends = np.searchsorted(ordered, quantiles[1:][starts[1:] == starts[:-1]], "right")
    return np.union1d(starts, ends[ends < len(ordered)])


def range_names(ordered: Floats, starts: Int64s, spell: Spell) -> list[str]:
    """Each range includes its lower end. Only the last includes its upper one."""
    lows = [spell(ordered[start], ordered[start - 1] if start else -math.inf, ordered[start]) for start in starts]
    names = [f"[{low},{high})" for low, high in itertools.pairwise(lows)]
    return [*names, f"[{lows[-1]},{spell(ordered[-1], ordered[-1], math.inf)}]"]


def spell_number(value: float, below: float, above: float) -> str:
    """The value; or if that is long, a shorter number towards `below` or `above` that cuts the rows alike."""
    text = _plain(value)
    if len(text) <= _SHORT:
        return text
    for digits in range(_FEWEST_DIGITS, 16):
        rounded = float(Context(digits, ROUND_FLOOR if above == value else ROUND_CEILING).create_decimal(text))
        if below < rounded < above:
            return _plain(rounded)
    return text


def _plain(value: float) -> str:
    return repr(float(value) + 0.0).removesuffix(".0")
