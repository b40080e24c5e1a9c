"""CART's cost-complexity pruning (Breiman and others, 1984), for a loaded tree."""

import math

import numpy as np

from dbmine.kernels.cuts import CLASSES, NUMBERS
from dbmine.kernels.jit import Floats, Int32s, helper, index, kernel, wide
from dbmine.kernels.nodes import BRANCHES, CHILD, PREDICTION, RISK, Tree


@kernel
def weakest_links(tree: Tree) -> tuple[Floats, Int32s]:
    """For each node, the price of a leaf from which on it is not split; and its parent.

    From the bottom up, a split absorbs the groups of splits below that gain more for each split than its own group
    does, since they can only be had together with it. The other groups wait in a skew heap.
    """
    count = len(tree.spans)
    strengths, gains, sizes = np.zeros(count), np.empty(count), np.empty(count)
    heaps, tops, parents = np.full((count, 2), -1, np.int32), np.full(count, -1, np.int32), np.zeros(count, np.int32)
    for node in range(count - 1, -1, -1):
        if tree.spans[node, BRANCHES]:
            gain, size, top = tree.figures[node, RISK], 1.0, -1
            for child in range(tree.links[node, CHILD], tree.links[node, CHILD] + 2):
                gain, parents[child] = gain - tree.figures[child, RISK], node
                top = _merge(heaps, strengths, top, wide(tops[child]))
            while top >= 0 and strengths[top] * size >= gain:
                gain, size = gain + gains[top], size + sizes[top]
                top = _merge(heaps, strengths, wide(heaps[top, 0]), wide(heaps[top, 1]))
            gains[node], sizes[node], strengths[node] = gain, size, gain / size
            heaps[node, 0], tops[node] = top, node
    for node in range(count):
        is_real = strengths[node] > 1e-12 * tree.figures[node, RISK]
        strengths[node] = min(strengths[node], strengths[parents[node]]) if is_real else 0.0
    return strengths, parents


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
def node_losses(
    tree: Tree, parents: Int32s, leaves: Int32s, task: int, truths: Floats, events: Floats, weights: Floats
) -> Floats:
    """What each node would lose as a leaf on some rows: the sum of the losses, and of their squares."""
    losses = np.zeros((2, len(parents)))
    for row in range(len(leaves)):
        node, truth = wide(leaves[row]), truths[row]
        while node >= 0:
            prediction = tree.figures[index(node), PREDICTION]
            if task == CLASSES:
                loss = 0.0 if prediction == truth else 1.0
            elif task == NUMBERS:
                loss = (prediction - truth) ** 2
            else:
                loss = 2 * (prediction * truth - (1 + math.log(prediction * truth) if events[row] else 0.0))
            losses[0, index(node)] += weights[row] * loss
            losses[1, index(node)] += (weights[row] * loss) ** 2
            node = parents[index(node)] if node else -1
    return losses
