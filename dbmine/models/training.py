"""Runs a trainer over each group, and returns the models as a page."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from dbmine.engine.plan import GROUP, Lists, Pages
from dbmine.engine.threads import Threads
from dbmine.engine.work import Work
from dbmine.errors import DbmineError
from dbmine.models.classes import Classes
from dbmine.models.dataset import Dataset
from dbmine.models.declare import RowTrainer, Trainer
from dbmine.models.features import Feature
from dbmine.models.reading import FeatureTable
from dbmine.models.stored import MAX_BYTES, Fit, Payload, pack, too_large

Result = TypeVar("Result")
_NOT_SHOWN = {"source", "group_by", "on_group_error", "features", "exclude", "categorical", "text", "positive", "init"}


class Packed(NamedTuple):
    payload: Payload
    classes: Sequence[int]


class Packer:
    """Makes a stored model of each group's fit, with what all groups share."""

    def __init__(self, function: Trainer, classes: Classes | None) -> None:
        self._name, self._classes = function.name, classes
        arguments = {field.name: getattr(function, field.name) for field in dataclasses.fields(function)}
        self._arguments = {
            key: value for key, value in arguments.items() if key not in _NOT_SHOWN and value is not None
        }

    def __call__(self, features: Sequence[Feature], codes: Sequence[int], fit: Fit) -> Packed:
        labels, positive = [], None
        if self._classes is not None:
            labels = [self._classes.texts[code] for code in codes]
            if self._classes.positive is not None:
                positive = codes.index(self._classes.positive) if self._classes.positive in codes else -1
        fit = Fit(fit.arrays, fit.settings, {"converged": True} | self._arguments | fit.info)
        return Packed(pack(self._name, features, labels, positive, fit), codes)


def run(function: RowTrainer, work: Work) -> Pages:
    table = FeatureTable(function, work)
    packer = Packer(function, table.classes)

    def train(data: Dataset, threads: Threads) -> Packed:
        fit = function.fit(data, threads)
        fit.info.update(data.info)
        return packer(data.features, [] if data.classes is None else data.classes.tolist(), fit)

    return model_pages(for_each_dataset(table, work, train))


def for_each_dataset(table: FeatureTable, work: Work, job: Callable[[Dataset, Threads], Result]) -> dict[int, Result]:
    return for_each_group(work, lambda group: job(table.dataset(group), work.threads), parallel=True)


def for_each_group(work: Work, job: Callable[[int], Result], parallel: bool) -> dict[int, Result]:
    """The result of each group that does not fail. Failures are reported in the groups' order."""
    first_failure = work.group_count

    def attempt(group: int) -> Result | DbmineError | None:
        nonlocal first_failure
        work.threads.check()
        work.threads.progress.advance("groups")
        try:
            return job(group) if group < first_failure else None
        except DbmineError as error:
            if not work.skips_failed_groups:
                first_failure = min(first_failure, group)
            return error.with_traceback(None)

    if work.group_count > 1:
        work.threads.progress.expect("groups", work.group_count)
    groups, results = range(work.group_count), {}
    outcomes = work.threads.map_batches(attempt, groups) if parallel else map(attempt, groups)
    for group, outcome in enumerate(outcomes):
        if isinstance(outcome, DbmineError):
            work.fail_group(group, outcome)
        elif outcome is not None:
            results[group] = outcome
    return results


def model_pages(models: dict[int, Packed]) -> Pages:
    if not models:
        return []
    headers, arrays, checksums = zip(*(model.payload for model in models.values()), strict=True)
    if sum(map(len, headers)) + sum(map(len, arrays)) > MAX_BYTES:
        raise too_large("Train fewer or smaller ones at once")
    # A single model is not copied.
    buffers = np.cumsum([0, *map(len, arrays)]), b"".join(arrays)
    page: dict[str, Any] = {
        GROUP: np.array(list(models)),
        "header": pa.array(headers, pa.large_string()),
        "arrays": pa.Array.from_buffers(pa.large_binary(), len(arrays), [None, *map(pa.py_buffer, buffers)]),
        "checksum": np.array(checksums),
        "classes": Lists(
            np.cumsum([0, *(len(model.classes) for model in models.values())]),
            np.array([code for model in models.values() for code in model.classes], np.int32),
        ),
    }
    return [lambda: page]
