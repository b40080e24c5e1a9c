"""A few weighted rows that stand for all (Bachem, Lucic and Krause, 2017).

A third of the draws go by weight, a third by distance and a third to each cluster alike, so that outliers and small
clusters are kept.
"""

import functools

import numpy as np

from dbmine.engine.parts import START, Block, Parts
from dbmine.engine.threads import Threads
from dbmine.kernels import seeding
from dbmine.kernels.jit import Floats, random_streams
from dbmine.kernels.nearest import nearest
from dbmine.models.dataset import VALUES, WEIGHT, weights_of
from dbmine.models.design import Points

LABELS, DISTANCES = "labels", "distances"
_RATE_STEPS = 20


def coreset(points: Points, k: int, size: int, seed: int, threads: Threads) -> Parts:
    """One block: all the rows, or about `size` that stand for them."""
    if points.rows <= 2 * size:
        return points.every(1)
    few = points.every(max(points.rows // (8 * k + 256), 1))
    [rough] = few.map(functools.partial(_search, k, seed, threads))
    masses = points.parts.reduce(functools.partial(label, rough), writes=())
    by_cluster = size / 3 * (1 / masses.sum() + np.divide(1 / k, masses, out=np.zeros(k), where=masses > 0))
    sample = points.parts.collect(functools.partial(_draw, np.append(by_cluster, _rate(points, size / 3)), seed))
    points.parts.map(_forget, writes=())
    # A few rows can have nearly all the weight.
    return sample if sample.measure()[0][0] >= k else points.every(points.rows // size)


def label(centres: Floats, block: Block) -> Floats:
    """Give each row its nearest centre and the squared distance, and return each centre's weight."""
    rows = len(block[VALUES])
    block[LABELS], block[DISTANCES] = np.empty(rows, np.int32), np.empty(rows)
    nearest(block[VALUES], centres, block[LABELS], block[DISTANCES])
    return np.bincount(block[LABELS], block.get(WEIGHT), len(centres)).astype(np.float64)


def _search(k: int, seed: int, threads: Threads, block: Block) -> Floats:
    return seeding.search(block[VALUES], weights_of(block), k, 0, random_streams(seed, -1), threads.stop).centres


def _rate(points: Points, draws: float) -> float:
    """Draws for each unit of inertia. No row is drawn twice, so a far outlier leaves its surplus to the others."""
    rate = 0.0
    for _ in range(_RATE_STEPS):
        certain, rest = points.parts.reduce(functools.partial(_split_inertia, rate))
        if not rest > 1e-290 or certain + rate * rest > 0.9 * draws:
            break
        rate = (draws - certain) / rest
    return rate


def _split_inertia(rate: float, block: Block) -> tuple[int, float]:
    return seeding.split_inertia(weights_of(block), block[DISTANCES], rate)


def _draw(rates: Floats, seed: int, block: Block) -> Block:
    due = np.random.default_rng([seed, block[START]]).random()
    rows, weights = seeding.draw(weights_of(block), block[LABELS], block[DISTANCES], rates, due)
    return {VALUES: block[VALUES][rows], WEIGHT: weights}


def _forget(block: Block) -> None:
    del block[LABELS], block[DISTANCES]
