"""Sums of products between the rows of a matrix."""

from dbmine.kernels.jit import Floats, helper
from dbmine.kernels.lanes import REGISTER, Lanes, fill, fma, load_narrow, total

Four = tuple[Lanes, Lanes, Lanes, Lanes]


@helper
def add_gram(series: Floats, length: int, gram: Floats) -> None:
    """Add series[i, :length] . series[j, :length] to gram[i, j], for each j <= i and some others.

    There is a multiple of four series, each padded with zeros to a multiple of REGISTER.
    """
    stride, zero = series.shape[1], fill(load_narrow(series, 0), 0)
    for top in range(0, len(series), 4):
        for left in range(0, top + 1, 4):
            a = b = c = d = zero, zero, zero, zero
            for position in range(0, length, REGISTER):
                rows, columns = _four(series, top * stride + position), _four(series, left * stride + position)
                a, b = _products(rows[0], columns, a), _products(rows[1], columns, b)
                c, d = _products(rows[2], columns, c), _products(rows[3], columns, d)
            _add(a, gram, top, left)
            _add(b, gram, top + 1, left)
            _add(c, gram, top + 2, left)
            _add(d, gram, top + 3, left)


@helper
def _four(series: Floats, first: int) -> Four:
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
