"""Which columns of the whole source can be features, and how a block of them becomes a matrix of values."""

import dataclasses
import functools
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbmine.engine.encoder import hash_texts, inverse
from dbmine.engine.parts import Block, LocalParts, Parts
from dbmine.engine.work import Work
from dbmine.kernels import table
from dbmine.kernels.jit import Floats, Int32s, Int64s
from dbmine.models import features as rules
from dbmine.models.columns import NUMBERS_FIELD, FeatureColumn, field_name
from dbmine.models.counting import Distinct, Tally, TextSketch
from dbmine.models.declare import IS_ORIGINAL, ROWS, Roles
from dbmine.models.features import EMPTY, KEY, Feature
from dbmine.models.ordering import name_salt, salts, text_hashes
from dbmine.models.scoring import Words
from dbmine.models.words import read_words

ARRIVAL = "arrival"
"""A field that numbers the rows as they came, by which their words are found."""


@dataclasses.dataclass
class Read:
    """One column, and where a block has it."""

    column: FeatureColumn
    field: str
    place: int
    """A number's column in its field, or a category's count of codes."""
    feature: Feature
    texts: pa.Array | None = None
    """A category's levels, in order."""
    positions: Floats | None = None
    """By code, and then for NULL: its level's position among those."""
    hashes: Int64s | None = None
    """By code, and then for NULL."""
    words: Words | None = None

    def numbers(self, block: Block) -> Floats:
        return block[self.field][:, self.place]  # type: ignore[no-any-return]


class Layout:
    def __init__(self, roles: Roles, work: Work, parts: Parts) -> None:
        if not len(parts):
            raise rules.no_source_rows(roles.held_out)
        reads, texts, numbers = [], {}, 0
        for position, column in enumerate(roles.features):
            field, place = (NUMBERS_FIELD, numbers) if column.kind == "number" else (field_name(position), 0)
            if column.kind == "category" and (domain := work.domain(ROWS, field)) in work.values:
                texts[field] = work.values[domain]
                place = len(texts[field])
            reads.append(Read(column, field, place, Feature.of(column)))
            numbers += column.kind == "number"
        has_values, found = parts.reduce(functools.partial(_survey, reads))
        self.left_out: dict[str, str] = {}
        for read, evidence in zip(reads, found, strict=True):
            if isinstance(evidence, TextSketch):
                reason: str | None = rules.screen_sketch(read.column, evidence)
            elif read.column.kind == "category":
                reason = _read_category(read, evidence, texts[read.field])
            elif read.column.kind == "number":
                is_key = read.column.may_be_key and read.column.is_key(evidence.values, evidence.estimate)
                # A column of NULLs must go before it can cost every row its place.
                reason = KEY if is_key else None if has_values[read.place] else EMPTY
            else:
                reason = _read_vector(read, evidence) if read.column.kind == "vector" else _read_words(read, parts)
            if reason:
                self.left_out[read.column.name] = reason
        self.reads = [read for read in reads if read.column.name not in self.left_out]
        if not self.reads:
            raise rules.nothing_left(self.left_out)
        self.keys = [read for read in reads if self.left_out.get(read.column.name) == KEY]
        self.features = tuple(read.feature for read in self.reads)
        self.slots: list[int] = np.cumsum([0, *(feature.slots for feature in self.features)]).tolist()
        self.types = {read.column.name: read.column.column.type for read in self.reads}
        self.is_plain = not any(read.texts is not None or read.column.may_be_key for read in self.reads)
        self._fields = {read.field for read in reads}
        self._is_all_numbers = len(self.reads) == len(reads) == numbers
        is_number = np.repeat([read.texts is None for read in self.reads], np.diff(self.slots))
        self._salts = salts(len(is_number)) * is_number
        self._coded = [read for read in self.reads if read.hashes is not None]
        self.salts = salts(len(self._coded) + 1)
        """For the categories' hashes, and last for that of any label."""

    def assemble(self, block: Block, hashes: Int64s) -> Floats:
        """The values, in place of the block's fields. `hashes` has what else is known of each row, and gets these."""
        for read, salt in zip(self._coded, self.salts, strict=False):
            assert read.hashes is not None
            hashes += read.hashes[block[read.field]] * salt
        if worded := [read for read in self.reads if read.words is not None]:
            for read, salt in zip(worded, salts(len(worded)), strict=True):
                hashes += block[read.field] * salt
        values: Floats = block[NUMBERS_FIELD] if self._is_all_numbers else self._side_by_side(block, len(hashes))
        for field in self._fields:
            del block[field]
        table.hash_rows(values.view(np.int64), self._salts, hashes)
        return values

    def key_hashes(self, block: Block, rows: int) -> Int64s:
        """What the columns that were left out as keys add to a hash that goes by the columns' names."""
        hashes = np.zeros(rows, np.int64)
        for read in self.keys:
            salt = name_salt(read.column.name)
            if read.column.kind == "number":
                table.add_hashes(np.array(read.numbers(block), ndmin=2), np.array([salt]), hashes)
            elif read.hashes is None:
                hashes += hash_texts(block[read.field]) * salt * np.asarray(block[read.field].is_valid())
            else:
                codes: Int32s = block[read.field]
                hashes += read.hashes[codes] * salt * (codes >= 0)
        return hashes

    def _side_by_side(self, block: Block, rows: int) -> Floats:
        values = np.empty((rows, self.slots[-1]))
        for read, slot in zip(self.reads, self.slots, strict=False):
            if read.positions is not None:
                values[:, slot] = read.positions[block[read.field]]
            elif read.column.kind == "number":
                values[:, slot] = read.numbers(block)
            elif read.column.kind == "vector":
                length = read.feature.slots
                values[:, slot : slot + length] = rules.as_matrix(read.column.name, block[read.field], length)
        return values


def originals(column: Any, block: Block) -> Any:
    """Its rows that are not synthetic. The others repeat keys."""
    if IS_ORIGINAL not in block:
        return column
    return column.filter(block[IS_ORIGINAL] > 0) if isinstance(column, pa.Array) else column[block[IS_ORIGINAL] > 0]


def _survey(reads: list[Read], block: Block) -> tuple[Any, tuple[Any, ...]]:
    """Which numbers have a value here, and what each column's kind needs to know. It all adds up over blocks."""
    numbers = block.get(NUMBERS_FIELD, np.zeros((1, 0)))
    has_values = ~np.isnan(numbers[0])
    if not has_values.all():
        has_values[~has_values] = ~np.isnan(numbers[:, ~has_values]).all(axis=0)

    def evidence(read: Read) -> Any:
        if read.column.kind == "number":
            return Distinct.of(originals(read.numbers(block), block)) if read.column.may_be_key else 0
        if read.column.kind == "category":
            own = originals(block[read.field], block) if read.column.may_be_key else block[read.field]
            if isinstance(own, pa.Array):
                return TextSketch.of(own.drop_null(), len(own) - own.null_count)
            return Tally(read.place + 1, own + 1)
        return [_longest(block[read.field])] if read.column.kind == "vector" else 0

    return has_values, tuple(map(evidence, reads))


def _longest(vectors: pa.Array) -> int:
    """Or 0, if they hold no number."""
    numbers = np.asarray(vectors.flatten())
    is_empty = np.isnan(numbers[:1]).all() and np.isnan(numbers).all()
    return 0 if is_empty else int(pc.max(pc.list_value_length(vectors)).as_py())


def _read_category(read: Read, tally: Tally, texts: pa.Array) -> str | None:
    reason, read.hashes = rules.screen_levels(read.column, texts, tally.counts()[1:]), text_hashes(texts)
    if reason:
        return reason
    order = np.asarray(pc.sort_indices(texts))
    read.texts, read.positions = texts.take(order), np.append(inverse(order), np.nan)
    return None


def _read_vector(read: Read, lengths: list[int]) -> str | None:
    rules.check_vector_length(read.column.name, max(lengths))
    read.feature = Feature.of(read.column, max(lengths))
    return None if max(lengths) else EMPTY


def _read_words(read: Read, parts: Parts) -> str | None:
    """Each block is left with a hash of each row's words."""
    assert isinstance(parts, LocalParts)
    levels, words, hashes = read_words(parts.take(read.field))
    start = 0
    for block, own in zip(parts.blocks, hashes, strict=True):
        block[read.field], block[ARRIVAL] = own, np.arange(start, start := start + len(own))
    read.feature, read.words = read.feature._replace(levels=levels), words
    return None if levels else EMPTY
