"""A model as it is stored: a JSON header and raw arrays. docs/model-format.md is the contract."""

import dataclasses
import json
import math
import typing
import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dbmine.engine.plan import GROUP
from dbmine.engine.sqltext import literal
from dbmine.engine.work import Work, joined
from dbmine.errors import DbmineError
from dbmine.kernels.jit import Floats, Int32s
from dbmine.models.columns import Kind
from dbmine.models.declare import Trainer
from dbmine.models.features import MAX_VECTOR, Feature
from dbmine.models.reports import MODELS, STORED_FIELDS
from dbmine.models.signature import FORMAT
from dbmine.spec import CATALOGUE

MAX_BYTES = 2_000_000_000
_TYPES: dict[str, np.dtype[Any]] = {"d": np.dtype("<f8"), "i": np.dtype("<i4")}
_KINDS = typing.get_args(Kind)
_to_json = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False, check_circular=False).encode


class Fit(NamedTuple):
    """What an algorithm has learned from one group."""

    arrays: dict[str, NDArray[Any]]
    """Of float64 or int32. `history` is the objective after each iteration."""
    settings: dict[str, Any]
    """What scoring needs besides. Models with equal settings are scored together."""
    info: dict[str, Any]
    """What `model_info` shows."""


class Payload(NamedTuple):
    header: str
    arrays: bytes
    checksum: int


def pack(algorithm: str, features: Sequence[Feature], labels: Sequence[str], positive: int | None, fit: Fit) -> Payload:
    # Doubles go first, so that every array is aligned.
    arrays = sorted(fit.arrays.items(), key=lambda named: -named[1].itemsize)
    header = _to_json(
        {
            "features": features,
            "labels": labels,
            "positive": positive,
            "settings": fit.settings,
            "info": fit.info,
            "arrays": [(name, array.dtype.char, *array.shape) for name, array in arrays],
        }
    )
    data = b"".join([np.ascontiguousarray(array).data for _, array in arrays])
    return Payload(header, data, _checksum(algorithm, header, data))


def _checksum(algorithm: str, header: str, arrays: bytes | memoryview) -> int:
    return zlib.crc32(arrays, zlib.crc32((algorithm + header).encode()))


def too_large(fix: str) -> DbmineError:
    return DbmineError(f"the result would take over {MAX_BYTES // 10**9} GB. {fix}")


def damaged(what: str) -> DbmineError:
    return DbmineError(f"the model is damaged: {what}. Restore it from a copy, or train it again")


@dataclasses.dataclass(frozen=True, eq=False, slots=True)
class StoredModel:
    """A model that has been read. Anyone may have written it, so its arrays are handed out only through checks."""

    trainer: type[Trainer]
    features: tuple[Feature, ...]
    labels: list[str]
    positive: int | None
    """Which label is the positive of two classes, or -1 if this group never met it."""
    settings: dict[str, Any]
    info: dict[str, Any]
    _arrays: dict[str, NDArray[Any]]

    def facts(self) -> dict[str, str]:
        facts = {"algorithm": self.trainer.name, "format": FORMAT, "features": ", ".join(f.name for f in self.features)}
        if self.labels:
            facts["classes"] = ", ".join(self.labels)
        if self.positive not in (None, -1):
            facts["positive"] = self.labels[self.positive]
        return {key: value if isinstance(value, str) else _to_json(value) for key, value in (facts | self.info).items()}

    def has(self, name: str) -> bool:
        return name in self._arrays

    def history(self) -> Floats:
        return self.floats("history", None) if self.has("history") else np.zeros(0)

    def setting[Value](self, name: str, kind: type[Value], choices: Sequence[Value] | range | None = None) -> Value:
        value = self.settings.get(name)
        if type(value) is not kind or (choices is not None and value not in choices):
            raise damaged(f"its setting {name} is not valid")
        return value

    def floats(self, name: str, *shape: int | None, above: float = -math.inf) -> Floats:
        """A finite array of this shape, in which None stands for any length."""
        return stacked([self], name, *shape, above=above)[0]  # type: ignore[no-any-return]

    def integers(self, name: str, *shape: int | None, within: range) -> Int32s:
        array = self.shaped(name, "i", shape)
        if array.size and not within.start <= array.min() <= array.max() < within.stop:
            raise damaged(f"its array {name} holds a value out of range")
        return array.copy()

    def shaped(self, name: str, kind: str, shape: tuple[int | None, ...]) -> NDArray[Any]:
        array = self._arrays.get(name)
        if array is None or array.dtype.char != kind or array.ndim != len(shape):
            raise damaged(f"it lacks the array {name}")
        if array.shape != shape and any(
            wanted not in (None, size) for wanted, size in zip(shape, array.shape, strict=True)
        ):
            raise damaged(f"its array {name} has the wrong shape")
        return array


def stacked(models: Sequence[StoredModel], name: str, *shape: int | None, above: float = -math.inf) -> Floats:
    """The models' arrays of one name and shape, along a new first axis."""
    array = np.array([model.shaped(name, "d", shape) for model in models])
    if array.size and not above < array.min() <= array.max() < math.inf:
        raise damaged(f"its array {name} holds a value out of range")
    return array


def unpack(row: Mapping[str, Any]) -> StoredModel:
    """From the fields of the model's column, with `classes` as their number."""
    algorithm, version, header, arrays = row["algorithm"], row["format"], row["header"], row["arrays"]
    if version is not None and version > FORMAT:
        raise DbmineError(f"the model has format {version}, but this dbmine reads up to {FORMAT}. Upgrade dbmine")
    if None in (algorithm, header, arrays) or version != FORMAT:
        raise damaged("it is NULL, or a part of it is")
    if _checksum(algorithm, header, arrays) != row["checksum"]:
        raise damaged("its checksum does not match")
    trainer = CATALOGUE.get(algorithm)
    if trainer is None or not issubclass(trainer, Trainer):
        raise DbmineError(f"the model is from {literal(algorithm)}, which this dbmine lacks. Upgrade dbmine")
    try:
        model = _parse(trainer, parsed := json.loads(header), arrays)
        if "\\u" in header:
            # JSON can spell half of a surrogate pair, which is not text.
            _to_json(parsed).encode()
    except ValueError, TypeError, KeyError, OverflowError, RecursionError:
        raise damaged("its header does not describe it") from None
    if len(model.labels) != row["classes"] or bool(model.labels) != (trainer.task == "classification"):
        raise damaged("its list of classes has changed")
    return model


def _parse(trainer: type[Trainer], header: dict[str, Any], data: bytes | memoryview) -> StoredModel:
    arrays, offset = {}, 0
    for name, kind, *shape in header["arrays"]:
        if not all(type(size) is int and size >= 0 for size in shape):
            raise ValueError
        array = arrays[name] = np.ndarray(shape, _TYPES[kind], data, offset)
        offset += array.nbytes
    features = tuple(_feature(*fields) for fields in header["features"])
    labels, positive, settings, info = header["labels"], header["positive"], header["settings"], header["info"]
    is_sound = offset == len(data) and features and type(settings) is type(info) is dict and _are_texts(labels)
    if not is_sound or not (positive is None or (type(positive) is int and -1 <= positive < len(labels) <= 2)):
        raise ValueError
    return StoredModel(trainer, features, labels, positive, settings, info, arrays)


def _feature(name: str, kind: Kind, family: str, slots: int, levels: list[str]) -> Feature:
    sizes = range(1, MAX_VECTOR + 1) if kind == "vector" else [int(kind != "words")]
    if kind not in _KINDS or type(slots) is not int or slots not in sizes or not type(name) is type(family) is str:
        raise ValueError
    if levels != [] and (kind in ("number", "vector") or not _are_texts(levels)):
        raise ValueError
    return Feature(name, kind, family, slots, tuple(levels))


def _are_texts(values: object) -> bool:
    return type(values) is list and set(map(type, values)) <= {str}


def stored_rows(table: pa.Table, wanted: Sequence[int] | None = None) -> list[dict[str, Any]]:
    """Some rows of the models' fields, for `unpack`. Their arrays stay where Arrow has them."""
    blobs = [blob for chunk in table["arrays"].cast(pa.large_binary()).chunks for blob in _blobs(chunk)]
    rows = table.drop_columns("arrays").to_pylist()
    return [rows[row] | {"arrays": blobs[row]} for row in (range(len(rows)) if wanted is None else wanted)]


def _blobs(array: pa.Array) -> Iterator[bytes | memoryview | None]:
    _, offsets, data = array.buffers()
    cuts = np.frombuffer(offsets, np.int64, len(array) + 1, 8 * array.offset).tolist() if len(array) else [0]
    for start, end, is_valid in zip(cuts, cuts[1:], array.is_valid().to_pylist(), strict=False):
        blob = memoryview(data[start:end]).toreadonly()
        # Kernels take their numbers to be aligned.
        yield None if not is_valid else bytes(blob) if (data.address + start) % 8 else blob


def take_models(work: Work) -> tuple[dict[int, StoredModel], dict[int, Int32s]]:
    """Each group's model; and if the input has labels, the codes of its classes."""
    fields = {name: work.take(MODELS, name) for name in STORED_FIELDS}
    firsts, labels = take_listing(work)
    table = pa.table({name: pa.chunked_array(blocks) for name, blocks in fields.items()})
    return dict(zip(firsts, map(unpack, stored_rows(table, list(firsts.values()))), strict=True)), labels


def take_listing(work: Work) -> tuple[dict[int, int], dict[int, Int32s]]:
    """Each group's first row in the input of models; and if that has labels, their codes."""
    positions = joined(work.take(MODELS, "position"), np.int64)
    groups = joined(work.take(MODELS, GROUP), np.int64) if work.has(MODELS, GROUP) else np.zeros_like(positions)
    order = np.lexsort((positions, groups))
    starts = np.flatnonzero(positions[order] == 0)
    firsts = dict(zip(groups[order[starts]].tolist(), order[starts].tolist(), strict=True))
    if not firsts:
        raise no_models()
    if len(firsts) < len(starts):
        raise several_models()
    if not work.has(MODELS, "label"):
        return firsts, {}
    labels = joined(work.take(MODELS, "label"), np.int32)[order]
    if labels.min() < 0:
        raise damaged("it is NULL, or its list of classes has changed")
    return firsts, dict(zip(firsts, np.split(labels, starts[1:]), strict=True))


def no_models() -> DbmineError:
    return DbmineError("model: the table has no rows. Train a model, or loosen the filter on it")


def several_models() -> DbmineError:
    return DbmineError("model: the table holds several models for the same rows. Pick one in a CTE")
