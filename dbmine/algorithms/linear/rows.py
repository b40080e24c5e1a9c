"""The summary of rows that were kept: those of a group, a fold or a cluster."""

import copy
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from dbmine.algorithms.linear import OnePass
from dbmine.algorithms.linear.summary import Block, Summariser, Summary, check_width
from dbmine.engine import parts
from dbmine.engine.threads import Threads
from dbmine.kernels import table
from dbmine.kernels.jit import Floats, Int32s, Int64s
from dbmine.models import design
from dbmine.models.dataset import KEY_HASH, VALUES, Spread, weights_of
from dbmine.models.features import Feature
from dbmine.models.ordering import name_salt, text_hashes

_BLOCK_NUMBERS = 1 << 17
_NO_HASHES = np.zeros(0, np.int64)
Levels = Sequence[tuple[str, Int64s]]
"""Each category's name, and a hash for each code."""


def summarise(function: OnePass, data: Spread, threads: Threads) -> Summary:
    is_category, outcomes = design.category_slots(data.features), list(data.outcomes)
    categories = [feature for feature in data.features if feature.kind == "category"]
    origins: list[Any] = []
    width = count = 0
    for feature in data.features:
        origins.append((count, np.arange(len(feature.levels))) if feature.kind == "category" else width)
        width, count = (width, count + 1) if feature.kind == "category" else (width + feature.slots, count)
    summariser, hashing = Summariser(function, width + len(outcomes), count, threads), None
    if function.folds > 1:
        salts = slot_salts([feature for feature in data.features if feature.kind != "category"], width + len(outcomes))
        hashing = salts, [(own.name, text_hashes(pa.array(own.levels, pa.large_string()))) for own in categories]
    if len(data.parts) > 1:
        _expect(summariser, data, is_category)
    fold = functools.partial(_fold, is_category, outcomes, hashing)
    is_alone = len(data.parts) == 1 and isinstance(data.parts, parts.LocalParts)
    summariser = data.parts.reduce(functools.partial(fold, summariser, is_alone))
    return summariser.finish(data.features, origins, data.types, data.info)


def _expect(summariser: Summariser, data: Spread, is_category: Any) -> None:
    missing, starts = data.summary[table.MISSING], design.slot_starts(data.features)
    slots: list[int] = np.flatnonzero(is_category).tolist()
    masses = {slot: data.masses(slot, starts[slot + 1] - starts[slot] - 1) for slot in slots}
    columns = design.lay_out(data.features, missing.tolist(), lambda slot, _: masses[slot], {})
    check_width(int(columns.max()) + 1)
    extremes = data.summary[[table.LOW, table.HIGH]].T[~is_category]
    summariser.expect(
        np.vstack([extremes, *([own.min(), own.max()] for own in data.outcomes.values())]),
        np.append(missing[~is_category], np.zeros(len(data.outcomes))),
        [(columns[starts[slot] : starts[slot + 1]], own) for slot, own in masses.items()],
    )


def _fold(
    is_category: Any,
    outcomes: list[str],
    hashing: tuple[Int64s, Levels] | None,
    blank: Summariser,
    is_alone: bool,
    block: parts.Block,
) -> Summariser:
    summariser, levelled = blank if is_alone else copy.deepcopy(blank), np.count_nonzero(is_category)
    step, width = max(_BLOCK_NUMBERS // len(is_category), 2048), len(is_category) - levelled
    for start in range(0, len(block[VALUES]), step):
        values, rows = block[VALUES][start : start + step].T, slice(start, start + step)
        numbers = np.empty((width + len(outcomes), values.shape[1]))
        numbers[:width] = values[~is_category] if levelled else values
        for role in outcomes:
            numbers[-1] = block[role][rows]
        codes = (
            np.fmax(values[is_category], -1).astype(np.int32, order="C")
            if levelled
            else np.empty((0, values.shape[1]), np.int32)
        )
        hashes = _NO_HASHES if hashing is None else row_hashes(numbers, hashing[0], codes, hashing[1])
        if KEY_HASH in block:
            hashes += block[KEY_HASH][rows]
        summariser.add(Block(numbers, codes, weights_of(block)[rows], hashes))
    return summariser


def slot_salts(features: Sequence[Feature], width: int) -> Int64s:
    """For some features' numbers, and then for any target."""
    salts = [name_salt(name) for feature in features for name in feature.slot_names]
    return np.array(salts + [1] * (width - len(salts)), np.int64)


def row_hashes(numbers: Floats, salts: Int64s, codes: Int32s, levels: Levels) -> Int64s:
    """They do not depend on the columns' order, or on columns that are empty."""
    hashes = np.zeros(numbers.shape[1], np.int64)
    table.add_hashes(numbers, salts, hashes)
    for own, (name, known) in zip(codes, levels, strict=True):
        if len(known):
            hashes += known[own] * name_salt(name) * (own >= 0)
    return hashes
