"""Cholesky's factor, row by row. What a pivot that is too small means is for the caller to say."""

from dbmine.kernels.gram import dot
from dbmine.kernels.jit import Floats, helper


@helper
def eliminate(line: Floats, factor: Floats, row: int) -> float:
    """Write a row of the factor left of its diagonal, from the matrix's line, which may be that very row.

    Returns what to take from the line's diagonal to get the pivot. The factor's diagonal holds 1 / sqrt(pivot).
    """
    own = factor[row]
    for column in range(row):
        own[column] = (line[column] - dot(own, factor[column], column)) * factor[column, column]
    return dot(own, own, row)
