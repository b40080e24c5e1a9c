"""Splitting a node: writing its test, and dealing its rows out to its children."""

from dbmine.kernels.bench import (
    BY_VALUE,
    CODE,
    DEPTH,
    END,
    HAS_MISSING,
    LIFT,
    NEXT_CODE,
    NODE,
    SHARED_END,
    SHARED_START,
    START,
    Bench,
    Rules,
    Table,
)
from dbmine.kernels.bins import Codes
from dbmine.kernels.hints import keep_apart
from dbmine.kernels.histogram import list_seen
from dbmine.kernels.jit import Floats, Int32s, Int64s, helper, index, mix, shift_right
from dbmine.kernels.nodes import (
    BRANCHES,
    CHILD,
    FIRST,
    ITEMS,
    LAST,
    MISSING_LEFT,
    MISSING_RIGHT,
    MULTIWAY,
    NODES,
    SUBSET,
    TEST,
    Tree,
    note_levels,
    take,
)
from dbmine.kernels.thresholds import threshold

PAUSED, TREE_FULL, BENCH_FULL, TOO_DEEP = range(4)
"""Why growing stopped."""
_SHARED = -1


@helper
def split(
    table: Table, rules: Rules, bench: Bench, tree: Tree, top: int, rows: Int32s, weights: Floats, slot: int
) -> int:
    """Replace the top of the stack by its children, unless there is no room."""
    found, codes, levels, task = bench.found[slot], table.codes[slot], table.levels[slot], bench.pending[top]
    node, start, depth = task[NODE], task[START], task[DEPTH]
    branches, listed, kind, number = 2, 0, MISSING_LEFT if found[LIFT] else MISSING_RIGHT, 0.0
    if levels:
        listed = _place_levels(bench, codes, rows, levels, rules.is_multiway, found[LIFT] > 0)
        branches, kind = (listed + (listed < levels), MULTIWAY) if rules.is_multiway else (2, SUBSET)
    else:
        number = threshold(table, rows, slot, found, not rules.tries)
    if top + branches > len(bench.pending):
        return BENCH_FULL
    child, first = take(tree, NODES, branches), take(tree, ITEMS, listed) if listed else 0
    if child + branches > len(tree.spans) or first + listed > len(tree.items):
        return TREE_FULL
    for place in range(listed):
        tree.items[first + place] = bench.order[place] - 1
    tree.numbers[node, 0], tree.links[node, TEST], tree.links[node, CHILD] = number, 4 * slot + kind, child
    tree.spans[node, FIRST], tree.spans[node, LAST], tree.spans[node, BRANCHES] = first, first + listed, branches
    if levels:
        note_levels(tree, node)
    children, is_shared = bench.pending[top : top + branches], rules.is_multiway and found[HAS_MISSING] > 0
    for branch in range(branches):
        children[branch, NODE], children[branch, DEPTH] = child + branch, depth + 1
        children[branch, SHARED_START] = children[branch, SHARED_END] = start
    if not (rules.is_multiway and (levels or is_shared)):
        left = _part(table, bench, rows, weights, slot, number)
        children[0, START], children[0, END] = start, start + left
        children[1, START], children[1, END] = start + left, start + len(rows)
        return PAUSED
    for place in range(len(rows)):
        own = codes[index(rows[place])]
        if levels:
            bench.labels[place] = bench.places[own]
        else:
            bench.labels[place] = table.values[rows[place], slot] > number if own else _SHARED
    _deal(bench, rows, weights, start, children, bench.shares[top : top + branches], rules.least_piece, is_shared)
    return PAUSED


@helper
def _part(table: Table, bench: Bench, rows: Int32s, weights: Floats, slot: int, number: float) -> int:
    """Put the rows that go left first, and return their number."""
    keep_apart()
    found, codes, values, places = bench.found[slot], table.codes[slot], table.values, bench.places
    spare_rows, spare_weights, left, right = bench.picks[0], bench.keys[0], 0, 0
    # A number's code decides, except in the one bin that is cut inside.
    code, is_category, is_lifted = int(found[CODE]), table.levels[slot] > 0, found[LIFT] > 0
    cut_code = code if found[CODE] == found[NEXT_CODE] else -1
    for place in range(len(rows)):
        row, weight = rows[place], weights[place]
        if is_category:
            goes_right = places[codes[index(row)]] != 0
        elif code == BY_VALUE or codes[index(row)] == cut_code:
            goes_right = values[index(row), index(slot)] > number
        else:
            goes_right = (codes[index(row)] > code) | ((codes[index(row)] == 0) & (not is_lifted))
        rows[index(left)] = spare_rows[index(right)] = row
        weights[index(left)] = spare_weights[index(right)] = weight
        left, right = left + 1 - goes_right, right + goes_right
    for place in range(right):
        rows[index(left + place)], weights[index(left + place)] = spare_rows[place], spare_weights[place]
    return left


@helper
def _place_levels(bench: Bench, codes: Codes, rows: Int32s, levels: int, is_multiway: bool, is_flipped: bool) -> int:
    """Give each code its branch in `places`. Leaves in `order` those that the split lists, and returns their number."""
    for row in rows:
        bench.seen[codes[index(row)]] = 1
    listed = 0
    for code in bench.order[: list_seen(bench, levels + 1)]:
        if is_multiway:
            bench.places[code] = listed if code else _SHARED
        else:
            bench.places[code] = bench.sides[code] ^ is_flipped
        bench.order[listed] = code
        listed += code > 0 and (is_multiway or bench.places[code] == 0)
    return listed


@helper
def _deal(
    bench: Bench,
    rows: Int32s,
    weights: Floats,
    start: int,
    children: Int64s,
    shares: Floats,
    least_piece: float,
    is_shared: bool,
) -> None:
    """Order the rows by the branches in `labels`, after the shared ones, which each child gets by its weight."""
    labels, spare_rows, spare_weights, known, whole = bench.labels, bench.picks[0], bench.keys[0], 0, 0.0
    for branch in range(len(children)):
        children[branch, END] = shares[branch] = 0
    for place in range(len(rows) if is_shared else 0):
        if labels[place] != _SHARED:
            shares[labels[place]] += weights[place]
            spare_rows[known], known, whole = labels[place], known + 1, whole + weights[place]
    shared = 0
    for place in range(len(rows)):
        if labels[place] == _SHARED and weights[place] < least_piece * len(children):
            labels[place] = spare_rows[shift_right(mix(rows[place] + (len(rows) << 32)), 1) % known]
        if labels[place] == _SHARED:
            shared += 1
        else:
            children[index(labels[place]), END] += 1
    end = start + shared
    for branch in range(len(children)):
        count, shares[branch] = children[branch, END], shares[branch] / whole if is_shared else 0.0
        children[branch, START] = children[branch, END] = end
        children[branch, SHARED_END], end = start + shared * (count > 0), end + count
    shared = 0
    for place in range(len(rows)):
        if labels[place] == _SHARED:
            target, shared = shared, shared + 1
        else:
            target = children[index(labels[place]), END] - start
            children[index(labels[place]), END] += 1
        spare_rows[index(target)], spare_weights[index(target)] = rows[place], weights[place]
    for place in range(len(rows)):
        rows[place], weights[place] = spare_rows[place], spare_weights[place]
