"""All that least squares needs of the rows: their sums of products, gathered block by block."""

import copy
import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from dbmine.algorithms.linear import MAX_TERMS, OnePass
from dbmine.engine.spool import load
from dbmine.engine.threads import Threads
from dbmine.errors import DbmineError
from dbmine.kernels import exact, moments, terms
from dbmine.kernels.exact import HIGH
from dbmine.kernels.jit import Floats, Int32s, Int64s
from dbmine.models import design
from dbmine.models.dataset import NO_WEIGHTS
from dbmine.models.design import Design
from dbmine.models.features import Feature
from dbmine.models.stored import Fit

_EARLY_LEVELS, _EARLY_IDS = 400, 1200
"""How many of a category's levels, and of all, get sums of their own before it is known which are the commonest."""
_SHARED_WIDTH = 64
_PLAIN_ROWS, _PAUSE = 2048, 16
_LUMPY = 3
_ID_COST = 30
"""A product with a gap that is listed as an id takes about as long as so many cells of the matrix of numbers."""
_SINGLE_ROUNDING = (4 * 2.0**-24) ** 2
_NO_ORDER = np.zeros(0, np.int32)


class Block(NamedTuple):
    numbers: Floats
    """By column and row, with any target last."""
    codes: Int32s
    """By category and row, with -1 for a missing value."""
    weights: Floats
    hashes: Int64s
    """Of each row, if there are folds."""

    def only(self, rows: Any) -> Block:
        arrays: Any = self
        return Block(*(np.compress(rows, array, axis=-1) if array.shape[-1] else array for array in arrays))


class Waiting:
    """Rows that cannot be folded before the end. They go to the spool if they are many."""

    def __init__(self, threads: Threads) -> None:
        self._threads, self._blocks = threads, list[list[Any]]()

    def add(self, block: Block) -> None:
        self._blocks.append(list(map(self._threads.memory.stow, block)))

    def drain(self) -> Iterator[Block]:
        while self._blocks:
            self._threads.check()
            yield Block(*map(load, self._blocks.pop()))


@dataclasses.dataclass
class Summary:
    """The columns are a 1, those of the design matrix before scaling, and the target less its mean."""

    features: tuple[Feature, ...]
    design: Design
    gram: Floats
    """As kernels.exact holds it."""
    folds: Floats
    """Each fold's, in plain doubles. There are none if repeated rows would make them unlike."""
    means: Floats
    scales: Floats
    sizes: Floats
    """These three are by column. A size is the sum of squares before centring, or more if the type rounds more."""
    rows: float
    """How many observations the rows stand for: their weight, if weights are whole numbers."""
    nulls: str
    info: dict[str, Any]

    @property
    def weight(self) -> float:
        return float(self.gram[HIGH, 0, 0])

    @property
    def centres(self) -> Floats:
        """The mean of each column of the design matrix."""
        return self.gram[HIGH, 0, 1:-1] / self.weight / self.scales[1:-1]

    def intercept(self, slopes: Floats) -> float:
        return float(self.means[-1] + (self.gram[HIGH, 0, -1] / self.weight - self.centres @ slopes))

    def as_fit(self, intercepts: Any, slopes: Floats, info: dict[str, Any], **more: Any) -> Fit:
        return linear_fit(self.design, self.nulls, self.centres, intercepts, slopes, self.info | info, **more)


def linear_fit(
    layout: Design, nulls: str, centres: Floats, intercepts: Any, slopes: Floats, info: dict[str, Any], **more: Any
) -> Fit:
    slopes = slopes.reshape(-1, len(centres))
    arrays = {"intercepts": np.array(intercepts, np.float64, ndmin=1), "slopes": slopes, "centres": centres}
    settings = {"width": len(centres), "nulls": nulls, "equations": len(slopes)}
    return Fit(layout.arrays() | arrays | more, settings, info)


def check_width(width: int) -> None:
    if width > MAX_TERMS:
        raise DbmineError(
            f"with a column for each level, there are {width:_} terms, but a linear model takes at most {MAX_TERMS:_}. "
            "Exclude some features"
        )


class Summariser:
    """The Gram matrices have a column for a 1, for each number, and for each level and each number's gaps as met.

    Only the end shows which levels are the commonest. So rows with a level that got no column wait until then.
    """

    def __init__(self, function: OnePass, numbers: int, categories: int, threads: Threads) -> None:
        """`numbers` counts any target."""
        check_width(numbers - (function.task == "regression"))
        self._function, self._threads, self._folds = function, threads, function.folds
        self.facts = np.zeros((4, numbers))
        self.facts[moments.LEAST], self.facts[moments.MOST] = np.inf, -np.inf
        self.rows, self._are_weights_whole, self._knows_masses = 0, True, False
        # These are by code, and then once more for -1.
        self.masses = [np.zeros(1) for _ in range(categories)]
        self._ids = [np.full(1, -1, np.int32) for _ in range(categories)]
        self.missing = np.zeros(categories, np.int64)
        self._gap_ids: dict[int, int] = {}
        self._size, self._dense = numbers + 1, numbers + 1
        self._grams = np.zeros((self._folds, 2, numbers + 2, numbers + 2))
        self._buckets = np.zeros(moments.BUCKETS, np.int64)
        self._waiting = Waiting(threads)
        self._pause = 0
        """After a block that needed twice the precision, so many more get it without a trial."""

    def expect(self, extremes: Floats, gaps: Floats, levels: Sequence[tuple[Int32s, Floats]]) -> None:
        """Settle every column beforehand, so that copies of this can take some rows each, and then be merged.

        Each number has its least and greatest value and its count of gaps. Each category has its entries in the
        design's `columns`, and its levels' weights.
        """
        moments.survey(np.where(np.isinf(extremes), np.nan, extremes), self.facts, np.empty(len(gaps), np.int64))
        self.facts[moments.MISSING] = 0
        self._gap_ids = dict(
            zip(np.flatnonzero(gaps).tolist(), self._new_ids(int(np.count_nonzero(gaps))).tolist(), strict=True)
        )
        for category, (columns, masses) in enumerate(levels):
            first = columns[1:].min()
            ids = self._new_ids(int(columns.max() + 1 - first))[np.maximum(columns - first, 0)]
            self._ids[category] = np.roll(np.where(columns < 0, -1, ids), -1).astype(np.int32)
            self.masses[category] = np.append(masses, 0)
        self._knows_masses = True

    def __add__(self, other: Summariser) -> Summariser:
        """Of two copies of one that expected the rows."""
        both = copy.deepcopy(self)
        both.facts[moments.MISSING] += other.facts[moments.MISSING]
        both.rows, both.missing, both._buckets = (
            self.rows + other.rows,
            self.missing + other.missing,
            self._buckets + other._buckets,
        )
        both._are_weights_whole &= other._are_weights_whole
        moments.add_grams(both._grams, other._grams, np.arange(self._size))
        return both

    def add(self, block: Block) -> None:
        gaps = np.empty(len(block.numbers), np.int64)
        moments.survey(block.numbers, self.facts, gaps)
        self.rows += block.numbers.shape[1]
        if len(block.weights):
            self._are_weights_whole &= bool((block.weights == np.floor(block.weights)).all())
        if not len(block.codes):
            self._fold(block, block.codes, gaps)
            return
        ids = np.array([self._meet(number, codes, block.weights) for number, codes in enumerate(block.codes)])
        if ids.min() < 0:
            waits = (ids < 0).any(axis=0)
            self._waiting.add(block.only(waits))
            block, ids = block.only(~waits), np.compress(~waits, ids, axis=1)
        self._fold(block, ids, gaps)

    def finish(
        self, features: tuple[Feature, ...], origins: Sequence[Any], types: Mapping[str, str], info: dict[str, Any]
    ) -> Summary:
        """A feature's origin is its first column among the numbers; or its category, and each level's code."""
        sources = [
            origin if feature.kind == "category" else origin + part
            for feature, origin in zip(features, origins, strict=True)
            for part in range(feature.slots)
        ]
        is_category, gaps = design.category_slots(features), self.facts[moments.MISSING].tolist()
        missing: list[Any] = [self.missing[own[0]] if isinstance(own, tuple) else gaps[own] for own in sources]
        if any(missing):
            design.note_imputed(features, missing, info)
        if len(self._ids):
            columns = design.lay_out(features, missing, lambda n, _: self.masses[sources[n][0]][sources[n][1]], info)
            check_width(int(columns.max()) + 1)
            picks, moves = self._place_levels(sources, columns, design.slot_starts(features))
            places: Any = columns[design.slot_starts(features)[:-1]][~is_category] + 1
        else:
            columns = np.arange(len(sources), dtype=np.int32)
            places = slice(1, -1)
            picks, moves = np.array([0, *[source + 1 for source in sources], 0]), []
        picks[-1] = self._dense - 1 if self._function.task == "regression" else self._new_ids(1)[0]
        gram, folds, means = self._centred(picks, moves)
        figures, standardize = np.empty((2, len(picks))), getattr(self._function, "standardize", False)
        terms.measure(gram, folds, self.facts, picks, means, standardize, figures)
        sizes, scales = figures[0], figures[1]
        if singles := [name for name, kind in types.items() if kind.startswith("FLOAT")]:
            is_single = np.repeat([feature.name in singles for feature in features], [f.slots for f in features])
            sizes[np.arange(len(picks))[places][is_single[~is_category]]] *= _SINGLE_ROUNDING / exact.ROUNDING
        slot_means, slot_scales = means[places], scales[places]
        if len(self._ids):
            slot_means, slot_scales = np.zeros(len(sources)), np.ones(len(sources))
            slot_means[~is_category], slot_scales[~is_category] = means[places], scales[places]
        layout = Design(NO_WEIGHTS, slot_means, slot_scales, columns, is_category)
        rows = float(round(gram[HIGH, 0, 0].item()) if self._are_weights_whole else self.rows)
        return Summary(features, layout, gram, folds, means, scales, sizes, rows, self._function.nulls, info)

    def _meet(self, category: int, codes: Int32s, weights: Floats) -> Int32s:
        """Note these values, and return their columns in the Gram matrices, or -1."""
        if (size := int(codes.max()) + 2) > len(self._ids[category]):
            for arrays, blank in ((self.masses, 0), (self._ids, -1)):
                old = arrays[category]
                arrays[category] = np.concatenate([old[:-1], np.full(2 * size - len(old), blank, old.dtype), old[-1:]])
        if not self._knows_masses:
            np.add.at(self.masses[category], codes, weights if len(weights) else 1.0)
        self.missing[category] += np.count_nonzero(codes < 0)
        known = self._ids[category]
        if (ids := known[codes]).min() < 0 and size <= _EARLY_LEVELS:
            new = np.unique(codes[ids < 0])
            if self._size - self._dense + len(new) <= _EARLY_IDS:
                known[new] = self._new_ids(len(new))
                ids = known[codes]
        return ids

    def _new_ids(self, count: int) -> Int64s:
        first, self._size, old = self._size, self._size + count, self._grams
        if self._size > old.shape[-1]:
            room = self._size + min(self._size // 4, 64) + 8
            self._grams = np.zeros((self._folds, 2, room, room))
            self._grams[..., :first, :first] = old[..., :first, :first]
        return np.arange(first, self._size)

    def _fold(self, block: Block, ids: Int32s, gaps: Int64s) -> None:
        if not np.count_nonzero(gaps):
            self._add_products(block, self.facts[moments.SHIFT], ids, self._grams)
            return
        holed, (width, rows) = np.flatnonzero(gaps).tolist(), block.numbers.shape
        new = [column for column in holed if column not in self._gap_ids]
        self._gap_ids |= zip(new, self._new_ids(len(new)).tolist(), strict=True)
        own, is_gap = np.array([self._gap_ids[column] for column in holed], np.int32), np.isnan(block.numbers[holed])
        size = self._size + len(holed)
        if _ID_COST * int(gaps.sum()) * width < rows * (width + len(holed)) ** 2 + _ID_COST * self._folds * size**2:
            ids = np.concatenate([ids, np.where(is_gap, own[:, None], np.int32(-1))])
            self._add_products(block, self.facts[moments.SHIFT], ids, self._grams)
            return
        # Many gaps are quicker as numbers, in matrices that have those after the others.
        shifts = np.append(self.facts[moments.SHIFT], np.zeros(len(holed)))
        grams = np.zeros((self._folds, 2, size, size))
        ids = np.where(ids < 0, ids, ids + len(holed))
        self._add_products(block._replace(numbers=np.vstack([block.numbers, is_gap])), shifts, ids, grams)
        moments.add_grams(self._grams, grams, np.insert(np.arange(self._size), self._dense, own))

    def _add_products(self, block: Block, shifts: Floats, ids: Int32s, grams: Floats) -> None:
        numbers, rows = block.numbers, block.numbers.shape[1]
        order, ends = _NO_ORDER, np.array([0, rows])
        if self._folds > 1:
            order, ends = np.empty(rows, np.int32), np.zeros(self._folds + 1, np.int64)
            hashes = block.hashes + self._function.seed
            moments.deal(hashes, self._folds, self._buckets, order, ends)
        arguments = numbers, shifts, np.sqrt(block.weights)
        self._pause -= 1
        if not len(ids) and self._pause < 0 and rows >= max(_PLAIN_ROWS, 2 * len(numbers) * self._folds):
            if moments.fold_plainly(*arguments, order, ends, grams):
                return
            self._pause = _PAUSE
        hands = self._threads.count if len(numbers) >= _SHARED_WIDTH else 1
        self._threads.map(
            lambda hand: moments.fold_rows(*arguments, ids, order, ends, hand, hands, grams), range(hands)
        )

    def _place_levels(self, sources: list[Any], columns: Int32s, starts: Int64s) -> tuple[Int64s, list[Any]]:
        """Fold the rows that waited. Returns each design column's place in the matrices, and the moves that pool."""
        picks, moves = np.zeros(columns.max() + 3, np.int64), []
        finals = [np.full(len(ids), -1, np.int32) for ids in self._ids]
        for source, own in zip(sources, np.split(columns + 1, starts[1:-1]), strict=True):
            if not isinstance(source, tuple):
                picks[own] = source + 1
                continue
            codes, own = np.append(-1, source[1])[own > 0], own[own > 0]
            early = self._ids[source[0]][codes]
            picks[own[early >= 0]] = early[early >= 0]
            lacking = np.unique(own[picks[own] == 0])
            picks[lacking] = self._new_ids(len(lacking))
            finals[source[0]][codes] = picks[own]
            moves += np.column_stack([picks[own], early])[(early >= 0) & (early != picks[own])].tolist()
        for block in self._waiting.drain():
            ids = np.array([final[codes] for final, codes in zip(finals, block.codes, strict=True)])
            self._fold(block, ids, np.isnan(block.numbers).sum(axis=1))
        return picks, moves

    def _centred(self, picks: Int64s, pooling: list[Any]) -> tuple[Floats, Floats, Floats]:
        """The picked columns' Gram matrix, each fold's, and their means, with a number's gaps filled by its mean."""
        gaps = [(column + 1, gap) for column, gap in self._gap_ids.items()]
        moves = np.array([(0, 0)] * (self._dense - 1) + gaps + pooling, np.int64).reshape(-1, 2)
        factors, means = np.ones(len(moves)), np.zeros(self._size)
        terms.centre(self._grams, self.facts, moves[: len(moves) - len(pooling)], factors, means)
        gram, size = np.zeros((2, len(picks), len(picks))), len(picks)
        folds = np.empty((self._folds * (self._folds > 1 and not self._is_lumpy()), size, size))
        exact.rearrange(self._grams, self._size, moves, factors, picks, folds, gram)
        return gram, folds[folds[:, 0, 0] > 0] if len(folds) else folds, means[picks]

    def _is_lumpy(self) -> bool:
        """Equal rows share a bucket, so counts that vary far more than chance allows show that many are equal."""
        return bool(self._buckets.var() > _LUMPY * self._buckets.mean())
