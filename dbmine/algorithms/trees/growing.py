"""Drives the grower: bins a dataset, grows a tree on one thread or several, and stores trees as a model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from dbmine.engine.sqltext import literal
from dbmine.engine.threads import Threads
from dbmine.errors import DbmineError
from dbmine.kernels import bins, nodes
from dbmine.kernels.bench import Bench, Rules, Table, new_bench
from dbmine.kernels.cuts import CLASSES, EVENTS, NUMBERS
from dbmine.kernels.dealing import BENCH_FULL, TOO_DEEP, TREE_FULL
from dbmine.kernels.grower import DEEP, grow_binary, grow_multiway
from dbmine.kernels.jit import Floats, Int32s
from dbmine.kernels.nodes import Stored, Tree
from dbmine.kernels.table import MISSING
from dbmine.models.dataset import Dataset
from dbmine.models.features import Feature
from dbmine.models.stored import Fit

MAX_LEVELS = 65_534
MAX_CELLS = 1 << 24
NO_NUMBERS, NO_INTEGERS = np.zeros(0), np.zeros(0, np.int32)
_SAMPLE = 1 << 14
_CELLS_ALONE = 1 << 16
_SLICE_CELLS = 1 << 19
_WORTH_RELEASING = 1 << 27
_UNLIMITED = 2**62


def slot_levels(features: Sequence[Feature]) -> Int32s:
    return np.array([len(feature.levels) for feature in features for _ in range(feature.slots)], np.int32)


def make_table(data: Dataset, threads: Threads, is_exact: bool = True, is_sampled: bool = True) -> Table:
    """Where cuts inside bins are tried, the bins only save time, and a sample will do to choose them."""
    values, levels, classes = data.values, slot_levels(data.features), 3 if data.classes is None else len(data.classes)
    if levels.max() > (most := min(MAX_LEVELS, MAX_CELLS // classes)):
        widest = max(data.features, key=lambda feature: len(feature.levels))
        raise DbmineError(
            f"column {literal(widest.name)} has {levels.max():_} levels, but a tree takes at most {most:_} here. "
            f"Merge the rare ones, or leave it out with exclude := {literal([widest.name])}"
        )
    if values.nbytes > _WORTH_RELEASING:
        # Arrow would keep the memory in which the rows arrived, and the grower could not use it.
        pa.default_memory_pool().release_unused()
    rows, slots = values.shape
    facts, codes = np.empty((slots, 4, bins.BINS)), np.empty((slots, rows), np.uint16)
    step = max(rows // _SAMPLE, 1) if is_sampled else 1

    def encode(some: slice) -> None:
        for first in range(some.start, some.stop, 8):
            few = slice(first, min(first + 8, some.stop))
            samples = np.array(values[::step, few].T, order="C")
            samples.sort()
            bins.choose_edges(samples, facts[few])
        bins.encode(values, some.start, levels[some], facts[some], codes[some])

    threads.map(encode, threads.slices(slots, 1) if values.size > _CELLS_ALONE else [slice(0, slots)])
    is_coarse: Any = (facts[:, bins.LOW] < facts[:, bins.HIGH]).any(axis=1) & is_exact
    outcomes = data.outcomes.get("target", data.outcomes.get("time", NO_NUMBERS))
    targets = NO_INTEGERS if data.targets is None else data.targets
    events, counts = data.outcomes.get("event", NO_NUMBERS), codes.max(axis=1).astype(np.int32) + 1
    return Table(values, codes, facts, levels, counts, is_coarse, targets, outcomes, events)


def row_weights(data: Dataset) -> Floats:
    """Limits are in rows, so weights that average less than one row are scaled up to that."""
    if not len(data.weights):
        return np.ones(len(data.values))
    return data.weights / mean if (mean := data.weights.mean()) < 0.999 else data.weights


def make_rules(data: Dataset, max_depth: int | None, min_leaf: int = 1, min_split: int = 2, **others: Any) -> Rules:
    """The lowest limits are none at all, so that light rows can have leaves of their own."""
    return Rules(
        CLASSES if data.classes is not None else EVENTS if "event" in data.outcomes else NUMBERS,
        0 if data.classes is None else len(data.classes),
        min_leaf=min_leaf * (1 - 1e-9) * (min_leaf > 1),
        min_split=min_split * (1 - 1e-9) * (min_split > 2),
        max_depth=_UNLIMITED if max_depth is None else max_depth,
        **others,
    )


class Grower:
    """Grows trees one after another, in the same memory."""

    def __init__(
        self, table: Table, rules: Rules, threads: Threads, is_alone: bool = False, guesses: Floats = NO_NUMBERS
    ) -> None:
        self.table, self.rules, self._threads = table, rules, threads
        is_shared = not is_alone and table.values.size > _SLICE_CELLS and rules.max_depth > 1
        self._benches = [new_bench(table, rules, guesses) for _ in range(threads.count if is_shared else 1)]
        size = min(2 * len(table.values) + 1, 2 << min(rules.max_depth, 32))
        self.tree = nodes.new_tree(size, 2 * len(table.values))

    @property
    def bench(self) -> Bench:
        return self._benches[0]

    def grow_on(self, rows: Any, weights: Floats) -> Tree:
        self.bench.rows[: len(rows)], self.bench.weights[: len(rows)] = rows, weights
        return self.grow(len(rows))

    def grow(self, rows: int) -> Tree:
        """From that many rows on the first bench."""
        benches, waiting = self._benches, [1] + [0] * (len(self._benches) - 1)
        self.tree.used[:], self.tree.used[nodes.NODES], self.bench.pending[0] = 0, 1, (0, 0, rows, 0, 0, 0)
        self.tree.used[nodes.IS_SHARED] = len(benches) > 1

        grow = grow_multiway if self.rules.is_multiway else grow_binary

        def work(hand: int) -> tuple[int, int]:
            return grow(self.table, self.rules, benches[hand], self.tree, waiting[hand], budget, self._threads.stop)

        while any(waiting):
            budget = self._share_work(waiting) if len(benches) > 1 else _UNLIMITED
            busy = [hand for hand, count in enumerate(waiting) if count]
            outcomes = self._threads.map(work, busy)
            for hand, (outcome, waiting[hand]) in zip(busy, outcomes, strict=True):
                if outcome == TOO_DEEP:
                    raise DbmineError(f"the tree is over {DEEP:_} levels deep, with very many rows left. Set max_depth")
                if outcome == BENCH_FULL:
                    benches[hand] = _with_room(benches[hand], waiting[hand], len(self.table.values), self.table)
            if any(outcome == TREE_FULL for outcome, _ in outcomes):
                self.tree = nodes.enlarged(self.tree)
        return self.tree

    def _share_work(self, waiting: list[int]) -> int:
        """Hand waiting nodes to idle threads. Returns the rows that each is to work through before the next look."""
        benches = self._benches

        def sizes(hand: int) -> Any:
            return np.diff(benches[hand].pending[: waiting[hand], 1:3])[:, 0]

        for idle in (hand for hand, count in enumerate(waiting) if not count):
            donor = max(range(len(waiting)), key=lambda hand: sizes(hand)[:-1].sum())
            if (count := waiting[donor]) > 1:
                # The nodes at the bottom of the stack, with the rows under them, hold up to half its work.
                given = min(max(int(np.searchsorted(sizes(donor).cumsum(), sizes(donor).sum() / 2)), 1), count - 1)
                source, end = benches[donor], benches[donor].pending[given - 1, 2]
                while end > len(benches[idle].rows) or given > len(benches[idle].shares):
                    benches[idle] = _with_room(benches[idle], 0, len(source.rows), self.table)
                benches[idle].rows[:end], benches[idle].weights[:end] = source.rows[:end], source.weights[:end]
                for stack, other in ((source.pending, benches[idle].pending), (source.shares, benches[idle].shares)):
                    other[:given], stack[: count - given] = stack[:given], stack[given:count]
                waiting[idle], waiting[donor] = given, count - given
        if not all(waiting):
            return max(_SLICE_CELLS // 16 // len(self.table.levels), 1)
        tops = [int(sizes(hand)[-1]) for hand in range(len(waiting))]
        return max(_SLICE_CELLS // len(self.table.levels), *tops)

    def stored(self, has_figures: bool = True) -> Stored:
        targets = self.table.targets if self.rules.keeps_rows else NO_INTEGERS
        return nodes.store(self.tree, NO_NUMBERS, 0.0, targets, max(self.rules.classes, 1), has_figures)


def _with_room(bench: Bench, waiting: int, rows: int, table: Table) -> Bench:
    """With room for the rows of one more node, and for its children."""

    def longer(array: Any, size: int) -> Any:
        return array if len(array) >= size else np.resize(array, (size + size // 2, *array.shape[1:]))

    used = int(bench.pending[waiting - 1, 2]) if waiting else 0
    stack = max(waiting + int(table.levels.max()) + 2, 0 if waiting else 2 * len(bench.shares))
    return bench._replace(
        rows=longer(bench.rows, used + rows),
        weights=longer(bench.weights, used + rows),
        pending=longer(bench.pending, stack),
        shares=longer(bench.shares, stack),
    )


def as_fit(data: Dataset, trees: Sequence[Stored], info: dict[str, Any], **more: Floats) -> Fit:
    columns = trees[0] if len(trees) == 1 else map(np.concatenate, zip(*trees, strict=True))
    arrays: dict[str, Any] = dict(zip(Stored._fields, columns, strict=True))
    arrays["sizes"] = np.array([len(tree.tests) for tree in trees], np.int32)
    arrays["had_missing"] = (data.summary[MISSING] > 0).astype(np.int32)
    counts = {"trees": len(trees), "leaves": int(np.count_nonzero(arrays["branches"] == 0))}
    return Fit(arrays | more, {"types": [data.types[feature.name] for feature in data.features]}, counts | info)
