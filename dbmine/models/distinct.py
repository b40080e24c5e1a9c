"""Equal rows as one, for trainers whose result depends on the path that they take."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dbmine.kernels import table
from dbmine.kernels.jit import random_streams
from dbmine.models.dataset import Dataset
from dbmine.models.ordering import salts

SMALL = 1 << 13
"""Merging this many rows costs next to nothing."""


def merge_equal_rows(data: Dataset, seed: int) -> None:
    """Add up their weights. The new order is random, and the same whether rows were repeated or weighted."""
    others: list[NDArray[Any]] = [*data.outcomes.values(), *([] if data.targets is None else [data.targets])]
    varies = (data.summary[table.LOW] < data.summary[table.HIGH]) | (data.summary[table.MISSING] > 0)
    bits = np.column_stack([data.values if varies.all() else data.values.compress(varies, axis=1), *others]).view(
        np.int64
    )
    hashes = np.repeat(random_streams(seed, 0), len(bits))
    table.hash_rows(bits, salts(bits.shape[1]), hashes)
    order = np.argsort(hashes, kind="stable")
    hashes, is_first = hashes[order], np.ones(len(order), np.bool_)
    alike = np.flatnonzero(hashes[1:] == hashes[:-1])
    is_first[alike + 1] = (bits[order[alike]] != bits[order[alike + 1]]).any(axis=1)
    firsts = np.flatnonzero(is_first)
    data.weights = np.add.reduceat(data.weights[order] if len(data.weights) else np.ones(len(order)), firsts)
    kept = order[firsts]
    data.values = data.values.take(kept, axis=0)
    data.outcomes = {role: numbers[kept] for role, numbers in data.outcomes.items()}
    data.targets = None if data.targets is None else data.targets[kept]
