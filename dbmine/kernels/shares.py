"""From log scores to probabilities, and from those to a choice."""

import numpy as np

from dbmine.kernels.jit import Floats, Int32s, Int64s, helper, index, kernel
from dbmine.kernels.lanes import (
    DOUBLES,
    add,
    exp,
    fill,
    greater,
    if_less,
    lesser,
    load,
    log,
    over,
    store,
    subtract,
    times,
)

CHUNK = 256
"""The rows that are scored at once."""
STRIDE = CHUNK + 8
"""The room for them. A power of two would crowd the columns into a few lines of the cache."""
LOG_TOTAL, LIKELIEST = -2, -1
"""The rows that follow the scores in what `normalise` writes."""
NOT_BINARY = -2
UNDERFLOW = 700.0
"""A share below e to the minus this is hardly a float64."""


@helper
def transpose(points: Floats, columns: Floats) -> None:
    for row in range(len(points)):
        for column in range(points.shape[1]):
            columns[column, row] = points[row, column]


@helper
def normalise(scores: Floats, first: int, negligible: float) -> None:
    """Turn a wide vector of each row's log scores into shares, with 0 for those `negligible` below the best."""
    count, peak, likeliest = len(scores) - 2, fill(scores, -np.inf), fill(scores, 0)
    for choice in range(count):
        # The floor keeps a row that is absurdly unlikely under every choice finite.
        score = greater(load(scores, choice * STRIDE + first), -1e300)
        peak, likeliest = greater(score, peak), if_less(peak, score, choice, likeliest)
    whole = fill(scores, 0)
    for choice in range(count):
        score = subtract(greater(load(scores, choice * STRIDE + first), -1e300), peak)
        share = if_less(score, -negligible, 0, exp(greater(score, -negligible)))
        store(scores, choice * STRIDE + first, share)
        whole = add(whole, share)
    store(scores, (len(scores) + LOG_TOTAL) * STRIDE + first, add(peak, log(whole)))
    store(scores, (len(scores) + LIKELIEST) * STRIDE + first, likeliest)
    whole = over(fill(scores, 1), whole)
    for choice in range(count):
        store(scores, choice * STRIDE + first, times(load(scores, choice * STRIDE + first), whole))


@kernel
def soften(scores: Floats, cuts: Int64s, owners: Int64s, factors: Floats, are_odds: bool, shares: Floats) -> None:
    """Each row's softmax of its scores, which come by choice, times its run's owner's factor.

    Two choices may have one score, by which the second leads. If `are_odds`, scores are log odds against the rest.
    """
    count = shares.shape[1]
    chunk, zeros = np.zeros((count + 2, STRIDE)), count - len(scores)
    for run in range(len(owners)):
        for first in range(cuts[run], cuts[run + 1], CHUNK):
            last = min(first + CHUNK, cuts[run + 1])
            _soften(scores, first, factors[owners[run]], are_odds, zeros, chunk, shares[first:last])


@helper
def _soften(
    scores: Floats, first: int, factor: float, are_odds: bool, zeros: int, chunk: Floats, shares: Floats
) -> None:
    rows, count = shares.shape
    for choice in range(count):
        own = scores[max(choice - zeros, 0), first:]
        for row in range(rows):
            chunk[choice, row] = min(own[row] * factor, 1e300) if choice >= zeros else 0.0
    for lane in range(0, rows, DOUBLES):
        for choice in range(count if are_odds else 0):
            odds = load(chunk, choice * STRIDE + lane)
            rest = exp(greater(lesser(odds, times(odds, -1)), -UNDERFLOW))
            store(chunk, choice * STRIDE + lane, subtract(lesser(odds, 0), log(add(rest, 1))))
        normalise(chunk, lane, UNDERFLOW)
    for choice in range(count):
        for row in range(rows):
            shares[index(row), choice] = chunk[choice, row]


@kernel
def decide(
    shares: Floats, cuts: Int64s, owners: Int64s, positives: Int64s, threshold: float, codes: Int32s, values: Floats
) -> None:
    """The likeliest choice and its share; or of two classes, the positive one's share, and whether it is enough."""
    for run in range(len(owners)):
        positive = positives[owners[run]]
        for row in range(cuts[run], cuts[run + 1]):
            best, most = -1, -1.0
            for choice in range(shares.shape[1]):
                is_better = shares[row, choice] > most
                best, most = choice if is_better else best, shares[row, choice] if is_better else most
            if positive != NOT_BINARY and best >= 0:
                most = shares[row, positive] if positive >= 0 else 0.0
                if shares.shape[1] == 2 and positive >= 0:
                    best = positive if most >= threshold else 1 - positive
            codes[row], values[row] = best, most
