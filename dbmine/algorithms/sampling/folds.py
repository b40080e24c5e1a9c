"""Which rows are held out. Rows come in an order that depends only on what they hold."""

import math
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from dbmine.engine.sqltext import literal
from dbmine.errors import DbmineError
from dbmine.kernels.jit import Bools, Floats, Int32s, Int64s
from dbmine.kernels.units import choose, deal
from dbmine.models.counting import renumbered


def _held_out_count(rows: int, share: float) -> int:
    """The nearest whole number that leaves a row on each side, if there are two."""
    return min(max(math.floor(Fraction(str(share)) * rows + Fraction(1, 2)), 1), rows - 1)


def held_out(rows: int, share: float, strata: Int32s | None, units: Int32s | None, random: Generator) -> Bools:
    if units is not None:
        return held_out_units(units, strata, share, random)
    strata = np.zeros(rows, np.int32) if strata is None else renumbered(strata + 1)[1]
    sizes = np.bincount(strata)
    # Even steps through the strata give each its share to within a row, and the whole exactly.
    # Strata too small for a row each take turns by the seed.
    start = rows // 2 if sizes.min() * share >= 1 else random.integers(rows)
    ends = (np.cumsum(np.append(0, sizes)) * _held_out_count(rows, share) + start) // rows
    return some_of_each(strata, sizes, np.diff(ends), random)


def held_out_units(units: Int32s, strata: NDArray[Any] | None, share: float, random: Generator) -> Bools:
    return _by_unit(units, strata, np.array([1 - share, share]), random) > 0


def share_units(groups: Int32s, units: Int32s, count: int) -> Bools:
    """Which groups have a unit that is in another too."""
    owners = np.empty(units.max() + 2, np.int32)
    owners[units] = groups
    is_shared = np.zeros(len(owners), np.bool_)
    is_shared[units[owners[units] != groups]] = True
    return np.bincount(groups[is_shared[units]], minlength=count) > 0


def check_units(units: int, parts: int) -> None:
    if units < parts:
        raise DbmineError(
            f"keep_together: the column needs {parts} different values here, but has {units}. "
            "Give a finer one, or fewer folds"
        )


def some_of_each(strata: Int32s, sizes: Int64s, wanted: Int64s, random: Generator) -> Bools:
    chosen = np.empty(len(strata), np.bool_)
    choose(strata, sizes.copy(), wanted.copy(), random.integers(2**63, size=1), chosen)
    return chosen


def latest(moments: Floats, share: float, name: str | None) -> Bools:
    return _in_periods(moments, np.array([len(moments) - _held_out_count(len(moments), share)]), name) >= 0


def at_random(rows: int, count: int, strata: Int32s | None, units: Int32s | None, random: Generator) -> Int32s:
    """Each row's fold."""
    if units is not None:
        return _by_unit(units, strata, np.ones(count), random)
    folds = np.empty(rows, np.int32)
    folds[_by_stratum(rows, strata, random)] = np.arange(rows, dtype=np.int32) % count
    return folds


def in_time(moments: Floats, count: int, name: str | None) -> Int32s:
    """Each row's fold, in order of time, after a first period of -1 that is only learned from."""
    return _in_periods(moments, len(moments) - len(moments) // (count + 1) * np.arange(count, 0, -1), name)


def interleaved(rows: int, strata: Int32s | None, random: Generator) -> Int64s:
    """A random order, whose first rows are one of each stratum, and whose every start has the strata in proportion."""
    order = _by_stratum(rows, strata, random)
    if strata is None:
        return order
    sizes = np.bincount(strata)
    ranks = np.arange(rows) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return order[np.argsort((ranks + 0.5) * (ranks > 0) / np.repeat(sizes, sizes), kind="stable")]


def sorting(codes: Int32s) -> Int64s:
    """A stable one. NumPy sorts 16-bit numbers fastest."""
    return np.argsort(codes.astype(np.int16) if codes.max(initial=0) < 1 << 15 else codes, kind="stable")


def _by_stratum(rows: int, strata: Int32s | None, random: Generator) -> Int64s:
    order = random.permutation(rows)
    return order if strata is None else order[sorting(strata[order])]


def _in_periods(moments: Floats, cuts: Int64s, name: str | None) -> Int32s:
    """Each row's period from -1, with about `cuts` rows before each of the others. Equal times stay together."""
    ordered = np.sort(moments)
    if np.isnan(ordered[-1]):
        raise DbmineError(f"time: column {literal(name)} has missing values. Filter those rows out")
    changes = np.flatnonzero(ordered[1:] != ordered[:-1]) + 1
    if len(changes) < len(cuts):
        raise DbmineError(
            f"time: column {literal(name)} needs {len(cuts) + 1} different values here, but has {len(changes) + 1}. "
            "Give a finer time, or fewer folds"
        )
    nearest, steps = np.searchsorted((changes[1:] + changes[:-1]) / 2, cuts), np.arange(len(cuts))
    chosen = np.minimum(np.maximum.accumulate(nearest - steps), len(changes) - len(cuts)) + steps
    return (np.searchsorted(ordered[changes[chosen]], moments, side="right") - 1).astype(np.int32)


def _by_unit(units: Int32s, strata: NDArray[Any] | None, shares: Floats, random: Generator) -> Int32s:
    units, sizes = _dense(units)
    check_units(len(sizes), len(shares))
    kinds, totals = (np.zeros(len(units), np.int64), np.array([len(units)])) if strata is None else _dense(strata)
    pairs, counts = np.unique(units * np.int64(len(totals)) + kinds, return_counts=True)
    owners, kinds = np.divmod(pairs, len(totals))
    starts, parts = np.searchsorted(owners, np.arange(len(sizes) + 1)), np.empty(len(sizes), np.int32)
    # Large units go first, so that small ones can even the parts out.
    order = np.argsort(-sizes * random.uniform(0.25, 1, len(sizes)))
    deal(order, starts, kinds, counts / totals[kinds], shares, np.zeros((len(totals) + 1, len(shares))), parts)
    for empty in np.flatnonzero(np.bincount(parts, minlength=len(shares)) == 0):
        parts[order[np.bincount(parts)[parts[order]] > 1][-1]] = empty
    return parts[units]  # type: ignore[no-any-return]


def _dense(codes: NDArray[Any]) -> tuple[Any, Int64s]:
    """The codes from 0 with no gaps, NULL's included, and how often each occurs."""
    return np.unique(codes, return_inverse=True, return_counts=True)[1:]
