"""Trees and their ensembles as SQL."""

import functools
from collections.abc import Callable

import numpy as np

from dbmine.algorithms.compiled.terms import Slot, Verdict, best, bounded, case, check_size, number, slots, total
from dbmine.algorithms.trees.reports import first_children
from dbmine.algorithms.trees.scorer import SHARE_DIGITS, TreeScorer, read_trees
from dbmine.errors import DbmineError
from dbmine.kernels.jit import Floats
from dbmine.kernels.nodes import LEAF, MISSING_LEFT, MULTIWAY, SUBSET, WEIGHT
from dbmine.models.stored import StoredModel

MAX_DEPTH = 60
_SHORTEST_NODE = 10


def trees(model: StoredModel, scorer: TreeScorer, verdict: Verdict) -> str:
    forest = _Forest(model, scorer)
    if not verdict.labels:
        means = forest.total(lambda _, leaf: number(forest.stored.numbers[leaf]), forest.plain)
        return means if len(forest.roots) == 1 else f"{means} / {len(forest.roots)}"
    if len(forest.roots) == 1 and not forest.is_boosted:
        plain = forest.plain(0, lambda leaf: _label(forest.shares(leaf), verdict, forest.is_sharing))
    else:
        plain = _vote(forest, verdict, forest.plain)
    tested = np.unique(forest.stored.tests[forest.stored.tests != LEAF] >> 2).tolist()
    if not forest.is_sharing or not tested:
        return plain
    complete = " AND ".join(forest.slots[slot].is_there for slot in tested)
    return case([(complete, plain)], _vote(forest, verdict, forest.shared))


def _label(shares: Floats, verdict: Verdict, is_rounded: bool) -> str:
    shares = shares.round(SHARE_DIGITS) if is_rounded else shares
    if verdict.is_binary and verdict.positive is not None:
        return verdict.labels[verdict.positive ^ bool(shares[verdict.positive] < verdict.threshold)]
    return verdict.labels[shares.argmax()]


Leaves = Callable[[int], str]
Walk = Callable[[int, Leaves], str]


def _vote(forest: _Forest, verdict: Verdict, walk: Walk) -> str:
    def share(label: int) -> str:
        votes = forest.total(lambda tree, leaf: number(forest.votes[tree] * forest.shares(leaf)[label]), walk)
        mean = votes if forest.is_boosted else f"{votes} / {len(forest.roots)}"
        return f"round({mean}, {SHARE_DIGITS})" if forest.is_sharing else mean

    if not verdict.is_binary or verdict.positive is None:
        return best(list(map(share, range(len(verdict.labels)))), verdict.labels)
    if forest.is_boosted:
        return verdict.by_log_odds(f"{share(verdict.positive)} - {share(1 - verdict.positive)}")
    return verdict.either(f"{share(verdict.positive)} >= {number(verdict.threshold)}")


class _Forest:
    def __init__(self, model: StoredModel, scorer: TreeScorer) -> None:
        (self.stored, sizes), self.slots, self._classes = read_trees(model), slots(model), len(model.labels)
        check_size(len(self.stored.tests) * _SHORTEST_NODE)
        if scorer.forest.roots[:, 1].max() > MAX_DEPTH:
            raise DbmineError(f"model: a tree is over {MAX_DEPTH} levels deep, which SQL cannot nest. Set max_depth")
        self.is_boosted, self.is_sharing = model.has("votes"), getattr(model.trainer, "is_multiway", False)
        self.roots, self.votes = scorer.forest.roots[:, 0].tolist(), scorer.forest.votes
        self._children = first_children(self.stored.branches, sizes)
        self._starts = [0, *np.cumsum(self.stored.lengths).tolist()]

    def total(self, value: Callable[[int, int], str], walk: Walk) -> str:
        terms, size = [], 0
        for tree, root in enumerate(self.roots):
            terms.append(walk(root, functools.partial(value, tree)))
            check_size(size := size + len(terms[-1]))
        return total(terms)

    def shares(self, leaf: int) -> Floats:
        shares, own = np.zeros(self._classes), slice(*self._starts[leaf : leaf + 2])
        if self.is_boosted or own.stop - own.start == 1:
            shares[int(self.stored.numbers[leaf])] = 1
        else:
            shares[self.stored.items[own]] = self.stored.amounts[own] / self.stored.amounts[own].cumsum()[-1]
        return shares

    def plain(self, node: int, leaves: Leaves) -> str:
        """For rows that take one branch at each split."""
        if self.stored.tests[node] == LEAF:
            return leaves(node)
        slot, kind, children = self._split(node)
        values = [self.plain(child, leaves) for child in children]
        if kind >= SUBSET:
            return slot.by_level(self._by_level(node, values), values[-1])
        threshold = number(self.stored.numbers[node])
        if kind == MISSING_LEFT and not self.is_sharing:
            # NaN is greater than every number.
            return case([(f"{slot.value} > {threshold} AND {slot.is_there}", values[1])], values[0])
        return case([(f"{slot.value} <= {threshold}", values[0])], values[1])

    def shared(self, node: int, leaves: Leaves) -> str:
        """For rows that take every branch, by its weight, where their value is missing."""
        if self.stored.tests[node] == LEAF:
            return leaves(node)
        slot, kind, children = self._split(node)
        values = [self.shared(child, leaves) for child in children]
        if len(set(values)) == 1:
            return values[0]
        weights, picks = self.stored.figures[children, WEIGHT], [f"__v[{n + 1}]" for n in range(len(values))]
        mixed = f"list_dot_product(__v, [{', '.join(map(number, weights / (weights.sum() or 1)))}])"
        if kind >= SUBSET:
            choice = slot.by_level(
                dict.fromkeys(range(len(slot.levels)), picks[-1]) | self._by_level(node, picks), mixed
            )
        else:
            lower = f"{slot.value} <= {number(self.stored.numbers[node])}"
            choice = case([(lower, picks[0]), (slot.is_there, picks[1])], mixed)
        return bounded(f"list_transform([[{', '.join(values)}]], lambda __v: {choice})[1]")

    def _split(self, node: int) -> tuple[Slot, int, range]:
        test, first = int(self.stored.tests[node]), self._children[node]
        return self.slots[test >> 2], test & 3, range(first, first + self.stored.branches[node])

    def _by_level(self, node: int, values: list[str]) -> dict[int, str]:
        levels = self.stored.items[slice(*self._starts[node : node + 2])].tolist()
        is_multiway = self.stored.tests[node] & 3 == MULTIWAY
        return {level: values[place * is_multiway] for place, level in enumerate(levels)}
