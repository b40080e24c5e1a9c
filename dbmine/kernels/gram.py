"""Sums of products between the rows of a matrix."""

from dbmine.kernels.jit import Floats, helper, summing_helper
from dbmine.kernels.lanes import REGISTER, Lanes, fill, fma, load_narrow, total

Four = tuple[Lanes, Lanes, Lanes, Lanes]
# AVX2 has too few registers for sixteen sums.
_ROWS = 2 if REGISTER == 4 else 4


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
    for first in range(0, 4, _ROWS):
        a = b = c = d = zero, zero, zero, zero
        for position in range(0, length, REGISTER):
            start, columns = (top + first) * stride + position, four(series, left * stride + position)
            a = _products(load_narrow(series, start), columns, a)
            b = _products(load_narrow(series, start + stride), columns, b)
            if _ROWS == 4:
                c = _products(load_narrow(series, start + 2 * stride), columns, c)
                d = _products(load_narrow(series, start + 3 * stride), columns, d)
        _add(a, gram, row + first, left)
        _add(b, gram, row + first + 1, left)
        if _ROWS == 4:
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
