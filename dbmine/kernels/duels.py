"""From the values of a classifier's machines to how far each class trails the winner."""

from dbmine.kernels.jit import Floats, helper, kernel
from dbmine.kernels.lanes import DOUBLES, add, fill, greater, if_less, lesser, load, store, times


@kernel
def trail_in_duels(values: Floats, trails: Floats) -> None:
    """The class with most wins gets 0, and each other one the margin of its worst defeat, as a negative number.

    `values` has a line for each pair of classes, (0, 1), (0, 2) and so on, positive where the second wins. Among
    classes with as many wins, the one whose worst defeat is the mildest comes first. `trails` is by class.
    There are at least DOUBLES rows.
    """
    for first in range(0, values.shape[1], DOUBLES):
        _trail(values, min(first, values.shape[1] - DOUBLES), trails)


@helper
def _trail(values: Floats, first: int, trails: Floats) -> None:
    (count, rows), zero = trails.shape, fill(trails, 0)
    most, mildest, best = fill(zero, -1), zero, zero
    for own in range(count):
        wins = worst = zero
        for other in range(own):
            margin = load(values, _pair(other, own, count) * rows + first)
            wins, worst = add(wins, if_less(margin, 0, 0, 1)), lesser(worst, margin)
        for other in range(own + 1, count):
            margin = load(values, _pair(own, other, count) * rows + first)
            wins, worst = add(wins, if_less(margin, 0, 1, 0)), lesser(worst, times(margin, -1))
        store(trails, own * rows + first, worst)
        best = if_less(most, wins, own, if_less(wins, most, best, if_less(mildest, worst, own, best)))
        mildest, most = if_less(best, own, mildest, worst), greater(most, wins)
    for own in range(count):
        trail = load(trails, own * rows + first)
        store(trails, own * rows + first, if_less(best, own, trail, if_less(fill(zero, own), best, trail, 0)))


@helper
def _pair(first: int, second: int, count: int) -> int:
    return first * (2 * count - first - 3) // 2 + second - 1
