"""C4.5, its boosting, and the scores by which it would choose a first split."""

import math

import numpy as np

from dbmine.algorithms.trees import C45, FeatureScores
from dbmine.algorithms.trees.growing import Grower, as_fit, make_rules, make_table, row_weights
from dbmine.engine.plan import Pages
from dbmine.engine.threads import Threads
from dbmine.engine.work import Work
from dbmine.kernels import nodes, pessimism, routes
from dbmine.kernels.bench import GAIN, INFORMATION, Table
from dbmine.kernels.jit import Bools, Floats, Int64s
from dbmine.kernels.nodes import SUBSET, Stored
from dbmine.models.dataset import Dataset
from dbmine.models.features import slot_names
from dbmine.models.reports import Columns, report_pages
from dbmine.models.stored import Fit
from dbmine.models.tables import FeatureTable
from dbmine.models.training import for_each_dataset

_MOST_PIECES = 4e6
_RAISING_STEPS, _RAISING_STEPS_PER_ROW = 3e8, 2e3
_USELESS = 0.49
_SPLIT_LEAVES = 1.5 / 1.1
"""After the first tree, a node needs the weight of this many of its mean leaves to be split."""
_CHUNK = 1 << 14


def fit(function: C45, data: Dataset, threads: Threads) -> Fit:
    table, base = make_table(data, threads, is_sampled=False), row_weights(data)
    rules = make_rules(
        data,
        function.max_depth,
        function.min_leaf,
        is_entropy=True,
        is_multiway=True,
        is_c45=True,
        by_ratio=function.criterion == "gain_ratio",
        keeps_rows=function.prune == "error",
        least_piece=float(base.mean() * min(max(len(base) / _MOST_PIECES, 1e-4), 0.25)),
    )
    if rules.by_ratio:
        _blank_ids(table)
    grower, rows, weights = Grower(table, rules, threads), np.arange(len(base), dtype=np.int32), base
    trees: list[Stored] = []
    errors, info = [], {}
    while len(trees) < function.trees:
        grower.grow_on(rows, weights)
        if rules.keeps_rows and not _prune(grower, function.prune_confidence, threads):
            info = {"raising": "stopped at its limit, after which subtrees were only replaced by leaves"}
        tree = grower.stored()
        if function.trees == 1:
            return as_fit(data, [_snapped(tree, table)], info)
        is_wrong = _mistakes(tree, table, rules.classes, threads)
        wrong, right = weights[is_wrong].sum(), weights[~is_wrong].sum()
        if trees and wrong > _USELESS * (wrong + right):
            break
        trees.append(_snapped(tree, table))
        errors.append(wrong / (wrong + right))
        if wrong < 0.1 or wrong >= right:
            break
        if len(trees) == 1:
            # As in C5.0, later trees stay about as small as the first. Otherwise they learn its mistakes by heart.
            mean_leaf = base.sum() / np.count_nonzero(tree.branches == 0)
            grower.rules = rules._replace(min_split=float(_SPLIT_LEAVES * mean_leaf))
        # C5.0 moves the wrong rows' weight halfway to half of all, by adding to each, so that noise cannot take over.
        moved = (right - wrong) / 4
        weights = np.where(is_wrong, weights + base * (moved / base[is_wrong].sum()), weights * (1 - moved / right))
    return as_fit(data, trees, info, history=np.array(errors))


def _blank_ids(table: Table) -> None:
    """A level for each row predicts nothing, though rows heavy enough to fill a leaf would make it look perfect."""
    table.codes[table.levels >= max(0.9 * len(table.values), 10)] = 0


def _prune(grower: Grower, confidence: float, threads: Threads) -> bool:
    """Returns whether the budget for raising branches was enough."""
    table, rules, waiting = grower.table, grower.rules, -1
    budget = max(_RAISING_STEPS, _RAISING_STEPS_PER_ROW * len(table.values))
    pruning = pessimism.new_pruning(grower.tree, confidence, rules.least_piece, budget, rules.classes)
    while waiting := pessimism.prune(grower.tree, pruning, table.values, table.targets, waiting, threads.stop):
        threads.check()
        grower.tree = nodes.enlarged(grower.tree)
    return bool(pruning.budget[0] > 0)


def _snapped(tree: Stored, table: Table) -> Stored:
    """C4.5 lowers each threshold to the nearest value in the table."""
    splits = np.flatnonzero((tree.tests >= 0) & (tree.tests & SUBSET == 0))
    slots = tree.tests[splits] >> 2
    for slot in np.unique(slots):
        own, known = splits[slots == slot], np.sort(table.values[:, slot])
        tree.numbers[own] = known[np.searchsorted(known, tree.numbers[own], side="right") - 1]
    return tree


def _mistakes(stored: Stored, table: Table, classes: int, threads: Threads) -> Bools:
    tree, sizes = nodes.new_tree(len(stored.tests), len(stored.items)), np.array([len(stored.tests)], np.int32)
    forest = routes.Forest(tree, np.empty((1, 2), np.int64), np.ones(1), np.arange(2), routes.SHARING)
    is_sound = nodes.load(stored, sizes, table.levels, classes, False, tree, forest.roots)
    assert is_sound

    def predict(start: int) -> Int64s:
        values = table.values[start : start + _CHUNK]
        totals = np.zeros((len(values), classes))
        routes.vote(forest, values, np.array([0, len(values)]), np.zeros(1, np.int64), totals)
        return totals.argmax(axis=1)

    return np.concatenate(threads.map(predict, range(0, len(table.values), _CHUNK))) != table.targets  # type: ignore[no-any-return]


def score_features(function: FeatureScores, work: Work) -> Pages:
    def score(data: Dataset, threads: Threads) -> Columns:
        table, count = make_table(data, threads), len(data.values)

        def found(is_entropy: bool) -> Floats:
            grower = Grower(table, make_rules(data, 1, is_entropy=is_entropy, is_multiway=True), threads)
            grower.bench.found[:] = 0
            grower.grow_on(np.arange(count), np.ones(count))
            return np.maximum(grower.bench.found, 0) / count

        entropy, gini = threads.map(found, [True, False])
        ratios = entropy[:, GAIN] / np.maximum(entropy[:, INFORMATION], 1e-300)
        return slot_names(data.features), entropy[:, GAIN] / math.log(2), ratios, gini[:, GAIN]

    return report_pages(work, for_each_dataset(FeatureTable(function, work), work, score))
