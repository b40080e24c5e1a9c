"""Trees in memory: how they are laid out, stored and read back."""

from typing import Any, NamedTuple

import numpy as np

from dbmine.kernels.hints import keep_small, refer
from dbmine.kernels.jit import Floats, Int32s, Int64s, atomic_add, helper, index, kernel, wide

LEAF = -1
MISSING_LEFT, MISSING_RIGHT, SUBSET, MULTIWAY = range(4)
"""A split's test is four times its slot, plus one of these."""
LABEL, TEST, CHILD = 0, 2, 3
FIRST, LAST, BRANCHES = range(3)
WEIGHT, RISK, PREDICTION = range(3)
NODES, IS_SHARED, ITEMS = 0, 1, 8
MIXED, NUMBER = -1, -2
NO_LEVEL = 63


class Tree(NamedTuple):
    """A node's children are neighbours, and come after it."""

    numbers: Floats
    links: Int32s
    """Two views of the 16 bytes that a row needs of each node: the threshold in column 0, and then TEST and CHILD.

    In place of a threshold, a category has a bit for each level in its first branch, or all bits if they do not fit.
    A leaf is its own child, and its threshold is a NaN that holds its LABEL.
    """
    spans: Int32s
    """A split's items run from FIRST to before LAST. A leaf's form a list from FIRST, or -1, to LAST."""
    figures: Floats
    items: Int32s
    """A split's levels, ascending; or a leaf's classes or rows."""
    amounts: Floats
    """The weight of each of a leaf's items."""
    nexts: Int32s
    used: Int64s
    """How many NODES and ITEMS are taken. Threads may share these counts, if it IS_SHARED."""


class Stored(NamedTuple):
    """Nodes breadth first, as docs/model-format.md describes them."""

    tests: Int32s
    branches: Int32s
    lengths: Int32s
    numbers: Floats
    items: Int32s
    amounts: Floats
    figures: Floats


def new_tree(nodes: int, items: int) -> Tree:
    numbers, spans, used = np.empty((nodes, 2)), np.empty((nodes, 3), np.int32), np.zeros(2 * ITEMS, np.int64)
    listed, nexts = np.empty((2, items), np.int32)
    return Tree(numbers, numbers.view(np.int32), spans, np.empty((nodes, 3)), listed, np.empty(items), nexts, used)


def enlarged(tree: Tree) -> Tree:
    larger = new_tree(max(2 * tree.used[NODES], len(tree.spans)), 2 * max(tree.used[ITEMS], len(tree.items)))
    pairs: Any = zip(larger, tree, strict=True)
    for new, old in pairs:
        new[: len(old)] = old
    return larger


@helper
def take(tree: Tree, kind: int, count: int) -> int:
    """The first of this many more NODES or ITEMS. There may be no room for them."""
    if tree.used[IS_SHARED]:
        return atomic_add(tree.used, kind, count) - count  # type: ignore[no-any-return]
    tree.used[index(kind)] += count
    return tree.used[index(kind)] - count  # type: ignore[no-any-return]


@helper
def note_leaf(tree: Tree, node: int, label: int) -> None:
    tree.links[node, LABEL], tree.links[node, 1], tree.links[node, TEST], tree.links[node, CHILD] = label, -1, 0, node
    tree.spans[node, BRANCHES] = 0


@helper
def note_levels(tree: Tree, node: int) -> None:
    bits = -1 if tree.links[node, TEST] & 3 == MULTIWAY else 0
    for item in range(tree.spans[node, FIRST], tree.spans[node, LAST]):
        bits |= 1 << tree.items[item] if tree.items[item] < NO_LEVEL else -1
    tree.links[node, 0], tree.links[node, 1] = bits, bits >> 32


@helper
def list_subtree(tree: Tree, node: int, listed: Int32s) -> int:
    """The node and all below it, breadth first. Returns their number."""
    listed[0], done, count = node, 0, 1
    while done < count:
        own, done = index(listed[index(done)]), done + 1
        for branch in range(tree.spans[own, BRANCHES]):
            listed[index(count)], count = tree.links[own, CHILD] + branch, count + 1
    return count


@helper
def tally(tree: Tree, item: int, targets: Int32s, masses: Floats, classes: Int32s, count: int) -> int:
    """Add a list of items to `masses` by class, and list the classes that are new there. Returns how many are listed.

    The items are rows if there are targets.
    """
    while item >= 0:
        label, amount = tree.items[index(item)], tree.amounts[index(item)]
        label, item = targets[index(label)] if len(targets) else label, tree.nexts[index(item)]
        if masses[index(label)] == 0 and amount > 0:
            classes[index(count)], count = label, count + 1
        masses[index(label)] += amount
    return count


@helper
def tally_subtree(tree: Tree, node: int, targets: Int32s, masses: Floats, classes: Int32s, listed: Int32s) -> int:
    count = 0
    for below in listed[: list_subtree(tree, node, listed)]:
        if not tree.spans[index(below), BRANCHES]:
            count = tally(tree, wide(tree.spans[index(below), FIRST]), targets, masses, classes, count)
    return count


@helper
def majority(masses: Floats, classes: Int32s) -> tuple[float, float, int]:
    """The whole weight, that outside the heaviest class, and that class, the first of equals. It clears `masses`."""
    whole, most, best = 0.0, 0.0, 0
    for label in classes:
        mass, masses[index(label)] = masses[index(label)], 0
        whole += mass
        if mass > most or (mass == most and label < best):
            most, best = mass, label
    return whole, whole - most, best


def store(tree: Tree, strengths: Floats, bar: float, targets: Int32s, class_count: int, has_figures: bool) -> Stored:
    """The tree from node 0, less the splits whose strength, if any are given, is at most the bar."""
    nodes, items = tree.used[NODES], tree.used[ITEMS]
    if has_figures:
        items += np.count_nonzero(tree.figures[:nodes, WEIGHT] == 0) * class_count
    (tests, branches, lengths), figures = np.empty((3, nodes), np.int32), np.empty((nodes * has_figures, 3))
    whole = Stored(tests, branches, lengths, np.empty(nodes), np.empty(items, np.int32), np.empty(items), figures)
    scratch = np.empty((3, nodes), np.int32), np.zeros(class_count), np.empty(class_count, np.int32)
    nodes, items = _store_tree(tree, strengths, bar, targets, whole, *scratch)
    return Stored(
        *(array[: items if name in ("items", "amounts") else nodes] for name, array in whole._asdict().items())
    )


@kernel
def _store_tree(
    tree: Tree,
    strengths: Floats,
    bar: float,
    targets: Int32s,
    out: Stored,
    scratch: Int32s,
    masses: Floats,
    classes: Int32s,
) -> tuple[int, int]:
    keep_small()
    return _store(refer(tree), strengths, bar, targets, out, scratch, masses, classes)


@helper
def _store(
    tree: Tree,
    strengths: Floats,
    bar: float,
    targets: Int32s,
    out: Stored,
    scratch: Int32s,
    masses: Floats,
    classes: Int32s,
) -> tuple[int, int]:
    queue, parents, listed = scratch[0], scratch[1], scratch[2]
    queue[0], parents[0], count, done, items = 0, 0, 1, 0, 0
    while done < count:
        node, place, first = queue[index(done)], index(done), items
        own = index(node)
        branches, prediction = tree.spans[own, BRANCHES], tree.figures[own, PREDICTION]
        if branches and not (len(strengths) and strengths[own] <= bar):
            out.tests[place], out.branches[place] = tree.links[own, TEST], branches
            out.numbers[place] = 0.0 if tree.links[own, TEST] & SUBSET else tree.numbers[own, 0]
            for branch in range(branches):
                queue[index(count)], parents[index(count)], count = tree.links[own, CHILD] + branch, node, count + 1
            for item in range(tree.spans[own, FIRST], tree.spans[own, LAST]):
                out.items[items], out.amounts[items], items = tree.items[item], 0, items + 1
        else:
            # A leaf that no row reached predicts as its parent would.
            source = node if tree.figures[own, WEIGHT] > 0 else parents[place]
            prediction = tree.figures[index(source), PREDICTION]
            out.tests[place], out.branches[place], out.numbers[place] = LEAF, 0, prediction
            for label in classes[: tally_subtree(tree, wide(source), targets, masses, classes, listed)]:
                out.items[index(items)], out.amounts[index(items)] = label, masses[index(label)]
                masses[index(label)], items = 0, items + 1
        out.lengths[place], done = items - first, done + 1
        if len(out.figures):
            out.figures[place, WEIGHT], out.figures[place, RISK] = tree.figures[own, WEIGHT], tree.figures[own, RISK]
            out.figures[place, PREDICTION] = prediction
    return count, items


@kernel
def load(stored: Stored, sizes: Int32s, levels: Int32s, classes: int, is_hard: bool, tree: Tree, roots: Int64s) -> bool:
    """Append stored trees, whose arrays' lengths agree, and note each one's root and depth. Returns if they are sound.

    A leaf's LABEL is its class if it has one only, or if votes are hard. Otherwise it is MIXED, or a NUMBER.
    """
    keep_small()
    return _load(refer(stored), sizes, levels, classes, is_hard, refer(tree), roots)


@helper
def _load(
    stored: Stored, sizes: Int32s, levels: Int32s, classes: int, is_hard: bool, tree: Tree, roots: Int64s
) -> bool:
    base, item_base, node, item = tree.used[NODES], tree.used[ITEMS], 0, 0
    for number in range(len(sizes)):
        roots[number, 0], roots[number, 1], child, end = base + node, 0, node + 1, node + sizes[number]
        next_level = child
        while node < end:
            if node == next_level:
                roots[number, 1], next_level = roots[number, 1] + 1, child
            test, branches, length = stored.tests[node], stored.branches[node], stored.lengths[node]
            own, is_leaf, value, first = index(base + node), test == LEAF, stored.numbers[node], item_base + item
            if not (node < child and 0 <= length <= len(stored.items) - item and abs(value) <= 1e300):
                return False
            if not (branches == 0 if is_leaf else _is_split(test, branches, length, levels)):
                return False
            limit, previous, weight = max(classes, 1) if is_leaf else levels[test >> 2], -1, 0.0
            for offset in range(length):
                listed, amount = stored.items[item + offset], stored.amounts[item + offset]
                if not (previous < listed < limit and 0 <= amount <= 1e100):
                    return False
                tree.items[first + offset], tree.amounts[first + offset] = listed, amount
                tree.nexts[first + offset] = first + offset + 1 if offset + 1 < length else -1
                previous, weight = -1 if is_leaf else listed, weight + amount
            tree.links[own, TEST], tree.links[own, CHILD], tree.numbers[own, 0] = test, base + child, value
            tree.spans[own, FIRST], tree.spans[own, LAST], tree.spans[own, BRANCHES] = first, first + length, branches
            for figure in range(3 if len(stored.figures) else 0):
                tree.figures[own, figure] = stored.figures[node, figure]
            if is_leaf:
                if not (weight > 0 and (classes == 0 or 0 <= value < classes)):
                    return False
                note_leaf(tree, base + node, NUMBER if not classes else int(value) if is_hard or length == 1 else MIXED)
                if not classes:
                    tree.figures[own, PREDICTION] = value
            elif test & SUBSET:
                note_levels(tree, base + node)
            node, child, item = node + 1, child + branches, item + length
        if child != end:
            return False
    tree.used[NODES], tree.used[ITEMS] = base + node, item_base + item
    return True


@helper
def _is_split(test: int, branches: int, length: int, levels: Int32s) -> bool:
    if not 0 <= test >> 2 < len(levels) or (test & 3 >= SUBSET) != (levels[test >> 2] > 0):
        return False
    if test & 3 == MULTIWAY:
        return bool(length >= 2 and branches == length + (length < levels[test >> 2]))
    return branches == 2 and (length > 0) == (test & 3 == SUBSET)
