"""The loss of a logistic regression over some rows, and its derivatives."""

import numpy as np

from dbmine.kernels.gram import add_block, add_gram
from dbmine.kernels.jit import Floats, Int32s, helper, index, kernel, prefetch, weight_of
from dbmine.kernels.lanes import (
    DOUBLES,
    REGISTER,
    add,
    at,
    fill,
    fma,
    greater,
    if_less,
    load,
    load_narrow,
    root,
    store,
    subtract,
    times,
    total,
)
from dbmine.kernels.shares import CHUNK, LOG_TOTAL, STRIDE, normalise

_NEGLIGIBLE = 690.0
_NARROW = 12
_WEIGHT, _LABEL, _ROOT = range(3)


@kernel
def derive(
    points: Floats,
    targets: Int32s,
    weights: Floats,
    rows: tuple[int, int, int],
    chosen: int,
    equations: Floats,
    gradient: Floats,
    blocks: Floats,
    crossed: Floats,
) -> float:
    """Over range(*rows). One equation tells the `chosen` class from the rest; otherwise there is one for each class.

    An equation's slopes are followed by its intercept, and by zeros up to a multiple of four. The gradient has a
    multiple of four rows. Any `blocks` get the lower triangle of each equation's own part of the Hessian. Any
    `crossed` gets that of a matrix whose negative has the parts between equations.
    """
    count, width = equations.shape
    series, scores = np.zeros((width + len(gradient), STRIDE)), np.zeros((max(count, 2) + 2, STRIDE))
    facts, scaled = np.zeros((3, STRIDE)), np.zeros((max(len(crossed), width * (len(blocks) > 0)), STRIDE))
    loss, (first, last, step) = 0.0, rows
    # One equation's gradient is less work than turning the rows into series.
    is_by_row = count == 1 and width > _NARROW and not len(blocks)
    for start in range(first, last, step * CHUNK):
        size = min(CHUNK, (last - start + step - 1) // step)
        _label(targets, weights, start, step, size, chosen if count == 1 else -1, facts)
        if is_by_row:
            _score_rows(points, start, step, size, equations[0], scores[1])
        else:
            _stage(points, start, step, size, series)
            _score(series, size, equations, scores)
        loss += _residuals(series[width:], size, count, facts, scores)
        if is_by_row:
            _add_rows(points, start, step, size, series[width], gradient[0])
        for top in range(0, 0 if is_by_row else count, 4):
            for left in range(0, width, 4):
                add_block(series, size, width + top, left, gradient, top)
        if len(blocks):
            _curvature(series[:width], size, count, facts, scores, scaled, blocks, crossed)
    return loss


@helper
def _label(targets: Int32s, weights: Floats, start: int, step: int, size: int, chosen: int, facts: Floats) -> None:
    for place in range(size):
        row = index(start + place * step)
        facts[_WEIGHT, place] = weight_of(weights, row)
        facts[_LABEL, place] = targets[row] if chosen < 0 else targets[row] == chosen
    for place in range(size, (size + DOUBLES - 1) // DOUBLES * DOUBLES):
        facts[_WEIGHT, place] = 0


@helper
def _stage(points: Floats, start: int, step: int, size: int, series: Floats) -> None:
    width = points.shape[1]
    for place in range(size):
        row = start + place * step
        for column in range(0, width, 8):
            prefetch(points, (row + 16 * step) * width + column)
        for column in range(width):
            series[column, place] = at(points, row * width + column)
        series[width, place] = 1


@helper
def _score(series: Floats, size: int, equations: Floats, scores: Floats) -> None:
    count, width = equations.shape
    for first in range(0, size, DOUBLES):
        for equation in range(count):
            score = fill(series, 0)
            for column in range(width):
                score = fma(load(series, column * STRIDE + first), at(equations, equation * width + column), score)
            store(scores, (equation + (count == 1)) * STRIDE + first, score)


@helper
def _score_rows(points: Floats, start: int, step: int, size: int, equation: Floats, scores: Floats) -> None:
    width = points.shape[1]
    whole = width - width % REGISTER
    for place in range(size):
        first, sums, score = (start + place * step) * width, fill(load_narrow(equation, 0), 0), equation[width]
        for column in range(0, whole, REGISTER):
            prefetch(points, first + 8 * step * width + column)
            sums = fma(load_narrow(points, first + column), load_narrow(equation, column), sums)
        for column in range(whole, width):
            score += at(points, first + column) * at(equation, column)
        scores[place] = score + total(sums)


@helper
def _add_rows(points: Floats, start: int, step: int, size: int, factors: Floats, gradient: Floats) -> None:
    width = points.shape[1]
    whole = width - width % REGISTER
    for place in range(size):
        first, factor = (start + place * step) * width, factors[place]
        for column in range(0, whole, REGISTER):
            store(gradient, column, fma(load_narrow(points, first + column), factor, load_narrow(gradient, column)))
        for column in range(whole, width):
            gradient[index(column)] += at(points, first + column) * factor
        gradient[width] += factor


@helper
def _residuals(residuals: Floats, size: int, count: int, facts: Floats, scores: Floats) -> float:
    """Turn the scores into probabilities, and write the loss's derivatives by them. A lone equation's come second."""
    classes, zero = len(scores) - 2, fill(scores, 0)
    base, loss = classes - count, zero
    for first in range(0, size, DOUBLES):
        labels, weights, truth = load(facts, _LABEL * STRIDE + first), load(facts, _WEIGHT * STRIDE + first), zero
        if base:
            store(scores, first, zero)
        for label in range(base, classes):
            truth = _if_same(labels, label, load(scores, label * STRIDE + first), truth)
        normalise(scores, first, _NEGLIGIBLE)
        # Summing the wrong classes' shares keeps a small error's digits, which subtracting from 1 would lose.
        wrong = zero
        for label in range(classes):
            wrong = add(wrong, _if_same(labels, label, zero, load(scores, label * STRIDE + first)))
        plain = subtract(load(scores, (len(scores) + LOG_TOTAL) * STRIDE + first), truth)
        loss = fma(weights, if_less(wrong, 1e-5, fma(times(wrong, wrong), 0.5, wrong), plain), loss)
        for equation in range(count):
            share = load(scores, (base + equation) * STRIDE + first)
            residual = _if_same(labels, base + equation, times(wrong, -1), share)
            store(residuals, equation * STRIDE + first, times(residual, weights))
    return total(loss)  # type: ignore[no-any-return]


@helper
def _if_same(labels: Floats, label: int, then: Floats, otherwise: Floats) -> Floats:
    gap = subtract(labels, label)
    return if_less(times(gap, gap), 0.25, then, otherwise)  # type: ignore[no-any-return]


@helper
def _curvature(
    series: Floats,
    size: int,
    count: int,
    facts: Floats,
    scores: Floats,
    scaled: Floats,
    blocks: Floats,
    crossed: Floats,
) -> None:
    width = len(series)
    for block in range(count):
        for first in range(0, size, DOUBLES):
            share = load(scores, block * STRIDE + first)
            share = times(share, load(scores, STRIDE + first) if count == 1 else subtract(fill(share, 1), share))
            store(facts, _ROOT * STRIDE + first, root(times(greater(share, 0), load(facts, _WEIGHT * STRIDE + first))))
        _scale(series, size, facts[_ROOT], scaled[:width])
        add_gram(scaled[:width], size, blocks[block])
    if len(crossed):
        for label in range(count):
            for first in range(0, size, DOUBLES):
                share, weights = load(scores, label * STRIDE + first), load(facts, _WEIGHT * STRIDE + first)
                store(facts, _ROOT * STRIDE + first, times(share, root(weights)))
            _scale(series, size, facts[_ROOT], scaled[label * width : (label + 1) * width])
        add_gram(scaled, size, crossed)


@helper
def _scale(series: Floats, size: int, factors: Floats, scaled: Floats) -> None:
    for column in range(len(series)):
        for first in range(0, size, DOUBLES):
            store(scaled, column * STRIDE + first, times(load(series, column * STRIDE + first), load(factors, first)))
