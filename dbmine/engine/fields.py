"""A field that is not an id, in the form that a driver gets."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from dbmine.engine.plan import NUMBERS
from dbmine.kernels import vectors as kernels
from dbmine.kernels.jit import Floats, Int64s

_PLAIN_TYPES = {
    "VARCHAR": pa.large_string(),
    "BLOB": pa.large_binary(),
    "VARCHAR[]": pa.large_list(pa.large_string()),
    "DOUBLE[]": pa.large_list(pa.float64()),
}


def as_block(array: pa.Array, kind: str) -> Any:
    """NULL among doubles becomes NaN."""
    if kind == NUMBERS:
        return as_rows([array])
    if kind in ("BIGINT", "DOUBLE"):
        return np.array(array)
    # Some settings make DuckDB send views, which few of Arrow's functions take.
    return pa.array(array.to_pylist(), _PLAIN_TYPES[kind]) if "_view" in str(array.type) else array


def as_rows(vectors: Sequence[pa.Array]) -> Floats:
    """Some vectors of NUMBERS as one matrix."""
    addresses = addresses_of(vectors)
    rows, width = sum(map(len, vectors)), addresses.shape[1] // 2 - 1
    # Arrow's pool takes memory in large pages, which are much quicker to touch for the first time.
    matrix: Floats = np.ndarray((rows, width), np.float64, pa.allocate_buffer(8 * rows * width))
    kernels.copy_rows(addresses, matrix)
    return matrix


def write_columns(vectors: Sequence[pa.Array], places: Int64s, matrix: Floats) -> None:
    """Put each column of some vectors of NUMBERS, or of DOUBLE, in the matrix's row at its place."""
    addresses = addresses_of(vectors)
    assert addresses.shape[1] == 2 * len(places) + 2
    assert matrix.shape[1] == sum(map(len, vectors))
    kernels.copy_columns(addresses, places, matrix)


def addresses_of(vectors: Sequence[pa.Array]) -> Int64s:
    """DuckDB's own vectors, and what is sliced or joined from them: a struct's fields have no offsets of their own."""
    first = int(vectors[0].type.num_fields > 0)
    return np.array(
        [
            [len(one), one.offset, *[0 if own is None else own.address for own in one.buffers()[first:]]]
            for one in vectors
        ]
    )
