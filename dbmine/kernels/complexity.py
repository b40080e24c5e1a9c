"""CART's cost-complexity pruning (Breiman and others, 1984), for a tree as it was grown."""

import math

import numpy as np

from dbmine.kernels.cuts import CLASSES, NUMBERS
from dbmine.kernels.hints import keep_small, refer
from dbmine.kernels.jit import Floats, Int32s, helper, index, kernel, wide
from dbmine.kernels.nodes import BRANCHES, CHILD, NODES, PREDICTION, RISK, TEST, Tree, list_subtree
from dbmine.kernels.routes import child_for

_GAIN, _SIZE = range(2)
_TOP = 2
"""The column of `heaps` after a group's two branches: the top of the heap of a node's groups."""


def weakest_links(tree: Tree) -> tuple[Floats, Floats, Int32s]:
    """For each node, the price of a leaf from which on it is not split, and its parent's; and the nodes breadth first.

    From the bottom up, a split absorbs the groups of splits below that gain more for each split than its own group
    does, since they can only be had together with it. The other groups wait in a skew heap.
    """
    count = tree.used[NODES]
    strengths, above, order = np.zeros(count), np.full(count, np.inf), np.empty(count, np.int32)
    count = _weakest_links(tree, strengths, above, order, np.full((count, 3), -1, np.int32), np.empty((count, 2)))
    return strengths, above, order[:count]


@kernel
def _weakest_links(tree: Tree, strengths: Floats, above: Floats, order: Int32s, heaps: Int32s, groups: Floats) -> int:
    keep_small()
    return _link(refer(tree), strengths, above, order, heaps, groups)


@helper
def _link(tree: Tree, strengths: Floats, above: Floats, order: Int32s, heaps: Int32s, groups: Floats) -> int:
    count = list_subtree(tree, 0, order)
    for place in range(count):
        node = index(order[count - 1 - place])
        if tree.spans[node, BRANCHES]:
            left = tree.links[node, CHILD]
            gain, size = tree.figures[node, RISK] - tree.figures[left, RISK] - tree.figures[left + 1, RISK], 1.0
            top = _merge(heaps, strengths, wide(heaps[left, _TOP]), wide(heaps[left + 1, _TOP]))
            while top >= 0 and strengths[top] * size >= gain:
                gain, size = gain + groups[top, _GAIN], size + groups[top, _SIZE]
                top = _merge(heaps, strengths, wide(heaps[top, 0]), wide(heaps[top, 1]))
            groups[node, _GAIN], groups[node, _SIZE], strengths[node] = gain, size, gain / size
            heaps[node, 0], heaps[node, _TOP] = top, node
    for place in range(count):
        node = index(order[place])
        is_real = strengths[node] > 1e-12 * tree.figures[node, RISK]
        strengths[node] = min(strengths[node], above[node]) if is_real else 0.0
        for branch in range(tree.spans[node, BRANCHES]):
            above[tree.links[node, CHILD] + branch] = strengths[node]
    return count


@helper
def _merge(heaps: Int32s, strengths: Floats, one: int, other: int) -> int:
    top = last = -1
    while one >= 0 or other >= 0:
        if one < 0 or (other >= 0 and strengths[other] > strengths[one]):
            one, other = other, one
        if last < 0:
            top = one
        else:
            heaps[last, 0] = one
        if other < 0:
            break
        last, one = one, wide(heaps[one, 1])
        heaps[last, 1] = heaps[last, 0]
    return top


@kernel
def add_losses(tree: Tree, task: int, values: Floats, rows: Int32s, facts: Floats, losses: Floats) -> None:
    """Add what each node would lose as a leaf on some rows: the sum of the losses, and of their squares.

    `facts` has each one's truth, event and weight.
    """
    keep_small()
    _add_losses(refer(tree), task, values, rows, facts, losses)


@helper
def _add_losses(tree: Tree, task: int, values: Floats, rows: Int32s, facts: Floats, losses: Floats) -> None:
    for place in range(len(rows)):
        node, truth, event, weight = 0, facts[0, place], facts[1, place], facts[2, place]
        while True:
            prediction = tree.figures[index(node), PREDICTION]
            if task == CLASSES:
                loss = weight * (prediction != truth)
            elif task == NUMBERS:
                loss = weight * (prediction - truth) * (prediction - truth)
            else:
                loss = weight * 2 * (prediction * truth - (1 + math.log(prediction * truth) if event else 0.0))
            losses[index(node), 0] += loss
            losses[index(node), 1] += loss * loss
            if not tree.spans[index(node), BRANCHES]:
                break
            node = child_for(tree, node, values[index(rows[place]), index(tree.links[index(node), TEST] >> 2)])
