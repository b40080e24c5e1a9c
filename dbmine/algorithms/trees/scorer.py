"""Scoring with stored trees."""

import typing
from collections.abc import Sequence

import numpy as np

from dbmine.algorithms.trees import TreeTrainer
from dbmine.algorithms.trees.growing import NO_NUMBERS, slot_levels
from dbmine.kernels import nodes, routes
from dbmine.kernels.jit import Int32s
from dbmine.kernels.nodes import Stored
from dbmine.models.scoring import Rows, Scorer, Scores
from dbmine.models.stored import StoredModel, damaged


def read_trees(model: StoredModel) -> tuple[Stored, Int32s]:
    """The arrays and the trees' sizes, with lengths that agree. `nodes.load` checks the rest."""
    sizes = model.integers("sizes", None, within=range(1, 2**31))
    count, items = int(sizes.sum()), model.shaped("items", "i", (None,))
    tests, branches, lengths = (model.shaped(name, "i", (count,)) for name in ("tests", "branches", "lengths"))
    figures = model.floats("figures", None, 3)
    needs_figures = typing.cast(type[TreeTrainer], model.trainer).is_multiway
    if not count or len(figures) not in (count, count * needs_figures) or (figures[:, nodes.WEIGHT] < 0).any():
        raise damaged("its trees' arrays do not agree")
    if any(feature.kind == "words" for feature in model.features):
        raise damaged("it has features that its algorithm does not take")
    numbers, amounts = model.shaped("numbers", "d", (count,)), model.shaped("amounts", "d", (len(items),))
    return Stored(tests, branches, lengths, numbers, items, amounts, figures), sizes


class TreeScorer(Scorer):
    def __init__(self, models: Sequence[StoredModel]) -> None:
        read, self.choices, self._is_boosted = (
            list(map(read_trees, models)),
            len(models[0].labels),
            models[0].has("votes"),
        )
        counts = np.sum([(len(stored.tests), len(stored.items)) for stored, _ in read], axis=0)
        self._tree, self._trees = nodes.new_tree(*counts), np.array([len(sizes) for _, sizes in read])
        self._firsts = np.append(0, np.cumsum(self._trees))
        self._roots = np.empty(self._firsts[-1], np.int64)
        for model, (stored, sizes), first in zip(models, read, self._firsts, strict=False):
            votes = model.floats("votes", len(sizes)).clip(0, 1e100) if self._is_boosted else NO_NUMBERS
            levels, roots = slot_levels(model.features), self._roots[first:]
            if not nodes.load(stored, sizes, levels, self.choices, votes, self._tree, roots):
                raise damaged("its nodes do not form trees")
        is_sharing = typing.cast(type[TreeTrainer], models[0].trainer).is_multiway
        self._room = int(max(sizes.max() for _, sizes in read)) if is_sharing else 0

    def __call__(self, rows: Rows) -> Scores:
        totals = np.zeros((len(rows.values), max(self.choices, 1)))
        routes.vote(self._tree, self._roots, self._firsts, rows.values, rows.cuts, rows.owners, self._room, totals)
        routes.conclude(totals, rows.cuts, rows.owners, self._trees, self._is_boosted)
        return {"shares": totals} if self.choices else {"code": np.zeros(len(totals), np.int32), "value": totals[:, 0]}
