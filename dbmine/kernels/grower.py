"""The one grower of trees. It takes waiting nodes off a stack, and can stop and go on between any two."""

import math
from collections.abc import Callable

from dbmine.kernels.bench import (
    DEPTH,
    END,
    GAIN,
    INFORMATION,
    NODE,
    SHARED_END,
    SHARED_START,
    START,
    TWIG,
    Bench,
    Rules,
    Table,
)
from dbmine.kernels.cuts import AMOUNT, CLASSES, EVENTS, EXTRA, NO_GAIN, NUMBERS, TIE, TOTAL, Whole
from dbmine.kernels.cuts import WEIGHT as WEIGHT_ROW
from dbmine.kernels.dealing import BENCH_FULL, PAUSED, TOO_DEEP, TREE_FULL, split
from dbmine.kernels.groupings import MANY_LEVELS, branch_levels, cut_levels
from dbmine.kernels.hints import keep_apart, keep_small, pick, refer
from dbmine.kernels.histogram import fill_cells, list_seen
from dbmine.kernels.jit import (
    Floats,
    Int32s,
    Int64s,
    helper,
    index,
    kernel,
    uniform,
    wide,
)
from dbmine.kernels.nodes import (
    BRANCHES,
    FIRST,
    ITEMS,
    LAST,
    PREDICTION,
    RISK,
    WEIGHT,
    Tree,
    note_leaf,
    take,
)
from dbmine.kernels.thresholds import cut_number
from dbmine.kernels.twigs import OTHER_PAGE, best_gain, fetch_rows, line_up, note_cut, read_slot

DEEP, DEEP_WORK = 2000, 100_000_000
"""A node below the first depth is refused if its depth times its rows passes the second."""


@kernel
def grow_binary(
    table: Table, rules: Rules, bench: Bench, tree: Tree, waiting: int, budget: int, stop: Int64s
) -> tuple[int, int]:
    """Work through about `budget` rows of nodes. Returns why it stopped, and how many nodes wait."""
    keep_small()
    return _grow(refer(table), refer(rules), refer(bench), refer(tree), waiting, budget, stop, _choose_binary)


@kernel
def grow_multiway(
    table: Table, rules: Rules, bench: Bench, tree: Tree, waiting: int, budget: int, stop: Int64s
) -> tuple[int, int]:
    """The same for rules that are multiway. Apart, neither waits for the other's ways of cutting to compile."""
    keep_small()
    return _grow(refer(table), refer(rules), refer(bench), refer(tree), waiting, budget, stop, _choose_multiway)


@helper
def _grow(
    table: Table,
    rules: Rules,
    bench: Bench,
    tree: Tree,
    waiting: int,
    budget: int,
    stop: Int64s,
    choose: Callable[[Table, Rules, Bench, Int32s, Floats, Whole], int],
) -> tuple[int, int]:
    while waiting and budget > 0 and not stop[0]:
        task = bench.pending[waiting - 1]
        node, start, depth = task[NODE], task[START], task[DEPTH]
        end = task[END] + task[SHARED_END] - task[SHARED_START]
        # Room for a binary split is checked now, since trying the node again would take other random draws.
        if end > len(bench.rows) or waiting == len(bench.pending):
            return BENCH_FULL, waiting
        if tree.used[ITEMS] + end - start > len(tree.items):
            return TREE_FULL, waiting
        if depth > DEEP and depth * (end - start) > DEEP_WORK:
            return TOO_DEEP, waiting
        _take_shared(bench, waiting - 1)
        rows, weights, figures = bench.rows[start:end], bench.weights[start:end], tree.figures[node]
        width, slot = _describe(table, rules, bench, rows, weights, figures), -1
        weight = figures[WEIGHT]
        is_mixed = figures[RISK] > rules.least_risk and (width > 1)
        if (
            is_mixed
            and depth < rules.max_depth
            and len(rows) > 1
            and weight >= max(rules.min_split, 2 * rules.min_leaf)
        ):
            whole = Whole(rules.task, rules.is_entropy, width, TOTAL, weight, rules.min_leaf)
            slot = choose(table, rules, bench, rows, weights, whole)
        if slot < 0:
            if not _make_leaf(rules, bench, tree, node, rows, weights, width):
                return TREE_FULL, waiting
            waiting -= 1
        else:
            outcome = split(table, rules, bench, tree, waiting - 1, rows, weights, slot)
            if outcome != PAUSED:
                return outcome, waiting
            waiting += tree.spans[node, BRANCHES] - 1
        budget -= len(rows) * (1 + 7 * (slot >= 0)) // 8 + 16
    return PAUSED, waiting


@helper
def _take_shared(bench: Bench, top: int) -> None:
    """Add the node's share of the rows that it has with its siblings to its own."""
    task, rows, weights = bench.pending[top], bench.rows, bench.weights
    for shared in range(task[SHARED_START], task[SHARED_END]):
        own = index(task[END] + shared - task[SHARED_START])
        rows[own], weights[own] = rows[index(shared)], weights[index(shared)] * bench.shares[top]


@helper
def _describe(table: Table, rules: Rules, bench: Bench, rows: Int32s, weights: Floats, figures: Floats) -> int:
    """Note a node's figures, its totals, and what each row adds to a histogram. Returns the histogram's width."""
    keep_apart()
    sums, labels, amounts, targets, outcomes = bench.sums, bench.labels, bench.amounts, table.targets, table.outcomes
    if rules.task == CLASSES:
        classes, places, width = bench.classes[0], bench.classes[1], 0
        if rules.classes == 2:
            first = second = 0.0
            for place in range(len(rows)):
                label = labels[place] = targets[index(rows[place])]
                first, second = first + weights[place] * (1 - label), second + weights[place] * label
            width, classes[0], classes[1] = (first > 0) + (second > 0), first == 0, 1
            sums[0, TOTAL], sums[1, TOTAL] = first if first > 0 else second, second
        else:
            for place in range(len(rows)):
                label = targets[index(rows[place])]
                if places[index(label)] < 0:
                    places[label], classes[width], sums[width, TOTAL], width = width, label, 0, width + 1
                labels[place] = places[index(label)]
                sums[index(labels[place]), TOTAL] += weights[place]
        whole, risk, most, best = 0.0, 0.0, 0.0, 0
        for row in range(width):
            mass, places[index(classes[row])] = sums[row, TOTAL], -1
            is_best = (mass > most) | ((mass == most) & (classes[row] < best))
            whole, risk, most, best = (
                whole + mass,
                risk + min(mass, most),
                max(mass, most),
                classes[row] if is_best else best,
            )
        figures[WEIGHT], figures[RISK], figures[PREDICTION] = whole, risk, best
        return width
    whole = amount = extra = 0.0
    if rules.task == NUMBERS:
        # The mean stays in two parts, since a large offset would round it.
        base, offset = outcomes[rows[0]], 0.0
        for place in range(len(rows)):
            amounts[0, place] = outcomes[index(rows[place])] - base
            whole, offset = whole + weights[place], offset + weights[place] * amounts[0, place]
        offset /= whole
        for place in range(len(rows)):
            deviation = amounts[0, place] - offset
            amounts[0, place], amounts[1, place] = weights[place] * deviation, weights[place] * deviation * deviation
            amount, extra = amount + amounts[0, place], extra + amounts[1, place]
        figures[RISK], figures[PREDICTION] = extra, base + offset
    else:
        logs = 0.0
        for place in range(len(rows)):
            weight, time, event = weights[place], outcomes[index(rows[place])], table.events[index(rows[place])]
            amounts[0, place], amounts[1, place] = weight * event, weight * time
            whole, amount, extra = whole + weight, amount + weight * event, extra + weight * time
            logs += weight * math.log(time) if event else 0.0
        # As in rpart, a gamma prior worth one event keeps a leaf with no events from having a rate of 0.
        rate = (amount + 1) / (extra + 1 / rules.rate)
        figures[RISK], figures[PREDICTION] = 2 * (rate * extra - amount - logs - amount * math.log(rate)), rate
    figures[WEIGHT], sums[AMOUNT, TOTAL], sums[WEIGHT_ROW, TOTAL], sums[EXTRA, TOTAL] = whole, amount, whole, extra
    return 3


@helper
def _choose_binary(table: Table, rules: Rules, bench: Bench, rows: Int32s, weights: Floats, node: Whole) -> int:
    """The slot to split by, or -1."""
    slots, chosen, best = bench.slots, -1, 1e-9 * node.weight if rules.task == EVENTS else NO_GAIN
    is_twig, page, is_on_page = len(rows) <= TWIG and node.task != EVENTS, 0, False
    if is_twig:
        line_up(table, bench, rows, weights, node)
    elif len(rows) <= 2 * TWIG:
        fetch_rows(table.values, rows)
    for tried in range(len(slots)):
        if rules.tries:
            if tried >= rules.tries and chosen >= 0:
                break
            other = index(tried + int(uniform(bench.stream) * (len(slots) - tried)))
            slots[tried], slots[other] = slots[other], slots[tried]
        slot = wide(slots[tried])
        is_read = is_twig and not table.levels[index(slot)] and read_slot(table, bench, len(rows), slot, page)
        if is_read:
            gain = best_gain(bench, len(rows), node, page)
        else:
            gain = _try_slot(table, rules, bench, rows, weights, node, slot, best)
        is_best = (gain >= 0) & (gain > best * TIE)
        chosen, best, is_on_page = (
            pick(is_best, slot, chosen),
            pick(is_best, gain, best),
            pick(is_best, is_read, is_on_page),
        )
        page ^= OTHER_PAGE * is_best
    if is_on_page:
        note_cut(bench.twig, len(rows), page ^ OTHER_PAGE, best, node.weight, bench.found[index(chosen)])
    return chosen


@helper
def _try_slot(
    table: Table, rules: Rules, bench: Bench, rows: Int32s, weights: Floats, node: Whole, slot: int, rival: float
) -> float:
    """Its gain, by a histogram."""
    levels = table.levels[index(slot)]
    if node.task == NUMBERS and not levels and not table.is_coarse[index(slot)]:
        # Only the bounds inside bins need the squares.
        node = Whole(node.task, node.is_entropy, 2, node.column, node.weight, node.least)
    seen = _fill(table, bench, rows, weights, node, slot)
    if not levels:
        cut_number(table, rules, bench, rows, weights, node, slot, seen, rival)
    else:
        size = node.weight if rules.is_counted else float(len(rows))
        cut_levels(bench, node, slot, seen, rival, (seen - 1) / (size - 1) * (levels > MANY_LEVELS))
    return bench.found[index(slot), GAIN]  # type: ignore[no-any-return]


@helper
def _fill(table: Table, bench: Bench, rows: Int32s, weights: Floats, node: Whole, slot: int) -> int:
    """Make the slot's histogram, and return how many codes it has."""
    codes = wide(table.code_counts[index(slot)])
    fill_cells(table.codes[index(slot)], codes, rows, weights, node.task, node.width, bench)
    return list_seen(bench, codes)


@helper
def _choose_multiway(table: Table, rules: Rules, bench: Bench, rows: Int32s, weights: Floats, node: Whole) -> int:
    chosen, best = -1, NO_GAIN
    if len(rows) <= 2 * TWIG:
        fetch_rows(table.values, rows)
    for slot in range(len(table.levels)):
        seen = _fill(table, bench, rows, weights, node, slot)
        if table.levels[slot]:
            branch_levels(rules, bench, node, slot, seen)
        else:
            cut_number(table, rules, bench, rows, weights, node, slot, seen, NO_GAIN)
        gain = bench.found[slot, GAIN]
        if gain >= 0 and gain > best * TIE:
            chosen, best = slot, gain
    if rules.by_ratio:
        return _choose_by_ratio(table, bench, node.weight)
    return -1 if rules.is_c45 and best <= 1e-6 * node.weight else chosen


@helper
def _choose_by_ratio(table: Table, bench: Bench, weight: float) -> int:
    """Of the splits with at least average gain, the one that gains most for what it tells apart.

    A category with very many levels would lift the average out of the others' reach, and is left out of it.
    """
    found, many, has_few, total, count = bench.found, 0.3 * len(table.values), False, 0.0, 0
    for slot in bench.slots:
        has_few |= table.levels[slot] < many
    for slot in bench.slots:
        if found[slot, GAIN] >= 0 and (table.levels[slot] < many or not has_few):
            total, count = total + found[slot, GAIN], count + 1
    chosen, best = -1, 0.0
    for slot in bench.slots[: len(bench.slots) * (count > 0)]:
        ratio = found[slot, GAIN] / max(found[slot, INFORMATION], 1e-300)
        if found[slot, GAIN] >= max(total / count - 1e-3 * math.log(2) * weight, 0.0) and ratio > best + 1e-6:
            chosen, best = wide(slot), ratio
    return chosen


@helper
def _make_leaf(rules: Rules, bench: Bench, tree: Tree, node: int, rows: Int32s, weights: Floats, width: int) -> bool:
    count = len(rows) if rules.keeps_rows else width if rules.task == CLASSES else 1
    last = take(tree, ITEMS, count) + count
    if last > len(tree.items):
        return False
    for place in range(count):
        item = index(last - count + place)
        if rules.keeps_rows:
            tree.items[item], tree.amounts[item] = rows[place], weights[place]
        elif rules.task == CLASSES:
            tree.items[item], tree.amounts[item] = bench.classes[0, place], bench.sums[place, TOTAL]
        else:
            tree.items[item], tree.amounts[item] = 0, tree.figures[node, WEIGHT]
        tree.nexts[item] = last - count + place + 1 if place + 1 < count else -1
    guesses, prediction = bench.guesses, tree.figures[node, PREDICTION]
    for place in range(len(rows) if len(guesses) else 0):
        guesses[index(rows[place])] = prediction
    note_leaf(tree, node, 0)
    tree.spans[node, FIRST], tree.spans[node, LAST] = last - count if count else -1, last - 1
    return True
