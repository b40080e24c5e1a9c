"""Sending rows down trees."""

import math

import numpy as np

from dbmine.kernels.jit import Floats, Int32s, Int64s, helper, index, kernel, prefetch, wide
from dbmine.kernels.lanes import at
from dbmine.kernels.nodes import BRANCHES, CHILD, FIRST, LAST, LEAF, MIXED, MULTIWAY, SUBSET, TEST, WEIGHT, Tree

_CHUNK = 1024


@helper
def _level_branch(tree: Tree, node: int, level: float) -> int:
    """A level that is not listed takes the last branch."""
    first, size = tree.spans[index(node), FIRST], tree.spans[index(node), LAST] - tree.spans[index(node), FIRST]
    place = wide(first)
    while size > 1:
        half = size >> 1
        place, size = place + half * (tree.items[index(place + half)] <= level), size - half
    own = (place - first) * (tree.links[index(node), TEST] & 3 == MULTIWAY)
    return wide(own if tree.items[index(place)] == level else tree.spans[index(node), BRANCHES] - 1)


@helper
def _descend(
    tree: Tree, root: int, values: Floats, rows: Int32s, is_sharing: bool, ends: Int32s, scratch: Int32s
) -> None:
    """Where each row ends: at a leaf, or at a split that shares it out.

    All rows take one step before any takes the next, so that no step waits for the one before, or guesses its way.
    """
    nodes, places, count, width = scratch[0], scratch[1], len(rows), values.shape[1]
    for place in range(count):
        nodes[place], places[place] = root, place
    while count:
        kept = 0
        for active in range(count):
            node, place = wide(nodes[active]), places[active]
            test, ends[index(place)] = at(tree.links, 4 * node + TEST), node
            split = max(test, 0)
            value = at(values, rows[index(place)] * width + (split >> 2))
            branch, goes_on = wide(value > at(tree.numbers, 2 * node)), test >= 0
            if (split & SUBSET) | (value != value):
                branch = _level_branch(tree, node, value) if split & SUBSET else split & 1
                goes_on &= not (is_sharing and value != value)
            child = at(tree.links, 4 * node + CHILD) + branch
            prefetch(tree.numbers, 2 * child)
            nodes[index(kept)], places[index(kept)] = child, place
            kept += goes_on
        count = kept


@helper
def share_out(tree: Tree, node: int, values: Floats, row: int, least: float, leaves: Int32s, shares: Floats) -> int:
    """The leaves that a row reaches, with its share in each, if a missing value takes every branch by its weight.

    A share below `least` takes the heaviest branch whole. Returns the number of leaves.
    """
    leaves[0], shares[0], done, count = node, 1, 0, 1
    while done < count:
        node = wide(leaves[done])
        test, child = tree.links[index(node), TEST], tree.links[index(node), CHILD]
        value = values[index(row), index(max(test, 0) >> 2)]
        if test == LEAF:
            done += 1
        elif value == value:
            leaves[done] = child + (
                _level_branch(tree, node, value) if test & SUBSET else value > tree.numbers[node, 0]
            )
        else:
            whole, heaviest, share, branches = 1e-300, child, shares[done], tree.spans[node, BRANCHES]
            for other in range(child, child + branches):
                whole += tree.figures[other, WEIGHT]
                heaviest = other if tree.figures[other, WEIGHT] > tree.figures[heaviest, WEIGHT] else heaviest
            leaves[done] = heaviest
            for other in range(child, child + branches * (share >= least * branches)):
                if other != heaviest and tree.figures[other, WEIGHT] > 0:
                    leaves[count], shares[count] = other, share * tree.figures[other, WEIGHT] / whole
                    shares[done], count = shares[done] - shares[count], count + 1
    return count


@kernel
def find_leaves(tree: Tree, values: Floats, rows: Int32s) -> Int32s:
    """For the tree at node 0, which shares no rows."""
    leaves, scratch = np.empty(len(rows), np.int32), np.empty((2, _CHUNK), np.int32)
    for first in range(0, len(rows), _CHUNK):
        _descend(tree, 0, values, rows[first : first + _CHUNK], False, leaves[first : first + _CHUNK], scratch)
    return leaves


@kernel
def vote(
    tree: Tree, roots: Int64s, firsts: Int64s, values: Floats, cuts: Int64s, owners: Int64s, room: int, totals: Floats
) -> None:
    """Add up what loaded trees give each row. A run's owner has the roots from firsts[owner] to the next one's.

    `room` is the size of the largest tree if they share rows with a missing value, and otherwise 0.
    """
    scratch, leaves, shares = np.empty((4, _CHUNK), np.int32), np.empty(room, np.int32), np.empty(room)
    for row in range(_CHUNK):
        scratch[3, row] = row
    for run in range(len(owners)):
        for root in roots[firsts[owners[run]] : firsts[owners[run] + 1]]:
            for first in range(cuts[run], cuts[run + 1], _CHUNK):
                last = min(first + _CHUNK, cuts[run + 1])
                _vote(tree, root, values[first:last], scratch, leaves, shares, totals[first:last])


@helper
def _vote(
    tree: Tree, root: int, values: Floats, scratch: Int32s, leaves: Int32s, shares: Floats, totals: Floats
) -> None:
    ends = scratch[2]
    _descend(tree, root, values, scratch[3, : len(values)], len(leaves) > 0, ends, scratch)
    for row in range(len(values)):
        if tree.links[index(ends[row]), TEST] == LEAF:
            _add(tree, wide(ends[row]), 1.0, totals[row])
        else:
            for reached in range(share_out(tree, wide(ends[row]), values, row, 0.0, leaves, shares)):
                _add(tree, wide(leaves[reached]), shares[reached], totals[row])


@helper
def _add(tree: Tree, leaf: int, share: float, totals: Floats) -> None:
    label, amount = at(tree.links, 4 * leaf + CHILD), share * at(tree.numbers, 2 * leaf)
    if label != MIXED:
        totals[index(label)] += amount
    else:
        for item in range(tree.spans[index(leaf), FIRST], tree.spans[index(leaf), LAST]):
            totals[index(tree.items[index(item)])] += amount * tree.amounts[index(item)]


@kernel
def conclude(totals: Floats, cuts: Int64s, owners: Int64s, trees: Int64s, is_boosted: bool) -> None:
    """Turn totals into means over each owner's trees. Boosted votes estimate log odds, and become probabilities."""
    width = totals.shape[1]
    for run in range(len(owners)):
        for row in range(cuts[run], cuts[run + 1]):
            own, peak, whole = totals[index(row)], 0.0, 0.0 if is_boosted else float(trees[owners[run]])
            if is_boosted:
                for label in range(width):
                    peak = max(peak, own[label])
                for label in range(width):
                    own[label] = math.exp(own[label] - peak)
                    whole += own[label]
            for label in range(width):
                own[label] /= whole
