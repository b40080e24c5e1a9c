"""One group's rows, as a trainer gets them."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from dbmine.engine.threads import Threads
from dbmine.kernels import table
from dbmine.kernels.jit import Floats, Int32s, Int64s
from dbmine.models.features import Feature
from dbmine.models.scoring import Words

NO_WEIGHTS = np.zeros(0)
_CACHED_NUMBERS = 1 << 12
_LEAST_ROWS = 1 << 8


@dataclasses.dataclass(slots=True)
class Dataset:
    features: tuple[Feature, ...]
    values: Floats
    """Rows by slots, with NaN where a value is missing. Equal rows are neighbours, in an otherwise random order."""
    weights: Floats
    """All above 0, or empty if every row counts once."""
    summary: Floats
    """What `describe` says of the values."""
    has_missing: bool
    info: dict[str, Any]
    types: Mapping[str, str]
    """The SQL type of each feature's column."""
    targets: Int32s | None = None
    """Positions in `classes`."""
    classes: Int64s | None = None
    """The codes of this group's labels."""
    outcomes: dict[str, Floats] = dataclasses.field(default_factory=dict)
    """The numbers to predict, by their parameters."""
    words: list[Words] = dataclasses.field(default_factory=list)
    """For each feature of words, in order."""


def describe(values: Floats, weights: Floats, bounds: Int64s, threads: Threads) -> Floats:
    """The figures that kernels.table names, for each slot of the rows between each two bounds."""
    step = max(_CACHED_NUMBERS // max(values.shape[1], 1), _LEAST_ROWS)
    counts = -(-np.diff(bounds) // step)
    owners = np.repeat(np.arange(len(counts)), counts)
    within = np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]
    cuts = np.append(bounds[owners] + step * within, bounds[-1])
    parts = np.empty((len(owners), table.FIGURES, values.shape[1]))
    threads.map(
        lambda some: table.describe(values, weights, cuts[some.start : some.stop + 1], step, parts[some]),
        threads.slices(len(owners), 2),
    )
    wholes = np.zeros((len(counts), *parts.shape[1:]))
    wholes[:, table.LOW], wholes[:, table.HIGH] = np.inf, -np.inf
    table.merge_summaries(parts, owners, wholes)
    return wholes
