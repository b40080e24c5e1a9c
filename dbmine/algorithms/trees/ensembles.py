"""AdaBoost and random forests."""

import math
import queue
from typing import Any

import numpy as np

from dbmine.algorithms.trees import AdaBoost, Forest
from dbmine.algorithms.trees.growing import Grower, as_fit, make_rules, make_table, row_weights
from dbmine.engine.threads import Threads
from dbmine.kernels import routes
from dbmine.kernels.bench import Rules, Table
from dbmine.kernels.cuts import CLASSES
from dbmine.kernels.ensembles import bootstrap
from dbmine.kernels.jit import Floats, Int32s, random_streams
from dbmine.kernels.nodes import PREDICTION, Stored
from dbmine.models import metrics
from dbmine.models.dataset import Dataset
from dbmine.models.stored import MAX_BYTES, Fit, too_large

MOST_OUT_OF_BAG = 20_000
_ROWS_FOR_LEAVES = 50_000_000
"""Once rows times trees pass this, leaves grow by default, which keeps a model within its limit of size."""
_LIGHTEST = 1e-100
_PERFECT = 1e-16


def boost(function: AdaBoost, data: Dataset, threads: Threads) -> Fit:
    """SAMME (Zhu, Zou, Rosset and Hastie, 2009)."""
    table, weights = make_table(data, threads), row_weights(data).copy()
    classes = len(np.asarray(data.classes))
    rules = make_rules(data, function.max_depth or max((classes - 1).bit_length(), 1))
    rows, whole, guesses = np.arange(len(weights), dtype=np.int32), weights.sum(), np.empty(len(weights))
    grower, truths = Grower(table, rules, threads, guesses=guesses), table.targets.astype(np.float64)
    trees: list[Stored] = []
    ending: dict[str, str] = {}
    votes, errors = [], []
    threads.progress.expect("trees", function.trees)
    while len(trees) < function.trees and not ending:
        threads.progress.advance("trees")
        grower.grow_on(rows, weights)
        mistaken = weights * (guesses != truths)
        error = mistaken.sum() / whole
        odds = (1 - error) / max(error, _PERFECT) * max(classes - 1, 1)
        if odds <= 1 + 1e-12:
            ending = {"stopped": "a tree was no better than chance"}
            if trees:
                break
        trees.append(grower.stored())
        errors.append(error)
        votes.append(function.learning_rate * math.log(max(odds, 1)))
        if not error:
            # It must outvote all the others.
            ending, votes[-1] = {"stopped": "a tree made no error"}, sum(votes)
        weights += mistaken * math.expm1(min(votes[-1], 400))
        weights *= whole / weights.sum()
        np.maximum(weights, _LIGHTEST, out=weights)
    return as_fit(data, trees, {"max_depth": rules.max_depth} | ending, votes=np.array(votes), history=np.array(errors))


def bag(function: Forest, data: Dataset, threads: Threads) -> Fit:
    table, weights = make_table(data, threads, is_exact=False, is_sampled=False), row_weights(data)
    (rows, slots), is_classifier = table.values.shape, data.classes is not None
    tries = min(function.max_features or (math.isqrt(slots) if is_classifier else (slots + 1) // 2), slots)
    excess = rows * function.trees / _ROWS_FOR_LEAVES
    min_leaf = function.min_leaf or (math.ceil(excess * weights.mean()) if excess > 1 else 1)
    is_entropy = getattr(function, "criterion", None) == "entropy"
    rules = make_rules(data, function.max_depth, min_leaf, function.min_split, is_entropy=is_entropy, tries=tries)
    step = -(-rows // min(MOST_OUT_OF_BAG, (1 << 24) // max(rules.classes, 1)))
    idle: queue.SimpleQueue[Grower] = queue.SimpleQueue()
    for _ in range(min(threads.count, function.trees)):
        idle.put(Grower(table, rules, threads, is_alone=True))
    sizes: list[int] = []
    mode = routes.CAREFUL if data.has_missing or table.levels.any() else 0

    def plant(number: int) -> tuple[Stored, Int32s, Floats]:
        grower = idle.get()
        try:
            bench = grower.bench
            bench.stream[:], bench.slots[:] = random_streams(function.seed, number), np.arange(slots)
            while not (drawn := bootstrap(weights, bench.stream, bench.rows, bench.weights, bench.labels)):
                pass
            left_out = np.flatnonzero(bench.labels[::step] == 0).astype(np.int32)
            tree, stored = grower.grow(drawn), grower.stored(has_figures=False)
            sizes.append(sum(array.nbytes for array in stored))
            if sizes[-1] * function.trees > MAX_BYTES and sum(sizes) * function.trees > MAX_BYTES * len(sizes):
                raise too_large("Raise min_leaf, or lower trees or max_depth")
            leaves = np.empty_like(left_out)
            routes.find_leaves(tree, table.values, left_out * step, mode, routes.new_scratch(), leaves)
            return stored, left_out, tree.figures[leaves, PREDICTION]
        finally:
            idle.put(grower)
            threads.progress.advance("trees")

    threads.progress.expect("trees", function.trees)
    trees, left_out, predictions = zip(*threads.map(plant, range(function.trees)), strict=True)
    scores = _out_of_bag(table, rules, step, np.concatenate(left_out), np.concatenate(predictions))
    return as_fit(data, trees, {"max_features": tries, "min_leaf": min_leaf} | scores)


def _out_of_bag(table: Table, rules: Rules, step: int, places: Int32s, predictions: Floats) -> dict[str, Any]:
    """The accuracy or R² on every step-th row, by the trees that did not see it."""
    size = len(table.values[::step])
    counts = np.bincount(places, minlength=size)
    if not (seen := counts > 0).any():
        return {}
    if rules.task == CLASSES:
        votes = np.bincount(places * rules.classes + predictions.astype(np.int32), minlength=size * rules.classes)
        score = np.mean((votes.reshape(size, -1).argmax(axis=1) == table.targets[::step])[seen])
    else:
        means = np.bincount(places, predictions, size)[seen] / counts[seen]
        score = metrics.regression(table.outcomes[::step][seen], means)["r2"]
    return {"oob_score": float(score), "oob_rows": int(seen.sum())} if np.isfinite(score) else {}
