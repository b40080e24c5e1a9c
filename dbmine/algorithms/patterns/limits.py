"""The limit on results, which holds for each group and for all of them together."""

import math
from collections.abc import Callable

import numpy as np

from dbmine.engine.work import Work
from dbmine.errors import DbmineError
from dbmine.kernels.jit import Bools, Int64s

FEWER_SETS = "Raise min_support or min_count, set max_size"
SMALLER_SEARCH = "raise min_support or min_count, or set max_size"
"""The advice where memory is short."""
_TOGETHER = "results in all groups together"
_RUNS = 100


class TooMany(DbmineError):
    def __init__(self, what: str, limit: int, *more_advice: str, advice: str = FEWER_SETS) -> None:
        advice = ", ".join([advice, *more_advice])
        super().__init__(f"the number of {what} is past the limit of {limit:,}. {advice}, or raise max_results")


def within_limit[Found](
    work: Work,
    limit: int,
    mine: Callable[[range], tuple[list[Found], int]],
    advice: str = FEWER_SETS,
    context: Callable[[int], str] = lambda group: "",
) -> list[Found]:
    """Mine all groups at once. If that finds too much, mine smaller runs of them, to learn which are to blame.

    `mine` takes some groups, and returns what it found and how many rows that makes, or raises TooMany.
    """
    results: list[Found] = []
    total = 0
    runs = [range(max(work.group_count, 1))]
    while runs:
        groups = runs.pop()
        try:
            found, count = mine(groups)
        except TooMany as error:
            if len(groups) == 1:
                work.fail_group(groups[0], DbmineError(f"{context(groups[0])}{error}"))
            else:
                step = math.ceil(len(groups) / _RUNS)
                runs += [groups[start : start + step] for start in reversed(range(0, len(groups), step))]
            continue
        results += found
        total += count
        if total > limit:
            raise TooMany(_TOGETHER, limit, advice=advice)
    return results


def allowed_groups(work: Work, sizes: Int64s, limit: int, what: str, advice: str) -> Bools:
    """Which groups to go on with, where the size of each one's result is known beforehand."""
    for group in np.flatnonzero(sizes > limit).tolist():
        work.fail_group(group, TooMany(what, limit, advice=advice))
    if sizes[sizes <= limit].sum() > limit:
        raise TooMany(_TOGETHER, limit, advice=advice)
    return sizes <= limit
