"""The items that a miner keeps, and how many baskets must hold them.

An item of one group and the same item of another get different labels. No basket then links two groups, and the
miners handle any number of groups as a single database with a threshold for each item.
"""

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dbmine.algorithms.patterns import DEFAULT_MIN_COUNT, DEFAULT_MIN_SUPPORT
from dbmine.engine.encoder import inverse
from dbmine.engine.work import Work
from dbmine.kernels.jit import Int32s, Int64s


@dataclasses.dataclass(frozen=True)
class Labels:
    """Kept items are numbered by group, and then in the miner's order. Labels sort by group and then by value."""

    labels: Int32s
    """Each kept item's label."""
    label_codes: Int32s
    label_groups: Int32s
    labels_are_codes: bool
    totals: Int64s
    """The number of baskets in each group."""
    longest: int

    def items_of(self, groups: range) -> range:
        return range(*np.searchsorted(self.label_groups[self.labels], [groups.start, groups.stop]).tolist())

    def size_limit(self, given: int | None) -> int:
        """A limit on a set's size, as a number that kernels can take. No set is longer than the longest basket."""
        return min(given or self.longest, self.longest)

    def codes(self, labels: Int32s) -> Int32s:
        """The engine's codes for some labels."""
        return labels if self.labels_are_codes else self.label_codes.take(labels)


def label_items(
    work: Work, groups: Int32s, codes: Int32s, precedence: NDArray[Any], totals: Int64s
) -> tuple[Labels, Int64s]:
    """Labels for these items, and the order in which they are numbered: by group, precedence and value."""
    domain = work.domain("baskets", "item")
    sort_keys, code_count = work.sort_keys(domain, codes), len(work.values[domain])
    order = np.lexsort((sort_keys, precedence, groups))
    labels_are_codes = work.group_count <= 1 and sort_keys is codes
    if labels_are_codes:
        labels, label_codes, label_groups = codes, np.arange(code_count, dtype=np.int32), np.zeros(code_count, np.int32)
    else:
        by_value = np.lexsort((sort_keys, groups))
        labels, label_codes, label_groups = inverse(by_value), codes[by_value], groups[by_value]
    return Labels(labels[order], label_codes, label_groups, labels_are_codes, totals, 1), order


def least_counts(support: float | None, count: int | None, totals: Int64s) -> Int64s:
    """For each group, the least count that meets both limits."""
    if support is None and count is None:
        support, count = DEFAULT_MIN_SUPPORT, DEFAULT_MIN_COUNT
    # The product can round either way (0.28 * 25 > 7), so the test is the division that gives the output's support.
    least = np.floor((support or 0) * totals).astype(np.int64)
    least += least / np.maximum(totals, 1) < (support or 0)
    return np.maximum(least, min(count or 1, int(totals.max()) + 1))
