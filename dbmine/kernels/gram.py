"""Sums of products between the rows of a matrix."""

from dbmine.kernels.jit import Floats, helper, summing_helper
from dbmine.kernels.lanes import REGISTER, Lanes, fill, fma, load_narrow, total

Four = tuple[Lanes, Lanes, Lanes, Lanes]


@helper
def add_gram(series: Floats, length: int, gram: Floats) -> None:
    """Add series[i, :length] . series[j, :length] to gram[i, j], for each j <= i and some others.

    There is a multiple of four series, each padded with zeros to a multiple of REGISTER.
    """
    for top in range(0, len(series), 4):
        for left in range(0, top + 1, 4):
            add_block(series, length, top, left, gram, top)


@helper
def add_block(series: Floats, length: int, top: int, left: int, gram: Floats, row: int) -> None:
    """Add the products of the four series from `top` with the four from `left` to gram[row:, left:]."""
    stride, zero = series.shape[1], fill(load_narrow(series, 0), 0)
    a = b = c = d = zero, zero, zero, zero
    for position in range(0, length, REGISTER):
        rows, columns = four(series, top * stride + position), four(series, left * stride + position)
        a, b = _products(rows[0], columns, a), _products(rows[1], columns, b)
        c, d = _products(rows[2], columns, c), _products(rows[3], columns, d)
    _add(a, gram, row, left)
    _add(b, gram, row + 1, left)
    _add(c, gram, row + 2, left)
    _add(d, gram, row + 3, left)


@helper
def four(series: Floats, first: int) -> Four:
    stride = series.shape[1]
    return (
        load_narrow(series, first),
        load_narrow(series, first + stride),
        load_narrow(series, first + 2 * stride),
        load_narrow(series, first + 3 * stride),
    )


@helper
def _products(x: Lanes, others: Four, sums: Four) -> Four:
    return (
        fma(x, others[0], sums[0]),
        fma(x, others[1], sums[1]),
        fma(x, others[2], sums[2]),
        fma(x, others[3], sums[3]),
    )


@helper
def _add(sums: Four, gram: Floats, row: int, left: int) -> None:
    for offset in range(4):
        gram[row, left + offset] += total(sums[offset])


@summing_helper
def dot(a: Floats, b: Floats, length: int) -> float:
    product = 0.0
    for position in range(length):
        product += a[position] * b[position]
    return product
