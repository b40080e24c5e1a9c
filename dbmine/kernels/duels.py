"""From the values of a classifier's machines to how far each class trails the winner."""

import numpy as np

from dbmine.kernels.jit import Floats, helper, kernel

_CHUNK = 128


@kernel
def trail_in_duels(values: Floats, trails: Floats) -> None:
    """The class with most wins gets 0, and each other one the margin of its worst defeat, as a negative number.

    `values` has a line for each pair of classes, (0, 1), (0, 2) and so on, positive where the second wins. Among
    classes with as many wins, the one whose worst defeat is the mildest comes first. `trails` is by class.
    """
    scratch = np.empty((4, _CHUNK))
    for start in range(0, values.shape[1], _CHUNK):
        _trail(values, start, min(_CHUNK, values.shape[1] - start), scratch, trails)


@helper
def _trail(values: Floats, start: int, rows: int, scratch: Floats, trails: Floats) -> None:
    count, wins, most, mildest, best = len(trails), scratch[0], scratch[1], scratch[2], scratch[3]
    for row in range(rows):
        most[row] = -1
    for own in range(count):
        worst = trails[own, start:]
        for row in range(rows):
            wins[row] = worst[row] = 0
        for other in range(own):
            margins = values[_pair(other, own, count), start:]
            for row in range(rows):
                wins[row], worst[row] = wins[row] + (margins[row] >= 0), min(worst[row], margins[row])
        for other in range(own + 1, count):
            margins = values[_pair(own, other, count), start:]
            for row in range(rows):
                wins[row], worst[row] = wins[row] + (margins[row] < 0), min(worst[row], -margins[row])
        for row in range(rows):
            is_ahead = (wins[row] > most[row]) | (wins[row] == most[row]) & (worst[row] > mildest[row])
            most[row], mildest[row] = max(most[row], wins[row]), worst[row] if is_ahead else mildest[row]
            best[row] = own if is_ahead else best[row]
    for row in range(rows):
        trails[int(best[row]), start + row] = 0


@helper
def _pair(first: int, second: int, count: int) -> int:
    return first * (2 * count - first - 3) // 2 + second - 1
