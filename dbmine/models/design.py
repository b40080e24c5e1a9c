"""The design matrix, for algorithms that need a number in every cell: imputed, centred, scaled and one-hot encoded."""

import functools
import typing
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from dbmine.engine.parts import START, Block, Parts, even_bounds
from dbmine.engine.sqltext import literal
from dbmine.engine.threads import Threads
from dbmine.errors import DbmineError
from dbmine.kernels import table
from dbmine.kernels.jit import Bools, Floats, Int32s, Int64s
from dbmine.models.dataset import NO_WEIGHTS, VALUES, WEIGHT, Dataset, Spread, held, level_masses, part_count
from dbmine.models.declare import Nulls
from dbmine.models.features import Feature, slot_names
from dbmine.models.scoring import Rows
from dbmine.models.stored import StoredModel, damaged, stacked

MAX_LEVELS = 256
MAX_WIDTH = 1 << 17
MAX_CELLS = 1 << 31
_ONLY_OWNER = np.zeros(1, np.int64)
_CELLS_ALONE = 1 << 18
_MOST_GROWTH = 32
# A part must be worth handing to a thread at each pass.
_PART_WORK, _MOST_SMALL_PARTS = 1 << 21, 16


class Design(NamedTuple):
    points: Floats
    means: Floats
    scales: Floats
    """These two are by slot. A category's are 0 and 1."""
    columns: Int32s
    """Slot by slot: a number's column, or those of a missing category and of each level. -1 is none."""
    is_category: Bools

    @property
    def width(self) -> int:
        return int(self.columns.max()) + 1

    def arrays(self) -> dict[str, Any]:
        return {"means": self.means, "scales": self.scales, "columns": self.columns}

    def units(self, features: Sequence[Feature]) -> tuple[Floats, Floats]:
        """For each column, the mean and scale that lead back to the data's own units."""
        width = self.width
        return by_column(features, self.columns, self.means, 0, width), by_column(
            features, self.columns, self.scales, 1, width
        )


class Cost(NamedTuple):
    """What a pass over a design matrix costs, by which it is cut into parts."""

    row_work: int
    """In products of two numbers."""
    least_rows: int
    """Those of a part that is large beside what it returns."""

    def part_count(self, rows: int, width: int) -> int:
        if (count := part_count(rows, width)) == 1:
            count = min(rows * self.row_work // _PART_WORK, _MOST_SMALL_PARTS)
        count = min(count, rows // self.least_rows)
        return max(count - count % 2, 1)


class Points(NamedTuple):
    """A design matrix in parts, whose blocks have it as VALUES."""

    parts: Parts
    rows: int
    width: int

    @classmethod
    def held(cls, points: Floats, weights: Floats, cost: Cost, threads: Threads, **more: Any) -> Points:
        parts = held({VALUES: points, WEIGHT: weights, **more}, cost.part_count(*points.shape), threads)
        return cls(parts, *points.shape)

    def every(self, step: int) -> Parts:
        """One block, of each step-th row."""
        is_whole = step == len(self.parts) == 1
        return self.parts if is_whole else self.parts.collect(functools.partial(_every, step))


def _every(step: int, block: Block) -> Block:
    return {name: block[name][-block[START] % step :: step] for name in (VALUES, WEIGHT) if name in block}


def make_design(data: Dataset, standardize: bool, threads: Threads) -> Design:
    """It takes over the data's values."""
    design = _plan(data, standardize, lambda slot, levels: level_masses(data.values[:, slot], data.weights, levels))
    if design.is_category.any():
        _check_size(len(data.values), design.width, MAX_CELLS)
        threads.memory.require(8 * len(data.values) * design.width, "with a column for each level, the table")
    return design._replace(points=_points(design, slot_starts(data.features), threads, data.values))


def spread_design(
    data: Spread, standardize: bool, cost: Callable[[int], Cost], threads: Threads
) -> tuple[Design, Points]:
    """The same in parts, given the cost at each width. The Design has no points."""
    design = _plan(data, standardize, data.masses)
    if design.is_category.any():
        _check_size(data.rows, design.width, max(MAX_CELLS, _MOST_GROWTH * data.rows * len(design.means)))
    parts, count = data.parts, cost(design.width).part_count(data.rows, design.width)
    if count != len(parts):
        parts = data.parts.cut(even_bounds(data.rows, count))
        data.parts.clear()
    parts.map(functools.partial(_redesign, design, slot_starts(data.features), threads), writes=[VALUES])
    return design, Points(parts, data.rows, design.width)


def _plan(data: Dataset | Spread, standardize: bool, masses: Callable[[int, int], Floats]) -> Design:
    """Numbers are always centred, since a large offset costs precision."""
    is_category = category_slots(data.features)
    means, scales = np.empty(len(is_category)), np.empty(len(is_category))
    table.choose_scales(data.summary, is_category, standardize, means, scales)
    if data.has_missing:
        note_imputed(data.features, data.summary[table.MISSING].tolist(), data.info)
    if any(feature.kind == "category" for feature in data.features):
        columns = lay_out(data.features, data.summary[table.MISSING].tolist(), masses, data.info)
    else:
        columns = np.arange(len(means), dtype=np.int32)
    return Design(NO_WEIGHTS, means, scales, columns, is_category)


def _check_size(rows: int, width: int, most_cells: int) -> None:
    if width > MAX_WIDTH or rows * width > most_cells:
        raise DbmineError(
            f"with a column for each level, the table would have {rows:_} rows of {width:_} numbers. The limits "
            f"are {MAX_WIDTH:_} columns and {most_cells:_} numbers. Exclude some categories, or sample the rows"
        )


def _redesign(design: Design, starts: Int64s, threads: Threads, block: Block) -> None:
    block[VALUES] = _points(design, starts, threads, block[VALUES])


def _points(design: Design, starts: Int64s, threads: Threads, values: Floats) -> Floats:
    """The values themselves, changed, unless there are categories."""
    has_categories = starts[-1] > len(design.means)
    points = np.zeros((len(values), design.width)) if has_categories else values

    def write(rows: slice) -> None:
        run = np.array([rows.start, rows.stop]), _ONLY_OWNER
        table.scale(values, *run, design.means[None], design.scales[None], design.is_category)
        if has_categories:
            table.spread_levels(values, *run, starts[None, :-1], design.columns, design.is_category, points)

    if points.size < _CELLS_ALONE:
        write(slice(0, len(values)))
    else:
        threads.map(write, threads.slices(len(values), 2))
    return points


def note_imputed(features: tuple[Feature, ...], missing: Sequence[float], info: dict[str, Any]) -> None:
    counts = zip(slot_names(features), missing, strict=True)
    info["imputed"] = ", ".join(f"{name} ({count:.0f})" for name, count in counts if count)


def category_slots(features: Sequence[Feature]) -> Bools:
    return np.array([feature.kind == "category" for feature in features for _ in range(feature.slots)])


def slot_starts(features: Sequence[Feature]) -> Int64s:
    """Where each slot's entries begin in `columns`, and where they all end."""
    return np.cumsum([0, *(1 + len(feature.levels) for feature in features for _ in range(feature.slots))])


def lay_out(
    features: Sequence[Feature], missing: Sequence[float], masses: Callable[[int, int], Floats], info: dict[str, Any]
) -> Int32s:
    """A category has a column for each of its commonest levels, one for all others, and one if it was ever missing.

    `missing` is by slot, and `masses` gives the weights of a slot's levels, given their number.
    """
    pieces, pooled, slot, width = [], [], 0, 0
    for feature in features:
        own = np.arange(feature.slots)
        if feature.kind == "category":
            own = np.arange(len(feature.levels))
            if len(own) > MAX_LEVELS:
                commonest, own[:] = np.argsort(-_roughly(masses(slot, len(own))), kind="stable"), MAX_LEVELS
                own[np.sort(commonest[:MAX_LEVELS])] = np.arange(MAX_LEVELS)
                pooled.append(f"{feature.name} ({len(own) - MAX_LEVELS} levels)")
            own = np.append(own.max() + 1 if missing[slot] else -1 - width, own)
        pieces.append(own + width)
        slot, width = slot + feature.slots, width + int(own.max()) + 1
    if pooled:
        info["pooled"] = ", ".join(pooled)
    return np.concatenate(pieces, dtype=np.int32)


def _roughly(masses: Floats) -> Floats:
    """To nine digits, so that equal sums tie in whatever order they were taken."""
    fractions, exponents = np.frexp(masses)
    return np.ldexp(np.round(np.ldexp(fractions, 30)), exponents - 30)  # type: ignore[no-any-return]


def by_column(features: Sequence[Feature], columns: Int32s, by_slot: Floats, otherwise: float, width: int) -> Floats:
    """A figure of each number, in the design's columns."""
    if len(columns) == len(by_slot) == width:
        spread = np.empty(width)
        spread[columns] = by_slot
        return spread
    is_number, spread = ~category_slots(features), np.full(width, otherwise, np.float64)
    spread[columns[slot_starts(features)[:-1]][is_number]] = by_slot[is_number]
    return spread


def column_names(features: Sequence[Feature], columns: Int32s, width: int) -> list[str]:
    """Each column's name, such as age or sex=male."""
    spelled = [
        name
        for feature in features
        for name in (
            [f"{feature.name}={level}" for level in ("(missing)", *feature.levels)]
            if feature.kind == "category"
            else feature.slot_names
        )
    ]
    owners = [feature.name for feature in features for _ in range(feature.slots + len(feature.levels))]
    names = [""] * width
    for column, name, owner in zip(columns.tolist(), spelled, owners, strict=True):
        if column >= 0:
            names[column] = f"{owner}=(other)" if names[column] else name
    return names


class Designer:
    """Makes the design matrix of new rows, as some stored models did."""

    def __init__(self, models: Sequence[StoredModel]) -> None:
        self._models, first = models, models[0]
        if any(feature.kind == "words" for feature in first.features):
            raise damaged("it has features that its algorithm does not take")
        self.width = first.setting("width", int, range(1, MAX_WIDTH + 1))
        self._nulls = first.setting("nulls", str, typing.get_args(Nulls))
        self.is_category = category_slots(first.features)
        self._has_categories = bool(self.is_category.any())
        slots = len(self.is_category)
        self.means, self.scales = stacked(models, "means", slots), stacked(models, "scales", slots, above=0)
        if not self._has_categories:
            if self.width != slots:
                raise damaged("its width is not that of its features")
            self.all_columns, self.starts = (
                np.arange(slots, dtype=np.int32),
                np.tile(np.arange(slots), (len(models), 1)),
            )
            self._columns = [self.all_columns] * len(models)
            return
        starts = np.array([slot_starts(model.features) for model in models])
        self._columns = [
            model.integers("columns", size, within=range(-1, self.width))
            for model, size in zip(models, starts[:, -1], strict=True)
        ]
        self.all_columns = np.concatenate(self._columns)
        self.starts = starts[:, :-1] + (np.cumsum(starts[:, -1]) - starts[:, -1])[:, None]

    def points(self, rows: Rows) -> tuple[Floats, Bools | None]:
        """The matrix, and the rows that are to be skipped. It takes over the rows' values."""
        skipped = self.skipped(rows)
        table.scale(rows.values, rows.cuts, rows.owners, self.means, self.scales, self.is_category)
        if not self._has_categories:
            return rows.values, skipped
        points = np.zeros((len(rows.values), self.width))
        table.spread_levels(
            rows.values, rows.cuts, rows.owners, self.starts, self.all_columns, self.is_category, points
        )
        return points, skipped

    def effects(self, intercepts: Floats, slopes: Floats, centres: Floats) -> Floats:
        """What `Planes` adds up. Each argument is by model, the first two then by equation, and the last two by column.

        A category that has no column for a missing value gets the mean effect of its levels, by their shares.
        """
        effects = np.zeros((len(slopes), self.width + len(self.is_category) + 1, slopes.shape[1]))
        effects[:, : self.width], effects[:, -1] = slopes.transpose(0, 2, 1), intercepts
        effects[:, : self.width] /= np.array([self.units(model)[1] for model in range(len(slopes))])[:, :, None]
        for model in range(len(slopes) * self._has_categories):
            for slot, own in self.level_columns(model).items():
                effects[model, self.width + slot] = slopes[model][:, own] @ centres[model, own]
        return effects

    def level_columns(self, model: int) -> dict[int, Int32s]:
        """The columns of each category, by its slot."""
        layouts = enumerate(self.slots(model))
        return {slot: np.unique(own[own >= 0]) for slot, (own, *_) in layouts if self.is_category[slot]}

    def slots(self, model: int) -> list[tuple[Int32s, float, float]]:
        """Each slot's entries in `columns`, its mean and its scale."""
        pieces = np.split(self._columns[model], slot_starts(self._models[model].features)[1:-1])
        return list(zip(pieces, self.means[model].tolist(), self.scales[model].tolist(), strict=True))

    def skipped(self, rows: Rows) -> Any:
        if self._nulls == "impute" or not (missing := np.isnan(rows.values)).any():
            return None
        if self._nulls == "error":
            name = slot_names(self._models[0].features)[missing.any(axis=0).argmax()]
            raise DbmineError(
                f"column {literal(name)} has a missing value or an unseen category, and the model was trained with "
                "nulls := 'error'. Fill it in, or filter those rows out"
            )
        return missing.any(axis=1)

    def units(self, model: int) -> tuple[Floats, Floats]:
        """For each column, the mean and scale that lead back to the data's own units."""
        features, columns = self._models[model].features, self._columns[model]
        return (
            by_column(features, columns, self.means[model], 0, self.width),
            by_column(features, columns, self.scales[model], 1, self.width),
        )

    def names(self, model: int) -> list[str]:
        return column_names(self._models[model].features, self._columns[model], self.width)
