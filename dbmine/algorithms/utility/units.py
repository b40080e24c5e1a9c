"""Utilities as whole numbers of a power of ten, so that sums are exact and do not depend on the rows' order."""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from dbmine.algorithms.patterns.rows import Rows
from dbmine.algorithms.utility import UtilityItemsets
from dbmine.engine.sqltext import identifier, literal
from dbmine.engine.work import Work
from dbmine.errors import DbmineError
from dbmine.kernels import utilities as kernels
from dbmine.kernels.jit import Floats, Int32s, Int64s

_LARGEST = 1e290
_MOST_PLACES = 300
_EXACT = 1 << 53
_BEFORE_ROUNDING = 1 - Fraction(1, 1 << 51)
# Rounding to units is harmless if it changes each value by less than this share, or the threshold is this many units.
_NEGLIGIBLE, _ENOUGH_UNITS = 1e-9, 10**7


class Units(NamedTuple):
    places: Int64s
    """A group's unit is 10 ** -places."""
    thresholds: Int64s

    def values(self, units: Int64s, groups: Int32s) -> Floats:
        """As the nearest doubles, if they have up to 15 digits."""
        places = self.places[groups if len(self.places) > 1 else 0]
        # Below 2 ** 53 the division is the only rounding.
        for _ in range(3 if units.max() >= _EXACT else 0):
            has_zero = (units >= _EXACT) & (units % 10 == 0)
            units, places = np.where(has_zero, units // 10, units), places - has_zero
        return units / 10.0 ** np.maximum(places, 0) * 10.0 ** np.maximum(-places, 0)


def to_units(options: UtilityItemsets, rows: Rows, work: Work) -> tuple[Units, Int64s]:
    """The units, and each row in them. The groups that fail lose their items."""
    values, bounds = rows.more.pop(), rows.starts[rows.group_starts]
    if rows.items.min() < 0:
        values[rows.items < 0] = 0

    def fail(group: int, message: str) -> None:
        work.fail_group(group, DbmineError(f"utility: column {literal(options.utility)} {message}"))
        values[bounds[group] : bounds[group + 1]], rows.items[bounds[group] : bounds[group + 1]] = 0, -1

    lowest, highest = np.minimum.reduceat(values, bounds[:-1]), np.maximum.reduceat(values, bounds[:-1])
    for group in np.flatnonzero(~((lowest >= 0) & (highest < _LARGEST))).tolist():
        own = values[bounds[group] : bounds[group + 1]]
        fail(group, _fault(own, options.utility))

    totals = np.add.reduceat(values, bounds[:-1])
    places = np.floor(math.log10(kernels.MOST_UNITS * 0.99) - np.log10(np.where(totals > 0, totals, 1)))
    places = np.minimum(places, _MOST_PLACES).astype(np.int64)
    units, rounded = values.view(np.int64), np.empty(len(places))
    kernels.to_units(bounds, 10.0**places, values, units, rounded)
    sums = np.add.reduceat(units, bounds[:-1]).tolist()
    thresholds = np.array([_threshold(options, *group) for group in zip(places.tolist(), sums, strict=True)])
    for group in np.flatnonzero((rounded > _NEGLIGIBLE) & (thresholds > 0) & (thresholds < _ENOUGH_UNITS)).tolist():
        fail(group, "spans too many digits to add up exactly. Raise min_utility, round it, or filter out the outliers")
    return Units(places, thresholds), units


def _fault(values: Floats, name: str) -> str:
    if (values < 0).any():
        return (
            f"holds negative values, down to {np.nanmin(values):g}. Filter out returns and discounts first, "
            f"in a view or CTE with WHERE {identifier(name)} >= 0"
        )
    if np.isnan(values).any():
        return "holds NULL or NaN. Filter those rows out, or give them a value with coalesce(...)"
    return f"holds {values.max():g}, which is too large to add up. Filter those rows out"


def _threshold(options: UtilityItemsets, places: int, total: int) -> int:
    """The least units that meet both limits, which are doubles and so may have been rounded up."""
    least = max(Fraction(options.min_utility or 0) * Fraction(10) ** places, Fraction(options.min_share or 0) * total)
    return min(math.ceil(least * _BEFORE_ROUNDING), total + 1)
