"""The drivers of `train_test_split` and `resample`: from the fields that SQL sent to the row numbers that it needs."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dbmine.algorithms.sampling import (
    AT_RANDOM,
    MOMENT,
    RESAMPLED,
    STRATUM,
    UNIT,
    Resample,
    TrainTestSplit,
    balance,
    folds,
)
from dbmine.algorithms.sampling.query import PLACE, step_name
from dbmine.engine.plan import GROUP, PAGE_ROWS, Page, Pages
from dbmine.engine.work import Work
from dbmine.errors import DbmineError
from dbmine.kernels.jit import Bools, Int64s
from dbmine.models.classes import Classes
from dbmine.models.counting import renumbered
from dbmine.models.declare import ROW_HASH, ROWS
from dbmine.models.ordering import Ordering
from dbmine.models.tables import FeatureTable
from dbmine.models.training import for_each_group

Arrays = dict[str, NDArray[Any]]


def split(function: TrainTestSplit, work: Work) -> Pages:
    if function.is_resampled(work):
        raise DbmineError(f"{RESAMPLED}. Split first, and then resample")
    fields, bounds = _in_order(work, (UNIT, MOMENT, STRATUM))
    if not fields:
        return []
    is_test, is_linked = np.zeros(bounds[-1], np.bool_), np.zeros(work.group_count, np.bool_)
    if UNIT in fields and work.group_count > 1:
        is_linked = folds.share_units(fields[GROUP], fields[UNIT], work.group_count)
    if is_linked.any():
        linked = {field: values[is_linked[fields[GROUP]]] for field, values in fields.items()}
        strata = linked[GROUP].astype(np.int64) << 32 | linked.get(STRATUM, -1) + 1
        random = np.random.default_rng([function.seed, 2])
        is_test[linked[PLACE]] = folds.held_out_units(linked[UNIT], strata, function.test, random)

    def mark(group: int) -> bool:
        own = {field: values[bounds[group] : bounds[group + 1]] for field, values in fields.items()}
        if is_linked[group]:
            folds.check_units(len(np.unique(own[UNIT])), 2)
        elif MOMENT in own:
            is_test[own[PLACE]] = folds.latest(own[MOMENT], function.test, function.time)
        else:
            rows, random = len(own[PLACE]), np.random.default_rng([function.seed, 2])
            is_test[own[PLACE]] = folds.held_out(rows, function.test, own.get(STRATUM), own.get(UNIT), random)
        return True

    kept = _in_groups(work, fields, list(for_each_group(work, mark, parallel=False)))
    return _pages(work, {"kept": kept, "marked": is_test}, {})


def resample(function: Resample, work: Work) -> Pages:
    request = balance.Request(function.method, function.ratio, function.k, function.seed, function.standardize)
    table = None if function.method in AT_RANDOM else FeatureTable(function, work, (PLACE, GROUP))
    fields, bounds = _in_order(work, ("target",)) if table is None else (table.carried, table.bounds)
    if not fields:
        raise DbmineError("the source has no rows to learn from")
    classes = Classes(function, work, np.bincount(fields["target"] + 1)[1:]) if table is None else table.classes
    assert classes is not None
    classes.check_several()
    features = [feature for feature in function.roles(work.sources).features if feature.kind != "category"]
    kept = np.ones(len(fields[PLACE]), np.bool_)

    def draw(group: int) -> Arrays:
        """The new rows. Those that are dropped are marked at once."""
        rows, data = slice(*bounds[group : group + 2]), None if table is None else table.dataset(group)
        places = fields[PLACE][rows]
        if data is not None and data.classes is not None and data.targets is not None:
            codes, targets = data.classes, data.targets
        else:
            if (targets := fields["target"][rows]).min() < 0:
                places, targets = places[targets >= 0], targets[targets >= 0]
            if not len(targets):
                raise DbmineError("no row has a target")
            codes, targets = renumbered(targets)
        drawn = balance.draw(request, targets, [classes.texts[code] for code in codes], data, work.threads)
        new: Arrays = {"base": places[drawn.bases], "partner": places[drawn.partners], "step": drawn.steps}
        used = set() if data is None else {feature.name for feature in data.features}
        for position, feature in enumerate(features):
            if feature.may_be_key:
                new[step_name(feature, position)] = drawn.steps * (feature.name in used)
        if drawn.kept is not None:
            kept[places] = drawn.kept
        return new

    drawn = for_each_group(work, draw, parallel=True)
    bits = {"kept": kept & _in_groups(work, fields, list(drawn)), "marked": np.zeros(len(kept), np.bool_)}
    names = work.output.keys() - {"word", *bits} if drawn else ()
    new = {name: np.concatenate([own[name] for own in drawn.values()]) for name in names}
    for name in new.keys() & {"base", "partner"}:
        bits["marked"][new[name]] = True
    return _pages(work, bits, new)


def _in_order(work: Work, names: Sequence[str]) -> tuple[Arrays, Int64s]:
    """The fields that there are, in the order of the rows' groups and hashes; and the groups' bounds."""
    if not (hashes := work.take(ROWS, ROW_HASH)):
        return {}, np.zeros(1, np.int64)
    blocks = {name: work.take(ROWS, name) for name in (PLACE, GROUP, *names) if work.has(ROWS, name)}
    ordering = Ordering(hashes, work.threads)
    ordering.settle(blocks.get(GROUP), work.group_count)
    fields = {name: ordering.arranged(own) for name, own in blocks.items()}
    sizes = np.bincount(fields[GROUP], minlength=work.group_count) if GROUP in fields else len(fields[PLACE])
    return fields, np.cumsum(np.append(0, sizes))


def _in_groups(work: Work, fields: Arrays, groups: list[int]) -> Bools:
    """Which of the source's rows are in these groups."""
    marks = np.ones(len(fields[PLACE]), np.bool_)
    if len(groups) < work.group_count:
        marks[fields[PLACE]] = np.isin(fields[GROUP], groups)
    return marks


def _pages(work: Work, bits: dict[str, Bools], new: Arrays) -> Pages:
    """A row for each word of flags, and then one for each new row."""
    words: Arrays = {"word": np.arange(-(-len(bits["kept"]) // 32))}
    for name, flags in bits.items():
        words[name] = np.resize(np.packbits(flags, bitorder="little"), 4 * len(words["word"])).view("<u4")

    def page(columns: Arrays, start: int) -> Page:
        own = {name: values[start : start + PAGE_ROWS] for name, values in columns.items()}
        rows = len(next(iter(own.values())))
        return dict.fromkeys(work.output, pa.nulls(rows, pa.int64())) | own | {GROUP: np.zeros(rows, np.int32)}

    sizes = (words, len(words["word"])), (new, len(new.get("base", ())))
    return [functools.partial(page, columns, start) for columns, rows in sizes for start in range(0, rows, PAGE_ROWS)]
