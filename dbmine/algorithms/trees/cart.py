"""CART: grow a large tree, and prune it as far as cross-validation allows."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dbmine.algorithms.trees import CartTrainer
from dbmine.algorithms.trees.growing import NO_INTEGERS, Grower, as_fit, make_rules, make_table, row_weights
from dbmine.engine.threads import Threads
from dbmine.errors import DbmineError
from dbmine.kernels import complexity, nodes
from dbmine.kernels.bench import Rules, Table
from dbmine.kernels.cuts import CLASSES, EVENTS
from dbmine.kernels.jit import Floats, Int32s
from dbmine.kernels.nodes import RISK, WEIGHT, Tree
from dbmine.models.dataset import Dataset
from dbmine.models.stored import Fit

ENOUGH_HELD_OUT = 20_000
"""Further folds are not run once this many rows have been held out."""


class _Trial(NamedTuple):
    """A fold's tree, breadth first."""

    prices: Floats
    """From which price of a leaf each node is one, and from which it is gone, for each unit of the root's weight."""
    losses: Floats
    """Each node's sum of losses on the rows held out, and of their squares."""
    rows: int
    weight: float
    """These two are of the rows held out."""


def fit(function: CartTrainer, data: Dataset, threads: Threads) -> Fit:
    table, weights = make_table(data, threads), row_weights(data)
    is_entropy = getattr(function, "criterion", None) in ("entropy", "poisson")
    is_counted = not getattr(function, "class_weight", None) and np.array_equal(np.rint(weights), weights)
    limits = function.max_depth, function.min_leaf, function.min_split
    rules = make_rules(data, *limits, is_entropy=is_entropy, is_counted=is_counted)
    if rules.task == EVENTS:
        if not table.events.any():
            raise DbmineError("event: no row has one, so there is no rate to predict. Check the column")
        rules = rules._replace(rate=float((weights * table.events).sum() / (weights * table.outcomes).sum()))
    everything = np.arange(len(weights), dtype=np.int32)
    if function.prune == "none":
        grower = Grower(table, rules, threads)
        grower.grow_on(everything, weights)
        return as_fit(data, [grower.stored()], {})
    root = Grower(table, rules._replace(max_depth=0), threads).grow_on(everything, weights)
    # In this unit the squares of losses neither overflow nor vanish.
    unit = abs(float(root.figures[0, RISK])) or 1.0
    rules = rules._replace(least_risk=(function.cp or 0.0) * float(root.figures[0, RISK]))
    folds = _folds(table, function.folds, function.seed) if function.cp is None else []

    def grow(held_out: Int32s) -> Tree:
        rows = np.delete(everything, held_out)
        return Grower(table, rules, threads, is_alone=len(folds) >= threads.count).grow_on(rows, weights[rows])

    def try_fold(held_out: Int32s) -> _Trial:
        return _try(grow(held_out), table, rules, held_out, weights[held_out] / unit)

    tasks: list[Callable[[], Any]] = [partial(grow, NO_INTEGERS), *(partial(try_fold, fold) for fold in folds)]
    tree, *trials = threads.map(operator.call, tasks)
    strengths, price, info = complexity.weakest_links(tree)[0], rules.least_risk, {}
    if trials:
        price, error = _choose_price(strengths, tree.figures[0, WEIGHT], trials)
        info = {"cp": price / unit} | ({"cv_error": error} if rules.task != EVENTS else {})
    pruned = nodes.store(tree, strengths, price * (1 + 1e-12), NO_INTEGERS, max(rules.classes, 1), True)
    return as_fit(data, [pruned], info)


def _folds(table: Table, count: int, seed: int) -> list[Int32s]:
    """The rows that each fold holds out, with the classes or events spread evenly.

    A weighted row goes whole. Part of it in each fold would be tested on what the tree has learned from it.
    """
    order = np.random.default_rng(seed).permutation(len(table.values)).astype(np.int32)
    if len(strata := table.targets if len(table.targets) else table.events):
        order = order[np.argsort(strata[order].astype(np.int16), kind="stable")]
    count = min(count, len(order))
    needed = min(-(-ENOUGH_HELD_OUT * count // len(order)), count)
    return [np.sort(order[fold::count]) for fold in range(needed)] if count > 1 else []


def _try(tree: Tree, table: Table, rules: Rules, rows: Int32s, weights: Floats) -> _Trial:
    strengths, above, order = complexity.weakest_links(tree)
    truths = (table.targets if rules.task == CLASSES else table.outcomes)[rows]
    facts = np.array([truths, table.events[rows] if rules.task == EVENTS else truths, weights], np.float64)
    losses = np.zeros((len(strengths), 2))
    complexity.add_losses(tree, rules.task, table.values, rows, facts, losses)
    # Threads number the nodes as they come, and sums must not follow that.
    order = order[strengths[order] < above[order]]
    prices = np.array([strengths[order], above[order]]) / tree.figures[0, WEIGHT]
    return _Trial(prices, losses[order].T, len(rows), weights.sum())


def _choose_price(strengths: Floats, weight: float, trials: list[_Trial]) -> tuple[float, float]:
    """The highest price of a leaf whose held-out loss is within a standard error of the least; and that mean loss."""
    steps = np.unique(strengths)
    # Each subtree is the best over a range of prices, for which the geometric middle stands.
    prices = np.append(np.sqrt(steps[:-1]) * np.sqrt(steps[1:]), np.finfo(np.float64).max)
    changes = np.zeros((2, len(prices) + 1))
    for trial in trials:
        firsts, lasts = np.searchsorted(prices, trial.prices * weight)
        for change, loss in zip(changes, trial.losses * (firsts < lasts), strict=True):
            change += np.bincount(firsts, loss, len(change)) - np.bincount(lasts, loss, len(change))
    totals, squares = changes.cumsum(axis=1)[:, :-1]
    best, rows = totals.argmin(), sum(trial.rows for trial in trials)
    margin = np.sqrt(max(squares[best] - totals[best] * (totals[best] / rows), 0)) + 1e-12 * abs(totals).max()
    chosen = np.flatnonzero(totals <= totals[best] + margin)[-1]
    return float(min(prices[chosen], steps[-1])), float(max(totals[chosen], 0) / sum(trial.weight for trial in trials))
