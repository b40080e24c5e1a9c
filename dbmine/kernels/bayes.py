"""Naive Bayes: each class's log score for a row, as a sum over the values that are there."""

from typing import NamedTuple

import numpy as np

from dbmine.kernels.jit import Floats, Int32s, Int64s, helper, index, kernel
from dbmine.kernels.lanes import DOUBLES, add, fill, fma, if_less, load, store, subtract, times
from dbmine.kernels.shares import CHUNK, STRIDE, UNDERFLOW, normalise, transpose


class Tables(NamedTuple):
    """Several models. Each array but the last two has a leading axis of them."""

    log_priors: Floats
    gaussians: Floats
    """By class and slot: the mean, -1 / (2 variance), and the log of the density's peak. All 0 where there is none."""
    level_starts: Int64s
    """By slot, and then for each feature of words: its first row in `log_likelihoods`, or -1."""
    edge_starts: Int64s
    """By slot: its first edge, and where the last slot's end. A binned number's level counts the edges below it."""
    log_likelihoods: Floats
    edges: Floats


@kernel
def add_words(
    offsets: Int64s, codes: Int32s, cuts: Int64s, owners: Int64s, tables: Tables, feature: int, scores: Floats
) -> None:
    likelihoods = tables.log_likelihoods
    for run in range(len(owners)):
        start = tables.level_starts[owners[run], feature]
        for row in range(cuts[run], cuts[run + 1]):
            for word in range(offsets[row], offsets[row + 1]):
                if codes[word] >= 0:
                    for choice in range(scores.shape[1]):
                        scores[row, choice] += likelihoods[index(start + codes[word]), choice]


@kernel
def posteriors(given: Floats, cuts: Int64s, owners: Int64s, tables: Tables, shares: Floats) -> None:
    """For values given by column. `shares` comes in holding the words' scores."""
    columns, scores = np.zeros((len(given), STRIDE)), np.zeros((shares.shape[1] + 2, STRIDE))
    for run in range(len(owners)):
        for first in range(cuts[run], cuts[run + 1], CHUNK):
            last = min(first + CHUNK, cuts[run + 1])
            _score(given, first, owners[run], tables, columns, scores, shares[first:last])


@helper
def _score(
    given: Floats, start: int, owner: int, tables: Tables, columns: Floats, scores: Floats, shares: Floats
) -> None:
    rows, classes = shares.shape
    transpose(shares, scores)
    for slot in range(len(columns)):
        values = given[slot, start:]
        for row in range(rows):
            columns[slot, row] = values[row]
        if tables.level_starts[owner, slot] >= 0:
            edges = tables.edges[tables.edge_starts[owner, slot] : tables.edge_starts[owner, slot + 1]]
            _add_levels(columns[slot, :rows], edges, tables.log_likelihoods[tables.level_starts[owner, slot] :], scores)
    for first in range(0, rows, DOUBLES):
        for choice in range(classes):
            gaussians = tables.gaussians[owner, choice]
            score = fill(scores, tables.log_priors[owner, choice])
            for slot in range(len(columns)):
                value = load(columns, slot * STRIDE + first)
                deviation = subtract(value, gaussians[slot, 0])
                term = fma(times(deviation, gaussians[slot, 1]), deviation, gaussians[slot, 2])
                score = add(score, if_less(value, np.inf, term, 0))
            store(scores, choice * STRIDE + first, add(score, load(scores, choice * STRIDE + first)))
        normalise(scores, first, UNDERFLOW)
    for row in range(rows):
        for choice in range(classes):
            shares[row, choice] = scores[choice, row]


@helper
def _add_levels(column: Floats, edges: Floats, likelihoods: Floats, scores: Floats) -> None:
    for row in range(len(column)):
        value = column[row]
        if value == value:
            level, span = 0 if len(edges) else int(value), len(edges)
            while span:
                half = span // 2
                level += (span - half) * (edges[index(level + half)] < value)
                span = half
            for choice in range(likelihoods.shape[1]):
                scores[choice, row] += likelihoods[index(level), choice]
