"""Sending rows down trees."""

import math
from typing import NamedTuple

import numpy as np

from dbmine.kernels.hints import refer
from dbmine.kernels.jit import Floats, Int32s, Int64s, helper, index, kernel, prefetch, wide
from dbmine.kernels.lanes import at
from dbmine.kernels.nodes import (
    BRANCHES,
    CHILD,
    FIRST,
    LABEL,
    LAST,
    MULTIWAY,
    NO_LEVEL,
    NUMBER,
    PREDICTION,
    SUBSET,
    TEST,
    WEIGHT,
    Tree,
)

CAREFUL, SHARING = 1, 2
"""The bits of a mode: whether there are categories or missing values, and whether rows with one are shared out."""
_CHUNK = 256
_STARTS, _ENDS, _NODES, _OWN_STARTS, _PLACES = range(5)


class Forest(NamedTuple):
    """The loaded trees of some models."""

    tree: Tree
    roots: Int64s
    """Each tree's first node and depth."""
    votes: Floats
    firsts: Int64s
    """Each model's first tree, and then their number."""
    mode: int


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
def child_for(tree: Tree, node: int, value: float) -> int:
    test = tree.links[index(node), TEST]
    if test & SUBSET:
        branch = _level_branch(tree, node, value)
    else:
        branch = wide(value > tree.numbers[index(node), 0]) | (wide(value != value) & test)
    return tree.links[index(node), CHILD] + branch  # type: ignore[no-any-return]


@helper
def _descend(tree: Tree, root: int, depth: int, values: Floats, mode: int, scratch: Int32s, count: int) -> None:
    """From the _STARTS of some rows among the values, their _ENDS: a leaf, or a split that shares them out.

    All rows take one step before any takes the next, so that no step waits for the one before, or guesses its way.
    Those that have arrived tread on the spot, until they are enough to be worth sorting out.
    """
    ends, nodes, starts, is_sorted = scratch[_ENDS], scratch[_ENDS], scratch[_STARTS], False
    for place in range(count):
        nodes[place] = root
    while count:
        moving = count
        while depth and 3 * moving > 2 * count:
            if mode:
                moving = _step(tree, values, nodes[:count], starts, mode)
            else:
                moving = _step(tree, values, nodes[:count], starts, 0)
            depth -= 1
        for active in range(count * is_sorted):
            ends[index(scratch[_PLACES, active])] = nodes[active]
        kept = 0
        for active in range(count * (depth > 0 and moving > 0)):
            node, start, place = nodes[active], starts[active], scratch[_PLACES, active] if is_sorted else active
            scratch[_NODES, index(kept)], scratch[_OWN_STARTS, index(kept)] = node, start
            scratch[_PLACES, index(kept)] = place
            kept += at(tree.links, 4 * node + CHILD) != node
        nodes, starts, count, is_sorted = scratch[_NODES], scratch[_OWN_STARTS], kept, True


@helper
def _step(tree: Tree, values: Floats, nodes: Int32s, starts: Int32s, mode: int) -> int:
    """Returns how many rows moved."""
    moving = 0
    for active in range(len(nodes)):
        node = wide(nodes[active])
        test = wide(at(tree.links, 4 * node + TEST))
        value = at(values, starts[active] + (test >> 2))
        branch = wide(value > at(tree.numbers, 2 * node))
        if mode:
            level, is_category = int(value if 0 <= value < NO_LEVEL else NO_LEVEL), -(test >> 1 & 1)
            bits = wide(at(tree.links, 4 * node + (level >> 5)))
            branch |= wide(value != value) & test
            branch ^= (branch ^ (~bits >> (level & 31) & 1)) & is_category
            if at(tree.links, 4 * node + 1) & is_category < 0:
                branch = _level_branch(tree, node, value)
            if mode & SHARING and value != value:
                continue
        child = at(tree.links, 4 * node + CHILD) + branch
        nodes[active], moving = child, moving + (child != node)
        prefetch(tree.numbers, 2 * child)
    return moving


@helper
def share_out(
    tree: Tree, node: int, values: Floats, row: int, least: float, leaves: Int32s, shares: Floats
) -> tuple[int, int]:
    """The leaves that a row reaches, with its share in each, if a missing value takes every branch by its weight.

    A share below `least` takes the heaviest branch whole. Returns the number of leaves, and of steps.
    """
    leaves[0], shares[0], done, count, steps = node, 1, 0, 1, 0
    while done < count:
        node, steps = wide(leaves[done]), steps + 1
        test, child = tree.links[index(node), TEST], tree.links[index(node), CHILD]
        value = values[index(row), index(test >> 2)]
        if child == node:
            done += 1
        elif value == value:
            leaves[done] = child_for(tree, node, value)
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
    return count, steps


def new_scratch() -> Int32s:
    return np.empty((5, _CHUNK), np.int32)


@kernel
def find_leaves(tree: Tree, values: Floats, rows: Int32s, mode: int, scratch: Int32s, leaves: Int32s) -> None:
    """For ascending rows, and the tree at node 0, which shares no rows."""
    own, done = refer(tree), 0
    while done < len(rows):
        count = 0
        while count < min(_CHUNK, len(rows) - done) and (rows[done + count] - rows[done]) * values.shape[1] < 1 << 30:
            scratch[_STARTS, count], count = (rows[done + count] - rows[done]) * values.shape[1], count + 1
        _descend(own, 0, len(tree.spans), values[rows[done] :], mode, scratch, count)
        for place in range(count):
            leaves[index(done + place)] = scratch[_ENDS, place]
        done += count


def vote(forest: Forest, values: Floats, cuts: Int64s, owners: Int64s, totals: Floats) -> None:
    """Add up what each run's owner's trees give its rows."""
    room = len(forest.tree.spans) if forest.mode & SHARING else 0
    _vote_in_runs(forest, values, cuts, owners, totals, new_scratch(), np.empty(room, np.int32), np.empty(room))


@kernel
def _vote_in_runs(
    forest: Forest,
    values: Floats,
    cuts: Int64s,
    owners: Int64s,
    totals: Floats,
    scratch: Int32s,
    leaves: Int32s,
    shares: Floats,
) -> None:
    tree = refer(forest.tree)
    mode, size = forest.mode | (CAREFUL if _any_missing(values) else 0), min(_CHUNK, (1 << 30) // values.shape[1])
    for row in range(size):
        scratch[_STARTS, row] = row * values.shape[1]
    for run in range(len(owners)):
        for number in range(forest.firsts[owners[run]], forest.firsts[owners[run] + 1]):
            for first in range(cuts[run], cuts[run + 1], size):
                last, root = min(first + size, cuts[run + 1]), forest.roots[number, 0]
                _descend(tree, root, forest.roots[number, 1], values[first:last], mode, scratch, last - first)
                _vote(
                    tree, forest.votes[number], values[first:last], scratch[_ENDS], leaves, shares, totals[first:last]
                )


@helper
def _any_missing(values: Floats) -> bool:
    count = 0
    for place in range(values.size):
        count += at(values, place) != at(values, place)
    return count > 0


@helper
def _vote(
    tree: Tree, vote: float, values: Floats, ends: Int32s, leaves: Int32s, shares: Floats, totals: Floats
) -> None:
    for row in range(len(values)):
        end = wide(ends[row])
        if not len(leaves) or at(tree.links, 4 * end + CHILD) == end:
            _add(tree, end, vote, totals[row])
        else:
            for reached in range(share_out(tree, end, values, row, 0.0, leaves, shares)[0]):
                _add(tree, wide(leaves[reached]), vote * shares[reached], totals[row])


@helper
def _add(tree: Tree, leaf: int, vote: float, totals: Floats) -> None:
    label = at(tree.links, 4 * leaf + LABEL)
    if label >= 0:
        totals[index(label)] += vote
    elif label == NUMBER:
        totals[0] += vote * at(tree.figures, 3 * leaf + PREDICTION)
    else:
        first, last, weight = tree.spans[index(leaf), FIRST], tree.spans[index(leaf), LAST], 0.0
        for item in range(first, last):
            weight += at(tree.amounts, item)
        for item in range(first, last):
            totals[index(at(tree.items, item))] += vote * (at(tree.amounts, item) / weight)


@kernel
def conclude(totals: Floats, cuts: Int64s, owners: Int64s, firsts: Int64s, is_boosted: bool) -> None:
    """Turn totals into means over each owner's trees. Boosted votes estimate log odds, and become probabilities."""
    width = totals.shape[1]
    for run in range(len(owners)):
        trees = firsts[owners[run] + 1] - firsts[owners[run]]
        for row in range(cuts[run], cuts[run + 1]):
            own, peak, whole = totals[index(row)], 0.0, 0.0 if is_boosted else float(trees)
            if is_boosted:
                for label in range(width):
                    peak = max(peak, own[label])
                for label in range(width):
                    own[label] = math.exp(own[label] - peak)
                    whole += own[label]
            for label in range(width):
                own[label] /= whole
