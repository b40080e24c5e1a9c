"""Runs a trainer over each group, and returns the models as a page."""

import dataclasses
import functools
import itertools
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from dbmine.engine.parts import NUMBER, Block, Parts, arrays_of, even_bounds
from dbmine.engine.plan import GROUP, Lists, Pages
from dbmine.engine.threads import Threads
from dbmine.engine.work import Work
from dbmine.errors import DbmineError, ResourceError
from dbmine.kernels.jit import Int64s
from dbmine.models.classes import Classes
from dbmine.models.dataset import Dataset, Spread, part_count
from dbmine.models.declare import ROWS, RowTrainer, SpreadTrainer, Trainer
from dbmine.models.features import Feature
from dbmine.models.ordering import HASH, in_order, parts_in_order
from dbmine.models.reading import Reading
from dbmine.models.stored import MAX_BYTES, Fit, Payload, StoredModel, pack, too_large
from dbmine.models.tables import Table, sorted_block

_NOT_SHOWN = {"source", "group_by", "on_group_error", "features", "exclude", "categorical", "text", "positive", "init"}


class Packed(NamedTuple):
    payload: Payload
    classes: Sequence[int]


class Packer:
    """Makes a stored model of each group's fit, with what all groups share."""

    def __init__(self, function: Trainer, classes: Classes | None) -> None:
        self._trainer, self._classes = type(function), classes
        arguments = {field.name: getattr(function, field.name) for field in dataclasses.fields(function)}
        self._facts = {"converged": True} | {
            key: value for key, value in arguments.items() if key not in _NOT_SHOWN and value is not None
        }

    def __call__(self, features: Sequence[Feature], codes: Sequence[int], fit: Fit) -> Packed:
        fit = Fit(fit.arrays, fit.settings, self._facts | fit.info)
        return Packed(pack(self._trainer.name, features, *self._labels(codes), fit), codes)

    def unpacked(self, features: tuple[Feature, ...], codes: Sequence[int], fit: Fit) -> StoredModel:
        """The model as it would be read again."""
        arrays = {name: np.array(array, order="C") for name, array in fit.arrays.items()}
        settings = json.loads(json.dumps(fit.settings))
        return StoredModel(self._trainer, features, *self._labels(codes), settings, self._facts | fit.info, arrays)

    def _labels(self, codes: Sequence[int]) -> tuple[list[str], int | None]:
        """And which is the positive one."""
        if self._classes is None:
            return [], None
        labels, positive = [self._classes.texts[code] for code in codes], self._classes.positive
        return labels, None if positive is None else codes.index(positive) if positive in codes else -1


Outcomes = Iterable[tuple[int, Packed | DbmineError | None]]


class _Training:
    """It goes to the workers of a cluster, and so holds no rows."""

    def __init__(self, function: RowTrainer, reading: Reading, threads: Threads) -> None:
        self._function, self._reading, self._threads = function, reading, threads
        self._packer, self._spreads = Packer(function, reading.classes), isinstance(function, SpreadTrainer)

    def in_memory(self, groups: range, block: Block) -> Outcomes:
        table = Table(self._reading, block, groups, self._threads, self._spreads)
        read = table.spread if self._spreads else table.dataset
        return self._attempts(lambda group: self._train(read(group)), groups)

    def in_parts(self, parts: Parts) -> Iterator[Outcomes]:
        """Small groups go to the hands in runs. A large one is spread among them, or else has the memory to itself."""
        sizes, size = parts.measure()
        if self._reading.group_count == 1 and not getattr(self._function, "needs_order", True):
            yield self._spread(0, parts.only(np.flatnonzero(sizes).tolist()))
            return
        most = -(-max(sum(sizes), 1) // parts.count_for(size))
        runs = list(_runs(self._reading.bounds.tolist(), most, self._reading.layout.slots[-1] * self._spreads))
        alone = [run for run in runs if len(run.blocks) == 1 and run.rows > most]
        if alone and not self._spreads:
            rows = max(run.rows for run in alone)
            need = self._function.memory_factor * size * rows / sum(sizes)
            self._threads.memory.require(need, f"it needs a group's {rows:,} rows at once, which")
        parts = self._dealt(parts, runs)
        train = functools.partial(self._numbered_run, {run.blocks.start: run.groups for run in runs})
        together = [run for run in runs if len(run.blocks) == 1 and run.rows <= most]
        for some in [together] * bool(together) + [[run] for run in alone]:
            yield from parts.only(run.blocks.start for run in some).map(train)
        for run in runs:
            if len(run.blocks) > 1:
                yield self._spread(run.groups.start, parts.hand_over(run.blocks))

    def _dealt(self, parts: Parts, runs: list[_Run]) -> Parts:
        """The runs' blocks. If each has one, it is sorted only when it is trained on, which saves writing it again."""
        if 1 < len(runs) == runs[-1].blocks.stop:
            owners = np.repeat(np.arange(len(runs)), [len(run.groups) for run in runs])
            return parts.shuffle(functools.partial(_owners, owners), len(runs))
        return parts_in_order(parts, self._reading.group_count, self._threads).cut(*(run.cuts for run in runs))

    def _numbered_run(self, runs: dict[int, range], block: Block) -> Outcomes:
        # Training changes the rows, and a cluster may need them again. Sorting copies them too.
        if HASH in block:
            fields = {name: [array] for name, array in arrays_of(block).items()}
            own = in_order(fields, self._reading.group_count, self._threads)
        else:
            own = {name: np.array(array) for name, array in arrays_of(block).items()}
        return self.in_memory(runs[block[NUMBER]], own)

    def _spread(self, group: int, parts: Parts) -> Outcomes:
        read = functools.partial(self._reading.spread, parts=parts, threads=self._threads)
        return self._attempts(lambda group: self._train(read(group)), range(group, group + 1))

    def _attempts(self, job: Callable[[int], Packed], groups: range) -> Outcomes:
        rows = int(self._reading.bounds[groups.stop] - self._reading.bounds[groups.start])
        is_shared = rows * self._reading.layout.slots[-1] >= self._function.least_shared * len(groups)
        return _attempts(job, groups, self._function.skips_failed_groups, self._threads, parallel=is_shared)

    def _train(self, data: Dataset | Spread) -> Packed:
        if isinstance(data, Spread):
            assert isinstance(self._function, SpreadTrainer)
            fit = self._function.fit_spread(data, self._threads)
        else:
            fit = self._function.fit(data, self._threads)
        fit.info.update(data.info)
        return self._packer(data.features, [] if data.classes is None else data.classes.tolist(), fit)


def _owners(by_group: Int64s, block: Block) -> Int64s:
    return by_group[block[GROUP]]


class _Run(NamedTuple):
    groups: range
    blocks: range
    cuts: list[int]
    """The bounds of those blocks among the rows."""

    @property
    def rows(self) -> int:
        return self.cuts[-1] - self.cuts[0]


def _runs(bounds: list[int], most: int, width: int) -> Iterator[_Run]:
    """Consecutive groups of at most so many rows in one block, or one alone in the parts that its size calls for."""
    counts = [part_count(end - start, width) for start, end in itertools.pairwise(bounds)]
    first = block = 0
    for end in range(1, len(bounds)):
        if end == len(counts) or max(counts[first], counts[end]) > 1 or bounds[end + 1] - bounds[first] > most:
            cuts = [bounds[first] + own for own in even_bounds(bounds[end] - bounds[first], counts[first])]
            yield _Run(range(first, end), range(block, block + counts[first]), cuts)
            first, block = end, block + counts[first]


def run(function: RowTrainer, work: Work) -> Pages:
    training, parts = _Training(function, Reading(function, work), work.threads), work.parts(ROWS)
    _expect_groups(work)
    if parts.is_resident:
        return model_pages(_settled(work, training.in_memory(range(work.group_count), sorted_block(work))))
    return model_pages(_settled(work, sorted(itertools.chain.from_iterable(training.in_parts(parts)))))


def for_each_dataset[Result](table: Table, work: Work, job: Callable[[Dataset, Threads], Result]) -> dict[int, Result]:
    return for_each_group(work, lambda group: job(table.dataset(group), work.threads), parallel=True)


def for_each_group[Result](work: Work, job: Callable[[int], Result], parallel: bool) -> dict[int, Result]:
    """The result of each group that does not fail. Failures are reported in the groups' order."""
    _expect_groups(work)
    return _settled(work, _attempts(job, range(work.group_count), work.skips_failed_groups, work.threads, parallel))


def _expect_groups(work: Work) -> None:
    if work.group_count > 1:
        work.threads.progress.expect("groups", work.group_count)


def _attempts[Result](
    job: Callable[[int], Result], groups: range, skips: bool | None, threads: Threads, parallel: bool
) -> list[tuple[int, Result | DbmineError | None]]:
    """Unless failed groups are skipped, those after one get None."""
    first_failure = groups.stop

    def attempt(group: int) -> tuple[int, Result | DbmineError | None]:
        nonlocal first_failure
        threads.check()
        threads.progress.advance("groups")
        try:
            return group, job(group) if group < first_failure else None
        except ResourceError:
            raise
        except DbmineError as error:
            if not skips:
                first_failure = min(first_failure, group)
            return group, error.with_traceback(None)

    return threads.map_batches(attempt, groups) if parallel else list(map(attempt, groups))


def _settled[Result](work: Work, outcomes: Iterable[tuple[int, Result | DbmineError | None]]) -> dict[int, Result]:
    results = {}
    for group, outcome in outcomes:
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
