"""Generated tables of numbers, and how peers read them."""

import numpy as np


def uniform(seed):
    return f"(((hash({seed}) >> 11)::DOUBLE + 0.5) / 2 ** 53)"


def normal(seed):
    return f"sqrt(-2 * ln({uniform(seed)})) * cos(2 * pi() * {uniform(f'-1 - ({seed})')})"


def blobs(rows, width, clusters, spread, extra=""):
    """Gaussian clusters of unit variance and uneven size, whose centres have the standard deviation `spread`."""
    columns = ", ".join(
        f"{spread} * {normal(f'blob * 1009 + {column} + 7000000000')} + {normal(f'n * 1009 + {column}')} AS x{column}"
        for column in range(width)
    )
    blob = f"floor({clusters} * {uniform('n + 9000000000')} ** 1.3)::BIGINT"
    return f"SELECT {columns}{extra and ', ' + extra} FROM (SELECT n, {blob} AS blob FROM range({rows}) t(n))"


def matrix(table, dtype=np.float64):
    """An Arrow table's numbers as rows, copied once."""
    whole, row = np.empty((len(table), table.num_columns), dtype), 0
    for batch in table.to_batches(8192):
        whole[row : row + len(batch)] = batch.to_tensor()
        row += len(batch)
    return whole


def read(con, dtype=np.float64):
    return matrix(con.table("source").to_arrow_table(), dtype)


def size(rows):
    return f"{rows // 10**6}M" if rows >= 10**6 else f"{rows // 1000}k"
