"""Scoring with stored trees."""

import typing
from collections.abc import Sequence

import numpy as np

from dbmine.algorithms.trees import TreeTrainer
from dbmine.algorithms.trees.growing import slot_levels
from dbmine.kernels import nodes, routes
from dbmine.kernels.jit import Int32s
from dbmine.kernels.nodes import Stored
from dbmine.models.scoring import Rows, Scorer, Scores
from dbmine.models.stored import StoredModel, damaged

SHARE_DIGITS = 12
"""The shares of a row that takes several branches are rounded to this, so that equal ones tie."""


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
        read = list(map(read_trees, models))
        self.choices, self._is_boosted = len(models[0].labels), models[0].has("votes")
        tree = nodes.new_tree(*np.sum([(len(stored.tests), len(stored.items)) for stored, _ in read], axis=0))
        firsts = np.cumsum([0, *(len(sizes) for _, sizes in read)])
        roots, votes = np.empty((firsts[-1], 2), np.int64), np.ones(firsts[-1])
        for model, (stored, sizes), first in zip(models, read, firsts, strict=False):
            if self._is_boosted:
                votes[first : first + len(sizes)] = model.floats("votes", len(sizes)).clip(0, 1e100)
            levels = slot_levels(model.features)
            if not nodes.load(stored, sizes, levels, self.choices, self._is_boosted, tree, roots[first:]):
                raise damaged("its nodes do not form trees")
        mode = routes.CAREFUL * any(feature.kind == "category" for feature in models[0].features)
        mode |= routes.SHARING * typing.cast(type[TreeTrainer], models[0].trainer).is_multiway
        self.forest = routes.Forest(tree, roots, votes, firsts, mode)

    def __call__(self, rows: Rows) -> Scores:
        totals = np.zeros((len(rows.values), max(self.choices, 1)))
        routes.vote(self.forest, rows.values, rows.cuts, rows.owners, totals)
        routes.conclude(totals, rows.cuts, rows.owners, self.forest.firsts, self._is_boosted)
        if self.forest.mode & routes.SHARING:
            totals.round(SHARE_DIGITS, out=totals)
        return {"shares": totals} if self.choices else {"code": np.zeros(len(totals), np.int32), "value": totals[:, 0]}
