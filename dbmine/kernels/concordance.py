"""Harrell's concordance between risks and censored times."""

import numpy as np

from dbmine.kernels.jit import Floats, Int64s, helper, kernel


@kernel
def concordance(times: Floats, events: Floats, ranks: Int64s) -> float:
    """Rows come by descending time, and at one time the censored ones first. `ranks` numbers the risks from 0.

    An event is compared with each row that outlasted it. Equal risks count half.
    """
    outlasting, added, agreeing, pairs = np.zeros(len(ranks) + 1), 0, 0.0, 0.0
    for row in range(len(ranks)):
        if events[row]:
            while times[added] > times[row] or not events[added]:
                place, added = ranks[added] + 1, added + 1
                while place < len(outlasting):
                    outlasting[place] += 1
                    place += place & -place
            agreeing += (_below(outlasting, ranks[row]) + _below(outlasting, ranks[row] + 1)) / 2
            pairs += added
    return agreeing / pairs


@helper
def _below(counts: Floats, rank: int) -> float:
    """A prefix sum of a Fenwick tree."""
    total = 0.0
    while rank:
        total, rank = total + counts[rank], rank & (rank - 1)
    return total
