"""Scores blocks of rows, each row with its own group's model."""

import abc
import bisect
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dbmine.engine.fields import addresses_of, as_rows
from dbmine.engine.files import CHECK_THE_FILE
from dbmine.engine.source import folded
from dbmine.engine.sqltext import literal
from dbmine.engine.threads import Threads
from dbmine.errors import DbmineError
from dbmine.kernels import mapped, shares
from dbmine.kernels.jit import Floats, Int32s, Int64s
from dbmine.models import features as rules
from dbmine.models.columns import LARGEST, NUMBERS_FIELD, FeatureColumn, field_name
from dbmine.models.equations import Equations
from dbmine.models.features import Feature
from dbmine.models.signature import Signature
from dbmine.models.stored import StoredModel, damaged, no_models
from dbmine.models.vocabulary import Vocabulary

Scores = dict[str, NDArray[Any]]
"""Arrays by row. `code` is the class or cluster, 1 for an anomaly, or -1 for no prediction; `value` the probability,
distance, score or number; and `shares` the probabilities, components or std. A scorer may add what its metrics need."""

Shortcut = Callable[[Int64s, float, int, mapped.Room], bool]
"""A kernel of shortcuts.py, given its first arguments."""

DEFAULT_THRESHOLD = 0.5
_ONLY_OWNER = np.zeros(1, np.int64)


class Words(NamedTuple):
    """Row i has codes[offsets[i]:offsets[i + 1]], with -1 for a word that its model has not seen."""

    offsets: Int64s
    codes: Int32s


class Rows(NamedTuple):
    """Rows in runs: those from cuts[r] to cuts[r + 1] belong to the model owners[r]."""

    values: Floats
    words: list[Words]
    cuts: Int64s
    owners: Int64s
    threads: Threads
    """For a scorer whose rows are each much work. DuckDB reads a small source on one thread."""

    @property
    def columns(self) -> Floats:
        return np.ascontiguousarray(self.values.T)


class Scorer(abc.ABC):
    choices = 0
    """The number of `shares` for a row."""
    by_column = False
    """Whether it is quickest with `values` that lie column by column in memory. Otherwise they lie row by row."""

    @abc.abstractmethod
    def __call__(self, rows: Rows) -> Scores:
        """It may change the rows. With `shares` and no `code`, the likeliest is predicted; or none, if they are NaN."""

    def shortcut(self, positives: Int64s, threshold: float) -> Shortcut | None:
        """What scores as this does, for a first model that has only numbers and imputes them."""
        return None

    def measures(self, scores: Scores) -> Floats:
        """The one number of each row that assessments keep."""
        return scores["value"]

    def metrics(self, model: int, measures: Floats) -> dict[str, float]:
        """What `evaluate` reports, if there is no target."""
        return {}

    def linear(self, model: int) -> Equations | None:
        """What `coefficients` reports, if the model is linear."""
        return None


class Panel:
    """All the models of a table. Those that are alike form a batch, which one kernel call scores."""

    def __init__(
        self,
        models: Sequence[StoredModel],
        signature: Signature,
        columns: Sequence[FeatureColumn],
        threshold: float,
        threads: Threads,
    ) -> None:
        if not models:
            raise no_models()
        self.models = models
        kinds: dict[Any, list[int]] = {}
        for number, model in enumerate(models):
            shape = tuple([feature[:4] for feature in model.features])
            kinds.setdefault((model.trainer, shape, len(model.labels), repr(model.settings)), []).append(number)
            check_use(model, signature, threshold)
        self._batches = [
            _Batch([models[n] for n in numbers], columns, threshold, threads) for numbers in kinds.values()
        ]
        self._firsts = list(itertools.accumulate(map(len, kinds.values()), initial=0))
        # The last is for rows with no model. NumPy sorts 16-bit numbers fastest.
        self._ranks = np.full(len(models) + 1, len(models), np.int16 if len(models) < 1 << 15 else np.int32)
        self._ranks[list(itertools.chain(*kinds.values()))] = np.arange(len(models))

    def score(self, fields: Mapping[str, Any], rows: int, owners: Int32s | None) -> Scores:
        """`owners` gives each row's model, or -1. With None, all have the first.

        The numbers are a matrix, which is used up, or a vector as DuckDB sent it.
        """
        if owners is None:
            return self._batches[0].score(fields, np.array([0, rows]), _ONLY_OWNER)
        if isinstance(fields.get(NUMBERS_FIELD), pa.Array):
            fields = {**fields, NUMBERS_FIELD: as_rows([fields[NUMBERS_FIELD]])}
        ranks = self._ranks[owners]
        order = np.argsort(ranks, kind="stable")
        ranks = ranks[order]
        cuts = np.concatenate([[0], np.flatnonzero(ranks[1:] != ranks[:-1]) + 1, [rows]])
        ranks = ranks[cuts[:-1]].astype(np.int64)
        runs, parts = np.searchsorted(ranks, self._firsts).tolist(), []
        for batch, first, start, end in zip(self._batches, self._firsts, runs, runs[1:], strict=False):
            if start < end:
                own = order[cuts[start] : cuts[end]]
                taken = {n: f.take(own, axis=0) if n == NUMBERS_FIELD else f.take(own) for n, f in fields.items()}
                parts.append((own, batch.score(taken, cuts[start : end + 1] - cuts[start], ranks[start:end] - first)))
        return gathered(parts, rows)

    def shortcut(self) -> Shortcut | None:
        """For rows that all have the first model."""
        return self._batches[0].shortcut() if self.models[0].settings.get("nulls") == "impute" else None

    def scorer(self, model: int) -> tuple[Scorer, int]:
        """A model's scorer, and its number there."""
        batch = bisect.bisect(self._firsts, rank := int(self._ranks[model])) - 1
        return self._batches[batch].scorer, rank - self._firsts[batch]


def check_use(model: StoredModel, signature: Signature, threshold: float) -> None:
    if threshold != DEFAULT_THRESHOLD and model.positive is None:
        raise DbmineError("threshold applies only to a classifier of two classes. Leave it out")
    if (model.trainer.task, list(model.trainer.outputs)) != (signature.task, signature.outputs):
        raise DbmineError(
            f"model: a {model.trainer.name} model is in a table of another kind of model. Keep them apart"
        )


def gathered(parts: Sequence[tuple[Any, Scores]], rows: int) -> Scores:
    """The scores of some rows each, as one. Other rows have no prediction."""
    whole: Scores = {"code": np.full(rows, -1, np.int32), "value": np.zeros(rows)}
    for name in {name for _, scores in parts for name in scores}:
        arrays = [(own, scores[name]) for own, scores in parts if name in scores]
        if name not in whole:
            whole[name] = np.zeros((rows, *max(array.shape[1:] for _, array in arrays)), arrays[0][1].dtype)
        for own, array in arrays:
            whole[name][(own, *map(slice, array.shape[1:]))] = array
    return whole


class _Batch:
    def __init__(
        self, models: Sequence[StoredModel], columns: Sequence[FeatureColumn], threshold: float, threads: Threads
    ) -> None:
        self._features, self._threshold, self._threads = models[0].features, threshold, threads
        sent = {(folded(column.name), column.kind): position for position, column in enumerate(columns)}
        lacking = [
            literal(feature.name) for feature in self._features if (folded(feature.name), feature.kind) not in sent
        ]
        if lacking:
            raise DbmineError(
                f"the model reads {', '.join(lacking)}, but the source has no such column. Add or rename it"
                + f". {CHECK_THE_FILE}" * (not columns)
            )
        self._positions = [sent[folded(feature.name), feature.kind] for feature in self._features]
        if len(set(self._positions)) < len(self._positions):
            raise damaged("it has a feature twice")
        self._columns = columns
        numbers = [position for position, column in enumerate(columns) if column.kind == "number"]
        self._is_all_numbers = self._positions == numbers
        self._slots = list(itertools.accumulate((feature.slots for feature in self._features), initial=0))
        slots = dict(zip(self._positions, self._slots, strict=False))
        self._places = np.array([slots.get(position, self._slots[-1]) for position in numbers], np.int64)
        """The slot of each number that is sent. Those that no model reads share a spare one."""
        self._misfits = [
            (feature, position, slots[position])
            for feature, position in zip(self._features, self._positions, strict=True)
            if feature.family != columns[position].family
        ]
        self._others = [
            (index, feature, field_name(self._positions[index]), self._slots[index])
            for index, feature in enumerate(self._features)
            if feature.kind != "number"
        ]
        self._vocabularies = {
            index: Vocabulary(
                feature, [model.features[index].levels for model in models], columns[position].is_from_file
            )
            for index, (feature, position) in enumerate(zip(self._features, self._positions, strict=True))
            if feature.kind in ("category", "words")
        }
        self._positives = np.array([shares.NOT_BINARY if m.positive is None else m.positive for m in models])
        self.scorer = models[0].trainer.scorer(models)

    def score(self, fields: Mapping[str, Any], cuts: Int64s, owners: Int64s) -> Scores:
        rows = self._read(fields, cuts, owners)
        scores = self.scorer(rows)
        if "code" not in scores:
            scores["code"], scores["value"] = chosen = np.empty(len(rows.values), np.int32), np.empty(len(rows.values))
            shares.decide(scores["shares"], cuts, owners, self._positives, self._threshold, *chosen)
        return scores

    def shortcut(self) -> Shortcut | None:
        is_plain = self._is_all_numbers and not self._misfits
        return self.scorer.shortcut(self._positives, self._threshold) if is_plain else None

    def _read(self, fields: Mapping[str, Any], cuts: Int64s, owners: Int64s) -> Rows:
        values, is_within = self._numbers(fields.get(NUMBERS_FIELD), int(cuts[-1]))
        for feature, position, slot in self._misfits:
            self._check_blank(
                feature, position, values[:, slot] if feature.kind == "number" else fields[field_name(position)]
            )
        words = []
        for index, feature, field, slot in self._others:
            if feature.kind == "vector":
                values[:, slot : slot + feature.slots] = rules.as_matrix(feature.name, fields[field], feature.slots)
                is_within = False
            elif feature.kind == "category":
                codes = self._vocabularies[index].codes(fields[field], cuts, owners)
                mapped.write_levels(codes, values[:, slot])
            else:
                lists = fields[field]
                offsets = np.append(0, np.cumsum(np.asarray(lists.value_lengths().fill_null(0)), dtype=np.int64))
                words.append(Words(offsets, self._vocabularies[index].codes(lists.flatten(), offsets[cuts], owners)))
        if not is_within and mapped.count_above(values.ravel("K"), LARGEST):
            slot = int((abs(values) > LARGEST).argmax()) % values.shape[1]
            raise rules.out_of_range(rules.slot_names(self._features)[slot])
        return Rows(
            values if self.scorer.by_column else np.ascontiguousarray(values), words, cuts, owners, self._threads
        )

    def _numbers(self, numbers: pa.Array | Floats | None, rows: int) -> tuple[Floats, bool]:
        """A matrix of all slots with the numbers in place, and whether they are known to be within the limit."""
        width = self._slots[-1]
        if self._is_all_numbers and isinstance(numbers, np.ndarray):
            return numbers, False
        if self._is_all_numbers and not self.scorer.by_column:
            return (values := np.empty((rows, width))), mapped.read_rows(addresses_of([numbers]), LARGEST, values)
        columns = np.empty((width + 1, rows))
        if isinstance(numbers, np.ndarray):
            columns[self._places] = numbers.T
        elif numbers is not None:
            return columns[:-1].T, mapped.read_columns(addresses_of([numbers]), self._places, LARGEST, columns)
        return columns[:-1].T, numbers is None

    def _check_blank(self, feature: Feature, position: int, values: Floats | pa.Array) -> None:
        """A column of NULLs gets whatever type its reader guessed, so only a value shows that the type is wrong."""
        if not (np.isnan(values).all() if isinstance(values, np.ndarray) else values.null_count == len(values)):
            raise DbmineError(
                f"column {literal(feature.name)} is {self._columns[position].column.type}, but the model was trained "
                f"on {feature.family} values there. Cast it"
            )


def overflow() -> DbmineError:
    return DbmineError(
        "a row is so far from the training rows that the model overflows. Filter it out. "
        "If every row does this, the model is damaged: train it again"
    )
