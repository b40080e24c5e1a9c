"""Counts how a classifier's predictions and scores fall against the truth."""

import numpy as np

from dbmine.kernels.jit import Floats, Int64s, index, kernel

_EPSILON = float(np.finfo(np.float64).eps)


@kernel
def count_hits(actual: Int64s, predicted: Int64s, shares: Floats, counts: Int64s, truths: Floats) -> None:
    """Count, by class, the rows that have it, are given it, and both. `truths` gets each row's share of its own."""
    for row in range(len(actual)):
        label = index(actual[row])
        counts[0, label] += 1
        counts[1, index(predicted[row])] += 1
        counts[2, label] += actual[row] == predicted[row]
        truth = shares[row, label] if actual[row] < shares.shape[1] else 0.0
        truths[row] = min(max(truth, _EPSILON), 1 - _EPSILON)


@kernel
def divide(actual: Int64s, label: int, shares: Floats, scores: Floats) -> None:
    """Put a class's shares in `scores`: first those of its own rows, and then the others'."""
    first, last = 0, len(actual) - 1
    for row in range(len(actual)):
        scores[index(first)] = scores[index(last)] = shares[row, label] if label < shares.shape[1] else 0.0
        first, last = first + (actual[row] == label), last - (actual[row] != label)


@kernel
def areas(positives: Floats, others: Floats) -> tuple[float, float]:
    """The area under the ROC curve, and the average precision, from ascending scores. NaN where undefined."""
    below = level = tied = beaten = 0
    precisions = lost = 0.0
    for place in range(len(positives)):
        score = positives[place]
        tied = tied if score == positives[index(tied)] else place
        while below < len(others) and others[index(below)] < score:
            below += 1
        level = max(level, below)
        while level < len(others) and others[index(level)] <= score:
            level += 1
        hits = len(positives) - tied
        term = hits / (hits + len(others) - below) - lost
        beaten, precisions, lost = beaten + below + level, precisions + term, (precisions + term) - precisions - term
    return beaten / (2.0 * len(positives) * len(others)), precisions / len(positives)
