"""C4.5's pruning, by an upper confidence limit on each leaf's errors (Quinlan, 1993). Leaves must list their rows."""

import math
import statistics
from typing import NamedTuple

import numpy as np

from dbmine.kernels.cuts import TIE
from dbmine.kernels.hints import keep_small, refer
from dbmine.kernels.jit import Floats, Int32s, Int64s, helper, index, kernel, wide
from dbmine.kernels.nodes import (
    BRANCHES,
    CHILD,
    FIRST,
    ITEMS,
    LAST,
    NODES,
    PREDICTION,
    RISK,
    TEST,
    WEIGHT,
    Tree,
    list_subtree,
    majority,
    note_leaf,
    tally,
    tally_subtree,
)
from dbmine.kernels.routes import share_out

_SLACK = 0.1
"""The simpler tree wins unless it is estimated to make this many more errors."""
_UNPRUNED, _UNTALLIED = -1.0, -2.0
"""In place of an estimate. The second also says that the node's heaviest class may have changed."""


class Pruning(NamedTuple):
    confidence: float
    deviate: float
    """The normal deviate of that confidence."""
    least_piece: float
    mean_piece: float
    budget: Floats
    """The steps that are left for raising branches. A step takes a piece of a row down one level, or tallies it."""
    queue: Int32s
    estimates: Floats
    """Each node's errors, once it is pruned."""
    parents: Int32s
    listed: Int32s
    reached: Int32s
    shares: Floats
    heads: Int32s
    tails: Int32s
    """These two are by leaf: the list of rows that it would gain, or -1."""
    gainers: Int32s
    """The leaves that have such a list."""
    masses: Floats
    classes: Int32s


def new_pruning(tree: Tree, confidence: float, least_piece: float, budget: float, classes: int) -> Pruning:
    nodes, mean_piece = tree.used[NODES], float(tree.figures[0, WEIGHT] / tree.used[ITEMS])
    queue, parents, listed, reached, heads, tails, gainers = np.full((7, nodes), -1, np.int32)
    estimates, shares = np.full((2, nodes), _UNPRUNED)
    by_node = queue, estimates, parents, listed, reached, shares, heads, tails, gainers
    by_class = np.zeros(classes), np.empty(classes, np.int32)
    deviate = -statistics.NormalDist().inv_cdf(confidence)
    return Pruning(confidence, deviate, least_piece, mean_piece, np.array([budget]), *by_node, *by_class)


@helper
def _estimate(weight: float, errors: float, pruning: Pruning) -> float:
    """Exact for no errors, by the normal approximation from one on, and linear in between."""
    if weight <= 0:
        return 0.0
    least = max(errors, 1.0)
    estimate, rate, square = max(weight, least), (least + 0.5) / weight, pruning.deviate * pruning.deviate / weight
    if rate < 1:
        estimate = weight * (rate + square / 2 + math.sqrt(square * (rate - rate * rate + square / 4))) / (1 + square)
    if errors >= 1:
        return estimate
    return float((1 - errors) * weight * (1 - math.exp(math.log(pruning.confidence) / weight)) + errors * estimate)


@kernel
def prune(tree: Tree, pruning: Pruning, values: Floats, targets: Int32s, waiting: int, stop: Int64s) -> int:
    """Replace each subtree, from the bottom up, by a leaf or its largest branch, if that is estimated to do no worse.

    The nodes of a raised branch that gain rows are pruned again, which in a very deep tree would repeat without
    bound. So none is raised once the budget is spent.

    Start with -1 waiting. Returns how many nodes wait in the queue, which is more than 0 if the tree needs room.
    """
    keep_small()
    return _prune_all(refer(tree), refer(pruning), values, targets, waiting, stop)


@helper
def _prune_all(tree: Tree, pruning: Pruning, values: Floats, targets: Int32s, waiting: int, stop: Int64s) -> int:
    if waiting < 0:
        waiting = _enqueue(tree, pruning, 0, 0)
    while waiting and not stop[0]:
        node = wide(pruning.queue[waiting - 1])
        if not _prune(tree, pruning, node, values, targets):
            break
        waiting = _enqueue(tree, pruning, node, waiting - 1) if pruning.estimates[node] < 0 else waiting - 1
    return waiting


@helper
def _enqueue(tree: Tree, pruning: Pruning, node: int, waiting: int) -> int:
    """Put the node, and those below it that are not pruned, on the queue. Returns how many wait then."""
    queue, count = pruning.queue, waiting + 1
    queue[waiting] = node
    while waiting < count:
        own, waiting = index(queue[waiting]), waiting + 1
        for child in range(tree.links[own, CHILD], tree.links[own, CHILD] + tree.spans[own, BRANCHES]):
            pruning.parents[child] = own
            if pruning.estimates[child] < 0:
                queue[count], count = child, count + 1
    return count


@helper
def _prune(tree: Tree, pruning: Pruning, node: int, values: Floats, targets: Int32s) -> bool:
    """A node that takes its largest branch's place stays unpruned. Returns whether there was room to try that."""
    figures, estimates, own = tree.figures, pruning.estimates, index(node)
    if estimates[own] == _UNTALLIED:
        count = tally_subtree(tree, node, targets, pruning.masses, pruning.classes, pruning.listed)
        figures[own, WEIGHT], figures[own, RISK], figures[own, PREDICTION] = majority(
            pruning.masses, pruning.classes[:count]
        )
        estimates[own] = _UNPRUNED
        pruning.budget[0] -= figures[own, WEIGHT] / pruning.mean_piece
    as_leaf = _estimate(figures[own, WEIGHT], figures[own, RISK], pruning)
    if not tree.spans[own, BRANCHES]:
        estimates[own] = as_leaf
        return True
    as_tree, as_branch, used, largest, gainers = 0.0, as_leaf, tree.used[ITEMS], wide(tree.links[own, CHILD]), 0
    for child in range(largest, largest + tree.spans[own, BRANCHES]):
        as_tree += estimates[child]
        largest = child if figures[child, WEIGHT] * TIE >= figures[largest, WEIGHT] else largest
    if pruning.budget[0] > 0 and tree.spans[largest, BRANCHES]:
        gainers, as_branch = _send_others(tree, pruning, node, largest, values), estimates[largest]
        if gainers < 0:
            return False
    for leaf in pruning.gainers[:gainers]:
        as_branch += _estimate_with_gains(tree, pruning, wide(leaf), targets) - estimates[leaf]
    is_leaf = as_leaf <= min(as_tree, as_branch) + _SLACK
    is_raised = not is_leaf and as_branch <= as_tree + _SLACK
    for leaf in pruning.gainers[:gainers]:
        if is_raised:
            _take_gains(tree, pruning, wide(leaf), largest, targets)
        pruning.heads[leaf] = -1
    if is_raised:
        tree.numbers[own, 0] = tree.numbers[largest, 0]
        tree.links[own, TEST], tree.links[own, CHILD] = tree.links[largest, TEST], tree.links[largest, CHILD]
        for column in range(3):
            tree.spans[own, column] = tree.spans[largest, column]
        return True
    tree.used[ITEMS], estimates[own] = used, as_leaf if is_leaf else as_tree
    if is_leaf:
        count, tree.spans[own, FIRST] = list_subtree(tree, node, pruning.listed), -1
        for leaf in pruning.listed[1:count]:
            if not tree.spans[leaf, BRANCHES] and tree.spans[leaf, FIRST] >= 0:
                _append(tree, node, wide(tree.spans[leaf, FIRST]), wide(tree.spans[leaf, LAST]))
        note_leaf(tree, node, 0)
    return True


@helper
def _estimate_with_gains(tree: Tree, pruning: Pruning, leaf: int, targets: Int32s) -> float:
    """Its own rows are read only if another class could become the heaviest."""
    figures, masses, classes = tree.figures[leaf], pruning.masses, pruning.classes
    count = tally(tree, wide(pruning.heads[leaf]), targets, masses, classes, 0)
    right = figures[WEIGHT] - figures[RISK] + masses[int(figures[PREDICTION])]
    weight = figures[WEIGHT] + majority(masses, classes[:count])[0]
    if 2 * right < weight:
        count = tally(tree, wide(pruning.heads[leaf]), targets, masses, classes, 0)
        count = tally(tree, wide(tree.spans[leaf, FIRST]), targets, masses, classes, count)
        right = weight - majority(masses, classes[:count])[1]
        pruning.budget[0] -= weight / pruning.mean_piece
    return _estimate(weight, max(weight - right, 0.0), pruning)


@helper
def _take_gains(tree: Tree, pruning: Pruning, leaf: int, top: int, targets: Int32s) -> None:
    """Give the leaf its new rows, and count them in each node from there to below `top`."""
    figures, masses, node = tree.figures, pruning.masses, leaf
    listed = pruning.classes[: tally(tree, wide(pruning.heads[leaf]), targets, masses, pruning.classes, 0)]
    while node != top:
        for label in listed:
            figures[node, WEIGHT] += masses[label]
            figures[node, RISK] += masses[label] * (label != figures[node, PREDICTION])
        is_sure = 2 * TIE * figures[node, RISK] < figures[node, WEIGHT]
        pruning.estimates[node], node = _UNPRUNED if is_sure else _UNTALLIED, wide(pruning.parents[node])
    majority(masses, listed)
    _append(tree, leaf, wide(pruning.heads[leaf]), wide(pruning.tails[leaf]))


@helper
def _append(tree: Tree, leaf: int, first: int, last: int) -> None:
    if tree.spans[leaf, FIRST] < 0:
        tree.spans[leaf, FIRST] = first
    else:
        tree.nexts[tree.spans[leaf, LAST]] = first
    tree.spans[leaf, LAST] = last


@helper
def _send_others(tree: Tree, pruning: Pruning, node: int, largest: int, values: Floats) -> int:
    """Copy the other branches' rows to lists for the leaves of the largest. Returns how many gain, or -1 if no room."""
    listed, heads, shares, used, gainers, cost = pruning.listed, pruning.heads, pruning.shares, tree.used[ITEMS], 0, 0
    for child in range(tree.links[node, CHILD], tree.links[node, CHILD] + tree.spans[node, BRANCHES]):
        for leaf in listed[: list_subtree(tree, wide(child), listed) if child != largest else 0]:
            item = -1 if tree.spans[leaf, BRANCHES] else tree.spans[leaf, FIRST]
            while item >= 0:
                row, amount, item = tree.items[index(item)], tree.amounts[index(item)], tree.nexts[index(item)]
                least = pruning.least_piece / amount
                count, steps = share_out(tree, largest, values, wide(row), least, pruning.reached, shares)
                cost += steps
                for place in range(count):
                    if used == len(tree.items):
                        for gainer in pruning.gainers[:gainers]:
                            heads[gainer] = -1
                        return -1
                    target = index(pruning.reached[place])
                    tree.items[used], tree.amounts[used], tree.nexts[used] = row, amount * shares[place], heads[target]
                    if heads[target] < 0:
                        pruning.tails[target], pruning.gainers[gainers], gainers = used, target, gainers + 1
                    heads[target], used = used, used + 1
    pruning.budget[0] -= cost
    tree.used[ITEMS] = used
    return gainers
