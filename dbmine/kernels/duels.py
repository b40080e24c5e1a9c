"""From the values of a classifier's machines to how far each class trails the winner."""

import numpy as np

from dbmine.kernels.jit import Floats, helper, index, kernel

_CHUNK = 128


@kernel
def trail_in_duels(values: Floats, trails: Floats) -> None:
    """The class with most wins gets 0, and each other one the margin of its worst defeat, as a negative number.

    `values` has a line for each pair of classes, (0, 1), (0, 2) and so on, positive where the second wins. Among
    classes with as many wins, the one whose worst defeat is the mildest comes first.
    """
    wins, worst = np.empty((trails.shape[1], _CHUNK)), np.empty((trails.shape[1], _CHUNK))
    for first in range(0, len(trails), _CHUNK):
        _trail(values, first, wins, worst, trails[first : first + _CHUNK])


@helper
def _trail(values: Floats, first: int, wins: Floats, worst: Floats, trails: Floats) -> None:
    rows, count, pair = len(trails), len(wins), 0
    for own in range(count):
        for row in range(rows):
            wins[own, row], worst[own, row] = 0, 0
    for own in range(count):
        for other in range(own + 1, count):
            for row in range(rows):
                value = values[pair, index(first + row)]
                wins[own, row], worst[own, row] = wins[own, row] + (value < 0), min(worst[own, row], -value)
            for row in range(rows):
                value = values[pair, index(first + row)]
                wins[other, row], worst[other, row] = wins[other, row] + (value >= 0), min(worst[other, row], value)
            pair += 1
    for row in range(rows):
        best = 0
        for own in range(count):
            trails[row, own] = worst[own, row]
            if (wins[own, row], worst[own, row]) > (wins[best, row], worst[best, row]):
                best = own
        trails[row, best] = 0
